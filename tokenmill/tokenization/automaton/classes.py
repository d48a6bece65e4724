"""Sorting characters into classes: those that match the same leaves of a pattern are alike."""

import re
from collections.abc import Sequence
from itertools import compress

import numpy as np

from tokenmill.errors import TokenmillError
from tokenmill.kernels.ragged import Array
from tokenmill.kernels.utf8 import CODE_POINTS, CharacterTable, code_points, spell
from tokenmill.tokenization.automaton.syntax import NotATableError
from tokenmill.tokenization.spec import reference

_MOST_LEAVES = 250
_IDEOGRAPHS = 0x3400
_EXAMPLES = np.r_[0 : _IDEOGRAPHS + 1, 0xE000, 0xF900:0x10001]
"""These have every general category. To ask the library about all characters takes a second."""
_ALL_EXAMPLES = np.r_[0:0x40001, 0xDFFFE:0xF0001, 0xFFFFD:0x100001, 0x10FFFD:CODE_POINTS]
"""For other properties, and for ranges past those: all but the planes that are empty or private."""
_OTHER_PROPERTY = re.compile(r"\\[pP]\{(?!\^?[CLMNPSZ][a-z]?\})|\[:|\\[wW]")
_NUMBERED = re.compile(r"\\x\{([\da-fA-F]+)\}|\\u([\da-fA-F]{4})")


class Classes:
    """The classes of a pattern's leaves. They count from 1, as 0 stands for the end of a text."""

    def __init__(self, leaves: Sequence[str]) -> None:
        self._leaves = leaves
        if len(leaves) > _MOST_LEAVES:
            raise NotATableError(f"names over {_MOST_LEAVES} characters or sets of them")
        examples = _examples("".join(leaves))
        self._signatures, classes = np.unique(self._signatures_of(examples), return_inverse=True)
        if len(self._signatures) > _MOST_LEAVES:
            raise NotATableError(f"tells over {_MOST_LEAVES} kinds of character apart")
        self.table = CharacterTable(self._classify, np.uint8)
        self.table.values[examples] = classes + 1
        bits = (np.unpackbits(np.frombuffer(each, np.uint8)) for each in self._signatures.tolist())
        self.members = [frozenset(), *(frozenset(compress(leaves, each)) for each in bits)]
        """By class, the leaves that match it."""

    def _signatures_of(self, points: Array) -> Array:
        """For each of some sorted code points, a bit for each leaf that matches it."""
        characters = spell(points)
        signatures = np.zeros((len(points), len(self._leaves) // 8 + 1), np.uint8)
        for number, leaf in enumerate(self._leaves):
            if len(literal := re.sub(r"^\\(\W)$|^\.$", r"\1", leaf)) == 1:
                matches = points == ord(literal)
            else:
                others = code_points(reference.without(leaf, characters))
                matches = np.isin(points, others, invert=True, kind="table")
            signatures[matches, number // 8] |= 0x80 >> number % 8
        return signatures.view(f"V{signatures.shape[1]}").ravel()

    def _classify(self, points: Array) -> Array:
        signatures = self._signatures_of(points)
        for point in points[~np.isin(signatures, self._signatures)]:
            raise TokenmillError(
                f"The split pattern sets U+{point:04X} apart from the characters around it, by "
                "Unicode properties alone. Name such characters by their code points."
            )
        return np.searchsorted(self._signatures, signatures) + 1


def _examples(source: str) -> Array:
    """A character of every class. A range in the pattern starts a class at each of its ends."""
    named = [*map(ord, source), *(int(a or b, 16) for a, b in _NUMBERED.findall(source))]
    needs_all = _OTHER_PROPERTY.search(source) or max(named) > _IDEOGRAPHS
    points = np.r_[
        _ALL_EXAMPLES if needs_all else _EXAMPLES, np.add.outer(named, [-1, 0, 1]).ravel()
    ]
    is_valid = (points >= 0) & (points < CODE_POINTS) & (points >> 11 != 0xD800 >> 11)
    return np.flatnonzero(np.bincount(points[is_valid]))
