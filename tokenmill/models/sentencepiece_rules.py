"""Which tokens SentencePiece's trainer could have made, judged from those that it did make.

A tokenizer.json does not record options such as `split_digits`. But if no token of Llama 2's has
a digit beside a digit, or a Latin letter beside punctuation, then no new token should.
"""

import functools
import unicodedata
from collections.abc import Callable, Iterable
from itertools import pairwise

from tokenmill.tokenization.spec.components import MARKER

_DIGIT, _OTHER_DIGIT = "digit", "other digit"
"""Gemma keeps 0 to 9 apart, but joins the digits of Bengali."""
_JAPANESE = ("HIRAGANA", "KATAKANA", "KATAKANA-HIRAGANA", "IDEOGRAPHIC", "HALFWIDTH")
"""SentencePiece counts these as one script with Han, whose names in Unicode start with `CJK`."""


def follows_rules_of(old_tokens: Iterable[str]) -> Callable[[str], bool]:
    """A test of whether a new token joins only the kinds of character that old tokens join."""
    joined = {pair for token in old_tokens for pair in _neighbours(token)}

    def is_allowed(left: str, right: str) -> bool:
        is_usual = left in (right, MARKER) and right not in (_DIGIT, _OTHER_DIGIT, MARKER)
        return is_usual or (left, right) in joined

    return lambda token: all(is_allowed(*pair) for pair in _neighbours(token))


def _neighbours(token: str) -> Iterable[tuple[str, str]]:
    return pairwise(filter(None, map(_kind, token)))


@functools.cache
def _kind(character: str) -> str:
    """A letter's script, or another class. A combining mark has none: it goes with its letter."""
    category = unicodedata.category(character)
    if category[0] == "L":
        script = unicodedata.name(character, "").partition(" ")[0]
        return "CJK" if script in _JAPANESE else script
    if category[0] == "M":
        return ""
    if category == "Nd":
        return _DIGIT if unicodedata.normalize("NFKC", character).isascii() else _OTHER_DIGIT
    return MARKER if character == MARKER else "symbol"
