"""Every option, declared once for the command line, config files and Python."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from tokenmill.errors import UsageError, suggest

COMMANDS = {
    "run": "count words, train a tokenizer and encode the corpus",
    "count": "write the corpus's word counts, as Parquet",
    "train": "train a tokenizer, from text or from word counts",
    "encode": "write the corpus as Parquet shards of token ids",
}
MODELS = {
    "byte-bpe": "tokenmill.models.byte_bpe:ByteBpe",
}
MAX_VOCAB_SIZE = 1 << 24

_SPLITTING = ("run", "count", "train")
_TRAINING = ("run", "train")
_KIND_NAMES = {int: "a whole number", str: "text", Path: "a path", bool: "true or false"}


@dataclass(frozen=True)
class Option:
    """What an option takes, and where it applies."""

    kind: Any
    metavar: str | None
    help: str
    commands: Iterable[str] = tuple(COMMANDS)
    repeated: bool = False
    bounds: tuple[int, int] | None = None
    choices: Iterable[str] = ()
    of_model: bool = False
    """It is a field of the models that take it, and each has its own default."""

    def default(self, value: Any) -> Any:
        return field(default=value, metadata={"option": self})

    def check(self, name: str, value: Any) -> Any:
        """The value in the form in which `Settings` holds it."""
        if not self.repeated:
            return self._check_one(name, value)
        is_many = isinstance(value, Iterable) and not isinstance(value, str | bytes | dict)
        return tuple(self._check_one(name, one) for one in (value if is_many else [value]))

    def _check_one(self, name: str, value: Any) -> Any:
        if self.kind is Path and isinstance(value, str | os.PathLike) and os.fspath(value):
            return Path(os.path.expanduser(value))
        if self.kind is int and hasattr(value, "__index__") and not isinstance(value, bool):
            value = int(value)
        if not isinstance(value, self.kind) or isinstance(value, bool) != (self.kind is bool):
            raise UsageError(f"{flag(name)} takes {_KIND_NAMES[self.kind]}, not {value!r}.")
        if self.bounds and not self.bounds[0] <= value <= self.bounds[1]:
            low, high = self.bounds
            raise UsageError(f"{flag(name)} must be from {low:,} to {high:,}, not {value:,}.")
        if self.choices and value not in self.choices:
            raise UsageError(
                f"{flag(name)} takes {', '.join(self.choices)}, not {value!r}"
                + suggest(value, self.choices)
            )
        return value


@dataclass(frozen=True)
class Settings:
    """The checked options of one job."""

    inputs: tuple[Path, ...] = Option(
        Path, "INPUT", "JSON-lines files, plain or gzip: a file, folder or glob", repeated=True
    ).default(())
    output: Path = Option(Path, "DIR", "the folder to write").default(None)
    tokenizer: Path = Option(
        Path, "PATH", "a tokenizer.json, or a folder that holds one", ["encode"]
    ).default(None)
    counts: tuple[Path, ...] = Option(
        Path, "DIR", "word counts to train on; repeat it to sum several", ["train"], repeated=True
    ).default(())
    text_field: str = Option(str, "NAME", "the field that holds the text").default("text")

    model: str = Option(str, "NAME", "the kind of tokenizer", _SPLITTING, choices=MODELS).default(
        "byte-bpe"
    )
    vocab_size: int | None = Option(
        int,
        "N",
        "how many tokens to learn, special ones included (byte-bpe: 30000)",
        _TRAINING,
        bounds=(1, MAX_VOCAB_SIZE),
        of_model=True,
    ).default(None)
    min_frequency: int | None = Option(
        int,
        "N",
        "merge no pair that is rarer than this (byte-bpe: 2)",
        _TRAINING,
        bounds=(0, 2**62),
        of_model=True,
    ).default(None)

    workers: int | None = Option(
        int, "N", "how many cores to use (default: all)", bounds=(1, 1024)
    ).default(None)
    runner: str = Option(str, "NAME", "the Beam runner", choices=["DirectRunner"]).default(
        "DirectRunner"
    )
    overwrite: bool = Option(bool, None, "replace what tokenmill wrote in DIR").default(False)
    quiet: bool = Option(bool, None, "show no progress").default(False)


OPTIONS: dict[str, Option] = {each.name: each.metadata["option"] for each in fields(Settings)}


def flag(name: str) -> str:
    """How an option is spelled on the command line."""
    return "INPUT" if name == "inputs" else "--" + name.replace("_", "-")
