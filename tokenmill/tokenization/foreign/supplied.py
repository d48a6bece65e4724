"""What a user says of a tokenizer whose file leaves it out."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import count
from typing import Self

from tokenmill.errors import TokenmillError, UsageError
from tokenmill.settings.option import flag
from tokenmill.settings.options import FILE_OPTIONS, MAX_VOCAB_SIZE, Settings
from tokenmill.tokenization.spec.roles import reserved_tokens

_NUMBERED = re.compile(r"(?s)(.+)=([0-9]{1,8})")
_WIDEST_GAP = 2000
"""Published vocabularies leave a few ids free before their special tokens, but not so many."""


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

    def allow(self, subject: str, *names: str) -> None:
        """Refuse the other options, which the subject's file settles for itself."""
        for name in FILE_OPTIONS:
            if getattr(self, name) is not None and name not in (*names, *self.optional):
                raise UsageError(f"{subject}, so {flag(name)} means nothing; leave it out.")

    def special_ids(self, name: str, known: Mapping[str, int]) -> dict[str, int]:
        """Each special token's id: the one that it names or has, or else the lowest free one."""
        listed = self.special_tokens or ()
        ids = {found[1]: int(found[2]) for found in map(_NUMBERED.fullmatch, listed) if found}
        ids |= {token: known[token] for token in listed if token in known}
        taken = {*known.values(), *ids.values()}
        if len(taken) < len({*known, *ids}) or not 0 <= min(taken) <= max(taken) < MAX_VOCAB_SIZE:
            raise TokenmillError(f"{name}: each token needs an id of its own; is it cut short?")
        if (gap := max(taken) + 1 - len(taken)) > _WIDEST_GAP:
            raise TokenmillError(f"{name}: {gap:,} of its ids have no token; is it cut short?")
        others = [token for token in listed if not (_NUMBERED.fullmatch(token) or token in ids)]
        others += reserved_tokens(self.reserved_tokens, {*known, *ids, *others})
        free = (number for number in count() if number not in taken)
        return ids | dict(zip(dict.fromkeys(others), free, strict=False))
