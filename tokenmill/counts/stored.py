"""Word counts in Parquet files: ours, or anyone's."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tokenmill import manifest
from tokenmill.counts.word_counts import SCHEMA, Units, WordCounts
from tokenmill.errors import MissingFileError, TokenmillError, UsageError
from tokenmill.manifest import Manifest
from tokenmill.storage import Entry, Place, Store, place_of
from tokenmill.work.files import SHA256, WrittenFile, creating

FOLDER = "counts"
_RULE_KEY = b"tokenmill.split"
_UNITS_KEY = b"tokenmill.units"
_ROWS_PER_BATCH = 1 << 20
_MAX_TEXT_BYTES = 2**56
"""The most text that one batch's counts may stand for, so that their sums fit in 64 bits."""
_FINEST_WEIGHT = 1 << 16


def write_counts(table: WordCounts, place: Store, rule: str, units: Units) -> WrittenFile:
    metadata = {_RULE_KEY: rule} | (
        {_UNITS_KEY: "{} {}".format(*units)} if units != Units() else {}
    )
    rows = pa.Table.from_batches([table.to_arrow()]).replace_schema_metadata(metadata)
    with creating(place, SHA256) as file:
        pq.write_table(rows, file, use_dictionary=["count"], write_statistics=False)
    return file.written


class CountsFile(NamedTuple):
    source: int
    """The number of the file or folder that it was found in."""
    place: Place
    entry: Entry
    sha256: str | None
    """The file's checksum in its manifest, if it has a manifest."""
    weight: int
    has_words: bool
    """Whether its entries are known to be words of the model's word rule."""
    units: Units

    def read(self) -> Iterator[WordCounts]:
        """The counts, times the weight."""
        place = self.place
        if self.sha256 and place.sha256() != self.sha256:
            raise TokenmillError(f"{place}: its checksum is wrong; restore it, or count again.")
        with _opened(place) as file:
            for batch in file.iter_batches(_ROWS_PER_BATCH, columns=SCHEMA.names):
                batch.validate(full=True)
                if any(column.null_count for column in batch.columns):
                    raise TokenmillError(f"{place}: a word or a count is null.")
                batch = batch.select(SCHEMA.names)
                batch = batch if batch.schema == SCHEMA else batch.cast(SCHEMA)
                words, counts = WordCounts.from_arrow(batch)
                if counts.min(initial=0) < 0:
                    raise TokenmillError(f"{place}: a count is negative.")
                if (counts * float(self.weight) * np.diff(words.offsets)).sum() > _MAX_TEXT_BYTES:
                    raise TokenmillError(
                        f"{place}: its weighted counts stand for over 2^56 bytes; "
                        "give weights in a simpler ratio."
                    )
                yield WordCounts(words, counts * self.weight).without_zeros()


def whole_weights(weights: Sequence[float]) -> list[int]:
    """The smallest whole numbers in the same ratio: 0.4, 0.3 and 0.3 become 4, 3 and 3.

    A ratio that would take huge numbers is met to about five digits of the largest weight.
    """
    if not any(weights):
        raise UsageError("--weights cannot all be 0.")
    # The nearest simple fraction undoes the rounding of floats, as in 0.1 + 0.2 or 1 / 3.
    least, most = min(filter(None, weights)), max(weights)
    ratios = [Fraction(each / least).limit_denominator(_FINEST_WEIGHT) for each in weights]
    finest = max(_FINEST_WEIGHT * least / most, 1)
    scale = min(math.lcm(*(ratio.denominator for ratio in ratios)), round(finest))
    return [round(ratio * scale) for ratio in ratios]


def find_counts(sources: Sequence[str], weights: Sequence[float], rule: str) -> list[CountsFile]:
    """The files of stored counts, once they are known to suit a word rule."""
    if weights and len(weights) != len(sources):
        raise UsageError(f"--weights needs one number for each of the {len(sources)} --counts.")
    return [
        CountsFile(number, place, entry, sha256, weight, *_describe(place, rule))
        for number, weight in enumerate(whole_weights(weights or [1] * len(sources)))
        for place, entry, sha256 in _files(place_of(sources[number]).pinned())
    ]


def manifest_of_counts(source: Place) -> Manifest | None:
    """The manifest of the `count` output that `source` is or lies in, or None."""
    inside = re.search(rf"/{FOLDER}(/[^/]+\.parquet)?$", source.address)
    above = [source.parent.parent if inside[1] else source.parent] if inside else []
    for folder in (source, *above) if source.CAN_LIST else ():
        if (folder / manifest.NAME).entry():
            return found if (found := manifest.read(folder)).command == "count" else None
    return None


def _files(source: Place) -> list[tuple[Place, Entry, str | None]]:
    listed = found.files if (found := manifest_of_counts(source)) else {}
    checksums = {name.removeprefix(f"{FOLDER}/"): each.sha256 for name, each in listed.items()}
    if entry := source.entry():
        return [(source, entry, checksums.get(source.name))]
    folder, listing = source / FOLDER, (source / FOLDER).files()
    if not listing:
        folder, listing = source, source.files()
    for name in sorted(checksums.keys() - listing.keys()):
        raise MissingFileError(f"{folder / name} is missing from the counts.")
    names = [name for name in sorted(listing) if re.fullmatch(r"[^./][^/]*\.parquet", name)]
    if not names:
        raise MissingFileError(
            f"{source}: no word counts are there; `tokenmill count` writes them."
        )
    return [(folder / name, listing[name], checksums.get(name)) for name in names]


def _describe(place: Place, rule: str) -> tuple[bool, Units]:
    """A file's `has_words` and `units`."""
    with _opened(place) as file:
        schema = file.schema_arrow
    if not set(SCHEMA.names) <= set(schema.names):
        raise TokenmillError(
            f"{place}: word counts need the columns 'word' and 'count', and it has {schema.names}."
        )
    metadata = schema.metadata or {}
    theirs = metadata.get(_RULE_KEY, b"").decode(errors="replace")
    if theirs and theirs != rule:
        raise TokenmillError(
            f"{place}: these words were made by {theirs}, and this model needs {rule}; "
            "give the options that they were counted with, or count again."
        )
    if not re.fullmatch(rb"[1-9]\d{0,17} [1-9]\d{0,17}", units := metadata.get(_UNITS_KEY, b"1 1")):
        raise TokenmillError(
            f"{place}: {_UNITS_KEY.decode()} must be two whole numbers, from 1 up."
        )
    return bool(theirs), Units(*map(int, units.split()))


@contextmanager
def _opened(place: Place) -> Iterator[pq.ParquetFile]:
    try:
        with place.open_arrow() as stream:
            yield pq.ParquetFile(stream)
    except (pa.ArrowException, OSError) as error:
        cause = str(error).partition("\n")[0]
        raise TokenmillError(f"{place}: cannot read word counts: {cause}") from None
