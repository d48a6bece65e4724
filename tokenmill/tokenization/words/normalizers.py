"""Normalizing many strings at once, as the library would one by one."""

from collections.abc import Callable

import numpy as np
import sentencepiece

from tokenmill.kernels.character_map import CharacterMap
from tokenmill.kernels.ragged import Array, Ragged, replace_rows, take
from tokenmill.kernels.utf8 import SeenCharacters, prepend, strings_of, texts_of
from tokenmill.tokenization.spec import reference
from tokenmill.tokenization.spec.components import REPEATED_SPACES, SPARE_SPACES, escape
from tokenmill.tokenization.spec.reference import Spec
from tokenmill.tokenization.words import nfc
from tokenmill.tokenization.words.by_library import rows_matching

SENTENCEPIECE = "SentencePiece"
"""The type of a normalizer that no tokenizer.json has: SentencePiece's own, by `rule`."""

_BY_CHARACTER = ("Lowercase", "Nmt", "StripAccents")
_BY_CLUSTER = ("BertNormalizer", "NFC", "NFD", "NFKC", "NFKD", "Precompiled", SENTENCEPIECE)

# What composes with, is reordered past, or forms one grapheme with a neighbour: marks, format
# characters, the unassigned, CR, Hangul's vowels and finals, and a few letters that act as marks.
_JOINING = (
    r"\p{M}\p{Cf}\p{Cn}\r\x{1160}-\x{11FF}\x{D7B0}-\x{D7FF}\x{D4E}\x{E33}\x{EB3}\x{FF9E}\x{FF9F}"
    r"\x{1F3FB}-\x{1F3FF}\x{11000}-\x{11FFF}\x{16D40}-\x{16D7F}"
)
_ENDS_IN_WHITESPACE = r"[\s\v\x{85}\pZ]$"


def normalizer(spec: Spec) -> Callable[[str], str]:
    """The owner library's function, for one string."""
    if spec["type"] != SENTENCEPIECE:
        return reference.normalizer(spec)
    return characters_only(rule_name=spec["rule"])


def characters_only(**source: object) -> Callable[[str], str]:
    """A SentencePiece normalizer that leaves spaces as they are."""
    off = ("add_dummy_prefix", "escape_whitespaces", "remove_extra_whitespaces")
    library = sentencepiece.SentencePieceNormalizer(**source, **dict.fromkeys(off, False))
    return lambda text: str(library.normalize(text))


def maps_characters(spec: Spec) -> bool:
    """Whether a normalizer treats each character alone, `joining` ones aside."""
    if spec["type"] == "Replace":
        return len(spec["pattern"].get("String", "")) == 1
    return spec["type"] in _BY_CHARACTER + _BY_CLUSTER


def looks_at_clusters(spec: Spec) -> bool:
    return spec["type"] in _BY_CLUSTER


def joining(characters: str) -> str:
    """The characters that a normalizer may treat together with a neighbour."""
    decompose = reference.normalizer({"type": "NFKD"})
    firsts = [decompose(character)[0] for character in characters]
    joins = set(reference.matching(_JOINING, characters + "".join(firsts)))
    pairs = zip(characters, firsts, strict=True)
    return "".join(each for each, first in pairs if each in joins or first in joins)


def normalizer_step(spec: Spec) -> Callable[[Ragged], Ragged]:
    """A function for one thread to use."""
    normalize = normalizer(spec)
    if spec["type"] == "NFC":
        return lambda strings: _by_library(strings, nfc.rows_to_normalize(strings), normalize)
    if maps_characters(spec):
        return _by_table(normalize, has_clusters=looks_at_clusters(spec))
    if spec["type"] == "Prepend":
        return lambda strings: prepend(spec["prepend"], strings)
    if spec.get("pattern") in (REPEATED_SPACES, SPARE_SPACES):
        needed = "  | $"
    elif spec["type"] == "Replace" and "String" in spec["pattern"]:
        needed = escape(spec["pattern"]["String"])
    elif spec["type"] == "Strip" and not spec["strip_left"]:
        needed = _ENDS_IN_WHITESPACE
    else:
        needed = ""
    return lambda strings: _by_library(strings, rows_matching(strings, needed), normalize)


def _by_table(normalize: Callable[[str], str], *, has_clusters: bool) -> Callable[[Ragged], Ragged]:
    seen, table = SeenCharacters(), CharacterMap()

    def step(strings: Ragged) -> Ragged:
        if new := seen.add(strings):
            table.define(new, list(map(normalize, new)), joining(new) if has_clusters else "")
        mapped, is_flagged = table.apply(strings)
        return _by_library(strings, np.flatnonzero(is_flagged), normalize, others=mapped)

    return step


def _by_library(
    strings: Ragged, rows: Array, normalize: Callable[[str], str], others: Ragged | None = None
) -> Ragged:
    """These rows normalized, among the rest as they are in `others`, or else in `strings`."""
    normalized = strings_of(map(normalize, texts_of(take(strings, rows))))
    return replace_rows(others or strings, rows, normalized)
