"""Byte-level BPE, as in GPT-2, RoBERTa, BART and Llama 3.

`"Ciao, città"` splits into the words `Ciao`, `,` and ` città`. The last is spelled in bytes as
`Ġ c i t t Ã ł`, and merges join those. Every byte is a token, so no text is ever unknown.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

from tokenmill.counts.word_counts import WordCounts
from tokenmill.kernels.ragged import Array
from tokenmill.kernels.spelling import Speller, unknown
from tokenmill.models import bpe_trainer
from tokenmill.models.base import Advance, Trained
from tokenmill.models.special import WithSpecialTokens
from tokenmill.tokenization.spec import components
from tokenmill.tokenization.spec.byte_level import CHARACTERS, byte_ids
from tokenmill.tokenization.spec.components import byte_level_steps
from tokenmill.tokenization.spec.reference import Spec
from tokenmill.tokenization.spec.regex_dialect import checked_regex
from tokenmill.tokenization.spec.vocab_files import Merges, bpe_files, numbered, with_tokens
from tokenmill.tokenization.words import WordRule


@dataclass(frozen=True, kw_only=True)
class ByteBpe(WithSpecialTokens):
    """`--model byte-bpe`."""

    DEFAULT_ROLES: ClassVar = {
        "bos": "<s>",
        "pad": "<pad>",
        "eos": "</s>",
        "unk": "<unk>",
        "mask": "<mask>",
    }
    NEEDS_UNKNOWN: ClassVar = False
    ORDINARY_TOKENS: ClassVar = f"[{re.escape(''.join(CHARACTERS))}]"

    vocab_size: int = 30_000
    min_frequency: int = 2
    max_token_length: int | None = None
    pattern: str = "gpt2"
    regex: str | None = None
    split_digits: bool = False
    nfc: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_size(len(self._alphabet().tokens), "the 256 bytes and the special tokens")
        _ = self.word_rule  # Checks the regex.
        # A decoder's documents end in EOS, but a prompt that did would end the generation.
        if "eos" in self.roles and "bos" not in self.roles:
            object.__setattr__(self, "is_decoder", True)

    @cached_property
    def word_rule(self) -> WordRule:
        pattern = None if self.pattern == "gpt2" else self.pattern
        regex = checked_regex(self.regex, pattern, as_it_is=self.rules == 1)
        steps: list[Spec] = [{"type": "Digits", "individual_digits": True}] * self.split_digits
        steps += byte_level_steps(self.pattern, regex)
        return WordRule(
            ({"type": "NFC"},) * self.nfc, tuple(steps), in_bytes=True, added=self.added
        )

    def count_pairs(self, words: WordCounts) -> Array:
        tokens, spell, _ = self._alphabet()
        return bpe_trainer.count_pairs(words, spell, len(tokens))

    def train(self, words: Sequence[WordCounts], pairs: Array, advance: Advance) -> Trained:
        limits = bpe_trainer.Limits(self.vocab_size, self.min_frequency, self.max_token_length)
        learned = bpe_trainer.learn_merges(words, pairs, self._alphabet(), limits, advance)
        return self.from_vocab(*learned)

    def from_vocab(self, vocab: dict[str, int], merges: Merges) -> Trained:
        vocab, roles = with_tokens(vocab, self.fixed_tokens), self.roles
        parts: dict[str, Any] = {"decoders": (components.byte_level(use_regex=True),)}
        if self.template.keys() == {"bos", "eos"}:
            bos, eos = roles["bos"], roles["eos"]
            parts["post_processor"] = {
                "type": "RobertaProcessing",
                "sep": [eos, vocab[eos]],
                "cls": [bos, vocab[bos]],
                "trim_offsets": True,
                "add_prefix_space": False,
            }
            # BartTokenizer imposes GPT-2's word rule, and adds a token for each missing role.
            is_gpt2 = self.word_rule.name == ByteBpe().word_rule.name
            if is_gpt2 and roles.keys() == self.DEFAULT_ROLES.keys():
                parts |= {"tokenizer_class": "BartTokenizer", "cls_token": bos, "sep_token": eos}
        model = {"type": "BPE", "vocab": vocab, "merges": merges}
        return self._assemble(model, bpe_files(vocab, merges), **parts)

    def _alphabet(self) -> bpe_trainer.Alphabet:
        vocab = numbered([*self.fixed_tokens, *sorted(CHARACTERS)])
        return bpe_trainer.Alphabet(list(vocab), Speller(byte_ids(vocab), True, unknown()).spell)
