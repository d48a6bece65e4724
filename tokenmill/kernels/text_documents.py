"""Finding the documents of plain text."""

import numpy as np

from tokenmill.kernels.jit import inline, kernel
from tokenmill.kernels.machine import COPY_ITEMS, signed
from tokenmill.kernels.ragged import Array, Ragged, copy_span, padded
from tokenmill.kernels.search import NEWLINE, SPACE, TAB, count_byte, find_any, is_blank


def split_text(data: Array, separator: bytes, *, is_last: bool) -> tuple[Ragged, Array, int]:
    """The documents between separators, where each starts, and how much of the data they took.

    An empty separator means a blank line. A document loses the blank lines at its two ends, and
    a wholly blank document is left out.
    """
    marks = np.frombuffer(bytearray(separator), np.uint8)
    most = count_byte(data, separator[0] if separator else NEWLINE) + 1
    texts = Ragged(padded(len(data), np.uint8), np.zeros(most + 1, np.int64))
    starts = np.empty(most, np.int64)
    found, used = _split_text(data, marks, is_last, texts, starts)
    return texts.slice(0, found), starts[:found], used


@inline
def _next_separator(data: Array, at: int, separator: Array) -> tuple[int, int]:
    """The start and end of the next separator. If there is none, the end is past the data."""
    first = signed(separator[0]) if len(separator) else NEWLINE
    while True:
        at = find_any(data, at, (first,))
        end = at + 1
        if len(separator):
            while end < min(len(data), at + len(separator)) and data[end] == separator[end - at]:
                end += 1
            if at < len(data) and end == at + len(separator):
                return at, end
        else:
            while end < len(data) and ((data[end] == SPACE) | (data[end] == TAB)):
                end += 1
            if end < len(data) and data[end] == NEWLINE:
                return at, end + 1
        if at == len(data):
            return at, at + 1
        at += 1


@inline
def _without_blank_lines(data: Array, start: int, stop: int) -> tuple[int, int]:
    first, last = start, stop
    while first < stop and is_blank(data[first]):
        first += 1
        start = first if data[first - 1] == NEWLINE else start
    while last > first and is_blank(data[last - 1]):
        last -= 1
        stop = last if data[last] == NEWLINE else stop
    return (start, stop) if first < last else (stop, stop)


@kernel
def _split_text(
    data: Array, separator: Array, is_last: bool, texts: Ragged, starts: Array
) -> tuple[int, int]:
    at = found = 0
    while at < len(data):
        end, following = _next_separator(data, at, separator)
        if following > len(data) and not is_last:
            break
        start, stop = _without_blank_lines(data, at, end)
        if start < stop:
            size = texts.offsets[found]
            whole = max(start, stop - COPY_ITEMS)  # A span's copy reads past its end.
            if whole > start:
                copy_span(texts.values, size, data, start, whole)
            for index in range(whole, stop):
                texts.values[size + index - start] = data[index]
            starts[found] = start
            found += 1
            texts.offsets[found] = size + stop - start
        at = min(following, len(data))
    return found, at
