"""What a user says of a tokenizer whose file leaves it out."""

from dataclasses import dataclass
from typing import Any, Self

from tokenmill.errors import UsageError, suggest
from tokenmill.settings.option import flag
from tokenmill.settings.options import FILE_OPTIONS, OPTIONS, Settings


@dataclass(frozen=True, kw_only=True)
class Supplied:
    """Each field but the last is an option."""

    pattern: str | None = None
    regex: str | None = None
    special_tokens: tuple[str, ...] | None = None
    reserved_tokens: int | None = None
    lowercase: bool | None = None
    strip_accents: bool | None = None
    optional: tuple[str, ...] = ()
    """Those from a config file, which may be there for another command."""

    @classmethod
    def of(cls, settings: Settings) -> Self:
        given = {name: getattr(settings, name) for name in FILE_OPTIONS}
        return cls(**given, optional=settings.from_config)

    @classmethod
    def checked(cls, options: dict[str, Any]) -> Self:
        for name in options.keys() - FILE_OPTIONS:
            raise UsageError(f"There is no option {name!r} here{suggest(name, FILE_OPTIONS)}")
        return cls(**{k: OPTIONS[k].check(k, v) for k, v in options.items() if v is not None})

    def allow(self, subject: str, *names: str) -> None:
        """Refuse the other options, which the subject's file settles for itself."""
        for name in FILE_OPTIONS:
            if getattr(self, name) is not None and name not in (*names, *self.optional):
                raise UsageError(f"{subject}, for which {flag(name)} means nothing; leave it out.")
