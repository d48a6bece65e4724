"""What every model has."""

import copy
import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, fields
from itertools import filterfalse
from pathlib import Path
from typing import ClassVar, NamedTuple

from tokenmill.counts.word_counts import Units, WordCounts
from tokenmill.errors import UsageError
from tokenmill.kernels.lattice import sum_pairs
from tokenmill.kernels.ragged import Array
from tokenmill.models import chat
from tokenmill.models.tiktoken_files import tiktoken_files
from tokenmill.settings.option import flag
from tokenmill.settings.options import OPTIONS, RULES
from tokenmill.tokenization.encoding.json_backend import JsonBackend
from tokenmill.tokenization.spec import components
from tokenmill.tokenization.spec.byte_level import decodes_to_itself
from tokenmill.tokenization.spec.folder import CONFIG, ROWS_END_IN_EOS, Saved, as_json
from tokenmill.tokenization.spec.reference import Spec
from tokenmill.tokenization.spec.roles import reserved_tokens
from tokenmill.tokenization.spec.vocab_files import Merges
from tokenmill.tokenization.words import WordRule

Advance = Callable[[int], object]
"""Called with how far training has come, out of the size of the vocabulary."""
MOST_UNKNOWN = 0.001
"""By default, a tokenizer leaves less than this share of its own corpus unknown."""


class Trained(NamedTuple):
    saved: Saved
    vocab_size: int


@dataclass(frozen=True, kw_only=True)
class Model(ABC):
    """A kind of tokenizer. Its fields are its options, with its defaults."""

    SAVES_ITS_WORD_RULE: ClassVar[bool] = True
    """Whether the saved tokenizer finds the very words that were counted."""

    vocab_size: int | None = None
    add_bos: bool | None = None
    add_eos: bool | None = None
    special_tokens: tuple[str, ...] | None = None
    reserved_tokens: int | None = None
    added_tokens: tuple[str, ...] | None = None
    parse_special_tokens: bool = False
    chat_template: Path | None = None
    is_decoder: bool = False
    """Whether rows end in EOS while the template does not, whatever the other roles are."""
    rules: int = RULES
    """As in `Settings`. An older output's model is not trained again, but must still be built."""

    def __post_init__(self) -> None:
        for field in fields(self):
            if field.name in OPTIONS and (value := getattr(self, field.name)) is not None:
                object.__setattr__(self, field.name, OPTIONS[field.name].check(field.name, value))
        for name in ("special_tokens", "added_tokens"):
            if "" in (getattr(self, name) or ()):
                raise UsageError(f"{flag(name)} cannot hold an empty one.")
        template = chat.read_template(self.chat_template) if self.chat_template else None
        object.__setattr__(self, "_chat", template)

    @property
    @abstractmethod
    def word_rule(self) -> WordRule:
        """The normalizers and pre-tokenizers that find the words to count."""

    @property
    @abstractmethod
    def roles(self) -> dict[str, str]:
        """The special token for each of `bos`, `eos`, `pad`, `unk` and `mask` that there is."""

    @property
    def base(self) -> Saved | None:
        """Any tokenizer or vocabulary that the model builds on."""
        return None

    @property
    def chat_sha256(self) -> str:
        return hashlib.sha256((vars(self)["_chat"] or "").encode()).hexdigest()

    @property
    def memory(self) -> tuple[int, int]:
        """The bytes that training takes for each distinct word, and for each byte of one.

        The figures here are for BPE, whose cells are twice as wide once its ids pass 16 bits.
        """
        return (26, 13) if (self.vocab_size or 0) < 1 << 16 else (30, 17)

    def count_pairs(self, words: WordCounts) -> Array:
        """The pairs of neighbouring symbols in one partition, if training starts from those."""
        return sum_pairs([])

    @abstractmethod
    def train(self, words: Sequence[WordCounts], pairs: Array, advance: Advance) -> Trained:
        """Learn from all the partitions, and the sum of their pairs."""

    def train_weighted(
        self, words: Sequence[WordCounts], pairs: Array, advance: Advance, units: Units
    ) -> Trained:
        """Train on a weighted sum. `min_frequency` counts occurrences in the lightest source."""
        scaled = copy.copy(self)  # Building a model again may read files that only the driver has.
        if least := getattr(self, "min_frequency", 0):
            object.__setattr__(scaled, "min_frequency", min(least * units.lightest, 2**62))
        return scaled.train(words, pairs, advance)

    def finish(self, trained: Trained) -> Trained:
        """Add what any model's folder may have: a chat template, and the files for tiktoken."""
        saved, template = trained.saved, vars(self)["_chat"]
        saved = saved if template is None else chat.with_template(saved, template)
        if self.is_decoder and self.add_eos is None:
            config = saved.json(CONFIG) | {ROWS_END_IN_EOS: True}
            saved = Saved(saved.files | {CONFIG: as_json(config, 2)})
        if self.word_rule.in_bytes:
            backend = JsonBackend(saved, parse_special_tokens=False)
            saved = Saved(saved.files | tiktoken_files(backend))
        return trained._replace(saved=saved)

    def new_tokens(self, known: Collection[str]) -> list[Spec]:
        """The special, reserved and added tokens of the options that are not known, with no ids."""
        for_chat = chat.CHATML_TOKENS if self.chat_template == Path("chatml") else ()
        listed = (*(self.special_tokens or ()), *for_chat)
        special = [token for token in listed if token not in known]
        ordinary = [token for token in self.added_tokens or () if token not in known]
        special += reserved_tokens(self.reserved_tokens, {*known, *special, *ordinary})
        tokens = dict.fromkeys(special, True) | dict.fromkeys(ordinary, False)
        return [components.added_token(token, 0, special=each) for token, each in tokens.items()]

    def check_trainable(self) -> None:
        """Refuse what can be known to fail before the corpus is read."""
        for role in ("bos", "eos"):
            if getattr(self, f"add_{role}") and role not in self.roles:
                raise UsageError(
                    f"The model has no {role.upper()} token; add one with --{role}-token."
                )
        special = [*(self.special_tokens or ()), *self.roles.values()]
        for token in filter(special.__contains__, self.added_tokens or ()):
            raise UsageError(f"{token!r} cannot be both a special and an added token.")
        self._check_decodable("added", self.added_tokens or (), "leave it to be learned")
        if self.rules > 1:  # A base's own special tokens stay as they are.
            given = (self.special_tokens or ()) if self.base else special
            self._check_decodable("special", given, "choose another spelling")

    def ready_made(self) -> Trained | None:
        """The tokenizer, if the options leave nothing to learn."""
        return None

    def from_vocab(self, vocab: dict[str, int], merges: Merges) -> Trained:
        """A tokenizer of this kind, with a vocabulary that is given."""
        raise UsageError("This model cannot be built from a vocabulary; load its files instead.")

    def _check_decodable(self, kind: str, tokens: Iterable[str], way_out: str) -> None:
        for token in filterfalse(decodes_to_itself, tokens):
            if self.word_rule.in_bytes:
                raise UsageError(
                    f"The {kind} token {token!r} would decode as other text, since each of its "
                    f"letters stands for a byte in a byte-level BPE; {way_out}."
                )

    def _require_size(self, least: int, purpose: str) -> None:
        if self.vocab_size is not None and self.vocab_size < least:
            raise UsageError(f"--vocab-size must be at least {least:,}, for {purpose}.")
