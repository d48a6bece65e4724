"""Added tokens, which are found in a text before it is split, and stay whole.

Each becomes a word of its own: its spelling after a byte that UTF-8 never has.
"""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np

from tokenmill.errors import TokenmillError
from tokenmill.kernels.class_split import DROPPED
from tokenmill.kernels.pair_table import pair_keys
from tokenmill.kernels.ragged import Array, Ragged, concatenate, take
from tokenmill.kernels.spelling import MISSING
from tokenmill.kernels.token_search import SWITCHES, Search, find_tokens
from tokenmill.kernels.trie import make_trie
from tokenmill.kernels.utf8 import CharacterTable, code_points, joined
from tokenmill.tokenization.spec.reference import Spec
from tokenmill.tokenization.words.boundaries import Boundaries, among
from tokenmill.tokenization.words.pre_tokenizers import ByClass

_MARK = 0xFF


class AddedToken(NamedTuple):
    content: str
    normalized: bool
    """Whether it is looked for after normalizing."""
    is_live: bool
    """Whether its spelling in a text becomes the token."""
    single_word: bool
    lstrip: bool
    rstrip: bool


def added_tokens_of(specs: Iterable[Spec], parse_special_tokens: bool) -> tuple[AddedToken, ...]:
    """The tokens to look for. A special one that stays text matters only beside a live one."""
    entries = (each | {"is_live": parse_special_tokens or not each["special"]} for each in specs)
    tokens = [AddedToken._make(map(each.get, AddedToken._fields)) for each in entries]
    searches = {token.normalized for token in tokens if token.is_live}
    return tuple(token for token in tokens if token.normalized in searches)


def as_words(tokens: Iterable[AddedToken]) -> Ragged:
    return joined([bytes([_MARK]) + token.content.encode() for token in tokens])


def are_tokens(words: Ragged) -> Array:
    return np.asarray((words.values[words.offsets[:-1]] == _MARK) & (np.diff(words.offsets) > 0))


class Segments(NamedTuple):
    """Some strings, as the texts between their added tokens."""

    texts: Ragged
    first_texts: Array
    tokens: Array
    """The index of the token after each text. After a string's last text, it is `MISSING`."""

    @classmethod
    def whole(cls, strings: Ragged) -> Self:
        return cls(strings, np.arange(strings.rows + 1), np.full(strings.rows, MISSING))

    def join(self, words: Ragged, first_words: Array, tokens: Ragged) -> tuple[Ragged, Array]:
        """Put the tokens' words between those of the texts. Also gives each string's first word."""
        earlier_tokens = self.first_texts - np.arange(len(self.first_texts))
        if earlier_tokens[-1]:
            has_token = self.tokens != MISSING
            places, added = first_words[1:][has_token], words.rows + self.tokens[has_token]
            words = take(
                concatenate(words, tokens), np.insert(np.arange(words.rows), places, added)
            )
        return words, first_words[self.first_texts] + earlier_tokens


class TokenFinder:
    """Finds the tokens that are matched before normalizing, or those that are matched after it."""

    def __init__(
        self, tokens: Sequence[AddedToken], normalize: Callable[[str], str] | None
    ) -> None:
        chosen = {n: each for n, each in enumerate(tokens) if each.normalized == bool(normalize)}
        rows = {(normalize or str)(token.content): n for n, token in chosen.items()}
        self.tokens = {text: tokens[n] for text, n in rows.items()}
        if empty := self.tokens.get(""):  # The library would search for it without end.
            raise TokenmillError(
                f"The tokenizer normalizes its added token {empty.content!r} to nothing."
            )
        self._rows, self._switches = rows, np.array([each[2:] for each in tokens], SWITCHES)
        self._has_options = any(any(token[3:]) for token in chosen.values())
        self.edges = "".join({each for text in rows for each in (text[0], text[-1])})
        """The characters that start a token or end one."""

    def find(self, segments: Segments) -> Segments:
        if not self.tokens:
            return segments
        classes = _classes().learn(segments.texts) if self._has_options else _classes().values
        texts, firsts, tokens = find_tokens(
            segments.texts, Search(self._trie, self._switches, classes)
        )
        tokens[firsts[1:] - 1] = segments.tokens
        return Segments(texts, firsts[segments.first_texts], tokens)

    def judge(self, boundaries: Boundaries) -> Boundaries:
        """No token may span a boundary, nor look across it for a word or for whitespace."""
        if not self.tokens:
            return boundaries
        before, at = boundaries.before, boundaries.at
        spans = np.isin(pair_keys(before, at), self._pairs)
        if self._has_options:
            items = self.tokens.items()
            heads = "".join(text[0] for text, each in items if each.single_word or each.lstrip)
            tails = "".join(text[-1] for text, each in items if each.single_word or each.rstrip)
            is_blank = (_classes()[before] == DROPPED) & (_classes()[at] == DROPPED)
            spans = spans | among(before, tails) | among(at, heads) | is_blank
        return boundaries.after_step(~spans, keeps_after=~among(boundaries.after, self.edges))

    @functools.cached_property
    def _pairs(self) -> Array:
        lefts, rights = ("".join(t[part] for t in self.tokens) for part in (np.s_[:-1], np.s_[1:]))
        return np.unique(pair_keys(code_points(lefts), code_points(rights)))

    @functools.cached_property
    def _trie(self) -> Array:
        return make_trie(self._rows)


@functools.cache
def _classes() -> CharacterTable:
    """The library tests a token's neighbours with the `\\w` and `\\s` of this pre-tokenizer."""
    return ByClass({"type": "Whitespace"}).classes
