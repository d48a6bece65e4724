"""Unigram's seed pieces: the substrings that cover the most text, found from word counts.

Substrings grow a character at a time, at all their positions at once. As in SentencePiece, a seed
occurs at least twice, scores its count times its length, and is not always followed by the same
character. With `▁casa` (3 times) and `▁case` (2), `▁cas` scores 20 and `▁casa` 15,
while `▁ca` is no seed.
"""

import numpy as np
import pyarrow.compute as pc

from tokenmill.counts.word_counts import WordCounts
from tokenmill.kernels.arrow import numbers_from_arrow, numbers_to_arrow
from tokenmill.kernels.ragged import Array
from tokenmill.kernels.utf8 import CODE_POINTS, code_points, spell, strings_of

_SEED = np.dtype([(name, np.int64) for name in ("start", "length", "count")])
_END = ord("\n")
"""The character that ends each word. No word contains it."""


def find_seeds(table: WordCounts, wanted: int, longest: int) -> WordCounts:
    """The best seeds and their counts, best first, with some spare for the library to reject."""
    characters, weights = _characters(table)
    seeds, most = np.empty(0, _SEED), 2 * wanted
    starts = np.flatnonzero(characters != _END).astype(np.uint32)
    ids = np.zeros(len(starts), np.int32)
    shorter = np.zeros(1, _SEED)
    for length in range(1, longest + 2):
        # A substring is its prefix's id and one more character.
        last = characters[starts + (length - 1)]
        has_room = last != _END
        starts, keys = starts[has_room], (ids * np.int64(CODE_POINTS) + last)[has_room]
        encoded = pc.dictionary_encode(numbers_to_arrow(keys))
        ids = numbers_from_arrow(encoded.indices, np.int32)
        prefixes = numbers_from_arrow(encoded.dictionary, np.int64) // CODE_POINTS
        found = np.zeros(len(prefixes), _SEED)
        found["start"][ids], found["length"] = starts, length
        found["count"] = np.bincount(ids, weights[starts], len(found))

        if length <= longest:
            is_prefix_only = found["count"] == shorter["count"][prefixes]
            shorter["count"][prefixes[is_prefix_only]] = 0
        seeds = _best(np.concatenate([seeds, shorter[(shorter["count"] > 1) & (length > 2)]]), most)
        lowest = _scores(seeds)[-1] if len(seeds) == most else 0
        may_grow = ((found["count"] > 1) & (found["count"] * longest >= lowest))[ids]
        starts, ids, shorter = starts[may_grow], ids[may_grow], found
        if not len(starts):
            break

    text = spell(characters)
    pieces = strings_of(text[start : start + length] for start, length, _ in seeds.tolist())
    return WordCounts(pieces, np.ascontiguousarray(seeds["count"]))


def _characters(table: WordCounts) -> tuple[Array, Array]:
    """The code points of all the words, and for each the count of its word."""
    words = table.words
    data = np.insert(words.flat, words.offsets[1:] - words.offsets[0], _END)
    characters = code_points(data.tobytes().decode())
    lengths = np.diff(np.flatnonzero(characters == _END), prepend=-1)
    return characters, np.repeat(table.counts.astype(np.float64), lengths)


def _scores(seeds: Array) -> Array:
    return np.asarray(seeds["count"] * seeds["length"])


def _best(seeds: Array, most: int) -> Array:
    return seeds[np.argsort(-_scores(seeds), kind="stable")[:most]]
