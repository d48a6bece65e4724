"""`tokenmill count`, and what the commands that train share with it."""

from collections.abc import Sequence

import apache_beam as beam

from tokenmill.counts import stored
from tokenmill.counts.tasks import Partition, Spilled
from tokenmill.errors import TokenmillError
from tokenmill.models import model_of
from tokenmill.output.contents import Contents, input_entries, word_totals
from tokenmill.output.plan import Plan, plan_additions, plan_afresh
from tokenmill.output.summary import Summary
from tokenmill.pipelines.intake import (
    Intake,
    check_inputs,
    portions_of,
    recipe_of,
    subject_of,
    take_in,
    worker_counts,
)
from tokenmill.pipelines.job import Job, open_job
from tokenmill.settings.options import Settings
from tokenmill.transforms import CountWords, ReadCorpus, WriteCounts
from tokenmill.transforms.base import PCollection


def count(settings: Settings) -> Summary:
    """An update adds new files to the stored counts, and counts all again if any has changed."""
    with open_job(settings, [stored.FOLDER]) as job:
        model = model_of(job.settings)
        intake = take_in(job, recipe_of(job, "count", model), settings.on_missing)
        plan = _plan(job, intake)
        if not plan.to_read and plan.kept_inputs:
            kept = Contents(files=job.output.intact_files(stored.FOLDER), inputs=plan.kept_inputs)
            return job.publish(intake.recipe, intake.earlier, [kept], **intake.news)
        portions = portions_of(job, intake, plan.to_read)
        rule = model.word_rule.name
        before = stored.find_counts([settings.output], (), rule) if plan.kept_inputs else []

        def counting(pipeline: beam.Pipeline) -> Sequence[PCollection]:
            partitions, read = (
                pipeline
                | ReadCorpus.planned(portions)
                | CountWords(model, work=job.work, plus=before).with_results()
            )
            writing = WriteCounts(model, job.output.staging, work=job.work)
            _, files = partitions | writing.with_results()
            return partitions, read, files

        size = sum(p.stored_bytes for p in portions) + sum(file.entry.bytes for file in before)
        partitions, read, files = job.run("count", size, counting)
        written = Contents(files={f"{stored.FOLDER}/{each.name}": each.file for each in files})
        phases = [counted(job, intake, plan, partitions, read), written]
        return job.publish(
            intake.recipe, intake.earlier, phases, **intake.news, **worker_counts(read)
        )


def _plan(job: Job, intake: Intake) -> Plan:
    earlier, changes = intake.earlier, intake.changes
    if earlier:
        is_stale = (
            changes.changed or changes.dropped or (changes.affects_validation and earlier.rules > 1)
        )
        if not is_stale and not job.output.damaged_files(earlier, stored.FOLDER):
            return plan_additions(earlier, changes, intake.divider)
    if changes.kept:
        raise TokenmillError(
            "The counts must be made again, as a file has changed or is lost, and they cannot keep "
            "an input that is gone; give --on-missing drop."
        )
    return plan_afresh(changes, intake.divider)


def counted(
    job: Job, intake: Intake, plan: Plan, partitions: Sequence[Partition], read: Sequence[Spilled]
) -> Contents:
    """What counting a corpus puts in the manifest, if there is anything to train on."""
    inputs = input_entries(plan, [account for each in read for account in each.accounts])
    check_inputs(job, intake, inputs)
    if not (totals := word_totals(partitions)).words:
        job.give_up(f"{subject_of(intake.recipe)}: there are no words to train on in it.")
    return Contents(totals, inputs=inputs)
