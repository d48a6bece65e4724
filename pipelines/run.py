"""`tokenmill run`: count, train and encode, reading the corpus once."""

from tokenmill.counts.chunk_cache import ChunkCache
from tokenmill.errors import UsageError
from tokenmill.models import model_of
from tokenmill.output.summary import Summary
from tokenmill.pipelines.encode import NO_EOS, encode_phase, plan_encoding
from tokenmill.pipelines.job import open_job
from tokenmill.pipelines.train import count_and_train
from tokenmill.settings.options import Settings
from tokenmill.storage import LocalPlace
from tokenmill.tokenization.encoding import RowOptions, load_encoder
from tokenmill.tokenization.spec.saved import find_saved
from tokenmill.work.keys import key_of

_SPARE_BYTES = 1 << 30


def run(settings: Settings) -> Summary:
    model = model_of(settings)
    model.check_trainable()
    if settings.ends_in_eos and "eos" not in model.roles:
        raise UsageError(NO_EOS)
    with open_job("run", settings, ["tokenizer", "data"], model) as job:
        plan, sharding = plan_encoding(job)
        if job.draft.earlier:
            encode_phase(job, job.output.folder / "tokenizer", plan, sharding)
            return job.publish()

        # The counts and the shards together take about half the room of the text.
        folder = job.output.work / f"chunks-{key_of(model.word_rule)}"
        needed = sharding.planner.total // 2 if isinstance(folder, LocalPlace) else 0
        cache = ChunkCache(folder, needed + _SPARE_BYTES) if model.SAVES_ITS_WORD_RULE else None
        tokenizer = count_and_train(job, model, sharding, cache=cache)
        encoder = load_encoder(find_saved(tokenizer.address), RowOptions.of(settings))
        encode_phase(
            job,
            tokenizer,
            plan,
            sharding,
            cache if encoder.takes_chunks_of(model.word_rule) else None,
        )
        return job.publish()
