"""Numbering distinct strings in the order in which they first appear.

    slots     hash -> entry      4 bytes each; entry 0 is "none", and entry n + 1 is id n
    keys      entry -> key       16 bytes each, so the common strings share few cache lines
    long      row -> bytes       the strings that do not fit in a key

The key of a short string is the string, and that of a long one only narrows the search:

    short   | bytes 0-7           | bytes 8-14, zero-filled | length |
    long    | a hash of the bytes | its row in `long`       | 0xFF   |
"""

from typing import Any, NamedTuple

import numpy as np

from tokenmill.kernels.jit import inline, kernel
from tokenmill.kernels.machine import load_eight, mix, prefetch, signed, unsigned
from tokenmill.kernels.ragged import (
    Array,
    Ragged,
    RaggedBuilder,
    padded,
    put_row,
    ragged,
    with_room,
)

_KEY = np.dtype([("low", np.uint64), ("high", np.uint64)])
_SHORT_BYTES = 15
_LENGTH_SHIFT = unsigned(56)
_LONG = unsigned(0xFF) << _LENGTH_SHIFT
_NO_STRING = unsigned(0xFE) << _LENGTH_SHIFT
_LOW_MASKS = np.array([(1 << 8 * min(n, 8)) - 1 for n in range(_SHORT_BYTES + 1)], np.uint64)
_HIGH_MASKS = np.array([(1 << 8 * max(n - 8, 0)) - 1 for n in range(_SHORT_BYTES + 1)], np.uint64)

_SLOTS_PER_STRING = 2
_STRINGS_PER_CALL = 1 << 16
_GROUP = 256
_LOOKUP = np.dtype([("low", np.uint64), ("high", np.uint64), ("slot", np.uint64)])


class _Table(NamedTuple):
    slots: Array
    keys: Array
    long: Ragged


