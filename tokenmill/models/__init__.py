"""The kinds of tokenizer that can be trained, one to a file."""

from collections.abc import Mapping
from dataclasses import fields
from pkgutil import resolve_name
from typing import Any

from tokenmill.errors import UsageError, suggest
from tokenmill.models.base import Model
from tokenmill.models.extended import ExtendedBpe
from tokenmill.settings.option import flag
from tokenmill.settings.options import DEFAULT_MODEL, MODELS, OPTIONS, Settings

__all__ = ["Model", "make_model", "model_of"]


def make_model(name: str = DEFAULT_MODEL, /, **options: Any) -> Model:
    """A model by its name, with its options checked: `make_model("wordpiece", lowercase=True)`."""
    OPTIONS["model"].check("model", name)
    given: Mapping[str, Any] = {key: value for key, value in options.items() if value is not None}
    if "extend" in given and name != DEFAULT_MODEL:
        raise UsageError("--extend takes the model from its tokenizer, so leave out --model.")
    kind: type[Model] = ExtendedBpe if "extend" in given else resolve_name(MODELS[name])
    known = [field.name for field in fields(kind)]
    for key in sorted(given.keys() - known):
        if key not in OPTIONS:
            raise UsageError(f"There is no option {key!r}{suggest(key, known)}")
        owner = "--extend" if "extend" in given else f"--model {name}"
        raise UsageError(f"{flag(key)} is not an option of {owner}.")
    return kind(**given)


def model_of(settings: Settings) -> Model:
    options = {name: getattr(settings, name) for name, option in OPTIONS.items() if option.of_model}
    return make_model(settings.model or DEFAULT_MODEL, rules=settings.rules, **options)
