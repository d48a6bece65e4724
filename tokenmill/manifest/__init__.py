"""manifest.json, which says what an output holds and how it was made."""

from tokenmill.manifest.entries import (
    CARD,
    NAME,
    REPORT,
    REPORT_FIGURES,
    FileEntry,
    InputEntry,
    LayoutEntry,
    Manifest,
    ShardEntry,
    Totals,
    Trace,
)
from tokenmill.manifest.file import as_bytes, parse, read

__all__ = [
    "CARD",
    "NAME",
    "REPORT",
    "REPORT_FIGURES",
    "FileEntry",
    "InputEntry",
    "LayoutEntry",
    "Manifest",
    "ShardEntry",
    "Totals",
    "Trace",
    "as_bytes",
    "parse",
    "read",
]
