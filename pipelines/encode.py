"""`tokenmill encode`, and the encoding phase of `run`."""

from dataclasses import replace

from tokenmill.corpus.plan import numbered
from tokenmill.corpus.shards import FileShard
from tokenmill.counts.chunk_cache import ChunkCache
from tokenmill.errors import UsageError
from tokenmill.manifest import Manifest, Record
from tokenmill.output.records import Part, by_split, shard_records
from tokenmill.output.shards import Layout, ShardFile
from tokenmill.output.shards.carrying import CarriedRows
from tokenmill.output.shards.layout import SHARD_TOKENS
from tokenmill.output.summary import Summary
from tokenmill.output.update import Plan, plan_update
from tokenmill.pipelines.job import Job, open_job
from tokenmill.pipelines.unpack import Sharding, make_shards
from tokenmill.settings.options import Settings
from tokenmill.storage import Store
from tokenmill.tasks import Encoding
from tokenmill.tokenization.encoding import RowOptions, load_encoder
from tokenmill.tokenization.spec.saved import PROTO, SPEC, Saved, find_saved
from tokenmill.transforms.encode import StageShards, StageShuffled
from tokenmill.transforms.read import ReadShards
from tokenmill.work.keys import key_of

NO_EOS = (
    "Packed rows, megatron and bin end each document in EOS or SEP, and the tokenizer has "
    "neither; name one with --eos-token."
)


def encode(settings: Settings) -> Summary:
    saved = find_saved(settings.tokenizer)
    roles = load_encoder(
        saved, replace(RowOptions.of(settings), add_eos=None)
    ).backend.special_tokens
    if settings.ends_in_eos and not settings.eos_token and "eos" not in roles:
        raise UsageError(NO_EOS)
    backend = load_encoder(saved, RowOptions.of(settings)).backend
    identity = {"tokenizer_file": saved.main_file, "tokenizer_sha256": saved.sha256}
    with open_job("encode", settings, ["tokenizer", "data"], None, **identity) as job:
        plan, sharding = plan_encoding(job)
        if job.draft.earlier:
            folder = job.output.folder / "tokenizer"
        else:
            copy = Saved(backend.complete_files())
            folder = job.output.staging / f"tokenizer-{key_of(saved.sha256, saved.config())}"
            copy.write(folder)
            job.draft.stage({f"tokenizer/{name}": folder / name for name in copy.files})
            job.draft.totals["vocab_size"] = backend.vocab_size
        encode_phase(job, folder if SPEC in saved.files else folder / PROTO, plan, sharding)
        return job.publish()


def plan_encoding(job: Job) -> tuple[Plan, Sharding]:
    """What is to be encoded: everything, or in an update what is new, changed or damaged."""
    settings, earlier = job.settings, job.draft.earlier
    corpus, changes = job.find_corpus(Layout.from_json(earlier["layout"]).keep if earlier else None)
    plan = None
    if earlier:
        job.draft.keep_files("tokenizer")
        damaged = _damaged_groups(job, earlier)
        if settings.shuffle is None:
            plan = plan_update(earlier, changes, damaged, corpus.planner, job.output.folder)
        elif changes or damaged:
            job.progress.note("The output is shuffled, so this update rewrites every shard.")
        else:
            plan = Plan(earlier["inputs"], earlier["shards"])
    plan = plan or Plan().add(corpus.files, corpus.planner)
    return plan, make_shards(job, plan.groups, corpus.planner)


def _damaged_groups(job: Job, earlier: Manifest) -> set[str]:
    """Those with a file that is gone or has another size. `verify` looks more closely."""
    sizes = {f"data/{name}": e.bytes for name, e in (job.output.folder / "data").files().items()}
    stems = {
        name.rpartition(".")[0]
        for name, record in earlier["files"].items()
        if name.startswith("data/") and sizes.get(name) != record["bytes"]
    }
    if stems:
        job.progress.note(f"Rebuilding {len(stems):,} shards that are missing or damaged.")
    return {s["group"] for s in earlier["shards"] if s["path"].rpartition(".")[0] in stems}


