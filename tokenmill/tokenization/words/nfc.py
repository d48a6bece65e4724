"""NFC, which leaves nearly all text as it is, so that the library need see only the rest.

Python's tables may be of another version of Unicode than the library's. But text that is normal in
a version that has all its characters is normal in every version.
"""

import functools
import unicodedata

import numpy as np

from tokenmill.kernels.nfc_check import DOUBTFUL, INERT, doubtful_rows
from tokenmill.kernels.ragged import Array, Ragged
from tokenmill.kernels.utf8 import CharacterTable, code_points, spell

_HANGUL_VOWELS_AND_FINALS = range(0x1160, 0x1200)
_PLANES_WITH_MARKS = range(0x20000)


def rows_to_normalize(strings: Ragged) -> Array:
    while (rows := doubtful_rows(strings, _KINDS.values)) is None:
        _KINDS.learn(strings)
    return rows


def joining(characters: str) -> str:
    """The characters that NFC may change, or treat together with the one before."""
    points = code_points(characters)
    return spell(points[_KINDS[points] != INERT])


def _kind_of(character: str) -> int:
    category = unicodedata.category(character)
    if category == "Cn" or not unicodedata.is_normalized("NFC", character):
        return DOUBTFUL
    if ord(character) in _HANGUL_VOWELS_AND_FINALS or (
        category[0] == "M" and character in _seconds()
    ):
        return DOUBTFUL
    return INERT + unicodedata.combining(character)


@functools.cache
def _seconds() -> frozenset[str]:
    """The marks that compose with some character before them."""
    pairs = (unicodedata.decomposition(chr(point)).split() for point in _PLANES_WITH_MARKS)
    canonical = (
        "".join(chr(int(n, 16)) for n in pair) for pair in pairs if pair and pair[0][0] != "<"
    )
    return frozenset(text[-1] for text in canonical if not unicodedata.is_normalized("NFC", text))


_KINDS = CharacterTable(lambda points: np.array(list(map(_kind_of, spell(points)))), np.uint8)
