"""Building a job's settings from a config file and the options that override it."""

import codecs
import re
import tomllib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from tokenmill.errors import UsageError, describe, suggest
from tokenmill.settings.option import flag, local_path
from tokenmill.settings.options import JOBS, OPTIONS, Settings

_SOURCES = ("inputs", "counts", "dataset")
DELIMITER = re.compile(r'[^"\r\n\0\x80-\U0010ffff]')
_NEEDS = {
    "weights": ["counts"],
    "dataset_config": ["dataset", "inputs"],
    "split": ["dataset", "inputs"],
    "revision": ["dataset"],
}
"""The sources that each of these options can go with."""
_ESCAPES = {"\\n": "\n", "\\t": "\t", "\\f": "\f", "\\0": "\0"}


def make_settings(command: str, given: Mapping[str, Any]) -> Settings:
    """Check a command's options. Those given win over those of the file that `config` names."""
    given = {name: value for name, value in given.items() if value is not None}
    config = given.pop("config", None)
    is_dataset = any(
        kind.__module__.startswith("datasets.") for kind in type(given.get("inputs")).__mro__
    )
    in_memory = given.pop("inputs") if is_dataset else None
    values = checked_options(given)
    for name in values:
        if command not in OPTIONS[name].commands:
            raise UsageError(f"{flag(name)} is not an option of `{command}`.")

    if config is not None:
        # One file serves every command, so it may hold options that this one has no use for.
        found = {
            k: v
            for k, v in _read(local_path("config", config)).items()
            if command in OPTIONS[k].commands
        }
        if is_dataset or given.keys() & _SOURCES:
            # Another kind of source replaces the file's, and the options that go with it.
            replaced = (found.keys() & _SOURCES) - given.keys()
            found = {k: v for k, v in found.items() if _still_applies(k, replaced, given)}
        tables = {k: found[k] | v for k, v in values.items() if k in found and isinstance(v, dict)}
        values = found | values | tables

    for name in ("output", "tokenizer"):
        if command in OPTIONS[name].commands and name not in values:
            what = flag(name) if command in JOBS else "DIR"
            raise UsageError(f"`{command}` needs {what}: {OPTIONS[name].help}.")
    settings = Settings(
        **_spelled_out(values),
        from_config=tuple(sorted(values.keys() - given.keys())),
        in_memory=in_memory,
    )
    if command in JOBS:
        _check_source(command, settings)
        _check_conflicts(command, settings)
    return settings


def _still_applies(name: str, replaced: set[str], given: Mapping[str, Any]) -> bool:
    sources = _NEEDS.get(name)
    if not sources:
        return name not in replaced
    return replaced.isdisjoint(sources) and not given.keys().isdisjoint(sources)


def _spelled_out(values: dict[str, Any]) -> dict[str, Any]:
    """One spelling for each value that has several."""
    for name in values.keys() & {"delimiter", "separator"}:
        for escape, character in _ESCAPES.items():
            values[name] = values[name].replace(escape, character)
    if encoding := values.get("encoding"):
        try:
            "".encode(encoding)
        except (LookupError, UnicodeError):
            raise UsageError(f"--encoding {encoding} is unknown; try utf-16 or cp1252.") from None
        values["encoding"] = codecs.lookup(encoding).name.removesuffix("-sig")
    return values


def _check_source(command: str, settings: Settings) -> None:
    sources = [flag(name) for name in _SOURCES if getattr(settings, name)]
    sources += ["a Dataset"] * (settings.in_memory is not None)
    if sources[1:]:
        raise UsageError(f"Give either {sources[0]} or {sources[1]}, not both.")
    if not sources:
        others = "--dataset or --counts" if command == "train" else "--dataset"
        raise UsageError(f"`{command}` needs an INPUT (a file, folder, glob or URL), or {others}.")
    for name, needed in _NEEDS.items():
        if getattr(settings, name) and not any(getattr(settings, each) for each in needed):
            raise UsageError(f"{flag(name)} goes with {' or '.join(map(flag, needed))}.")


def _check_conflicts(command: str, s: Settings) -> None:
    is_flat, has_selection = s.format != "parquet", s.limit or s.validation or s.train_sample < 1
    conflicts = {
        "--delimiter takes one ASCII character, such as ';' or '\\t'.": s.delimiter is not None
        and not DELIMITER.fullmatch(s.delimiter),
        "--separator cannot be empty.": s.separator == "",
        "Give either --separator or --document, not both.": s.separator
        and s.document not in (None, "line"),
        "--train-sample must be above 0.": not s.train_sample,
        "--validation must be below 1.": s.validation == 1,
        "Give either --validation or --validation-inputs, not both.": s.validation
        and s.validation_inputs,
        "--counts has no documents to choose among; choose them when you count.": s.counts
        and (has_selection or s.validation_inputs),
        f"--pack is for Parquet; a trainer packs --format {s.format} itself.": s.pack and is_flat,
        "--keep needs a row for each document: Parquet, without --pack.": s.keep and s.ends_in_eos,
        "Packed rows, megatron and bin end each document in EOS; leave out --no-add-eos.": (
            s.add_eos is False and s.ends_in_eos and command == "encode"
        ),
        "--shard-size must hold at least one row of --pack.": s.shard_size
        and s.shard_size < (s.pack or 0),
        "--limit cannot hold with --on-missing keep.": s.limit and s.on_missing == "keep",
        "--shuffle rewrites every shard from the input, so it cannot have --on-missing keep.": (
            s.shuffle is not None and s.on_missing == "keep"
        ),
    }
    for message, is_met in conflicts.items():
        if is_met:
            raise UsageError(message)


def checked_options(given: Mapping[str, Any], known: Collection[str] = OPTIONS) -> dict[str, Any]:
    """The options that are not None, in the form in which `Settings` holds them."""
    for name in sorted(given.keys() - set(known)):
        where = "" if known is OPTIONS else " here"
        raise UsageError(f"There is no option {name!r}{where}{suggest(name, known)}")
    return {name: OPTIONS[name].check(name, v) for name, v in given.items() if v is not None}


def _read(path: Path) -> dict[str, Any]:
    try:
        return checked_options(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except OSError as error:
        raise UsageError(describe(error)) from None
    except UnicodeDecodeError:
        raise UsageError(f"{path}: not UTF-8 text; save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path}: not valid TOML: {error}.") from None
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None
