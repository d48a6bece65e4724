"""Special tokens, and the roles that they play."""

import re
from dataclasses import dataclass
from typing import ClassVar

from tokenmill.errors import UsageError
from tokenmill.models.base import Model
from tokenmill.tokenization.spec import components
from tokenmill.tokenization.spec.reference import Spec
from tokenmill.tokenization.spec.roles import GPT2_EOS, USUAL_SPELLINGS, usual_tokens


@dataclass(frozen=True, kw_only=True)
class WithSpecialTokens(Model):
    """A model whose vocabulary starts with special tokens."""

    DEFAULT_ROLES: ClassVar[dict[str, str]]
    """In order of id."""
    DEFAULT_TEMPLATE: ClassVar[tuple[str, ...]] = ("bos", "eos")
    NEEDS_UNKNOWN: ClassVar[bool] = True
    ORDINARY_TOKENS: ClassVar[str | None] = "(?s)."
    """A pattern of spellings that text gives anyway, so that a special token cannot have one."""

    special_tokens: tuple[str, ...] | None = None
    bos_token: str | None = None
    eos_token: str | None = None
    pad_token: str | None = None
    unk_token: str | None = None
    mask_token: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if "" in (self.special_tokens or ()):
            raise UsageError("--special-tokens cannot hold an empty one.")
        if self.NEEDS_UNKNOWN and "unk" not in self.roles:
            raise UsageError("This model needs an --unk-token.")

    def check_trainable(self) -> None:
        super().check_trainable()
        if self.rules == 1 or self.ORDINARY_TOKENS is None:
            return
        for token in self.all_special_tokens:
            if re.fullmatch(self.ORDINARY_TOKENS, token):
                raise UsageError(
                    f"The special token {token!r} is spelled as an ordinary token is, so text "
                    f"would get its id; choose a spelling such as '<{token}>'."
                )

    @property
    def roles(self) -> dict[str, str]:
        names = dict.fromkeys([*self.DEFAULT_ROLES, *USUAL_SPELLINGS])
        named = {role: getattr(self, f"{role}_token") for role in names}
        roles = {
            role: self._default(role) if each is None else each for role, each in named.items()
        }
        return {role: token for role, token in roles.items() if token}

    @property
    def all_special_tokens(self) -> list[str]:
        """In order of id."""
        return list(dict.fromkeys([*(self.special_tokens or ()), *self.roles.values()]))

    @property
    def template(self) -> dict[str, list[str]]:
        """The `bos` and the `eos` that the saved tokenizer puts around a text, if it does."""
        asked = {"bos": self.add_bos, "eos": self.add_eos}
        used = (
            role
            for role, add in asked.items()
            if add or (add is None and role in self.DEFAULT_TEMPLATE)
        )
        return {role: [self.roles[role]] for role in used if role in self.roles}

    def _default(self, role: str) -> str:
        """The token for a role that no option names: one with a usual spelling, if any."""
        default, listed = self.DEFAULT_ROLES.get(role, ""), self.special_tokens
        if listed is None or default in listed:
            return default
        usual = usual_tokens(role, listed) if self.rules > 1 else []
        usual = [token for token in usual if (role, token) != ("bos", GPT2_EOS)]
        return next(iter(usual), default if role == "unk" and self.NEEDS_UNKNOWN else "")

    def _with_special_tokens(self, vocab: dict[str, int]) -> dict[str, int]:
        """The vocabulary, followed by the special tokens that it lacks."""
        missing = [token for token in self.all_special_tokens if token not in vocab]
        if not missing:
            return vocab
        first = max(vocab.values(), default=-1) + 1
        return vocab | {token: number for number, token in enumerate(missing, first)}

    def _added_tokens(self, vocab: dict[str, int]) -> list[Spec]:
        # A mask stands for a word together with the space before it.
        mask = self.roles.get("mask")
        tokens = self.all_special_tokens
        return [components.added_token(each, vocab[each], lstrip=each == mask) for each in tokens]
