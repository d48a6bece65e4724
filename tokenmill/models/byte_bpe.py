"""Byte-level BPE, as in GPT-2, RoBERTa, BART and Llama 3.

`"Ciao, città"` splits into the words `Ciao`, `,` and ` città`. The last is spelled in bytes as
`Ġ c i t t Ã ł`, and merges join those. Every byte is a token, so no text is ever unknown.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from tokenmill.counts.word_counts import WordCounts
from tokenmill.errors import TokenmillError, UsageError
from tokenmill.kernels.ragged import Array
from tokenmill.kernels.regex_split import GPT4
from tokenmill.kernels.spelling import Speller, unknown
from tokenmill.models import bpe_trainer
from tokenmill.models.base import Advance, Merges, Trained
from tokenmill.models.regex_dialect import to_oniguruma
from tokenmill.models.special import WithSpecialTokens
from tokenmill.models.vocab_files import bpe_files, numbered, size_of
from tokenmill.tokenization import assembly
from tokenmill.tokenization.spec import components, reference
from tokenmill.tokenization.spec.byte_level import CHARACTERS, byte_ids
from tokenmill.tokenization.spec.folder import ROWS_END_IN_EOS, Saved
from tokenmill.tokenization.spec.reference import Spec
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
        if self.regex is not None:
            if self.pattern != "gpt2":
                raise UsageError("Give either --pattern or --regex, not both.")
            try:
                reference.check_regex(self._regex or "", "--regex is not a regular expression")
            except TokenmillError as error:
                raise UsageError(error) from None

    @property
    def word_rule(self) -> WordRule:
        regex = self._regex or (None if self.pattern == "gpt2" else GPT4)
        steps: list[Spec] = [{"type": "Digits", "individual_digits": True}] * self.split_digits
        steps += [components.split_on({"Regex": regex})] if regex else []
        steps.append(components.byte_level(use_regex=not regex))
        return WordRule(({"type": "NFC"},) * self.nfc, tuple(steps), in_bytes=True)

    def count_pairs(self, words: WordCounts) -> Array:
        tokens, spell, _ = self._alphabet()
        return bpe_trainer.count_pairs(words, spell, len(tokens))

    def train(self, words: Sequence[WordCounts], pairs: Array, advance: Advance) -> Trained:
        limits = bpe_trainer.Limits(self.vocab_size, self.min_frequency, self.max_token_length)
        return self.from_vocab(
            *bpe_trainer.learn_merges(words, pairs, self._alphabet(), limits, advance)
        )

    def from_vocab(self, vocab: dict[str, int], merges: Merges) -> Trained:
        vocab, roles = self._with_special_tokens(vocab), self.roles
        # A decoder's documents end in EOS, but a prompt that did would end the generation.
        is_decoder = self.add_eos is None and "eos" in roles and "bos" not in roles
        template = {} if is_decoder else self.template
        post_processor = components.template(vocab, **template)
        config: dict[str, Any] = {ROWS_END_IN_EOS: True} if is_decoder else {}
        if template.keys() == {"bos", "eos"}:
            bos, eos = roles["bos"], roles["eos"]
            post_processor = {
                "type": "RobertaProcessing",
                "sep": [eos, vocab[eos]],
                "cls": [bos, vocab[bos]],
                "trim_offsets": True,
                "add_prefix_space": False,
            }
            # BartTokenizer imposes GPT-2's word rule, and adds a token for each missing role.
            if self.word_rule == ByteBpe().word_rule and roles.keys() == self.DEFAULT_ROLES.keys():
                config = {"tokenizer_class": "BartTokenizer", "cls_token": bos, "sep_token": eos}
        files = assembly.assemble(
            rule=self.word_rule,
            model={"type": "BPE", "vocab": vocab, "merges": merges},
            added_tokens=self._added_tokens(vocab),
            post_processor=post_processor,
            decoders=(components.byte_level(use_regex=True),),
            roles=roles,
            **config,
        )
        return Trained(Saved(files | bpe_files(vocab, merges)), size_of(vocab))

    @property
    def _regex(self) -> str | None:
        return to_oniguruma(self.regex) if self.regex and self.rules > 1 else self.regex

    def _alphabet(self) -> bpe_trainer.Alphabet:
        vocab = numbered([*self.all_special_tokens, *sorted(CHARACTERS)])
        return bpe_trainer.Alphabet(list(vocab), Speller(byte_ids(vocab), True, unknown()).spell)
