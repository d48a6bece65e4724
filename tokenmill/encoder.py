"""Turning dictionary-encoded batches into rows of token ids."""

import functools
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from tokenmill import reference
from tokenmill.arrow import lists_to_arrow
from tokenmill.byte_level import CHARACTERS, ByteSpeller
from tokenmill.chunking import ChunkBatch
from tokenmill.errors import TokenmillError
from tokenmill.kernels.bpe_apply import Merges
from tokenmill.kernels.ragged import Ragged, RaggedBuilder, gather
from tokenmill.splits import Gpt2Split, Split

COLUMN = "input_ids"
_loading = threading.Lock()


@dataclass(frozen=True)
class Encoder:
    """A saved tokenizer, taken apart into the steps that the kernels run."""

    split: Split
    tokenize: Callable[[Ragged], Ragged]
    """The token ids of each word."""
    before: list[int]
    after: list[int]
    vocab_size: int
    """One more than the highest id."""

    @property
    def dtype(self) -> np.dtype[np.unsignedinteger]:
        return np.dtype(np.uint16 if self.vocab_size <= 1 << 16 else np.uint32)

    @property
    def schema(self) -> pa.Schema:
        return pa.schema([(COLUMN, pa.list_(pa.from_numpy_dtype(self.dtype)))])

    def encode(self, batches: Iterable[ChunkBatch]) -> Iterator[pa.RecordBatch]:
        """A row for each document."""
        for batch in batches:
            if batch.is_fresh:
                words, chunks = RaggedBuilder(np.uint32), RaggedBuilder(np.uint32)
            words.append(self.tokenize(batch.new_words))
            chunks.append(gather(words.filled, batch.new_chunks))
            rows = gather(chunks.filled, batch.documents, self.before, self.after)
            yield pa.RecordBatch.from_arrays([lists_to_arrow(rows, self.dtype)], [COLUMN])


def find_tokenizer(path: Path) -> Path:
    """The tokenizer.json that a path stands for: itself, or one in a folder or in an output."""
    for candidate in (path, path / "tokenizer.json", path / "tokenizer" / "tokenizer.json"):
        if candidate.is_file():
            return candidate
    cause = "holds no tokenizer.json" if path.exists() else "no such file or folder"
    raise TokenmillError(f"{path}: {cause}.")


def load_encoder(path: Path) -> Encoder:
    """The encoder of a saved tokenizer. The threads of a process share it."""
    file = find_tokenizer(path)
    status = file.stat()
    with _loading:
        return _load(file.resolve(), (status.st_ino, status.st_size, status.st_ctime_ns))


@functools.lru_cache(maxsize=2)
def _load(path: Path, _version: object) -> Encoder:
    spec = reference.read_spec(path)
    model, split = spec["model"], spec["pre_tokenizer"] or {}
    template = spec["post_processor"] or {"type": "ByteLevel"}
    if not (
        model["type"] == "BPE"
        and not (model["continuing_subword_prefix"] or model["end_of_word_suffix"])
        and not model["ignore_merges"]
        and all(character in model["vocab"] for character in CHARACTERS)
        and spec["normalizer"] is None
        and split.get("type") == "ByteLevel"
        and split["use_regex"]
        and not split["add_prefix_space"]
        and template["type"] in ("ByteLevel", "RobertaProcessing")
        and all(token["special"] for token in spec["added_tokens"])
    ):
        raise TokenmillError(f"{path}: only a byte-level BPE with GPT-2's split can encode.")
    vocab = model["vocab"]
    triples = [(vocab[left], vocab[right], vocab[left + right]) for left, right in model["merges"]]
    speller, merges = ByteSpeller(vocab), Merges(np.array(triples, np.uint32).reshape(-1, 3))
    before, after = ([template[end][1]] if end in template else [] for end in ("cls", "sep"))
    ids = [*vocab.values(), *(token["id"] for token in spec["added_tokens"]), *before, *after]
    return Encoder(
        Gpt2Split(), lambda words: merges.apply(speller.spell(words)), before, after, max(ids) + 1
    )
