"""`tokenmill train`, and the training phase of `run`."""

from collections.abc import Sequence

import numpy as np

from tokenmill.counts import word_counts as counts
from tokenmill.counts.chunk_cache import ChunkCache
from tokenmill.counts.counting import commonest
from tokenmill.counts.word_counts import CountsFile, WordCounts
from tokenmill.errors import TokenmillError
from tokenmill.kernels.lattice import PAIR, sum_pairs
from tokenmill.models import Model, model_of
from tokenmill.output.summary import Summary
from tokenmill.output.update import Plan
from tokenmill.pipelines.count import Counted, count_phase
from tokenmill.pipelines.job import Job, open_job
from tokenmill.pipelines.unpack import Sharding, make_shards
from tokenmill.settings.options import Settings
from tokenmill.storage import Store, for_each
from tokenmill.system.machine import memory_limit
from tokenmill.work.board import Done
from tokenmill.work.keys import key_of

_PROGRAM_BYTES = 400 << 20


def train(settings: Settings) -> Summary:
    model = model_of(settings)
    model.check_trainable()
    with open_job("train", settings, ["tokenizer"], model) as job:
        if job.draft.earlier:
            job.progress.status("Keeping the tokenizer that is there; --overwrite trains it again.")
            job.draft.keep_files("tokenizer")
            job.draft.content["inputs"] = job.draft.earlier["inputs"]
        elif settings.counts:
            stored = counts.find_counts(settings.counts, settings.weights, model.word_rule.name)
            if any(job.output.owns(file.place) for file in stored):
                raise TokenmillError(
                    f"{settings.output} holds the counts; choose another --output."
                )
            job.runner.expect([file.place for file in stored], len(stored))
            count_and_train(job, model, None, stored)
        else:
            corpus, _ = job.find_corpus()
            groups = Plan().add(corpus.files, corpus.planner).groups
            count_and_train(job, model, make_shards(job, groups, corpus.planner))
        return job.publish()


def count_and_train(
    job: Job,
    model: Model,
    sharding: Sharding | None,
    stored: Sequence[CountsFile] = (),
    cache: ChunkCache | None = None,
) -> Store:
    """Count in a Beam job, then train here: merging is sequential. Returns the staged folder."""
    most, totals = job.settings.max_words, job.draft.totals
    counted = count_phase(
        job, model, sharding, stored, job.output.work, cache=cache, with_pairs=not most
    )
    if job.draft.content["command"] == "train":
        job.runner.finish()
    if most and most < totals["distinct_words"]:
        totals["trained_words"] = most
    folder = (
        job.output.staging
        / f"tokenizer-{key_of(counted.files[0].parent.name, model, model.base_sha256, most)}"
    )
    target = folder / "tokenizer"

    def task() -> Done:
        words = _load_words(job, model, counted)
        if counted.pairs:
            pairs = np.frombuffer(bytearray(counted.pairs.read_bytes()), PAIR)
        else:
            pairs = sum_pairs(map(model.count_pairs, words))
        wanted = model.vocab_size or totals["distinct_words"]
        with job.progress.phase("train", wanted, " tokens") as show:
            saved, size = model.train(words, pairs, show)
            show(wanted)
        saved.write(folder)
        return Done([size, list(saved.files)], [folder / name for name in saved.files])

    totals["vocab_size"], names = job.board.result(target) or job.board.post(target, task())
    if totals["vocab_size"] < (model.vocab_size or 0):
        job.progress.note(
            f"The vocabulary has {totals['vocab_size']:,} tokens, not {model.vocab_size:,}: "
            "no more are common enough in this text."
        )
    job.draft.stage({f"tokenizer/{name}": folder / name for name in names})
    return folder


def _load_words(job: Job, model: Model, counted: Counted) -> list[WordCounts]:
    """The words to train on, once it is known that training on them will fit in memory."""
    totals = job.draft.totals
    distinct, most = totals["distinct_words"], totals.get("trained_words")
    per_word = model.memory[0] + model.memory[1] * counted.word_bytes / distinct
    needed, limit = _PROGRAM_BYTES + per_word * (most or distinct), memory_limit()
    if needed > limit:
        fitting = max(int(0.9 * (limit - _PROGRAM_BYTES) / per_word), 1)
        raise TokenmillError(
            f"Training on {most or distinct:,} distinct words needs about {needed / 1e9:.1f} GB, "
            f"and there are {limit / 1e9:.1f} GB here. The counts are kept: add --max-words "
            f"{round(fitting, 2 - len(str(fitting)))} to train on the commonest, or give "
            f"`train --counts {counted.files[0].parent}` a larger machine."
        )
    if most:
        return [commonest((t for file in counted.files for t in counts.read_counts(file)), most)]
    files = for_each(lambda file: list(counts.read_counts(file)), counted.files)
    return [table for file in files for table in file]
