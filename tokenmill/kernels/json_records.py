"""Finding where JSON records end, without parsing them."""

from tokenmill.kernels.jit import inline, kernel
from tokenmill.kernels.machine import unsigned
from tokenmill.kernels.ragged import Array
from tokenmill.kernels.search import NEWLINE, QUOTE, RETURN, SPACE, find_any, is_blank

_BACKSLASH, _COMMA, _OPEN_OBJECT, _CLOSE_OBJECT, _OPEN_LIST, _CLOSE_LIST = b"\\,{}[]"
_CONTROL = 1


@inline
def _string_end(data: Array, opening: int) -> int:
    """The offset of a string's closing quote or, if it has none, of its line's last byte."""
    at = opening
    while True:
        at = find_any(data, at + 1, (QUOTE, NEWLINE))
        if at == len(data) or data[at] == NEWLINE:
            return at - 1
        backslashes = 0
        while data[at - 1 - backslashes] == _BACKSLASH:
            backslashes += 1
        if backslashes % 2 == 0:
            return at


@kernel
def survey_lines(data: Array) -> tuple[int, int, bool]:
    """The newlines, the deepest nesting, and whether each line is blank or one closed object."""
    at = newlines = depth = deepest = records = 0
    is_regular = True
    while at < len(data):
        byte = data[unsigned(at)]
        if byte == NEWLINE:
            is_regular &= depth == 0
            newlines, depth, records = newlines + 1, 0, 0
        elif not is_blank(byte):
            if depth == 0:
                records += 1
                is_regular &= (byte == _OPEN_OBJECT) & (records == 1)
            if byte == QUOTE:
                at = _string_end(data, at)
            depth += (byte == _OPEN_OBJECT) | (byte == _OPEN_LIST)
            depth -= (byte == _CLOSE_OBJECT) | (byte == _CLOSE_LIST)
            deepest = max(deepest, depth)
        at += 1
    return newlines, deepest, is_regular and depth == 0


@kernel
def rewrite_as_lines(data: Array, in_array: bool) -> tuple[int, bool]:
    """Turn whole records into JSON lines, in place: an array's items, or objects in a row.

    Returns where the last whole record ends, and whether the array closes there.

        {"a": 1},⏎ {⏎"a": 2}]   becomes   {"a": 1}⏎  { "a": 2}⏎
    """
    at = depth = end = 0
    while at < len(data):
        byte = data[unsigned(at)]
        if byte == QUOTE:
            at = _string_end(data, at)
            if data[at] != QUOTE and at + 1 < len(data):
                data[at + 1] = _CONTROL  # Keeps the broken string invalid, as a space would not.
        elif depth == 0 and (
            ((byte == _COMMA) | (byte == _CLOSE_LIST)) if in_array else byte == NEWLINE
        ):
            data[at], end = NEWLINE, at + 1
            if byte == _CLOSE_LIST:
                return end, True
        elif (byte == NEWLINE) | (byte == RETURN):
            data[at] = SPACE
        else:
            depth += (byte == _OPEN_OBJECT) | (byte == _OPEN_LIST)
            depth -= (byte == _CLOSE_OBJECT) | (byte == _CLOSE_LIST)
        at += 1
    return end, False
