"""A binary heap of pairs: the highest count first, and of equal counts the smallest key."""

import numpy as np

from tokenmill.kernels.jit import inline
from tokenmill.kernels.ragged import Array

ENTRY = np.dtype([("count", np.int64), ("key", np.int64)])


def heap_of(pairs: Array) -> Array:
    """A heap of entries that have a count and a key. Any sorted array is one."""
    order = np.lexsort((pairs["key"], -pairs["count"]))
    return np.asarray(pairs[["count", "key"]][order].astype(ENTRY))


@inline
def _precedes(count: int, key: int, other_count: int, other_key: int) -> bool:
    return (count > other_count) | ((count == other_count) & (key < other_key))


@inline
def push(heap: Array, size: int, count: int, key: int) -> None:
    """Add an entry to a heap that had `size` of them."""
    node = size
    while node:
        parent = (node - 1) >> 1
        if not _precedes(count, key, heap[parent].count, heap[parent].key):
            break
        heap[node] = heap[parent]
        node = parent
    heap[node].count, heap[node].key = count, key


@inline
def replace_top(heap: Array, size: int, count: int, key: int) -> None:
    """Put an entry in place of the first, and let it sink."""
    node = 0
    while 2 * node + 1 < size:
        child = 2 * node + 1
        sibling = heap[min(child + 1, size - 1)]
        child += _precedes(sibling.count, sibling.key, heap[child].count, heap[child].key)
        if not _precedes(heap[child].count, heap[child].key, count, key):
            break
        heap[node] = heap[child]
        node = child
    heap[node].count, heap[node].key = count, key
