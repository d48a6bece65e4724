from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from helpers import as_ragged, to_lists
from hypothesis import given, settings
from hypothesis import strategies as st

from tokenmill.counts.word_counts import WordCounts
from tokenmill.kernels.bpe_apply import Merges
from tokenmill.kernels.lattice import sum_pairs
from tokenmill.kernels.spelling import Speller, id_table, unknown
from tokenmill.models import bpe_trainer


def letters(special=()):
    tokens = [*special, *"abc"]
    ids = {ord(letter): tokens.index(letter) for letter in "abc"}
    return bpe_trainer.Alphabet(tokens, Speller(id_table(ids, ids), False, unknown()).spell)


def slow_train(counts, tokens, limits):
    vocab_size, min_frequency, longest, allows = limits
    vocab, merges = {token: n for n, token in enumerate(tokens)}, []
    words = {word: list(word) for word in counts}
    while len(vocab) < vocab_size:
        pairs = Counter()
        for word, symbols in words.items():
            for pair in pairwise(symbols):
                token = "".join(pair)
                if (
                    len(token) < max(longest or 99, 3)
                    and token not in vocab
                    and (allows or bool)(token)
                ):
                    pairs[pair] += counts[word]
        best = min(pairs, key=lambda p: (-pairs[p], vocab[p[0]], vocab[p[1]]), default=None)
        if best is None or pairs[best] < max(min_frequency, 1):
            break
        merges.append(best)
        vocab.setdefault("".join(best), len(vocab))
        for symbols in words.values():
            for index in range(len(symbols)):
                if tuple(symbols[index : index + 2]) == best:
                    symbols[index : index + 2] = ["".join(best)]
    return vocab, merges


def fast_train(counts, alphabet, limits):
    parts = [WordCounts.from_dict(dict(list(counts.items())[half::2])) for half in (0, 1)]
    pairs = sum_pairs(
        bpe_trainer.count_pairs(part, alphabet.spell, len(alphabet.tokens)) for part in parts
    )
    return bpe_trainer.learn_merges(parts, pairs, alphabet, limits, int)


@settings(max_examples=400)
@given(
    counts=st.dictionaries(
        st.text("abc", max_size=14), st.integers(0, 5) | st.integers(0, 2**45), max_size=12
    ),
    special=st.lists(st.text("abc", min_size=2, max_size=4), unique=True, max_size=3),
    limits=st.builds(
        bpe_trainer.Limits,
        st.integers(6, 60) | st.just(70_000),
        st.integers(0, 4),
        st.none() | st.integers(1, 6),
        st.sampled_from([None, lambda token: "ab" not in token]),
    ),
)
def test_trains_as_the_reference_does(counts, special, limits):
    alphabet = letters(special)
    expected = slow_train(counts, alphabet.tokens, limits)
    assert fast_train(counts, alphabet, limits) == expected


@pytest.mark.parametrize("count", [2**31, 2**32, 2**40])
def test_counts_past_32_bits_come_first(count):
    _, merges = fast_train({"ab": 1000, "cb": count}, letters(), bpe_trainer.Limits(4, 2))
    assert merges == [("c", "b")]


def slow_apply(merges, word):
    ranks = {(left, right): (rank, token) for rank, (left, right, token) in enumerate(merges)}
    word = list(word)
    while found := [
        (ranks[p][0], at, ranks[p][1]) for at, p in enumerate(pairwise(word)) if p in ranks
    ]:
        _, at, token = min(found)
        word[at : at + 2] = [token]
    return word


token = st.integers(0, 5)


@settings(max_examples=200)
@given(
    st.lists(st.tuples(token, token, token), max_size=25),
    st.lists(st.lists(token, max_size=40), max_size=6),
    st.sampled_from([1, 9]),
)
def test_applies_any_merges_as_the_reference_does(merges, words, times):
    words = [word * times for word in words]
    fast = Merges(np.array(merges, np.uint32).reshape(-1, 3)).apply(as_ragged(words * 20))
    assert to_lists(fast) == [slow_apply(merges, word) for word in words] * 20


def test_merges_a_megabyte_of_one_letter():
    doubling = Merges(np.array([(n, n, n + 1) for n in range(20)], np.uint32))
    assert to_lists(doubling.apply(as_ragged([bytes(2**20 + 3)]))) == [[20, 1, 0]]
