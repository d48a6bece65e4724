"""Finding the rows of CSV and their flaws. Arrow's parser does not report a stray quote."""

from typing import NamedTuple

import numpy as np

from tokenmill.kernels.jit import inline, kernel
from tokenmill.kernels.ragged import Array
from tokenmill.kernels.search import NEWLINE, RETURN, SPACE, count_byte, find_any, is_blank

BLANK, STRAY_QUOTE = 0, -1
"""What stands for the number of fields in a row that has only empty ones, or cannot be parsed."""
_NO_QUOTE = -1


class Rows(NamedTuple):
    starts: Array
    """Where each whole row starts, and then where the last one ends."""
    fields: Array
    """How many fields each row has."""
    is_padding: Array
    """For each byte, whether it is a space after a delimiter. Empty unless asked for."""


def find_rows(
    data: Array, delimiter: str, quote: str | None, *, is_last: bool, is_padded: bool = False
) -> Rows:
    """A row with a stray quote ends with the line on which that quote opens."""
    most = count_byte(data, NEWLINE) + count_byte(data, RETURN) + 1
    rows = Rows(
        np.empty(most + 1, np.int64),
        np.empty(most, np.int64),
        np.zeros(len(data) if is_padded else 0, np.bool_),
    )
    found = _find_rows(data, ord(delimiter), ord(quote) if quote else _NO_QUOTE, is_last, rows)
    return Rows(rows.starts[: found + 1], rows.fields[:found], rows.is_padding)


@inline
def _ends_line(byte: int) -> bool:
    return (byte == NEWLINE) | (byte == RETURN)


@inline
def _closing_quote(data: Array, opening: int, quote: int) -> int:
    at = find_any(data, opening + 1, (quote,))
    while at + 1 < len(data) and data[at + 1] == quote:
        at = find_any(data, at + 2, (quote,))
    return at


@inline
def _row(
    data: Array, at: int, delimiter: int, quote: int, is_last: bool, is_padding: Array
) -> tuple[int, int]:
    """Where a row's line ends, and its number of fields."""
    fields, is_empty = 1, True
    while True:
        start = at
        if at < len(data) and data[at] == quote:
            at, is_empty = _closing_quote(data, at, quote) + 1, False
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
        while at < len(is_padding) and data[at] == SPACE:
            is_padding[at], at = True, at + 1


@kernel
def _find_rows(data: Array, delimiter: int, quote: int, is_last: bool, rows: Rows) -> int:
    at = found = 0
    while True:
        while at < len(data) and _ends_line(data[at]):
            at += 1
        rows.starts[found] = at
        if at == len(data):
            return found
        at, rows.fields[found] = _row(data, at, delimiter, quote, is_last, rows.is_padding)
        if at == len(data) and not is_last:
            return found
        found += 1
