"""The text on which a report measures tokenizers: held out where there is some."""

from dataclasses import dataclass, replace
from typing import Any

from tokenmill.corpus.documents import Use
from tokenmill.corpus.files import FileRange, Reading
from tokenmill.corpus.shards import FileShard
from tokenmill.inspection.finished import Finished
from tokenmill.inspection.survey import drawn
from tokenmill.manifest import Record
from tokenmill.output.records import by_split
from tokenmill.output.shards import Rows
from tokenmill.output.shards.shard_files import TRAIN, VALIDATION

SAMPLE_BYTES = 8 << 20
LONGEST_TOKENS = 100_000
"""A longer document is cut, so that it does not stand for the whole corpus."""
_LONGEST_CHARACTERS = 4 * LONGEST_TOKENS
_FEWEST_DOCUMENTS = 20
_BYTES_READ = 400 << 20
_FILES_READ = 32


@dataclass(frozen=True)
class Sample:
    split: str
    origin: str
    """Where its text came from, in words."""
    is_original: bool
    """Whether it is the text of the input, and not what a tokenizer has left of it."""
    texts: list[str]
    labels: list[Any]
    """The value of the field that figures are broken down by, if there is one."""


def split_and_share(output: Finished) -> tuple[str, float]:
    """The split to draw from, and the share of its documents that makes a sample."""
    totals = output.content["totals"]
    split = VALIDATION if totals["validation_documents"] else TRAIN
    shards = [shard for shard in output.shards if shard["split"] == split]
    tokens, documents = (sum(shard[name] for shard in shards) for name in ("tokens", "documents"))
    return split, _share(tokens * totals["text_bytes"] / max(totals["tokens"], 1), documents)


def _share(text_bytes: float, documents: float) -> float:
    return max(SAMPLE_BYTES / max(text_bytes, 1), _FEWEST_DOCUMENTS / max(documents, 1))


def take_sample(output: Finished, split: str, rows: list[Rows], by: int | None) -> Sample:
    """Shards give a fair draw from the whole split, but not every tokenizer gives its text back."""
    encoder = output.encoder
    is_lossless = encoder.backend.is_lossless and not output.settings.parse_special_tokens
    if not is_lossless and (sample := _from_input(output, split, by)).texts:
        return sample
    documents = (ids.slice(n, n + 1).flat for ids, _ in rows for n in range(ids.rows))
    inner = (encoder.without_ends(ids)[:LONGEST_TOKENS].tolist() for ids in documents)
    texts = [encoder.backend.decode(ids, skip_special_tokens=True) for ids in inner]
    labels = [] if by is None else [v for some in rows for v in some.labels.kept[by].to_pylist()]
    origin = "decoded from the shards, " + (
        "which gives the text exactly"
        if is_lossless
        else "as the input is gone or changed: what the tokenizer normalizes or lacks is lost"
    )
    return Sample(split, origin, is_lossless, texts, labels)


def _from_input(output: Finished, split: str, by: int | None) -> Sample:
    def in_split(record: Record) -> int:
        return by_split(record["documents"], record["validation_documents"])[split == VALIDATION]

    present = output.unchanged_inputs()
    wanted = list(filter(in_split, output.content["inputs"]))
    records = [record for record in wanted if record["path"] in present]
    records = records[:: len(records) // _FILES_READ + 1]
    reach = _BYTES_READ // max(len(records), 1)
    parts = [min(reach / (r["text_bytes"] + 1), 1) * in_split(r) for r in records]
    size = sum(n * r["text_bytes"] / r["documents"] for n, r in zip(parts, records, strict=True))
    share = _share(size, sum(parts))

    reading = replace(Reading.of(output.settings, output.layout.keep), on_bad_record="skip")
    texts: list[str] = []
    labels: list[Any] = []
    first, is_whole = 0, records == wanted
    for record in records:
        shard = FileShard("", (FileRange.whole(present[record["path"]]),), reading)
        left, done = record["documents"], 0
        for batch, (uses, kept, _) in shard.read():
            rows = drawn(first, min(len(batch), left), share)
            rows = rows[(uses[rows] == Use.HELD_OUT) == (split == VALIDATION)]
            texts += [text[:_LONGEST_CHARACTERS] for text in batch.take(rows).to_pylist()]
            labels += [] if by is None else kept[by].take(rows).to_pylist()
            first, left, done = first + len(batch), left - len(batch), done + batch.nbytes
            if left <= 0 or done >= reach:
                is_whole &= left <= 0
                break
    part = f"up to {reach / 1e6:,.0f} MB of each of {len(records)} of the input's files"
    return Sample(split, f"read from {'the input' if is_whole else part}", True, texts, labels)
