"""`tokenmill encode`, and the encoding phase of `run`."""

from dataclasses import asdict, fields
from pathlib import Path

from tokenmill.chunk_cache import ChunkCache
from tokenmill.chunking import TextTotals
from tokenmill.encoding import RowOptions, load_encoder
from tokenmill.options import Settings
from tokenmill.pipelines.job import Job, open_job
from tokenmill.saved import PROTO, SPEC, Saved, find_saved
from tokenmill.summary import Summary
from tokenmill.transforms import WriteShards
from tokenmill.transforms.read import ReadShards


def encode(settings: Settings) -> Summary:
    with open_job("encode", settings, ["tokenizer", "data"]) as job:
        saved = find_saved(settings.tokenizer)
        backend = load_encoder(saved, row_options(settings)).backend
        copy = job.output.staging / "tokenizer"
        Saved(backend.complete_files()).write(copy)
        job.totals["vocab_size"] = backend.vocab_size
        encode_phase(job, copy if SPEC in saved.files else copy / PROTO)
        return job.publish()


def row_options(settings: Settings) -> RowOptions:
    return RowOptions(**{each.name: getattr(settings, each.name) for each in fields(RowOptions)})


def encode_phase(job: Job, tokenizer: Path, cache: ChunkCache | None = None) -> None:
    """Stage a Parquet file for each shard."""
    folder, options = job.output.staging / "data" / "train", row_options(job.settings)
    job.progress.status(load_encoder(find_saved(tokenizer), options).path)
    with job.phase("encode") as (pipeline, board):
        write = WriteShards(tokenizer, folder, cache=cache, board=board, **asdict(options))
        pipeline | ReadShards(job.shards) | write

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
