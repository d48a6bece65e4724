"""Decompressing a stream of one or more members. A truncated stream is always an error."""

import bz2
import io
import lzma
import sys
from collections.abc import Callable, Generator
from functools import partial
from typing import Any, BinaryIO, NamedTuple

from isal import igzip, igzip_lib

from tokenmill.storage.download import BlockStream

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

CORRUPT: tuple[Any, ...] = (
    igzip.BadGzipFile,
    igzip_lib.IsalError,
    lzma.LZMAError,
    zstd.ZstdError,
)
_READ_BYTES, _TEXT_BYTES = 256 << 10, 1 << 20
_LONG_WINDOW_ZSTD = partial(
    zstd.ZstdDecompressor, options={zstd.DecompressionParameter.window_log_max: 31}
)
"""A decompressor that can read what `zstd --long=31` writes."""
_ONLY_XZ = partial(lzma.LZMADecompressor, lzma.FORMAT_XZ)
"""By default, a file of zeros would pass for an empty one in the older format."""


def _members(start_member: Callable[[], Any], stream: BinaryIO) -> Generator[bytes]:
    """Decompress members with zeros between them. The standard readers refuse those, or stop."""
    data = b""
    while True:
        member = start_member()
        while not member.eof:
            if member.needs_input and not (data := data or stream.read(_READ_BYTES)):
                raise EOFError
            try:
                yield member.decompress(data, _TEXT_BYTES)
            except OSError as error:  # bz2 has no error of its own.
                raise lzma.LZMAError(error) from None
            data = b""
        data = member.unused_data.lstrip(b"\0")
        while not data:
            if not (data := stream.read(_READ_BYTES)):
                return
            data = data.lstrip(b"\0")


def _opener(start_member: Callable[[], Any]) -> Callable[[BinaryIO], BinaryIO]:
    return lambda stream: io.BufferedReader(BlockStream(_members(start_member, stream)))


class Compression(NamedTuple):
    name: str
    suffixes: tuple[str, ...]
    magic: bytes
    open: Callable[[BinaryIO], Any]


COMPRESSIONS = (
    Compression("gzip", (".gz", ".gzip"), b"\x1f\x8b", igzip.open),
    Compression("zstd", (".zst", ".zstd"), b"\x28\xb5\x2f\xfd", _opener(_LONG_WINDOW_ZSTD)),
    Compression("bzip2", (".bz2",), b"BZh91AY&SY", _opener(bz2.BZ2Decompressor)),
    Compression("xz", (".xz",), b"\xfd7zXZ\0", _opener(_ONLY_XZ)),
)
_BY_SUFFIX = {suffix: each for each in COMPRESSIONS for suffix in each.suffixes}


def compression_of(name: str) -> Compression | None:
    return _BY_SUFFIX.get(name[name.rfind(".") :].lower())


def ending_of(name: str) -> str:
    """A file's ending in lower case, before that of any compression: `.csv` for `a.CSV.gz`."""
    inner = name.rpartition(".")[0] if compression_of(name) else name
    return inner[inner.rfind(".") :].lower()
