"""Documents that are Python strings."""

from collections.abc import Iterable, Iterator

import pyarrow as pa

from tokenmill.arrow import strings_to_arrow
from tokenmill.corpus.lines import BLOCK_BYTES
from tokenmill.errors import TokenmillError
from tokenmill.kernels.utf8 import strings_of


def checked(texts: Iterable[object]) -> Iterator[str]:
    if isinstance(texts, str):
        raise TokenmillError("Give a list of documents, not one str.")
    for text in texts:
        if not isinstance(text, str):
            raise TokenmillError(f"A document must be a str, not {type(text).__name__}.")
        yield text


def batches_of(texts: Iterable[object]) -> Iterator[tuple[pa.Array, int]]:
    """The documents in batches, as a shard reads them."""
    batch: list[str] = []
    size = 0
    for text in checked(texts):
        batch.append(text)
        size += len(text) + 1
        if size >= BLOCK_BYTES:
            yield _to_arrow(batch), size
            batch, size = [], 0
    if batch:
        yield _to_arrow(batch), size


def _to_arrow(texts: list[str]) -> pa.Array:
    try:
        return strings_to_arrow(strings_of(texts))
    except UnicodeEncodeError:
        raise TokenmillError("A document has a lone surrogate, so it is not valid text.") from None