class Dictionary:
    """Gives each distinct string the next free id. `room` is how many bytes it may come to."""

    def __init__(self, room: int = 0) -> None:
        self._size, self._long = 0, RaggedBuilder(np.uint8)
        self._slots = np.zeros(1, np.uint32)
        self._keys = np.empty(1 + room // _KEY.itemsize, _KEY)  # Backed only as it is written.
        self._keys[0] = 0, _NO_STRING
        self._lookups = np.empty(_GROUP, _LOOKUP)
        self._unsure = np.empty(_GROUP, np.uint32)

    def __len__(self) -> int:
        return self._size

    @property
    def nbytes(self) -> int:
        """About how much memory is in use."""
        long = self._long.filled
        per_string = _KEY.itemsize + self._slots.itemsize * _SLOTS_PER_STRING
        return self._size * per_string + long.flat.nbytes + long.offsets.nbytes

    def add(self, strings: Ragged) -> tuple[Array, Ragged]:
        """The id of each string, in a padded array, and the strings that were new, by id."""
        ids, new = padded(strings.rows, np.uint32), RaggedBuilder(np.uint8)
        for start in range(0, strings.rows, _STRINGS_PER_CALL):
            some, known = strings.slice(start, start + _STRINGS_PER_CALL), self._size
            self._reserve(some)
            new.reserve(some)
            self._size, self._long.rows = _add(
                _Table(self._slots, self._keys, self._long.room),
                (known, self._long.rows),
                some,
                ids[start:],
                Ragged(new.room.values, new.room.offsets[new.rows :]),
                self._lookups,
                self._unsure,
            )
            new.rows += self._size - known
        return ids, ragged(*new.filled)

    def find(self, strings: Ragged) -> Array:
        """The id of each string, or -1. Several threads may do this at once."""
        ids = np.empty(strings.rows, np.int64)
        _find(_Table(self._slots, self._keys, self._long.room), strings, np.empty(1, _LOOKUP), ids)
        return ids

    def _reserve(self, more: Ragged) -> None:
        most = len(self) + more.rows
        self._long.reserve(more)
        self._keys = with_room(self._keys, len(self) + 1, most + 1)
        if most * _SLOTS_PER_STRING > len(self._slots):
            self._slots = np.zeros(1 << (most * _SLOTS_PER_STRING).bit_length(), np.uint32)
            _fill_slots(self._slots, self._keys[: len(self) + 1])


@inline
def _key(data: Array, start: int, stop: int) -> tuple[int, int]:
    length = unsigned(stop - start)
    if length <= _SHORT_BYTES:
        high = load_eight(data, start + 8) & _HIGH_MASKS[length] | length << _LENGTH_SHIFT
        return load_eight(data, start) & _LOW_MASKS[length], high
    digest = length
    for at in range(start, stop - 16, 16):
        digest = mix(digest ^ load_eight(data, at), load_eight(data, at + 8))
    return mix(digest ^ load_eight(data, stop - 16), load_eight(data, stop - 8)), _LONG


@inline
def _slot(slots: Array, number: int) -> int:
    return unsigned(number) & unsigned(len(slots) - 1)


@inline
def _is_long_string(strings: Ragged, row: int, data: Array, start: int, stop: int) -> bool:
    """Whether a row of `strings` equals `data[start:stop]`, which has eight bytes or more."""
    shift = strings.offsets[row] - start
    if strings.offsets[row + 1] != stop + shift:
        return False
    difference = load_eight(data, stop - 8) ^ load_eight(strings.values, stop - 8 + shift)
    for at in range(start, stop - 8, 8):
        difference |= load_eight(data, at) ^ load_eight(strings.values, at + shift)
    return not difference


@inline
def _long_row(key: Any) -> int:
    """A long string's row, or zero for a short one."""
    return signed(max(key.high, _LONG) - _LONG)


@inline
def _probe(table: _Table, lookup: Any, data: Array, start: int, stop: int) -> int:
    """The slot that has `data[start:stop]`, or else the free one where it belongs."""
    slot: int = lookup.slot
    while table.slots[slot]:
        key = table.keys[table.slots[slot]]
        if (key.low == lookup.low and min(key.high, _LONG) == lookup.high) and (
            key.high < _LONG or _is_long_string(table.long, _long_row(key), data, start, stop)
        ):
            break
        slot = _slot(table.slots, slot + unsigned(1))
    return slot


@inline
def _prepare(lookup: Any, slots: Array, data: Array, start: int, stop: int) -> None:
    low, high = _key(data, start, stop)
    lookup.low, lookup.high, lookup.slot = low, high, _slot(slots, mix(low, high))


@kernel
def _find(table: _Table, strings: Ragged, lookups: Array, ids: Array) -> None:
    for row in range(len(ids)):
        start, stop = strings.offsets[row], strings.offsets[row + 1]
        _prepare(lookups[0], table.slots, strings.values, start, stop)
        ids[row] = table.slots[_probe(table, lookups[0], strings.values, start, stop)] - 1


@kernel
def _add(
    table: _Table,
    sizes: tuple[int, int],
    strings: Ragged,
    ids: Array,
    new: Ragged,
    lookups: Array,
    unsure: Array,
) -> tuple[int, int]:
    """Fill `ids` and `new`. The sizes, before and after, count all strings and the long ones.

    A group of strings takes each step together, so that their cache misses overlap.
    """
    (slots, keys, long), (size, long_size) = table, sizes
    data = strings.values
    for first in range(0, len(strings.offsets) - 1, _GROUP):
        offsets = strings.offsets[first : first + _GROUP + 1]
        found = ids[first : first + len(offsets) - 1]

        for n in range(len(found)):
            _prepare(lookups[n], slots, data, offsets[n], offsets[n + 1])
            prefetch(slots, lookups[n].slot)

        for n in range(len(found)):
            found[n] = slots[lookups[n].slot]
            prefetch(keys, found[n])

        # Nearly every string is short and sits in its first slot. List the rest without a branch.
        doubts = unsigned(0)
        for n in range(len(found)):
            key, lookup = keys[found[n]], lookups[n]
            found[n] -= 1
            unsure[doubts] = n
            doubts += unsigned(
                (key.low != lookup.low) | (key.high != lookup.high) | (key.high >= _LONG)
            )

        # What settles a doubt is as a rule the next slot's key, or a long string's bytes.
        for doubt in range(doubts):
            slot = lookups[unsure[doubt]].slot
            prefetch(keys, slots[_slot(slots, slot + unsigned(1))])
            prefetch(long.offsets, _long_row(keys[slots[slot]]))
        for doubt in range(doubts):
            row = _long_row(keys[slots[lookups[unsure[doubt]].slot]])
            prefetch(long.values, long.offsets[unsigned(row)])

        for doubt in range(doubts):
            row = unsure[doubt]
            start, stop = offsets[row], offsets[row + 1]
            slot = _probe(table, lookups[row], data, start, stop)
            if not slots[slot]:
                put_row(new, size - sizes[0], data, start, stop)
                size += 1
                slots[slot] = size
                keys[size].low, keys[size].high = lookups[row].low, lookups[row].high
                if keys[size].high == _LONG:
                    keys[size].high += unsigned(long_size)
                    put_row(long, long_size, data, start, stop)
                    long_size += 1
            found[row] = slots[slot] - 1
    return size, long_size


@kernel
def _fill_slots(slots: Array, keys: Array) -> None:
    for entry in range(1, len(keys)):
        coming = keys[min(entry + 16, len(keys) - 1)]
        prefetch(slots, _slot(slots, mix(coming.low, min(coming.high, _LONG))))
        slot = _slot(slots, mix(keys[entry].low, min(keys[entry].high, _LONG)))
        while slots[slot]:
            slot = _slot(slots, slot + unsigned(1))
        slots[slot] = entry


def partition(strings: Ragged, numbers: Array, parts: int) -> tuple[Ragged, Array, Array]:
    """Deal strings, with a number each, into parts by their content, alike on every machine.

    Returns the strings and the numbers in order of part, and the row at which each part starts.
    """
    part_of = np.empty(strings.rows, np.uint8)
    rows, sizes = np.zeros(parts + 1, np.int64), np.zeros(parts + 1, np.int64)
    _choose_parts(strings, part_of, rows[1:], sizes[1:])
    starts = np.cumsum(rows)
    dealt = Ragged(padded(len(strings.flat), np.uint8), np.zeros_like(strings.offsets))
    dealt_numbers = np.empty_like(numbers)
    _deal(strings, numbers, part_of, starts.copy(), np.cumsum(sizes), dealt, dealt_numbers)
    return dealt, dealt_numbers, starts


@kernel
def _choose_parts(strings: Ragged, part_of: Array, rows: Array, sizes: Array) -> None:
    for row in range(len(part_of)):
        start, stop = strings.offsets[row], strings.offsets[row + 1]
        low, high = _key(strings.values, start, stop)
        # The low half of the hash picks a slot, so a part must not depend on it.
        part = part_of[row] = (mix(low, high) >> 32) * unsigned(len(rows)) >> 32
        rows[part] += 1
        sizes[part] += stop - start


@kernel
def _deal(
    strings: Ragged,
    numbers: Array,
    part_of: Array,
    next_row: Array,
    next_byte: Array,
    dealt: Ragged,
    dealt_numbers: Array,
) -> None:
    for row in range(len(part_of)):
        part, start = part_of[row], strings.offsets[row]
        length, target = strings.offsets[row + 1] - start, next_byte[part]
        for index in range(length):
            dealt.values[unsigned(target + index)] = strings.values[unsigned(start + index)]
        next_byte[part] = dealt.offsets[next_row[part] + 1] = target + length
        dealt_numbers[next_row[part]] = numbers[row]
        next_row[part] += 1
