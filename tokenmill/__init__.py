"""Train a tokenizer on a large corpus and tokenize it, as one Apache Beam job."""

from tokenmill.commands import count, encode, run, train
from tokenmill.errors import TokenmillError, UsageError
from tokenmill.summary import Summary
from tokenmill.version import __version__

__all__ = [
    "Summary",
    "TokenmillError",
    "UsageError",
    "__version__",
    "count",
    "encode",
    "run",
    "train",
]
