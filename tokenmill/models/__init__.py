"""The kinds of tokenizer that can be trained, one to a file."""

from dataclasses import fields
from pkgutil import resolve_name

from tokenmill.errors import UsageError
from tokenmill.models.base import Model
from tokenmill.models.byte_bpe import ByteBpe
from tokenmill.options import MODELS, OPTIONS, Settings, flag

__all__ = ["ByteBpe", "Model", "model_of"]


def model_of(settings: Settings) -> Model:
    """The model that the settings name, with those of its options that they give."""
    kind: type[Model] = resolve_name(MODELS[settings.model])
    given = {
        name: value
        for name, option in OPTIONS.items()
        if option.of_model and (value := getattr(settings, name)) is not None
    }
    if foreign := sorted(given.keys() - {field.name for field in fields(kind)}):
        raise UsageError(f"{flag(foreign[0])} is not an option of --model {settings.model}.")
    return kind(**given)
