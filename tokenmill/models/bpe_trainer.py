"""Learning BPE merges, by the rules of `tokenizers`' BpeTrainer but with 64-bit counts.

With the words `low` (5 times) and `lot` (2), the pairs are (l, o): 7, (o, w): 5 and (o, t): 2.
The first merge makes `lo`, which leaves (lo, w): 5 and (lo, t): 2. The second makes `low`.
Of equally common pairs, the one with the smallest (left id, right id) goes first.
"""

from collections.abc import Iterator, Sequence, Sized
from typing import Protocol

import numpy as np

from tokenmill.counts import WordCounts
from tokenmill.errors import TokenmillError
from tokenmill.kernels import lattice
from tokenmill.kernels.bpe_train import Merger
from tokenmill.kernels.ragged import Array, Ragged
from tokenmill.models.base import Advance

# A pair far rarer than the last merge will be is not worth indexing. The floor is a guess at that
# count, on the low side. If the pairs above it run out, it drops and the lattice is indexed again,
# so a wrong guess costs time and never changes the result.
_FLOOR_DIVISOR = 200
_FLOOR_STEP = 16


class Alphabet(Protocol):
    """The tokens that there are before any merge."""

    @property
    def tokens(self) -> Sequence[str]:
        """By id, the special tokens first."""

    def spell(self, words: Ragged) -> Ragged:
        """Each word as the ids of its symbols."""


def count_pairs(words: WordCounts, alphabet: Alphabet) -> Array:
    return lattice.count_pairs(_lay_out([words], alphabet, len(alphabet.tokens)))


def learn_merges(
    words: Sequence[WordCounts],
    pairs: Array,
    alphabet: Alphabet,
    *,
    vocab_size: int,
    min_frequency: int,
    advance: Advance,
) -> tuple[dict[str, int], list[tuple[str, str]]]:
    """The vocabulary and the merges."""
    tokens = list(alphabet.tokens)
    vocab = {token: number for number, token in enumerate(tokens)}
    merges: list[tuple[str, str]] = []
    cells = _lay_out(words, alphabet, vocab_size)

    # A merge that spells a token of the alphabet, a special one, takes that token's id. The kernel
    # knows no spellings, so it leaves to us each pair whose left token is the start of one.
    starts = {token[:length] for token in tokens for length in range(1, len(token))}
    watched = np.zeros(vocab_size, np.bool_)
    watched[: len(tokens)] = [token in starts for token in tokens]

    for merger in _mergers(cells, pairs, vocab_size, max(min_frequency, 1)):
        while len(vocab) < vocab_size and (best := merger.best):
            token = tokens[best[0]] + tokens[best[1]]
            fresh = range(len(vocab), min(len(vocab) + _merges_per_step(merges), vocab_size))
            ids = [vocab[token]] if token in vocab else fresh
            watched[ids[0]] = token in starts
            for left, right in merger.merge(ids, watched):
                merges.append((tokens[left], tokens[right]))
                if (token := tokens[left] + tokens[right]) not in vocab:
                    vocab[token] = len(tokens)
                    tokens.append(token)
            advance(len(vocab))
        if len(vocab) >= vocab_size:
            break
    return vocab, merges


def _merges_per_step(merges: Sized) -> int:
    """Few at first, when each is slow, so that progress shows and Ctrl-C is heard."""
    return 1 + len(merges) // 16


def _lay_out(words: Sequence[WordCounts], alphabet: Alphabet, tokens: int) -> lattice.Lattice:
    cells = 1 + sum(lattice.cells_for(part.words) for part in words)
    if cells > lattice.MAX_CELLS:
        raise TokenmillError(
            f"The distinct words take {cells:,} bytes, and BPE training's limit is "
            f"{lattice.MAX_CELLS:,}; train on a part of the corpus."
        )
    return lattice.lay_out(words, alphabet.spell, tokens)


def _mergers(
    cells: lattice.Lattice, pairs: Array, vocab_size: int, lowest: int
) -> Iterator[Merger]:
    floor = int(pairs["count"].sum(dtype=float) / vocab_size / _FLOOR_DIVISOR)
    while floor > lowest:
        yield Merger(cells, pairs, floor)
        pairs = lattice.count_pairs(cells)
        floor //= _FLOOR_STEP
    yield Merger(cells, pairs, lowest)
