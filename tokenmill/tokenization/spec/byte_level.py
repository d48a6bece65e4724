"""GPT-2's alphabet, which writes each byte as one printable character."""

from collections.abc import Mapping

from tokenmill.kernels.ragged import Array
from tokenmill.kernels.spelling import id_table

_PRINTABLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_UNPRINTABLE = [byte for byte in range(0x100) if byte not in _PRINTABLE]

CHARACTERS = [
    chr(byte if byte in _PRINTABLE else 0x100 + _UNPRINTABLE.index(byte)) for byte in range(0x100)
]
"""By byte."""
_BYTES = {character: byte for byte, character in enumerate(CHARACTERS)}


def byte_ids(vocab: Mapping[str, int]) -> Array:
    """The `ids` of a speller of bytes."""
    ids = {byte: vocab[character] for character, byte in _BYTES.items() if character in vocab}
    return id_table(ids, ids)


def bytes_of(token: str) -> bytes | None:
    """The bytes that a token stands for, if it is written in this alphabet."""
    try:
        return bytes(map(_BYTES.__getitem__, token))
    except KeyError:
        return None
