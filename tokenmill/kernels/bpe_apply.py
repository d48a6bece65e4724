"""Applying BPE merges to words: merge the best pair, leftmost first, until none is left.

A word is a linked list of tokens between two `_NO_TOKEN`s, and each link bids for merging with the
next. A word of up to 14 symbols has one row of 16 bids, which one instruction compares. A longer
word has further levels, each with the highest of every 16 bids below, so it takes O(n log n):

    links   # t t t t t t t t t t t t t t t t t #
    bids    [ 16 bids                     ][ 16 bids     ][ the 2 highest, and zeros ]
            ^ start                                       ^ start + width, and top

Some dozens of words take each step together, so that their lookups in the merges overlap.
"""

from typing import Any

import numpy as np

from tokenmill.kernels.jit import inline, kernel
from tokenmill.kernels.machine import LANES, highest, prefetch, signed, unsigned
from tokenmill.kernels.pair_table import first_slot, pair_key, pair_keys, pair_table, slot_of
from tokenmill.kernels.ragged import Array, Ragged, padded

# A merge's priority falls as its rank rises. Free slots, which are zero, thus never win.
_MERGE = np.dtype([("key", np.int64), ("priority", np.uint32), ("token", np.uint32)])
_LINK = np.dtype([(name, np.uint32) for name in ("token", "merged", "previous", "next")])
_WORD = np.dtype([(name, np.uint32) for name in ("start", "width", "top", "changed")])
_LINK_BITS = 32
_LINK_MASK = (1 << _LINK_BITS) - 1
_NO_TOKEN = 2**31 - 2
_GROUP_LINKS = 1024


class Merges:
    """A BPE's merges: rows of (left id, right id, merged id), the first to be applied first."""

    def __init__(self, merges: Array) -> None:
        entries = np.empty(len(merges), _MERGE)
        entries["key"] = pair_keys(merges[:, 0], merges[:, 1])
        entries["priority"] = np.arange(len(merges), 0, -1)
        entries["token"] = merges[:, 2]
        self._table = pair_table(entries, room=2 * len(entries))

    def apply(self, words: Ragged) -> Ragged:
        """The tokens of each word, given as the ids of its characters or bytes."""
        room = 2 * (_GROUP_LINKS + int(np.diff(words.offsets).max(initial=0)))
        links, bids = np.empty(room, _LINK), np.empty(room, np.int64)
        group, active = np.empty(_GROUP_LINKS, _WORD), np.empty(_GROUP_LINKS, np.uint32)
        tokens = Ragged(padded(len(words.flat), np.uint32), np.zeros_like(words.offsets))
        _apply(self._table, words, links, bids, group, active, tokens)
        return tokens


@inline
def _whole_lanes(size: int) -> int:
    return signed(size + LANES - 1) & -LANES


@inline
def _key_at(links: Array, link: int) -> int:
    return signed(pair_key(links[link].token, links[links[link].next].token))


@inline
def _set_bid(bids: Array, word: Any, link: int, bid: int) -> None:
    bids[link] = bid
    level, width, index = signed(word.start), signed(word.width), signed(link) - word.start
    while width > LANES:
        best = highest(bids, level + (index & -LANES))
        level, width, index = level + width, _whole_lanes(width // LANES), index // LANES
        bids[level + index] = best


@inline
def _bid(table: Array, links: Array, bids: Array, word: Any, link: int) -> None:
    """A bid is | priority: 31 bits | link, inverted: 32 bits |, so the leftmost best wins."""
    merge = table[slot_of(table, _key_at(links, link))]
    links[link].merged = merge.token
    _set_bid(bids, word, link, signed(merge.priority) << _LINK_BITS | _LINK_MASK - signed(link))


@inline
def _lay_out(table: Array, symbols: Array, links: Array, bids: Array, word: Any) -> None:
    start = word.top = word.start
    width = word.width = _whole_lanes(len(symbols) + 2)
    while width > LANES:
        word.top += width
        width = _whole_lanes(width // LANES)
    for index in range(start, word.top + unsigned(LANES)):
        bids[index] = 0

    link = unsigned(start)
    links[link].token = _NO_TOKEN
    for index in range(len(symbols) + 1):
        following = link + unsigned(1)
        links[link].next, links[following].previous = following, link
        links[following].token = symbols[index] if index < len(symbols) else _NO_TOKEN
        prefetch(table, first_slot(table, _key_at(links, link)))
        link = following


@inline
def _merge_all(table: Array, links: Array, bids: Array, group: Array, active: Array) -> None:
    remaining = len(group)
    for index in range(remaining):
        active[index] = index
    while remaining:
        unfinished = unsigned(0)
        for index in range(remaining):
            word = group[active[index]]
            best = highest(bids, word.top)
            word.changed = _LINK_MASK - (best & _LINK_MASK)
            active[unfinished] = active[index]
            unfinished += unsigned(best > _LINK_MASK)
        remaining = signed(unfinished)

        for index in range(remaining):
            word = group[active[index]]
            link = links[word.changed]
            _set_bid(bids, word, link.next, 0)
            link.token, link.next = link.merged, links[link.next].next
            links[link.next].previous = word.changed
            prefetch(table, first_slot(table, _key_at(links, link.previous)))
            prefetch(table, first_slot(table, _key_at(links, word.changed)))

        for index in range(remaining):
            word = group[active[index]]
            _bid(table, links, bids, word, links[word.changed].previous)
            _bid(table, links, bids, word, word.changed)


@kernel
def _apply(
    table: Array,
    words: Ragged,
    links: Array,
    bids: Array,
    group: Array,
    active: Array,
    tokens: Ragged,
) -> None:
    offsets = words.offsets
    first = size = 0
    while first < len(offsets) - 1:
        members = used = 0
        while used < _GROUP_LINKS and first + members < len(offsets) - 1:
            symbols = words.values[offsets[first + members] : offsets[first + members + 1]]
            group[members].start = used
            _lay_out(table, symbols, links, bids, group[members])
            used = group[members].top + LANES
            members += 1

        for member in range(members):
            word = group[member]
            for index in range(1, offsets[first + member + 1] - offsets[first + member]):
                _bid(table, links, bids, word, unsigned(word.start + index))
        _merge_all(table, links, bids, group[:members], active)

        for member in range(members):
            link = links[links[group[member].start].next]
            while link.token != _NO_TOKEN:
                tokens.values[unsigned(size)] = link.token
                size += 1
                link = links[link.next]
            tokens.offsets[first + member + 1] = size
        first += members
