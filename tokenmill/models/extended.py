"""Continuing someone's BPE on a new corpus.

The words are tokenized as the old tokenizer would, and merging goes on from there. The new merges
rank after the old ones, so a text is tokenized as before and then merged further. A pair that would
spell an old token is never merged: it would give that token a new meaning, and let old merges fire
after new ones, which could leave a new token out of reach.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tokenmill.counts.word_counts import WordCounts
from tokenmill.errors import UsageError
from tokenmill.kernels.lattice import BARRIER
from tokenmill.kernels.ragged import Array, Ragged, ragged
from tokenmill.models import bpe_trainer, characters
from tokenmill.models.base import Advance, Merges, Model, Trained
from tokenmill.models.vocab_files import bpe_files
from tokenmill.tokenization.encoding import load_encoder
from tokenmill.tokenization.encoding.json_backend import JsonBackend
from tokenmill.tokenization.encoding.word_models import BYTE_TOKENS
from tokenmill.tokenization.spec.saved import ABOUT_THE_TOKENIZER, SPEC, Saved, as_json, find_saved
from tokenmill.tokenization.words import WordRule

_COVERAGE = 0.9995


@dataclass(frozen=True, kw_only=True)
class ExtendedBpe(Model):
    """`--extend TOKENIZER`. `vocab_size` counts the old tokens too."""

    extend: str
    min_frequency: int = 2

    def __post_init__(self) -> None:
        super().__post_init__()
        saved = find_saved(self.extend)
        complete = Saved(load_encoder(saved).backend.complete_files(), saved.name)
        object.__setattr__(self, "_saved", saved if SPEC in saved.files else complete)
        if SPEC not in complete.files or _base(self).spec["model"]["type"] != "BPE":
            raise UsageError(f"{self.extend}: only a BPE can be extended.")

    @property
    def word_rule(self) -> WordRule:
        return _base(self).word_rule

    @property
    def roles(self) -> dict[str, str]:
        return {role: token for role, (token, _) in _base(self).special_tokens.items()}

    @property
    def base_sha256(self) -> str:
        return str(vars(self)["_saved"].sha256)

    def check_trainable(self) -> None:
        super().check_trainable()
        old = _base(self).vocab_size
        if (self.vocab_size or 0) <= old:
            raise UsageError(
                f"--extend needs a --vocab-size over the {old:,} tokens of {self.extend}."
            )

    def count_pairs(self, words: WordCounts) -> Array:
        alphabet = _alphabet(_base(self))
        return bpe_trainer.count_pairs(words, alphabet.spell, len(alphabet.tokens))

    def train(self, words: Sequence[WordCounts], pairs: Array, advance: Advance) -> Trained:
        old = _base(self)
        new_characters = self._new_characters(old, words)
        base = _backend(_grown(old, new_characters, [])) if new_characters else old
        limits = bpe_trainer.Limits(self.vocab_size or 0, self.min_frequency, may_respell=False)
        known = None if new_characters else pairs
        vocab, merges = bpe_trainer.learn_merges(words, known, _alphabet(base), limits, advance)
        learned = [token for token, number in vocab.items() if number >= base.vocab_size]
        return Trained(_grown(base, learned, merges), base.vocab_size + len(learned))

    def _new_characters(self, base: JsonBackend, words: Sequence[WordCounts]) -> list[str]:
        """What a BPE over characters lacks to cover the text, in half the room at most."""
        model = base.spec["model"]
        if base.word_rule.in_bytes or model["end_of_word_suffix"]:
            return []
        counts, prefix = (
            characters.count_characters(words),
            model["continuing_subword_prefix"] or "",
        )
        commonest = characters.commonest_first(counts)
        totals = counts[commonest].sum(axis=1)
        is_needed = (np.cumsum(totals) - totals < _COVERAGE * totals.sum()) & (
            totals >= self.min_frequency
        )
        forms = (
            start + chr(point)
            for point in commonest[is_needed]
            for start in ("", prefix if counts[point, 1] else "")
        )
        lacking = [token for token in dict.fromkeys(forms) if base.id_of(token) is None]
        return lacking[: ((self.vocab_size or 0) - base.vocab_size) // 2]


def _grown(base: JsonBackend, tokens: Sequence[str], new_merges: Merges) -> Saved:
    # Added tokens join the model, or the library would number them after the new ones.
    vocab = _old_vocab(base) | {token: n for n, token in enumerate(tokens, base.vocab_size)}
    merges = [*base.spec["model"]["merges"], *new_merges]
    spec = base.spec | {"model": base.spec["model"] | {"vocab": vocab, "merges": merges}}
    kept = {
        name: data for name, data in base.complete_files().items() if name in ABOUT_THE_TOKENIZER
    }
    return Saved(kept | {SPEC: as_json(spec)} | bpe_files(vocab, merges))


def _backend(saved: Saved) -> JsonBackend:
    backend = load_encoder(saved).backend
    assert isinstance(backend, JsonBackend)
    return backend


def _base(model: ExtendedBpe) -> JsonBackend:
    return _backend(vars(model)["_saved"])


def _old_vocab(base: JsonBackend) -> dict[str, int]:
    added = {token["content"]: token["id"] for token in base.spec["added_tokens"]}
    return dict(base.spec["model"]["vocab"]) | added


@functools.lru_cache(maxsize=1)
def _alphabet(base: JsonBackend) -> bpe_trainer.Alphabet:
    model, vocab = base.spec["model"], _old_vocab(base)
    tokens = [""] * base.vocab_size
    for token, number in vocab.items():
        tokens[number] = token

    # These stand for other text than they spell, so nothing merges with them.
    symbols = np.arange(len(tokens), dtype=np.uint32)
    stand_ins = [model["unk_token"], *(BYTE_TOKENS if model["byte_fallback"] else ())]
    symbols[[vocab[token] for token in stand_ins if token in vocab]] = BARRIER

    def spell(words: Ragged) -> Ragged:
        ids = base.tokenize(words)
        return ragged(symbols[ids.flat], ids.offsets - ids.offsets[0])

    return bpe_trainer.Alphabet(tokens, spell, model["continuing_subword_prefix"] or "")
