"""What is known of the boundaries between some characters, as a tokenizer's steps treat them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from tokenmill.kernels.ragged import Array
from tokenmill.kernels.utf8 import CharacterTable, code_points, spell


@dataclass(frozen=True)
class Boundaries:
    """Arrays that broadcast to one entry for each boundary. The first three are code points."""

    before: Array
    at: Array
    """The character that a boundary comes before."""
    after: Array
    sees_after: Any
    """Whether the next step is sure to find `after` next to `at`."""
    is_open: Any = True
    """Whether no step so far has looked across the boundary, nor been sure to split there."""
    is_safe: Any = False
    """Whether a step has been sure to split there, while the boundary was open."""

    def looked_up(self, table: CharacterTable) -> tuple[Array, Array, Array]:
        return table[self.before], table[self.at], table[self.after]

    def after_step(self, is_blind: Any, splits: Any = False, keeps_after: Any = True) -> Self:
        """`is_blind` says that the step treats each side as it would treat that side alone."""
        is_open = self.is_open & np.asarray(is_blind)
        return replace(
            self,
            sees_after=self.sees_after & np.asarray(keeps_after),
            is_open=is_open & ~np.asarray(splits),
            is_safe=self.is_safe | (is_open & splits),
        )

    def respelled(self, spelling: Callable[[str], str]) -> Self:
        """As later steps see them, once each character is replaced with one or more."""

        def edge(points: Array, index: int) -> Array:
            edges = "".join(spelling(each)[index] for each in spell(points.ravel()))
            return code_points(edges).reshape(points.shape)

        is_single = [len(spelling(each)) == 1 for each in spell(self.at.ravel())]
        return replace(
            self.after_step(True, keeps_after=np.array(is_single, bool).reshape(self.at.shape)),
            before=edge(self.before, -1),
            at=edge(self.at, 0),
            after=edge(self.after, 0),
        )


def among(points: Array, characters: str) -> Array:
    return np.isin(points, code_points(characters))
