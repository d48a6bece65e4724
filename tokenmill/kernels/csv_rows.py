"""Finding the rows of CSV and their flaws. Arrow's parser passes over a stray quote in silence."""

import numpy as np

from tokenmill.kernels.jit import inline, kernel
from tokenmill.kernels.ragged import Array
from tokenmill.kernels.search import NEWLINE, QUOTE, RETURN, count_byte, find_any, is_blank

BLANK, STRAY_QUOTE = 0, -1
"""What stands for the number of fields in a row that has only empty ones, or cannot be parsed."""
_NO_QUOTE = -1


def find_rows(data: Array, delimiter: str, *, quoting: bool, is_last: bool) -> tuple[Array, Array]:
    """Where each whole row starts, and then where the last ends; and how many fields each has.

    A row with a stray quote ends with the line on which that quote opens.
    """
    most = count_byte(data, NEWLINE) + count_byte(data, RETURN) + 1
    starts, fields = np.empty(most + 1, np.int64), np.empty(most, np.int64)
    quote = QUOTE if quoting else _NO_QUOTE
    rows = _find_rows(data, ord(delimiter), quote, is_last, starts, fields)
    return starts[: rows + 1], fields[:rows]


@inline
def _ends_line(byte: int) -> bool:
    return (byte == NEWLINE) | (byte == RETURN)


@inline
def _closing_quote(data: Array, opening: int) -> int:
    at = find_any(data, opening + 1, (QUOTE,))
    while at + 1 < len(data) and data[at + 1] == QUOTE:
        at = find_any(data, at + 2, (QUOTE,))
    return at


@inline
def _row(data: Array, at: int, delimiter: int, quote: int, is_last: bool) -> tuple[int, int]:
    """Where a row's line ends, and its number of fields."""
    fields, is_empty = 1, True
    while True:
        start = at
        if at < len(data) and data[at] == quote:
            at, is_empty = _closing_quote(data, at) + 1, False
            if at >= len(data) and not is_last:
                return len(data), fields
            if at > len(data) or (
                at < len(data) and data[at] != delimiter and not _ends_line(data[at])
            ):
                return find_any(data, start, (NEWLINE, RETURN)), STRAY_QUOTE
        else:
            at = find_any(data, at, (delimiter, NEWLINE, RETURN))
            while is_empty and start < at:
                is_empty, start = is_blank(data[start]), start + 1
        if at == len(data) or _ends_line(data[at]):
            return at, BLANK if is_empty else fields
        at, fields = at + 1, fields + 1


@kernel
def _find_rows(
    data: Array, delimiter: int, quote: int, is_last: bool, starts: Array, fields: Array
) -> int:
    at = rows = 0
    while True:
        while at < len(data) and _ends_line(data[at]):
            at += 1
        starts[rows] = at
        if at == len(data):
            return rows
        at, fields[rows] = _row(data, at, delimiter, quote, is_last)
        if at == len(data) and not is_last:
            return rows
        rows += 1
