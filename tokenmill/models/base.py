"""What every model has."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from pathlib import Path

from tokenmill.counts import WordCounts
from tokenmill.files import write_text
from tokenmill.kernels.ragged import Array
from tokenmill.options import OPTIONS
from tokenmill.splits import Split

Advance = Callable[[int], object]
"""Called with the size of the vocabulary so far."""


@dataclass(frozen=True)
class Trained:
    """A tokenizer's folder, in memory."""

    files: dict[str, str]
    vocab_size: int

    def save(self, folder: Path) -> None:
        for name, content in self.files.items():
            write_text(folder / name, content)


@dataclass(frozen=True, kw_only=True)
class Model(ABC):
    """A kind of tokenizer. Its fields are its options, with its defaults."""

    vocab_size: int

    def __post_init__(self) -> None:
        for field in fields(self):
            checked = OPTIONS[field.name].check(field.name, getattr(self, field.name))
            object.__setattr__(self, field.name, checked)

    @property
    @abstractmethod
    def split(self) -> Split:
        """How it finds the words to count."""

    @abstractmethod
    def count_pairs(self, words: WordCounts) -> Array:
        """The pairs of neighbouring symbols in one partition of the words."""

    @abstractmethod
    def train(self, words: Sequence[WordCounts], pairs: Array, advance: Advance) -> Trained:
        """Learn from all the partitions, and the sum of their pairs."""
