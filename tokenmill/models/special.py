"""Special tokens, and the roles that they play."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar

from tokenmill.errors import UsageError
from tokenmill.models.base import Model, Trained
from tokenmill.tokenization import assembly
from tokenmill.tokenization.spec import components
from tokenmill.tokenization.spec.folder import Saved
from tokenmill.tokenization.spec.reference import Spec
from tokenmill.tokenization.spec.roles import GPT2_EOS, USUAL_SPELLINGS, usual_tokens
from tokenmill.tokenization.spec.vocab_files import size_of
from tokenmill.tokenization.words.added_tokens import AddedToken, added_tokens_of


@dataclass(frozen=True, kw_only=True)
class WithSpecialTokens(Model):
    """A model whose vocabulary starts with special tokens."""

    DEFAULT_ROLES: ClassVar[dict[str, str]]
    """In order of id."""
    DEFAULT_TEMPLATE: ClassVar[tuple[str, ...]] = ("bos", "eos")
    NEEDS_UNKNOWN: ClassVar[bool] = True
    ORDINARY_TOKENS: ClassVar[str | None] = "(?s)."
    """A pattern of spellings that text gives anyway, so that a special token cannot have one."""

    bos_token: str | None = None
    eos_token: str | None = None
    pad_token: str | None = None
    unk_token: str | None = None
    mask_token: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.NEEDS_UNKNOWN and "unk" not in self.roles:
            raise UsageError("This model needs an --unk-token.")

    def check_trainable(self) -> None:
        self.check_spellings(self.all_special_tokens if self.rules > 1 else [])
        super().check_trainable()

    def check_spellings(self, special: Iterable[str]) -> None:
        for token in special:
            if self.ORDINARY_TOKENS and re.fullmatch(self.ORDINARY_TOKENS, token):
                raise UsageError(
                    f"The token {token!r} is spelled as an ordinary token is, so text "
                    "would get its id; choose a spelling such as '<|section|>'."
                )

    @property
    def roles(self) -> dict[str, str]:
        names = dict.fromkeys([*self.DEFAULT_ROLES, *USUAL_SPELLINGS])
        return {role: token for role in names if (token := self._token_for(role))}

    @property
    def all_special_tokens(self) -> list[str]:
        """In order of id."""
        return [token["content"] for token in self._fixed() if token["special"]]

    @property
    def fixed_tokens(self) -> list[str]:
        """The special tokens and then the added ones, which start the vocabulary."""
        return [token["content"] for token in self._fixed()]

    @property
    def added(self) -> tuple[AddedToken, ...]:
        """For the word rule."""
        return added_tokens_of(self._fixed(), self.parse_special_tokens)

    @property
    def template(self) -> dict[str, list[str]]:
        """The `bos` and the `eos` that the saved tokenizer puts around a text, if it does."""
        asked = {"bos": self.add_bos, "eos": self.add_eos}
        usual = set(self.DEFAULT_TEMPLATE) - ({"eos"} if self.is_decoder else set())
        used = (role for role, add in asked.items() if (role in usual if add is None else add))
        return {role: [self.roles[role]] for role in used if role in self.roles}

    def _token_for(self, role: str) -> str:
        """The token that an option names, or else one with a usual spelling. Empty for none."""
        if (named := getattr(self, f"{role}_token")) is not None:
            return str(named)
        default, listed = self.DEFAULT_ROLES.get(role, ""), self.special_tokens
        if listed is None or default in listed:
            return default
        usual = usual_tokens(role, listed) if self.rules > 1 else []
        usual = [token for token in usual if (role, token) != ("bos", GPT2_EOS)]
        return next(iter(usual), default if role == "unk" and self.NEEDS_UNKNOWN else "")

    def _fixed(self) -> list[Spec]:
        named = dict.fromkeys([*(self.special_tokens or ()), *self.roles.values()])
        # A mask stands for a word together with the space before it.
        mask = self.roles.get("mask")
        tokens = [components.added_token(token, 0, lstrip=token == mask) for token in named]
        return tokens + self.new_tokens(named)

    def _assemble(self, model: Spec, companions: dict[str, bytes], **parts: Any) -> Trained:
        """The tokenizer's files. `parts` add to, or replace, the usual arguments of `assemble`."""
        vocab = model["vocab"]
        added = [token | {"id": vocab[token["content"]]} for token in self._fixed()]
        usual = {"post_processor": components.template(vocab, **self.template), "roles": self.roles}
        parts = usual | parts
        files = assembly.assemble(rule=self.word_rule, model=model, added_tokens=added, **parts)
        return Trained(Saved(files | companions), size_of(vocab))
