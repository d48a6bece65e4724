"""A hash table keyed by pairs of token ids. It is an array of entries that have a `key` field."""

from typing import Any

import numpy as np

from tokenmill.kernels.jit import inline, kernel
from tokenmill.kernels.machine import unsigned
from tokenmill.kernels.ragged import Array

FREE = 0
"""The key of an empty slot."""
_ID_BITS = 32
_GOLDEN_RATIO = unsigned(0x9E3779B97F4A7C15)


def pair_keys(left: Array, right: Array) -> Array:
    """`pair_key` for whole arrays."""
    return np.asarray(_pair_key(left.astype(np.int64), right.astype(np.int64)))


def _pair_key(left: Any, right: Any) -> Any:
    """One int64 that is never `FREE` for two ids, and sorts as (left, right) does."""
    return (left + 1 << _ID_BITS) + right


pair_key = inline(_pair_key)


def pair_of(key: Any) -> tuple[Any, Any]:
    """The left and the right id of a key, or of an array of keys."""
    return (key >> _ID_BITS) - 1, key & (1 << _ID_BITS) - 1


split_key = inline(pair_of)


@inline
def first_slot(table: Array, key: int) -> int:
    return (unsigned(key) * _GOLDEN_RATIO >> unsigned(34)) & unsigned(len(table) - 1)


@inline
def slot_of(table: Array, key: int) -> int:
    """The slot that has this key, or else the free one where it belongs."""
    slot = first_slot(table, key)
    while (table[slot].key != key) & (table[slot].key != FREE):
        slot = (slot + unsigned(1)) & unsigned(len(table) - 1)
    return slot


def pair_table(entries: Array, room: int) -> Array:
    """A table of these entries, with room for `room` in all. Of equal keys, the last stays."""
    table = np.zeros(1 << (2 * room).bit_length(), entries.dtype)
    _insert(table, entries)
    return table


def with_pair_room(table: Array, room: int) -> Array:
    """The table if it has room for so many entries in all, or else a larger one."""
    return table if 2 * room < len(table) else pair_table(table, room)


@kernel
def _insert(table: Array, entries: Array) -> None:
    for entry in entries:
        if entry.key != FREE:
            table[slot_of(table, entry.key)] = entry
