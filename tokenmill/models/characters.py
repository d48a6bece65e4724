"""The characters of some words, before it is known which of them are tokens."""

import functools
from collections.abc import Sequence

import numpy as np

from tokenmill.counts.word_counts import WordCounts
from tokenmill.kernels.ragged import Array
from tokenmill.kernels.spelling import Speller, unknown
from tokenmill.kernels.tally import tally_rows
from tokenmill.kernels.utf8 import CODE_POINTS
from tokenmill.models.base import MOST_UNKNOWN

SYMBOLS = 2 * CODE_POINTS


@functools.cache
def any_character() -> Speller:
    """Spells code point n as the symbol 2n at a word's start, and as 2n + 1 further in."""
    return Speller(np.arange(SYMBOLS, dtype=np.int32).reshape(-1, 2), False, unknown())


def count_characters(words: Sequence[WordCounts]) -> Array:
    """By code point, how often the character starts a word and how often it continues one."""
    counts = np.zeros((CODE_POINTS, 2), np.int64)
    for table in words:
        tally_rows(counts.ravel(), any_character().spell(table.words), table.counts)
    return counts


def commonest_first(counts: Array) -> Array:
    """The code points that occur. Of equally common ones, the lower comes first."""
    met = np.unique(np.flatnonzero(counts) // 2)
    return met[np.argsort(-counts[met].sum(axis=1), kind="stable")]


def alphabet_size(words: Sequence[WordCounts], ranked: Array) -> int:
    """How many of the ranked code points an alphabet needs, to lose under half of `MOST_UNKNOWN`.

    At worst a word that lacks a character is lost whole, as an unknown token for each of its
    characters, while every other word is one token.
    """
    ranks = np.zeros(CODE_POINTS, np.int32)
    ranks[ranked] = np.arange(len(ranked))
    lost = np.zeros(len(ranked))
    for table in words:
        symbols = any_character().spell(table.words)
        lengths = np.diff(symbols.offsets)
        rarest = np.maximum.reduceat(ranks[symbols.flat // 2], symbols.offsets[:-1][lengths > 0])
        lost += np.bincount(rarest, (table.counts * lengths)[lengths > 0], len(ranked))
    budget = MOST_UNKNOWN / 2 * sum(float(table.counts.sum()) for table in words)
    return int(np.count_nonzero(np.cumsum(lost[::-1]) >= budget))
