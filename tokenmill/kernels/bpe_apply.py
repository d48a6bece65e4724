"""Applying BPE merges to words."""

import numpy as np

from tokenmill.kernels.jit import inline, kernel
from tokenmill.kernels.machine import signed, unsigned
from tokenmill.kernels.pair_table import pair_key, pair_keys, pair_table, slot_of
from tokenmill.kernels.ragged import Array, Ragged, padded

# A merge's priority falls as its rank rises. Free slots, which are zero, thus never win.
_MERGE = np.dtype([("key", np.int64), ("priority", np.uint32), ("token", np.uint32)])
_LINK = np.dtype([(name, np.int32) for name in ("token", "merged", "previous", "next")])
_POSITION_BITS = 32
_POSITION_MASK = (1 << _POSITION_BITS) - 1
_NO_TOKEN = 2**31 - 2


class Merges:
    """A BPE's merges: rows of (left id, right id, merged id), the first to be applied first."""

    def __init__(self, merges: Array) -> None:
        records = np.empty(len(merges), _MERGE)
        records["key"] = pair_keys(merges[:, 0], merges[:, 1])
        records["priority"] = np.arange(len(merges), 0, -1)
        records["token"] = merges[:, 2]
        self._table = pair_table(records, room=2 * len(records))

    def apply(self, words: Ragged) -> Ragged:
        """The tokens of each word, given as the ids of its characters or bytes."""
        longest = int(np.diff(words.offsets).max(initial=0))
        tokens = Ragged(padded(len(words.flat), np.uint32), np.zeros_like(words.offsets))
        links, tree = np.empty(longest + 2, _LINK), np.empty(4 * longest + 8, np.int64)
        _apply(self._table, words, links, tree, tokens)
        return tokens


@inline
def _bid(table: Array, links: Array, position: int, following: int) -> int:
    """Rate merging two neighbours. The best merge bids highest, and of equals the leftmost.

    | priority: 31 bits | position, inverted: 32 bits |
    """
    link = links[unsigned(position)]
    merge = table[slot_of(table, pair_key(link.token, links[unsigned(following)].token))]
    link.merged = merge.token
    return signed(merge.priority) << _POSITION_BITS | _POSITION_MASK - position


@inline
def _set_leaf(tree: Array, leaf: int, bid: int) -> None:
    node = unsigned(leaf)
    while node:
        tree[node] = bid
        bid = max(bid, tree[node ^ unsigned(1)])
        node >>= unsigned(1)


@kernel
def _apply(table: Array, words: Ragged, links: Array, tree: Array, tokens: Ragged) -> None:
    """Merge each word's best pair until none is left, in O(n log n) for a word of any length.

    A word is a linked list between two `_NO_TOKEN`s. A tournament tree has a leaf for each
    position's bid, and its root, `tree[1]`, is the highest.
    """
    size = 0
    for word in range(len(words.offsets) - 1):
        start = words.offsets[word]
        end = words.offsets[word + 1] - start + 1
        for position in range(end + 1):
            link = links[position]
            link.token = words.values[start + position - 1]
            link.previous, link.next = position - 1, position + 1
        links[0].token = links[end].token = _NO_TOKEN

        leaves = 8
        while leaves < end:
            leaves *= 2
        for position in range(leaves):
            tree[leaves + position] = 0
        for position in range(1, end - 1):
            tree[leaves + position] = _bid(table, links, position, position + 1)
        for node in range(leaves - 1, 0, -1):
            tree[node] = max(tree[2 * node], tree[2 * node + 1])

        while tree[1] >> _POSITION_BITS:
            position = _POSITION_MASK - (tree[1] & _POSITION_MASK)
            link = links[unsigned(position)]
            absorbed = link.next
            link.token, link.next = link.merged, links[unsigned(absorbed)].next
            links[unsigned(link.next)].previous = position
            before = _bid(table, links, link.previous, position)
            after = _bid(table, links, position, link.next)
            _set_leaf(tree, leaves + absorbed, 0)
            _set_leaf(tree, leaves + link.previous, before)
            _set_leaf(tree, leaves + position, after)

        position = links[0].next
        while position < end:
            tokens.values[size] = links[position].token
            size += 1
            position = links[position].next
        tokens.offsets[word + 1] = size
