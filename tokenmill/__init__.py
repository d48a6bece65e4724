"""Train a tokenizer on a large corpus, and write the corpus as token ids."""

from typing import TYPE_CHECKING, Any

from tokenmill.api import count, encode, report, run, show, train, verify
from tokenmill.errors import TokenmillError, UsageError
from tokenmill.output.summary import Report, Summary, Verdict
from tokenmill.version import __version__

if TYPE_CHECKING:
    from tokenmill.tokenizer import Tokenizer

__all__ = [
    "Report",
    "Summary",
    "Tokenizer",
    "TokenmillError",
    "UsageError",
    "Verdict",
    "__version__",
    "count",
    "encode",
    "report",
    "run",
    "show",
    "train",
    "verify",
]


def __getattr__(name: str) -> Any:
    """`Tokenizer` is imported when first used, so that the command line starts at once."""
    if name != "Tokenizer":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from tokenmill.tokenizer import Tokenizer

    return Tokenizer
