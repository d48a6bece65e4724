"""Splitting text where the class of its characters changes, as BERT and many others do."""

from typing import Any

import numpy as np

from tokenmill.kernels.jit import inline, kernel
from tokenmill.kernels.machine import copy_items, unsigned
from tokenmill.kernels.ragged import Array, Ragged, padded
from tokenmill.kernels.utf8 import character_at

GLUE, RUN, OTHER_RUN, ALONE, DROPPED = range(5)
"""A word is a run of one of two classes, or one character alone. Glue joins either run."""


def split_by_class(texts: Ragged, classes: Array) -> tuple[Ragged, Array]:
    """The words of all the texts, and the index of each text's first word."""
    words = Ragged(padded(len(texts.flat), np.uint8), padded(len(texts.flat), np.int64))
    first_words = np.zeros_like(texts.offsets)
    _split(texts, classes, words, first_words)
    return words.slice(0, first_words[-1]), first_words


def is_break(before: Any, after: Any) -> Any:
    """Whether a word ends between two classes, or between those of two arrays."""
    return (before >= ALONE) | (after >= ALONE) | (before + after == RUN + OTHER_RUN)


_is_break = inline(is_break)


@kernel
def _split(texts: Ragged, classes: Array, words: Ragged, first_words: Array) -> None:
    found = size = 0
    at = texts.offsets[0]
    for text in range(1, len(texts.offsets)):
        before = DROPPED
        while at < texts.offsets[text]:
            code_point, following = character_at(texts.values, at)
            kind = classes[unsigned(code_point)]
            words.offsets[unsigned(found)] = size
            found += _is_break(before, kind) & (kind != DROPPED)
            copy_items(words.values, size, texts.values, at)
            size += (following - at) * (kind != DROPPED)
            before, at = kind, following
        first_words[text] = found
    words.offsets[found] = size
