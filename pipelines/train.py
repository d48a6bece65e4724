"""`tokenmill train`, and the phases of it that `run` shares."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from tokenmill.counts.stored import manifest_of_counts
from tokenmill.counts.tasks import Partition
from tokenmill.errors import TokenmillError, UsageError
from tokenmill.manifest import Totals
from tokenmill.models import Model, model_of
from tokenmill.models.presets import PRESETS
from tokenmill.output.contents import Contents, word_totals
from tokenmill.output.plan import plan_afresh
from tokenmill.output.recipe import Recipe
from tokenmill.output.summary import Summary
from tokenmill.pipelines.count import count_corpus
from tokenmill.pipelines.intake import take_in
from tokenmill.pipelines.job import Job, open_job
from tokenmill.settings.options import OPTIONS, Settings
from tokenmill.storage import place_of
from tokenmill.transforms import Deal, ReadCounts, TrainTokenizer

_WORD_RULE_OPTIONS = [
    n for n, option in OPTIONS.items() if option.of_model and "count" in option.commands
]


def train(settings: Settings) -> Summary:
    with open_job(settings, ["tokenizer"]) as job:
        job = replace(job, settings=_with_options_of_counts(job))
        (model := model_of(job.settings)).check_trainable()
        recipe = job.recipe("train", model)
        if job.earlier:
            earlier = job.earlier
            if not settings.counts:  # The input may have moved.
                earlier = take_in(job, recipe, "drop").changes.earlier or earlier
            job.progress.status("Keeping the tokenizer that is there; --overwrite trains it again.")
            files, inputs = job.output.intact_files("tokenizer"), earlier.inputs or None
            return job.publish(recipe, earlier, [Contents(files=files, inputs=inputs)])
        if settings.counts:
            (partitions, counts), news = _read_counts(job, recipe, model), {}
        else:
            intake = take_in(job, recipe)
            plan, news = intake.share_out(plan_afresh(intake.changes)), intake.news
            partitions, counts = count_corpus(intake, model, plan)
        job.runner.finish()
        trained = train_tokenizer(job, model, partitions)
        return job.publish(recipe, None, [counts, trained], **news)


def train_tokenizer(job: Job, model: Model, partitions: Sequence[Partition]) -> Contents:
    """Train the tokenizer on the driver, since training needs more memory than a worker has."""
    step = TrainTokenizer(
        model, job.output.staging, max_words=job.settings.max_words, work=job.work
    ).with_results()
    size = model.vocab_size or word_totals(partitions).distinct_words or 0
    _, (saved,) = job.run(
        "train",
        size,
        lambda p: p | Deal.of(Partition, partitions) | step,
        unit=" tokens",
        on_driver=True,
    )
    if saved.vocab_size < (model.vocab_size or 0):
        job.progress.note(
            f"The vocabulary has {saved.vocab_size:,} tokens, not {model.vocab_size:,}: "
            "no more are common enough in this text."
        )
    totals = Totals(vocab_size=saved.vocab_size, trained_words=saved.trained_words)
    files = {f"tokenizer/{name}": file for name, file in saved.files.items()}
    return Contents(totals, files)


def _read_counts(job: Job, recipe: Recipe, model: Model) -> tuple[list[Partition], Contents]:
    sources = job.settings.counts
    reading = ReadCounts(model, sources, work=job.work, weights=job.settings.weights)
    if any(job.output.owns(file.place) for file in reading.stored):
        raise TokenmillError(f"{job.settings.output} holds the counts; choose another --output.")
    job.runner.prepare([file.place for file in reading.stored], len(reading.stored))
    size = sum(file.entry.bytes for file in reading.stored)
    partitions, read = job.run("count", size, lambda p: p | reading.with_results())
    if not (totals := word_totals(partitions)).words:
        job.give_up(f"{recipe.subject}: there are no words to train on in it.")
    sizes = sum((Counter({each.source: each.text_bytes}) for each in read), Counter[int]())
    for number, source in enumerate(recipe.settings["counts"] if sources[1:] else ()):
        job.progress.status(
            f"{sizes[number] / sizes.total():6.1%} of the weighted text is from {source}"
        )
    return partitions, Contents(totals, workers={each.worker for each in read})


def _with_options_of_counts(job: Job) -> Settings:
    """The settings, with any word rule options that they lack taken from the stored counts."""
    settings = job.settings
    found = (manifest_of_counts(place_of(source).pinned()) for source in settings.counts)
    if not settings.counts or not (source := job.earlier or next(filter(None, found), None)):
        return settings
    if settings.model is None:
        settings = replace(settings, model=source.settings.get("model"))
    preset = PRESETS.get(settings.preset or "", {})
    for name in _WORD_RULE_OPTIONS:
        if getattr(settings, name) is None and name in source.settings.keys() - preset:
            with suppress(UsageError):  # The model has no such option, and its words will not suit.
                model_of(other := replace(settings, **{name: source.settings[name]}))
                settings = other
    return settings
