"""A trie of tokens' bytes, as a table of edges keyed by (node, byte)."""

from typing import Any

import numpy as np

from tokenmill.kernels.jit import inline, kernel
from tokenmill.kernels.machine import signed
from tokenmill.kernels.pair_table import FREE, pair_key, slot_of, with_pair_room
from tokenmill.kernels.ragged import Array, Ragged
from tokenmill.kernels.spelling import MISSING
from tokenmill.kernels.utf8 import strings_of

_EDGE = np.dtype([("key", np.int64), ("node", np.uint32), ("token", np.int32)])
_TOKENS_PER_CALL = 4096


def make_trie(*vocabularies: dict[str, int]) -> Array:
    """One trie for each vocabulary, in one table. The root of the nth is node n."""
    edges, nodes = np.zeros(1, _EDGE), len(vocabularies)
    for root, vocab in enumerate(vocabularies):
        tokens, ids = strings_of(vocab), np.fromiter(vocab.values(), np.int64)
        for start in range(0, len(ids), _TOKENS_PER_CALL):
            some = tokens.slice(start, start + _TOKENS_PER_CALL)
            edges = with_pair_room(edges, nodes + len(some.flat))
            nodes = _insert(edges, nodes, root, some, ids[start:])
    return edges


@inline
def follow(edges: Array, node: int, byte: int) -> Any:
    """The edge from a node, whose key is `FREE` if there is none."""
    return edges[slot_of(edges, pair_key(signed(node), signed(byte)))]


@kernel
def _insert(edges: Array, nodes: int, root: int, tokens: Ragged, ids: Array) -> int:
    for row in range(len(tokens.offsets) - 1):
        node, stop = root, tokens.offsets[row + 1]
        for at in range(tokens.offsets[row], stop):
            edge = follow(edges, node, tokens.values[at])
            if edge.key == FREE:
                edge.key = pair_key(node, signed(tokens.values[at]))
                edge.node, edge.token = nodes, MISSING
                nodes += 1
            if at == stop - 1:
                edge.token = ids[row]
            node = signed(edge.node)
    return nodes
