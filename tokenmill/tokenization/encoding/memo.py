"""Remembering the tokens of words, since most of a shard's were in the shards before it."""

from collections.abc import Callable

import numpy as np

from tokenmill.kernels.dictionary import Dictionary
from tokenmill.kernels.ragged import Ragged, RaggedBuilder, gather
from tokenmill.tokenization import chunking


class Memo:
    """A function from words to their tokens, for one thread to use. It starts afresh when full."""

    def __init__(self, tokenize: Callable[[Ragged], Ragged]) -> None:
        self._tokenize = tokenize
        self._words, self._tokens = Dictionary(), RaggedBuilder(np.uint32)

    def __call__(self, words: Ragged) -> Ragged:
        if self._words.nbytes + self._tokens.filled.flat.nbytes > chunking.DICTIONARY_BYTES:
            self._words, self._tokens = Dictionary(), RaggedBuilder(np.uint32)
        known = len(self._words)
        numbers = self._words.add(words)
        self._tokens.append(self._tokenize(self._words.strings.slice(known, len(self._words))))
        return gather(self._tokens.filled, Ragged(numbers, np.arange(words.rows + 1)))
