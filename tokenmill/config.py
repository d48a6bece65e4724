"""Building a job's settings from a config file and the options that override it."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tokenmill.errors import UsageError, describe, suggest
from tokenmill.option import flag
from tokenmill.options import OPTIONS, Settings


def make_settings(command: str, given: Mapping[str, Any]) -> Settings:
    """Check a command's options. Those given win over those of the file that `config` names."""
    given = {name: value for name, value in given.items() if value is not None}
    config = given.pop("config", None)
    values = _check(given)
    for name in values:
        if command not in OPTIONS[name].commands:
            raise UsageError(f"{flag(name)} is not an option of `{command}`.")

    if config is not None:
        # One file serves every command, so it may hold options that this one has no use for.
        for name, value in _read(config).items():
            if command in OPTIONS[name].commands:
                values.setdefault(name, value)
        if "inputs" in given or "counts" in given:
            for name in {"inputs", "counts", "weights"} - given.keys():
                values.pop(name, None)

    settings = Settings(**values)
    if settings.inputs and settings.counts:
        raise UsageError("Give either INPUT or --counts, not both.")
    if not settings.inputs and not settings.counts:
        alternative = ", or --counts" if command == "train" else ""
        raise UsageError(f"`{command}` needs an INPUT: a file, folder or glob{alternative}.")
    for name in ("output", "tokenizer"):
        if command in OPTIONS[name].commands and name not in values:
            raise UsageError(f"`{command}` needs {flag(name)}: {OPTIONS[name].help}.")
    return settings


def _check(values: Mapping[str, Any]) -> dict[str, Any]:
    for name in values:
        if name not in OPTIONS:
            raise UsageError(f"There is no option {name!r}{suggest(name, OPTIONS)}")
    return {name: OPTIONS[name].check(name, value) for name, value in values.items()}


def _read(path: str | os.PathLike[str]) -> dict[str, Any]:
    try:
        return _check(tomllib.loads(Path(path).read_text(encoding="utf-8-sig")))
    except OSError as error:
        raise UsageError(describe(error)) from None
    except UnicodeDecodeError:
        raise UsageError(f"{path}: not UTF-8 text; save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path}: not valid TOML: {error}.") from None
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None
