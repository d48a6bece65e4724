"""Working out what a job must read and write, given what the output holds already."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count, groupby

from tokenmill.corpus.files import InputFile
from tokenmill.corpus.plan import Group, Planner, numbered
from tokenmill.errors import TokenmillError
from tokenmill.manifest import Manifest, Record
from tokenmill.output.records import identity_of
from tokenmill.output.shards.carrying import CarriedRows, Span
from tokenmill.storage import Store


@dataclass(frozen=True)
class Changes:
    """How the input differs from a manifest's. Files are known by their names."""

    files: dict[str, InputFile]
    new: list[str]
    changed: set[str]
    kept: set[str]
    """They are gone, and their rows stay."""
    dropped: set[str]

    def __bool__(self) -> bool:
        return bool(self.new or self.changed or self.dropped)


def make_way(published: Manifest, files: Sequence[InputFile]) -> None:
    """Rename the kept rows of a file that is gone, if another file now has its name."""
    now, names = {file.name: file for file in files}, {each["path"] for each in published["inputs"]}
    renamed = {}
    for record in published["inputs"]:
        if (
            record["missing"]
            and (file := now.get(record["path"]))
            and file.identity != identity_of(record)
        ):
            others = (f"{file.name} (earlier {number})" for number in count(1))
            renamed[file.name] = next(name for name in others if name not in names)
    traces = (trace for shard in published["shards"] for trace in shard["inputs"])
    for each in [*published["inputs"], *traces] if renamed else ():
        each["path"] = renamed.get(each["path"], each["path"])


def find_changes(
    files: Sequence[InputFile], records: Sequence[Record], on_missing: str, listed: Collection[str]
) -> Changes:
    """`listed` has the files that are there, those past a `--limit` too."""
    now, before = {file.name: file for file in files}, {each["path"]: each for each in records}
    missing = [name for name in before if name not in listed]
    if missing and on_missing == "stop":
        more = f" and {len(missing) - 1:,} more" if missing[1:] else ""
        raise TokenmillError(
            f"The input has lost {missing[0]}{more} since the last run. Add --on-missing keep "
            "to keep those documents, or --on-missing drop to remove them."
        )
    kept = set(missing if on_missing == "keep" else ())
    gone = {identity_of(before[name])[1:]: name for name in kept if before[name]["bytes"]}
    for file in files:
        is_known = file.name in before and file.identity == identity_of(before[file.name])
        if not is_known and (twin := gone.get(file.identity[1:])):
            raise TokenmillError(
                f"{file.name} has the size and time of {twin}, which is gone, so --on-missing keep "
                "would hold its documents twice. If it was renamed, leave it out of INPUT or give "
                "--on-missing drop; if it is another file, touch it."
            )
    return Changes(
        files=now,
        new=[name for name in now if name not in before],
        changed={
            n for n in now.keys() & before.keys() if now[n].identity != identity_of(before[n])
        },
        kept=kept,
        dropped=before.keys() - now.keys() - kept,
    )


@dataclass
class Plan:
    """What stays of an output, and what is to be made."""

    inputs: list[Record] = field(default_factory=list)
    shards: list[Record] = field(default_factory=list)
    groups: list[Group] = field(default_factory=list)
    carried: list[tuple[CarriedRows, list[Record]]] = field(default_factory=list)

    def add(self, files: Sequence[InputFile], planner: Planner, first_number: int = 0) -> "Plan":
        names = map(numbered, count(first_number))
        self.groups += map(Group, names, planner.gather(files))
        return self


def plan_update(
    published: Manifest, changes: Changes, damaged: Collection[str], planner: Planner, folder: Store
) -> Plan:
    """Rebuild the groups that changed, each in its own place, and append the new files."""
    inputs, shards = defaultdict(list), defaultdict(list)
    for record in published["inputs"]:
        inputs[record["group"]].append(record | {"missing": record["path"] in changes.kept})
    for record in published["shards"]:
        shards[record["group"]].append(record)

    plan, stale = Plan(), changes.changed | changes.dropped
    for name, records in inputs.items():
        if name not in damaged and stale.isdisjoint(record["path"] for record in records):
            plan.inputs += records
            plan.shards += shards[name]
            continue
        remaining = [record for record in records if record["path"] not in changes.dropped]
        parts = list(_parts(remaining, changes, planner))
        for number, part in enumerate(parts):
            inner = numbered(number, name) if parts[1:] else name
            if isinstance(part, tuple):
                plan.groups.append(Group(inner, part))
            else:
                plan.carried.append((_carry(inner, part, shards[name], published, folder), part))
    last = max((int(name.split("-")[1]) for name in inputs), default=-1)
    return plan.add([changes.files[name] for name in changes.new], planner, last + 1)


def _parts(
    records: list[Record], changes: Changes, planner: Planner
) -> Iterator[tuple[InputFile, ...] | list[Record]]:
    """Files to read again, and between them the records of those that are gone."""
    for is_missing, some in groupby(records, lambda record: record["missing"]):
        if is_missing:
            yield list(some)
        else:
            yield from planner.gather(changes.files[record["path"]] for record in some)


def _carry(
    name: str, gone: list[Record], shards: list[Record], published: Manifest, folder: Store
) -> CarriedRows:
    paths, spans = {record["path"] for record in gone}, []
    for shard in shards:
        start = 0
        # The files stand side by side in their group, and so do their rows in a shard.
        for is_gone, traces in groupby(shard["inputs"], lambda trace: trace["path"] in paths):
            stop = start + sum(trace["documents"] for trace in traces)
            if is_gone:
                checksum = published["files"][shard["path"]]["sha256"]
                spans.append(Span(folder / shard["path"], checksum, shard["split"], start, stop))
            start = stop
    return CarriedRows(name, tuple(spans))
