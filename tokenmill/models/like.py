"""A new vocabulary for someone's tokenizer, which keeps all its other parts.

One of our own models learns the vocabulary, from the words that the old tokenizer's rule finds.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from tokenmill.counts.word_counts import Units, WordCounts
from tokenmill.errors import UsageError
from tokenmill.kernels.ragged import Array
from tokenmill.kernels.utf8 import CODE_POINTS
from tokenmill.models.base import Advance, Trained
from tokenmill.models.bpe import Bpe
from tokenmill.models.byte_bpe import ByteBpe
from tokenmill.models.derived import Derived, rule_to_train_by, rules_of
from tokenmill.models.special import WithSpecialTokens
from tokenmill.models.unigram import Unigram
from tokenmill.models.word import Word
from tokenmill.tokenization.encoding.json_backend import JsonBackend
from tokenmill.tokenization.encoding.word_models import BYTE_TOKENS
from tokenmill.tokenization.spec import components
from tokenmill.tokenization.spec.byte_level import CHARACTERS
from tokenmill.tokenization.spec.declared import named_tokens
from tokenmill.tokenization.spec.folder import CHAT_TEMPLATE, CONFIG, SPEC, Saved, as_json
from tokenmill.tokenization.spec.reference import Spec
from tokenmill.tokenization.spec.vocab_files import bpe_files
from tokenmill.tokenization.words import WordRule
from tokenmill.tokenization.words.added_tokens import added_tokens_of

_OLD_IDS = ("added_tokens_decoder", "vocab_size", "_token_id")
"""The suffixes of the config keys that describe the old vocabulary."""


@dataclass(frozen=True, kw_only=True)
class _AnyBpe(Bpe):
    """A BPE over characters, or a WordPiece, to take the place of the `old` one."""

    NEEDS_UNKNOWN: ClassVar = False

    old: JsonBackend

    def _allows(self) -> Callable[[str], bool] | None:
        # SentencePiece's rules are in no file, but its tokens show which characters may join.
        rule, model = rule_to_train_by(self.old), self.old.spec["model"]
        return rules_of(self.old) if rule.last_split or model.get("fuse_unk") else None


@dataclass(frozen=True, kw_only=True)
class Like(Derived):
    """`--like TOKENIZER`. The vocabulary is as large as the old one, unless `vocab_size` says."""

    like: str
    min_frequency: int = 0
    max_token_length: int | None = None
    limit_alphabet: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self._load_base(self.like) or self._old.spec["model"].get("end_of_word_suffix"):
            raise UsageError(f"{self.base.name}: tokenmill cannot train a model of its kind.")
        object.__setattr__(self, "vocab_size", self.vocab_size or self._old.vocab_size)
        self._learner()

    @property
    def word_rule(self) -> WordRule:
        added = added_tokens_of(self._added_tokens(), self.parse_special_tokens)
        return replace(rule_to_train_by(self._old), added=added)

    @property
    def memory(self) -> tuple[int, int]:
        return self._learner().memory

    def check_trainable(self) -> None:
        if given := [*(self.special_tokens or ()), *(self.added_tokens or ())]:
            self._learner().check_spellings(given)
        super().check_trainable()

    def count_pairs(self, words: WordCounts) -> Array:
        return self._learner().count_pairs(words)

    def train_weighted(
        self, words: Sequence[WordCounts], pairs: Array, advance: Advance, units: Units
    ) -> Trained:
        return self._graft(self._learner().train_weighted(words, pairs, advance, units))

    def train(self, words: Sequence[WordCounts], pairs: Array, advance: Advance) -> Trained:
        return self._graft(self._learner().train(words, pairs, advance))

    def _added_tokens(self) -> list[Spec]:
        """In order of id, which they do not have yet: the old special tokens, then the new."""
        old = self._old
        needed = [*self.roles.values(), *_template_tokens(old.spec["post_processor"])]
        needed += [token["content"] for token in named_tokens(self.base.config())]
        tokens = {
            token["content"]: token
            for token in old.spec["added_tokens"]
            if token["special"] or token["content"] in needed
        }
        for token in filter(None, [self._unknown(), *needed]):
            tokens.setdefault(token, components.added_token(token, 0))
        return [*tokens.values(), *self.new_tokens(tokens)]

    def _unknown(self) -> str | None:
        model = self._old.spec["model"]
        number = model.get("unk_id")
        return model.get("unk_token") if number is None else self._old.token_of(number)

    def _learner(self) -> WithSpecialTokens:
        """The model that learns the vocabulary. It takes every fixed token for a special one."""
        model, rule = self._old.spec["model"], self._old.word_rule
        fixed = [each["content"] for each in self._added_tokens()]
        falls_back = model.get("byte_fallback")
        common: dict[str, Any] = {"vocab_size": self.vocab_size, "unk_token": self._unknown()}
        if model["type"] == "Unigram":
            common |= {"byte_fallback": falls_back, "split_digits": False}
            return Unigram(special_tokens=tuple(fixed), **common)
        common |= {"min_frequency": self.min_frequency}
        common |= {"special_tokens": (*fixed, *(BYTE_TOKENS if falls_back else ()))}
        if model["type"] == "WordLevel":
            return Word(**common)
        common |= {"max_token_length": self.max_token_length}
        if rule.in_bytes:
            return ByteBpe(**common)
        has_bytes = any(step["type"] == "ByteLevel" for step in rule.pre_tokenizers)
        return _AnyBpe(
            old=self._old,
            prefix=model["continuing_subword_prefix"] or "",
            initial_alphabet=tuple(CHARACTERS) * has_bytes,
            limit_alphabet=self.limit_alphabet or (None if falls_back else CODE_POINTS),
            **common,
        )

    def _graft(self, trained: Trained) -> Trained:
        """The old tokenizer, with what the learner learned in its model, and new ids throughout."""
        spec, model = self._old.spec, trained.saved.json(SPEC)["model"]
        learned = {key: model[key] for key in spec["model"].keys() & {"vocab", "merges", "unk_id"}}
        vocab = learned["vocab"]
        ids = vocab if isinstance(vocab, dict) else {piece: n for n, (piece, _) in enumerate(vocab)}
        added = [token | {"id": ids[token["content"]]} for token in self._added_tokens()]
        new = spec | {
            "model": spec["model"] | learned,
            "added_tokens": sorted(added, key=lambda token: token["id"]),
            "post_processor": _renumbered(spec["post_processor"], ids),
        }
        old = Saved(self._old.complete_files())
        config = {key: value for key, value in old.config().items() if not key.endswith(_OLD_IDS)}
        files = bpe_files(vocab, learned["merges"]) if "merges" in learned else {}
        files |= {name: data for name, data in old.files.items() if name == CHAT_TEMPLATE}
        saved = Saved(files | {SPEC: as_json(new), CONFIG: as_json(config, 2)})
        return Trained(self._as_asked(saved), len(ids))


def _template_tokens(processor: Spec | None) -> Iterator[str]:
    for step in components.parts_of("processors", processor):
        yield from (step[key][0] for key in ("cls", "sep") if key in step)
        yield from (t for entry in step.get("special_tokens", {}).values() for t in entry["tokens"])


def _renumbered(processor: Spec | None, ids: dict[str, int]) -> Spec | None:
    def renumber(step: Spec) -> Spec:
        step = step | {k: [step[k][0], ids[step[k][0]]] for k in ("cls", "sep") if k in step}
        entries = step.get("special_tokens", {}).items()
        used = {k: entry | {"ids": [ids[t] for t in entry["tokens"]]} for k, entry in entries}
        return step | {"special_tokens": used} if used else step

    steps = tuple(map(renumber, components.parts_of("processors", processor)))
    return components.sequence("processors", steps)
