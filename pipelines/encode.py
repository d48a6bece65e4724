"""`tokenmill encode`, and the encoding phase of `run`."""

import shutil
from dataclasses import asdict
from pathlib import Path

from tokenmill.chunk_cache import ChunkCache
from tokenmill.chunking import TextTotals
from tokenmill.encoder import find_tokenizer, load_encoder
from tokenmill.options import Settings
from tokenmill.pipelines.job import Job, open_job
from tokenmill.summary import Summary
from tokenmill.transforms import WriteShards
from tokenmill.transforms.read import ReadShards

_COMPANIONS = ("tokenizer_config.json", "special_tokens_map.json", "vocab.json", "merges.txt")


def encode(settings: Settings) -> Summary:
    source = find_tokenizer(settings.tokenizer)
    vocab_size = load_encoder(source).vocab_size
    with open_job("encode", settings, ["tokenizer", "data"]) as job:
        copy = job.output.staging / "tokenizer"
        copy.mkdir(parents=True)
        shutil.copyfile(source, copy / "tokenizer.json")
        for name in _COMPANIONS if source.name == "tokenizer.json" else ():
            if source.with_name(name).is_file():
                shutil.copyfile(source.with_name(name), copy / name)
        job.totals["vocab_size"] = vocab_size
        encode_phase(job, copy)
        return job.publish()


def encode_phase(job: Job, tokenizer: Path, cache: ChunkCache | None = None) -> None:
    """Stage a Parquet file for each shard."""
    folder = job.output.staging / "data" / "train"
    with job.phase("encode") as (pipeline, board):
        pipeline | ReadShards(job.shards) | WriteShards(tokenizer, folder, cache=cache, board=board)

    text = TextTotals()
    for shard in job.shards:
        written = board.result(shard.name)
        path = Path(written["path"])
        text += TextTotals(**written["totals"])
        if not written["totals"]["documents"]:  # `datasets` fails on a file with no rows.
            path.unlink()
            continue
        job.checksums[path] = written["sha256"]
        job.written.append(
            {
                "path": path.relative_to(job.output.staging).as_posix(),
                **written["totals"],
                "tokens": written["tokens"],
                "inputs": [asdict(piece) for piece in shard.pieces],
            }
        )
    job.record_text(text)
    job.totals["tokens"] = sum(shard["tokens"] for shard in job.written)
    job.totals["shards"] = len(job.written)
