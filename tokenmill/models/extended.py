"""Continuing someone's BPE on a new corpus.

The words are tokenized as the old tokenizer would, and merging goes on from there. The new merges
rank after the old ones, so a text is tokenized as before and then merged further. A pair that would
spell an old token is never merged: it would give that token a new meaning, and let old merges fire
after new ones, which could leave a new token out of reach.
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tokenmill.counts.word_counts import WordCounts
from tokenmill.errors import TokenmillError, UsageError
from tokenmill.kernels.lattice import BARRIER
from tokenmill.kernels.ragged import Array, Ragged, ragged
from tokenmill.kernels.tally import tally_rows
from tokenmill.models import bpe_trainer, characters
from tokenmill.models.base import MOST_UNKNOWN, Advance, Merges, Model, Trained
from tokenmill.models.sentencepiece_rules import follows_rules_of
from tokenmill.models.vocab_files import bpe_files
from tokenmill.tokenization.encoding import RowOptions, load_encoder
from tokenmill.tokenization.encoding.json_backend import JsonBackend
from tokenmill.tokenization.encoding.word_models import BYTE_TOKENS
from tokenmill.tokenization.spec import components
from tokenmill.tokenization.spec.folder import (
    CONFIG,
    ROWS_END_IN_EOS,
    SPEC,
    TRANSFORMERS_FILES,
    Saved,
    as_json,
)
from tokenmill.tokenization.spec.saved import find_saved
from tokenmill.tokenization.words import WordRule

_COVERAGE = 0.9995


@dataclass(frozen=True, kw_only=True)
class ExtendedBpe(Model):
    """`--extend TOKENIZER`. `vocab_size` counts the old tokens too."""

    extend: str
    min_frequency: int = 2

    def __post_init__(self) -> None:
        super().__post_init__()
        saved = find_saved(self.extend, as_stored=self.rules == 1)
        if SPEC not in saved.files:
            saved = replace(saved, files=load_encoder(saved).backend.complete_files())
            if SPEC in saved.files and saved.as_stored:
                saved.files[SPEC] = components.with_stored_patterns(saved.text(SPEC)).encode()
        object.__setattr__(self, "_saved", saved)
        if SPEC not in saved.files or _base(self).spec["model"]["type"] != "BPE":
            raise UsageError(f"{saved.name}: only a BPE can be extended.")

    @property
    def word_rule(self) -> WordRule:
        return _base(self).word_rule

    @property
    def roles(self) -> dict[str, str]:
        return {role: token for role, (token, _) in _base(self).special_tokens.items()}

    @property
    def base(self) -> Saved:
        saved: Saved = vars(self)["_saved"]
        return saved

    def check_trainable(self) -> None:
        super().check_trainable()
        old = _base(self).vocab_size
        if (self.vocab_size or 0) <= old:
            name = self.base.name
            raise UsageError(f"--extend needs a --vocab-size over the {old:,} tokens of {name}.")

    def count_pairs(self, words: WordCounts) -> Array:
        alphabet = _alphabet(_base(self))
        return bpe_trainer.count_pairs(words, alphabet.spell, len(alphabet.tokens))

    def train(self, words: Sequence[WordCounts], pairs: Array, advance: Advance) -> Trained:
        old = _base(self)
        new_characters = self._new_characters(old, words)
        base = _backend(_grown(old, new_characters, [])) if new_characters else old
        _check_unknown_share(base, words)
        limits = bpe_trainer.Limits(self.vocab_size or 0, self.min_frequency, allows=_rules_of(old))
        known = None if new_characters else pairs
        vocab, merges = bpe_trainer.learn_merges(words, known, _alphabet(base), limits, advance)
        learned = [token for token, number in vocab.items() if number >= base.vocab_size]
        grown = self._with_template(_grown(base, learned, merges))
        return Trained(grown, base.vocab_size + len(learned))

    def _with_template(self, saved: Saved) -> Saved:
        """The tokenizer, with the template that `add_bos` and `add_eos` ask for."""
        if self.add_bos is None and self.add_eos is None:
            return saved
        config = saved.json(CONFIG)
        if self.add_eos is not None:
            config.pop(ROWS_END_IN_EOS, None)
        encoder = load_encoder(saved, RowOptions(add_bos=self.add_bos, add_eos=self.add_eos))
        after = [] if ROWS_END_IN_EOS in config else encoder.after
        ids = {encoder.backend.token_of(number) or "": number for number in encoder.before + after}
        tokens = [
            [encoder.backend.token_of(n) or "" for n in end] for end in (encoder.before, after)
        ]
        spec = saved.json(SPEC) | {"post_processor": components.template(ids, *tokens)}
        return Saved(saved.files | {SPEC: as_json(spec), CONFIG: as_json(config, 2)})

    def _new_characters(self, base: JsonBackend, words: Sequence[WordCounts]) -> list[str]:
        """What a BPE over characters lacks to cover the text.

        With byte fallback no text is lost, so characters take at most half of the new ids.
        """
        model = base.spec["model"]
        if base.word_rule.in_bytes or model["end_of_word_suffix"]:
            return []
        counts, prefix = (
            characters.count_characters(words),
            model["continuing_subword_prefix"] or "",
        )
        commonest = characters.commonest_first(counts)
        room = (self.vocab_size or 0) - base.vocab_size
        if model["byte_fallback"]:
            totals = counts[commonest].sum(axis=1)
            is_needed = np.cumsum(totals) - totals < _COVERAGE * totals.sum()
            needed, room = commonest[is_needed & (totals >= self.min_frequency)], room // 2
        else:
            needed = commonest[: characters.alphabet_size(words, commonest)]
        forms = (
            start + chr(point)
            for point in needed
            for start in ("", prefix if counts[point, 1] else "")
        )
        lacking = [token for token in dict.fromkeys(forms) if base.id_of(token) is None]
        return lacking[:room]


def _check_unknown_share(base: JsonBackend, words: Sequence[WordCounts]) -> None:
    if base.unknown_id is None:
        return
    totals = np.zeros(base.vocab_size, np.int64)
    for table in words:
        tally_rows(totals, base.tokenize(table.words), table.counts)
    # Merging can at most leave one token for each word, and it never removes an unknown one.
    unknown = totals[base.unknown_id]
    share = unknown / max(unknown, sum(table.counts.sum() for table in words))
    if share >= MOST_UNKNOWN:
        raise TokenmillError(
            f"Up to {share:.2%} of the tokens would be unknown, since the old tokenizer lacks "
            "characters of this text; raise --vocab-size, or train a new tokenizer."
        )


def _rules_of(base: JsonBackend) -> Callable[[str], bool] | None:
    """A test of new tokens, if the old BPE is SentencePiece's and so splits only at spaces."""
    model, steps = base.spec["model"], base.word_rule.pre_tokenizers
    if not (base.word_rule.marker or any(step["type"] == "Metaspace" for step in steps)):
        return None
    return follows_rules_of(left + right for left, right in model["merges"])


