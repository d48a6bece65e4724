"""`tokenmill run`: count, train and encode, reading the corpus once."""

from tokenmill.chunk_cache import ChunkCache
from tokenmill.models import model_of
from tokenmill.options import Settings
from tokenmill.pipelines.encode import encode_phase
from tokenmill.pipelines.job import open_job
from tokenmill.pipelines.train import count_and_train
from tokenmill.summary import Summary

_SPARE_BYTES = 1 << 30


def run(settings: Settings) -> Summary:
    model = model_of(settings)
    with open_job("run", settings, ["tokenizer", "data"]) as job:
        # The counts and the shards together take less room than the text.
        needed = sum(shard.likely_text_bytes for shard in job.shards)
        cache = ChunkCache(job.output.work / "chunks", needed + _SPARE_BYTES)
        tokenizer = count_and_train(job, model, cache)
        encode_phase(job, tokenizer, cache)
        return job.publish(model)
