"""The settings that shape an output, which its manifest records and an update must repeat."""

import json
import os
from collections.abc import Mapping
from typing import Any

from tokenmill.errors import TokenmillError
from tokenmill.manifest import Manifest
from tokenmill.settings.option import Location, flag
from tokenmill.settings.options import OPTIONS, Settings
from tokenmill.storage import is_url, place_of

_LONGEST_SHOWN = 120


def recipe_of(command: str, chosen: Mapping[str, Any]) -> dict[str, Any]:
    """Options by name, as JSON holds them, with paths made absolute and no credentials."""
    recipe = {}
    for name, option in OPTIONS.items():
        value = chosen[name]
        if command in option.commands and option.shapes_output and value not in (None, ()):
            if option.kind is Location:
                value = list(map(_located, value)) if option.repeated else _tokenizer(value)
            recipe[name] = value
    return dict(json.loads(json.dumps(recipe, default=str)))


def _located(name: str) -> str:
    return name if name.startswith("hf://") else str(place_of(name))


def _tokenizer(name: str) -> str:
    return _located(name) if is_url(name) or os.path.exists(name) else name


def check_same(
    command: str, recipe: Mapping[str, Any], published: Manifest, folder: object
) -> None:
    """Refuse to update an output with other settings, and name each difference."""
    was = published["settings"]
    differences = [
        f"{flag(name) if name in OPTIONS else name} was {_shown(name, was)} "
        f"and is now {_shown(name, recipe)}"
        for name in {**was, **recipe}
        if _value(name, was) != _value(name, recipe)
    ]
    if published["command"] != command:
        differences = [f"it was written by `{published['command']}`, not `{command}`"]
    if differences:
        raise TokenmillError(
            f"{folder} holds an output with other settings: {'; '.join(differences)}. "
            "Add --overwrite to replace it, or choose another --output."
        )


def _value(name: str, recipe: Mapping[str, Any]) -> Any:
    return recipe.get(name, getattr(Settings, name, None))


def _shown(name: str, recipe: Mapping[str, Any]) -> str:
    text = json.dumps(recipe[name], ensure_ascii=False) if name in recipe else "not set"
    return text if len(text) <= _LONGEST_SHOWN else f"{text[:40]} … {text[-70:]}"
