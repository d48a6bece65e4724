"""Reading tiktoken's ranks, and Mistral's tekken.json, which holds such ranks.

tiktoken takes a whole word that is a token. In any other word it joins the two neighbours that
spell the token of the lowest rank, again and again. A BPE with `ignore_merges`, and a merge for
every way to spell a token from two others, does the same.
"""

import base64
import re
from collections.abc import Sequence
from itertools import count
from pathlib import Path

import msgspec

from tokenmill.errors import TokenmillError, UsageError
from tokenmill.settings.options import MAX_VOCAB_SIZE
from tokenmill.tokenization import assembly
from tokenmill.tokenization.automaton import Automaton, automaton_of
from tokenmill.tokenization.foreign.supplied import Supplied
from tokenmill.tokenization.spec import components
from tokenmill.tokenization.spec.byte_level import CHARACTERS, token_of
from tokenmill.tokenization.spec.components import byte_level_steps
from tokenmill.tokenization.spec.declared import declared_ids
from tokenmill.tokenization.spec.folder import Saved
from tokenmill.tokenization.spec.reference import Spec
from tokenmill.tokenization.spec.regex_dialect import NOT_AS_IN_TIKTOKEN, checked_regex
from tokenmill.tokenization.spec.vocab_files import every_merge

RANKS = re.compile(rb"(\xef\xbb\xbf)?\s*[\w+/]{2}==[ \t]+\d+\s")
"""How a file of ranks starts: with one byte in base64."""
_FIRST_TEKKEN_TOKENS = (
    "<unk> <s> </s> [INST] [/INST] [AVAILABLE_TOOLS] [/AVAILABLE_TOOLS] [TOOL_RESULTS] "
    "[/TOOL_RESULTS] [TOOL_CALLS] [IMG] <pad> [IMG_BREAK] [IMG_END] [PREFIX] [MIDDLE] [SUFFIX] "
    "[SYSTEM_PROMPT] [/SYSTEM_PROMPT] [TOOL_CONTENT]"
)
"""The special tokens of a tekken.json that lists none."""


class RanksConfig(msgspec.Struct):
    """The arguments of `tiktoken.Encoding` and of its `encode`, in the file beside saved ranks."""

    pat_str: str
    special_tokens: dict[str, int] = {}
    allowed_special: list[str] = []
    explicit_n_vocab: int | None = None


class _TekkenConfig(msgspec.Struct):
    pattern: str
    default_vocab_size: int
    default_num_special_tokens: int


class _TekkenToken(msgspec.Struct):
    rank: int
    token_bytes: bytes = b""
    token_str: str | None = None


class _Tekken(msgspec.Struct):
    config: _TekkenConfig
    vocab: list[_TekkenToken]
    special_tokens: list[_TekkenToken] | None = None


def from_ranks(data: bytes, beside: Path, declared: Saved, supplied: Supplied) -> dict[str, bytes]:
    """`beside` is where a `RanksConfig` may be. Without one, `declared` has the special tokens."""
    name, config = declared.name, RanksConfig("", declared_ids(declared))
    subject = f"{name} holds tiktoken's ranks"
    supplied.allow(subject, "pattern", "regex", "special_tokens", "reserved_tokens")
    try:
        if beside.is_file() and beside.stat().st_size:
            config = msgspec.json.decode(beside.read_text("utf-8-sig"), type=RanksConfig)
    except ValueError as error:
        raise TokenmillError(f"{name}: the tiktoken.json beside it is broken: {error}.") from None
    if not (supplied.pattern or supplied.regex or config.pat_str):
        raise UsageError(
            f"{subject}, which do not say how to split words. Give `encode` or "
            "`Tokenizer.from_file` its --pattern, such as llama3 or o200k, or its --regex."
        )
    own_regex = None if supplied.pattern else config.pat_str
    regex = checked_regex(supplied.regex or own_regex, supplied.pattern)
    vocab, special = _read_ranks(data, name), config.special_tokens
    if config.explicit_n_vocab not in (None, len(vocab) + len(special)):
        raise TokenmillError(f"{name} lacks tokens that its tiktoken.json counts; is it cut short?")
    special |= supplied.special_ids(name, vocab | special)
    return _assemble(name, vocab, special, _steps(supplied.pattern, regex), config.allowed_special)


def from_tekken(data: bytes, name: str, supplied: Supplied) -> dict[str, bytes]:
    """The special tokens take the first ids, and the ranks follow as far as the size allows."""
    supplied.allow(f"{name} is a tekken.json")
    try:
        tekken = msgspec.json.decode(data, type=_Tekken)
    except ValueError as error:
        raise TokenmillError(f"{name}: not a tekken.json: {error}.") from None
    first, size = tekken.config.default_num_special_tokens, tekken.config.default_vocab_size
    names = [each.token_str or "" for each in tekken.special_tokens or ()]
    names = _FIRST_TEKKEN_TOKENS.split() if tekken.special_tokens is None else names
    kept = tekken.vocab[: size - first]
    vocab = {token_of(each.token_bytes): first + each.rank for each in kept}
    is_whole = len(names) <= first < size <= MAX_VOCAB_SIZE
    if not is_whole or list(vocab.values()) != list(range(first, size)):
        raise TokenmillError(f"{name}: its tokens are not the {size:,} that its config promises.")
    names += [f"<SPECIAL_{number}>" for number in range(len(names), first)]
    steps = _steps(None, checked_regex(tekken.config.pattern))
    return _assemble(name, vocab, dict(zip(names, count())), steps)


def _read_ranks(data: bytes, name: str) -> dict[str, int]:
    vocab = {}
    for number, line in enumerate(data.splitlines(), 1):
        try:
            if line.strip():
                token, rank = line.split()
                vocab[token_of(base64.b64decode(token, validate=True))] = int(rank)
        except ValueError:
            raise TokenmillError(
                f"{name}, line {number}: not a token in base64 and its rank."
            ) from None
    vocab.pop("", None)  # Whisper's ranks end in an empty token.
    return vocab


def _steps(pattern: str | None, regex: str | None) -> list[Spec]:
    """tiktoken drops any text that its pattern does not match."""
    if unlike := NOT_AS_IN_TIKTOKEN.search(regex or ""):
        raise UsageError(
            f"In a pattern, {unlike[0]} means one thing to tiktoken and another to tokenizers. "
            r"Spell the characters out, as in [\p{L}\p{N}_]."
        )
    steps = byte_level_steps(pattern or "gpt2", regex)
    if regex and not (isinstance(table := automaton_of(regex), Automaton) and table.leaves_no_gap):
        steps[0] = components.split_on({"Regex": regex}, "Removed", invert=True)
    return steps


def _assemble(
    name: str,
    vocab: dict[str, int],
    special: dict[str, int],
    steps: list[Spec],
    ordinary: Sequence[str] = (),
) -> dict[str, bytes]:
    if missing := [byte for byte, letter in enumerate(CHARACTERS) if letter not in vocab]:
        raise TokenmillError(f"{name} has no rank for the byte {missing[0]}; is it cut short?")
    for token in special.keys() & {"", *vocab}:
        raise UsageError(f"{name}: the special token {token!r} is spelled as an ordinary one is.")
    merges = every_merge(sorted(vocab, key=vocab.__getitem__))
    model = {"type": "BPE", "ignore_merges": True, "vocab": vocab | special, "merges": merges}
    return assembly.assemble_byte_level(steps, model, special, ordinary)
