"""Cutting documents into chunks, 64 bytes at a time."""

import numpy as np

from tokenmill.kernels.jit import inline, kernel
from tokenmill.kernels.machine import (
    BLOCK_BYTES,
    bytes_between,
    count_ones,
    trailing_zeros,
    unsigned,
)
from tokenmill.kernels.ragged import Array, Ragged, padded
from tokenmill.kernels.utf8 import character_at, character_before

_ONE = unsigned(1)
_UNROLLED = 16

UNSEEN, FIRM, UNSURE, ASKED = range(4)
"""What is known of a character beside a cut."""


def cut(documents: Ragged, separators: str) -> tuple[Ragged, Array]:
    """Cut before each of one or two ASCII separators, where it follows anything but whitespace.

    `["a b  c", "d"]` gives the chunks `["a", " b", "  c", "d"]` and, as the index of each
    document's first chunk, `[0, 3, 4]`. The documents' offsets start at zero.
    """
    cuts = padded(documents.offsets[-1] // 2 + 2 * documents.rows, np.int64)
    first_chunks = np.empty_like(documents.offsets)
    _cut(documents, ord(separators[0]), ord(separators[-1]), cuts, first_chunks)
    return Ragged(documents.values, cuts[: first_chunks[-1] + 1]), first_chunks


@inline
def _is(text: Array, start: int, byte: int) -> int:
    return unsigned(bytes_between(text, start, byte, byte))


@inline
def _whitespace(text: Array, at: int) -> tuple[int, int, int]:
    """Masks of where Unicode's whitespace characters of one, two and three bytes start."""
    second, third = at + 1, at + 2
    one = bytes_between(text, at, 0x09, 0x0D) | _is(text, at, 0x20)
    two = _is(text, at, 0xC2) & (_is(text, second, 0x85) | _is(text, second, 0xA0))
    three = unsigned(0)
    if bytes_between(text, at, 0xE1, 0xE3):
        u1680 = _is(text, at, 0xE1) & _is(text, second, 0x9A) & _is(text, third, 0x80)
        u205f = _is(text, at, 0xE2) & _is(text, second, 0x81) & _is(text, third, 0x9F)
        u3000 = _is(text, at, 0xE3) & _is(text, second, 0x80) & _is(text, third, 0x80)
        u2000_to_u202f = (_is(text, at, 0xE2) & _is(text, second, 0x80)) & (
            bytes_between(text, third, 0x80, 0x8A)
            | bytes_between(text, third, 0xA8, 0xA9)
            | _is(text, third, 0xAF)
        )
        three = u1680 | u205f | u3000 | u2000_to_u202f
    return one, two, three


@kernel
def _cut(documents: Ragged, separator: int, other: int, cuts: Array, first_chunks: Array) -> None:
    text, offsets = documents
    found = document = 0
    carry = unsigned(0)
    for block in range(0, offsets[-1] + 1, BLOCK_BYTES):
        one, two, three = _whitespace(text, block)
        after_whitespace = carry | one << 1 | two << 2 | three << 3
        carry = one >> 63 | two >> 62 | three >> 61
        mask = (_is(text, block, separator) | _is(text, block, other)) & ~after_whitespace

        while document < len(offsets) and offsets[document] < block + BLOCK_BYTES:
            bit = _ONE << unsigned(offsets[document] - block)
            mask |= bit
            first_chunks[document] = found + count_ones(mask & (bit - _ONE))
            document += 1

        # Writing a fixed number of cuts, too many as a rule, beats a loop of unpredictable length.
        total = found + count_ones(mask)
        while found < total:
            for step in range(_UNROLLED):
                cuts[unsigned(found + step)] = block + trailing_zeros(mask)
                mask &= mask - _ONE
            found += _UNROLLED
        found = total


def cut_long(chunks: Ragged, first_chunks: Array, longest: int) -> tuple[Ragged, Array]:
    """Cut each longer chunk about every `longest` bytes, between characters."""
    text, offsets = chunks
    long = np.flatnonzero(np.diff(offsets) > longest)
    if not len(long):
        return chunks, first_chunks
    cuts = np.concatenate([np.arange(offsets[n] + longest, offsets[n + 1], longest) for n in long])
    while (is_inside := text[cuts] & 0xC0 == 0x80).any():
        cuts -= is_inside
    following = np.searchsorted(offsets, cuts)
    first_chunks = first_chunks + np.searchsorted(following, first_chunks, "right")
    return Ragged(text, np.insert(offsets, following, cuts)), first_chunks


def undo_unsure_cuts(chunks: Ragged, first_chunks: Array, states: Array) -> tuple[Ragged, Array]:
    """Keep only the cuts whose separator stands between two `FIRM` characters, in place.

    `states` is by code point. Returns the chunks, and the code points that were `UNSEEN`.
    """
    asked = padded(min(2 * chunks.rows, len(states)), np.uint32)
    unseen = _undo_unsure_cuts(chunks, first_chunks, states, asked)
    return chunks.slice(0, first_chunks[-1]), asked[:unseen]


@kernel
def _undo_unsure_cuts(chunks: Ragged, first_chunks: Array, states: Array, asked: Array) -> int:
    text, cuts = chunks
    kept = unseen = first = 0
    for document in range(1, len(first_chunks)):
        stop = first_chunks[document]
        kept += first < stop
        for index in range(first + 1, stop):
            at = cuts[unsigned(index)]
            before = character_before(text, at)
            after = character_at(text, at + 1)[0] if at + 1 < cuts[stop] else 0
            cuts[unsigned(kept)] = at
            if states[unsigned(before)] == FIRM and states[unsigned(after)] == FIRM:
                kept += 1
                continue
            for code_point in (before, after):
                if states[code_point] == UNSEEN:
                    states[code_point], asked[unseen] = ASKED, code_point
                    unseen += 1
        cuts[kept] = cuts[stop]
        first_chunks[document], first = kept, stop
    return unseen
