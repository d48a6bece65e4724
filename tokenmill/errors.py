"""The errors that a user can act on. Each message names the file, the cause and the way out."""

import difflib
from collections.abc import Iterable

_NEAR = 0.75
"""The least similarity for a suggestion: that of four letters with two of them swapped."""


class TokenmillError(Exception):
    """A job cannot go on."""


class UsageError(TokenmillError, ValueError):
    """An option is unknown, missing or has a wrong value."""


class MissingFileError(TokenmillError, FileNotFoundError):
    """A file that was named is not there."""


def changed_while_read(name: object) -> TokenmillError:
    return TokenmillError(f"{name} changed while it was read; run the command again.")


def describe(error: BaseException) -> str:
    """A one-line message for a `TokenmillError`, an `OSError` or a `MemoryError`."""
    if isinstance(error, MemoryError):
        return "Out of memory; use fewer --workers, or train with --max-words."
    if isinstance(error, TokenmillError) or not isinstance(error, OSError):
        return str(error)
    cause = error.strerror or str(error)
    return f"{error.filename}: {cause}" if error.filename else cause


def suggest(name: str, known: Iterable[str]) -> str:
    """The end of a sentence about an unknown name: the nearest known one, if any is near."""
    bare, by_bare = name.lstrip("-").lower(), {each.lstrip("-").lower(): each for each in known}
    near = difflib.get_close_matches(bare, by_bare, n=1, cutoff=_NEAR) or [
        each for each in by_bare if each.startswith(bare) and len(each) <= 2 * len(bare)
    ]
    return f"; did you mean {by_bare[near[0]]}?" if near else "."
