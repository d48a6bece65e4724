"""SentencePiece's Unigram, as in T5.

It starts from many seed pieces, and drops the least useful until few enough are left. The library
would write the counts out as text again to find its seeds, so they are found here.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from tokenmill.counts.counting import divide_counts
from tokenmill.counts.word_counts import Units, WordCounts
from tokenmill.kernels.ragged import Array
from tokenmill.models.base import Advance, Trained
from tokenmill.models.sentencepiece_input import write_tsv
from tokenmill.models.sentencepiece_model import SentencePieceModel
from tokenmill.models.unigram_seeds import find_seeds

_LONGEST_PIECE = 16
_SHRINKING_FACTOR = 0.55
"""The share of pieces that each round keeps. The library's 0.75 takes nearly twice as long."""


@dataclass(frozen=True, kw_only=True)
class Unigram(SentencePieceModel):
    """`--model unigram`."""

    MODEL_TYPE: ClassVar = "unigram"
    LONGEST_WORD: ClassVar = 1024  # The time for a word grows as the square of its length.
    memory = 100, 85

    vocab_size: int = 8000
    seed_sentencepiece_size: int = 1_000_000

    def _options(self) -> dict[str, Any]:
        return {"shrinking_factor": _SHRINKING_FACTOR} | super()._options()

    def train_weighted(
        self, words: Sequence[WordCounts], pairs: Array, advance: Advance, units: Units
    ) -> Trained:
        # The library's thresholds are absolute, so a word that occurs once must count at most once.
        return self.train([divide_counts(part, units.heaviest) for part in words], pairs, advance)

    def _prepare(self, words: WordCounts, folder: Path) -> dict[str, Any]:
        # The library has thresholds in absolute counts, so a common factor would change the result.
        words = WordCounts(words.words, words.counts // max(np.gcd.reduce(words.counts), 1))
        longest = str(self._options().get("max_sentencepiece_length", _LONGEST_PIECE))
        limit = int(longest) if longest.isdecimal() else _LONGEST_PIECE
        write_tsv(find_seeds(words, self.seed_sentencepiece_size, limit), folder / "seeds.tsv")
        return super()._prepare(words, folder) | {
            "seed_sentencepieces_file": "seeds.tsv",
            "seed_sentencepiece_size": self.seed_sentencepiece_size,
        }

    def _progress(self, line: str) -> int | None:
        """Each round drops a fixed share of the pieces, so time follows the logarithm."""
        left = re.search(r"EM sub_iter=\d+ size=(\d+)", line)
        if not left:
            return None
        most = max(self.seed_sentencepiece_size, 2 * self.vocab_size)
        share = math.log(most / max(int(left[1]), 1)) / math.log(most / self.vocab_size)
        return int(self.vocab_size * min(max(share, 0), 1))
