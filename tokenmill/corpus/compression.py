"""Decompressing a stream of one or more members. A truncated stream is always an error."""

import bz2
import io
import lzma
import sys
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from isal import igzip, igzip_lib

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
_READ_BYTES = 256 << 10
_LONG_WINDOW: dict[int, int] = {zstd.DecompressionParameter.window_log_max: 31}
"""What `zstd --long=31` needs."""


class _Members(io.RawIOBase):
    """Reads members with zeros between them. The standard readers refuse those, or stop there."""

    def __init__(self, start_member: Callable[[], Any], stream: io.BufferedIOBase) -> None:
        self._start_member, self._stream = start_member, stream
        self._member = start_member()

    def readinto(self, buffer: Any) -> int:
        while True:
            if self._member.eof:
                data = self._member.unused_data.lstrip(b"\0")
                while not data:
                    if not (data := self._stream.read(_READ_BYTES)):
                        return 0
                    data = data.lstrip(b"\0")
                self._member = self._start_member()
            elif not self._member.needs_input:
                data = b""
            elif not (data := self._stream.read(_READ_BYTES)):
                raise EOFError
            try:
                text = self._member.decompress(data, len(buffer))
            except OSError as error:  # bz2 has no error of its own.
                raise lzma.LZMAError(error) from None
            if text:
                buffer[: len(text)] = text
                return len(text)


class Compression(NamedTuple):
    name: str
    suffixes: tuple[str, ...]
    magic: bytes
    open: Callable[[io.BufferedIOBase], Any]


COMPRESSIONS = (
    Compression("gzip", (".gz", ".gzip"), b"\x1f\x8b", igzip.open),
    Compression(
        "zstd",
        (".zst", ".zstd"),
        b"\x28\xb5\x2f\xfd",
        partial(_Members, lambda: zstd.ZstdDecompressor(options=_LONG_WINDOW)),
    ),
    Compression("bzip2", (".bz2",), b"BZh91AY&SY", partial(_Members, bz2.BZ2Decompressor)),
    Compression("xz", (".xz",), b"\xfd7zXZ\0", partial(_Members, lzma.LZMADecompressor)),
)
_BY_SUFFIX = {suffix: each for each in COMPRESSIONS for suffix in each.suffixes}


def compression_of(name: str) -> Compression | None:
    return _BY_SUFFIX.get(name[name.rfind(".") :].lower())


def ending_of(name: str) -> str:
    """A file's ending in lower case, before that of any compression: `.csv` for `a.CSV.gz`."""
    inner = name.rpartition(".")[0] if compression_of(name) else name
    return inner[inner.rfind(".") :].lower()
