"""`tokenmill encode`, and the phases of it that `run` shares."""

import functools
from dataclasses import replace

from tokenmill.corpus.shards import FilePortion
from tokenmill.counts.chunk_cache import ChunkCache
from tokenmill.errors import TokenmillError, UsageError
from tokenmill.manifest import Manifest, Totals
from tokenmill.output.contents import Contents, shard_contents
from tokenmill.output.plan import Plan, plan_additions, plan_afresh, plan_update
from tokenmill.output.shards.carrying import CarriedRows, hash_of_rows
from tokenmill.output.shards.encoding import Encoded
from tokenmill.output.shards.layout import Layout
from tokenmill.output.summary import Summary
from tokenmill.pipelines.intake import Intake, take_in
from tokenmill.pipelines.job import open_job
from tokenmill.settings.options import Settings
from tokenmill.storage import Store
from tokenmill.tokenization.encoding import RowOptions, load_encoder
from tokenmill.tokenization.foreign.supplied import Supplied
from tokenmill.tokenization.spec.saved import find_saved
from tokenmill.transforms import ReadCorpus, WriteShards
from tokenmill.transforms.encode import SHARD_OPTIONS
from tokenmill.work.files import write_file
from tokenmill.work.task import key_of

NO_EOS = (
    "Packed rows, megatron and bin end each document in EOS or SEP, and the tokenizer has "
    "neither; name one with --eos-token."
)


def encode(settings: Settings) -> Summary:
    with open_job(settings, ["tokenizer", "data"]) as job:
        saved = find_saved(
            settings.tokenizer, Supplied.of(settings), as_stored=job.settings.rules == 1
        )
        options = RowOptions.of(settings)
        backend = load_encoder(saved, replace(options, add_eos=None)).backend
        if settings.ends_in_eos and not settings.eos_token and "eos" not in backend.special_tokens:
            raise UsageError(NO_EOS)
        ends = load_encoder(saved, options).ends
        recipe = job.recipe("encode", tokenizer_file=saved.main_file, tokenizer_sha256=saved.sha256)
        intake = take_in(job, recipe)
        if job.earlier:
            _check_same_ends(job.earlier, ends, settings.output)
            return update(intake, saved.main_file)

        folder = job.output.staging / key_of(saved.checksums)
        files = {
            f"tokenizer/{n}": write_file(folder / n, data)
            for n, data in backend.complete_files().items()
        }
        plan = intake.share_out(plan_afresh(intake.changes), finely=True)
        shards = write_shards(intake, folder / saved.main_file, plan)
        intake.check(shards.inputs or ())
        tokenizer = Contents(Totals(vocab_size=backend.vocab_size), files)
        return intake.publish(tokenizer, shards)


def _check_same_ends(earlier: Manifest, ends: list[list[str]], output: str) -> None:
    """Refuse a changed BOS or EOS. The recipe hashes the tokenizer's main file, not its config."""
    was = [earlier.layout.row_start, earlier.layout.row_end] if earlier.layout else ends
    if earlier.rules > 1 and was != ends:
        raise TokenmillError(
            f"{output} has the tokens {was} around each text, and the tokenizer's config now "
            f"gives {ends}. Add --overwrite to replace it, or choose another --output."
        )


def update(intake: Intake, main_file: str) -> Summary:
    """Keep an output's tokenizer, and encode what is new, changed or damaged."""
    job, earlier, changes = intake.job, intake.changes.earlier, intake.changes
    assert earlier
    kept = job.output.intact_files("tokenizer")
    stems = {name.rpartition(".")[0] for name in job.output.damaged_files("data")}
    if damaged := {shard.group for shard in earlier.shards if shard.stem in stems}:
        job.progress.note(f"Rebuilding {len(stems):,} shards that are missing or damaged.")
    if job.settings.shuffle is None:
        plan = plan_update(earlier, changes, damaged, job.output.files)
    elif changes or damaged:
        job.progress.note("The output is shuffled, so this update rewrites every shard.")
        plan = plan_afresh(changes)
    else:
        plan = plan_additions(earlier, changes)
    plan = intake.share_out(plan, finely=True)
    shards = write_shards(intake, job.output.folder / "tokenizer" / main_file, plan)
    staying = {shard.stem for shard in plan.kept_shards}
    kept |= {n: file for n, file in job.output.files.items() if n.rpartition(".")[0] in staying}

    @functools.cache
    def rows_of(path: str) -> bytes:
        return hash_of_rows(path, shards.shards, {**kept, **shards.files}, Layout.of(earlier))

    intake.check(shards.inputs or (), lambda a, b: rows_of(a) == rows_of(b))
    return intake.publish(Contents(files=kept), shards)


def write_shards(
    intake: Intake, tokenizer: Store, plan: Plan, cache: ChunkCache | None = None
) -> Contents:
    """Stage the plan's shards. `tokenizer` is the main file in the output's own copy of it."""
    job, settings = intake.job, intake.job.settings
    layout = job.earlier.layout if job.earlier else None
    is_shuffled, results = settings.shuffle is not None, list[Encoded]()
    if plan.portions or plan.to_carry:
        job.runner.prepare([], len(plan.to_carry))
        source = (tokenizer.parent if tokenizer.name.endswith(".json") else tokenizer).address
        options = {name: getattr(settings, name) for name in SHARD_OPTIONS}
        options["add_eos"] = RowOptions.of(settings).add_eos
        writing = WriteShards(source, job.output.staging, work=job.work, cache=cache, **options)
        job.progress.status(writing.tokenizer.encoding.path)
        layout = writing.tokenizer.encoding.layout_with(intake.reading.keep).as_entry()
        parts: list[FilePortion | CarriedRows] = [*plan.portions, *plan.to_carry]
        step = writing.with_results()
        size = sum(each.stored_bytes for each in parts) * (2 if is_shuffled else 1)
        (results,) = job.run("encode", size, lambda p: (p | ReadCorpus.planned(parts) | step)[1:])
    return shard_contents(plan, results, layout, is_shuffled=is_shuffled)
