"""Splitting chunks into words."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from tokenmill import reference
from tokenmill.kernels import gpt2_split
from tokenmill.kernels.ragged import Array, Ragged
from tokenmill.kernels.utf8 import CODE_POINTS, SeenCharacters, code_points

Splitter = Callable[[Ragged], tuple[Ragged, Array]]
"""Gives the words of some chunks, and the index of each chunk's first word."""


class Split(Protocol):
    """A rule for finding words."""

    @property
    def name(self) -> str:
        """Stored with word counts, which serve any model whose split has the same name."""

    def splitter(self) -> Splitter:
        """A function for one thread to use."""


@dataclass(frozen=True)
class Gpt2Split:
    """GPT-2's split, with the character classes of the `tokenizers` that is installed."""

    name = "gpt2"

    def splitter(self) -> Splitter:
        patterns = {
            gpt2_split.LETTER: r"\p{L}",
            gpt2_split.NUMBER: r"\p{N}",
            gpt2_split.WHITESPACE: r"\s",
        }
        seen, classes = SeenCharacters(), np.zeros(CODE_POINTS, np.uint8)

        def split(chunks: Ragged) -> tuple[Ragged, Array]:
            if characters := seen.add(chunks):
                for kind, pattern in patterns.items():
                    classes[code_points(reference.matching(pattern, characters))] = kind
            return gpt2_split.split_gpt2(chunks, classes)

        return split