def _grown(base: JsonBackend, tokens: Sequence[str], new_merges: Merges) -> Saved:
    # Added tokens join the model, or the library would number them after the new ones.
    vocab = _old_vocab(base) | {token: n for n, token in enumerate(tokens, base.vocab_size)}
    merges = [*base.spec["model"]["merges"], *new_merges]
    spec = base.spec | {"model": base.spec["model"] | {"vocab": vocab, "merges": merges}}
    files = base.complete_files()
    kept = {name: data for name, data in files.items() if name in TRANSFORMERS_FILES}
    if "vocab_size" in (config := Saved(kept).json(CONFIG)):
        kept[CONFIG] = as_json(config | {"vocab_size": base.vocab_size + len(tokens)}, 2)
    return Saved(kept | {SPEC: as_json(spec)} | bpe_files(vocab, merges))


def _backend(saved: Saved) -> JsonBackend:
    backend = load_encoder(saved).backend
    assert isinstance(backend, JsonBackend)
    return backend


def _base(model: ExtendedBpe) -> JsonBackend:
    return _backend(model.base)


def _old_vocab(base: JsonBackend) -> dict[str, int]:
    added = {token["content"]: token["id"] for token in base.spec["added_tokens"]}
    return dict(base.spec["model"]["vocab"]) | added


@functools.lru_cache(maxsize=1)
def _alphabet(base: JsonBackend) -> bpe_trainer.Alphabet:
    model, vocab = base.spec["model"], _old_vocab(base)
    tokens = [""] * base.vocab_size
    for token, number in vocab.items():
        tokens[number] = token

    # The unknown token and the byte tokens do not spell their text, so nothing merges with them.
    symbols = np.arange(len(tokens), dtype=np.uint32)
    stand_ins = [model["unk_token"], *(BYTE_TOKENS if model["byte_fallback"] else ())]
    symbols[[vocab[token] for token in stand_ins if token in vocab]] = BARRIER

    def spell(words: Ragged) -> Ragged:
        ids = base.tokenize(words)
        return ragged(symbols[ids.flat], ids.offsets - ids.offsets[0])

    return bpe_trainer.Alphabet(tokens, spell, model["continuing_subword_prefix"] or "")
