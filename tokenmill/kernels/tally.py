"""Counting, in 64 bits."""

from tokenmill.kernels.jit import kernel
from tokenmill.kernels.machine import prefetch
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
