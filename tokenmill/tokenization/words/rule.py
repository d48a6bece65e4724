"""A tokenizer's normalizers and pre-tokenizers, as steps over distinct chunks."""

import hashlib
import json
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Protocol

import numpy as np

from tokenmill.kernels.metaspace import AT_RUNS, mark_spaces
from tokenmill.kernels.ragged import Array, Ragged
from tokenmill.tokenization.spec.components import with_stored_patterns
from tokenmill.tokenization.spec.reference import Spec
from tokenmill.tokenization.words.cuts import Cuts
from tokenmill.tokenization.words.normalizers import normalizer_step
from tokenmill.tokenization.words.pre_tokenizers import Splitter, pre_tokenizer_step
from tokenmill.tokenization.words.safety import safe_cuts

_IRRELEVANT = ("type", "trim_offsets")
_LONGEST_SHOWN = 200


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
    marker: str | None = None
    """A character that starts a word, since no merge joins it to another character before it."""

    def __getstate__(self) -> dict[str, object]:
        """Without the cached cuts, which hold objects of the library's that cannot be pickled."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @cached_property
    def name(self) -> str:
        """Stored with word counts, which serve any model whose rule has the same name."""
        return " + ".join(map(_describe, (*self.normalizers, *self.pre_tokenizers))) or "nothing"

    @cached_property
    def cuts(self) -> Cuts:
        return safe_cuts(self.normalizers, self.pre_tokenizers, self.marker)

    def splitter(self) -> Splitter:
        # Cutting has done the work of a first `Prepend`.
        normalize = [normalizer_step(spec) for spec in self.normalizers[self.cuts.prepends :]]
        steps = [
            pre_tokenizer_step(
                spec, keep_bytes=self.in_bytes and number == len(self.pre_tokenizers)
            )
            for number, spec in enumerate(self.pre_tokenizers, 1)
        ]
        if (marker := self.marker) and self.cuts.separators:
            steps.append(lambda words: mark_spaces(words, marker, prefix=False, split=AT_RUNS))

        def split(strings: Ragged) -> tuple[Ragged, Array]:
            first_words = np.arange(strings.rows + 1)
            for normalizer in normalize:
                strings = normalizer(strings)
            for step in steps:
                strings, first_parts = step(strings)
                first_words = first_parts[first_words]
            return strings, first_words

        return split


def _describe(spec: Spec) -> str:
    """Such as `Digits(individual_digits)`. Options that are off are left out."""
    options = []
    for name, value in sorted(spec.items()):
        if value and name not in _IRRELEVANT:
            text = with_stored_patterns(json.dumps(value, ensure_ascii=False))
            if len(text) > _LONGEST_SHOWN:
                text = hashlib.sha256(text.encode()).hexdigest()[:12]
            options.append(name if value is True else f"{name}={text}")
    return f"{spec['type']}({', '.join(options)})" if options else str(spec["type"])
