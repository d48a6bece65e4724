"""Naming a file that cannot be read as its name says, by the bytes that it starts with."""

import re

from tokenmill.corpus.compression import COMPRESSIONS
from tokenmill.errors import TokenmillError

START_BYTES = 512
"""Enough for any signature. That of tar is the farthest in."""

_KINDS = {
    **{re.escape(c.magic): f"{c.name} data; end its name in {c.suffixes[0]}" for c in COMPRESSIONS},
    rb"PAR1\x15": "Parquet; end its name in .parquet",
    rb"ARROW1\0": "Arrow; end its name in .arrow",
    rb"PK\x03\x04": "a zip archive or a spreadsheet; unpack it, or save it as CSV",
    rb"version https://git-lfs": "a Git LFS pointer; fetch the file with `git lfs pull`",
}
_KINDS_SINCE_RULES_2 = _KINDS | {
    rb".{257}ustar(\0|  \0)": "a tar archive; unpack it, and give the folder",
    rb"\x04\x22\x4d\x18|\x02\x21\x4c\x18": "lz4 data; unpack it, or compress it with zstd or gzip",
    rb"WARC/\d\.\d+\r?\n": "a web archive (WARC or WET); extract its texts to JSON lines",
    rb"7z\xbc\xaf\x27\x1c": "a 7z archive; unpack it, and give the folder",
    rb"Rar!\x1a\x07": "a RAR archive; unpack it, and give the folder",
    rb"BZh[1-8]1AY&SY": "bzip2 data; end its name in .bz2",
    rb"%PDF-\d": "a PDF; extract its text",
    rb"SQLite format 3\0": "an SQLite database; export it as CSV or JSON lines",
    rb"\xd0\xcf\x11\xe0": "an Excel or Word file; save it as CSV or text",
    rb"Obj\x01": "Avro; convert it to Parquet or JSON lines",
}


def check_signature(name: str, start: bytes, rules: int, *, expected: bytes = b"") -> None:
    """Refuse a file that starts as a known kind does, unless it starts as `expected`."""
    if expected and start.startswith(expected):
        return
    for signature, kind in (_KINDS_SINCE_RULES_2 if rules > 1 else _KINDS).items():
        if re.match(signature, start, re.DOTALL):
            raise TokenmillError(f"{name}: it is {kind}.")
