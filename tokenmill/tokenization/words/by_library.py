"""Handing to a library the strings that a kernel cannot treat."""

from collections.abc import Callable

import numpy as np
import pyarrow.compute as pc

from tokenmill.kernels.arrow import numbers_from_arrow, strings_to_arrow
from tokenmill.kernels.ragged import Array, Ragged, concatenate, offsets_of, take
from tokenmill.kernels.utf8 import strings_of, texts_of


def rows_matching(strings: Ragged, pattern: str) -> Array:
    """The indices of the strings in which an RE2 pattern occurs."""
    matches = pc.match_substring_regex(strings_to_arrow(strings), pattern)
    return numbers_from_arrow(pc.indices_nonzero(matches), np.int64)


def rewrite(
    strings: Ragged, rows: Array, function: Callable[[str], list[str]]
) -> tuple[Ragged, Array]:
    """Replace each of these rows by the function's strings. Also gives where each row went."""
    if not len(rows):
        return strings, np.arange(strings.rows + 1)
    results = [function(text) for text in texts_of(take(strings, rows))]
    new = strings_of(part for parts in results for part in parts)
    sizes, is_chosen = np.ones(strings.rows, np.int64), np.zeros(strings.rows, np.bool_)
    sizes[rows], is_chosen[rows] = [len(parts) for parts in results], True
    sources = np.repeat(np.arange(strings.rows), sizes)
    sources[is_chosen[sources]] = strings.rows + np.arange(new.rows)
    return take(concatenate(strings, new), sources), offsets_of(sizes)
