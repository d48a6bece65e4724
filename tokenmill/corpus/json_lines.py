"""Reading the texts out of JSON lines.

Arrow parses a whole block at once. It cannot tell a missing field from a null one, nor name a bad
line, so a block that leaves any doubt is read again a line at a time, and that reading decides.
"""

import json
import re
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.json

from tokenmill.corpus.formats import KNOWN_NAMES
from tokenmill.corpus.lines import Block, Piece, locate, read_blocks
from tokenmill.errors import TokenmillError

_STARTS_WITH_RECORD = re.compile(rb"\s*\{")
_JSON_TYPES = {list: "a list", dict: "an object", bool: "true or false", str: "a string"}
_FIELDS_SHOWN = 12
# Other fields may hold integers too long for `int`.
_DECODER = json.JSONDecoder(parse_int=float)


class _BadRecordError(Exception):
    pass


def read_json_lines(piece: Piece, field: str) -> Iterator[tuple[pa.Array, int]]:
    """Batches of texts, each with the number of stored bytes that it took."""
    options = pyarrow.json.ParseOptions(
        explicit_schema=pa.schema([(field, pa.string())]), unexpected_field_behavior="ignore"
    )
    for block in read_blocks(piece):
        texts = _parse_block(block, options)
        yield _parse_lines(block, field, piece) if texts is None else texts, block.stored_bytes


def _parse_block(block: Block, options: pyarrow.json.ParseOptions) -> pa.Array | None:
    if not _STARTS_WITH_RECORD.match(block.data):  # Arrow crashes on a leading `null`.
        return None
    whole = pyarrow.json.ReadOptions(use_threads=False, block_size=len(block.data) + 1)
    try:
        texts = pyarrow.json.read_json(pa.BufferReader(block.data), whole, options).column(0)
        texts.validate(full=True)  # The parser lets invalid UTF-8 through.
    except pa.ArrowInvalid:
        return None
    if texts.null_count or len(texts) != block.lines:
        return None
    return texts.chunk(0) if texts.num_chunks == 1 else texts.combine_chunks()


def _parse_lines(block: Block, field: str, piece: Piece) -> pa.Array:
    texts = []
    for number, line in enumerate(bytes(block.data).splitlines(), block.lines_before):
        try:
            if record := line.removeprefix(b"\xef\xbb\xbf").strip():
                texts.append(_text_of(record, field))
        except _BadRecordError as error:
            hint = f" tokenmill reads {KNOWN_NAMES}." if not number and error.__cause__ else ""
            raise TokenmillError(f"{locate(piece, number)}: {error}{hint}") from None
    return pa.array(texts, pa.string())


def _text_of(line: bytes, field: str) -> bytes:
    # As for Arrow, invalid UTF-8 matters only in the text.
    source = line.decode(errors="surrogateescape")
    try:
        record = _DECODER.decode(source)
    except json.JSONDecodeError as error:
        if line.startswith(b"\x1f\x8b"):
            raise _BadRecordError("gzip data; end the file's name in .gz.") from None
        if line.startswith((b"\xff\xfe", b"\xfe\xff")) or b"\0" in line[:4]:
            raise _BadRecordError("UTF-16 or binary data; save the text as UTF-8.") from error
        if line.startswith(b"["):
            raise _BadRecordError("a JSON array; write one object to a line instead.") from None
        cause = error.msg.removesuffix(" at").removesuffix(" starting")
        raise _BadRecordError(f"broken JSON at column {error.colno}: {cause}.") from error
    except RecursionError:
        raise _BadRecordError("the record is nested too deeply.") from None

    if not isinstance(record, dict):
        raise _BadRecordError(f"{_kind(record)}, not a record; write one JSON object to a line.")
    if field not in record:
        names = ", ".join(repr(name[:40]) for name in list(record)[:_FIELDS_SHOWN]) or "none"
        raise _BadRecordError(
            f"no field {field!r}; its fields are {names}. Name the right one with --text-field."
        )
    text = record[field]
    if not isinstance(text, str | None):
        raise _BadRecordError(f"the field {field!r} is {_kind(text)}, not text.")
    try:
        return (text or "").encode()
    except UnicodeEncodeError:
        is_utf8 = source == line.decode(errors="replace")
        cause = "has a lone surrogate escape" if is_utf8 else "is not UTF-8; save the file as UTF-8"
        raise _BadRecordError(f"the text {cause}.") from None


def _kind(value: object) -> str:
    return "null" if value is None else _JSON_TYPES.get(type(value), "a number")
