"""Replacing each character of some strings with a string from a table."""

from collections.abc import Sequence

import numpy as np

from tokenmill.kernels.jit import kernel
from tokenmill.kernels.machine import signed, unsigned
from tokenmill.kernels.ragged import Array, Ragged, RaggedBuilder, copy_span, padded
from tokenmill.kernels.utf8 import CODE_POINTS, character_at, code_points, strings_of

_ENTRY = np.dtype([("start", np.uint32), ("length", np.uint16), ("is_flagged", np.uint16)])


class CharacterMap:
    """A table that is filled as characters are met."""

    def __init__(self) -> None:
        self._entries = np.zeros(CODE_POINTS, _ENTRY)
        self._images = RaggedBuilder(np.uint8)
        self._growth = 1

    def define(self, characters: str, images: Sequence[str], flagged: str) -> None:
        """Set what each character becomes, and flag some of them."""
        self._images.append(strings_of(images))
        offsets, rows = self._images.filled.offsets[-len(images) - 1 :], code_points(characters)
        self._entries["start"][rows], self._entries["length"][rows] = offsets[:-1], np.diff(offsets)
        self._entries["is_flagged"][code_points(flagged)] = True
        self._growth = max(self._growth, int(np.diff(offsets).max()))

    def apply(self, strings: Ragged) -> tuple[Ragged, Array]:
        """The new strings, and which of the old ones hold a flagged character."""
        room = len(strings.flat) * self._growth
        mapped = Ragged(padded(room, np.uint8), np.zeros_like(strings.offsets))
        is_flagged = np.empty(strings.rows, np.bool_)
        _apply(self._entries, self._images.room.values, strings, mapped, is_flagged)
        return mapped, is_flagged


@kernel
def _apply(entries: Array, images: Array, strings: Ragged, mapped: Ragged, flags: Array) -> None:
    size = 0
    at = strings.offsets[0]
    for row in range(len(flags)):
        flagged = 0
        while at < strings.offsets[row + 1]:
            code_point, at = character_at(strings.values, at)
            entry = entries[unsigned(code_point)]
            start = signed(entry.start)
            copy_span(mapped.values, size, images, start, start + entry.length)
            size += entry.length
            flagged += entry.is_flagged
        mapped.offsets[row + 1], flags[row] = size, flagged > 0
