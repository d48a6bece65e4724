"""XXH64, a published hash, for choices that must be the same in every release and language."""

import numpy as np

from tokenmill.kernels.jit import inline, kernel
from tokenmill.kernels.machine import load_eight, unsigned
from tokenmill.kernels.ragged import Array

_PRIME_1 = unsigned(0x9E3779B185EBCA87)
_PRIME_2 = unsigned(0xC2B2AE3D27D4EB4F)
_PRIME_3 = unsigned(0x165667B19E3779F9)
_PRIME_4 = unsigned(0x85EBCA77C2B2AE63)
_PRIME_5 = unsigned(0x27D4EB2F165667C5)
_ZERO = unsigned(0)


def hash_rows(values: Array, offsets: Array, seed: int = 0) -> Array:
    """The hash of the bytes of each `values[offsets[n] : offsets[n + 1]]`. No padding is needed."""
    data = values.view(np.uint8)
    data.flags.writeable = False  # So that one compiled kernel serves all callers.
    hashes = np.empty(len(offsets) - 1, np.uint64)
    _hash_rows(data, offsets.astype(np.int64) * values.itemsize, unsigned(seed), hashes)
    return hashes


@inline
def _rotate(number: int, bits: int) -> int:
    return number << unsigned(bits) | number >> unsigned(64 - bits)


@inline
def _round(state: int, lane: int) -> int:
    return _rotate(state + lane * _PRIME_2, 31) * _PRIME_1


@inline
def _hash(data: Array, start: int, stop: int, seed: int) -> int:
    at, state = start, seed + _PRIME_5
    if stop - at >= 32:
        a, b, c, d = seed + _PRIME_1 + _PRIME_2, seed + _PRIME_2, seed, seed - _PRIME_1
        while stop - at >= 32:
            a, b = _round(a, load_eight(data, at)), _round(b, load_eight(data, at + 8))
            c, d = _round(c, load_eight(data, at + 16)), _round(d, load_eight(data, at + 24))
            at += 32
        state = _rotate(a, 1) + _rotate(b, 7) + _rotate(c, 12) + _rotate(d, 18)
        for lane in (a, b, c, d):
            state = (state ^ _round(_ZERO, lane)) * _PRIME_1 + _PRIME_4
    state += unsigned(stop - start)

    while stop - at >= 8:
        state = _rotate(state ^ _round(_ZERO, load_eight(data, at)), 27) * _PRIME_1 + _PRIME_4
        at += 8
    if stop - at >= 4:
        four = _ZERO
        for byte in range(4):
            four |= unsigned(data[at + byte]) << unsigned(8 * byte)
        state = _rotate(state ^ four * _PRIME_1, 23) * _PRIME_2 + _PRIME_3
        at += 4
    for index in range(at, stop):
        state = _rotate(state ^ unsigned(data[index]) * _PRIME_5, 11) * _PRIME_1

    state = (state ^ state >> unsigned(33)) * _PRIME_2
    state = (state ^ state >> unsigned(29)) * _PRIME_3
    return state ^ state >> unsigned(32)


@kernel
def _hash_rows(data: Array, offsets: Array, seed: int, hashes: Array) -> None:
    for row in range(len(hashes)):
        hashes[row] = _hash(data, offsets[row], offsets[row + 1], seed)
