"""GPT-2's alphabet, which writes each byte as one printable character."""

from collections.abc import Mapping

import numpy as np

from tokenmill.kernels.ragged import Array, Ragged, gather, ragged
from tokenmill.kernels.spelling import Speller, id_table, unknown
from tokenmill.kernels.utf8 import strings_of

_PRINTABLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_UNPRINTABLE = [byte for byte in range(0x100) if byte not in _PRINTABLE]

CHARACTERS = [
    chr(byte if byte in _PRINTABLE else 0x100 + _UNPRINTABLE.index(byte)) for byte in range(0x100)
]
"""By byte."""
_BYTES = {character: byte for byte, character in enumerate(CHARACTERS)}
_NO_BYTE = 0x100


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


def decodes_to_itself(token: str) -> bool:
    """Whether an added token survives the decoder, which takes `città` for letters of this kind."""
    return bytes_of(token) in (None, token.encode())


def token_of(data: bytes) -> str:
    return data.decode("latin-1").translate(CHARACTERS)


def as_letters(strings: Ragged) -> Ragged:
    """`token_of` for many strings."""
    return gather(strings_of(CHARACTERS), ragged(strings.values.astype(np.uint32), strings.offsets))


def as_bytes(tokens: Ragged) -> tuple[Ragged, Array]:
    """`bytes_of` for many tokens: their bytes, and which are written in this alphabet."""
    ids = {ord(character): byte for character, byte in _BYTES.items()}
    values, offsets = Speller(id_table(ids, ids), False, unknown(_NO_BYTE)).spell(tokens)
    is_written = np.ones(tokens.rows, np.bool_)
    others = np.flatnonzero(values[: offsets[-1]] == _NO_BYTE)
    is_written[np.searchsorted(offsets, others, "right") - 1] = False
    return ragged(values[: offsets[-1]].astype(np.uint8), offsets), is_written
