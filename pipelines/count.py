"""`tokenmill count`, and the counting phase of the commands that train."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tokenmill import counts
from tokenmill.board import Board
from tokenmill.chunk_cache import ChunkCache
from tokenmill.chunking import TextTotals
from tokenmill.counting import PARTITIONS
from tokenmill.errors import TokenmillError
from tokenmill.models import Model, model_of
from tokenmill.options import Settings
from tokenmill.pipelines.job import Job, open_job
from tokenmill.summary import Summary
from tokenmill.transforms import CountWords, ReadCounts, WriteCounts
from tokenmill.transforms.base import PCollection
from tokenmill.transforms.read import ReadShards


def count(settings: Settings) -> Summary:
    model = model_of(settings)
    with open_job("count", settings, [counts.FOLDER]) as job:
        with count_phase(job, model, job.output.staging / counts.FOLDER):
            pass
        return job.publish(model)


@contextmanager
def count_phase(
    job: Job, model: Model, folder: Path, cache: ChunkCache | None = None
) -> Iterator[tuple[PCollection, Board]]:
    """Write the job's word counts to a folder. Yields their partitions, for further steps."""
    work, stored = job.output.work, job.settings.counts
    weights = job.settings.weights
    files = [file.path for file in counts.find_counts(stored, weights, model.split.name)]
    if any(map(job.output.owns, files)):
        raise TokenmillError(f"{job.settings.output} holds the counts; choose another --output.")

    with job.phase("count", sum(path.stat().st_size for path in files)) as (pipeline, board):
        if stored:
            words = pipeline | ReadCounts(model, stored, work=work, weights=weights, board=board)
        else:
            shards = pipeline | ReadShards(job.shards)
            words = shards | CountWords(model, work=work, cache=cache, board=board)
        words | WriteCounts(model, folder, board=board)
        yield words, board

    if not stored:
        totals = (TextTotals(**board.result(shard.name)) for shard in job.shards)
        job.record_text(sum(totals, TextTotals()))
    sizes = [board.result(counts.file_name(part)) for part in range(PARTITIONS)]
    job.totals["words"], job.totals["distinct_words"] = map(sum, zip(*sizes, strict=True))
    if not job.totals["words"]:
        raise TokenmillError(f"{(stored or job.settings.inputs)[0]}: there are no words in it.")
