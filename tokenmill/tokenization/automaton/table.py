"""A pattern's table of states, and what the table proves about cutting a text.

A state is the list of the program's steps that are still alive, best first, so the first
alternative wins, as it does in a backtracking engine. A match is noted one character late, which
lets a pattern look one character ahead. For `a+(?!b)`, with a star where a match is noted:

    state       the end     a         b       other
    0 dead
    1 start     0           2         0       0
    2 in a+     0*          2*        0       0*
"""

import functools
import threading

import numpy as np

from tokenmill.kernels.ragged import Array, Ragged
from tokenmill.kernels.table_split import DEAD, END, MOST_ENTRIES, START, pack_table, split_by_table
from tokenmill.tokenization.automaton.classes import Classes
from tokenmill.tokenization.automaton.syntax import MATCH, Fork, NotATableError, Peek, Program

_MOST_WORK = 1_000_000
"""How many of the program's steps to visit in building a table: about half a second's worth."""
_building = threading.Lock()

_State = tuple[int, ...]


class Automaton:
    """Finds the matches that Oniguruma finds. Threads may share it."""

    def __init__(self, pattern: str) -> None:
        program = Program(pattern)
        classes = Classes(program.leaves)
        self.classes = classes.table
        self._next, self._matched = _build(program, classes.members)
        self._packed = pack_table(self._next, self._matched)

    def split(self, texts: Ragged) -> tuple[Ragged, Array, Array]:
        """The matches and the gaps between them, each text's first, and which are matches."""
        while not (found := split_by_table(texts, self._packed, self.classes.values)):
            self.classes.learn(texts)
        return found

    @functools.cached_property
    def is_blind(self) -> Array:
        """By the classes of three neighbours: whether the matches that start at or before the
        first end just as they would if the text ended after it. A third of `END` is any class.
        """
        blind = np.ones((self._next.shape[1],) * 3, np.bool_)
        stops = (self._next == DEAD) & ~self._matched
        stops[:, END] = stops.all(axis=1)
        for kind in range(len(blind)):
            for state in np.unique(self._next[:, kind]):
                ends_alike = self._matched[state] == self._matched[state, END]
                blind[kind] &= ends_alike[:, None] & stops[self._next[state]]
        return blind

    @functools.cached_property
    def is_always_matched(self) -> Array:
        """By class: whether a match that starts with it cannot fail, so it is never in a gap."""
        may_fail = np.arange(len(self._next)) == DEAD
        while ((more := (may_fail[self._next] & ~self._matched).any(axis=1)) > may_fail).any():
            may_fail = more
        return np.asarray(~may_fail[self._next[START]])

    @property
    def leaves_no_gap(self) -> bool:
        return bool(np.delete(self.is_always_matched, END).all())

    @property
    def is_never_matched(self) -> Array:
        """By class: whether it is always in a gap."""
        return np.asarray((self._next == DEAD).all(axis=0))


def automaton_of(pattern: str) -> Automaton | NotATableError:
    """The automaton for a valid pattern, built once in a process, or why there is none."""
    with _building:
        return _automaton_of(pattern)


@functools.lru_cache(maxsize=32)
def _automaton_of(pattern: str) -> Automaton | NotATableError:
    try:
        return Automaton(pattern)
    except NotATableError as error:
        return error


def _build(program: Program, members: list[frozenset[str]]) -> tuple[Array, Array]:
    """By state and class: the next state, and whether a match ends before the character."""
    states: list[_State] = [(), (program.start,)]
    numbers, entries, work = {(): DEAD, (program.start,): START}, [], 0
    for state in states:
        for leaves in members:
            following, is_match, visited = _advance(program, state, leaves)
            if numbers.setdefault(following, len(states)) == len(states):
                states.append(following)
            entries.append((numbers[following], is_match))
            if (work := work + visited) > _MOST_WORK or len(states) * len(members) > MOST_ENTRIES:
                raise NotATableError("would have a huge table")
    table = np.array(entries).reshape(len(states), len(members), 2)
    return table[..., 0], table[..., 1].astype(np.bool_)


def _advance(program: Program, state: _State, leaves: frozenset[str]) -> tuple[_State, bool, int]:
    """The state after a character that these leaves match, whether a match ends before it, and
    how many steps it took to find out."""
    waiting, visited, following = list(reversed(state)), set(), dict[int, None]()
    while waiting and MATCH not in visited:  # A match beats all the steps that are still waiting.
        if (number := waiting.pop()) in visited:
            continue
        visited.add(number)
        step = program.steps[number]
        if isinstance(step, Fork):
            waiting += reversed(step.choices)
        elif isinstance(step, Peek):
            waiting += [step.then] * ((step.leaf in leaves) == step.is_wanted)
        elif step.leaf in leaves:
            following[step.then] = None
    return tuple(following), MATCH in visited, len(visited)
