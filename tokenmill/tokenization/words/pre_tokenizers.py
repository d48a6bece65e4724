"""Splitting many strings at once, as the library would one by one. Threads may share a step."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from tokenmill.kernels.class_split import ALONE, DROPPED, OTHER_RUN, RUN, is_break, split_by_class
from tokenmill.kernels.metaspace import mark_spaces
from tokenmill.kernels.pair_split import Neighbours
from tokenmill.kernels.ragged import Array, Ragged, offsets_of, take
from tokenmill.kernels.table_split import END, RereadingError
from tokenmill.kernels.utf8 import CharacterTable, spell
from tokenmill.settings.patterns import GPT2
from tokenmill.tokenization.automaton import Automaton, automaton_of
from tokenmill.tokenization.spec import byte_level, reference
from tokenmill.tokenization.spec.components import escape, split_on
from tokenmill.tokenization.spec.reference import Spec
from tokenmill.tokenization.words.boundaries import Boundaries, among
from tokenmill.tokenization.words.by_library import rewrite, rows_matching

Splitter = Callable[[Ragged], tuple[Ragged, Array]]
"""Gives the parts of some strings, and the index of each string's first part."""

_BY_CLASS = ("BertPreTokenizer", "Digits", "Punctuation", "Whitespace", "WhitespaceSplit")
# The lengths of the words that the library finds in `a??a` show the class of `?`.
_CLASS_BY_LENGTHS = {(4,): RUN, (1, 2, 1): OTHER_RUN, (1, 1, 1, 1): ALONE, (1, 1): DROPPED}
_JOINS: dict[str, Callable[[Any, Any], Any]] = {
    "Contiguous": np.equal,
    "MergedWithPrevious": np.less,
    "MergedWithNext": np.greater,
}
"""Whether a behaviour joins two neighbouring parts, from whether each is a match."""
_LITERAL = r"(?:\\[^\w\s]|\[0-9A-F\]\{2\}|[^\\()\[\]{}|?*+.^$])+"
_ALTERNATIVE = rf"{_LITERAL}(?:\(\?={_LITERAL}\))?"
_LITERALS = re.compile(rf"{_ALTERNATIVE}(?:\|{_ALTERNATIVE})*")


class Step:
    """One step of a pre-tokenizer. This base class leaves the texts whole."""

    obstacle = ""
    """Why the library must run the step, if it must."""

    def split(self, texts: Ragged) -> tuple[Ragged, Array]:
        """A `Splitter`."""
        return texts, np.arange(texts.rows + 1)

    def split_first(self, texts: Ragged, heads: Array) -> tuple[Ragged, Array]:
        """As the first step. `heads` are the texts that start a chunk; others follow a token."""
        return self.split(texts)

    def judge(self, boundaries: Boundaries) -> Boundaries:
        """What is known of the boundaries after this step. By default, it may look across any."""
        return boundaries.after_step(False)


def steps_of(spec: Spec | Neighbours, *, keep_bytes: bool = False) -> list[Step]:
    """A pre-tokenizer's steps. `keep_bytes` leaves out ByteLevel's change of alphabet."""
    if isinstance(spec, Neighbours):
        return [_BetweenTokens(spec)]
    kind = spec["type"]
    if kind == "ByteLevel":
        steps: list[Step] = [_Metaspace(" ", "always", False)] * spec["add_prefix_space"]
        steps += [_by_pattern(GPT2, split_on({"Regex": GPT2}))] if spec["use_regex"] else []
        return steps if keep_bytes else [*steps, _ByteLetters()]
    if kind == "Metaspace":
        return [_Metaspace(spec["replacement"], spec["prepend_scheme"], spec["split"])]
    if kind == "Split":
        pattern = spec["pattern"]
        return [_by_pattern(pattern.get("Regex") or escape(pattern.get("String", "")), spec)]
    if kind in _BY_CLASS and not spec.get("behavior", "").startswith("Merged"):
        return [ByClass(spec)]
    return [_ByLibrary(spec, f"its pre-tokenizer {kind} has no kernel")]


def _by_pattern(pattern: str, spec: Spec) -> Step:
    found = automaton_of(pattern)
    if isinstance(found, Automaton):
        return _ByAutomaton(found, spec)
    # A pattern of literals leaves whole the strings that have none of them, which is nearly all.
    is_rare = _LITERALS.fullmatch(pattern) and not spec["invert"]
    return _ByLibrary(spec, f"its pattern {found}", pattern.replace("(?=", "(?:") * bool(is_rare))


