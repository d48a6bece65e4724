"""A tokenizer's added tokens, normalizers and pre-tokenizers, as steps over distinct chunks."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, lru_cache, partial, reduce
from typing import Protocol

import numpy as np

from tokenmill.kernels.pair_split import Neighbours
from tokenmill.kernels.ragged import Array, Ragged, without_first
from tokenmill.kernels.utf8 import code_points
from tokenmill.tokenization.spec import components
from tokenmill.tokenization.spec.reference import Spec
from tokenmill.tokenization.words.added_tokens import AddedToken, Segments, TokenFinder, as_words
from tokenmill.tokenization.words.boundaries import Boundaries
from tokenmill.tokenization.words.cuts import Cuts
from tokenmill.tokenization.words.normalizers import normalizer, normalizer_step
from tokenmill.tokenization.words.pre_tokenizers import Splitter, Step, steps_of
from tokenmill.tokenization.words.safety import Normalizing

_IRRELEVANT = ("type", "trim_offsets")
_LONGEST_SHOWN = 200
_LONGEST_CHUNK = 1 << 16


class WordFinder(Protocol):
    """What dictionary-encoding needs of a tokenizer."""

    @property
    def cuts(self) -> Cuts: ...

    def splitter(self) -> Splitter:
        """A function from chunks to words, for one thread to use."""


@dataclass(frozen=True)
class WordRule:
    """The rule by which a tokenizer.json finds words."""

    normalizers: tuple[Spec, ...]
    pre_tokenizers: tuple[Spec, ...]
    in_bytes: bool = False
    """Whether words stay bytes, though the last step is to write them in GPT-2's alphabet."""
    added: tuple[AddedToken, ...] = ()
    last_split: Spec | Neighbours | None = None
    """For a BPE whose pre-tokenizers leave spaces in its words: a split that changes no id."""

    def __getstate__(self) -> dict[str, object]:
        """Only the fields: the cached steps hold library objects that cannot be pickled."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __hash__(self) -> int:
        return hash(self.name)

    @cached_property
    def name(self) -> str:
        """Stored with word counts, which serve any model whose rule has the same name."""
        return " + ".join(map(_describe, (*self.normalizers, *self.pre_tokenizers))) or "nothing"

    @cached_property
    def cuts(self) -> Cuts:
        return _cuts_of(self)

    @property
    def obstacle(self) -> str:
        """Why the library must take whole documents. Empty if it need not."""
        steps = [] if self.cuts else self._steps
        return self._context or next((step.obstacle for step in steps if step.obstacle), "")

    @property
    def splits_at_spaces(self) -> bool:
        """Whether the pre-tokenizers start a word at a space between two letters."""
        boundary = Boundaries(code_points("a"), code_points(" "), code_points("a"), False)
        return bool(_are_safe(self._steps, boundary))

    def splitter(self) -> Splitter:
        normalize = [normalizer_step(spec) for spec in self.normalizers]
        (raw, normalized), tokens = self._finders, as_words(self.added)
        first, *later = self._steps or [Step()]

        def split(chunks: Ragged) -> tuple[Ragged, Array]:
            # A `Prepend` puts back the space that starts each chunk, unless a token comes first.
            strings = without_first(chunks, 1) if self.cuts.prepends else chunks
            segments = raw.find(Segments.whole(strings))
            texts = reduce(lambda texts, step: step(texts), normalize, segments.texts)
            segments = normalized.find(segments._replace(texts=texts))
            words, first_words = first.split_first(segments.texts, segments.first_texts[:-1])
            for step in later:
                words, first_parts = step.split(words)
                first_words = first_parts[first_words]
            return segments.join(words, first_words, tokens)

        return split

    @property
    def _context(self) -> str:
        """Why a step depends on text that may be any distance away."""
        late = self.pre_tokenizers[0 if self.normalizers else 1 :]
        if any(spec.get("prepend_scheme") == "first" for spec in late):
            return "its Metaspace treats the start of a document apart"
        return self._normalizing.obstacle

    @cached_property
    def _finders(self) -> tuple[TokenFinder, TokenFinder]:
        steps = list(map(normalizer, self.normalizers)) if self.added else []

        def normalize(text: str) -> str:
            return reduce(lambda text, step: step(text), steps, text)

        return TokenFinder(self.added, None), TokenFinder(self.added, normalize)

    @cached_property
    def _normalizing(self) -> Normalizing:
        return Normalizing(self.normalizers, self.pre_tokenizers, self._finders)

    @cached_property
    def _steps(self) -> list[Step]:
        steps: list[Step] = []
        for number, spec in enumerate(self.pre_tokenizers, 1):
            steps += steps_of(spec, keep_bytes=self.in_bytes and number == len(self.pre_tokenizers))
        return steps + steps_of(self.last_split) if self.last_split else steps


@lru_cache(maxsize=8)
def _cuts_of(rule: WordRule) -> Cuts:
    """Each task has a copy of the rule, and the copies share what their cuts have learned."""
    if rule._context:
        return Cuts(lambda boundaries: np.array(False))
    is_by_character = replace(rule, added=()) == WordRule((), (components.CHARACTERS,))
    longest = _LONGEST_CHUNK if is_by_character else None
    raw, normalized = rule._finders
    judge = partial(_are_safe, [raw, rule._normalizing, normalized, *rule._steps])
    return Cuts(judge, prepends=rule._normalizing.prepends, longest=longest)


def _are_safe(steps: Sequence[TokenFinder | Normalizing | Step], boundaries: Boundaries) -> Array:
    return np.asarray(reduce(lambda known, step: step.judge(known), steps, boundaries).is_safe)


def _describe(spec: Spec) -> str:
    """Such as `Digits(individual_digits)`. Options that are off are left out."""
    options = []
    for name, value in sorted(spec.items()):
        if value and name not in _IRRELEVANT:
            text = components.with_stored_patterns(json.dumps(value, ensure_ascii=False))
            if len(text) > _LONGEST_SHOWN:
                text = hashlib.sha256(text.encode()).hexdigest()[:12]
            options.append(name if value is True else f"{name}={text}")
    return f"{spec['type']}({', '.join(options)})" if options else str(spec["type"])
