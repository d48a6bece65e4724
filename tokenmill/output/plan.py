"""The plan of a job: what stays of its output, and which shards are to be made.

Shards' names sort in the corpus's order. A group that an update rebuilds keeps its position, and
its shards take names under its own. Groups nest only once, so that names stay short:

    part-000007                a group, and its one shard
    part-000007-00001          one of the groups that it became
    part-000007-00001-00002    one of that group's shards, however often it is rebuilt
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

from msgspec.structs import replace

from tokenmill.corpus.files import InputFile
from tokenmill.corpus.plan import numbered
from tokenmill.corpus.shards import FilePortion, Shard
from tokenmill.manifest import InputEntry, Manifest, ShardEntry
from tokenmill.output.changes import Changes
from tokenmill.output.shards.carrying import CarriedRows, Span
from tokenmill.output.shards.layout import Layout
from tokenmill.work.files import WrittenFile

_Published = Mapping[str, WrittenFile]
_Run = list[InputFile] | tuple[InputEntry, ...]
"""Files that are read together, or the entries of neighbouring files that are gone and kept."""


@dataclass(frozen=True)
class Plan:
    to_read: Sequence[Shard] = ()
    to_carry: Sequence[CarriedRows] = ()
    kept_inputs: Sequence[InputEntry] = ()
    kept_shards: Sequence[ShardEntry] = ()
    portions: Sequence[FilePortion] = ()
    """The shards to read, once they have been shared out among tasks."""


def plan_afresh(changes: Changes) -> Plan:
    return Plan(changes.divider.shards(changes.files.values()))


def plan_additions(earlier: Manifest, changes: Changes) -> Plan:
    """Keep everything, and add the new files after it."""
    last = max((int(entry.group.split("-")[1]) for entry in earlier.inputs), default=-1)
    shards = changes.divider.shards((changes.files[name] for name in changes.new), last + 1)
    inputs = [replace(each, missing=each.path in changes.kept) for each in earlier.inputs]
    return Plan(shards, (), inputs, earlier.shards)


def plan_update(
    earlier: Manifest, changes: Changes, damaged: Collection[str], files: _Published
) -> Plan:
    """As `plan_additions`, and rebuild each group that has a changed file or a damaged shard."""
    plan, stale_files = plan_additions(earlier, changes), changes.changed | changes.dropped
    if changes.affects_validation:  # Any train shard may now overlap with it.
        stale_files |= changes.files.keys()
    stale = {*damaged, *(each.group for each in earlier.inputs if each.path in stale_files)}
    stale = set(map(_root, stale))
    inputs, shards = defaultdict(list), defaultdict(list)
    for entry in plan.kept_inputs:
        if _root(entry.group) in stale and entry.path not in changes.dropped:
            inputs[_root(entry.group)].append(entry)
    for shard in earlier.shards:
        shards[_root(shard.group)].append(shard)

    to_read, to_carry = list[Shard](), list[CarriedRows]()
    for root, entries in inputs.items():
        runs = list(_runs(entries, changes))
        for number, run in enumerate(runs):
            name = numbered(number, root) if runs[1:] else root
            group = _root(name)
            if isinstance(run, list):
                to_read += changes.divider.divide(run, name, group)
            else:
                layout = Layout.of(earlier)
                spans = tuple(_spans(run, shards[root], layout, files))
                moved = [replace(entry, group=group) for entry in run]
                to_carry.append(CarriedRows(name, group, moved, spans, layout))
    kept_inputs = [entry for entry in plan.kept_inputs if _root(entry.group) not in stale]
    kept = [shard for shard in earlier.shards if _root(shard.group) not in stale]
    return Plan([*to_read, *plan.to_read], to_carry, kept_inputs, kept)


def _root(name: str) -> str:
    """The group that a name lies in."""
    return "-".join(name.split("-")[:3])


def _runs(entries: list[InputEntry], changes: Changes) -> Iterator[_Run]:
    for is_missing, some in groupby(entries, lambda entry: entry.missing):
        if is_missing:
            yield tuple(some)
        else:
            yield from changes.divider.gather(changes.files[entry.path] for entry in some)


def _spans(
    gone: Sequence[InputEntry], shards: list[ShardEntry], layout: Layout, files: _Published
) -> Iterator[Span]:
    paths = {entry.path for entry in gone}
    for shard in shards:
        start = 0
        # The files stand side by side in their group, and so do their rows in a shard.
        for is_gone, traces in groupby(shard.inputs, lambda trace: trace.path in paths):
            stop = start + sum(trace.documents for trace in traces)
            if is_gone:
                own = tuple(files[shard.stem + end] for end in layout.suffixes)
                yield Span(own, shard.split, start, stop)
            start = stop
