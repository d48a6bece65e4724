"""What the two SentencePiece models share. The library trains them, on word counts."""

import functools
import re
import tempfile
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar

import sentencepiece

from tokenmill.counts.word_counts import WordCounts
from tokenmill.errors import TokenmillError, UsageError
from tokenmill.kernels.ragged import Array
from tokenmill.models.base import Advance, Trained
from tokenmill.models.sentencepiece_input import simplify, write_tsv
from tokenmill.models.sentencepiece_options import check_passed_options
from tokenmill.models.sentencepiece_process import run_trainer
from tokenmill.models.special import WithSpecialTokens
from tokenmill.tokenization.sentencepiece_proto import (
    ModelProto,
    NormalizerSpec,
    convert,
    sparing,
    word_rule_of,
)
from tokenmill.tokenization.spec.components import MARKER
from tokenmill.tokenization.spec.folder import Saved
from tokenmill.tokenization.words import WordRule
from tokenmill.tokenization.words.normalizers import SENTENCEPIECE

_FIXED_OPTIONS = {"hard_vocab_limit": False, "num_threads": 4}
"""The number of threads is fixed, because the library's floating-point sums depend on it."""
_SCORE_STEP = 1 / 128
"""Sums of such scores are exact, so SentencePiece's 32 bits and `tokenizers`' 64 choose alike."""
_RUNS = "allow_whitespace_only_pieces"
_OWN_OPTIONS = (
    "vocab_size",
    "character_coverage",
    "byte_fallback",
    "split_digits",
    "split_by_number",
    "split_by_unicode_script",
)
_WORDS_AS_THEY_ARE = {
    "input": "words.tsv",
    "input_format": "tsv",
    "max_sentence_length": 1 << 30,
    "normalization_rule_name": "identity",
    "add_dummy_prefix": False,
    "remove_extra_whitespaces": False,
}


@functools.cache
def _built_in_rules(name: str) -> bytes:
    return bytes(sentencepiece.SentencePieceNormalizer(rule_name=name).serialized_normalizer_spec())


