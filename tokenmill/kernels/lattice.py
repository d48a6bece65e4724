"""All the distinct words in one array of cells, as BPE training sees them, and their pairs.

A word has a cell for each of its symbols, and a boundary cell on either side. A token is written
in the first and the last cell that it covers, so both of its neighbours are one step away:

    symbols   |   c   i   a   o   |   a   |
    cells     #  cia  -  cia  o   #   a   #      after the merges (c, i) and (ci, a)
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from tokenmill.kernels.jit import inline, kernel
from tokenmill.kernels.machine import unsigned
from tokenmill.kernels.pair_table import FREE, pair_key, slot_of, with_pair_room
from tokenmill.kernels.ragged import Array, Ragged

BOUNDARY = -1
"""The token between words. As an index, it is the spare last entry of an array by token."""
MAX_CELLS = 2**32 - 1

PAIR = np.dtype(
    [
        ("key", np.int64),
        ("count", np.int64),  # in the corpus
        ("places", np.int64),  # in the lattice
        ("start", np.int64),  # of the list of those places, once there is one
    ]
)
_CELL = np.dtype([("token", np.int32), ("weight", np.uint32)])
_CELLS_PER_CALL = 1 << 14


class Lattice(NamedTuple):
    cells: Array
    weights: Array
    """Word counts. A cell holds an index into these, which is half as wide and mostly cached."""
    lengths: Array
    """How many cells each token covers."""


def lay_out(parts: Iterable[tuple[Ragged, Array]], cells: int, tokens: int) -> Lattice:
    """Put words, as symbol ids with their counts, into at most so many cells."""
    room = np.empty(cells, _CELL)
    room[0] = BOUNDARY, 0
    used, weights = 1, np.empty(0, np.int64)
    for words, counts in parts:
        distinct = np.unique(counts)
        indices = np.searchsorted(distinct, counts) + len(weights)
        used = _lay_out(words, indices, room, used)
        weights = np.concatenate([weights, distinct])
    return Lattice(room[:used], weights, np.ones(tokens + 1, np.uint32))


@kernel
def _lay_out(words: Ragged, weights: Array, cells: Array, used: int) -> int:
    for word in range(len(weights)):
        for symbol in words.values[words.offsets[word] : words.offsets[word + 1]]:
            cells[unsigned(used)].token, cells[unsigned(used)].weight = symbol, weights[word]
            used += 1
        cells[used].token = BOUNDARY
        used += 1
    return used


@inline
def pair_at(lattice: Lattice, place: int) -> tuple[int, int]:
    """The key of the pair that starts here, `FREE` at a boundary, and the next token's place."""
    left = lattice.cells[unsigned(place)].token
    following = place + lattice.lengths[left]
    right = lattice.cells[unsigned(following)].token
    return FREE if min(left, right) == BOUNDARY else pair_key(left, right), following


def count_pairs(lattice: Lattice) -> Array:
    """A `PAIR` record for each pair of neighbouring tokens, in no order."""
    table = np.zeros(1, PAIR)
    place = size = 0
    while place < len(lattice.cells) - 1:
        table = with_pair_room(table, size + _CELLS_PER_CALL)
        place, size = _count_pairs(lattice, place, table, size)
    return np.asarray(table[table["key"] != FREE])


@kernel
def _count_pairs(lattice: Lattice, place: int, table: Array, size: int) -> tuple[int, int]:
    stop = min(place + _CELLS_PER_CALL, len(lattice.cells) - 1)
    while place < stop:
        key, following = pair_at(lattice, place)
        if key != FREE:
            pair = table[slot_of(table, key)]
            size += pair.key == FREE
            pair.key = key
            pair.count += lattice.weights[lattice.cells[unsigned(place)].weight]
            pair.places += 1
        place = following
    return place, size


def sum_pairs(parts: Iterable[Array]) -> Array:
    """Combine the `PAIR` records of several lattices, in order of key."""
    pairs = np.concatenate([np.empty(0, PAIR), *parts])
    keys, rows = np.unique(pairs["key"], return_inverse=True)
    sums = np.zeros(len(keys), PAIR)
    sums["key"] = keys
    for field in ("count", "places"):
        np.add.at(sums[field], rows, pairs[field])
    return sums
