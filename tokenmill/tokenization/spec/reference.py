"""Every call to the `tokenizers` library, whose results define ours."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import tokenizers

from tokenmill.errors import TokenmillError, UsageError
from tokenmill.system.machine import memory_limit

Spec = dict[str, Any]
"""A tokenizer.json, or a part of one."""

Result = TypeVar("Result")

_PROBE_ID = 2**32 - 2
_TOKEN_FIELDS = ("content", "single_word", "lstrip", "rstrip", "normalized", "special")
_LONG_TEXT = 1_000_000
_MEMORY_PER_BYTE, _MEMORY_PER_WORD = 60, 250
"""The least that the library takes to split a text: it keeps the offsets of every byte."""


@contextmanager
def _reporting(subject: str, kind: type[TokenmillError] = TokenmillError) -> Iterator[None]:
    try:
        yield
    except (KeyboardInterrupt, SystemExit, MemoryError):
        raise
    except BaseException as error:  # The library's panics are not Exceptions.
        raise kind(f"{subject}: {error}.") from None


def _with_parts(**parts: Any) -> Any:
    model = {"type": "WordLevel", "vocab": {"x": _PROBE_ID}, "unk_token": "x"}
    return tokenizers.Tokenizer.from_str(json.dumps({"model": model, **parts}))


def check_regex(pattern: str) -> None:
    with _reporting("--regex is not a regular expression", UsageError):
        tokenizers.Regex(pattern)


def matching(character_class: str, characters: str) -> str:
    """The characters that are in a class, by the library's Unicode tables, not Python's."""
    return without(f"[^{character_class}]", characters)


def without(pattern: str, characters: str) -> str:
    """The characters that a pattern for one character does not match."""
    remove = tokenizers.normalizers.Replace(tokenizers.Regex(f"(?:{pattern})+"), "")
    return str(remove.normalize_str(characters))


def normalizer(spec: Spec) -> Callable[[str], str]:
    normalize: Callable[[str], str] = _with_parts(normalizer=spec).normalizer.normalize_str
    return _reporting_if_regex(spec, normalize)


def pre_tokenizer(spec: Spec) -> Callable[[str], list[str]]:
    split = _with_parts(pre_tokenizer=spec).pre_tokenizer.pre_tokenize_str
    words_of = _reporting_if_regex(spec, lambda text: [word for word, _ in split(text)])
    return lambda text: words_of(_if_it_fits(text, words_of))


def _if_it_fits(text: str, split: Callable[[str], Sequence[object]]) -> str:
    """Refuse a text that would run out of memory. Its words are estimated from a 1% sample."""
    if len(text) >= _LONG_TEXT:
        sample = "".join(text[at : at + 1000] for at in range(0, len(text), 100_000))
        size, words, limit = len(text.encode()), 100 * len(split(sample)), memory_limit()
        if (needed := _MEMORY_PER_BYTE * size + _MEMORY_PER_WORD * words) > limit:
            raise TokenmillError(
                f"This tokenizer takes the {size / 1e6:,.0f} MB of text that start {text[:30]!r} "
                f"whole, which needs over {needed / 1e9:.1f} GB, and there are {limit / 1e9:.1f} "
                "GB here. Split that document, or use a larger machine."
            )
    return text


def _reporting_if_regex(spec: Spec, step: Callable[[str], Result]) -> Callable[[str], Result]:
    """The library panics when a pattern backtracks ten million times."""
    pattern = spec.get("pattern", {}).get("Regex")
    return _reporting(f"The pattern {pattern} fails on a document")(step) if pattern else step


def template(post_processor: Spec | None) -> tuple[list[int], list[int]]:
    """The ids that a post-processor puts before and after a text."""
    with _reporting("The tokenizer's template is broken"):
        ids = _with_parts(post_processor=post_processor).encode("x").ids
    if ids.count(_PROBE_ID) != 1:
        raise TokenmillError("The tokenizer's template must hold the text exactly once.")
    return ids[: ids.index(_PROBE_ID)], ids[ids.index(_PROBE_ID) + 1 :]


class Tokenizer:
    """The library's tokenizer, set to give whole texts, unpadded and the same each time."""

    def __init__(self, text: str, name: str, *, parse_special_tokens: bool = False) -> None:
        self._failure = f"{name}: cannot encode the text"
        with _reporting(f"{name}: not a tokenizer.json"):
            self._inner: Any = tokenizers.Tokenizer.from_str(text)
        self._inner.no_truncation()
        self._inner.no_padding()
        self._inner.encode_special_tokens = not parse_special_tokens
        if isinstance(self._inner.model, tokenizers.models.BPE):
            self._inner.model.dropout = None

    def spec(self) -> Spec:
        """The tokenizer.json as the library understands it, with nothing left implicit."""
        return dict(json.loads(self._inner.to_str()))

    def add_tokens(self, tokens: Sequence[Spec]) -> list[Spec]:
        """Add these tokens, or change them if they are there, and give all the `added_tokens`."""
        options = [{key: token[key] for key in token.keys() & _TOKEN_FIELDS} for token in tokens]
        self._inner.add_tokens([tokenizers.AddedToken(**each) for each in options])
        return list(self.spec()["added_tokens"])

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        """The ids of each text, with no template."""
        step = self._inner.pre_tokenizer
        split = _reporting(self._failure)(step.pre_tokenize_str) if step else lambda _: ()
        texts = [_if_it_fits(text, split) for text in texts]
        with _reporting(self._failure):
            rows = self._inner.encode_batch_fast(texts, add_special_tokens=False)
        return [row.ids for row in rows]

    def encode_word(self, word: str) -> list[int]:
        with _reporting(self._failure):
            return [token.id for token in self._inner.model.tokenize(word)] if word else []

    def decode(self, ids: Sequence[int], *, skip_special_tokens: bool) -> str:
        return str(self._inner.decode(ids, skip_special_tokens=skip_special_tokens))
