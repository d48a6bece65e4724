"""The errors that a user can act on. Each message names the file, the cause and the way out."""

import difflib
import re
from collections.abc import Iterable


class TokenmillError(Exception):
    """A job cannot go on."""


class UsageError(TokenmillError, ValueError):
    """An option is unknown, missing or has a wrong value."""


class MissingFileError(TokenmillError, FileNotFoundError):
    """A file that was named is not there."""


def changed_while_read(name: object) -> TokenmillError:
    return TokenmillError(f"{name} changed while it was read; run the command again.")


def describe(error: BaseException) -> str:
    """One line for an error of ours, or for what the system refused."""
    if isinstance(error, MemoryError):
        return "Out of memory; use fewer --workers, or train with --max-words."
    if isinstance(error, TokenmillError) or not isinstance(error, OSError):
        return str(error)
    cause = error.strerror or str(error)
    if re.search("ACCESS_DENIED|NETWORK_CONNECTION|NO_SUCH_BUCKET|UNAUTHENTICATED", cause):
        return f"{cause.rstrip('.')}. Check the bucket's name, its endpoint and the credentials."
    return f"{error.filename}: {cause}" if error.filename else cause


def suggest(name: str, known: Iterable[str]) -> str:
    """The end of a sentence about an unknown name: the nearest known one, if any is near."""
    nearest = difflib.get_close_matches(name, list(known), n=1)
    return f"; did you mean {nearest[0]}?" if nearest else "."
