"""Encoded documents: a row of token ids for each."""

from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa

from tokenmill.corpus.documents import Labels
from tokenmill.kernels.arrow import lists_from_arrow, lists_to_arrow, numbers_to_arrow
from tokenmill.kernels.ragged import Array, Ragged, take


class Rows(NamedTuple):
    """A batch of documents, encoded."""

    ids: Ragged
    labels: Labels

    @classmethod
    def from_arrow(cls, batch: pa.RecordBatch) -> Self:
        ids, *kept = batch.columns
        return cls(lists_from_arrow(ids), Labels(np.zeros(len(ids), np.uint8), tuple(kept)))

    def to_arrow(self, schema: pa.Schema) -> pa.RecordBatch:
        dtype = f"u{schema.types[0].value_type.byte_width}"
        columns = [lists_to_arrow(self.ids, dtype), *self.labels.kept]
        return pa.RecordBatch.from_arrays(columns, schema=schema)

    def slice(self, start: int, stop: int) -> "Rows":
        uses, kept, _ = self.labels
        labels = Labels(uses[start:stop], tuple(column[start:stop] for column in kept))
        return Rows(self.ids.slice(start, stop), labels)

    def take(self, indices: Array) -> "Rows":
        uses, kept, _ = self.labels
        columns = tuple(column.take(numbers_to_arrow(indices)) for column in kept)
        return Rows(take(self.ids, indices), Labels(uses[indices], columns))


def id_type(vocab_size: int) -> Any:
    return np.uint16 if vocab_size <= 1 << 16 else np.uint32
