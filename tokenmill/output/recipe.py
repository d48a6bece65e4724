"""A recipe: the settings that shape an output, which its manifest records and updates repeat."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import takewhile
from typing import Any

import msgspec

from tokenmill.corpus.files import InputFile
from tokenmill.errors import TokenmillError
from tokenmill.manifest import Manifest
from tokenmill.manifest.paths import with_prefixes
from tokenmill.settings.option import Location, flag
from tokenmill.settings.options import DEFAULT_MODEL, FILE_OPTIONS, OPTIONS, Settings
from tokenmill.storage import is_url, place_of

INPUT_OPTIONS = ("inputs", "validation_inputs")
_FORMER_DEFAULTS: dict[str, object] = {
    "normalization_rule_name": "nmt_nfkc_cf",
    "document": "line",
    "limit_alphabet": 1000,
}
"""The defaults of rules 1 that have changed since."""
_FORMERLY_IGNORED: dict[str, dict[str, Any]] = {
    "count": {"user_defined_symbols": None},
    "train": {"parse_special_tokens": False},
}
"""What a config file could hold under rules 1, to no effect on these commands."""
_KNOWN_BY_CHECKSUM = {
    "tokenizer": "tokenizer_sha256",
    "extend": "base_sha256",
    "like": "base_sha256",
    "vocab": "base_sha256",
    "chat_template": "chat_template_sha256",
}
_LONGEST_SHOWN = 120


@dataclass(frozen=True)
class Recipe:
    command: Any
    rules: int
    settings: dict[str, Any]
    """Options by name, as JSON holds them, with absolute paths and no credentials."""

    @classmethod
    def of(
        cls, command: str, settings: Settings, model: Any = None, **more: str | None
    ) -> "Recipe":
        """A job's recipe, with the model's defaults filled in. `more` identifies other inputs."""
        chosen = vars(settings) | (asdict(model) if model else {})
        chosen["model"] = settings.model or DEFAULT_MODEL
        if not model:  # What these options say of a tokenizer is in its checksum.
            chosen |= dict.fromkeys(FILE_OPTIONS)
        found = {}
        for name, option in OPTIONS.items():
            value = chosen[name]
            if command in option.commands and option.shapes_output and value not in (None, ()):
                if option.kind is Location:
                    value = list(map(_located, value)) if option.repeated else _tokenizer(value)
                found[name] = value
        more |= {"base_sha256": model.base.sha256} if model and model.base else {}
        more |= {"chat_template_sha256": model.chat_sha256} if "chat_template" in found else {}
        found |= {name: value for name, value in more.items() if value}
        return cls(command, settings.rules, json.loads(json.dumps(found, default=str)))

    @property
    def subject(self) -> str:
        """The input, for a message."""
        given = self.settings
        names = given.get("inputs") or given.get("counts") or [given.get("dataset", "The dataset")]
        return f"{names[0]}{' and the other inputs' if names[1:] else ''}"

    def check_same(self, earlier: Manifest, folder: object, ignored: Sequence[str] = ()) -> None:
        """Refuse to update an output that has other settings, and name each difference."""
        was, now = earlier.settings, self.settings
        differences = [
            f"{flag(name) if name in OPTIONS else name} {_change(name, was, now)}"
            for name in {**was, **now}
            if name not in ignored and _value(name, was) != _value(name, now)
        ]
        if earlier.command != self.command:
            differences = [f"it was written by `{earlier.command}`, not `{self.command}`"]
        if differences:
            raise TokenmillError(
                f"{folder} holds an output with other settings: {'; '.join(differences)}. "
                "Add --overwrite to replace it, or choose another --output."
            )


def settings_for_update(settings: Settings, earlier: Manifest) -> Settings:
    """An output keeps the rules and the defaults that it was made with."""
    former = _FORMER_DEFAULTS if earlier.rules == 1 else {}
    kept: dict[str, Any] = {
        name: value
        for name, value in former.items()
        if earlier.settings.get(name) == value and getattr(settings, name) is None
    }
    kept |= _FORMERLY_IGNORED.get(earlier.command, {}) if former else {}
    return replace(settings, rules=earlier.rules, **kept)


def follow_moved_inputs(earlier: Manifest, recipe: Recipe, files: Sequence[InputFile]) -> Manifest:
    """Rename an output's inputs if they have moved, as to another mount point.

    An input has moved if only the folders that it starts with differ, and one of its files is in
    the new place with its old size and version.
    """
    present = {file.identity[:3] for file in files}
    settings, moves = dict(earlier.settings), list[tuple[str, str]]()
    for option in INPUT_OPTIONS:
        was, now = settings.get(option, []), recipe.settings.get(option, [])
        if was != now and len(was) == len(now):
            pairs = [
                _differing_starts(old, new) for old, new in zip(was, now, strict=True) if old != new
            ]
            if all(_is_move(pair, earlier, present) for pair in pairs):
                settings[option], moves = now, moves + pairs
    moved = earlier.with_input_names(with_prefixes(sorted(moves, reverse=True)))
    return msgspec.structs.replace(moved, settings=settings)


def _differing_starts(old: str, new: str) -> tuple[str, str]:
    """Two inputs, each without the glob at its end if they share that."""
    parts = old.split("/"), new.split("/")
    shared = takewhile(lambda pair: pair[0] == pair[1], zip(*map(reversed, parts), strict=False))
    globs = [n for n, (part, _) in enumerate(shared, 1) if re.search(r"[*?[]", part)]
    first, second = ("/".join(each[: len(each) - max(globs, default=0)]) for each in parts)
    return first, second


def _is_move(starts: tuple[str, str], earlier: Manifest, present: set[tuple[object, ...]]) -> bool:
    rename = with_prefixes([starts])
    return any(
        (name := rename(each.path)) != each.path and (name, each.bytes, each.version) in present
        for each in earlier.inputs
    )


def _located(name: str) -> str:
    return name if name.startswith("hf://") else str(place_of(name))


def _tokenizer(name: str) -> str:
    return _located(name) if is_url(name) or os.path.exists(name) else name


def _value(name: str, settings: Mapping[str, Any]) -> Any:
    """The value that an update must repeat. For a tokenizer, that is its checksum, not its path."""
    return settings.get(_KNOWN_BY_CHECKSUM.get(name, name), getattr(Settings, name, None))


def _change(name: str, was: Mapping[str, Any], now: Mapping[str, Any]) -> str:
    if was.get(name) == now.get(name):  # It is known by a checksum.
        return "has other content now, or is read with other options"
    return f"was {_shown(name, was)} and is now {_shown(name, now)}"


def _shown(name: str, settings: Mapping[str, Any]) -> str:
    text = json.dumps(settings[name], ensure_ascii=False) if name in settings else "not set"
    return text if len(text) <= _LONGEST_SHOWN else f"{text[:40]} … {text[-70:]}"
