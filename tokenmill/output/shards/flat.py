"""Ids end to end in a .bin file, with a second file that says where each document ends.

For `bin`, that file is the documents' lengths as uint32. For `megatron`, it is the index that
Megatron's `IndexedDataset` reads. All numbers are little-endian.

    header    magic, version (u64), the ids' type (u8), sequences (u64), documents + 1 (u64)
    lengths   int32 for each sequence, of which each document has one
    starts    int64 for each sequence, in bytes
    firsts    int64 for each document, and one more: its first sequence
"""

import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np

from tokenmill.corpus.documents import Labels
from tokenmill.kernels.ragged import Array, offsets_of, ragged
from tokenmill.output.shards.layout import Format, Layout, Write
from tokenmill.storage import Place
from tokenmill.tokenization.rows import Rows
from tokenmill.work.files import Writer

_HEADER = struct.Struct("<9sQBQQ")
_MAGIC, _VERSION = b"MMIDIDX\0\0", 1
_TYPE_CODES = {2: 8, 4: 4}
"""By bytes for each id. Megatron has no uint32, and its int32 has the same bytes."""
_BATCH_TOKENS = 4 << 20


def _megatron_index(lengths: Array, id_bytes: int) -> bytes:
    header = _HEADER.pack(_MAGIC, _VERSION, _TYPE_CODES[id_bytes], len(lengths), len(lengths) + 1)
    starts, firsts = offsets_of(lengths)[:-1] * id_bytes, np.arange(len(lengths) + 1)
    arrays = lengths.astype("<i4"), starts.astype("<i8"), firsts.astype("<i8")
    return b"".join([header, *(array.tobytes() for array in arrays)])


def _megatron_lengths(index: bytes) -> Array:
    return np.frombuffer(index, "<i4", _HEADER.unpack_from(index)[3], _HEADER.size)


@contextmanager
def _writing(
    make_index: Callable[[Array, int], bytes], files: list[Writer], layout: Layout
) -> Iterator[Write]:
    lengths: list[Array] = []

    def write(rows: Rows) -> None:
        files[0].write(rows.ids.flat.astype(layout.dtype, copy=False).data)
        lengths.append(np.diff(rows.ids.offsets))

    yield write
    files[1].write(make_index(np.concatenate(lengths), np.dtype(layout.dtype).itemsize))


def _read(
    lengths_in: Callable[[bytes], Array], files: list[Place], layout: Layout
) -> Iterator[Rows]:
    offsets, first = offsets_of(lengths_in(files[1].read_bytes())), 0
    with files[0].open_arrow() as file:
        while first < len(offsets) - 1:
            last = min(
                int(np.searchsorted(offsets, offsets[first] + _BATCH_TOKENS)), len(offsets) - 1
            )
            some = offsets[first : last + 1] - offsets[first]
            data = file.read_buffer(some[-1] * np.dtype(layout.dtype).itemsize)
            ids = ragged(np.frombuffer(data, layout.dtype, some[-1]), some)
            yield Rows(ids, Labels(np.zeros(ids.rows, np.uint8)))
            first = last


MEGATRON = Format(
    (".bin", ".idx"), partial(_writing, _megatron_index), partial(_read, _megatron_lengths)
)
BIN = Format(
    (".bin", ".lengths"),
    partial(_writing, lambda lengths, _: lengths.astype("<u4").tobytes()),
    partial(_read, lambda index: np.frombuffer(index, "<u4")),
)
