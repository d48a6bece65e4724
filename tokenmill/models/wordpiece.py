"""WordPiece, as in BERT. It trains as BPE does, keeps the vocabulary and drops the merges."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from tokenmill.counts.word_counts import WordCounts
from tokenmill.errors import TokenmillError
from tokenmill.kernels.ragged import Array
from tokenmill.models import characters
from tokenmill.models.base import MOST_UNKNOWN, Advance, Trained
from tokenmill.models.bpe import Bpe
from tokenmill.tokenization.spec.reference import Spec
from tokenmill.tokenization.spec.vocab_files import Merges

_WORD_LIMITS = (100, 1000)
"""A longer word is unknown. The first is BERT's; past the last, `tokenizers` takes too long."""


@dataclass(frozen=True, kw_only=True)
class WordPiece(Bpe):
    """`--model wordpiece`."""

    ORDINARY_TOKENS: ClassVar = r"(?s).|[^\W_]+"

    min_frequency: int = 0

    def train(self, words: Sequence[WordCounts], pairs: Array, advance: Advance) -> Trained:
        limit = self._word_limit(words)
        return self.from_vocab(*self.learn(words, pairs, advance), max_input_chars_per_word=limit)

    def _word_limit(self, words: Sequence[WordCounts]) -> int:
        """The lowest limit that loses under half of `MOST_UNKNOWN`; the alphabet has the rest."""
        by_limit = np.zeros(len(_WORD_LIMITS) + 1)
        for table in words:
            lengths = np.diff(characters.any_character().spell(table.words).offsets)
            bins = np.searchsorted(_WORD_LIMITS, lengths)
            by_limit += np.bincount(bins, table.counts * lengths, len(by_limit))
        for number, limit in enumerate(_WORD_LIMITS, 1):
            if (share := by_limit[number:].sum() / by_limit.sum()) < MOST_UNKNOWN / 2:
                return limit
        if self.limit_alphabet is None:
            raise TokenmillError(
                f"{share:.2%} of the text is in words of over {limit:,} characters, which "
                "WordPiece leaves unknown. Use --model bpe, or set --limit-alphabet to accept that."
            )
        return limit

    def _model(self, vocab: dict[str, int], merges: Merges) -> tuple[Spec, dict[str, bytes]]:
        lines = "".join(f"{token}\n" for token in sorted(vocab, key=vocab.__getitem__))
        model = {"type": "WordPiece", "max_input_chars_per_word": _WORD_LIMITS[0], "vocab": vocab}
        return model, {"vocab.txt": lines.encode()}
