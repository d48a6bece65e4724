"""Finding bytes in a block of a file, which is not padded."""

from tokenmill.kernels.jit import inline, kernel
from tokenmill.kernels.machine import (
    BLOCK_BYTES,
    bytes_between,
    count_ones,
    signed,
    trailing_zeros,
    unsigned,
)
from tokenmill.kernels.ragged import Array

NEWLINE, RETURN, SPACE, TAB, QUOTE = b'\n\r \t"'


@inline
def find_any(data: Array, at: int, wanted: tuple[int, ...]) -> int:
    """Where one of these bytes next stands, or else the end of the data."""
    while at + BLOCK_BYTES <= len(data):
        found = unsigned(0)
        for byte in wanted:
            found |= bytes_between(data, at, byte, byte)
        if found:
            return at + signed(trailing_zeros(found))
        at += BLOCK_BYTES
    while at < len(data) and data[unsigned(at)] not in wanted:
        at += 1
    return at


@inline
def is_blank(byte: int) -> bool:
    return (byte == SPACE) | (byte == TAB) | (byte == NEWLINE) | (byte == RETURN)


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
