"""Making the manifest: pure functions of the plan and of the tasks' results."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import asdict

from tokenmill.corpus.files import InputFile
from tokenmill.corpus.plan import numbered
from tokenmill.corpus.shards import Shard
from tokenmill.corpus.tally import Account, Tally
from tokenmill.counts.tasks import Partition
from tokenmill.errors import TokenmillError
from tokenmill.manifest import (
    FileEntry,
    InputEntry,
    LayoutEntry,
    Manifest,
    ShardEntry,
    Totals,
    Trace,
)
from tokenmill.output.plan import Plan
from tokenmill.output.recipe import Recipe
from tokenmill.output.shards.writing import SPLITS, ShardFiles
from tokenmill.work.files import WrittenFile

_SUMMED = ("documents", "validation_documents", "empty_documents", "text_bytes", "skipped_records")


@dataclass(frozen=True)
class Contents:
    """What one phase of a job puts in the output."""

    totals: Totals = field(default_factory=Totals)
    files: Mapping[str, WrittenFile | FileEntry] = field(default_factory=dict)
    """By final name: a staged file, or the entry of one that stays where it is."""
    inputs: Sequence[InputEntry] | None = None
    shards: Sequence[ShardEntry] = ()
    layout: LayoutEntry | None = None


def make_manifest(recipe: Recipe, phases: Sequence[Contents]) -> Manifest:
    """Where two phases say something of the same thing, the later one holds."""
    totals = {k: v for each in phases for k, v in asdict(each.totals).items() if v is not None}
    inputs = [each.inputs for each in phases if each.inputs is not None]
    if inputs:
        totals |= {name: sum(getattr(entry, name) for entry in inputs[-1]) for name in _SUMMED}
        totals["overlapping_documents"] = sum(e.overlapping_documents for e in inputs[-1]) or None
    files = {
        name: FileEntry(file.bytes, file.checksum) if isinstance(file, WrittenFile) else file
        for each in phases
        for name, file in each.files.items()
    }
    return Manifest(
        command=recipe.command,
        rules=recipe.rules,
        settings=recipe.settings,
        totals=Totals(**totals),
        inputs=list(inputs[-1]) if inputs else [],
        shards=list(phases[-1].shards),
        files=dict(sorted(files.items())),
        layout=phases[-1].layout,
    )


def word_totals(partitions: Sequence[Partition]) -> Totals:
    return Totals(
        words=sum(counts.words for _, counts in partitions),
        distinct_words=sum(counts.distinct_words for _, counts in partitions),
    )


def input_entries(plan: Plan, accounts: Iterable[Account]) -> list[InputEntry]:
    """Those that stay and those that were read, in the corpus's order."""
    tallies = {(account.shard, account.file): account.tally for account in accounts}
    totals: dict[str, Tally] = defaultdict(Tally)
    first_shards: dict[str, tuple[Shard, InputFile]] = {}
    for shard in plan.to_read:
        for file in (each.file for each in shard.ranges):
            if (tally := tallies.get((shard.name, file.name))) is None:
                raise TokenmillError(
                    f"No task read {file.name} for {shard.name}; run the job again."
                )
            totals[file.name] += tally
            first_shards.setdefault(file.name, (shard, file))
    named = [(s.name, _input_entry(f, s.group, totals[f.name])) for s, f in first_shards.values()]
    named += ((rows.name, entry) for rows in plan.to_carry for entry in rows.entries)
    named += ((entry.group, entry) for entry in plan.kept_inputs)
    return [entry for _, entry in sorted(named, key=lambda pair: pair[0])]


def _input_entry(file: InputFile, group: str, tally: Tally) -> InputEntry:
    return InputEntry(
        path=file.name,
        bytes=file.bytes,
        version=file.version,
        held_out=file.held_out,
        limit=file.limit.documents if file.limit else None,
        missing=False,
        group=group,
        **{name: getattr(tally, name) for name in _SUMMED},
        overlapping_documents=tally.overlapping_documents,
        text_hash=f"{tally.text_hash:016x}",
        bad_records=[{unit: number, "cause": cause} for unit, number, cause in tally.bad_records],
    )


def shard_contents(
    plan: Plan,
    earlier: Manifest | None,
    accounts: Sequence[Account],
    written: Sequence[ShardFiles],
    layout: LayoutEntry | None,
    *,
    is_shuffled: bool,
) -> Contents:
    """The shards that stay and those that were written, each traced to its inputs if it can be."""
    inputs, shards = input_entries(plan, accounts), list(plan.kept_shards)
    stems, old_files = {shard.stem for shard in shards}, earlier.files if earlier else {}
    files: dict[str, WrittenFile | FileEntry] = {
        name: entry for name, entry in old_files.items() if name.rpartition(".")[0] in stems
    }
    groups = {shard.name: shard.group for shard in plan.to_read}
    groups |= {rows.name: rows.group for rows in plan.to_carry}
    for split in SPLITS:
        traces = {} if is_shuffled else _traces(plan, accounts, split)
        by_name = defaultdict[str, list[ShardFiles]](list)
        for shard in sorted(written, key=lambda shard: shard.files[0].place.name):
            by_name[shard.name] += [shard] * (shard.split == split)
        for name, some in by_name.items():
            for number, shard in enumerate(some):
                stem = f"data/{split}/{numbered(number, name) if some[1:] else name}"
                named = {
                    f"{stem}.{file.place.name.rpartition('.')[2]}": file for file in shard.files
                }
                files |= named
                entry = ShardEntry(
                    path=next(iter(named)),
                    split=split,
                    group=name if is_shuffled else groups[name],
                    documents=shard.documents,
                    tokens=shard.tokens,
                    unknown_tokens=shard.unknown_tokens,
                    inputs=list(_take(traces.get(name, deque()), shard.documents)),
                )
                shards.append(entry)
        if sum(s.documents for s in shards if s.split == split) != sum(
            e.documents_in(split) for e in inputs
        ):
            raise TokenmillError(
                f"The {split} shards lack documents that were read; run the job again."
            )
    unknown = [shard.unknown_tokens for shard in shards]
    totals = Totals(
        tokens=sum(shard.tokens for shard in shards),
        unknown_tokens=None if None in unknown else sum(filter(None, unknown)),
        shards=len(shards),
    )
    return Contents(totals, files, inputs, sorted(shards, key=lambda shard: shard.path), layout)


def _traces(plan: Plan, accounts: Sequence[Account], split: str) -> dict[str, deque[Trace]]:
    """By shard, what it takes from each file in one split."""
    tallies = {(account.shard, account.file): account.tally for account in accounts}
    traces: dict[str, deque[Trace]] = defaultdict(deque)
    taken: dict[str, int] = defaultdict(int)
    for shard in plan.to_read:
        for name in (each.file.name for each in shard.ranges):
            tally = tallies[shard.name, name]
            held_out = tally.validation_documents
            documents = held_out if split == "validation" else tally.documents - held_out
            traces[shard.name].append(Trace(name, taken[name], documents))
            taken[name] += documents
    for rows in plan.to_carry:
        traces[rows.name] += (
            Trace(each.path, 0, each.documents_in(split)) for each in rows.entries
        )
    return traces


def _take(waiting: deque[Trace], documents: int) -> Iterator[Trace]:
    """Remove so many documents from the front of the queue."""
    while documents and waiting:
        trace = waiting.popleft()
        if taken := min(trace.documents, documents):
            yield Trace(trace.path, trace.first, taken)
        if taken < trace.documents:
            waiting.appendleft(Trace(trace.path, trace.first + taken, trace.documents - taken))
        documents -= taken
