"""`tokenmill run`: count, train and encode, reading the corpus once."""

from tokenmill.corpus.plan import text_bytes_in
from tokenmill.counts.chunk_cache import ChunkCache
from tokenmill.errors import UsageError
from tokenmill.models import model_of
from tokenmill.output.plan import plan_afresh
from tokenmill.output.summary import Summary
from tokenmill.pipelines.count import count_corpus
from tokenmill.pipelines.encode import NO_EOS, update, write_shards
from tokenmill.pipelines.intake import take_in
from tokenmill.pipelines.job import open_job
from tokenmill.pipelines.train import train_tokenizer
from tokenmill.settings.options import Settings
from tokenmill.storage import LocalPlace
from tokenmill.tokenization.spec.saved import SPEC

_SPARE_BYTES = 1 << 30


def run(settings: Settings) -> Summary:
    with open_job(settings, ["tokenizer", "data"]) as job:
        (model := model_of(job.settings)).check_trainable()
        if settings.ends_in_eos and "eos" not in model.roles:
            raise UsageError(NO_EOS)
        intake = take_in(job, job.recipe("run", model))
        if job.earlier:
            return update(intake, SPEC)

        plan = intake.share_out(plan_afresh(intake.changes))
        # The counts and the shards together take about half the room of the text.
        needed = text_bytes_in(plan.to_read) // 2 if isinstance(job.work, LocalPlace) else 0
        cache = ChunkCache(job.work / "chunks", model.word_rule, needed + _SPARE_BYTES)
        chunks = cache if model.SAVES_ITS_WORD_RULE else None

        partitions, counts = count_corpus(intake, model, plan, chunks)
        trained = train_tokenizer(job, model, partitions)
        shards = write_shards(intake, trained.files[f"tokenizer/{SPEC}"].place, plan, chunks)
        return intake.publish(counts, trained, shards)
