"""`tokenmill count`, and the phase of it that `run` and `train` share."""

from collections.abc import Sequence

import apache_beam as beam

from tokenmill.counts import stored
from tokenmill.counts.chunk_cache import ChunkCache
from tokenmill.counts.tasks import Partition
from tokenmill.errors import TokenmillError
from tokenmill.models import Model, model_of
from tokenmill.output.contents import Contents, input_entries, word_totals
from tokenmill.output.plan import Plan, plan_additions, plan_afresh
from tokenmill.output.summary import Summary
from tokenmill.pipelines.intake import Intake, take_in
from tokenmill.pipelines.job import open_job
from tokenmill.settings.options import Settings
from tokenmill.transforms import CountWords, ReadCorpus, WriteCounts
from tokenmill.transforms.base import PCollection


def count(settings: Settings) -> Summary:
    """Count words. An update adds new files' counts, or starts again if a file has changed."""
    with open_job(settings, [stored.FOLDER]) as job:
        model = model_of(job.settings)
        intake = take_in(job, job.recipe("count", model))
        plan = _plan(intake)
        if plan.kept_inputs and not plan.to_read:
            counts = Contents(files=job.output.intact_files(stored.FOLDER), inputs=plan.kept_inputs)
        else:
            _, counts = count_corpus(intake, model, intake.share_out(plan))
        return intake.publish(counts)


def count_corpus(
    intake: Intake, model: Model, plan: Plan, cache: ChunkCache | None = None
) -> tuple[list[Partition], Contents]:
    """Count the plan's portions, plus any stored counts that stay. `count` stores the sum."""
    job, rule = intake.job, model.word_rule.name
    before = stored.find_counts([job.settings.output], (), rule) if plan.kept_inputs else []
    counting = CountWords(model, work=job.work, plus=before, cache=cache).with_results()
    writing = WriteCounts(model, job.output.staging, work=job.work).with_results()

    def wire(pipeline: beam.Pipeline) -> Sequence[PCollection]:
        partitions, read = pipeline | ReadCorpus.planned(plan.portions) | counting
        if intake.recipe.command != "count":
            return partitions, read
        return partitions, read, (partitions | writing)[1]

    size = sum(p.stored_bytes for p in plan.portions) + sum(file.entry.bytes for file in before)
    partitions, read, *written = job.run("count", size, wire)
    inputs = input_entries(plan, [account for each in read for account in each.accounts])
    intake.check(inputs)
    if not (totals := word_totals(partitions)).words:
        job.give_up(f"{intake.recipe.subject}: there are no words to train on in it.")
    files = {f"{stored.FOLDER}/{each.name}": each.file for some in written for each in some}
    return partitions, Contents(totals, files, inputs=inputs, workers={r.worker for r in read})


def _plan(intake: Intake) -> Plan:
    earlier, changes = intake.changes.earlier, intake.changes
    if earlier:
        is_stale = changes.changed or changes.dropped or changes.affects_validation
        if not is_stale and not intake.job.output.damaged_files(stored.FOLDER):
            return plan_additions(earlier, changes)
    if changes.kept:
        raise TokenmillError(
            "The counts must be made again, as a file has changed or is lost, and they cannot keep "
            "an input that is gone; give --on-missing drop."
        )
    return plan_afresh(changes)
