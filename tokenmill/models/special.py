"""Special tokens, and the roles that they play."""

from dataclasses import dataclass
from typing import ClassVar

from tokenmill.errors import UsageError
from tokenmill.models.base import Model
from tokenmill.tokenization import assembly
from tokenmill.tokenization.spec.reference import Spec


@dataclass(frozen=True, kw_only=True)
class WithSpecialTokens(Model):
    """A model whose vocabulary starts with special tokens."""

    DEFAULT_ROLES: ClassVar[dict[str, str]]
    """In order of id."""
    DEFAULT_TEMPLATE: ClassVar[tuple[str, ...]] = ("bos", "eos")
    NEEDS_UNKNOWN: ClassVar[bool] = True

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

    @property
    def roles(self) -> dict[str, str]:
        """Given a list of special tokens, a default that is not on it has no role."""
        listed = self.special_tokens
        roles = {
            role: token if listed is None or token in listed or self._needs(role) else ""
            for role, token in self.DEFAULT_ROLES.items()
        }
        for role in ("bos", "eos", "pad", "unk", "mask"):
            if (token := getattr(self, f"{role}_token")) is not None:
                roles[role] = token
        return {role: token for role, token in roles.items() if token}

    @property
    def all_special_tokens(self) -> list[str]:
        """In order of id."""
        return list(dict.fromkeys([*(self.special_tokens or ()), *self.roles.values()]))

    @property
    def template(self) -> dict[str, str]:
        """The `bos` and the `eos` that go around a text, if they do."""
        asked = {"bos": self.add_bos, "eos": self.add_eos}
        used = (
            role
            for role, add in asked.items()
            if add or (add is None and role in self.DEFAULT_TEMPLATE)
        )
        return {role: self.roles[role] for role in used if role in self.roles}

    def _needs(self, role: str) -> bool:
        return role == "unk" and self.NEEDS_UNKNOWN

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
        return [assembly.added_token(each, vocab[each], lstrip=each == mask) for each in tokens]
