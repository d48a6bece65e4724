"""Which format and compression a file's name stands for."""

from collections.abc import Callable
from io import BufferedIOBase
from pathlib import Path
from typing import Any

from isal import igzip

Opener = Callable[[BufferedIOBase], Any]

DECOMPRESSORS: dict[str, Opener] = {
    ".gz": igzip.open,
    ".gzip": igzip.open,
}
_JSON_LINES = (".jsonl", ".json", ".ndjson")
KNOWN_NAMES = f"JSON lines named {', '.join(_JSON_LINES)}, plain or .gz"


def decompressor(path: str | Path) -> Opener | None:
    return DECOMPRESSORS.get(Path(path).suffix.lower())


def has_known_name(path: Path) -> bool:
    inner = Path(path.stem) if decompressor(path) else path
    return inner.suffix.lower() in _JSON_LINES