def encode_phase(
    job: Job, tokenizer: Store, plan: Plan, sharding: Sharding, cache: ChunkCache | None = None
) -> None:
    """Stage the files of each shard, and record them with those that stay."""
    content = job.draft.content
    content["shards"] = list(plan.shards)
    if job.draft.earlier:
        content["layout"] = job.draft.earlier["layout"]
        stems = {shard["path"].rpartition(".")[0] for shard in plan.shards}
        files = job.draft.earlier["files"].items()
        content["files"] |= {name: r for name, r in files if name.rpartition(".")[0] in stems}

    inputs = list(plan.inputs)
    if sharding.shards or plan.carried:
        encoding = _prepare(job, tokenizer, sharding, cache)
        content["layout"] = encoding.layout.to_json()
        checksums = [r["sha256"] for n, r in content["files"].items() if n.startswith("tokenizer/")]
        key = key_of(sorted(checksums), encoding.options, encoding.layout)
        if job.settings.shuffle is None:
            inputs += _encode_in_order(job, encoding, key, plan, sharding)
        else:
            inputs += _encode_shuffled(job, encoding, key, job.settings.shuffle, sharding)
    else:
        inputs += sharding.account([])[0]

    job.record_inputs(sorted(inputs, key=lambda record: record["group"]))
    content["shards"].sort(key=lambda shard: shard["path"])
    content["totals"]["tokens"] = sum(shard["tokens"] for shard in content["shards"])
    content["totals"]["shards"] = len(content["shards"])
    job.news["written_shards"] = len(content["shards"]) - len(plan.shards)
    if job.settings.validation and not content["totals"]["validation_documents"]:
        job.progress.note("No document fell to --validation, so there is no such split.")


def _prepare(job: Job, tokenizer: Store, sharding: Sharding, cache: ChunkCache | None) -> Encoding:
    settings, options = job.settings, RowOptions.of(job.settings)
    encoder = load_encoder(find_saved(tokenizer.address), options)
    job.progress.status(encoder.path)
    layout = Layout(
        vocab_size=encoder.backend.vocab_size,
        format=settings.format,
        pack=settings.pack,
        pad_id=encoder.pad_id if settings.pack else None,
        shard_size=settings.shard_size or SHARD_TOKENS,
        keep=sharding.planner.reading.keep,
    )
    return Encoding(tokenizer.address, options, layout, cache)


def _encode_in_order(
    job: Job, encoding: Encoding, key: str, plan: Plan, sharding: Sharding
) -> list[Record]:
    folder = job.output.staging / f"shards-{key}"
    shards: list[FileShard | CarriedRows] = [
        *sharding.shards,
        *(carried for carried, _ in plan.carried),
    ]
    targets = [folder / shard.key for shard in shards]
    if not job.is_finished(targets, "encode"):
        stage = StageShards(encoding, folder, job.board)
        job.run_phase("encode", sharding.stored_bytes, lambda p: p | ReadShards(shards) | stage)

    results = job.results(targets)
    inputs, parts = sharding.account(results[: len(sharding.shards)])
    group_of = {record["path"]: record["group"] for record in inputs}
    groups = [group_of[shard.pieces[0].file.name] for shard in sharding.shards]
    for carried, records in plan.carried:
        inputs += [record | {"group": carried.name} for record in records]
        sizes = ((r["path"], by_split(r["documents"], r["validation_documents"])) for r in records)
        parts.append([Part(path, (0, 0), documents) for path, documents in sizes])
        groups.append(carried.name)
    for shard, group, result, some in zip(shards, groups, results, parts, strict=True):
        _record_shards(job, shard.name, group, result, some, folder)
    return inputs


def _encode_shuffled(
    job: Job, encoding: Encoding, key: str, seed: int, sharding: Sharding
) -> list[Record]:
    shards, count = sharding.shards, sharding.planner.shards_needed
    key = key_of(key, seed, count, [(shard.name, shard.key) for shard in shards])
    scratch, folder = job.output.work / f"scattered-{key}", job.output.staging / f"shuffled-{key}"
    spills = [scratch / shard.key for shard in shards]
    buckets = [folder / numbered(number) for number in range(count)]
    if not job.is_finished(spills + buckets, "encode"):
        size = sharding.stored_bytes // count
        stage = StageShuffled(encoding, seed, scratch, buckets, size, job.board)
        total = sharding.stored_bytes + size * count
        job.run_phase("encode", total, lambda pipeline: pipeline | ReadShards(shards) | stage)
    for bucket, result in zip(buckets, job.results(buckets), strict=True):
        _record_shards(job, bucket.name, bucket.name, result, [], folder)
    return sharding.account(job.results(spills))[0]


def _record_shards(
    job: Job, name: str, group: str, result: Record, parts: list[Part], folder: Store
) -> None:
    written = [ShardFile(**each) for each in result["shards"]]
    checksums = {file: sha256 for shard in written for file, sha256 in shard.checksums.items()}
    for record, files in shard_records(name, group, written, parts):
        job.draft.content["shards"].append(record)
        job.draft.stage(
            {final: folder / staged for final, staged in files.items()},
            {final: checksums[staged] for final, staged in files.items()},
        )
