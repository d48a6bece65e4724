"""vocab.json, vocab.txt and merges.txt."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from itertools import count
from pathlib import Path

from tokenmill.errors import MissingFileError, TokenmillError
from tokenmill.settings.option import local_path
from tokenmill.settings.options import MAX_VOCAB_SIZE
from tokenmill.tokenization.spec.folder import as_json
from tokenmill.tokenization.spec.signatures import check_signature

Merges = Sequence[tuple[str, str]]
VocabSource = str | os.PathLike[str] | Mapping[str, int] | Iterable[str]
MergesSource = str | os.PathLike[str] | Iterable[str | tuple[str, str]]
_MERGES_HEADER = "#version: 0.2"


def numbered(tokens: Iterable[str]) -> dict[str, int]:
    return {token: number for number, token in enumerate(dict.fromkeys(tokens))}


def with_tokens(vocab: dict[str, int], tokens: Iterable[str]) -> dict[str, int]:
    """The vocabulary, followed by those of the tokens that it lacks."""
    missing = dict.fromkeys(token for token in tokens if token not in vocab)
    first = max(vocab.values(), default=-1) + 1
    return vocab | {token: number for number, token in enumerate(missing, first)}


def every_merge(tokens: Sequence[str]) -> Merges:
    """Every way to spell each token from two others, for a BPE that ranks tokens and not pairs."""
    known = set(tokens)
    return [
        (token[:at], token[at:])
        for token in tokens
        for at in range(1, len(token))
        if token[:at] in known and token[at:] in known
    ]


def size_of(vocab: Mapping[str, int]) -> int:
    return max(vocab.values()) + 1


def bpe_files(vocab: Mapping[str, int], merges: Merges) -> dict[str, bytes]:
    lines = [_MERGES_HEADER, *(f"{left} {right}" for left, right in merges), ""]
    return {"vocab.json": as_json(vocab), "merges.txt": "\n".join(lines).encode()}


def read_vocab(source: VocabSource) -> dict[str, int]:
    """From a vocab.json, a vocab.txt, a mapping from tokens to ids, or the tokens in order."""
    name, content = "The vocabulary", source
    if isinstance(source, str | os.PathLike):
        name, text = os.fspath(source), read_text(source)
        lines = text.removesuffix("\n").split("\n")
        try:
            content = lines if name.endswith(".txt") else json.loads(text)
        except ValueError as error:
            raise TokenmillError(f"{name}: not valid JSON: {error}.") from None
    if isinstance(content, Mapping):
        pairs = list(content.items())
    else:
        pairs = list(zip(content, count())) if isinstance(content, Iterable) else []
    is_valid = all(
        type(token) is str and type(n) is int and 0 <= n < MAX_VOCAB_SIZE for token, n in pairs
    )
    if not (pairs and is_valid and len(pairs) == len(dict(pairs)) == len({n for _, n in pairs})):
        raise TokenmillError(f"{name} must give each token, once, an id of its own.")
    return dict(pairs)


def read_word_pieces(path: Path) -> dict[str, int]:
    """A vocab.txt as BERT's readers take it: of a token that is there twice, the last id counts."""
    return {
        line.rstrip(" \t"): n for n, line in enumerate(read_text(path).rstrip("\n").split("\n"))
    }


def read_merges(source: MergesSource) -> Merges:
    """From a merges.txt, its lines, or pairs of tokens."""
    if isinstance(source, str | os.PathLike):
        lines = (line.strip(" ") for line in read_text(source).split("\n"))
        source = [line for line in lines if line and not line.startswith("#version")]
    merges = []
    for merge in source:
        left, *right = merge.split(" ") if isinstance(merge, str) else merge
        if len(right) != 1:
            raise TokenmillError(f"A merge is two tokens, not {merge!r}.")
        merges.append((left, right[0]))
    return merges


def read_text(path: str | os.PathLike[str]) -> str:
    path = local_path("vocab", path)
    try:
        check_signature(Path(path).read_bytes(), path)
        return Path(path).read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        raise MissingFileError(f"{path}: no such file.") from None
    except UnicodeDecodeError:
        raise TokenmillError(f"{path}: not UTF-8 text; save it as UTF-8.") from None
