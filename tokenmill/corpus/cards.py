"""The reading options that a dataset card sets: each is honoured, harmless, or refused by name."""

import codecs
import csv
from collections.abc import Mapping
from contextlib import suppress
from pkgutil import resolve_name
from typing import Any

from tokenmill.corpus.files import Declared
from tokenmill.errors import TokenmillError
from tokenmill.settings.config import DELIMITER
from tokenmill.settings.options import Settings

_HARMLESS = {
    *("config_name", "name", "default", "description", "version", "data_dir", "data_files"),
    *("features", "columns", "batch_size", "block_size", "chunksize", "memory_map", "use_threads"),
}
"""These describe the dataset, choose its files or tune speed, and change no document."""
_AS_WE_READ = [
    *(("header", 0), ("quoting", csv.QUOTE_ALL), ("lineterminator", "\n")),
    *(("keep_default_na", False), ("na_filter", False), ("encoding_errors", "strict")),
]
_SEEN_BY_RULES_1 = {"sample_by", "encoding", "field", "filters", "header", "skiprows", "quoting"}


def declared_reading(
    dataset: object, file_format: str | None, options: Mapping[str, Any], settings: Settings
) -> Declared:
    """What a card's configuration changes in how a file is read. The command's own options win."""
    options = {name: value for name, value in options.items() if name not in _HARMLESS}
    if settings.rules == 1:
        options = {name: options[name] for name in options.keys() & _SEEN_BY_RULES_1}
    if not options or not file_format:
        return ()
    builder = file_format.replace("tsv", "csv")
    config = resolve_name(f"datasets.packaged_modules.{builder}.{builder}:{builder.title()}Config")
    defaults = vars(config()) | ({"sep": "\t"} if file_format == "tsv" else {})
    has_names = options.get("names") or options.get("column_names")
    changes: dict[str, Any] = {}
    for name, value in options.items():
        if value == defaults.get(name, value):  # `datasets` ignores what its builder lacks.
            continue
        if name == "header" and has_names:
            change: dict[str, Any] | None = {} if value is None else None
        else:
            change = {} if (name, value) in _AS_WE_READ else _translated(name, value)
        if change is None:
            raise TokenmillError(
                f"{dataset}: its card sets {name}={value!r}, which tokenmill does not honour. In "
                "Python, pass the result of datasets.load_dataset as the input; or, to ignore "
                "the card, name the files with a glob."
            )
        changes |= change
    plain = {"encoding": "utf-8", "delimiter": defaults.get("sep")}
    return tuple(
        (name, value)
        for name, value in sorted(changes.items())
        if value != plain.get(name)
        and getattr(settings, name, None) == getattr(Settings, name, None)
    )


def _translated(name: str, value: Any) -> dict[str, Any] | None:
    """The fields of `Reading` that do what an option of `datasets` does, if any do."""
    match name, value:
        case "sep" | "delimiter", str() if DELIMITER.fullmatch(value.replace(r"\t", "\t")):
            return {"delimiter": value.replace(r"\t", "\t")}
        case "quotechar", str() if DELIMITER.fullmatch(value):
            return {"quote": value}
        case "quoting", csv.QUOTE_NONE:
            return {"quoting": False}
        case "names" | "column_names", list():
            return {"columns": tuple(map(str, value))}
        case "sample_by", "document":
            return {"document": "file"}
        case "encoding", str():
            with suppress(LookupError):
                return {"encoding": codecs.lookup(value).name.removesuffix("-sig")}
    return None
