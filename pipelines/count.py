"""`tokenmill count`, and the counting phase of the commands that train."""

from collections.abc import Sequence
from dataclasses import dataclass

import apache_beam as beam

from tokenmill.counts import word_counts as counts
from tokenmill.counts.chunk_cache import ChunkCache
from tokenmill.counts.counting import PARTITIONS
from tokenmill.counts.word_counts import CountsFile
from tokenmill.errors import TokenmillError
from tokenmill.manifest import Record
from tokenmill.models import Model, model_of
from tokenmill.output.summary import Summary
from tokenmill.output.update import Plan
from tokenmill.pipelines.job import Job, open_job
from tokenmill.pipelines.unpack import Sharding, make_shards
from tokenmill.settings.options import Settings
from tokenmill.storage import Store
from tokenmill.transforms.count import (
    CountPairs,
    SpillCounts,
    SpillWords,
    SumSpills,
    WriteCounts,
    WritePairs,
)
from tokenmill.transforms.read import ReadShards
from tokenmill.work.keys import key_of


@dataclass(frozen=True)
class Counted:
    files: list[Store]
    """One for each partition."""
    pairs: Store | None
    word_bytes: int


def count(settings: Settings) -> Summary:
    """An update adds new files to the stored counts, and counts all again if any has changed."""
    model = model_of(settings)
    with open_job("count", settings, [counts.FOLDER], model) as job:
        corpus, changes = job.find_corpus()
        files, stored, before = corpus.files, [], []
        if job.draft.earlier and not (changes.changed or changes.dropped):
            job.draft.keep_files(counts.FOLDER)
            before = [
                r | {"missing": r["path"] in changes.kept} for r in job.draft.earlier["inputs"]
            ]
            files = [changes.files[name] for name in changes.new]
            if not files:
                job.record_inputs(before)
                return job.publish()
            stored = counts.find_counts([settings.output], (), model.word_rule.name)
        elif changes.kept:
            raise TokenmillError(
                "Summed counts cannot keep a file that is gone and recount one that has changed; "
                "give --on-missing drop."
            )
        groups = Plan().add(files, corpus.planner, len(before)).groups
        sharding = make_shards(job, groups, corpus.planner)
        counted = count_phase(job, model, sharding, stored, job.output.staging, before=before)
        job.draft.stage({f"{counts.FOLDER}/{file.name}": file for file in counted.files})
        return job.publish()


def count_phase(
    job: Job,
    model: Model,
    sharding: Sharding | None,
    stored: Sequence[CountsFile],
    folder: Store,
    *,
    before: Sequence[Record] = (),
    cache: ChunkCache | None = None,
    with_pairs: bool = False,
) -> Counted:
    """Sum the words of some shards and some stored counts, in files under the folder."""
    board, shards = job.board, sharding.shards if sharding else []
    scratch = job.output.work / f"words-{key_of(model.word_rule.name)}"
    spills = [scratch / shard.key for shard in shards]
    sums = folder / f"sums-{key_of(spills, stored, model.word_rule.name)}"
    files = [sums / counts.file_name(part) for part in range(PARTITIONS)]
    pairs = sums / f".pairs-{key_of(model, model.base_sha256)}" if with_pairs else None

    def wire(pipeline: beam.Pipeline) -> None:
        found = []
        if shards:
            found.append(pipeline | ReadShards(shards) | SpillWords(model, scratch, cache, board))
        if stored:
            found.append(pipeline | SpillCounts(model, stored, scratch, board))
        words = (found | beam.Flatten() if found[1:] else found[0]) | SumSpills(board)
        words | WriteCounts(model, sums, board=board)
        if pairs:
            words | CountPairs(model, board=board) | WritePairs(pairs, board)

    if (shards or stored) and not (job.is_finished(spills, "count") and job.is_finished(files)):
        total = sum(shard.stored_bytes for shard in shards) + sum(f.entry.bytes for f in stored)
        job.run_phase("count", total, wire)

    if sharding:
        job.record_inputs([*before, *sharding.account(job.results(spills))[0]])
    total_words, distinct, word_bytes = map(sum, zip(*job.results(files), strict=True))
    job.draft.totals |= {"words": total_words, "distinct_words": distinct}
    if not distinct:
        job.give_up(f"{job.subject}: there are no words to train on in it.")
    return Counted(files, pairs if pairs and job.is_finished([pairs]) else None, word_bytes)
