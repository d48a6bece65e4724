"""Proving from a tokenizer's steps where its documents can be cut.

A cut is safe if the two sides, tokenized apart, give the ids of the whole. That holds at a boundary
where some step is sure to start a word, while neither it nor any step before it looks across: later
steps then get the same words either way. Added tokens and pre-tokenizers judge a boundary
themselves. This module does so for normalizers:

- One that maps characters is blind to a boundary if the characters beside it are *firm*: no step
  makes them empty, or treats them together with a neighbour.
- One that tidies spaces or replaces text is blind only at a lone separator between two *solid*
  characters: firm, visible, and in nothing that it replaces.
"""

import functools
from collections.abc import Callable, Sequence
from itertools import accumulate

import numpy as np

from tokenmill.kernels.ragged import Array
from tokenmill.kernels.utf8 import CharacterTable, spell
from tokenmill.tokenization.spec import components, reference
from tokenmill.tokenization.spec.reference import Spec
from tokenmill.tokenization.words import nfc
from tokenmill.tokenization.words.added_tokens import TokenFinder
from tokenmill.tokenization.words.boundaries import Boundaries, among
from tokenmill.tokenization.words.normalizers import (
    joining,
    looks_at_clusters,
    maps_characters,
    normalizer,
)

UNSURE, FIRM, SOLID = range(1, 4)
_DROP_WHITESPACE = ("BertPreTokenizer", "Whitespace", "WhitespaceSplit")


class Normalizing:
    """What a tokenizer's normalizers do at boundaries."""

    def __init__(
        self,
        normalizers: Sequence[Spec],
        pre_tokenizers: Sequence[Spec],
        finders: Sequence[TokenFinder],
    ) -> None:
        maps = [normalizer(spec) for spec in normalizers if maps_characters(spec)]
        self._forms = functools.cache(lambda character: _forms(character, maps))
        self._has_steps, self._has_context = bool(normalizers), len(maps) < len(normalizers)
        self._has_clusters = any(map(looks_at_clusters, normalizers))
        self.prepends = _prepends_a_space(normalizers)

        # A space that is stripped from a chunk's start must be one that is dropped or put back.
        first = pre_tokenizers[0] if pre_tokenizers else {"type": None}
        may_strip = first["type"] in _DROP_WHITESPACE or first.get("prepend_scheme") == "always"
        self.obstacle = ""
        for spec in normalizers[self.prepends :]:
            if not _is_local(spec, may_strip):
                self.obstacle = f"its normalizer {spec['type']} may look across a space"

        # The text on each side of an added token is normalized as if it were a whole document.
        strips = any(spec.get("strip_left") for spec in normalizers)
        touched = "".join(finder.edges for finder in finders[: 1 + strips])
        strings = (spec.get("pattern", {}).get("String", "") for spec in normalizers)
        touched += "".join(each for each in strings if len(each) > 1)
        is_nfc = {spec["type"] for spec in normalizers if looks_at_clusters(spec)} == {"NFC"}
        self._firmness = firmness_of(maps, touched, nfc.joining if is_nfc else joining)
        self._separators = "".join(
            each
            for each in (" " if self.prepends or strips else " \n")
            if set(forms := "".join(self._forms(each))).isdisjoint(touched)
            and not (strips and forms.strip(" "))
        )

    def judge(self, boundaries: Boundaries) -> Boundaries:
        if not self._has_steps:
            return boundaries
        before, at, after = boundaries.looked_up(self._firmness)
        is_blind = (before >= FIRM) & (at >= FIRM) & ((after >= FIRM) | (not self._has_clusters))
        if self._has_context:
            is_separator = among(boundaries.at, self._separators)
            is_blind &= (before == SOLID) & is_separator & (after == SOLID)
        keeps_after = (after >= FIRM) & (not self._has_clusters)
        return boundaries.after_step(is_blind, keeps_after=keeps_after).respelled(
            lambda character: self._forms(character)[-1] or character
        )


def firmness_of(
    maps: Sequence[Callable[[str], str]], touched: str = "", joining: Callable[[str], str] = joining
) -> CharacterTable:
    """A table of `UNSURE`, `FIRM` or `SOLID` under these maps. Nothing in `touched` is solid."""

    def describe(points: Array) -> Array:
        histories = [_forms(character, maps) for character in spell(points)]
        met = "".join({each for forms in histories for each in "".join(forms)})
        unsure = set(joining(met))
        soft = {*reference.matching(r"\s", met), components.MARKER, *touched}

        def grade(forms: list[str]) -> int:
            if not (all(forms) and unsure.isdisjoint(characters := "".join(forms))):
                return UNSURE
            return SOLID if soft.isdisjoint(characters) else FIRM

        return np.array(list(map(grade, histories)))

    return CharacterTable(describe, np.uint8)


def _forms(character: str, maps: Sequence[Callable[[str], str]]) -> list[str]:
    """The character, and what it is after each of the maps."""
    return list(accumulate(maps, lambda text, normalize: normalize(text), initial=character))


def _prepends_a_space(normalizers: Sequence[Spec]) -> bool:
    """Whether the first step adds a space, or what the second step makes of one."""
    if not normalizers or normalizers[0]["type"] != "Prepend":
        return False
    text = normalizers[0]["prepend"]
    return text == " " or (
        " " not in text and components.replace({"String": " "}, text) in normalizers[1:2]
    )


def _is_local(spec: Spec, may_strip_left: bool) -> bool:
    if spec["type"] == "Strip":
        return may_strip_left or not spec["strip_left"]
    if spec["type"] != "Replace":
        return maps_characters(spec)
    tidying = (components.REPEATED_SPACES, components.SPARE_SPACES)
    return spec["pattern"] in tidying or bool(spec["pattern"].get("String"))
