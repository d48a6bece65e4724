"""Word counts, as SentencePiece's trainer reads them."""

import string
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tokenmill.counts.counting import split_counts, sum_counts
from tokenmill.counts.word_counts import WordCounts
from tokenmill.kernels import arrow, class_split
from tokenmill.kernels.cut import cut_long
from tokenmill.kernels.ragged import Array, Ragged
from tokenmill.kernels.utf8 import CODE_POINTS, code_points, spell, strings_of
from tokenmill.tokenization.spec import reference
from tokenmill.tokenization.spec.components import escape

_RESERVED = "\t\n\r▅"
"""These characters would end a field or a line, or make the library skip the word."""
_BOUNDARY = "\x1f"
"""What the library puts in place of a special token's spelling. No piece spans it."""
_PUNCTUATION = string.punctuation + "«»‘’“”„–—…、。「」"
_LETTERS = r"[\p{L}&&[\p{Latin}\p{Greek}\p{Cyrillic}\p{Thai}\p{Hiragana}\p{Katakana}\p{Han}]]"
_OLD_BLOCKS = np.r_[0:0x500, 0xE00:0xE80, 0x1E00:0x2000, 0x3041:0x30FB, 0x4E00:0x9FA6]
"""Where no letter is newer than the library's table of scripts."""


def simplify(words: Sequence[WordCounts], options: Mapping[str, Any], longest: int) -> WordCounts:
    """The same statistics in fewer words, since the trainer's time follows their number.

    No piece spans a letter and a punctuation mark, so `▁casa,` and `▁casa.` can both be `▁casa`.
    A word of more than `longest` bytes is cut into parts.
    """
    classes = np.full(CODE_POINTS, class_split.GLUE, np.uint8)
    if options["split_by_unicode_script"]:
        classes[code_points(reference.matching(_LETTERS, spell(_OLD_BLOCKS)))] = class_split.RUN
        classes[code_points(_PUNCTUATION)] = class_split.OTHER_RUN
    if options["split_digits"]:
        classes[code_points(string.digits)] = class_split.ALONE
    classes[code_points(_RESERVED)] = class_split.DROPPED
    spellings = "|".join(map(escape, sorted(_meta_pieces(options), key=len, reverse=True)))
    spellings += "|<0x[0-9A-F]{2}>" * options["byte_fallback"]

    def split(strings: Ragged) -> tuple[Ragged, Array]:
        plain = pc.replace_substring_regex(arrow.strings_to_arrow(strings), spellings, _BOUNDARY)
        return cut_long(
            *class_split.split_by_class(arrow.strings_from_arrow(plain), classes), longest
        )

    return sum_counts(split_counts(part, split) for part in words).in_fixed_order()


def _meta_pieces(options: Mapping[str, Any]) -> list[str]:
    roles = (role for role in ("pad", "unk", "bos", "eos") if options[f"{role}_id"] >= 0)
    pieces = [options[f"{role}_piece"] for role in roles]
    return [*pieces, *options.get("control_symbols", ()), *options.get("user_defined_symbols", ())]


def write_tsv(table: WordCounts, path: Path) -> None:
    """A line for each word: the word, a tab, and its count."""
    words, counts = table.to_arrow().columns
    nothing, tab, newline = arrow.strings_to_arrow(strings_of(["", "\t", "\n"]))
    lines = pc.binary_join_element_wise(
        words, tab, counts.cast(pa.large_string()), newline, nothing
    )
    path.write_bytes(arrow.strings_from_arrow(lines).flat.data)
