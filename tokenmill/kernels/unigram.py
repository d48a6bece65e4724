"""Applying Unigram: of all the ways to write a word, take the one whose scores sum highest.

Sums are formed and compared in the order of `tokenizers`, so that even ties fall the same way.
"""

import numpy as np

from tokenmill.kernels.jit import inline, kernel
from tokenmill.kernels.machine import signed, unsigned
from tokenmill.kernels.ragged import Array, Ragged, padded
from tokenmill.kernels.spelling import MISSING, Unknown, put_unknown
from tokenmill.kernels.trie import NO_NODE, ROOT, child_of, make_trie
from tokenmill.kernels.utf8 import character_at

_UNKNOWN_PENALTY = 10.0
_PATH = np.dtype(
    [("score", np.float64), ("token", np.int32), ("start", np.int32), ("end", np.int64)]
)
"""By byte: the best path that ends there, and later, where the chosen token from there ends."""


class Unigram:
    def __init__(self, pieces: list[tuple[str, float]], unknown: Unknown) -> None:
        self._trie = make_trie({piece: number for number, (piece, _) in enumerate(pieces)})
        scores = [score for _, score in pieces]
        self._scores = np.array([*scores, min(scores) - _UNKNOWN_PENALTY])  # `MISSING` is the last.
        self._unknown = unknown

    def apply(self, words: Ragged) -> Ragged:
        paths = np.empty(np.diff(words.offsets).max(initial=0) + 1, _PATH)
        tokens = Ragged(padded(len(words.flat), np.uint32), np.zeros_like(words.offsets))
        _apply(self._trie, self._scores, self._unknown, words, paths, tokens)
        return tokens


@inline
def _offer(paths: Array, scores: Array, start: int, end: int, token: int) -> None:
    score, path = scores[token] + paths[unsigned(start)].score, paths[unsigned(end)]
    if score > path.score:
        path.score, path.token, path.start = score, token, start


@inline
def _find_paths(trie: Array, scores: Array, data: Array, paths: Array) -> None:
    paths[0].score = 0
    for end in range(1, len(data) + 1):
        paths[end].score = -np.inf
    start = 0
    while start < len(data):
        following = character_at(data, start)[1]
        node, is_covered = ROOT, False
        for at in range(start, len(data)):
            node = child_of(trie, node, data[unsigned(at)])
            if node == NO_NODE:
                break
            token = signed(trie[unsigned(node)].token)
            if token != MISSING:
                _offer(paths, scores, start, at + 1, token)
                is_covered |= at + 1 == following
        if not is_covered:
            _offer(paths, scores, start, following, MISSING)
        start = following


@kernel
def _apply(
    trie: Array, scores: Array, unknown: Unknown, words: Ragged, paths: Array, tokens: Ragged
) -> None:
    size = 0
    for word in range(len(words.offsets) - 1):
        data = words.values[words.offsets[word] : words.offsets[word + 1]]
        _find_paths(trie, scores, data, paths)
        at = len(data)
        while at:
            paths[paths[at].start].end = at
            at = signed(paths[at].start)

        was_missing = False
        while at < len(data):
            end = paths[at].end
            token = paths[end].token
            if token == MISSING:
                size = put_unknown(unknown, data[at:end], was_missing, tokens.values, size)
            else:
                tokens.values[unsigned(size)] = token
                size += 1
            was_missing, at = token == MISSING, end
        tokens.offsets[word + 1] = size
