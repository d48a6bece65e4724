"""The ids that go around each text."""

from dataclasses import dataclass, fields, replace
from typing import Self

from tokenmill.errors import UsageError
from tokenmill.settings.options import Settings
from tokenmill.tokenization.encoding.backend import Backend


@dataclass(frozen=True, kw_only=True)
class RowOptions:
    """How rows differ from what the saved tokenizer gives. Each field is an option."""

    template: bool = True
    add_bos: bool | None = None
    add_eos: bool | None = None
    bos_token: str | None = None
    eos_token: str | None = None
    parse_special_tokens: bool = False

    @classmethod
    def of(cls, settings: Settings) -> Self:
        options = cls(**{each.name: getattr(settings, each.name) for each in fields(cls)})
        return replace(options, add_eos=True) if settings.ends_in_eos else options


def ends_of(backend: Backend, options: RowOptions) -> tuple[list[int], list[int]]:
    """The ids before and after each text. A BOS or EOS that is asked for is there exactly once."""
    before, after = backend.template if options.template else ([], [])
    if (bos := _id(backend, "bos", options.bos_token, options.add_bos)) is not None:
        before = [bos] * bool(options.add_bos) + [each for each in before if each != bos]
    if (eos := _id(backend, "eos", options.eos_token, options.add_eos)) is not None:
        after = [each for each in after if each != eos] + [eos] * bool(options.add_eos)
    return list(before), list(after)


def _id(backend: Backend, role: str, token: str | None, wanted: bool | None) -> int | None:
    if wanted is None:
        return None
    number = backend.id_of(token) if token else backend.special_tokens.get(role, ("", None))[1]
    if number is None and wanted:
        cause = f"token {token!r}" if token else f"{role.upper()} token"
        raise UsageError(f"The tokenizer has no {cause}; name one that it has with --{role}-token.")
    return number
