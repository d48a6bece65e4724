"""Finding the strings that NFC may change, by the quick check of Unicode's annex 15."""

import numpy as np

from tokenmill.kernels.jit import kernel
from tokenmill.kernels.machine import unsigned
from tokenmill.kernels.ragged import Array, Ragged
from tokenmill.kernels.utf8 import UNSEEN, character_at

INERT, DOUBTFUL = 1, 255
"""A character's kind is `INERT` plus its combining class, unless it may change or compose."""


def doubtful_rows(strings: Ragged, kinds: Array) -> Array | None:
    """Those with a doubtful character or with marks out of order. None if a kind is `UNSEEN`."""
    is_doubtful = np.zeros(strings.rows, np.bool_)
    return np.flatnonzero(is_doubtful) if _check(strings, kinds, is_doubtful) else None


@kernel
def _check(strings: Ragged, kinds: Array, is_doubtful: Array) -> bool:
    at = strings.offsets[0]
    for row in range(len(is_doubtful)):
        before = INERT
        while at < strings.offsets[row + 1]:
            code_point, at = character_at(strings.values, at)
            kind = kinds[unsigned(code_point)]
            if kind == UNSEEN:
                return False
            if (kind == DOUBTFUL) | ((kind > INERT) & (kind < before)):
                is_doubtful[row] = True
            before = kind
    return True
