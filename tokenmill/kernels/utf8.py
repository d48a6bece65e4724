"""Characters and Python strings, to and from UTF-8 that is known to be valid."""

import threading
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import DTypeLike

from tokenmill.kernels.jit import inline, kernel
from tokenmill.kernels.machine import signed, unsigned
from tokenmill.kernels.ragged import Array, Ragged, concatenate, gather, offsets_of, ragged

CODE_POINTS = 0x110000
UNSEEN = 0


@inline
def character_at(data: Array, at: int) -> tuple[int, int]:
    """The code point that starts at a byte, and where the next one starts."""
    lead = signed(data[unsigned(at)])
    if lead < 0x80:
        return lead, at + 1
    length = 2 + (lead >= 0xE0) + (lead >= 0xF0)
    code_point = lead & (0x7F >> length)
    for index in range(at + 1, at + length):
        code_point = code_point << 6 | data[unsigned(index)] & 0x3F
    return code_point, at + length


@inline
def character_before(data: Array, end: int) -> tuple[int, int]:
    """The code point that ends before a byte, and where it starts."""
    start = end - 1
    while data[unsigned(start)] & 0xC0 == 0x80:
        start -= 1
    return character_at(data, start)[0], start


@inline
def count_characters(data: Array) -> int:
    characters = 0
    for byte in data:
        characters += byte & 0xC0 != 0x80
    return characters


def strings_of(texts: Iterable[str]) -> Ragged:
    return joined([text.encode() for text in texts])


def joined(encoded: Sequence[bytes]) -> Ragged:
    return ragged(np.frombuffer(b"".join(encoded), np.uint8), offsets_of(map(len, encoded)))


def texts_of(strings: Ragged) -> list[str]:
    data, offsets = strings.flat.tobytes(), strings.offsets - strings.offsets[0]
    return [data[start:stop].decode() for start, stop in pairwise(offsets.tolist())]


def prepend(text: str, strings: Ragged) -> Ragged:
    """The text before each string that is not empty."""
    has_text = np.diff(strings.offsets) > 0
    pairs = np.full((np.count_nonzero(has_text), 2), strings.rows, np.uint32)
    pairs[:, 1] = np.flatnonzero(has_text)
    parts = ragged(pairs.ravel(), offsets_of(2 * has_text))
    return gather(concatenate(strings, strings_of([text])), parts)


class SeenCharacters:
    """Finds the characters that a table has yet to learn, of the million that there are."""

    def __init__(self) -> None:
        self._seen = np.zeros(CODE_POINTS, np.bool_)

    def add(self, strings: Ragged) -> str:
        """Each character of the strings that has not been seen before, once."""
        new = np.empty(min(len(strings.flat), CODE_POINTS), np.uint32)
        return spell(new[: _list_unseen(strings.flat, self._seen, new)])


class CharacterTable:
    """A number for each code point, which is `UNSEEN` until it is needed.

    Threads may share it, and wait for each other only when they meet new characters.
    """

    def __init__(self, describe: Callable[[Array], Array], dtype: DTypeLike) -> None:
        self.values = np.zeros(CODE_POINTS, dtype)
        self._describe, self._lock = describe, threading.RLock()

    def __getitem__(self, points: Array) -> Array:
        if UNSEEN in self.values[points]:
            with self._lock:
                if len(new := np.unique(points[self.values[points] == UNSEEN])):
                    self.values[new] = self._describe(new)
        return np.asarray(self.values[points])

    def learn(self, strings: Ragged) -> Array:
        """The values, with those of all the strings' characters filled in."""
        self[code_points(SeenCharacters().add(strings))]
        return self.values


def spell(points: Array) -> str:
    return points.astype("<u4").tobytes().decode("utf-32-le")


def edge_characters(strings: Ragged) -> Array:
    """The first and the last code point of each string, as two rows. An empty string has zeros."""
    edges = np.zeros((2, strings.rows), np.int64)
    _find_edges(strings, edges)
    return edges


def code_points(text: str) -> Array:
    return np.frombuffer(text.encode("utf-32-le"), "<u4")


@kernel
def _list_unseen(data: Array, seen: Array, new: Array) -> int:
    at = found = 0
    while at < len(data):
        code_point, at = character_at(data, at)
        if not seen[unsigned(code_point)]:
            seen[code_point] = True
            new[found] = code_point
            found += 1
    return found


@kernel
def _find_edges(strings: Ragged, edges: Array) -> None:
    for row in range(len(strings.offsets) - 1):
        start, stop = strings.offsets[row], strings.offsets[row + 1]
        if start < stop:
            edges[0, row] = character_at(strings.values, start)[0]
            edges[1, row] = character_before(strings.values, stop)[0]
