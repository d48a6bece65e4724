"""Continuing someone's BPE on a new corpus.

The words are tokenized as the old tokenizer would, and merging goes on from there. The new merges
rank after the old ones, so a text is tokenized as before and then merged further. A pair that would
spell an old token is never merged: it would give that token a new meaning, and let old merges fire
after new ones, which could leave a new token out of reach.
"""

import functools
import json
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tokenmill.counts.word_counts import WordCounts
from tokenmill.errors import TokenmillError, UsageError
from tokenmill.kernels.lattice import BARRIER
from tokenmill.kernels.ragged import Array, Ragged, ragged
from tokenmill.kernels.tally import tally_rows
from tokenmill.kernels.utf8 import strings_of
from tokenmill.models import bpe_trainer, characters
from tokenmill.models.base import MOST_UNKNOWN, Advance, Trained
from tokenmill.models.derived import Derived, rule_to_train_by, rules_of
from tokenmill.models.isolated import prepends_a_space
from tokenmill.tokenization.encoding.json_backend import JsonBackend
from tokenmill.tokenization.encoding.word_models import BYTE_TOKENS
from tokenmill.tokenization.spec.components import MARKER
from tokenmill.tokenization.spec.folder import (
    CONFIG,
    NEW_TOKENS,
    SPEC,
    TRANSFORMERS_FILES,
    Saved,
    as_json,
)
from tokenmill.tokenization.spec.parsing import spelled_out
from tokenmill.tokenization.spec.reference import Spec
from tokenmill.tokenization.spec.vocab_files import Merges, bpe_files
from tokenmill.tokenization.words import WordRule

_COVERAGE = 0.9995


@dataclass(frozen=True, kw_only=True)
class ExtendedBpe(Derived):
    """`--extend TOKENIZER`. `vocab_size` counts the old tokens too."""

    extend: str
    min_frequency: int = 2

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self._load_base(self.extend) or self._old.spec["model"]["type"] != "BPE":
            raise UsageError(f"{self.base.name}: only a BPE can be extended.")
        self._new_added_tokens()

    @property
    def word_rule(self) -> WordRule:
        return rule_to_train_by(self._start)

    @property
    def roles(self) -> dict[str, str]:
        return {role: token for role, (token, _) in self._start.special_tokens.items()}

    def check_trainable(self) -> None:
        super().check_trainable()
        old, name = self._old.vocab_size, self.base.name
        if (self.vocab_size or 0) <= old:
            raise UsageError(f"--extend needs a --vocab-size over the {old:,} tokens of {name}.")
        self._require_size(self._start.vocab_size, "the old tokens and those that are given")

    def count_pairs(self, words: WordCounts) -> Array:
        alphabet = _alphabet(self._start)
        return bpe_trainer.count_pairs(words, alphabet.spell, len(alphabet.tokens))

    def train(self, words: Sequence[WordCounts], pairs: Array, advance: Advance) -> Trained:
        old, start = self._old, self._start
        new_characters = self._new_characters(start, words)
        base = self._backend(_grown(start, new_characters)) if new_characters else start
        _check_unknown_share(base, words)
        limits = bpe_trainer.Limits(self.vocab_size or 0, self.min_frequency, allows=rules_of(old))
        known = None if new_characters else pairs
        vocab, merges = bpe_trainer.learn_merges(words, known, _alphabet(base), limits, advance)
        learned = [token for token, number in vocab.items() if number >= base.vocab_size]
        files = self._as_asked(_grown(base, learned, merges)).files
        origins = as_json(_old_ids(old, vocab, merges, set(new_characters)))
        return Trained(Saved(files | {NEW_TOKENS: origins}), base.vocab_size + len(learned))

    @property
    def _start(self) -> JsonBackend:
        """The old tokenizer, with the special and added tokens that the options give."""
        added = self._new_added_tokens()
        return self._backend(_with_added(self._old, json.dumps(added))) if added else self._old

    @functools.cached_property
    def _isolated(self) -> list[str]:
        """The old tokenizer's own added tokens stay as they are."""
        old = {token["content"] for token in self._old.spec["added_tokens"]}
        return [token for token in super()._isolated if token not in old]

    def _new_added_tokens(self) -> list[Spec]:
        old = self._old
        is_special = {token["content"]: token["special"] for token in old.spec["added_tokens"]}
        for token in self.special_tokens or ():
            if old.id_of(token) is not None and not is_special.get(token):
                raise UsageError(f"{token!r} is an ordinary token of {self.base.name} already.")
        for token in filter(is_special.get, self.added_tokens or ()):
            raise UsageError(f"{token!r} is a special token of {self.base.name} already.")
        return self.new_tokens(is_special)

    def _new_characters(self, base: JsonBackend, words: Sequence[WordCounts]) -> list[str]:
        """What a BPE over characters lacks to cover the text.

        With byte fallback no text is lost, so characters take at most half of the new ids.
        """
        model = base.spec["model"]
        if base.word_rule.in_bytes or model["end_of_word_suffix"]:
            return []
        counts = characters.count_characters(words)
        prefix = model["continuing_subword_prefix"] or ""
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


