"""The kinds of tokenizer that can be trained, one to a file."""

from dataclasses import fields
from pkgutil import resolve_name
from typing import Any

from tokenmill.errors import UsageError, suggest
from tokenmill.models.base import Model
from tokenmill.models.presets import with_preset
from tokenmill.settings.option import flag
from tokenmill.settings.options import DEFAULT_MODEL, MODELS, OPTIONS, Settings

__all__ = ["Model", "make_model", "model_of"]

_DERIVED = {"extend": "tokenmill.models.extended:ExtendedBpe", "like": "tokenmill.models.like:Like"}


def make_model(name: str = DEFAULT_MODEL, /, **options: Any) -> Model:
    """A model by its name, with its options checked: `make_model("wordpiece", lowercase=True)`."""
    OPTIONS["model"].check("model", name)
    given = {key: value for key, value in options.items() if value is not None}
    owner, where = f"--model {name}", MODELS[name]
    for key in sorted(given.keys() & _DERIVED):
        if name != DEFAULT_MODEL:
            raise UsageError(
                f"{flag(key)} takes the model from its tokenizer, so leave out --model."
            )
        owner, where = flag(key), _DERIVED[key]
    kind: type[Model] = resolve_name(where)
    known = [field.name for field in fields(kind)]
    if "preset" in given and where == MODELS[name]:
        given = with_preset(given.pop("preset"), given, known)
    for key in sorted(given.keys() - known):
        if key not in OPTIONS:
            raise UsageError(f"There is no option {key!r}{suggest(key, known)}")
        hint = "; see --added-tokens" if key == "user_defined_symbols" else ""
        raise UsageError(f"{flag(key)} is not an option of {owner}{hint}.")
    return kind(**given)


def model_of(settings: Settings) -> Model:
    options = {name: getattr(settings, name) for name, option in OPTIONS.items() if option.of_model}
    return make_model(settings.model or DEFAULT_MODEL, rules=settings.rules, **options)
