"""The input formats, one to a file."""

from collections.abc import Callable
from typing import NamedTuple

from tokenmill.corpus.blocks import RangeReader
from tokenmill.corpus.compression import compression_of
from tokenmill.corpus.files import InputFile, Reading
from tokenmill.corpus.formats import arrow, csv, json, parquet, text
from tokenmill.corpus.records import Reader


class Format(NamedTuple):
    suffixes: tuple[str, ...]
    read: Callable[[RangeReader], Reader]
    cuts: Callable[[InputFile, Reading, int], list[int] | None] = lambda *_: None
    """Where to cut a file into so many pieces, or None if it can be read only from its start."""


FORMATS = {
    "json": Format((".jsonl", ".json", ".ndjson"), json.read, json.cuts),
    "parquet": Format((".parquet", ".pq"), parquet.read, parquet.cuts),
    "arrow": Format((".arrow", ".feather", ".ipc"), arrow.read, arrow.cuts),
    "csv": Format((".csv",), csv.read_commas),
    "tsv": Format((".tsv", ".tab"), csv.read_tabs),
    "text": Format((".txt", ".text"), text.read, text.cuts),
}
KNOWN_NAMES = f"{', '.join(each.suffixes[0] for each in FORMATS.values())}, plain or compressed"
_BY_SUFFIX = {suffix: name for name, each in FORMATS.items() for suffix in each.suffixes}


def named_format(name: str) -> str | None:
    """The format that a file's name stands for."""
    inner = name.rpartition(".")[0] if compression_of(name) else name
    return _BY_SUFFIX.get(inner[inner.rfind(".") :].lower())


def format_of(file: InputFile, reading: Reading) -> str:
    return reading.input_format or named_format(file.place.name) or "json"
