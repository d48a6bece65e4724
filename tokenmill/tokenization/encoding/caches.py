"""Remembering the tokens of chunks and words, since most of a batch's were in earlier ones."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from queue import LifoQueue

from tokenmill.kernels.dictionary import Dictionary
from tokenmill.kernels.ragged import Array, Ragged, RaggedBuilder, gather
from tokenmill.system.machine import cores, memory_limit
from tokenmill.tokenization import chunking
from tokenmill.tokenization.encoding.backend import Backend
from tokenmill.tokenization.rows import id_type

_SHARES_OF_MEMORY, _MOST_GROWTH = 16, 3
"""A cache has `DICTIONARY_BYTES`, or more on a machine with much memory for each core."""


class Cache:
    """The tokens of distinct strings. It is emptied when it is full."""

    def __init__(self, tokenize: Callable[[Ragged], Ragged], vocab_size: int) -> None:
        self._tokenize, self._dtype = tokenize, id_type(vocab_size)
        least, share = chunking.DICTIONARY_BYTES, memory_limit() // cores() // _SHARES_OF_MEMORY
        self._room = min(max(share, least), _MOST_GROWTH * least)
        self._strings, self._tokens = Dictionary(self._room // 2), RaggedBuilder(self._dtype)

    def tokens_of(
        self,
        divided: Iterable[tuple[Ragged, Array]],
        before: Sequence[int] = (),
        after: Sequence[int] = (),
    ) -> Ragged:
        """For each string that was cut or split, the tokens of its parts, between fixed ones."""
        if self._strings.nbytes + self._tokens.filled.flat.nbytes > self._room:
            self._strings, self._tokens = Dictionary(self._room // 2), RaggedBuilder(self._dtype)
        ids, new = chunking.numbered(divided, self._strings)
        self._tokens.append(self._tokenize(new))
        return gather(self._tokens.filled, ids, before, after)


class Caches:
    """A cache of chunks, and behind it one of words, for one thread at a time."""

    def __init__(self, backend: Backend) -> None:
        split = backend.word_rule.splitter()
        words = self.words = Cache(backend.tokenize, backend.vocab_size)
        self.chunks = Cache(
            lambda chunks: words.tokens_of(map(split, chunking.in_runs(chunks))), backend.vocab_size
        )


class SharedCaches:
    """Caches that outlive a task, for any number of threads.

    A batch borrows the caches that were given back last. So there are only as many as there are
    batches at one moment, and they have more hits than a cache for each thread would.
    """

    def __init__(self, backend: Backend) -> None:
        self._backend, self._free = backend, LifoQueue[Caches | None]()
        for _ in range(cores()):
            self._free.put(None)

    @contextmanager
    def borrowed(self) -> Iterator[Caches]:
        caches = self._free.get()
        try:
            yield (caches := caches or Caches(self._backend))
        except BaseException:  # They may have numbered strings whose tokens they lack.
            caches = None
            raise
        finally:
            self._free.put(caches)
