"""What an option is, and how its value is checked."""

import os
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from tokenmill.errors import UsageError, suggest


class Location(str):
    """The kind of an option that is a path or a URL."""


_KINDS: dict[type, tuple[Any, str]] = {
    int: (Integral, "a whole number"),
    float: (Real, "a number"),
    str: (str, "text"),
    bool: (bool, "true or false"),
    Path: (str | os.PathLike, "a path"),
    Location: (str | os.PathLike, "a path or a URL"),
}


@dataclass(frozen=True)
class Option:
    """What an option takes, and where it applies."""

    kind: Any
    metavar: str | None
    help: str
    group: str
    commands: Collection[str]
    of_model: bool = False
    """Whether it is a field of the models that take it, each of which has its own default."""
    repeated: bool = False
    shapes_output: bool = True
    """Whether the manifest records it, so that an update must repeat it."""
    bounds: tuple[float, float] | None = None
    choices: Collection[str] = ()

    def check(self, name: str, value: Any) -> Any:
        """The value in the form in which `Settings` holds it."""
        is_many = isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)
        if self.kind is dict:
            return (
                dict(value)
                if isinstance(value, Mapping)
                else _pairs(name, value if is_many else [value])
            )
        if self.repeated:
            return tuple(self._check_one(name, one) for one in (value if is_many else [value]))
        return self._check_one(name, value)

    def _check_one(self, name: str, value: Any) -> Any:
        accepted, description = _KINDS[self.kind]
        is_right = isinstance(value, accepted) and isinstance(value, bool) == (self.kind is bool)
        if not is_right or (self.kind in (Path, Location) and value == ""):
            raise UsageError(f"{flag(name)} takes {description}, not {value!r}.")
        if self.kind is str and value.encode(errors="replace").decode() != value:
            raise UsageError(f"{flag(name)} is not valid UTF-8.")
        if self.bounds and not self.bounds[0] <= value <= self.bounds[1]:
            low, high = self.bounds
            raise UsageError(f"{flag(name)} must be from {low:,} to {high:,}, not {value:,}.")
        if self.choices and value not in self.choices:
            known = ", ".join(self.choices)
            raise UsageError(
                f"{flag(name)} takes {known}, not {value!r}{suggest(value, self.choices)}"
            )
        if self.kind is Location:
            return os.path.expanduser(value)
        return local_path(name, value) if self.kind is Path else self.kind(value)


def local_path(name: str, value: str | os.PathLike[str]) -> Path:
    """A URL is refused without being shown, since it may hold credentials."""
    if re.match(r"\s*[a-z][a-z0-9+.-]+:/", os.fspath(value), re.IGNORECASE):
        raise UsageError(f"{flag(name)} takes a path, not a URL; download the file first.")
    return Path(os.path.expanduser(value))


def _pairs(name: str, items: Iterable[object]) -> dict[str, Any]:
    """A key that is given again has the list of its values."""
    pairs: dict[str, list[str]] = {}
    for item in items:
        key, equals, value = str(item).partition("=")
        if not equals:
            raise UsageError(f"{flag(name)} takes KEY=VALUE, and one has no `=`.")
        pairs.setdefault(key, []).append(value)
    return {key: values if values[1:] else values[0] for key, values in pairs.items()}


def declarer(group: str, commands: Collection[str], **usual: Any) -> Callable[..., Any]:
    """A function that declares the options of one group, as fields of a dataclass."""

    def declare(
        kind: type, metavar: str | None, help: str, default: Any = None, **more: Any
    ) -> Any:
        more = {"commands": commands, **usual, **more}
        option = Option(kind, metavar, help, group, **more)
        return field(default=default, metadata={"option": option})

    return declare


def flag(name: str) -> str:
    """How an option is spelled on the command line."""
    return {"inputs": "INPUT", "texts": "TEXT"}.get(name) or "--" + name.replace("_", "-")
