"""Rows of different lengths in one array: how kernels hold strings and lists of ids."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from tokenmill.kernels.jit import inline, kernel
from tokenmill.kernels.machine import COPY_ITEMS, copy_items, prefetch, unsigned

Array = NDArray[Any]

PADDING = 128
"""Spare elements after the last row, so that kernels can read and write in whole vectors."""
_AHEAD = 48
_USUAL_ROW_BYTES = 16
_GROWTH = 1.5


class Ragged(NamedTuple):
    """Row n is `values[offsets[n] : offsets[n + 1]]`.

    Values are uint8 for strings and uint32 for ids, and are padded. Offsets are int64.
    """

    values: Array
    offsets: Array

    @property
    def rows(self) -> int:
        return len(self.offsets) - 1

    @property
    def flat(self) -> Array:
        """All the rows' values, without the padding."""
        return self.values[self.offsets[0] : self.offsets[-1]]

    def slice(self, start: int, stop: int) -> "Ragged":
        return Ragged(self.values, self.offsets[start : stop + 1])


def padded(size: int, dtype: DTypeLike) -> Array:
    """Room for `size` values. The system backs only the part that is written to."""
    return np.empty(size + PADDING, dtype)


def ragged(values: Array, offsets: Array) -> Ragged:
    """A copy of rows from elsewhere, padded and with offsets from zero."""
    first, last = int(offsets[0]), int(offsets[-1])
    copy = padded(last - first, values.dtype)
    copy[: last - first] = values[first:last]
    return Ragged(copy, np.subtract(offsets, first, dtype=np.int64))


def offsets_of(lengths: Iterable[int] | Array) -> Array:
    if not isinstance(lengths, np.ndarray):
        lengths = np.fromiter(lengths, np.int64)
    return np.cumulative_sum(lengths, dtype=np.int64, include_initial=True)


def lists_of(rows: Sequence[Sequence[int]], dtype: DTypeLike = np.uint32) -> Ragged:
    return ragged(np.fromiter(chain.from_iterable(rows), dtype), offsets_of(map(len, rows)))


def singles(ids: Array) -> Ragged:
    """A row for each id."""
    return ragged(ids.astype(np.uint32), np.arange(len(ids) + 1))


def with_room(array: Array, used: int, size: int) -> Array:
    """The array if it has `size` elements, or else a larger one with its first `used`."""
    if size <= len(array):
        return array
    larger = np.empty(int(_GROWTH * size), array.dtype)
    larger[:used] = array[:used]
    return larger


def zero_extended(array: Array, used: int, size: int) -> Array:
    """As `with_room`, with zeros from `used` up to `size`."""
    array = with_room(array, used, size)
    array[used:size] = 0
    return array


class RaggedBuilder:
    """A `Ragged` that grows at its end."""

    def __init__(self, dtype: DTypeLike) -> None:
        self.room = Ragged(padded(0, dtype), np.zeros(1, np.int64))
        self.rows = 0

    @property
    def filled(self) -> Ragged:
        return self.room.slice(0, self.rows)

    def reserve(self, more: Ragged) -> None:
        """Make room for all of these rows."""
        values, offsets = self.room
        end = offsets[self.rows]
        self.room = Ragged(
            with_room(values, end, end + len(more.flat) + PADDING),
            with_room(offsets, self.rows + 1, self.rows + 1 + more.rows),
        )

    def append(self, more: Ragged) -> None:
        self.reserve(more)
        values, offsets = self.room
        end = offsets[self.rows]
        values[end : end + len(more.flat)] = more.flat
        offsets[self.rows : self.rows + more.rows + 1] = more.offsets + (end - more.offsets[0])
        self.rows += more.rows


def gather(
    table: Ragged, ids: Ragged, before: Sequence[int] = (), after: Sequence[int] = ()
) -> Ragged:
    """For each row of ids, join the rows of `table` that they name, between two fixed lists.

    With the table `[[7], [8, 9]]`, the ids `[[1, 0], []]` give `[[8, 9, 7], []]`.
    """
    dtype = table.values.dtype
    edges = np.array(before, dtype), np.array(after, dtype)
    offsets = np.zeros(ids.rows + 1, np.int64)
    usual = min(_USUAL_ROW_BYTES // dtype.itemsize, len(table.flat) // max(table.rows, 1) + 1)
    room = usual * len(ids.flat) + ids.rows * (len(before) + len(after))
    while True:
        joined = Ragged(padded(room, dtype), offsets)
        needed = _gather(table, ids, *edges, joined)
        if needed <= room:
            return joined
        room = needed


def take(rows: Ragged, indices: Array) -> Ragged:
    return gather(rows, singles(indices))


def without_first(rows: Ragged, count: int) -> Ragged:
    """Each row, less its first values. No row has fewer than `count`."""
    cuts = np.repeat(rows.offsets, 2)[:-1]
    cuts[1::2] += count
    return take(Ragged(rows.values, cuts), np.arange(1, 2 * rows.rows, 2))


def concatenate(*parts: Ragged) -> Ragged:
    values = np.concatenate([*(part.flat for part in parts), padded(0, parts[0].values.dtype)])
    return Ragged(values, offsets_of(np.concatenate([np.diff(part.offsets) for part in parts])))


def replace_rows(rows: Ragged, indices: Array, new: Ragged) -> Ragged:
    """The rows, with `new` in place of those at these indices."""
    sources = np.arange(rows.rows)
    sources[indices] = rows.rows + np.arange(new.rows)
    return take(concatenate(rows, new), sources) if new.rows else rows


@inline
def copy_span(target: Array, at: int, source: Array, start: int, stop: int) -> None:
    """Copy `source[start:stop]` to `target[at:]`, and a few elements more."""
    copy_items(target, at, source, start)
    while stop - start > COPY_ITEMS:
        at, start = at + COPY_ITEMS, start + COPY_ITEMS
        copy_items(target, at, source, start)


@inline
def put_row(rows: Ragged, row: int, source: Array, start: int, stop: int) -> None:
    """Write `source[start:stop]` as the row after the last."""
    copy_span(rows.values, rows.offsets[row], source, start, stop)
    rows.offsets[row + 1] = rows.offsets[row] + stop - start


@inline
def _put(target: Array, at: int, room: int, source: Array) -> int:
    for index in range(min(len(source), room - at)):
        target[at + index] = source[index]
    return at + len(source)


@kernel
def _gather(table: Ragged, ids: Ragged, before: Array, after: Array, joined: Ragged) -> int:
    """Fill `joined` as far as it has room, and return the room that all of it takes."""
    room = len(joined.values) - PADDING
    last = ids.offsets[-1] - 1
    size = 0
    for row in range(len(ids.offsets) - 1):
        size = _put(joined.values, size, room, before)
        for index in range(ids.offsets[row], ids.offsets[row + 1]):
            prefetch(table.offsets, ids.values[unsigned(index + 2 * _AHEAD)])
            prefetch(table.values, table.offsets[ids.values[unsigned(min(index + _AHEAD, last))]])
            entry = ids.values[unsigned(index)]
            start, stop = table.offsets[entry], table.offsets[entry + 1]
            if size + stop - start <= room:
                copy_span(joined.values, size, table.values, start, stop)
            size += stop - start
        size = _put(joined.values, size, room, after)
        joined.offsets[row + 1] = size
    return size
