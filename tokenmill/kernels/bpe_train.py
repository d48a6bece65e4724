"""The merge loop of BPE training: find the commonest pair, and merge it wherever it stands.

Each pair that is common enough to matter has a count, a list of its positions in the lattice, and
an entry in a heap. A merge visits only its own positions. It makes a token that stood nowhere
before, so every pair is born in a single merge and its count can only fall from then on. Hence a
list never grows, a stale position or heap entry can be dropped when it is met, and a pair that is
born below the floor can be forgotten.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from tokenmill.kernels.jit import inline, kernel
from tokenmill.kernels.lattice import BOUNDARY, Lattice, pair_at
from tokenmill.kernels.machine import prefetch, signed, unsigned
from tokenmill.kernels.pair_heap import heap_of, push, replace_top
from tokenmill.kernels.pair_table import (
    FREE,
    first_slot,
    pair_key,
    pair_of,
    pair_table,
    slot_of,
    split_key,
    with_pair_room,
)
from tokenmill.kernels.ragged import Array, padded, with_room

_SIZES = np.dtype([(name, np.int64) for name in ("pairs", "heap", "positions", "floor", "limit")])
_NEIGHBOUR = np.dtype([("count", np.int64), ("positions", np.int64), ("cursor", np.int64)])
_SITE = np.dtype([(name, np.uint32) for name in ("position", "before", "after")])
_NOWHERE = 0
"""The first of the positions takes the writes for pairs that have no list."""
_GROUP = 128
_AHEAD = 48


class _Index(NamedTuple):
    pairs: Array
    heap: Array
    positions: Array
    """Every pair's list of positions, each in rising order."""
    sizes: Array


class _Side(NamedTuple):
    """What one merge finds on one side of its pair."""

    neighbours: Array
    """By token."""
    met: Array
    """The tokens that were met."""


class _Scratch(NamedTuple):
    sites: Array
    """Each position that is merged, and the tokens on either side."""
    before: _Side
    after: _Side


