"""Knowing a file of another format by its content, and converting it."""

import codecs
import re
from contextlib import suppress
from pathlib import Path

import msgspec

from tokenmill.errors import TokenmillError
from tokenmill.tokenization.foreign import ranks, vocabularies
from tokenmill.tokenization.foreign.supplied import Supplied
from tokenmill.tokenization.spec.declared import declared_ids
from tokenmill.tokenization.spec.folder import CONFIG, RANKS, RANKS_CONFIG, SPEC, Saved, as_json
from tokenmill.tokenization.spec.reference import Spec

NAMES = ("tekken.json", "*.model.v*", "*.tiktoken", "*vocab.json", "encoder.json", "*vocab.txt")
"""What to look for, in this order, in a folder that has no tokenizer.json and no .model."""
MODEL_CONFIG = "config.json"
COMPANIONS = ("*merges.txt", "vocab.bpe", MODEL_CONFIG)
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
_PLAIN_CLASSES = {"gpt2": ("gpt2", "gpt_neo", "gptj"), "bert": ("bert", "distilbert", "electra")}


class _Keys(msgspec.Struct):
    model: msgspec.Raw = msgspec.Raw()
    config: msgspec.Raw = msgspec.Raw()


def partner_of(path: Path) -> str | None:
    """The name of the other file that this one may need."""
    kind = kind_of(path.read_bytes(), path.name)
    if kind == "ranks":
        return RANKS_CONFIG if path.name == RANKS else None
    return vocabularies.partner_of(path.name) if kind in ("vocab", "merges") else None


def convert(kind: str, path: Path, declared: Saved, supplied: Supplied) -> dict[str, bytes]:
    """The files of a tokenizer.json, for a file of one of these kinds.

    `declared` has the tokenizer's name, and the files of transformers if a folder was named.
    """
    name, config, data = declared.name, declared.config(), path.read_bytes()
    data = data.removeprefix(codecs.BOM_UTF8)
    beside = path.parent / (partner_of(path) or "")
    if kind == "ranks":
        arguments = beside.read_bytes() if beside.is_file() else None
        files = ranks.from_ranks(data, name, supplied, arguments, declared_ids(declared))
    elif kind == "tekken":
        return ranks.from_tekken(data, name, supplied)
    elif kind in ("vocab", "merges"):
        _check_class(declared, "gpt2")
        pair = (path, beside) if kind == "vocab" else (beside, path)
        files = vocabularies.from_vocab_and_merges(*pair, name, supplied, declared)
    else:
        _check_class(declared, "bert")
        files = vocabularies.from_word_pieces(path, name, supplied, declared)
    own = Saved(files).json(CONFIG)
    kept: Spec = {k: v for k, v in config.items() if k not in ("tokenizer_class", "auto_map")}
    others = {key: value for key, value in declared.files.items() if key != MODEL_CONFIG}
    return others | {SPEC: files[SPEC], CONFIG: as_json(own | kept, 2)}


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
        keys = msgspec.json.decode(text, type=_Keys)
        if len(keys.model) or len(keys.config):
            return None if len(keys.model) else "tekken"
    if _MERGES.match(data) or _WORD_PIECES.search(data):
        return "merges" if _MERGES.match(data) else "word pieces"
    # The content shows nothing, so the name says which reader can best tell what is wrong.
    return next((kind for ending, kind in _ENDINGS.items() if name.endswith(ending)), None)


def _check_class(declared: Saved, kind: str) -> None:
    """Other classes of transformers put steps of their own around the same files."""
    name = declared.config().get("tokenizer_class") or declared.json(MODEL_CONFIG).get("model_type")
    plain = str(name or kind).removesuffix("Fast").removesuffix("Tokenizer").lower()
    has_ends = any(declared.config().get(f"add_{end}_token") for end in ("bos", "eos"))
    if has_ends or plain not in _PLAIN_CLASSES[kind]:
        raise TokenmillError(
            f"{declared.name} has no {SPEC}, and only its class in transformers ({name}) knows its "
            "ids. Save it again with AutoTokenizer, or name the vocabulary's file itself."
        )
