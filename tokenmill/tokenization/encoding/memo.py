"""Remembering the tokens of words, since most of a portion's words were in earlier ones."""

from collections.abc import Callable
from queue import LifoQueue

import numpy as np

from tokenmill.kernels.dictionary import Dictionary
from tokenmill.kernels.ragged import Ragged, RaggedBuilder, gather
from tokenmill.system.machine import cores
from tokenmill.tokenization import chunking


class SharedMemo:
    """A function from words to their tokens, for any number of threads.

    A call borrows the memo that was given back last. So there are only as many in use as there are
    calls at one moment, and each knows more words than one for each thread would.
    """

    def __init__(self, tokenize: Callable[[Ragged], Ragged]) -> None:
        self._free = LifoQueue[_Memo]()
        for _ in range(cores()):
            self._free.put(_Memo(tokenize))

    def __call__(self, words: Ragged) -> Ragged:
        memo = self._free.get()
        try:
            return memo(words)
        except BaseException:  # It may have numbered words whose tokens it lacks.
            memo.forget()
            raise
        finally:
            self._free.put(memo)


class _Memo:
    """A cache of words' tokens, which is emptied when it reaches `DICTIONARY_BYTES`."""

    def __init__(self, tokenize: Callable[[Ragged], Ragged]) -> None:
        self._tokenize = tokenize
        self.forget()

    def forget(self) -> None:
        self._words, self._tokens = Dictionary(), RaggedBuilder(np.uint32)

    def __call__(self, words: Ragged) -> Ragged:
        if self._words.nbytes + self._tokens.filled.flat.nbytes > chunking.DICTIONARY_BYTES:
            self.forget()
        numbers, new = self._words.add(words)
        self._tokens.append(self._tokenize(new))
        return gather(self._tokens.filled, Ragged(numbers, np.arange(words.rows + 1)))
