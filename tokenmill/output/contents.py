"""Making the manifest: pure functions of the plan and of the tasks' results."""

from collections import Counter, defaultdict, deque
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from os.path import splitext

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
from tokenmill.output.shards.encoding import Encoded
from tokenmill.output.shards.writing import SPLITS, VALIDATION, ShardFiles
from tokenmill.work.files import WrittenFile

_SUMMED = ("documents", "validation_documents", "empty_documents", "text_bytes", "skipped_records")


@dataclass(frozen=True)
class Contents:
    """What one phase of a job puts in the output."""

    totals: Totals = field(default_factory=Totals)
    files: Mapping[str, WrittenFile] = field(default_factory=dict)
    """By final name: the new files, which are staged, and the published ones that stay."""
    inputs: Sequence[InputEntry] | None = None
    shards: Sequence[ShardEntry] = ()
    layout: LayoutEntry | None = None
    workers: Collection[tuple[str, int]] = ()
    """The processes and threads that ran the phase's tasks."""


def make_manifest(recipe: Recipe, phases: Sequence[Contents]) -> Manifest:
    """Combine the phases. Where two give the same total, or the inputs, the later one wins."""
    totals = {k: v for each in phases for k, v in asdict(each.totals).items() if v is not None}
    inputs = [each.inputs for each in phases if each.inputs is not None]
    if inputs:
        totals |= {name: sum(getattr(entry, name) for entry in inputs[-1]) for name in _SUMMED}
        totals["overlapping_documents"] = sum(e.overlapping_documents for e in inputs[-1]) or None
    files = {n: FileEntry(f.bytes, f.checksum) for each in phases for n, f in each.files.items()}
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
    """The entries of the inputs that stay and of those that were read, in the corpus's order."""
    totals: dict[str, Tally] = defaultdict(Tally)
    first_shards: dict[str, tuple[Shard, InputFile]] = {}
    for shard, file, tally in _tallies(plan, accounts):
        totals[file.name] += tally
        first_shards.setdefault(file.name, (shard, file))
    named = [(s.name, _input_entry(f, s.group, totals[f.name])) for s, f in first_shards.values()]
    named += ((rows.name, entry) for rows in plan.to_carry for entry in rows.entries)
    named += ((entry.group, entry) for entry in plan.kept_inputs)
    return [entry for _, entry in sorted(named, key=lambda pair: pair[0])]


def _tallies(plan: Plan, accounts: Iterable[Account]) -> Iterator[tuple[Shard, InputFile, Tally]]:
    """What each shard took from each of its files, in the corpus's order."""
    tallies = {(account.shard, account.file): account.tally for account in accounts}
    for shard in plan.to_read:
        for file in (each.file for each in shard.ranges):
            if (tally := tallies.get((shard.name, file.name))) is None:
                raise TokenmillError(f"No task read {file.name} for {shard.name}; run it again.")
            yield shard, file, tally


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
    plan: Plan, results: Sequence[Encoded], layout: LayoutEntry | None, *, is_shuffled: bool
) -> Contents:
    """The kept and the written shards. Unless shuffled, each is traced to its inputs."""
    accounts = [account for result in results for account in result.accounts]
    written = [shard for result in results for shard in result.shards]
    inputs, shards = input_entries(plan, accounts), list(plan.kept_shards)
    files: dict[str, WrittenFile] = {}
    groups = {shard.name: shard.group for shard in plan.to_read}
    groups |= {rows.name: rows.group for rows in plan.to_carry}
    for split in SPLITS:
        traces = defaultdict(deque) if is_shuffled else _traces(plan, accounts, split)
        for shard, named in _with_final_names(each for each in written if each.split == split):
            files |= named
            entry = ShardEntry(
                path=next(iter(named)),
                split=split,
                group=shard.name if is_shuffled else groups[shard.name],
                documents=shard.documents,
                tokens=shard.tokens,
                unknown_tokens=shard.unknown_tokens,
                inputs=list(_take(traces[shard.name], shard.documents)),
            )
            shards.append(entry)
        documents = sum(shard.documents for shard in shards if shard.split == split)
        if documents != sum(entry.documents_in(split) for entry in inputs):
            raise TokenmillError(f"The {split} shards lack documents that were read; run it again.")
    unknown = [shard.unknown_tokens for shard in shards]
    totals = Totals(
        tokens=sum(shard.tokens for shard in shards),
        unknown_tokens=None if None in unknown else sum(filter(None, unknown)),
        shards=len(shards),
    )
    shards.sort(key=lambda shard: shard.path)
    workers = {result.worker for result in results}
    return Contents(totals, files, inputs, shards, layout, workers)


def _with_final_names(
    written: Iterable[ShardFiles],
) -> Iterator[tuple[ShardFiles, dict[str, WrittenFile]]]:
    """Name each shard's files. One that outgrew `--shard-size` gets numbered parts."""
    ordered = sorted(written, key=lambda shard: (shard.name, shard.files[0].place.name))
    for name, group in groupby(ordered, lambda shard: shard.name):
        for number, shard in enumerate(parts := list(group)):
            stem = f"data/{shard.split}/{numbered(number, name) if parts[1:] else name}"
            yield shard, {stem + splitext(file.place.name)[1]: file for file in shard.files}


def _traces(plan: Plan, accounts: Sequence[Account], split: str) -> dict[str, deque[Trace]]:
    """By shard, what it takes from each file in one split."""
    traces, taken = defaultdict[str, deque[Trace]](deque), Counter[str]()
    for shard, file, tally in _tallies(plan, accounts):
        held_out = tally.validation_documents
        documents = held_out if split == VALIDATION else tally.documents - held_out
        traces[shard.name].append(Trace(file.name, taken[file.name], documents))
        taken[file.name] += documents
    for rows in plan.to_carry:
        traces[rows.name] += (Trace(e.path, 0, e.documents_in(split)) for e in rows.entries)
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
