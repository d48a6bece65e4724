"""Reading a pattern, in Oniguruma's syntax, as a program whose steps each look at one character.

A *leaf* is the source of whatever matches one character, such as `\\p{L}` or `[^\\r\\n]`. Which
characters those are is for the library to say. The pattern `a+(?!b)` is:

    0  match
    1  peek: go to 0 unless the next character is a `b`
    2  fork: try 3, and then 1
    3  take an `a`, and go to 2     <- start
"""

import re
from collections.abc import Iterator
from typing import NamedTuple, NoReturn

MATCH = 0
"""The number of the step that ends a match."""
_MOST_STEPS = 2000
_DEEPEST = 40

_ESCAPE = (
    r"\\[pP]\{\^?[\w -]+\}|\\x\{[\da-fA-F]+\}|\\x[0-7][\da-fA-F]|\\u[\da-fA-F]{4}"
    r"|\\[dDhHsSwWaefnrtv]|\\[^\da-zA-Z]"
)
_LEAF = rf"{_ESCAPE}|[^\\()\[|?*+{{^$]"
_IN_BRACKETS = rf"\[:\^?[a-z]+:\]|\[\^?\]?|{_ESCAPE}|[^\\]"
_GROUP = r"\((?:\?(i:|[:>=!]))?(?![?*])"
_QUANTIFIER = r"([?*+])([?+]?)|\{(\d+)\}|\{(?!,\})(\d*),(\d*)\}(\??)"
_BOUNDS = {"?": (0, 1), "*": (0, None), "+": (1, None)}
_ENDS = {"$": r"[^\n]", r"\z": r"[\s\S]"}
"""Each of these holds where the next character, if there is one, is not this leaf."""
_FOLDABLE = re.compile(r"\[[\w']+\]|\\\W|[^\\.]", re.ASCII)
_LIGATURES = ("ss", "st", "ff", "fi", "fl")
"""Where case is ignored, each of these pairs also matches one character, such as `ß`."""


class NotATableError(Exception):
    """A table cannot run the pattern. The message is a clause that says why."""


class Take(NamedTuple):
    leaf: str
    then: int = MATCH


class Peek(NamedTuple):
    leaf: str
    is_wanted: bool
    then: int = MATCH


class Fork(NamedTuple):
    choices: tuple[int, ...]
    """The first that leads to a match wins."""


class _Repeat(NamedTuple):
    body: "_Node"
    least: int
    most: int | None
    mode: str
    """`?` if it is lazy, `+` if it is possessive, and else nothing."""


class _Either(NamedTuple):
    choices: list[list["_Node"]]


_Node = Take | Peek | _Repeat | _Either


class Program:
    """The steps of a valid pattern. Raises `NotATableError`."""

    def __init__(self, pattern: str) -> None:
        self.steps: list[Take | Peek | Fork] = [Fork(())]
        tree = _Parser(pattern).either(depth=0, folds=False)
        if _may_be_empty(tree):
            raise NotATableError("can match empty text")
        self.start = self._compile(tree, MATCH)
        self.leaves = sorted({step.leaf for step in self.steps if not isinstance(step, Fork)})
        for step in self.steps:
            if isinstance(step, Take) and step.leaf.lower() in ("(?i:s)", "(?i:f)"):
                pairs = (step.leaf[4] + leaf[4:-1] for leaf in self._next_leaves(step.then))
                if any(pair.lower() in _LIGATURES for pair in pairs):
                    raise NotATableError("ignores the case of letters that have a ligature")

    def _add(self, step: Take | Peek | Fork) -> int:
        if len(self.steps) > _MOST_STEPS:
            raise NotATableError(f"has over {_MOST_STEPS:,} steps")
        self.steps.append(step)
        return len(self.steps) - 1

    def _compile(self, node: _Node, then: int) -> int:
        """Add the node's steps, which go on to `then`, and return the first."""
        if isinstance(node, Take | Peek):
            return self._add(node._replace(then=then))
        if isinstance(node, _Repeat):
            return self._compile_repeat(node, then)
        firsts = []
        for sequence in node.choices:
            firsts.append(then)
            for part in reversed(sequence):
                firsts[-1] = self._compile(part, firsts[-1])
        return self._add(Fork(tuple(firsts)))

    def _compile_repeat(self, node: _Repeat, then: int) -> int:
        leave = then
        if node.mode == "+":  # `a++` is `a+(?!a)`.
            leave = self._add(Peek(_only_leaf(node.body, "has a possessive group"), False, then))

        def fork(again: int) -> Fork:
            return Fork((leave, again) if node.mode == "?" else (again, leave))

        if node.most is None:
            then = self._add(Fork(()))
            self.steps[then] = fork(self._compile(node.body, then))
        for _ in range(node.least, node.most or 0):
            then = self._add(fork(self._compile(node.body, then)))
        for _ in range(node.least):
            then = self._compile(node.body, then)
        return then

    def _next_leaves(self, first: int) -> Iterator[str]:
        """The leaves that may take the next character."""
        reached = [first]
        for number in reached:
            step = self.steps[number]
            if isinstance(step, Take):
                yield step.leaf
            else:
                following = step.choices if isinstance(step, Fork) else (step.then,)
                reached += [each for each in following if each not in reached]


