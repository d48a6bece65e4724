"""Reading a tokenizer.json as `tokenizers` understands it, with nothing left implicit.

A BPE's `merges` become an array, with a row of (left id, right id, merged id) for each. The library
takes seconds to load and to write out a large BPE, so it is given only the rest of such a file.
"""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Annotated

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from tokenmill.kernels.arrow import offsets_in, strings_from_arrow
from tokenmill.kernels.dictionary import Dictionary
from tokenmill.kernels.ragged import Array, Ragged
from tokenmill.kernels.spelling import MISSING
from tokenmill.kernels.utf8 import strings_of
from tokenmill.tokenization.spec import reference
from tokenmill.tokenization.spec.components import with_current_patterns
from tokenmill.tokenization.spec.folder import SPEC, Saved
from tokenmill.tokenization.spec.reference import Spec

_Fields = dict[str, msgspec.Raw]
_Vocab = dict[str, Annotated[int, msgspec.Meta(ge=0, lt=2**31)]]


def parse(saved: Saved) -> Spec:
    with suppress(ValueError, KeyError, TypeError, pa.ArrowException, msgspec.MsgspecError):
        return _parse_plain_bpe(saved.data(SPEC), saved.name)
    spec = reference.Tokenizer(with_current_patterns(saved.text(SPEC)), saved.name).spec()
    if (model := spec["model"])["type"] == "BPE":
        vocab, skip = model["vocab"], len(model["continuing_subword_prefix"] or "")
        rows = [(vocab[a], vocab[b], vocab[a + b[skip:]]) for a, b in model["merges"]]
        model["merges"] = np.array(rows, np.uint32).reshape(-1, 3)
    return spec


def spelled_out(model: Spec) -> Spec:
    """A parsed model, as a tokenizer.json holds it."""
    if model["type"] != "BPE":
        return model
    tokens = {number: token for token, number in model["vocab"].items()}
    return model | {"merges": [(tokens[a], tokens[b]) for a, b, _ in model["merges"].tolist()]}


def id_finder(tokens: Ragged, ids: Iterable[int]) -> Callable[[Ragged], Array]:
    """A function that gives the id of each string that is one of the tokens, or else `MISSING`."""
    dictionary, known = Dictionary(), np.fromiter([*ids, MISSING], np.int64)
    dictionary.add(tokens)
    return lambda strings: known[dictionary.find(strings)]


def _parse_plain_bpe(data: bytes, name: str) -> Spec:
    """Raises for any other file, whose faults and oddities are then the library's to judge."""
    fields = msgspec.json.decode(data, type=_Fields)
    model = msgspec.json.decode(fields["model"], type=_Fields)
    halves = _halves(model["merges"])
    vocab = msgspec.json.decode(model["vocab"], type=_Vocab)
    outline = msgspec.json.encode(fields | {"model": model | {"vocab": {}, "merges": []}})
    spec = reference.Tokenizer(with_current_patterns(outline.decode()), name).spec()

    find = id_finder(strings_of(vocab), vocab.values())
    wholes = Ragged(halves.values, halves.offsets[::2].copy())
    merges = np.column_stack([find(halves).reshape(-1, 2), find(wholes)])
    if MISSING in merges or spec["model"]["continuing_subword_prefix"]:
        raise ValueError

    # The library numbers the added tokens itself, whatever ids the file gives them.
    next_id = len(vocab)
    declared = msgspec.json.decode(fields.get("added_tokens", b"[]"))
    for token, entry in zip(spec["added_tokens"], declared, strict=True):
        token["id"] = vocab.get(token["content"], next_id)
        next_id += token["content"] not in vocab
        if token["id"] != entry["id"]:
            raise ValueError
    spec["added_tokens"].sort(key=lambda token: token["id"])
    return spec | {"model": spec["model"] | {"vocab": vocab, "merges": merges.astype(np.uint32)}}


def _halves(merges: msgspec.Raw) -> Ragged:
    """The left and the right token of each merge in turn, from pairs or from strings `"a b"`."""
    record = b'{"merges": %b}' % bytes(merges)
    (column,) = pa.json.read_json(
        pa.BufferReader(record),
        pa.json.ReadOptions(use_threads=False, block_size=len(record) + 1),
        pa.json.ParseOptions(newlines_in_values=True),
    )["merges"].chunks
    pairs = column.values if pa.types.is_list(column.type) else column
    pairs = pc.split_pattern(pairs, " ") if pairs.type == pa.string() else pairs
    is_valid = pairs.type == pa.list_(pa.string()) and not pairs.values.null_count
    if not is_valid or (np.diff(offsets_in(pairs)) != 2).any():
        raise ValueError
    return strings_from_arrow(pairs.values)
