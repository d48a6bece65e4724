"""Cutting documents into chunks, at those of a few kinds of seam that a tokenizer allows."""

import string
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tokenmill.kernels.cut import BITS_PER_PLACE, SEEN, Seams, cut, cut_long
from tokenmill.kernels.ragged import Array, Ragged, lists_of
from tokenmill.kernels.utf8 import CharacterTable, code_points, prepend
from tokenmill.tokenization.words.boundaries import Boundaries

Judge = Callable[[Boundaries], Array]
"""Says which boundaries are safe to cut at. Unless they have `sees_after`, whether the character
`after` is allowed must not depend on the other two."""

_BEFORE, _AT, _AFTER = range(3)
_ALPHANUMERIC = string.ascii_letters + string.digits
_VISIBLE = _ALPHANUMERIC + string.punctuation
_ANY = bytes(range(0x80)).decode()
_NOT_ASCII = {_BEFORE: range(0x80, 0x100), _AT: range(0xC0, 0x100), _AFTER: range(0x80, 0x100)}
"""By place, the bytes that other characters have there."""


class _Seam(NamedTuple):
    places: tuple[str, str, str]
    """The ASCII characters that may stand before a cut, at it, and after that."""
    wide: int
    """The place that may also hold a character outside ASCII. The last place always may."""

    def is_wide(self, place: int) -> bool:
        return place in (self.wide, _AFTER)


# Short chunks repeat more than long ones, so each of these seams saves time, above all on code.
_SEAMS = (
    _Seam((_VISIBLE, " ", _ANY), _BEFORE),
    _Seam((_VISIBLE, "\n", _ANY), _BEFORE),
    _Seam((_ALPHANUMERIC, string.punctuation, _ANY), _BEFORE),
    _Seam(("\n", _VISIBLE + " \t", _ANY), _AT),
    _Seam((" \t\n", " \t", _VISIBLE), _AFTER),
)


class Cuts:
    """Where a tokenizer's documents can be cut, so that the chunks give the ids of the whole.

    With `prepends`, each document first gets a space in front, as all its later chunks have. With
    `longest`, a chunk is also cut about every so many bytes, between any two characters that the
    judge allows whatever follows them.
    """

    def __init__(self, judge: Judge, *, prepends: bool = False, longest: int | None = None) -> None:
        self._judge, self.prepends, self._longest = judge, prepends, longest
        self._seams = [seam for seam in map(self._narrowed, _SEAMS) if all(seam.places)]
        self._bits = CharacterTable(self._bits_of, np.uint32)
        rows = [
            _ranges({*characters.encode(), *(_NOT_ASCII[place] if seam.is_wide(place) else ())})
            for seam in self._seams
            for place, characters in enumerate(seam.places)
        ]
        self._kernel_seams = Seams(lists_of(rows, np.uint8), self._bits.values)

    def __bool__(self) -> bool:
        """Whether a document is ever cut."""
        return bool(self._seams)

    def cut(self, documents: Ragged) -> tuple[Ragged, Array]:
        """The chunks, and the index of each document's first chunk. Threads may share this."""
        documents = prepend(" ", documents) if self.prepends else documents
        while not (chunks := cut(documents, self._kernel_seams)):
            self._bits.learn(documents)
        return cut_long(*chunks, self._longest, self._are_apart) if self._longest else chunks

    def _are_apart(self, before: Array, at: Array) -> Array:
        return np.broadcast_to(self._judge(Boundaries(before, at, at, sees_after=False)), len(at))

    def _are_safe(self, seam: _Seam, places: list[Array]) -> Array:
        """For each combination of the places' code points, whether a cut is safe."""
        before, at, after = np.ix_(*places)
        are_safe = self._judge(Boundaries(before, at, after, sees_after=seam.wide == _AFTER))
        return np.broadcast_to(are_safe, list(map(len, places)))

    def _narrowed(self, seam: _Seam) -> _Seam:
        """Drop the character that does worst, again and again, until every cut is safe."""
        places = [list(each) for each in seam.places]
        are_safe = self._are_safe(seam, list(map(code_points, seam.places)))
        while are_safe.any() and not are_safe.all():
            shares = [are_safe.mean(tuple({0, 1, 2} - {place})) for place in range(len(places))]
            place = int(np.argmin([each.min() for each in shares]))
            is_kept = shares[place] > shares[place].min()
            is_kept[1:] |= not is_kept.any()
            are_safe = are_safe.compress(is_kept, place)
            places[place] = np.compress(is_kept, places[place]).tolist()
        before, at, after = ("".join(each) * bool(are_safe.any()) for each in places)
        return seam._replace(places=(before, at, after))

    def _bits_of(self, points: Array) -> Array:
        bits, is_wide = np.full(len(points), SEEN, np.uint32), points >= 0x80
        for number, seam in enumerate(self._seams):
            for place, characters in enumerate(seam.places):
                is_allowed = np.isin(points, code_points(characters))
                if seam.is_wide(place) and is_wide.any():
                    is_allowed[is_wide] = self._may_stand(seam, place, points[is_wide])
                bits |= is_allowed.astype(np.uint32) << BITS_PER_PLACE * place + number
        return bits

    def _may_stand(self, seam: _Seam, place: int, points: Array) -> Array:
        places = list(map(code_points, seam.places))
        if seam.wide != _AFTER:  # `after` is independent of the rest, so one example will do.
            others = (_BEFORE, _AT) if place == _AFTER else (_AFTER,)
            places = [each[:1] if n in others else each for n, each in enumerate(places)]
        places[place] = points
        return np.asarray(self._are_safe(seam, places).all(tuple({0, 1, 2} - {place})))


def _ranges(codes: set[int]) -> list[int]:
    """The lowest and the highest of each run of numbers."""
    return sorted(
        [n for n in codes if n - 1 not in codes] + [n for n in codes if n + 1 not in codes]
    )
