"""The four commands, as Python functions.

Each takes its command's options as keywords, such as `vocab_size=52000` for `--vocab-size 52000`
and `config="job.toml"`, and raises `TokenmillError` where the command prints an error.
"""

import logging
import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from tokenmill.config import make_settings
from tokenmill.errors import TokenmillError, describe
from tokenmill.options import Settings
from tokenmill.summary import Summary

StrPath = str | os.PathLike[str]
Inputs = StrPath | Iterable[StrPath] | None


def run(inputs: Inputs = None, output: StrPath | None = None, **options: Any) -> Summary:
    """Train a tokenizer on a corpus, and write the corpus as Parquet shards of its token ids."""
    return _call("run", inputs=inputs, output=output, **options)


def count(inputs: Inputs = None, output: StrPath | None = None, **options: Any) -> Summary:
    """Write a corpus's word counts, from which `train` needs no second look at the corpus."""
    return _call("count", inputs=inputs, output=output, **options)


def train(inputs: Inputs = None, output: StrPath | None = None, **options: Any) -> Summary:
    """Train a tokenizer on a corpus, or on the word counts that `counts` names."""
    return _call("train", inputs=inputs, output=output, **options)


def encode(inputs: Inputs = None, output: StrPath | None = None, **options: Any) -> Summary:
    """Write a corpus as Parquet shards of token ids, with the `tokenizer` given."""
    return _call("encode", inputs=inputs, output=output, **options)


def _call(command: str, /, **options: Any) -> Summary:
    return execute(command, make_settings(command, options))


def execute(command: str, settings: Settings) -> Summary:
    """Run a command whose options are checked."""
    try:
        return load_pipelines()[command](settings)
    except TokenmillError:
        raise
    except OSError as error:
        raise TokenmillError(describe(error)) from error


def load_pipelines() -> Mapping[str, Callable[[Settings], Summary]]:
    """Import Beam, which takes half a second and warns of clouds that are not in use."""
    root, silence = logging.getLogger(), logging.NullHandler()
    root.addHandler(silence)
    try:
        from tokenmill.pipelines import PIPELINES
    finally:
        root.removeHandler(silence)
    return PIPELINES