class Merger:
    """Merges the pairs of a lattice, given their counts, for as long as one reaches `floor`.

    A pair counts only if it covers fewer than `limit` cells, or just two.
    """

    def __init__(self, lattice: Lattice, pairs: Array, floor: int, limit: int) -> None:
        lengths = sum(lattice.lengths[side] for side in pair_of(pairs["key"]))
        pairs = pairs[(pairs["count"] >= floor) & (lengths < max(limit, 3))]
        ends = np.cumsum(pairs["positions"]) + 1
        pairs["start"] = ends - pairs["positions"]
        listed = int(pairs["positions"].sum())
        sites = np.empty(pairs["positions"].max(initial=0), _SITE)

        # Each merge removes a token from the lattice, and takes room for one position.
        positions = padded(1 + listed + len(lattice.cells), np.uint32)
        sizes = np.array([(len(pairs), len(pairs), 1 + listed, floor, limit)], _SIZES)
        self._index = _Index(pair_table(pairs, 2 * len(pairs)), heap_of(pairs), positions, sizes)
        self._lattice = lattice
        tokens = len(lattice.lengths)
        before, after = (
            _Side(np.zeros(tokens, _NEIGHBOUR), np.empty(tokens + 1, np.uint32)) for _ in range(2)
        )
        self._scratch = _Scratch(sites, before, after)
        _list_positions(lattice, self._index.pairs, positions)
        self._key, self._needed = _pop(self._index, tokens)

    @property
    def best(self) -> tuple[int, int] | None:
        """The ids of the commonest pair."""
        return None if self._key == FREE else _ids(self._key)

    def skip(self) -> None:
        """Leave the commonest pair unmerged."""
        self._key, self._needed = _pop(self._index, len(self._lattice.lengths))

    def merge(self, ids: Sequence[int], watched: Array) -> list[tuple[int, int]]:
        """Merge the commonest pair into each of these tokens in turn, and return the pairs.

        None of the tokens may be in the lattice yet. After the first merge it may stop early, and
        it does so before any pair whose left id is `watched`.
        """
        pairs, heap, positions, sizes = self._index
        pairs = with_pair_room(pairs, self._needed)
        heap = with_room(heap, sizes["heap"][0], len(pairs) // 2)
        self._index = _Index(pairs, heap, positions, sizes)

        keys = np.full(len(ids) + 1, self._key)
        state = self._lattice, self._index, self._scratch
        merged, self._needed = _merge_many(*state, np.array(ids) + 1, watched, keys)
        self._key = int(keys[merged])
        return [_ids(key) for key in keys[:merged].tolist()]


def _ids(key: int) -> tuple[int, int]:
    left, right = pair_of(key)
    return left - 1, right - 1


def _list_positions(lattice: Lattice, pairs: Array, positions: Array) -> None:
    """Two threads work inwards from the lattice's ends, and so fill each list from both ends."""
    middle = len(lattice.cells) // 2
    while lattice.cells[middle]["token"] != BOUNDARY:
        middle += 1
    firsts = pairs["start"].copy()
    with ThreadPoolExecutor(1) as pool:
        backwards = pool.submit(
            _list_backwards, lattice, middle, pairs, firsts + pairs["positions"], positions
        )
        _list_forwards(lattice, middle, pairs, firsts, positions)
        backwards.result()


@kernel
def _list_forwards(
    lattice: Lattice, stop: int, pairs: Array, cursors: Array, positions: Array
) -> None:
    position = 0
    while position < stop:
        key, following = pair_at(lattice, position)
        slot = slot_of(pairs, key)
        if pairs[slot].key != FREE:
            positions[unsigned(cursors[slot])] = position
            cursors[slot] += 1
        position = following


@kernel
def _list_backwards(
    lattice: Lattice, stop: int, pairs: Array, cursors: Array, positions: Array
) -> None:
    position = len(lattice.cells) - 1
    while position > stop:
        position -= lattice.lengths[lattice.cells[unsigned(position - 1)].token]
        slot = slot_of(pairs, pair_at(lattice, position)[0])
        if pairs[slot].key != FREE:
            cursors[slot] -= 1
            positions[unsigned(cursors[slot])] = position


@kernel
def _pop(index: _Index, tokens: int) -> tuple[int, int]:
    """The commonest pair's key, or `FREE`, and how many pairs there may be after its merge."""
    heap, sizes = index.heap, index.sizes[0]
    while sizes.heap:
        key = heap[0].key
        pair = index.pairs[slot_of(index.pairs, key)]
        is_current = pair.count == heap[0].count
        if is_current or pair.count < sizes.floor:
            sizes.heap -= 1
            replace_top(heap, sizes.heap, heap[sizes.heap].count, heap[sizes.heap].key)
        else:
            replace_top(heap, sizes.heap, pair.count, key)
        if is_current:
            return key, sizes.pairs + 2 * min(pair.positions, tokens)
    return FREE, 0


@inline
def _meet(side: _Side, met: int, token: int, count: int) -> int:
    neighbour = side.neighbours[token]
    side.met[unsigned(met)] = token
    met += signed(neighbour.positions == 0)
    neighbour.count += count
    neighbour.positions += 1
    return met


@inline
def _key_beside(neighbour: int, token: int, is_before: bool) -> int:
    return signed(pair_key(neighbour, token) if is_before else pair_key(token, neighbour))


@inline
def _move_counts(
    index: _Index,
    lengths: Array,
    side: _Side,
    met: int,
    old: int,
    new: int,
    is_before: bool,
    start: int,
) -> int:
    """Each neighbour now stands beside `new` rather than `old`. Index the pairs that this makes.

    Their lists of positions will begin at `start`. Returns where they will end.
    """
    pairs, sizes = index.pairs, index.sizes[0]
    for n in range(met):
        coming = side.met[min(n + 8, met - 1)]
        prefetch(pairs, first_slot(pairs, _key_beside(coming, old, is_before)))
        token = side.met[n]
        neighbour = side.neighbours[token]
        count, positions = neighbour.count, neighbour.positions
        neighbour.count, neighbour.positions, neighbour.cursor = 0, 0, _NOWHERE
        if token == BOUNDARY:
            continue

        former = pairs[slot_of(pairs, _key_beside(token, old, is_before))]
        former.count -= count * (former.key != FREE)
        if count >= sizes.floor and lengths[token] + lengths[new] < sizes.limit:
            key = _key_beside(token, new, is_before)
            pair = pairs[slot_of(pairs, key)]
            pair.key, pair.count, pair.positions, pair.start = key, count, positions, start
            neighbour.cursor = start
            push(index.heap, sizes.heap, count, key)
            sizes.pairs += 1
            sizes.heap += 1
            start += positions
    return start


@inline
def _list_position(positions: Array, side: _Side, token: int, position: int) -> None:
    neighbour = side.neighbours[token]
    positions[unsigned(neighbour.cursor)] = position
    neighbour.cursor += neighbour.cursor != _NOWHERE


@inline
def _merge(
    lattice: Lattice, index: _Index, scratch: _Scratch, left: int, right: int, token: int
) -> None:
    cells, weights, lengths = lattice
    sites, before, after = scratch
    pair = index.pairs[slot_of(index.pairs, pair_key(left, right))]
    positions = index.positions[pair.start : pair.start + pair.positions]
    left_length, length = lengths[left], lengths[left] + lengths[right]
    lengths[token] = length

    merged = met_before = met_after = 0
    for first in range(0, len(positions), _GROUP):
        # Without a branch, move the positions that still hold the pair to the group's front.
        intact = first
        for n in range(first, min(first + _GROUP, len(positions))):
            coming = index.positions[unsigned(pair.start + n + _AHEAD)]
            prefetch(cells, coming - 1)
            prefetch(cells, coming + length)
            position = positions[unsigned(intact)] = positions[unsigned(n)]
            intact += (cells[position].token == left) & (
                cells[position + left_length].token == right
            )

        for position in positions[first:intact]:
            if cells[position].token != left:  # In `aaa`, the previous merge took this token.
                continue
            site = sites[unsigned(merged)]
            site.before, site.after = cells[position - 1].token, cells[position + length].token
            cells[position].token = cells[position + left_length].token = token
            cells[position + length - 1].token = token
            count = weights[cells[position].weight]
            met_before = _meet(before, met_before, site.before, count)
            met_after = _meet(after, met_after, site.after, count)
            site.position = position
            merged += 1

    # In `abab`, the first merge makes the pair (ab, a) that the second unmakes: so, in this order.
    # One side's lists take over the room of the list that is now used up.
    sizes = index.sizes[0]
    sizes.positions = _move_counts(
        index, lengths, after, met_after, right, token, False, sizes.positions
    )
    _move_counts(index, lengths, before, met_before, left, token, True, pair.start)
    for site in sites[:merged]:
        _list_position(index.positions, before, site.before, site.position - lengths[site.before])
        _list_position(index.positions, after, site.after, site.position)


@kernel
def _merge_many(
    lattice: Lattice, index: _Index, scratch: _Scratch, tokens: Array, watched: Array, keys: Array
) -> tuple[int, int]:
    """Merge `keys[0]` and go on, noting each next key. Returns how many, and the room needed."""
    merged = needed = 0
    while merged < len(tokens) and keys[merged] != FREE and 2 * needed < len(index.pairs):
        left, right = split_key(keys[merged])
        if merged and watched[left - 1]:
            break
        _merge(lattice, index, scratch, left, right, tokens[merged])
        merged += 1
        keys[merged], needed = _pop(index, len(lattice.lengths))
    return merged, needed
