"""Cutting documents into chunks by a tokenizer's rule."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tokenmill.kernels.cut import FIRM, UNSURE, cut, cut_long, undo_unsure_cuts
from tokenmill.kernels.ragged import Array, Ragged, concatenate, gather, offsets_of, ragged
from tokenmill.kernels.utf8 import CODE_POINTS, code_points, spell, strings_of

_PRINTABLE_ASCII = np.arange(0x21, 0x7F)


@dataclass(frozen=True)
class Cuts:
    """Where a tokenizer's documents can be cut, so that the chunks give the ids of the whole."""

    separators: str = ""
    """A cut is before one of these. With none, a document is one chunk."""
    firm: Callable[[str], str] | None = None
    """Picks the firm characters from a string. If given, a separator needs one on each side."""
    prepends: bool = False
    """Whether each document first gets a space in front, as all its later chunks have."""
    obstacle: str = ""
    """Why there are no separators."""
    longest: int | None = None
    """If any two characters can be cut apart, the bytes after which a chunk is cut."""

    def cutter(self) -> Callable[[Ragged], tuple[Ragged, Array]]:
        """A function for one thread. It gives the chunks, and each document's first chunk."""
        states = np.zeros(CODE_POINTS, np.uint8)
        states[0] = UNSURE  # NUL stands for the end of a document.

        def learn(unseen: Array) -> None:
            if self.firm and len(unseen):
                states[unseen] = UNSURE
                states[code_points(self.firm(spell(unseen)))] = FIRM

        def cut_documents(documents: Ragged) -> tuple[Ragged, Array]:
            if not self.separators:
                return documents, np.arange(documents.rows + 1)
            chunks, firsts = cut(
                _prepend(documents) if self.prepends else documents, self.separators
            )
            if self.firm:
                # A character is unsure in the batch that first has it: fewer cuts are as exact.
                chunks, unseen = undo_unsure_cuts(chunks, firsts, states)
                learn(unseen)
            return cut_long(chunks, firsts, self.longest) if self.longest else (chunks, firsts)

        learn(_PRINTABLE_ASCII)
        return cut_documents


def _prepend(documents: Ragged) -> Ragged:
    """A space before each document that is not empty."""
    has_text = np.diff(documents.offsets) > 0
    space_and_text = np.full((np.count_nonzero(has_text), 2), documents.rows, np.uint32)
    space_and_text[:, 1] = np.flatnonzero(has_text)
    parts = ragged(space_and_text.ravel(), offsets_of(2 * has_text))
    return gather(concatenate(documents, strings_of(" ")), parts)
