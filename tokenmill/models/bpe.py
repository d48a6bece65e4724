"""BPE over characters, with BERT's word rule.

`"Ciao, città"` splits into `Ciao`, `,` and `città`. The last is spelled `c ##i ##t ##t ##à`, and
merging `c` with `##i` makes `ci`, while `##t` with `##t` makes `##tt`.
"""

import string
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from tokenmill.counts.word_counts import WordCounts
from tokenmill.errors import UsageError
from tokenmill.kernels.lattice import renumber_pairs
from tokenmill.kernels.ragged import Array
from tokenmill.kernels.spelling import MISSING, Speller, unknown
from tokenmill.kernels.utf8 import code_points
from tokenmill.models import bpe_trainer, characters
from tokenmill.models.base import Advance, Trained
from tokenmill.models.special import WithSpecialTokens
from tokenmill.tokenization.encoding.word_models import character_ids
from tokenmill.tokenization.spec import components
from tokenmill.tokenization.spec.reference import Spec
from tokenmill.tokenization.spec.roles import BERT_ROLES
from tokenmill.tokenization.spec.vocab_files import Merges, bpe_files, numbered, with_tokens
from tokenmill.tokenization.words import WordRule

_USUAL_ALPHABET = 1000


@dataclass(frozen=True, kw_only=True)
class Bpe(WithSpecialTokens):
    """`--model bpe`."""

    DEFAULT_ROLES: ClassVar = {
        "pad": "[PAD]",
        "unk": "[UNK]",
        "bos": "[CLS]",
        "eos": "[SEP]",
        "mask": "[MASK]",
    }

    vocab_size: int = 30_000
    min_frequency: int = 2
    max_token_length: int | None = None
    lowercase: bool = False
    strip_accents: bool = False
    prefix: str = "##"
    limit_alphabet: int | None = None
    initial_alphabet: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.limit_alphabet and len(self._initial) > self.limit_alphabet:
            raise UsageError("--initial-alphabet has more characters than --limit-alphabet allows.")
        least = len({*self.fixed_tokens, *self._initial}) + 1
        self._require_size(least, "the special tokens and an alphabet")
        if self.prefix and (" " in self.prefix or set(self.prefix).isdisjoint(string.punctuation)):
            raise UsageError(
                "--prefix needs punctuation and no space, or a word could start with it."
            )

    @property
    def word_rule(self) -> WordRule:
        normalizer = components.bert_normalizer(
            lowercase=self.lowercase, strip_accents=self.strip_accents
        )
        return WordRule((normalizer,), ({"type": "BertPreTokenizer"},), added=self.added)

    def count_pairs(self, words: WordCounts) -> Array:
        return bpe_trainer.count_pairs(words, characters.any_character().spell, characters.SYMBOLS)

    def train(self, words: Sequence[WordCounts], pairs: Array, advance: Advance) -> Trained:
        return self.from_vocab(*self.learn(words, pairs, advance))

    def learn(
        self, words: Sequence[WordCounts], pairs: Array, advance: Advance
    ) -> tuple[dict[str, int], Merges]:
        counts = characters.count_characters(words)
        vocab = self._first_tokens(words, counts)
        purpose = "this text's alphabet (--limit-alphabet makes it smaller, and more text unknown)"
        self._require_size(len(vocab), purpose)

        ids = character_ids(vocab, self.prefix)
        # Characters that are left out make new neighbours, so the pairs must be counted again.
        met = np.minimum(np.flatnonzero(counts), ids.size - 1)
        known = None if MISSING in ids.ravel()[met] else renumber_pairs(pairs, ids.ravel())
        alphabet = bpe_trainer.Alphabet(
            list(vocab), Speller(ids, False, unknown()).spell, self.prefix
        )
        limits = bpe_trainer.Limits(
            self.vocab_size, self.min_frequency, self.max_token_length, self._allows()
        )
        return bpe_trainer.learn_merges(words, known, alphabet, limits, advance)

    def from_vocab(self, vocab: dict[str, int], merges: Merges, **options: int) -> Trained:
        """`options` go into the `model` of the tokenizer.json."""
        model, companions = self._model(with_tokens(vocab, self.fixed_tokens), merges)
        model |= {"unk_token": self.roles.get("unk"), "continuing_subword_prefix": self.prefix}
        decoder = {"type": "WordPiece", "prefix": self.prefix, "cleanup": True}
        return self._assemble(
            model | options,
            companions,
            decoders=(decoder,) if self.prefix else (),
            roles={BERT_ROLES.get(role, role): token for role, token in self.roles.items()},
            model_input_names=["input_ids", "token_type_ids", "attention_mask"],
            do_lower_case=self.lowercase,
            strip_accents=self.strip_accents,
        )

    def _allows(self) -> Callable[[str], bool] | None:
        """Any test that each new token must pass."""
        return None

    def _model(self, vocab: dict[str, int], merges: Merges) -> tuple[Spec, dict[str, bytes]]:
        if not all(right.startswith(self.prefix) for _, right in merges):
            raise UsageError(f"The merges do not use the prefix {self.prefix!r}; give theirs.")
        return {"type": "BPE", "vocab": vocab, "merges": merges}, bpe_files(vocab, merges)

    @property
    def _initial(self) -> list[str]:
        return sorted({entry[0] for entry in self.initial_alphabet if entry})

    def _first_tokens(self, words: Sequence[WordCounts], counts: Array) -> dict[str, int]:
        """The special tokens, the commonest characters, and those that occur inside words again."""
        commonest = map(chr, characters.commonest_first(counts))
        ranked = "".join(dict.fromkeys([*self._initial, *commonest]))
        size = self.limit_alphabet or max(_USUAL_ALPHABET, len(self._initial))
        if not self.limit_alphabet and len(ranked) > size:
            size = max(size, characters.alphabet_size(words, code_points(ranked)))
        tokens = [*self.fixed_tokens, *sorted(ranked[:size])]
        inner = sorted(each for each in tokens if len(each) == 1 and counts[ord(each), 1])
        return numbered([*tokens, *(self.prefix + each for each in inner)])
