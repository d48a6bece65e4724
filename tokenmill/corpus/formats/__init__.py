"""The input formats, one to a file."""

from collections.abc import Callable
from typing import NamedTuple

from tokenmill.corpus.blocks import RangeReader
from tokenmill.corpus.compression import ending_of
from tokenmill.corpus.files import InputFile, Reading
from tokenmill.corpus.formats import arrow, csv, json, parquet, text
from tokenmill.corpus.formats.sources import is_source
from tokenmill.corpus.records import Reader

__all__ = ["FORMATS", "KNOWN_NAMES", "format_of", "is_source", "named_format"]


class Format(NamedTuple):
    suffixes: tuple[str, ...]
    read: Callable[[RangeReader], Reader]
    cuts: Callable[[InputFile, Reading, int], list[int] | None] = lambda *_: None
    """Where to cut a file into so many ranges, or None if it can be read only from its start."""


FORMATS = {
    "json": Format((".jsonl", ".json", ".ndjson"), json.read, json.cuts),
    "parquet": Format((".parquet", ".pq"), parquet.read, parquet.cuts),
    "arrow": Format((".arrow", ".feather", ".ipc"), arrow.read, arrow.cuts),
    "csv": Format((".csv",), csv.read_commas),
    "tsv": Format((".tsv", ".tab"), csv.read_tabs),
    "text": Format((".txt", ".text"), text.read, text.cuts),
}
_USUAL_SUFFIXES = ", ".join(each.suffixes[0] for each in FORMATS.values())
KNOWN_NAMES = f"{_USUAL_SUFFIXES} or source code, plain or compressed"
_BY_SUFFIX = {suffix: name for name, each in FORMATS.items() for suffix in each.suffixes}


def named_format(name: str) -> str | None:
    """The format of data that a file's name stands for. Source code has none."""
    return _BY_SUFFIX.get(ending_of(name))


def format_of(file: InputFile, reading: Reading) -> str:
    name = file.place.name
    otherwise = "text" if reading.rules > 1 and is_source(name) else "json"
    return reading.input_format or named_format(name) or otherwise
