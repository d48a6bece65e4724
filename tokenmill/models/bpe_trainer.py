"""Learning BPE merges, by the rules of `tokenizers`' BpeTrainer but with 64-bit counts.

With the words `low` (5 times) and `lot` (2), the pairs are (l, o): 7, (o, w): 5 and (o, t): 2.
The first merge makes `lo`, which leaves (lo, w): 5 and (lo, t): 2. The second makes `low`.
Of equally common pairs, the one with the smallest (left id, right id) goes first.
Unlike that trainer, this one skips a merge that would spell a special token and so take its id.
"""

from collections.abc import Callable, Iterator, Sequence, Sized
from typing import NamedTuple

import numpy as np

from tokenmill.counts.word_counts import WordCounts
from tokenmill.errors import TokenmillError
from tokenmill.kernels import lattice
from tokenmill.kernels.bpe_train import Merger
from tokenmill.kernels.ragged import Array, Ragged
from tokenmill.models.base import Advance

# A pair far rarer than the last merge will be is not worth indexing. The floor is a guess at that
# count, on the low side. If the indexed pairs run out, the floor drops and they are indexed again,
# so a wrong guess costs time and never changes the result.
_FLOOR_DIVISOR = 200
_FLOOR_STEP = 16


Spell = Callable[[Ragged], Ragged]
"""Gives each word as the ids of its symbols."""


class Alphabet(NamedTuple):
    """The tokens that there are before any merge."""

    tokens: Sequence[str]
    """By id."""
    spell: Spell
    prefix: str = ""
    """What marks a token as continuing a word."""


class Limits(NamedTuple):
    vocab_size: int
    min_frequency: int
    max_token_length: int | None = None
    allows: Callable[[str], bool] | None = None
    """A test that each new token must pass."""


def count_pairs(words: WordCounts, spell: Spell, symbols: int) -> Array:
    return lattice.count_pairs(_lay_out([words], spell, symbols))


def learn_merges(
    words: Sequence[WordCounts],
    pairs: Array | None,
    alphabet: Alphabet,
    limits: Limits,
    advance: Advance,
) -> tuple[dict[str, int], list[tuple[str, str]]]:
    """The vocabulary and the merges. If `pairs` is None, the pairs are counted here."""
    tokens, size = list(alphabet.tokens), limits.vocab_size
    vocab = {token: number for number, token in enumerate(tokens)}
    merges: list[tuple[str, str]] = []
    cells = _lay_out(words, alphabet.spell, size)

    def join(left: int, right: int) -> str:
        return tokens[left] + tokens[right][len(alphabet.prefix) :]

    # The kernel knows no spellings, so it stops before each pair that may have to be skipped: one
    # whose left token starts a token of the alphabet, or any pair if there is a test to pass.
    starts = {token[:length] for token in tokens for length in range(1, len(token))}
    watched = np.full(size, limits.allows is not None)
    watched[: len(tokens)] |= [token in starts for token in tokens]

    for merger in _mergers(cells, lattice.count_pairs(cells) if pairs is None else pairs, limits):
        while len(tokens) < size and (best := merger.best):
            if (token := join(*best)) in vocab or (limits.allows and not limits.allows(token)):
                merger.skip()
                continue
            ids = range(len(tokens), min(len(tokens) + _merges_per_step(merges), size))
            watched[ids[0]] |= token in starts
            for left, right in merger.merge(ids, watched):
                merges.append((tokens[left], tokens[right]))
                vocab[join(left, right)] = len(tokens)
                tokens.append(join(left, right))
            advance(len(tokens))
        if len(tokens) >= size:
            break
    return vocab, merges


def _merges_per_step(merges: Sized) -> int:
    """Few at first, when each is slow, so that progress shows and Ctrl-C is heard."""
    return 1 + len(merges) // 16


def _lay_out(words: Sequence[WordCounts], spell: Spell, tokens: int) -> lattice.Lattice:
    cells = 1 + sum(lattice.cells_for(part.words) for part in words)
    if cells > lattice.MAX_CELLS:
        raise TokenmillError(
            f"The distinct words take {cells:,} bytes, and BPE training's limit is "
            f"{lattice.MAX_CELLS:,}; train on a part of the corpus."
        )
    return lattice.lay_out(words, spell, tokens)


def _mergers(cells: lattice.Lattice, pairs: Array, limits: Limits) -> Iterator[Merger]:
    lowest, longest = max(limits.min_frequency, 1), limits.max_token_length or lattice.MAX_CELLS
    floor = int(pairs["count"].sum(dtype=float) / limits.vocab_size / _FLOOR_DIVISOR)
    while floor > lowest:
        yield Merger(cells, pairs, floor, longest)
        pairs = lattice.count_pairs(cells)
        floor //= _FLOOR_STEP
    yield Merger(cells, pairs, lowest, longest)
