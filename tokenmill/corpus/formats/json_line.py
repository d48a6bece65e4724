"""Reading JSON lines one at a time. It is slow, but can say what is wrong with a line."""

import json
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from tokenmill.corpus.files import Kept, Reading
from tokenmill.corpus.records import (
    NOT_UTF8,
    BadRecord,
    BadRecordError,
    Reader,
    misfit,
    no_field,
    sift,
)
from tokenmill.kernels.arrow import strings_to_arrow
from tokenmill.kernels.json_records import survey_lines
from tokenmill.kernels.utf8 import joined

MAX_DEPTH = 256
_KINDS = {list: "a list", dict: "an object", bool: "true or false", str: "a string"}
_LINE_END = re.compile(rb"\n|\r(?<=\}\r)(?=\r*\{)")
_ABSENT = object()
_LONGEST_INTEGER = 400
_DECODER = json.JSONDecoder(  # `int` refuses thousands of digits.
    parse_int=lambda digits: int(digits) if len(digits) < _LONGEST_INTEGER else float(digits)
)


def read_slowly(data: bytes, first_line: int, reading: Reading) -> Reader:
    rows: list[tuple[int, bytes, Any]] = []
    for number, line in enumerate(_LINE_END.split(data), first_line):
        if line := line.removeprefix(b"\xef\xbb\xbf").strip():
            try:
                record = _record(line)
                rows.append((number, _text_of(record, line, reading.text_field), record))
            except BadRecordError as error:
                yield from _as_records(rows, reading)
                yield BadRecord(number, str(error))
                rows = []
    yield from _as_records(rows, reading)


def _as_records(rows: list[tuple[int, bytes, Any]], reading: Reading) -> Reader:
    def columns(start: int, stop: int) -> list[pa.Array]:
        _, texts, records = zip(*rows[start:stop], strict=True)
        return [strings_to_arrow(joined(texts)), *(_column(records, kept) for kept in reading.keep)]

    return sift(columns, range(len(rows)), reading, lambda row: rows[row][0])


def _record(line: bytes) -> dict[str, Any]:
    may_be_deep = line.count(b"[") + line.count(b"{") > MAX_DEPTH
    if may_be_deep and survey_lines(np.frombuffer(bytearray(line), np.uint8))[1] > MAX_DEPTH:
        raise BadRecordError(f"the record is nested deeper than the limit of {MAX_DEPTH} levels.")
    try:
        # As for Arrow, invalid UTF-8 matters only in the fields that are read.
        record = _DECODER.decode(line.decode(errors="surrogateescape"))
    except json.JSONDecodeError as error:
        cause = error.msg.removesuffix(" at").removesuffix(" starting")
        hint = "" if line.startswith(b"{") else " For another format, see --input-format."
        raise BadRecordError(f"broken JSON at column {error.colno}: {cause}.{hint}") from None
    if not isinstance(record, dict):
        raise BadRecordError(f"{_kind(record)}, not a record; write a JSON object for each text.")
    return record


def _value_at(record: Any, field: str, default: object) -> Any:
    if field in record:
        return record[field]
    for name in field.split("."):
        if not isinstance(record, dict) or name not in record:
            return default
        record = record[name]
    return record


def _text_of(record: dict[str, Any], line: bytes, field: str) -> bytes:
    text = _value_at(record, field, _ABSENT)
    if text is _ABSENT:
        raise BadRecordError(no_field(field, _leaves(record)))
    if not isinstance(text, str | None):
        raise BadRecordError(f"the field {field!r} is {_kind(text)}, not text.")
    try:
        return (text or "").encode()
    except UnicodeEncodeError:
        is_utf8 = line.decode(errors="replace").encode() == line
        raise BadRecordError(
            "the text has a lone surrogate escape." if is_utf8 else NOT_UTF8
        ) from None


def _leaves(record: dict[str, Any]) -> list[str]:
    return [
        f"{name}.{inner}" if inner else name
        for name, value in record.items()
        for inner in (_leaves(value) if isinstance(value, dict) and value else [""])
    ]


def _column(records: Sequence[Any], kept: Kept) -> pa.Array:
    """Objects, and anything else in a field of strings, are kept as their JSON."""
    values = [_value_at(record, kept.name, None) for record in records]
    try:
        if kept.type != pa.string():
            column = pa.array(values)
            if kept.type or "struct" not in str(column.type):
                return column
    except (pa.ArrowException, OverflowError, UnicodeEncodeError):
        if kept.type:
            raise misfit(kept) from None
    texts = [v if isinstance(v, str | None) else json.dumps(v, ensure_ascii=False) for v in values]
    try:
        return pa.array(texts, pa.string())
    except UnicodeEncodeError:
        raise misfit(kept) from None


def _kind(value: object) -> str:
    return "null" if value is None else _KINDS.get(type(value), "a number")
