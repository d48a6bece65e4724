"""The commands, as Python functions.

Each takes its command's options as keywords, such as `vocab_size=52000` for `--vocab-size 52000`
and `config="job.toml"`, and raises `TokenmillError` where the command prints an error.
"""

import logging
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pkgutil import resolve_name
from typing import Any, cast

from tokenmill.errors import TokenmillError, describe
from tokenmill.output.summary import Report, Summary, Verdict
from tokenmill.settings.config import make_settings
from tokenmill.settings.options import JOBS, Settings

StrPath = str | os.PathLike[str]
Inputs = StrPath | Iterable[Any] | None
"""Paths, globs or URLs, or a `datasets.Dataset` or `IterableDataset`."""


def run(inputs: Inputs = None, output: StrPath | None = None, **options: Any) -> Summary:
    """Train a tokenizer on a corpus, and write the corpus as Parquet shards of its token ids."""
    return cast(Summary, _call("run", inputs=inputs, output=output, **options))


def count(inputs: Inputs = None, output: StrPath | None = None, **options: Any) -> Summary:
    """Write a corpus's word counts, from which `train` needs no second look at the corpus."""
    return cast(Summary, _call("count", inputs=inputs, output=output, **options))


def train(inputs: Inputs = None, output: StrPath | None = None, **options: Any) -> Summary:
    """Train a tokenizer on a corpus, or on the word counts that `counts` names."""
    return cast(Summary, _call("train", inputs=inputs, output=output, **options))


def encode(inputs: Inputs = None, output: StrPath | None = None, **options: Any) -> Summary:
    """Write a corpus as Parquet shards of token ids, with the `tokenizer` given."""
    return cast(Summary, _call("encode", inputs=inputs, output=output, **options))


def verify(output: StrPath | None = None, **options: Any) -> Verdict:
    """Check an output against its manifest, and a sample of its rows against its input."""
    verdict: Verdict = _call("verify", output=output, **options)
    if verdict.problems:
        raise TokenmillError(str(verdict))
    return verdict


def report(output: StrPath | None = None, **options: Any) -> Report:
    """Write report.html and report.json in an output, with evidence on its tokenizer."""
    return cast(Report, _call("report", output=output, **options))


def show(output: StrPath | None = None, texts: Iterable[str] | None = None, **options: Any) -> str:
    """An output's first documents, or these texts, marked by token and ready to print."""
    return str(_call("show", output=output, texts=texts, **options))


def _call(command: str, /, **options: Any) -> Any:
    return execute(command, make_settings(command, options))


def execute(command: str, settings: Settings) -> Any:
    """Run a command whose options are checked."""
    try:
        with _without_logs():
            return load(command)(settings)
    except TokenmillError:
        raise
    except (OSError, MemoryError) as error:
        raise TokenmillError(describe(error)) from error


def load(command: str) -> Callable[[Settings], Any]:
    """Import a command's function."""
    package = "pipelines" if command in JOBS else "inspection"
    with _without_logs():
        function: Callable[[Settings], Any] = resolve_name(
            f"tokenmill.{package}.{command}:{command}"
        )
    return function


@contextmanager
def _without_logs() -> Iterator[None]:
    """Silence Beam, which warns of missing cloud libraries and logs each error that it raises."""
    logging.getLogger().addHandler(silence := logging.NullHandler())
    try:
        yield
    finally:
        logging.getLogger().removeHandler(silence)
