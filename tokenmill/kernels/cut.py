"""Cutting documents into chunks, 64 bytes at a time.

Whether to cut depends on three characters: the one before the cut, the one at it, and the one after
that. A *seam* is a set of characters for each of the three places. A character has a bit for each
seam and place where it may stand:

    bits    | seen | after: 8 seams | at: 8 seams | before: 8 seams |

Whole blocks are compared with ranges of bytes, which settles the cuts among ASCII characters. Where
another character takes part, the cut is then checked against the three characters' bits.
"""

from collections.abc import Callable
from typing import NamedTuple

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
from tokenmill.kernels.utf8 import UNSEEN, character_at, character_before, edge_characters

PLACES = 3
BITS_PER_PLACE = 8
SEEN = 1 << PLACES * BITS_PER_PLACE

_ONE = unsigned(1)
_UNROLLED = 16
_TILE_BLOCKS = 128
_SEARCHED_BYTES, _LONGEST_CHARACTER = 256, 4


class Seams(NamedTuple):
    ranges: Ragged
    """For each seam and place in turn, the lowest and the highest byte of each of its ranges."""
    bits: Array
    """By code point."""


def cut(documents: Ragged, seams: Seams) -> tuple[Ragged, Array] | None:
    """The chunks and the index of each document's first, or None if a character is `UNSEEN`.

    With a seam of a letter, a space and anything, `["a b  c", "d"]` gives the chunks
    `["a", " b", "  c", "d"]` and `[0, 3, 4]`. The documents' offsets start at zero.
    """
    cuts = padded(documents.offsets[-1], np.int64)
    first_chunks = np.zeros_like(documents.offsets)
    if not _cut(documents, seams, np.empty((3, _TILE_BLOCKS), np.uint64), cuts, first_chunks):
        return None
    return Ragged(documents.values, cuts[: first_chunks[-1] + 1]), first_chunks


@inline
def _find_candidates(text: Array, start: int, blocks: int, ranges: Ragged, masks: Array) -> None:
    """Fill a mask for each of some blocks. Each range is compared with all of them in one loop."""
    candidates, in_seam, in_place = masks[0], masks[1], masks[2]
    for block in range(blocks):
        candidates[block] = in_place[block] = 0
    for row in range(len(ranges.offsets) - 1):
        place = row % PLACES
        for low in range(ranges.offsets[row], ranges.offsets[row + 1], 2):
            lowest, highest = ranges.values[low], ranges.values[low + 1]
            for block in range(blocks):
                at = start + place - 1 + block * BLOCK_BYTES
                in_place[unsigned(block)] |= bytes_between(text, at, lowest, highest)
        for block in range(blocks):
            in_seam[block] = in_place[block] & in_seam[block] if place else in_place[block]
            candidates[block] |= in_seam[block] if place == PLACES - 1 else unsigned(0)
            in_place[block] = 0


@inline
def _bits_around(text: Array, at: int, stop: int, bits: Array) -> int:
    """The seams that allow a cut here, and `SEEN` if all three characters have been."""
    code_point, following = character_at(text, at)
    if following >= stop:
        return unsigned(SEEN)
    before, here = bits[unsigned(character_before(text, at)[0])], bits[unsigned(code_point)]
    after = bits[unsigned(character_at(text, following)[0])]
    seams = before & here >> BITS_PER_PLACE & after >> 2 * BITS_PER_PLACE
    return unsigned(before & here & after & SEEN | seams & (1 << BITS_PER_PLACE) - 1)


@kernel
def _cut(documents: Ragged, seams: Seams, masks: Array, cuts: Array, first_chunks: Array) -> bool:
    text, offsets = documents
    document = cuts[0] = 0
    while document < len(offsets) and offsets[document] == 0:
        document += 1
    found, holder = 1, document
    for block in range(1, offsets[-1] + 1, BLOCK_BYTES):
        in_tile = block // BLOCK_BYTES % _TILE_BLOCKS
        if not in_tile:
            blocks = min((offsets[-1] - block) // BLOCK_BYTES + 1, _TILE_BLOCKS)
            _find_candidates(text, block, blocks, seams.ranges, masks)

        # A document's last byte has no character after it, and so is never cut off.
        starts, lasts, next_document = unsigned(0), unsigned(0), document
        while next_document < len(offsets) and offsets[next_document] <= block + BLOCK_BYTES:
            distance = unsigned(offsets[next_document] - block)
            starts |= _ONE << distance if distance < BLOCK_BYTES else unsigned(0)
            lasts |= _ONE << distance - _ONE if distance else unsigned(0)
            next_document += 1
        mask = masks[0, unsigned(in_tile)] & ~lasts & ~starts
        if offsets[-1] < block + BLOCK_BYTES:
            mask &= (_ONE << unsigned(offsets[-1] - block)) - _ONE

        unsure = unsigned(0)
        for place in range(PLACES):
            unsure |= mask & bytes_between(text, block + place - 1, 0x80, 0xFF)
        while unsure:
            at = block + trailing_zeros(unsure)
            while offsets[holder] <= at:
                holder += 1
            bits = _bits_around(text, at, offsets[holder], seams.bits)
            if bits & SEEN == UNSEEN:
                return False
            mask ^= unsigned(bits == SEEN) << unsigned(at - block)
            unsure &= unsure - _ONE

        mask |= starts
        while document < len(offsets) and offsets[document] < block + BLOCK_BYTES:
            earlier = (_ONE << unsigned(offsets[document] - block)) - _ONE
            first_chunks[document] = found + count_ones(mask & earlier)
            document += 1

        # Writing a fixed number of cuts, too many as a rule, beats a loop of unpredictable length.
        total = found + count_ones(mask)
        while found < total:
            for step in range(_UNROLLED):
                cuts[unsigned(found + step)] = block + trailing_zeros(mask)
                mask &= mask - _ONE
            found += _UNROLLED
        found = total
    return True


def cut_long(
    chunks: Ragged,
    first_chunks: Array,
    longest: int,
    are_safe: Callable[[Array, Array], Array] | None = None,
) -> tuple[Ragged, Array]:
    """Cut each longer chunk about every `longest` bytes, between characters.

    `are_safe` takes the code points before some places and at them. With it, each cut moves back
    to the nearest safe place, or is left out if none is near.
    """
    text, offsets = chunks
    long = np.flatnonzero(np.diff(offsets) > longest)
    if not len(long):
        return chunks, first_chunks
    ends = np.concatenate([np.arange(offsets[n] + longest, offsets[n + 1], longest) for n in long])
    reach = min(longest, _SEARCHED_BYTES if are_safe else _LONGEST_CHARACTER)
    places = np.add.outer(ends, np.arange(1 - reach, 1)).ravel()
    places = places[text[places] & 0xC0 != 0x80]
    if are_safe:
        firsts, lasts = edge_characters(Ragged(text, np.r_[offsets[0], places, offsets[-1]]))
        places = places[are_safe(lasts[:-1], firsts[1:])]
    cuts = places[np.diff(np.searchsorted(ends, places), append=len(ends)) > 0]
    following = np.searchsorted(offsets, cuts)
    first_chunks = first_chunks + np.searchsorted(following, first_chunks, "right")
    return Ragged(text, np.insert(offsets, following, cuts)), first_chunks