@dataclass(frozen=True, kw_only=True)
class SentencePieceModel(WithSpecialTokens):
    DEFAULT_ROLES: ClassVar = {"pad": "<pad>", "unk": "<unk>", "bos": "<s>", "eos": "</s>"}
    MODEL_TYPE: ClassVar[str]
    LONGEST_WORD: ClassVar[int]
    """In bytes. The trainer is given a longer word in parts."""
    SAVES_ITS_WORD_RULE: ClassVar = False

    vocab_size: int
    character_coverage: float = 0.9995
    normalization_rule_name: str = "nmt_nfkc"
    remove_extra_whitespaces: bool = True
    add_dummy_prefix: bool = True
    allow_whitespace_only_pieces: bool | None = None
    split_by_unicode_script: bool = True
    split_by_number: bool = True
    split_digits: bool = True
    byte_fallback: bool = True
    user_defined_symbols: tuple[str, ...] = ()
    model_prefix: str = "tokenizer"
    sentencepiece: dict[str, Any] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        passed, name = dict(self.sentencepiece or {}), self.model_prefix
        if (runs := passed.pop(_RUNS, None)) is not None:
            object.__setattr__(self, _RUNS, str(runs).lower() == "true" or self._has_runs or None)
        check_passed_options(passed)
        if not name or Path(name).name != name or name[0] == ".":
            raise UsageError("--model-prefix takes a file name, with no folder.")
        if not all(re.fullmatch(r"(?:[^\s▁]|[\t\n\r])+", symbol) for symbol in self._symbols):
            raise UsageError(
                "SentencePiece's --user-defined-symbols and --added-tokens cannot be empty or hold "
                "a space. For runs of spaces, give --allow-whitespace-only-pieces."
            )
        fixed = len({*self.all_special_tokens, *self._symbols}) + 256 * self.byte_fallback
        self._require_size(fixed + 2, "the special tokens, any bytes and an alphabet")

    @property
    def word_rule(self) -> WordRule:
        # The library's own normalizer gives the library's pieces. The saved one differs a little.
        normalizer = {"type": SENTENCEPIECE, "rule": self.normalization_rule_name}
        blanks = sorted((each for each in self._symbols if each.isspace()), key=len, reverse=True)
        normalizers = sparing(blanks, [normalizer])
        return word_rule_of(self._normalizer_spec(), normalizers, at_runs=self._has_runs)

    @property
    def _has_runs(self) -> bool:
        return bool(self.allow_whitespace_only_pieces)

    @property
    def _symbols(self) -> list[str]:
        return list(dict.fromkeys([*self.user_defined_symbols, *(self.added_tokens or ())]))

    def check_trainable(self) -> None:
        super().check_trainable()
        if self.sentencepiece or self._symbols:
            passed = (self.sentencepiece or {}) | {"hard_vocab_limit": False}
            trial = replace(self, sentencepiece=passed)
            try:
                trial._train(WordCounts.from_dict({"▁a": 2}), lambda done: None)
            except TokenmillError as error:
                raise UsageError(error) from None

    def train(self, words: Sequence[WordCounts], pairs: Array, advance: Advance) -> Trained:
        proto = self._train(simplify(words, self._options(), self.LONGEST_WORD), advance)
        proto.normalizer_spec.CopyFrom(self._normalizer_spec())
        for scratch in ("input", "input_format", "model_prefix", "seed_sentencepieces_file"):
            proto.trainer_spec.ClearField(scratch)
        for piece in proto.pieces:
            piece.score = round(piece.score / _SCORE_STEP) * _SCORE_STEP
        listing = "".join(f"{each.piece}\t{each.score:.9g}\n" for each in proto.pieces)
        files = convert(proto, self.roles, self._has_runs, **self.template) | {
            f"{self.model_prefix}.model": proto.SerializeToString(),
            f"{self.model_prefix}.vocab": listing.encode(),
        }
        return Trained(Saved(files), len(proto.pieces))

    @abstractmethod
    def _progress(self, line: str) -> int | None:
        """The progress that a line of the library's log reports, if any."""

    def _prepare(self, words: WordCounts, folder: Path) -> dict[str, Any]:
        """Write the trainer's input, and return any options that name those files."""
        write_tsv(words, folder / "words.tsv")
        return {}

    def _train(self, words: WordCounts, advance: Advance) -> ModelProto:
        def on_log(line: str) -> None:
            if least := re.search(r"smaller than required_chars\. \d+ vs (\d+)", line):
                purpose = "this text's alphabet (--character-coverage makes it smaller)"
                self._require_size(int(least[1]), purpose)
            if (done := self._progress(line)) is not None:
                advance(done)

        with tempfile.TemporaryDirectory(prefix="tokenmill-") as scratch:
            options = self._options() | _WORDS_AS_THEY_ARE | self._prepare(words, Path(scratch))
            return ModelProto.FromString(run_trainer(Path(scratch), options, on_log))

    def _normalizer_spec(self) -> NormalizerSpec:
        rules = NormalizerSpec.FromString(_built_in_rules(self.normalization_rule_name))
        rules.add_dummy_prefix, rules.escape_whitespaces = self.add_dummy_prefix, True
        rules.remove_extra_whitespaces = self.remove_extra_whitespaces
        return rules

    def _options(self) -> dict[str, Any]:
        options = {name: getattr(self, name) for name in _OWN_OPTIONS}
        options |= {"model_type": self.MODEL_TYPE, **_FIXED_OPTIONS}
        special, roles = self.all_special_tokens, self.roles
        first_roles: dict[str, str] = {}
        for role, default in self.DEFAULT_ROLES.items():
            options[f"{role}_piece"] = roles.get(role, default)
            # Where one token has two roles, the library takes the id for the first alone.
            is_first = role in roles and first_roles.setdefault(roles[role], role) == role
            options[f"{role}_id"] = special.index(roles[role]) if is_first else -1
        taken = [*map(roles.get, self.DEFAULT_ROLES), *self._symbols]
        control = [token for token in special if token not in taken]
        lists = {"control_symbols": control, "user_defined_symbols": self._symbols}
        options |= {name: items for name, items in lists.items() if items}
        options |= (self.sentencepiece or {}) | ({_RUNS: True} if self._has_runs else {})
        # In text with few spaces the marker is too rare to keep, and its bytes decode as `▁`.
        return options | {"required_chars": f"{options.get('required_chars', '')}{MARKER}"}