class _ByAutomaton(Step):
    def __init__(self, automaton: Automaton, spec: Spec) -> None:
        self._automaton, self._spec, self._inverts = automaton, spec, spec["invert"]
        self._joins, self._removes = _JOINS.get(spec["behavior"]), spec["behavior"] == "Removed"

    def split(self, texts: Ragged) -> tuple[Ragged, Array]:
        try:
            parts, firsts, is_match = self._automaton.split(texts)
        except RereadingError:  # The library looks first for what a match must hold.
            return _ByLibrary(self._spec, "").split(texts)
        if self._joins:
            is_match = is_match ^ self._inverts
            starts_word = np.ones(parts.rows + 1, np.bool_)
            starts_word[1:-1] = ~self._joins(is_match[:-1], is_match[1:])
            starts_word[firsts] = True
            return Ragged(parts.values, parts.offsets[starts_word]), offsets_of(starts_word)[firsts]
        if self._removes and not (is_kept := is_match == self._inverts).all():
            return take(parts, np.flatnonzero(is_kept)), offsets_of(is_kept)[firsts]
        return parts, firsts

    def judge(self, boundaries: Boundaries) -> Boundaries:
        table = self._automaton
        before, at, after = boundaries.looked_up(table.classes)
        may_be = {True: ~table.is_never_matched, False: ~table.is_always_matched}
        splits: Any = True
        for left, right in ((a, b) for a in may_be for b in may_be if self._is_one_word(a, b)):
            splits &= ~(may_be[left][before] & may_be[right][at])
        stays_one_gap = ~(may_be[True][at] | may_be[True][after]) & self._is_one_word(False, False)
        is_blind = table.is_blind[before, at, np.where(boundaries.sees_after, after, END)]
        return boundaries.after_step(is_blind, splits, stays_one_gap)

    def _is_one_word(self, left: bool, right: bool) -> bool:
        """Whether what ends and what starts at a boundary are one word, by whether each matches."""
        if not (left or right):
            return not (self._removes and self._inverts)
        return bool(self._joins and self._joins(left ^ self._inverts, right ^ self._inverts))


class ByClass(Step):
    """A pre-tokenizer that looks only at the classes of two neighbouring characters."""

    def __init__(self, spec: Spec) -> None:
        split = reference.pre_tokenizer(spec)

        def classify(points: Array) -> Array:
            lengths = (tuple(map(len, split(f"a{each}{each}a"))) for each in spell(points))
            return np.array([_CLASS_BY_LENGTHS[each] for each in lengths])

        self.classes = CharacterTable(classify, np.uint8)

    def split(self, texts: Ragged) -> tuple[Ragged, Array]:
        return split_by_class(texts, self.classes.learn(texts))

    def judge(self, boundaries: Boundaries) -> Boundaries:
        before, at, after = boundaries.looked_up(self.classes)
        return boundaries.after_step(True, is_break(before, at), ~is_break(at, after))


class _Metaspace(Step):
    def __init__(self, marker: str, scheme: str, splits: bool) -> None:
        self._marker, self._scheme, self._splits = marker, scheme, splits

    def split(self, texts: Ragged) -> tuple[Ragged, Array]:
        return self.split_first(texts, np.arange(texts.rows))

    def split_first(self, texts: Ragged, heads: Array) -> tuple[Ragged, Array]:
        prefixes = np.full(texts.rows, self._scheme == "always")
        prefixes[heads] = self._scheme != "never"
        return mark_spaces(texts, self._marker, prefixes, self._splits)

    def judge(self, boundaries: Boundaries) -> Boundaries:
        is_marker = among(boundaries.at, f" {self._marker}")
        return boundaries.after_step(
            is_marker | (self._scheme == "never"), is_marker & self._splits, not self._splits
        ).respelled(lambda character: character.replace(" ", self._marker))


class _ByteLetters(Step):
    """Writes the bytes in GPT-2's alphabet, for a later step that looks at those letters."""

    def split(self, texts: Ragged) -> tuple[Ragged, Array]:
        return byte_level.as_letters(texts), np.arange(texts.rows + 1)

    def judge(self, boundaries: Boundaries) -> Boundaries:
        return boundaries.respelled(lambda character: byte_level.token_of(character.encode()))


class _BetweenTokens(Step):
    """Splits where a BPE's merges cannot reach across, which changes no id."""

    def __init__(self, neighbours: Neighbours) -> None:
        self._neighbours = neighbours

    def split(self, texts: Ragged) -> tuple[Ragged, Array]:
        return self._neighbours.split(texts)

    def judge(self, boundaries: Boundaries) -> Boundaries:
        are_apart = self._neighbours.are_apart(boundaries.before, boundaries.at)
        return boundaries.after_step(True, are_apart, False)


class _ByLibrary(Step):
    def __init__(self, spec: Spec, obstacle: str, needed: str = "") -> None:
        self._split, self.obstacle, self._needed = reference.pre_tokenizer(spec), obstacle, needed

    def split(self, texts: Ragged) -> tuple[Ragged, Array]:
        return rewrite(texts, rows_matching(texts, self._needed), self._split)
