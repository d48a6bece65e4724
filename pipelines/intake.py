"""A job's input: finding it, comparing it with the output, and making it ready for the workers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from tokenmill.corpus.files import InputFile, Reading
from tokenmill.corpus.finding import corpus_of, dataset_file, list_files
from tokenmill.corpus.held_out import HashDocuments
from tokenmill.corpus.plan import apportion, worth_unpacking
from tokenmill.corpus.sections import Unpack
from tokenmill.corpus.shards import FilePortion, Shard
from tokenmill.errors import TokenmillError
from tokenmill.manifest import InputEntry
from tokenmill.output.changes import Changes, SameRows, find_changes
from tokenmill.output.contents import Contents
from tokenmill.output.plan import Plan
from tokenmill.output.recipe import Recipe, follow_moved_inputs
from tokenmill.output.shards.layout import Layout
from tokenmill.output.summary import Summary
from tokenmill.pipelines.job import Job
from tokenmill.work.files import WrittenFile, read_sealed, seal


@dataclass(frozen=True)
class Intake:
    """A job whose input has been listed and compared with its output. `take_in` makes it."""

    job: Job
    recipe: Recipe
    changes: Changes
    reading: Reading
    news: dict[str, int]
    """The numbers of new, changed, missing and unread files, for the summary."""

    def share_out(self, plan: Plan, *, finely: bool = False) -> Plan:
        """Give the plan its portions, after any hashing and unpacking that reading them needs."""
        if not (shards := plan.to_read):
            return plan
        job, workers = self.job, _first_workers(self.job)
        files = [each.file for shard in shards for each in shard.ranges]
        job.runner.prepare([file.place for file in files], len(shards))
        held_out = self._hash_held_out(files) if job.settings.rules > 1 else []
        shares = apportion(self._unpack(shards, workers), workers, finely=finely)
        return replace(plan, portions=[FilePortion(s, self.reading, held_out) for s in shares])

    def check(self, entries: Sequence[InputEntry], same_rows: SameRows = lambda *_: True) -> None:
        """Refuse the faults of the input that show only once it has been read."""
        job, fresh = self.job, self.changes.fresh
        flawed = [entry for entry in entries if entry.bad_records and entry.path in fresh]
        if flawed and job.settings.on_bad_record == "stop":  # An earlier run's task skipped it.
            (unit, number), (_, cause) = flawed[0].bad_records[0].items()
            raise TokenmillError(f"{flawed[0].path}, {unit} {number}: {cause}")
        self.changes.check_not_renamed(entries, same_rows)
        if job.settings.on_missing != "drop":
            self.changes.check_not_withdrawn(entries)
        if not any(entry.text_bytes for entry in entries):
            if flawed:
                job.give_up(f"{flawed[0].path}: {flawed[0].bad_records[0]['cause']}")
            job.give_up(f"{self.recipe.subject}: no text in the field {job.settings.text_field!r}.")

    def publish(self, *phases: Contents) -> Summary:
        return self.job.publish(self.recipe, self.changes.earlier, phases, **self.news)

    def _hash_held_out(self, to_read: Sequence[InputFile]) -> list[WrittenFile]:
        self.changes.check_comparable(to_read)
        runs = self.changes.divider.gather(f for f in self.changes.files.values() if f.held_out)
        reading, folder = replace(self.reading, keep=()), self.job.work / "held-out"
        tasks = [HashDocuments(folder, tuple(files), reading) for files in runs]
        return sorted(self.job.run_tasks("hash", tasks, on_driver=True), key=repr)

    def _unpack(self, shards: Sequence[Shard], workers: int) -> list[Shard]:
        files, folder = worth_unpacking(shards, workers), self.job.work / "unpacked"
        tasks = [Unpack(folder, file, self.reading, sections) for file, sections in files.items()]
        results = self.job.run_tasks("unpack", tasks)
        copies = {(each.file, copy.section): (copy,) for each in results for copy in each.copies}
        return [
            replace(shard, copies=copies.get((shard.stream.name, shard.section), ()))
            if shard.stream and shard.stream in files
            else shard
            for shard in shards
        ]


def take_in(job: Job, recipe: Recipe, on_missing: str | None = None) -> Intake:
    settings, earlier, on_missing = job.settings, job.earlier, on_missing or job.settings.on_missing
    before = {entry.path for entry in earlier.inputs} if earlier else ()
    listing = list_files(settings, job.output.owns, may_be_empty=bool(earlier), read_before=before)
    for line in listing.notes:
        job.progress.note(line)
    files = listing.files
    if dataset := recipe.settings.get("in_memory"):
        files.insert(0, dataset_file(settings, dataset, job.work))
    if earlier:
        earlier = follow_moved_inputs(earlier, recipe, files)
        recipe.check_same(earlier, settings.output)
    keep = Layout.of(earlier).keep if earlier and earlier.layout else None
    corpus = corpus_of(files, settings, keep)
    changes = find_changes(corpus, earlier, on_missing)
    news = {
        "new_files": len(changes.new),
        "changed_files": len(changes.changed),
        "missing_files": len((changes.kept.keys() | changes.dropped) - corpus.listed),
        "unread_files": listing.passed_over,
    }
    return Intake(job, recipe, changes, corpus.reading, news)


def _first_workers(job: Job) -> int:
    """The number of workers in the job's first try, so that a resumed job has the same portions."""
    place = job.work / "workers"
    if not (stored := read_sealed(place, place.name)):
        place.write_bytes(seal(stored := b"%d" % job.runner.workers, place.name))
    return int(stored)
