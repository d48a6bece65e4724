"""The text on which a report measures tokenizers: held out where there is some."""

from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa

from tokenmill.corpus.documents import Use, batches_of
from tokenmill.inspection.finished import Finished
from tokenmill.inspection.survey import LONGEST_TOKENS, Survey, drawn
from tokenmill.output.shards.writing import TRAIN, VALIDATION

SAMPLE_BYTES = 8 << 20
_LONGEST_BYTES = 4 * LONGEST_TOKENS
_FEWEST_DOCUMENTS = 20
_BYTES_READ = 400 << 20
_FILES_READ = 32
_GROUPS = 24


class Sample:
    """Some texts, with their sizes, and their groups by any `labels` that they have.

    `origin` says in words where they came from. They are original unless a lossy tokenizer
    decoded them.
    """

    def __init__(self, texts: list[str], labels: list[Any], origin: str, is_original: bool) -> None:
        self.texts, self.origin, self.is_original = texts, origin, is_original
        self.batches = list(batches_of(texts))
        self.bytes = np.array([len(text.encode()) for text in texts])
        self.words = np.array([len(text.split()) for text in texts])
        names = np.array(["(none)" if v is None else str(v) for v in labels], object)
        common = Counter(names.tolist()).most_common(_GROUPS)
        self.groups = {name: names == name for name, _ in common}
        if (rest := np.isin(names, list(self.groups), invert=True)).any():
            self.groups["(all others)"] = rest


def split_and_share(output: Finished) -> tuple[str, float]:
    """The split to draw from, and the share of its documents that makes a sample."""
    totals = output.manifest.totals
    split = VALIDATION if totals.validation_documents else TRAIN
    shards = [shard for shard in output.shards if shard.split == split]
    tokens = sum(shard.tokens for shard in shards)
    text_bytes = tokens * (totals.text_bytes or 0) / (totals.tokens or 1)
    return split, _share(text_bytes, sum(shard.documents for shard in shards))


def _share(text_bytes: float, documents: float) -> float:
    return max(SAMPLE_BYTES / max(text_bytes, 1), _FEWEST_DOCUMENTS / max(documents, 1))


def start_of(text: pa.Scalar, size: int) -> str:
    """The whole characters in a string's first `size` bytes. The rest is never copied."""
    return str(memoryview(text.as_buffer())[:size], "utf-8", "ignore")


def take_sample(output: Finished, split: str, found: Survey, by: int | None) -> Sample:
    """Decodes the rows drawn from the shards or, for a lossy tokenizer, reads the input."""
    backend = output.encoder.backend
    is_lossless = backend.is_lossless and not output.settings.parse_special_tokens
    if not is_lossless and (sample := _from_input(output, split, by)).texts:
        return sample
    texts = [backend.decode(ids.tolist(), skip_special_tokens=True) for ids, _ in found.sample]
    labels = [] if by is None else [label for _, label in found.sample]
    origin = "decoded from the shards, " + (
        "which gives the text exactly"
        if is_lossless
        else "as the input is gone or changed: what the tokenizer normalizes or lacks is lost"
    )
    return Sample(texts, labels, origin, is_lossless)


def _from_input(output: Finished, split: str, by: int | None) -> Sample:
    wanted = [entry for entry in output.manifest.inputs if entry.documents_in(split)]
    files = output.reread(wanted, _FILES_READ)
    reach = _BYTES_READ // max(len(files), 1)
    parts = [(e, min(reach / (e.text_bytes + 1), 1) * e.documents_in(split)) for e, _ in files]
    size = sum(n * entry.text_bytes / entry.documents for entry, n in parts)
    share = _share(size, sum(n for _, n in parts))

    texts: list[str] = []
    labels: list[Any] = []
    first, is_whole = 0, len(files) == len(wanted)
    for entry, portion in files:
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
    part = f"up to {reach / 1e6:,.0f} MB of each of {len(files)} of the input's files"
    return Sample(texts, labels, f"read from {'the input' if is_whole else part}", is_original=True)
