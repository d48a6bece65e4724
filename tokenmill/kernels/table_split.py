"""Splitting text by a table of states, into a pattern's matches and the gaps between them.

    entry   | the next state's row: 14 bits | restarts | matched |

`matched` says that a match ends before this character. If the scan ends with it, the next match
starts at this very character, so the entry `restarts`: it leads on as the first state's entry does.
Most words thus end with no branch, and the scan goes back only after it has looked past a match.
"""

import numpy as np

from tokenmill.kernels.jit import kernel
from tokenmill.kernels.machine import signed, unsigned
from tokenmill.kernels.ragged import Array, Ragged, padded
from tokenmill.kernels.utf8 import UNSEEN, character_at

DEAD, START = range(2)
END = 0
"""The class of the end of a text."""
MOST_ENTRIES = 1 << 14
_MATCHED, _RESTARTS, _ROW_SHIFT = 1, 2, 2
_DONE, _MET_UNSEEN, _GAVE_UP = range(3)
_MOST_PASSES, _SMALL_BYTES = 32, 1 << 16


class RereadingError(Exception):
    """Scans fail so far from their starts that the time would be quadratic, as for `[^.]+[.]`."""


def pack_table(following: Array, matched: Array) -> Array:
    """From the next state and whether a match has ended, both by state and class."""
    restarts = matched & (following == DEAD)
    rows = np.where(restarts, following[START], following) * following.shape[1]
    return np.asarray(rows << _ROW_SHIFT | restarts * _RESTARTS | matched * _MATCHED, np.uint16)


def split_by_table(
    texts: Ragged, table: Array, classes: Array
) -> tuple[Ragged, Array, Array] | None:
    """The parts of all the texts, the index of each text's first part, and which are matches.

    `classes` is by code point. Returns None if a character's class is `UNSEEN`. With the table of
    `a+`, the texts `["xxaa", "a"]` give `["xx", "aa", "a"]`, `[0, 2, 3]` and `[False, True, True]`.
    """
    cuts, is_match = padded(len(texts.flat), np.int64), padded(len(texts.flat), np.bool_)
    first_parts = np.zeros_like(texts.offsets)
    outcome = _split(texts, table.ravel(), table.shape[1], classes, cuts, is_match, first_parts)
    if outcome == _GAVE_UP:
        raise RereadingError
    if outcome == _MET_UNSEEN:
        return None
    return (
        Ragged(texts.values, cuts[: first_parts[-1] + 1]),
        first_parts,
        is_match[: first_parts[-1]],
    )


@kernel
def _split(
    texts: Ragged,
    table: Array,
    first_row: int,
    classes: Array,
    cuts: Array,
    is_match: Array,
    first_parts: Array,
) -> int:
    data = texts.values
    found, spare = 0, _MOST_PASSES * (texts.offsets[-1] - texts.offsets[0] + _SMALL_BYTES)
    at = cuts[0] = texts.offsets[0]
    for text in range(1, len(texts.offsets)):
        stop = texts.offsets[text]
        while at < stop:
            row, end = first_row, at
            while at < stop:
                code_point, following = character_at(data, at)
                kind = classes[unsigned(code_point)]
                if kind == UNSEEN:
                    return _MET_UNSEEN
                entry = signed(table[unsigned(row + kind)])
                row = entry >> _ROW_SHIFT
                end = at if entry & _MATCHED else end
                if row == DEAD:
                    break
                cuts[unsigned(found + 1)], is_match[unsigned(found)] = at, True
                found += (entry & _RESTARTS) != 0
                at = following
            end = stop if table[unsigned(row + END)] & _MATCHED else end

            start = cuts[found]
            spare -= at - end
            if spare < 0:
                return _GAVE_UP
            at = end if end > start else character_at(data, start)[1]
            if end > start or found == first_parts[text - 1] or is_match[found - 1]:
                is_match[found] = end > start
                found += 1
            cuts[found] = at
        first_parts[text] = found
    return _DONE
