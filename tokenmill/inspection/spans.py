"""The text that each token stands for, by the tokenizer's own decoder."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tokenmill.tokenization.encoding.backend import Backend

_LONGEST_CHARACTER = 4
_UNSEEN = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


class Span(NamedTuple):
    """One token, or several that share a character."""

    text: str
    ids: list[int]


def spans_of(ids: Sequence[int], backend: Backend) -> Iterator[Span]:
    """Each token is decoded with the token before it, which decides on a leading space."""
    special = {number: token for token, number in backend.special_tokens.values() if token[1:]}
    before: list[int] = []
    held: list[int] = []
    for position, number in enumerate(ids, 1):
        if number in special and not held:
            yield Span(special[number], [number])
            continue
        held.append(number)
        start, whole = (
            backend.decode(x, skip_special_tokens=False) for x in (before, before + held)
        )
        if whole.endswith("\ufffd") and len(held) < 4 * _LONGEST_CHARACTER and position < len(ids):
            continue
        yield Span(whole.removeprefix(start), held)
        before, held = held, []


def visible(text: str) -> str:
    """The text, with visible signs in place of control and bidirectional characters."""

    def sign(match: re.Match[str]) -> str:
        return chr(0x2400 + ord(match[0])) if match[0] < " " else f"<U+{ord(match[0]):04X}>"

    return _UNSEEN.sub(sign, text).replace("\n", "↵\n")
