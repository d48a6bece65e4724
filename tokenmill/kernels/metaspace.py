"""Writing spaces as a marker such as `▁`, and starting words at it, as SentencePiece does."""

import numpy as np

from tokenmill.kernels.jit import kernel
from tokenmill.kernels.machine import copy_items, unsigned
from tokenmill.kernels.ragged import Array, Ragged, padded, ragged
from tokenmill.kernels.utf8 import character_at

_SPACE = ord(" ")


def mark_spaces(texts: Ragged, marker: str, prefixes: Array, splits: bool) -> tuple[Ragged, Array]:
    """The words of all the texts, and the index of each text's first word.

    `prefixes` says which texts get a marker in front, if they start with none. With that, `"a  b"`
    gives `▁a▁▁b`, or if it `splits`, the words `▁a`, `▁` and `▁b`.
    """
    data = np.frombuffer(marker.encode(), np.uint8)
    spelled = ragged(data, np.array([0, len(data)]))
    most = len(texts.flat) + texts.rows
    words = Ragged(padded(most * len(data), np.uint8), padded(most, np.int64))
    first_words = np.zeros_like(texts.offsets)
    _mark(texts, spelled, prefixes, splits, words, first_words)
    return words.slice(0, first_words[-1]), first_words


@kernel
def _mark(
    texts: Ragged, marker: Ragged, prefixes: Array, splits: bool, words: Ragged, first_words: Array
) -> None:
    marker_code_point, marker_length = character_at(marker.values, 0)
    found = size = 0
    at = texts.offsets[0]
    for text in range(1, len(texts.offsets)):
        is_first = True
        while at < texts.offsets[text]:
            code_point, following = character_at(texts.values, at)
            is_marker = code_point in (_SPACE, marker_code_point)
            if is_first or (is_marker and splits):
                words.offsets[unsigned(found)] = size
                found += 1
            if is_marker or (is_first and prefixes[text - 1]):
                copy_items(words.values, size, marker.values, 0)
                size += marker_length
            if not is_marker:
                copy_items(words.values, size, texts.values, at)
                size += following - at
            is_first, at = False, following
        first_words[text] = found
    words.offsets[found] = size
