"""Byte-level BPE, as in GPT-2, RoBERTa and BART.

`"Ciao, città"` splits into the words `Ciao`, `,` and ` città`. The last is spelled in bytes as
`Ġ c i t t Ã ł`, and merges join those. Every byte is a token, so no text is ever unknown.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from tokenmill.byte_level import CHARACTERS, ByteSpeller
from tokenmill.counts import WordCounts
from tokenmill.errors import UsageError
from tokenmill.kernels.ragged import Array
from tokenmill.models import bpe_trainer
from tokenmill.models.base import Advance, Model, Trained
from tokenmill.splits import Gpt2Split, Split

_SPECIAL = {"bos": "<s>", "pad": "<pad>", "eos": "</s>", "unk": "<unk>", "mask": "<mask>"}
_BYTE_LEVEL = {"add_prefix_space": False, "trim_offsets": True}


class _Alphabet(ByteSpeller):
    def __init__(self) -> None:
        self.tokens = [*_SPECIAL.values(), *sorted(CHARACTERS)]
        super().__init__({token: number for number, token in enumerate(self.tokens)})


@dataclass(frozen=True, kw_only=True)
class ByteBpe(Model):
    """`--model byte-bpe`."""

    vocab_size: int = 30_000
    min_frequency: int = 2

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.vocab_size < (least := len(_Alphabet().tokens)):
            raise UsageError(
                f"--vocab-size must be at least {least}, for the 256 bytes and the special tokens."
            )

    @property
    def split(self) -> Split:
        return Gpt2Split()

    def count_pairs(self, words: WordCounts) -> Array:
        return bpe_trainer.count_pairs(words, _Alphabet())

    def train(self, words: Sequence[WordCounts], pairs: Array, advance: Advance) -> Trained:
        vocab, merges = bpe_trainer.learn_merges(
            words,
            pairs,
            _Alphabet(),
            vocab_size=self.vocab_size,
            min_frequency=self.min_frequency,
            advance=advance,
        )
        bos, eos = _SPECIAL["bos"], _SPECIAL["eos"]
        byte_level = {"type": "ByteLevel", **_BYTE_LEVEL, "use_regex": True}
        spec = {
            "version": "1.0",
            "truncation": None,
            "padding": None,
            "added_tokens": [
                {
                    "id": vocab[token],
                    "content": token,
                    "single_word": False,
                    "lstrip": role == "mask",  # It stands for a word together with its space.
                    "rstrip": False,
                    "normalized": False,
                    "special": True,
                }
                for role, token in _SPECIAL.items()
            ],
            "normalizer": None,
            "pre_tokenizer": byte_level,
            "post_processor": {
                "type": "RobertaProcessing",
                "sep": [eos, vocab[eos]],
                "cls": [bos, vocab[bos]],
                **_BYTE_LEVEL,
            },
            "decoder": byte_level,
            "model": {"type": "BPE", "vocab": vocab, "merges": merges},
        }
        config = {
            "tokenizer_class": "BartTokenizer",
            **{f"{role}_token": token for role, token in _SPECIAL.items()},
        }
        files = {
            "tokenizer.json": json.dumps(spec, ensure_ascii=False),
            "tokenizer_config.json": json.dumps(config, indent=2),
            "vocab.json": json.dumps(vocab, ensure_ascii=False),
            "merges.txt": "".join(["#version: 0.2\n", *(f"{a} {b}\n" for a, b in merges)]),
        }
        return Trained(files, len(vocab))
