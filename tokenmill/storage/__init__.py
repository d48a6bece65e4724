"""Places: files and folders on a disk, in a bucket, on the web or on the Hugging Face Hub."""

import os
import re
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pkgutil import resolve_name
from typing import TypeVar

from tokenmill.errors import UsageError
from tokenmill.storage.local import LocalPlace
from tokenmill.storage.place import Entry, Place, Store

__all__ = ["Entry", "LocalPlace", "Place", "Store", "for_each", "is_url", "place_of", "store_of"]

Item = TypeVar("Item")
Result = TypeVar("Result")
_REQUESTS_AT_ONCE = 16
_SCHEME = re.compile(r"([a-z][a-z0-9]*)://", re.IGNORECASE)
_KINDS = {
    "file": "tokenmill.storage.local:LocalPlace",
    "s3": "tokenmill.storage.s3:S3Place",
    "s3a": "tokenmill.storage.s3:S3Place",
    "gs": "tokenmill.storage.arrow:GcsPlace",
    "abfs": "tokenmill.storage.arrow:ArrowPlace",
    "abfss": "tokenmill.storage.arrow:ArrowPlace",
    "hdfs": "tokenmill.storage.arrow:ArrowPlace",
    "hf": "tokenmill.storage.hub:HubPlace",
    "https": "tokenmill.storage.web:WebPlace",
    "http": "tokenmill.storage.web:WebPlace",
}


def is_url(name: str | os.PathLike[str]) -> bool:
    return bool(_SCHEME.match(os.fspath(name)))


def place_of(name: str | os.PathLike[str]) -> Place:
    """The place that a path or a URL names."""
    name = os.fspath(name)
    if not (match := _SCHEME.match(name)):
        return LocalPlace.parse(name)
    scheme = match[1].lower()
    if scheme not in _KINDS:
        known = ", ".join(f"{each}://" for each in _KINDS)
        raise UsageError(f"{scheme}:// is not supported; give a path, or one of {known}.")
    kind: type[Place] = resolve_name(_KINDS[scheme])
    return kind.parse(scheme + name[len(scheme) :])


def store_of(name: str | os.PathLike[str] | Store) -> Store:
    """As `place_of`, for a place that is written to."""
    place = name if isinstance(name, Store) else place_of(name)
    if not isinstance(place, Store):
        raise UsageError(f"{place} can only be an input; use a folder or a bucket.")
    return place


def for_each(action: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Call `action` on each item, on threads, since in a bucket each call waits for a request."""
    with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
        return list(pool.map(action, items))
