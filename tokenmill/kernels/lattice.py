"""All the distinct words in one array of cells, as BPE training sees them, and their pairs.

A word has a cell for each of its symbols, and a boundary cell on either side. A token is written
in the first and the last cell that it covers, so both of its neighbours are one step away:

    symbols   |   c   i   a   o   |   a   |
    cells     #  cia  -  cia  o   #   a   #      after the merges (c, i) and (ci, a)
"""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from tokenmill.kernels.jit import inline, kernel
from tokenmill.kernels.machine import unsigned
from tokenmill.kernels.pair_table import FREE, pair_key, pair_keys, pair_of, slot_of, with_pair_room
from tokenmill.kernels.ragged import Array, Ragged

BOUNDARY = 0
"""The token between words. To make room for it, the lattice calls the token with id n `n + 1`."""
BARRIER = 2**32 - 1
"""A symbol that is laid out as a boundary, and so is never merged."""
MAX_CELLS = 2**32 - 1

PAIR = np.dtype(
    [
        ("key", np.int64),
        ("count", np.int64),  # in the corpus
        ("positions", np.int64),  # in the lattice
        ("start", np.int64),  # of the list of those positions, once there is one
    ]
)
_CELLS_PER_CALL = 1 << 14
_SMALL_COUNTS = 1024
"""Counts below this are their own index in the weights."""
_THREADS = 4


class Lattice(NamedTuple):
    cells: Array
    weights: Array
    """Word counts. A cell holds an index into these, which is narrower and mostly cached."""
    lengths: Array
    """How many cells each token covers."""


def lay_out(
    parts: Sequence[tuple[Ragged, Array]], spell: Callable[[Ragged], Ragged], tokens: int
) -> Lattice:
    """Lay out words with their counts, a part to a thread. `spell` gives their symbols' ids."""
    starts = np.cumsum([1, *(cells_for(words) for words, _ in parts)])
    large = [counts[counts >= _SMALL_COUNTS] for _, counts in parts]
    weights = np.unique(np.concatenate([np.arange(_SMALL_COUNTS), *large]))
    field = np.uint16 if max(tokens, len(weights)) < 1 << 16 else np.uint32
    cells = np.empty(starts[-1], [("token", field), ("weight", field)])
    cells[0] = BOUNDARY, 0

    def fill(part: int) -> None:
        words, counts = parts[part]
        indices, is_large = counts.copy(), counts >= _SMALL_COUNTS
        indices[is_large] = np.searchsorted(weights, counts[is_large])
        _lay_out(spell(words), indices, cells[starts[part] : starts[part + 1]])

    with ThreadPoolExecutor(_THREADS) as pool:
        list(pool.map(fill, range(len(parts))))
    return Lattice(cells, weights, np.ones(tokens + 1, np.uint32))


def cells_for(words: Ragged) -> int:
    """A word has no more symbols than bytes."""
    return len(words.flat) + words.rows


@kernel
def _lay_out(words: Ragged, weights: Array, cells: Array) -> None:
    used = 0
    for word in range(len(weights)):
        for symbol in words.values[words.offsets[word] : words.offsets[word + 1]]:
            cell = cells[unsigned(used)]
            cell.token, cell.weight = symbol + 1, weights[word]
            used += 1
        cells[used].token = BOUNDARY
        used += 1
    for spare in range(used, len(cells)):
        cells[spare].token = BOUNDARY


@inline
def pair_at(lattice: Lattice, position: int) -> tuple[int, int]:
    """The key of the pair that starts here, `FREE` at a boundary, and the next token's position."""
    left = lattice.cells[unsigned(position)].token
    following = position + lattice.lengths[left]
    right = lattice.cells[unsigned(following)].token
    return FREE if min(left, right) == BOUNDARY else pair_key(left, right), following


def count_pairs(lattice: Lattice) -> Array:
    """A `PAIR` entry for each pair of neighbouring tokens, in no order."""
    table = np.zeros(1, PAIR)
    position = size = 0
    while position < len(lattice.cells) - 1:
        table = with_pair_room(table, size + _CELLS_PER_CALL)
        position, size = _count_pairs(lattice, position, table, size)
    return np.asarray(table[table["key"] != FREE])


@kernel
def _count_pairs(lattice: Lattice, position: int, table: Array, size: int) -> tuple[int, int]:
    stop = min(position + _CELLS_PER_CALL, len(lattice.cells) - 1)
    while position < stop:
        key, following = pair_at(lattice, position)
        if key != FREE:
            pair = table[slot_of(table, key)]
            size += pair.key == FREE
            pair.key = key
            pair.count += lattice.weights[lattice.cells[unsigned(position)].weight]
            pair.positions += 1
        position = following
    return position, size


def sum_pairs(parts: Iterable[Array]) -> Array:
    """Combine the `PAIR` entries of several lattices, in order of key."""
    pairs = np.concatenate([np.empty(0, PAIR), *parts])
    keys, rows = np.unique(pairs["key"], return_inverse=True)
    sums = np.zeros(len(keys), PAIR)
    sums["key"] = keys
    for field in ("count", "positions"):
        np.add.at(sums[field], rows, pairs[field])
    return sums


def renumber_pairs(pairs: Array, ids: Array) -> Array:
    """The pairs of the same words, were each symbol n spelled as `ids[n]`."""
    renumbered = pairs.copy()
    renumbered["key"] = pair_keys(*(ids[side - 1] + 1 for side in pair_of(pairs["key"])))
    return sum_pairs([renumbered])
