"""`tokenmill run`: count, train and encode, reading the corpus once."""

from tokenmill.corpus.plan import text_bytes_in
from tokenmill.counts.chunk_cache import ChunkCache
from tokenmill.errors import UsageError
from tokenmill.models import model_of
from tokenmill.output.plan import plan_afresh
from tokenmill.output.summary import Summary
from tokenmill.pipelines.count import counted
from tokenmill.pipelines.encode import NO_EOS, update, write_shards
from tokenmill.pipelines.intake import portions_of, recipe_of, take_in, worker_counts
from tokenmill.pipelines.job import open_job
from tokenmill.pipelines.train import count_words, train_tokenizer
from tokenmill.settings.options import Settings
from tokenmill.storage import LocalPlace
from tokenmill.tokenization.spec.saved import SPEC

_SPARE_BYTES = 1 << 30


def run(settings: Settings) -> Summary:
    with open_job(settings, ["tokenizer", "data"]) as job:
        (model := model_of(job.settings)).check_trainable()
        if settings.ends_in_eos and "eos" not in model.roles:
            raise UsageError(NO_EOS)
        intake = take_in(job, recipe_of(job, "run", model), settings.on_missing)
        if job.earlier:
            return update(job, intake, SPEC)

        plan = plan_afresh(intake.changes, intake.divider)
        portions = portions_of(job, intake, plan.to_read)
        # The counts and the shards together take about half the room of the text.
        needed = text_bytes_in(plan.to_read) // 2 if isinstance(job.work.folder, LocalPlace) else 0
        cache = ChunkCache(job.work.folder / "chunks", model.word_rule, needed + _SPARE_BYTES)
        chunks = cache if model.SAVES_ITS_WORD_RULE else None

        partitions, read = count_words(job, model, portions, chunks)
        found = counted(job, intake, plan, partitions, read)
        tokenizer, trained = train_tokenizer(job, model, partitions)
        shards, encoded = write_shards(job, intake, tokenizer.folder / SPEC, plan, portions, chunks)

        news = intake.news | worker_counts(read, encoded)
        phases = [found, trained, shards]
        return job.publish(intake.recipe, None, phases, **news, written_shards=len(shards.shards))
