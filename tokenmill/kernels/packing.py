"""Storing uint32s that are mostly small in two bytes each, and the large ones apart."""

import numpy as np

from tokenmill.kernels.jit import kernel
from tokenmill.kernels.machine import unsigned
from tokenmill.kernels.ragged import Array, padded

_ESCAPE = 0xFFFF


def pack(numbers: Array) -> tuple[Array, Array]:
    """`[5, 70000, 9]` gives the uint16s `[5, 0xFFFF, 9]` and the uint32s `[70000]`."""
    small, large = np.empty(len(numbers), np.uint16), padded(len(numbers), np.uint32)
    return small, large[: _pack(numbers, small, large)]


def unpack(small: Array, large: Array) -> Array:
    """Undo `pack`. Both `large` and the result are padded."""
    numbers = padded(len(small), np.uint32)
    _unpack(small, large, numbers)
    return numbers


@kernel
def _pack(numbers: Array, small: Array, large: Array) -> int:
    found = unsigned(0)
    for index in range(len(numbers)):
        small[index] = min(numbers[index], _ESCAPE)
        large[found] = numbers[index]
        found += unsigned(numbers[index] >= _ESCAPE)
    return found


@kernel
def _unpack(small: Array, large: Array, numbers: Array) -> None:
    taken = unsigned(0)
    for index in range(len(small)):
        is_large = unsigned(small[index] == _ESCAPE)
        numbers[index] = max(small[index], large[taken] * is_large)  # No branch to mispredict.
        taken += is_large