class _Parser:
    def __init__(self, pattern: str) -> None:
        self._pattern, self._at = pattern, 0

    def either(self, depth: int, folds: bool) -> _Either:
        """Read up to the end of a group or of the pattern. `folds` says to ignore case."""
        if depth > _DEEPEST:
            raise NotATableError(f"nests groups over {_DEEPEST} deep")
        choices: list[list[_Node]] = [[]]
        while self._at < len(self._pattern) and not (depth and self._read(r"\)")):
            if self._read(r"\|"):
                choices.append([])
            else:
                choices[-1].append(self._repeated(self._atom(depth, folds)))
        return _Either(choices)

    def _atom(self, depth: int, folds: bool) -> _Node:
        start = self._at
        if anchor := self._read(r"\$|\\z"):
            return Peek(_ENDS[anchor[0]], False)
        if group := self._read(_GROUP):
            inner = _plain(self.either(depth + 1, folds or group[1] == "i:"))
            if group[1] in ("=", "!"):
                return Peek(_only_leaf(inner, "looks over one character ahead"), group[1] == "=")
            if group[1] != ">":
                return inner
            if not isinstance(inner, _Repeat) or inner.mode == "?":
                raise NotATableError("has an atomic group")
            return inner._replace(mode="+")

        if self._pattern[start] == "[":
            open_brackets = 0
            while self._at == start or open_brackets:
                item = (self._read(_IN_BRACKETS) or self._refuse())[0]
                open_brackets += (item[0] == "[" and item[1:2] != ":") - (item == "]")
        elif not self._read(_LEAF):
            self._refuse()
        leaf = self._pattern[start : self._at]
        if folds and not (leaf.isascii() and _FOLDABLE.fullmatch(leaf)):
            raise NotATableError(f"ignores the case of {leaf}, which may match several letters")
        return Take(f"(?i:{leaf})" if folds else leaf)

    def _repeated(self, node: _Node) -> _Node:
        """Read up to two quantifiers. Oniguruma takes `a{1,3}+` as `(?:a{1,3})+`."""
        for _ in range(2):
            if not (found := self._read(_QUANTIFIER)):
                break
            sign, mode, exactly, least, most, lazily = (each or "" for each in found.groups())
            low, high = exactly or least or "0", exactly or most
            bounds = _BOUNDS.get(sign) or (int(low), int(high) if high else None)
            mode += lazily
            if _may_be_empty(node) or (bounds[1] is not None and bounds[1] < bounds[0]):
                raise NotATableError("repeats what may be empty, or counts down")
            # Oniguruma rewrites such a pair of quantifiers, and not always to an equal one.
            if isinstance(node, _Repeat) and "?" in (mode, node.mode):
                raise NotATableError("nests a lazy repetition")
            node = _Repeat(node, *bounds, mode)
        return node

    def _read(self, syntax: str) -> re.Match[str] | None:
        if found := re.compile(syntax).match(self._pattern, self._at):
            self._at = found.end()
        return found

    def _refuse(self) -> NoReturn:
        rest = self._pattern[self._at :]
        if rest.startswith(("(?<=", "(?<!", "^", r"\A", r"\b", r"\B")):
            raise NotATableError("looks behind")
        raise NotATableError(f"has {rest[: 3 if rest[:1] == '(' else 2]}")


def _plain(group: _Either) -> _Node:
    """The group's one part, if it has just one."""
    return group.choices[0][0] if list(map(len, group.choices)) == [1] else group


def _only_leaf(node: _Node, otherwise: str) -> str:
    if not isinstance(node, Take):
        raise NotATableError(otherwise)
    return node.leaf


def _may_be_empty(node: _Node) -> bool:
    if isinstance(node, _Either):
        return any(all(map(_may_be_empty, sequence)) for sequence in node.choices)
    return node.least == 0 if isinstance(node, _Repeat) else isinstance(node, Peek)
