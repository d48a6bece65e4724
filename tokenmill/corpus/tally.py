"""Counts of the documents and bytes read. Each batch carries its own, and tasks sum them."""

from collections.abc import Iterable
from operator import add

from msgspec import Struct
from msgspec.structs import astuple, replace

LISTED_BAD_RECORDS = 100
"""The most bad records that the manifest lists for one file. Further ones are only counted."""


class Tally(Struct, frozen=True):
    """What a part of a file was found to hold."""

    documents: int = 0
    validation_documents: int = 0
    empty_documents: int = 0
    overlapping_documents: int = 0
    """Those left out of the train split because a validation input has them too."""
    text_bytes: int = 0
    text_hash: int = 0
    """The sum of the texts' XXH64 modulo 2^64, which does not depend on how a file is divided."""
    lines: int = 0
    skipped_records: int = 0
    bad_records: tuple[tuple[str, int, str], ...] = ()
    """For each: the unit, such as `line`, its number, and the cause."""

    def __add__(self, later: "Tally") -> "Tally":
        """The tally of this part and the one that follows it."""
        renumbered = ((unit, self.lines + n, cause) for unit, n, cause in later.bad_records)
        bad_records = (*self.bad_records, *renumbered)[:LISTED_BAD_RECORDS]
        sums = Tally(*map(add, astuple(self), astuple(later)))
        return replace(sums, text_hash=sums.text_hash % 2**64, bad_records=bad_records)


class Account(Struct, frozen=True, array_like=True):
    """What one shard takes from one file."""

    shard: str
    file: str
    tally: Tally = Tally()


def metrics_of(accounts: Iterable[Account]) -> dict[str, int]:
    total = sum((account.tally for account in accounts), Tally())
    return {"documents": total.documents, "text_bytes": total.text_bytes}
