"""Spelling words as the ids of their bytes or characters, which is where BPE starts."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from tokenmill.kernels.jit import inline, kernel
from tokenmill.kernels.machine import signed, unsigned
from tokenmill.kernels.ragged import Array, Ragged, padded
from tokenmill.kernels.utf8 import character_at

MISSING = -1


class Unknown(NamedTuple):
    """What stands for text that has no token."""

    token: int
    """The unknown token. If that is `MISSING`, the text is dropped."""
    fuses: bool
    """Whether one token stands for a whole run."""
    byte_tokens: Array
    """If there are any, the tokens of the text's bytes are used instead."""


def unknown(token: int = MISSING, fuses: bool = False, byte_tokens: Sequence[int] = ()) -> Unknown:
    return Unknown(token, fuses, np.array(byte_tokens, np.uint32))


class Speller(NamedTuple):
    ids: Array
    """By byte or code point, the id at a word's start and inside one. The last row is a default."""
    in_bytes: bool
    unknown: Unknown

    def spell(self, words: Ragged) -> Ragged:
        symbols = Ragged(padded(len(words.flat), np.uint32), np.zeros_like(words.offsets))
        _spell(self, words, symbols)
        return symbols


def id_table(first: Mapping[int, int], later: Mapping[int, int]) -> Array:
    """The `ids` of a speller."""
    ids = np.full((max([0, *first, *later]) + 2, 2), MISSING, np.int32)
    for column, known in enumerate((first, later)):
        ids[list(known), column] = list(known.values())
    return ids


@inline
def put_unknown(unknown: Unknown, text: Array, follows_one: bool, tokens: Array, size: int) -> int:
    """Write what stands for some unknown bytes at `tokens[size]`, and return the new size."""
    if len(unknown.byte_tokens):
        for index in range(len(text)):
            tokens[size + index] = unknown.byte_tokens[text[index]]
        return size + len(text)
    tokens[size] = unknown.token
    return size + (unknown.token != MISSING and not (unknown.fuses and follows_one))


@kernel
def _spell(speller: Speller, words: Ragged, symbols: Ragged) -> None:
    data, ids = words.values, speller.ids
    size = 0
    at = words.offsets[0]
    for word in range(1, len(words.offsets)):
        column, was_missing = 0, False
        while at < words.offsets[word]:
            if speller.in_bytes:
                unit, following = signed(data[unsigned(at)]), at + 1
            else:
                unit, following = character_at(data, at)
            symbol = ids[unsigned(min(unit, len(ids) - 1)), column]
            if symbol == MISSING:
                text = data[at:following]
                size = put_unknown(speller.unknown, text, was_missing, symbols.values, size)
            else:
                symbols.values[unsigned(size)] = symbol
                size += 1
            column, was_missing, at = 1, symbol == MISSING, following
        symbols.offsets[word] = size
