"""`tokenmill run`: count, train and encode, reading the corpus once."""

from tokenmill.chunk_cache import ChunkCache
from tokenmill.encoding import load_encoder
from tokenmill.models import model_of
from tokenmill.options import Settings
from tokenmill.pipelines.encode import encode_phase, row_options
from tokenmill.pipelines.job import open_job
from tokenmill.pipelines.train import count_and_train
from tokenmill.saved import find_saved
from tokenmill.summary import Summary

_SPARE_BYTES = 1 << 30


def run(settings: Settings) -> Summary:
    model = model_of(settings)
    with open_job("run", settings, ["tokenizer", "data"]) as job:
        # The counts and the shards together take less room than the text.
        needed = sum(shard.likely_text_bytes for shard in job.shards)
        cache = ChunkCache(job.output.work / "chunks", needed + _SPARE_BYTES)
        tokenizer = count_and_train(job, model, cache if model.SAVES_ITS_SPLIT else None)
        encoder = load_encoder(find_saved(tokenizer), row_options(settings))
        encode_phase(job, tokenizer, cache if encoder.takes_chunks_of(model.split) else None)
        return job.publish(model)
