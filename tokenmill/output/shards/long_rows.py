"""Writing and reading a very long row of Parquet a page at a time.

pyarrow keeps a row in one page, and takes over 20 bytes for each of its tokens. The format lets a
row span pages. So such a row's ids are written here, pyarrow writes a row group with an empty list
in their place, and a second footer points that group at the pages:

    | row groups | pages of ids | the row's group | row groups | pyarrow's footer | our footer |

Page headers and footers are Thrift structs, whose fields are numbered in Parquet's parquet.thrift.
"""

import struct
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from thrift.protocol.TCompactProtocol import TCompactProtocol, writeVarint
from thrift.Thrift import TException, TType
from thrift.transport.TTransport import TFileObjectTransport

from tokenmill.kernels.ragged import Array, Ragged, padded

_PAGE_TOKENS = 1 << 18
_MAGIC = b"PAR1"
_DATA_PAGE, _PLAIN, _RLE = 0, 0, 3
_STARTS_ROW, _CONTINUES_ROW, _IS_PRESENT = 0, 1, 3
"""The two repetition levels of an id, and its definition level."""
_SCALARS = {
    getattr(TType, name.upper()): name for name in ("Bool", "Byte", "I16", "I32", "I64", "Double")
} | {TType.STRING: "Binary"}

_Struct = dict[int, tuple[int, Any]]
"""By field number, the type and the value. A list's value is its items' type, and the items."""


class Pages(NamedTuple):
    """Where one row's ids are in a file."""

    start: int
    stop: int
    tokens: int


def write_pages(sink: pa.NativeFile, ids: Array, codec: pa.Codec) -> Pages:
    start = sink.tell()
    for first in range(0, len(ids), _PAGE_TOKENS):
        values = ids[first : first + _PAGE_TOKENS].astype("<u4")
        starts = int(first == 0)
        repetitions = _levels({_STARTS_ROW: starts, _CONTINUES_ROW: len(values) - starts})
        page = repetitions + _levels({_IS_PRESENT: len(values)}) + values.tobytes()
        packed = codec.compress(page)
        details = _numbered(len(values), _PLAIN, _RLE, _RLE)
        header = _numbered(_DATA_PAGE, len(page), len(packed)) | {5: (TType.STRUCT, details)}
        sink.write(_encoded(header) + packed.to_pybytes())
    return Pages(start, sink.tell(), len(ids))


def read_pages(file: pa.NativeFile, column: pq.ColumnChunkMetaData, dtype: Any) -> Ragged:
    """The one row that `write_pages` wrote."""
    ids, done = padded(column.num_values, dtype), 0
    file.seek(column.data_page_offset)
    try:
        while done < column.num_values:
            header = _decode(file)
            (_, size), (_, packed_size), (_, details) = header[2], header[3], header[5]
            page, tokens = pa.decompress(file.read(packed_size), size, "zstd"), details[1][1]
            ids[done : done + tokens] = np.frombuffer(page, "<u4", offset=size - 4 * tokens)
            done += tokens
    except (TException, AssertionError, EOFError, LookupError, TypeError):
        raise ValueError("a page's header is damaged") from None
    return Ragged(ids, np.array([0, done]))


def footer_with(metadata: pq.FileMetaData, rows: Mapping[int, Pages]) -> bytes:
    """The end of a file, in which the first column of each of these row groups is its pages."""
    metadata.write_metadata_file(stream := pa.BufferOutputStream())
    footer = _decode(pa.BufferReader(stream.getvalue()[len(_MAGIC) :]))
    _, (_, groups) = footer[4]
    for number, (start, stop, tokens) in rows.items():
        group = groups[number]
        _, (_, (chunk, *_)) = group[1]
        _, old = chunk[3]
        # The numbers of values, of uncompressed bytes (near enough) and of bytes, and the offset.
        sizes = {5: tokens, 6: 4 * tokens, 7: stop - start, 9: start}
        new = {2: (TType.LIST, (TType.I32, [_PLAIN, _RLE]))} | {n: old[n] for n in (1, 3, 4)}
        chunk[3] = TType.STRUCT, new | {n: (TType.I64, size) for n, size in sizes.items()}
        groups[number] = {1: group[1], 2: (TType.I64, group[2][1] + 4 * tokens), 3: group[3]}
    data = _encoded(footer)
    return data + struct.pack("<I", len(data)) + _MAGIC


def _levels(runs: Mapping[int, int]) -> bytes:
    """Runs of equal levels, each with its length, in Parquet's run-length encoding."""
    stream = pa.BufferOutputStream()
    for level in filter(runs.get, runs):
        writeVarint(stream, runs[level] << 1)
        stream.write(bytes([level]))
    return struct.pack("<I", stream.tell()) + bytes(stream.getvalue())


def _numbered(*values: int) -> _Struct:
    return {number: (TType.I32, value) for number, value in enumerate(values, 1)}


def _decode(file: pa.NativeFile) -> _Struct:
    protocol = TCompactProtocol(TFileObjectTransport(file))

    def read(kind: int) -> Any:
        if kind == TType.LIST:
            item_kind, size = protocol.readListBegin()
            items = [read(item_kind) for _ in range(size)]
            protocol.readListEnd()
            return item_kind, items
        if kind != TType.STRUCT:
            return getattr(protocol, f"read{_SCALARS[kind]}")()
        fields: _Struct = {}
        protocol.readStructBegin()
        while (field := protocol.readFieldBegin())[1] != TType.STOP:
            _, field_kind, number = field
            fields[number] = field_kind, read(field_kind)
            protocol.readFieldEnd()
        protocol.readStructEnd()
        return fields

    return _Struct(read(TType.STRUCT))


def _encoded(fields: _Struct) -> bytes:
    protocol = TCompactProtocol(TFileObjectTransport(stream := pa.BufferOutputStream()))

    def write(kind: int, value: Any) -> None:
        if kind == TType.LIST:
            item_kind, items = value
            protocol.writeListBegin(item_kind, len(items))
            for item in items:
                write(item_kind, item)
            protocol.writeListEnd()
        elif kind == TType.STRUCT:
            protocol.writeStructBegin("")
            for number, field in sorted(value.items()):
                protocol.writeFieldBegin("", field[0], number)
                write(*field)
                protocol.writeFieldEnd()
            protocol.writeFieldStop()
            protocol.writeStructEnd()
        else:
            getattr(protocol, f"write{_SCALARS[kind]}")(value)

    write(TType.STRUCT, fields)
    return bytes(stream.getvalue())
