"""A token for each character."""

import string
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from tokenmill.counts.word_counts import WordCounts
from tokenmill.errors import UsageError
from tokenmill.kernels.ragged import Array
from tokenmill.models.base import Advance, Trained
from tokenmill.models.word import Word
from tokenmill.tokenization.spec import components
from tokenmill.tokenization.spec.folder import Saved
from tokenmill.tokenization.spec.vocab_files import numbered, read_vocab
from tokenmill.tokenization.words import WordRule

_LATIN = (
    f"\n !\"&'()*,-.{string.digits}:;?{string.ascii_uppercase}[]`{string.ascii_lowercase}"
    "£°ßàâèéêîñôöûü"
)


@dataclass(frozen=True, kw_only=True)
class Char(Word):
    """`--model char`."""

    DEFAULT_TEMPLATE: ClassVar = ("eos",)
    PARTS: ClassVar = {
        "decoders": ({"type": "Fuse"},),
        "model_input_names": ["input_ids", "token_type_ids", "attention_mask"],
    }

    vocab: Path | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.ready_made() and self.vocab_size:
            raise UsageError("--vocab gives the whole vocabulary, so leave out --vocab-size.")

    @property
    def word_rule(self) -> WordRule:
        return WordRule((), (components.CHARACTERS,), added=self.added)

    @property
    def base(self) -> Saved | None:
        return given.saved if (given := self.ready_made()) else None

    def ready_made(self) -> Trained | None:
        if self.vocab is None:
            return None
        is_latin = self.vocab == Path("latin")
        return self.from_vocab(numbered(_LATIN) if is_latin else read_vocab(self.vocab), [])

    def train(self, words: Sequence[WordCounts], pairs: Array, advance: Advance) -> Trained:
        return self.ready_made() or super().train(words, pairs, advance)
