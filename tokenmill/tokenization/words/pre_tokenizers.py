"""Splitting many strings at once, as the library would one by one."""

import re
from collections.abc import Callable

import numpy as np

from tokenmill.kernels import class_split, metaspace, regex_split
from tokenmill.kernels.ragged import Array, Ragged
from tokenmill.kernels.utf8 import CODE_POINTS, SeenCharacters, code_points
from tokenmill.tokenization.spec import components, reference
from tokenmill.tokenization.spec.reference import Spec
from tokenmill.tokenization.words.by_library import rewrite, rows_matching

Splitter = Callable[[Ragged], tuple[Ragged, Array]]
"""Gives the parts of some strings, and the index of each string's first part."""

_BY_CLASS = ("BertPreTokenizer", "Digits", "Whitespace", "WhitespaceSplit")
_SPLITS_BY_CLASS = (
    components.WORDS,
    components.CHARACTERS,
    {"type": "Punctuation", "behavior": "Isolated"},
)
# The lengths of the words that the library finds in `a??a` show the class of `?`.
_CLASS_BY_LENGTHS = {
    (4,): class_split.RUN,
    (1, 2, 1): class_split.OTHER_RUN,
    (1, 1, 1, 1): class_split.ALONE,
    (1, 1): class_split.DROPPED,
}
_LITERAL = r"(?:\\[^\w\s]|\[0-9A-F\]\{2\}|[^\\()\[\]{}|?*+.^$])+"
_ALTERNATIVE = rf"{_LITERAL}(?:\(\?={_LITERAL}\))?"
_LITERALS = re.compile(rf"{_ALTERNATIVE}(?:\|{_ALTERNATIVE})*")


def pre_tokenizer_step(spec: Spec, *, keep_bytes: bool) -> Splitter:
    """A function for one thread to use. `keep_bytes` leaves out ByteLevel's change of alphabet."""
    pattern = spec.get("pattern", {}).get("Regex", "")
    if keep_bytes:
        return _byte_level(spec)
    if spec["type"] == "Metaspace":
        prefix = spec["prepend_scheme"] != "never"
        split = metaspace.AT_EACH if spec["split"] else metaspace.NO_SPLIT
        return lambda texts: metaspace.mark_spaces(
            texts, spec["replacement"], prefix=prefix, split=split
        )
    if pattern in regex_split.PATTERNS and spec == components.split_on({"Regex": pattern}):
        return _by_pattern(pattern)
    if spec["type"] in _BY_CLASS or spec in _SPLITS_BY_CLASS:
        return _by_class(reference.pre_tokenizer(spec))

    # A pattern of literals leaves whole the strings that have none of them, which is nearly all.
    is_rare = _LITERALS.fullmatch(pattern) and not spec["invert"]
    needed = pattern.replace("(?=", "(?:") if is_rare else ""
    by_library = reference.pre_tokenizer(spec)
    return lambda texts: rewrite(texts, rows_matching(texts, needed), by_library)


def _byte_level(spec: Spec) -> Splitter:
    split = _by_pattern(regex_split.GPT2)

    def step(texts: Ragged) -> tuple[Ragged, Array]:
        firsts = np.arange(texts.rows + 1)
        if spec["add_prefix_space"]:
            texts, firsts = metaspace.mark_spaces(texts, " ", prefix=True, split=metaspace.NO_SPLIT)
        if not spec["use_regex"]:
            return texts, firsts
        words, first_words = split(texts)
        return words, first_words[firsts]

    return step


def _by_pattern(pattern: str) -> Splitter:
    seen, classes = SeenCharacters(), np.zeros(CODE_POINTS, np.uint8)

    def step(texts: Ragged) -> tuple[Ragged, Array]:
        if new := seen.add(texts):
            for kind, members in regex_split.CLASSES.items():
                classes[code_points(reference.matching(members, new))] = kind
        return regex_split.split_by_pattern(texts, pattern, classes)

    return step


def _by_class(split: Callable[[str], list[str]]) -> Splitter:
    seen, classes = SeenCharacters(), np.zeros(CODE_POINTS, np.uint8)

    def step(texts: Ragged) -> tuple[Ragged, Array]:
        for new in seen.add(texts):
            classes[ord(new)] = _CLASS_BY_LENGTHS[tuple(map(len, split(f"a{new}{new}a")))]
        return class_split.split_by_class(texts, classes)

    return step
