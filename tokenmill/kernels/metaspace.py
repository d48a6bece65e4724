"""Writing spaces as a marker such as `▁`, and starting words at it, as SentencePiece does."""

import numpy as np

from tokenmill.kernels.jit import kernel
from tokenmill.kernels.machine import copy_items, unsigned
from tokenmill.kernels.ragged import Array, Ragged, padded, ragged
from tokenmill.kernels.utf8 import character_at

NO_SPLIT, AT_EACH, AT_RUNS = range(3)
_SPACE = ord(" ")


def mark_spaces(texts: Ragged, marker: str, *, prefix: bool, split: int) -> tuple[Ragged, Array]:
    """The words of all the texts, and the index of each text's first word.

    `prefix` puts a marker before a text that starts with none. With it, `"a  b"` gives `▁a▁▁b`
    unsplit, `▁a`, `▁`, `▁b` when split `AT_EACH` marker, and `▁a`, `▁▁b` when split `AT_RUNS`.
    """
    data = np.frombuffer(marker.encode(), np.uint8)
    spelled = ragged(data, np.array([0, len(data)]))
    most = len(texts.flat) + texts.rows
    words = Ragged(padded(most * len(data), np.uint8), padded(most, np.int64))
    first_words = np.zeros_like(texts.offsets)
    _mark(texts, spelled, prefix, split, words, first_words)
    return words.slice(0, first_words[-1]), first_words


@kernel
def _mark(
    texts: Ragged, marker: Ragged, prefix: bool, split: int, words: Ragged, first_words: Array
) -> None:
    marker_code_point, marker_length = character_at(marker.values, 0)
    found = size = 0
    at = texts.offsets[0]
    for text in range(1, len(texts.offsets)):
        is_first, was_marker = True, False
        while at < texts.offsets[text]:
            code_point, following = character_at(texts.values, at)
            is_marker = code_point in (_SPACE, marker_code_point)
            splits = split == AT_EACH or (split == AT_RUNS and not was_marker)
            if is_first or (is_marker and splits):
                words.offsets[unsigned(found)] = size
                found += 1
            if is_marker or (is_first and prefix):
                copy_items(words.values, size, marker.values, 0)
                size += marker_length
            if not is_marker:
                copy_items(words.values, size, texts.values, at)
                size += following - at
            is_first, was_marker, at = False, is_marker, following
        first_words[text] = found
    words.offsets[found] = size
