"""SentencePiece's BPE, as in Llama 2. Word counts give the same pieces as the text would."""

import re
from dataclasses import dataclass
from typing import ClassVar

from tokenmill.models.sentencepiece_model import SentencePieceModel


@dataclass(frozen=True, kw_only=True)
class SentencePieceBpe(SentencePieceModel):
    """`--model sentencepiece-bpe`."""

    MODEL_TYPE: ClassVar = "bpe"
    LONGEST_WORD: ClassVar = 1 << 15  # The library numbers positions in 16 bits.
    memory = 100, 40

    vocab_size: int = 32_000

    def _progress(self, line: str) -> int | None:
        merged = re.search(r"Merged: freq=\d+ merges=(\d+)", line)
        return int(merged[1]) if merged else None
