"""The text on which a report measures tokenizers: held out where there is some."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tokenmill.arrow import lists_to_arrow
from tokenmill.corpus.documents import Use
from tokenmill.corpus.pieces import Piece, Reading
from tokenmill.corpus.shards import FileShard
from tokenmill.inspection.finished import Finished
from tokenmill.inspection.survey import drawn
from tokenmill.rows import Rows
from tokenmill.rows.shard_files import TRAIN, VALIDATION

SAMPLE_BYTES = 8 << 20
_BYTES_READ = 400 << 20
_FILES_READ = 32


@dataclass(frozen=True)
class Sample:
    split: str
    origin: str
    """Where its text came from, in words."""
    texts: list[str]
    labels: list[Any]
    """The value of the field that figures are broken down by, if there is one."""


def split_and_share(output: Finished) -> tuple[str, float]:
    """The split to draw from, and the share of its documents that makes a sample."""
    totals = output.content["totals"]
    split = VALIDATION if totals["validation_documents"] else TRAIN
    tokens = sum(shard["tokens"] for shard in output.shards if shard["split"] == split)
    documents = sum(shard["documents"] for shard in output.shards if shard["split"] == split)
    size = max(tokens * totals["text_bytes"] / max(totals["tokens"], 1), 1)
    return split, min(max(SAMPLE_BYTES / size, 20 / documents), 1)


def take_sample(output: Finished, split: str, rows: list[Rows], by: int | None) -> Sample:
    """Shards give a fair draw from the whole split, but not every tokenizer gives its text back."""
    backend = output.encoder.backend
    is_lossless = backend.is_lossless and not output.settings.parse_special_tokens
    if not is_lossless and (sample := _from_input(output, split, by)).texts:
        return sample
    lists = (lists_to_arrow(some.ids, some.ids.values.dtype).to_pylist() for some in rows)
    texts = [backend.decode(ids, skip_special_tokens=True) for some in lists for ids in some]
    labels = [] if by is None else [v for some in rows for v in some.labels.kept[by].to_pylist()]
    origin = "decoded from the shards, " + (
        "which gives the text exactly"
        if is_lossless
        else "as the input is not there: what this tokenizer normalizes or does not know is lost"
    )
    return Sample(split, origin, texts, labels)


def _from_input(output: Finished, split: str, by: int | None) -> Sample:
    present, is_held_out = output.unchanged_inputs(), split == VALIDATION
    records = [
        record
        for record in output.content["inputs"]
        if record["path"] in present
        and record["validation_documents"] != (0 if is_held_out else record["documents"])
    ]
    records = records[:: len(records) // _FILES_READ + 1]
    reading = replace(Reading.of(output.settings, output.layout.keep), on_bad_record="skip")
    reach = _BYTES_READ // max(len(records), 1)
    held = sum(r["validation_documents"] for r in records) / max(
        sum(r["documents"] for r in records), 1
    )
    size = sum(min(r["text_bytes"], reach) for r in records) * (held if is_held_out else 1)

    texts: list[str] = []
    labels: list[Any] = []
    first, is_whole = 0, len(records) == sum(bool(r["documents"]) for r in output.content["inputs"])
    for record in records:
        left, done = record["documents"], 0
        for batch, (uses, kept, _) in FileShard(
            "", (Piece.whole(present[record["path"]]),), reading
        ).read():
            rows = drawn(first, min(len(batch), left), SAMPLE_BYTES / max(size, 1))
            rows = rows[(uses[rows] == Use.HELD_OUT) == is_held_out].astype(np.int64)
            texts += batch.take(rows).to_pylist()
            labels += [] if by is None else kept[by].take(rows).to_pylist()
            first, left, done = first + len(batch), left - len(batch), done + batch.nbytes
            if left <= 0 or done >= reach:
                is_whole &= left <= 0
                break
    where = (
        "the input"
        if is_whole
        else f"the first {reach / 1e6:,.0f} MB of {len(records)} input files"
    )
    return Sample(split, f"read from {where}", texts, labels)
