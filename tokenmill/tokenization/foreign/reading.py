"""Knowing a file of another format by its content, and converting it."""

import codecs
import re
from contextlib import suppress
from pathlib import Path

import msgspec

from tokenmill.errors import TokenmillError
from tokenmill.tokenization.foreign import ranks, vocabularies
from tokenmill.tokenization.foreign.supplied import Supplied
from tokenmill.tokenization.spec import folder
from tokenmill.tokenization.spec.folder import CONFIG, MODEL_CONFIG, SPEC, Saved, as_json

NAMES = ("tekken.json", "*.model.v*", "*.tiktoken", "*vocab.json", "encoder.json", "*vocab.txt")
"""What to look for, in this order, in a folder that has no tokenizer.json and no .model."""
COMPANIONS = ("*merges.txt", "vocab.bpe")
_AS_THE_LIBRARY_SAVES = re.compile(rb'\{\s*"version":\s*"1.0"')
_MERGES = re.compile(rb"(\xef\xbb\xbf)?#version: ")
_WORD_PIECES = re.compile(rb"(^|[\r\n\xbf])\[UNK\] *[\r\n]")
_ENDINGS = {
    "tekken.json": "tekken",
    ".tiktoken": "ranks",
    "vocab.json": "vocab",
    "merges.txt": "merges",
    "vocab.txt": "word pieces",
}
_PARTNERS = {"vocab.json": "merges.txt", "encoder.json": "vocab.bpe"}
_PLAIN_CLASSES = {"gpt2": ("gpt2", "gpt_neo", "gptj"), "bert": ("bert", "distilbert", "electra")}


def partner_of(kind: str | None, name: str) -> str:
    """The name of the other file that a file of this kind may need. Empty if it needs none."""
    if kind not in ("vocab", "merges"):
        return folder.RANKS_CONFIG if (kind, name) == ("ranks", folder.RANKS) else ""
    for ending, other in (*_PARTNERS.items(), *((b, a) for a, b in _PARTNERS.items())):
        if name.endswith(ending):
            return name.removesuffix(ending) + other
    return "merges.txt" if name.endswith(".json") else "vocab.json"


def convert(kind: str, path: Path, data: bytes, declared: Saved, supplied: Supplied) -> Saved:
    """A tokenizer.json and its config, for a file of one of these kinds.

    `declared` has the tokenizer's name, and the files of transformers if a folder was named.
    """
    data, partner = data.removeprefix(codecs.BOM_UTF8), path.parent / partner_of(kind, path.name)
    kept = {k: v for k, v in declared.config().items() if k not in ("tokenizer_class", "auto_map")}
    if kind == "tekken":
        return Saved(ranks.from_tekken(data, declared.name, supplied), declared.name)
    if kind == "ranks":
        files = ranks.from_ranks(data, partner, declared, supplied)
    elif kind == "word pieces":
        _check_class(declared, "bert")
        files = vocabularies.from_word_pieces(path, declared, supplied)
    else:
        _check_class(declared, "gpt2")
        pair = (path, partner) if kind == "vocab" else (partner, path)
        files = vocabularies.from_vocab_and_merges(*pair, declared, supplied)
    files[CONFIG] = as_json(Saved(files).json(CONFIG) | kept, 2)
    others = {key: value for key, value in declared.files.items() if key != MODEL_CONFIG}
    return Saved(others | files, declared.name)


def kind_of(data: bytes, name: str) -> str | None:
    """None for a tokenizer.json, and for whatever else is in none of the other formats."""
    if _AS_THE_LIBRARY_SAVES.match(data):
        return None
    if ranks.RANKS.match(data):
        return "ranks"
    text = data.removeprefix(codecs.BOM_UTF8)
    with suppress(ValueError):
        return "vocab" if msgspec.json.decode(text, type=dict[str, int]) else None
    with suppress(ValueError):
        keys = msgspec.json.decode(text, type=dict[str, msgspec.Raw])
        if "model" in keys or "config" in keys:
            return None if "model" in keys else "tekken"
    if _MERGES.match(data) or _WORD_PIECES.search(data):
        return "merges" if _MERGES.match(data) else "word pieces"
    # The content shows nothing, so the name says which reader can best tell what is wrong.
    return next((kind for ending, kind in _ENDINGS.items() if name.endswith(ending)), None)


def _check_class(declared: Saved, kind: str) -> None:
    """Other classes of transformers put steps of their own around the same files."""
    name = declared.class_name()
    plain = (name or kind).removesuffix("Fast").removesuffix("Tokenizer").lower()
    has_ends = any(declared.config().get(f"add_{end}_token") for end in ("bos", "eos"))
    if has_ends or plain not in _PLAIN_CLASSES[kind]:
        raise TokenmillError(
            f"{declared.name} has no {SPEC}, and only its class in transformers ({name}) knows its "
            "ids. Save it again with AutoTokenizer, or name the vocabulary's file itself."
        )
