"""Parts of a tokenizer.json, written as `tokenizers` itself writes them."""

import re

from tokenmill.tokenization.spec.reference import Spec

MARKER = "▁"
"""What SentencePiece writes for a space."""
WORD_PATTERN = r"\n|[\p{L}\p{M}\p{N}_']+|\S"
CHARACTER_PATTERN = r"[\s\S]"


def escape(literal: str) -> str:
    """A pattern for this text, in the library's regular expressions and in Arrow's."""
    return re.sub(r"[\\()\[\]{}|?*+.^$]", r"\\\g<0>", literal)


def split_on(pattern: Spec, behavior: str = "Isolated", *, invert: bool = False) -> Spec:
    return {"type": "Split", "pattern": pattern, "behavior": behavior, "invert": invert}


def replace(pattern: Spec, content: str) -> Spec:
    return {"type": "Replace", "pattern": pattern, "content": content}


def byte_level(*, use_regex: bool) -> Spec:
    options = {"add_prefix_space": False, "trim_offsets": True, "use_regex": use_regex}
    return {"type": "ByteLevel", **options}


def metaspace(prepend_scheme: str, *, split: bool = True) -> Spec:
    options = {"replacement": MARKER, "prepend_scheme": prepend_scheme, "split": split}
    return {"type": "Metaspace", **options}


WORDS = split_on({"Regex": WORD_PATTERN}, "Removed", invert=True)
CHARACTERS = split_on({"Regex": CHARACTER_PATTERN})
REPEATED_SPACES = {"Regex": " {2,}"}
SPARE_SPACES = {"Regex": r" +\z| +(?= )"}
"""Those at the end, and all but the last of each run."""


def sequence(key: str, parts: tuple[Spec, ...]) -> Spec | None:
    """Several components as one. `key` is `normalizers`, `pretokenizers` or `decoders`."""
    return {"type": "Sequence", key: list(parts)} if parts[1:] else next(iter(parts), None)


def parts_of(key: str, component: Spec | None) -> tuple[Spec, ...]:
    """Undo `sequence`."""
    if component and component["type"] == "Sequence":
        return tuple(part for inner in component[key] for part in parts_of(key, inner))
    return (component,) if component else ()
