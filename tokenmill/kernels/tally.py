"""Counting, in 64 bits."""

from tokenmill.kernels.jit import kernel
from tokenmill.kernels.machine import BLOCK_BYTES, bytes_between, count_ones, prefetch
from tokenmill.kernels.ragged import Array, Ragged

_AHEAD = 64


@kernel
def tally(totals: Array, ids: Array) -> None:
    """Add one to the total of each id."""
    for index in range(len(ids)):
        prefetch(totals, ids[min(index + _AHEAD, len(ids) - 1)])
        totals[ids[index]] += 1


@kernel
def tally_rows(totals: Array, ids: Ragged, weights: Array) -> None:
    """Add each row's weight to the total of each id in that row."""
    for row in range(len(ids.offsets) - 1):
        for index in range(ids.offsets[row], ids.offsets[row + 1]):
            totals[ids.values[index]] += weights[row]


@kernel
def count_byte(data: Array, byte: int) -> int:
    """How often a byte occurs."""
    whole = len(data) - len(data) % BLOCK_BYTES
    total = 0
    for block in range(0, whole, BLOCK_BYTES):
        total += count_ones(bytes_between(data, block, byte, byte))
    for index in range(whole, len(data)):
        total += data[index] == byte
    return total