def _grown(
    base: JsonBackend, tokens: Sequence[str], new_merges: Merges = (), added: Sequence[Spec] = ()
) -> Saved:
    """The tokenizer with more tokens and merges. `added` has the entries of any added tokens."""
    # Added tokens join the model, or the library would number them after the new ones.
    old_added = {token["content"]: token["id"] for token in base.spec["added_tokens"]}
    vocab = base.spec["model"]["vocab"] | old_added
    lacking = [token for token in tokens if token not in vocab]
    vocab |= {token: number for number, token in enumerate(lacking, base.vocab_size)}
    added = [*base.spec["added_tokens"], *(each | {"id": vocab[each["content"]]} for each in added)]
    merges = [*spelled_out(base.spec["model"])["merges"], *new_merges]
    model = base.spec["model"] | {"vocab": vocab, "merges": merges}
    spec = base.spec | {"model": model, "added_tokens": sorted(added, key=lambda each: each["id"])}
    files = base.complete_files()
    kept = {name: data for name, data in files.items() if name in TRANSFORMERS_FILES}
    if "vocab_size" in (config := Saved(kept).json(CONFIG)):
        kept[CONFIG] = as_json(config | {"vocab_size": base.vocab_size + len(lacking)}, 2)
    return Saved(kept | {SPEC: as_json(spec)} | bpe_files(vocab, merges))


@functools.lru_cache(maxsize=1)
def _with_added(base: JsonBackend, added: str) -> Saved:
    """`added` is a list of added tokens, in JSON. The config names any role that they take."""
    entries = json.loads(added)
    saved = _grown(base, [each["content"] for each in entries], added=entries)
    roles = JsonBackend(saved, parse_special_tokens=False).special_tokens
    new = {f"{role}_token": roles[role][0] for role in roles if role not in base.special_tokens}
    return Saved(saved.files | {CONFIG: as_json(saved.json(CONFIG) | new, 2)})


def _old_ids(
    old: JsonBackend, vocab: dict[str, int], merges: Merges, characters: set[str]
) -> dict[int, list[int]]:
    """For each new id, the old ids that stand for the same text."""
    prefix = old.spec["model"]["continuing_subword_prefix"] or ""
    made = {left + right[len(prefix) :]: (left, right) for left, right in merges}
    ids: dict[int, list[int]] = {}
    for token, number in vocab.items():
        if token in made:
            ids[number] = [n for part in made[token] for n in ids.get(vocab[part], [vocab[part]])]
        elif token in characters:
            ids[number] = old.tokenize(strings_of(token[-1])).flat.tolist()
        elif number >= old.vocab_size and prepends_a_space(old.word_rule):
            word = token if old.word_rule.in_bytes else token.replace(" ", MARKER)
            ids[number] = old.tokenize(strings_of([word])).flat.tolist()
        elif number >= old.vocab_size:
            (ids[number],) = old.encode_whole([token])
    return ids


@functools.lru_cache(maxsize=1)
def _alphabet(base: JsonBackend) -> bpe_trainer.Alphabet:
    model, tokens = base.spec["model"], [base.token_of(n) or "" for n in range(base.vocab_size)]

    # The unknown token and the byte tokens do not spell their text, so nothing merges with them.
    symbols = np.arange(len(tokens), dtype=np.uint32)
    stand_ins = [model["unk_token"], *(BYTE_TOKENS if model["byte_fallback"] else ())]
    symbols[[n for n in map(base.id_of, stand_ins) if n is not None]] = BARRIER

    def spell(words: Ragged) -> Ragged:
        ids = base.tokenize(words)
        return ragged(symbols[ids.flat], ids.offsets - ids.offsets[0])

    return bpe_trainer.Alphabet(tokens, spell, model["continuing_subword_prefix"] or "")
