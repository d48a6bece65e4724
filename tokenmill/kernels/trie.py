"""A trie of tokens' bytes, as a double array.

Node n's child for a byte is the node `nodes[n].base + byte`, if that names n as its parent. The
children of different nodes interleave, so the array has few gaps and a step is one load.
"""

import numpy as np

from tokenmill.kernels.jit import inline, kernel
from tokenmill.kernels.machine import signed, unsigned
from tokenmill.kernels.ragged import Array, Ragged
from tokenmill.kernels.spelling import MISSING
from tokenmill.kernels.utf8 import strings_of

ROOT = 1
NO_NODE = 0
_NODE = np.dtype([("parent", np.uint32), ("base", np.uint32), ("token", np.int32)])
_BRANCH = np.dtype([(name, np.int64) for name in ("node", "depth", "first", "stop")])
"""A node, and the span of the sorted tokens that start with its bytes."""
_BYTES = 256
_WINDOW = 4 * _BYTES
"""Gaps further than this behind the last node are given up."""


def make_trie(vocab: dict[str, int]) -> Array:
    """Each node has the id of the token that it spells, or `MISSING`."""
    ordered = sorted(filter(None, vocab))
    tokens, ids = strings_of(ordered), np.array([vocab[token] for token in ordered], np.int32)
    room = len(tokens.flat) + _WINDOW
    while True:
        nodes, stack = np.zeros(room, _NODE), np.empty(len(ids) + 1, _BRANCH)
        if used := _build(tokens, ids, nodes, stack):
            return nodes[: used + _BYTES]
        room *= 2


@inline
def child_of(nodes: Array, node: int, byte: int) -> int:
    child = unsigned(nodes[unsigned(node)].base) + byte
    return signed(child) if nodes[child].parent == node else NO_NODE


@inline
def _first_byte(tokens: Ragged, branch: Array, index: int) -> int:
    return signed(tokens.values[tokens.offsets[branch[index].first] + branch[index].depth - 1])


@inline
def _fits(tokens: Ragged, children: Array, nodes: Array, base: int) -> bool:
    for child in range(len(children)):
        if nodes[base + _first_byte(tokens, children, child)].parent != NO_NODE:
            return False
    return True


@kernel
def _build(tokens: Ragged, ids: Array, nodes: Array, stack: Array) -> int:
    """Lay out the nodes depth first. Returns the last one's end, or zero if room runs out."""
    data, offsets = tokens
    stack[0].node, stack[0].depth, stack[0].first, stack[0].stop = ROOT, 0, 0, len(ids)
    height = 1
    gap = end = _BYTES
    while height:
        height -= 1
        branch, bottom = stack[height], height
        node, depth, first, stop = branch.node, branch.depth, branch.first, branch.stop
        nodes[node].token = MISSING
        if first < stop and offsets[first + 1] - offsets[first] == depth:
            nodes[node].token = ids[first]
            first += 1
        for row in range(first, stop):
            if row == first or data[offsets[row] + depth] != data[offsets[row - 1] + depth]:
                stack[height].depth, stack[height].first = depth + 1, row
                height += 1
            stack[height - 1].stop = row + 1
        children = stack[bottom:height]
        if end + 2 * _BYTES >= len(nodes):
            return 0
        if not len(children):
            continue

        while nodes[gap].parent != NO_NODE or gap < end - _WINDOW:
            gap += 1
        base = gap - _first_byte(tokens, children, 0)
        while not _fits(tokens, children, nodes, base):
            base += 1
        nodes[node].base = base
        for child in range(len(children)):
            children[child].node = base + _first_byte(tokens, children, child)
            nodes[children[child].node].parent = node
            end = max(end, children[child].node + 1)
    return end
