"""Learning BPE merges, by the rules of `tokenizers`' BpeTrainer but with 64-bit counts.

With the words `low` (5 times) and `lot` (2), the pairs are (l, o): 7, (o, w): 5 and (o, t): 2.
The first merge makes `lo`, which leaves (lo, w): 5 and (lo, t): 2. The second makes `low`.
Of equally common pairs, the one with the smallest (left id, right id) goes first.
"""

from collections.abc import Iterator, Sequence
from typing import Protocol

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
    for merger in _mergers(cells, pairs, vocab_size, max(min_frequency, 1)):
        while len(vocab) < vocab_size and (pair := merger.pop()):
            left, right = tokens[pair[0]], tokens[pair[1]]
            merges.append((left, right))
            # A merge that spells a special token takes that token's id.
            number = vocab.setdefault(left + right, len(tokens))
            if number == len(tokens):
                tokens.append(left + right)
            merger.merge(*pair, number)
            advance(len(vocab))
        if len(vocab) >= vocab_size:
            break
    return vocab, merges


def _lay_out(words: Sequence[WordCounts], alphabet: Alphabet, tokens: int) -> lattice.Lattice:
    cells = 1 + sum(len(part.words.flat) + part.words.rows for part in words)
    if cells > lattice.MAX_CELLS:
        raise TokenmillError(
            f"The distinct words take {cells:,} bytes, and BPE training's limit is "
            f"{lattice.MAX_CELLS:,}; train on a part of the corpus."
        )
    spelled = ((alphabet.spell(part.words), part.counts) for part in words)
    return lattice.lay_out(spelled, cells, tokens)


def _mergers(
    cells: lattice.Lattice, pairs: Array, vocab_size: int, lowest: int
) -> Iterator[Merger]:
    floor = int(pairs["count"].sum(dtype=float) / vocab_size / _FLOOR_DIVISOR)
    while floor > lowest:
        yield Merger(cells, pairs, floor)
        pairs = lattice.count_pairs(cells)
        floor //= _FLOOR_STEP
    yield Merger(cells, pairs, lowest)
