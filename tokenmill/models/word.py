"""A token for each word. `"Perché l'ho fatto?"` is `Perché`, `l'ho`, `fatto` and `?`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pyarrow.compute as pc

from tokenmill.counts.word_counts import WordCounts
from tokenmill.errors import TokenmillError
from tokenmill.kernels.arrow import numbers_from_arrow, strings_to_arrow
from tokenmill.kernels.ragged import Array, concatenate, take
from tokenmill.kernels.utf8 import texts_of
from tokenmill.models.base import Advance, Trained
from tokenmill.models.special import WithSpecialTokens
from tokenmill.settings.options import MAX_VOCAB_SIZE
from tokenmill.tokenization.spec import components
from tokenmill.tokenization.spec.folder import as_json
from tokenmill.tokenization.spec.vocab_files import Merges, numbered, with_tokens
from tokenmill.tokenization.words import WordRule
from tokenmill.tokenization.words.by_library import rows_matching


@dataclass(frozen=True, kw_only=True)
class Word(WithSpecialTokens):
    """`--model word`."""

    DEFAULT_ROLES: ClassVar = {"pad": "<pad>", "unk": "<unk>", "bos": "<bos>", "eos": "<eos>"}
    DEFAULT_TEMPLATE: ClassVar[tuple[str, ...]] = ()
    ORDINARY_TOKENS: ClassVar = None
    PARTS: ClassVar[dict[str, Any]] = {
        "decoders": (
            # No word has this prefix, so the decoder puts a space before each token.
            {"type": "WordPiece", "prefix": "##", "cleanup": False},
            {"type": "Fuse"},
            components.replace({"Regex": r" (?=[.,!?:;\n])"}, ""),
            components.replace({"String": "\n "}, "\n"),
        )
    }
    """The model's decoders, and any entries for its config."""
    memory = 90, 3

    min_frequency: int = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_size(len(self.fixed_tokens) + 1, "the special tokens and one more")

    @property
    def word_rule(self) -> WordRule:
        return WordRule((), (components.WORDS,), added=self.added)

    def train(self, words: Sequence[WordCounts], pairs: Array, advance: Advance) -> Trained:
        special = self.fixed_tokens
        strings = concatenate(*(part.words for part in words))
        counts = np.concatenate([part.counts for part in words])
        counts[rows_matching(strings, f"^(?:{'|'.join(map(components.escape, special))})$")] = -1

        kept = numbers_from_arrow(pc.sort_indices(strings_to_arrow(strings)), np.int64)
        kept = kept[counts[kept] >= self.min_frequency]
        if self.vocab_size:
            commonest = np.argsort(-counts[kept], kind="stable")[: self.vocab_size - len(special)]
            kept = kept[np.sort(commonest)]
        if len(special) + len(kept) > MAX_VOCAB_SIZE:
            raise TokenmillError(
                f"There are {len(kept):,} distinct words, and a vocabulary's limit is "
                f"{MAX_VOCAB_SIZE:,}; set --vocab-size or --min-frequency."
            )
        return self.from_vocab(numbered([*special, *texts_of(take(strings, kept))]), [])

    def from_vocab(self, vocab: dict[str, int], merges: Merges) -> Trained:
        vocab = with_tokens(vocab, self.fixed_tokens)
        model = {"type": "WordLevel", "vocab": vocab, "unk_token": self.roles["unk"]}
        return self._assemble(model, {"vocab.json": as_json(vocab)}, **self.PARTS)
