"""A split pattern as a table: its syntax, its classes of characters, and its states."""

from tokenmill.tokenization.automaton.table import Automaton, automaton_of

__all__ = ["Automaton", "automaton_of"]
