"""What every model has."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import ClassVar, NamedTuple

from tokenmill.counts.word_counts import Units, WordCounts
from tokenmill.errors import UsageError
from tokenmill.kernels.lattice import sum_pairs
from tokenmill.kernels.ragged import Array
from tokenmill.settings.options import OPTIONS, RULES
from tokenmill.tokenization.spec.folder import Saved
from tokenmill.tokenization.words import WordRule

Advance = Callable[[int], object]
"""Called with how far training has come, out of the size of the vocabulary."""
Merges = Sequence[tuple[str, str]]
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
    rules: int = RULES
    """As in `Settings`. An older output's model is not trained again, but must still be built."""

    def __post_init__(self) -> None:
        for field in fields(self):
            if field.name in OPTIONS and (value := getattr(self, field.name)) is not None:
                object.__setattr__(self, field.name, OPTIONS[field.name].check(field.name, value))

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

    def check_trainable(self) -> None:
        """Refuse what can be known to fail before the corpus is read."""
        for role in ("bos", "eos"):
            if getattr(self, f"add_{role}") and role not in self.roles:
                raise UsageError(
                    f"The model has no {role.upper()} token; add one with --{role}-token."
                )

    def ready_made(self) -> Trained | None:
        """The tokenizer, if the options leave nothing to learn."""
        return None

    def from_vocab(self, vocab: dict[str, int], merges: Merges) -> Trained:
        """A tokenizer of this kind, with a vocabulary that is given."""
        raise UsageError("This model cannot be built from a vocabulary; load its files instead.")

    def _require_size(self, least: int, purpose: str) -> None:
        if self.vocab_size is not None and self.vocab_size < least:
            raise UsageError(f"--vocab-size must be at least {least:,}, for {purpose}.")
