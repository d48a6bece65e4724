"""`tokenmill run`: count, train and encode, reading the corpus once."""

from tokenmill.encoding import RowOptions, load_encoder
from tokenmill.errors import UsageError
from tokenmill.keys import key_of
from tokenmill.models import model_of
from tokenmill.pipelines.encode import NO_EOS, encode_phase, plan_encoding
from tokenmill.pipelines.job import open_job
from tokenmill.pipelines.train import count_and_train
from tokenmill.settings.options import Settings
from tokenmill.spec.saved import find_saved
from tokenmill.storage import LocalPlace
from tokenmill.summary import Summary
from tokenmill.words.chunk_cache import ChunkCache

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
        folder = job.output.work / f"chunks-{key_of(model.split)}"
        needed = sharding.planner.total // 2 if isinstance(folder, LocalPlace) else 0
        cache = ChunkCache(folder, needed + _SPARE_BYTES) if model.SAVES_ITS_SPLIT else None
        tokenizer = count_and_train(job, model, sharding, cache=cache)
        encoder = load_encoder(find_saved(tokenizer.address), RowOptions.of(settings))
        encode_phase(
            job, tokenizer, plan, sharding, cache if encoder.takes_chunks_of(model.split) else None
        )
        return job.publish()
