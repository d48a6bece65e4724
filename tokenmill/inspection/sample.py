"""The text on which a report measures tokenizers: held out where there is some."""

from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from tokenmill.corpus.documents import Use
from tokenmill.corpus.files import Reading
from tokenmill.corpus.shards import FilePortion
from tokenmill.inspection.finished import Finished
from tokenmill.inspection.survey import LONGEST_TOKENS, Drawn, drawn
from tokenmill.manifest import InputEntry
from tokenmill.output.shards.writing import TRAIN, VALIDATION

SAMPLE_BYTES = 8 << 20
_LONGEST_BYTES = 4 * LONGEST_TOKENS
_FEWEST_DOCUMENTS = 20
_BYTES_READ = 400 << 20
_FILES_READ = 32


@dataclass(frozen=True)
class Sample:
    split: str
    origin: str
    """Where the texts came from, in words."""
    is_original: bool
    """Whether the texts are the input's own, and not decoded by a lossy tokenizer."""
    texts: list[str]
    labels: list[Any]
    """The value of the field that figures are broken down by, if there is one."""


def split_and_share(output: Finished) -> tuple[str, float]:
    """The split to draw from, and the share of its documents that makes a sample."""
    totals = output.manifest.totals
    split = VALIDATION if totals.validation_documents else TRAIN
    shards = [shard for shard in output.shards if shard.split == split]
    tokens, documents = (
        sum(getattr(shard, name) for shard in shards) for name in ("tokens", "documents")
    )
    return split, _share(tokens * (totals.text_bytes or 0) / (totals.tokens or 1), documents)


def _share(text_bytes: float, documents: float) -> float:
    return max(SAMPLE_BYTES / max(text_bytes, 1), _FEWEST_DOCUMENTS / max(documents, 1))


def start_of(text: pa.Scalar, size: int) -> str:
    """The whole characters in a string's first `size` bytes. The rest is never copied."""
    return str(memoryview(text.as_buffer())[:size], "utf-8", "ignore")


def take_sample(output: Finished, split: str, rows: list[Drawn], by: int | None) -> Sample:
    """Decodes the rows drawn from the shards or, for a lossy tokenizer, reads the input."""
    encoder = output.encoder
    is_lossless = encoder.backend.is_lossless and not output.settings.parse_special_tokens
    if not is_lossless and (sample := _from_input(output, split, by)).texts:
        return sample
    texts = [encoder.backend.decode(row.ids.tolist(), skip_special_tokens=True) for row in rows]
    labels = [] if by is None else [row.label for row in rows]
    origin = "decoded from the shards, " + (
        "which gives the text exactly"
        if is_lossless
        else "as the input is gone or changed: what the tokenizer normalizes or lacks is lost"
    )
    return Sample(split, origin, is_lossless, texts, labels)


def _from_input(output: Finished, split: str, by: int | None) -> Sample:
    def in_split(entry: InputEntry) -> int:
        return entry.documents_in(split)

    present = output.unchanged_inputs()
    wanted = list(filter(in_split, output.manifest.inputs))
    entries = [entry for entry in wanted if entry.path in present]
    entries = entries[:: len(entries) // _FILES_READ + 1]
    reach = _BYTES_READ // max(len(entries), 1)
    parts = [min(reach / (e.text_bytes + 1), 1) * in_split(e) for e in entries]
    size = sum(n * e.text_bytes / e.documents for n, e in zip(parts, entries, strict=True))
    share = _share(size, sum(parts))

    reading = replace(Reading.of(output.settings, output.layout.keep), on_bad_record="skip")
    texts: list[str] = []
    labels: list[Any] = []
    first, is_whole = 0, entries == wanted
    for entry in entries:
        portion = FilePortion.whole(present[entry.path], reading)
        left, done = entry.documents, 0
        for batch, (uses, kept, _) in portion.read():
            rows = drawn(first, min(len(batch), left), share)
            rows = rows[(uses[rows] == Use.HELD_OUT) == (split == VALIDATION)]
            texts += [start_of(batch[row], _LONGEST_BYTES) for row in rows.tolist()]
            labels += [] if by is None else kept[by].take(rows).to_pylist()
            first, left, done = first + len(batch), left - len(batch), done + batch.nbytes
            if left <= 0 or done >= reach:
                is_whole &= left <= 0
                break
    part = f"up to {reach / 1e6:,.0f} MB of each of {len(entries)} of the input's files"
    return Sample(split, f"read from {'the input' if is_whole else part}", True, texts, labels)
