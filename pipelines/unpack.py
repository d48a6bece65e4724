"""Turning groups of files into shards, which for a large file that cannot be cut takes a phase."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from tokenmill.corpus.plan import Group, Planner
from tokenmill.corpus.reader import Tally
from tokenmill.corpus.shards import FileShard
from tokenmill.errors import TokenmillError
from tokenmill.manifest import Record
from tokenmill.output.records import Part, by_split, input_record
from tokenmill.pipelines.job import Job
from tokenmill.transforms.read import UnpackFiles
from tokenmill.work.keys import key_of


@dataclass(frozen=True)
class Sharding:
    """The shards of some groups."""

    groups: Sequence[Group]
    shards: list[FileShard]
    unpacked: dict[str, Tally]
    """What unpacking found in each file, and its shards therefore will not."""
    planner: Planner

    @property
    def stored_bytes(self) -> int:
        return sum(shard.stored_bytes for shard in self.shards)

    def account(self, results: Sequence[Record]) -> tuple[list[Record], list[list[Part]]]:
        """From the shards' results: each input's record, and what each shard took from which."""
        totals = {file.name: Tally() for group in self.groups for file in group.files}
        for name, tally in self.unpacked.items():
            totals[name].extend(tally)
        parts: list[list[Part]] = []
        for shard, result in zip(self.shards, results, strict=True):
            parts.append([])
            for piece, found in zip(shard.pieces, result["tallies"], strict=True):
                total, tally = totals[piece.file.name], Tally(**found)
                sizes = (by_split(t.documents, t.validation_documents) for t in (total, tally))
                parts[-1].append(Part(piece.file.name, *sizes))
                total.extend(tally)
        for name, total in totals.items():
            if total.bad_records and self.planner.reading.on_bad_record == "stop":
                unit, number, cause = total.bad_records[0]  # An earlier run was told to skip it.
                raise TokenmillError(f"{name}, {unit} {number}: {cause}")
        records = [
            input_record(file, group.name, totals[file.name])
            for group in self.groups
            for file in group.files
        ]
        return records, parts


def make_shards(job: Job, groups: Sequence[Group], planner: Planner) -> Sharding:
    divided = {group.name: planner.divide(group) for group in groups}
    large = [group for group in groups if divided[group.name] is None]
    options = replace(planner.reading, on_bad_record="", train_sample=1, validation=0)
    folder = job.output.work / "unpacked"
    files = {
        folder / key_of(group.files[0].identity, options, planner.shard_bytes): group.files[0]
        for group in large
    }
    if not job.is_finished(list(files), "unpack"):
        total, unpack = (
            sum(file.bytes for file in files.values()),
            UnpackFiles(files, planner, job.board),
        )
        job.run_phase("unpack", total, lambda pipeline: pipeline | unpack)
    unpacked = {}
    for group, result in zip(large, job.results(list(files)), strict=True):
        divided[group.name] = planner.of_copies(group, [folder / name for name in result["copies"]])
        unpacked[group.files[0].name] = Tally(**result["tally"])
    shards = [shard for some in divided.values() for shard in some or ()]
    return Sharding(groups, shards, unpacked, planner)
