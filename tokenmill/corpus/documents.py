"""Batches of documents, and their labels: the use, kept fields and origin of each."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import IntEnum
from itertools import chain
from typing import NamedTuple, Protocol, TypeVar

import numpy as np
import pyarrow as pa

from tokenmill.corpus import blocks
from tokenmill.corpus.files import Reading
from tokenmill.corpus.tally import Account, Tally
from tokenmill.errors import TokenmillError
from tokenmill.kernels.arrow import offsets_in, strings_to_arrow
from tokenmill.kernels.ragged import Array
from tokenmill.kernels.utf8 import strings_of
from tokenmill.kernels.xxh64 import hash_rows

_VALIDATION_SEED, _SAMPLE_SEED = 0, 1


class Use(IntEnum):
    """What a document is for. All of them are encoded."""

    COUNTED = 0
    NOT_SAMPLED = 1
    HELD_OUT = 2


class Origin(NamedTuple):
    """Where a batch was read."""

    shard: str = ""
    stored_bytes: int = 0
    """How much of the input the batch took, for the progress bar."""
    accounts: tuple[Account, ...] = ()


class Labels(NamedTuple):
    """All that a batch has besides its texts or ids."""

    uses: Array
    """A `Use` for each document."""
    kept: tuple[pa.Array, ...] = ()
    origin: Origin = Origin()

    @classmethod
    def join(cls, parts: Sequence["Labels"]) -> "Labels":
        uses, kept, origins = zip(*parts, strict=True)
        shards, stored_bytes, accounts = zip(*origins, strict=True)
        filled = [each for each, some in zip(kept, uses, strict=True) if len(some)] or kept[:1]
        columns = tuple(map(pa.concat_arrays, zip(*filled, strict=True)))
        origin = Origin(shards[0], sum(stored_bytes), tuple(chain.from_iterable(accounts)))
        return cls(np.concatenate(uses), columns, origin)


class Documents(NamedTuple):
    texts: pa.Array
    labels: Labels


def uses_of(texts: pa.Array, reading: Reading, *, held_out: bool) -> Array:
    """Each document's `Use`, chosen by a hash of its text so that its position does not matter."""
    uses = np.full(len(texts), Use.HELD_OUT if held_out else Use.COUNTED, np.uint8)
    if reading.train_sample < 1 and not held_out:
        uses[_draws(texts, _SAMPLE_SEED) >= reading.train_sample] = Use.NOT_SAMPLED
    if reading.validation:
        uses[_draws(texts, _VALIDATION_SEED) < reading.validation] = Use.HELD_OUT
    return uses


def hashes_of(texts: pa.Array, seed: int) -> Array:
    return hash_rows(np.frombuffer(texts.buffers()[2], np.uint8), offsets_in(texts), seed)


def _draws(texts: pa.Array, seed: int) -> Array:
    return hashes_of(texts, seed) / 2.0**64


def coalesced(batches: Iterable[Documents]) -> Iterator[Documents]:
    """Join small batches, such as those of small files, since each batch has a fixed cost."""
    sized = ((each, sum(c.nbytes for c in (each.texts, *each.labels.kept))) for each in batches)
    return map(_joined, blocks.gathered(sized, blocks.BLOCK_BYTES // 4))


def _joined(batches: list[Documents]) -> Documents:
    if len(batches) == 1:
        return batches[0]
    texts, labels = zip(*batches, strict=True)
    return Documents(pa.concat_arrays(texts), Labels.join(labels))


def checked(texts: Iterable[object]) -> Iterator[str]:
    if isinstance(texts, str):
        raise TokenmillError("Give a list of documents, not one str.")
    for text in texts:
        if not isinstance(text, str):
            raise TokenmillError(f"A document must be a str, not {type(text).__name__}.")
        yield text


def batches_of(texts: Iterable[object]) -> Iterator[Documents]:
    """Python strings in batches, as a portion reads them."""
    sized = ((text, len(text) + 1) for text in checked(texts))
    return map(from_strings, blocks.gathered(sized, blocks.BLOCK_BYTES))


def from_strings(texts: list[str]) -> Documents:
    try:
        array = strings_to_arrow(strings_of(texts))
    except UnicodeEncodeError:
        raise TokenmillError("A document has a lone surrogate, so it is not valid text.") from None
    return Documents(array, Labels(np.full(len(texts), Use.COUNTED, np.uint8)))


class _Labelled(Protocol):
    @property
    def labels(self) -> Labels: ...


Batch = TypeVar("Batch", bound=_Labelled)


class Ledger:
    """Sums the accounts of the batches that pass through a task, and reports its progress."""

    def __init__(self, advance: Callable[[int], object]) -> None:
        self._advance, self._sums = advance, defaultdict[tuple[str, str], Tally](Tally)

    @property
    def accounts(self) -> list[Account]:
        """One for each shard and file."""
        return [Account(*names, tally) for names, tally in self._sums.items()]

    def watch(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        for batch in batches:
            for each in batch.labels.origin.accounts:
                self._sums[each.shard, each.file] += each.tally
            yield batch
            self._advance(batch.labels.origin.stored_bytes)
