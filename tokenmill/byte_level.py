"""GPT-2's alphabet, which writes each byte as one printable character."""

from collections.abc import Mapping

import numpy as np

from tokenmill.kernels.ragged import Ragged, translate

_PRINTABLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_UNPRINTABLE = [byte for byte in range(0x100) if byte not in _PRINTABLE]

CHARACTERS = [
    chr(byte if byte in _PRINTABLE else 0x100 + _UNPRINTABLE.index(byte)) for byte in range(0x100)
]
"""By byte."""


class ByteSpeller:
    """Spells words with the ids that a vocabulary gives to their bytes."""

    def __init__(self, vocab: Mapping[str, int]) -> None:
        self._ids = np.array([vocab[character] for character in CHARACTERS], np.uint32)

    def spell(self, words: Ragged) -> Ragged:
        return translate(words, self._ids)
