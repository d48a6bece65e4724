"""`tokenmill train`, and the training phase of `run`."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import apache_beam as beam
import numpy as np

from tokenmill import counts
from tokenmill.chunk_cache import ChunkCache
from tokenmill.counting import PARTITIONS
from tokenmill.kernels.lattice import PAIR
from tokenmill.models import Model, model_of
from tokenmill.options import Settings
from tokenmill.pipelines.count import count_phase
from tokenmill.pipelines.job import Job, open_job
from tokenmill.summary import Summary
from tokenmill.transforms import CountPairs


def train(settings: Settings) -> Summary:
    model = model_of(settings)
    with open_job("train", settings, ["tokenizer"]) as job:
        count_and_train(job, model)
        return job.publish(model)


def count_and_train(job: Job, model: Model, cache: ChunkCache | None = None) -> Path:
    """Count in a Beam job, then train here: merging is sequential. Returns the staged folder."""
    model.check_trainable()
    folder = job.output.work / counts.FOLDER
    with count_phase(job, model, folder, cache) as (words, board):
        summed = words | CountPairs(model, board=board)
        summed | "Post" >> beam.Map(lambda pairs: board.post("pairs", pairs.tolist()))

    wanted = model.vocab_size or job.totals["distinct_words"]
    with job.progress.phase("train", wanted, " tokens") as show:
        paths = (folder / counts.file_name(part) for part in range(PARTITIONS))
        with ThreadPoolExecutor(job.settings.workers) as pool:
            files = pool.map(lambda path: list(counts.read_counts(path)), paths)
            tables = [table for file in files for table in file]
        pairs = np.array([tuple(pair) for pair in board.result("pairs")], PAIR)
        trained = model.train(tables, pairs, show)
        show(wanted)
    if trained.vocab_size < (model.vocab_size or 0):
        job.progress.note(
            f"The vocabulary has {trained.vocab_size:,} tokens, not {wanted:,}: "
            "no more are common enough in this text."
        )
    job.totals["vocab_size"] = trained.vocab_size
    trained.saved.write(job.output.staging / "tokenizer")
    return job.output.staging / "tokenizer"
