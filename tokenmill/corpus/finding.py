"""Finding a job's input, in whichever way it was named."""

from collections.abc import Callable
from dataclasses import dataclass

from tokenmill.corpus.files import InputFile, Kept, Reading
from tokenmill.corpus.inputs import Inputs
from tokenmill.corpus.plan import Planner
from tokenmill.corpus.preview import first_documents, parse_kept, with_types
from tokenmill.settings.options import Settings
from tokenmill.storage import Place, Store
from tokenmill.work.keys import key_of


@dataclass(frozen=True)
class Corpus:
    files: list[InputFile]
    listed: set[str]
    """The names of all the files, those past a `--limit` too."""
    planner: Planner


def list_files(
    settings: Settings, is_output: Callable[[Place], bool], *, may_be_empty: bool
) -> tuple[list[InputFile], list[str]]:
    """The files to read, and the names of those in input folders that are passed over."""
    inputs = Inputs(bool(settings.input_format), is_output, may_be_empty)
    inputs.add(settings.inputs).add(settings.validation_inputs, held_out=True)
    files = inputs.files
    if name := settings.dataset:
        from tokenmill.corpus.hub_datasets import files_of_split  # `datasets` is slow to import.

        held_out, split = {file.name for file in files}, settings.split or "train"
        found = files_of_split(name, settings.dataset_config, split, settings.revision)
        files = [file for file in found if file.name not in held_out] + files
    return files, inputs.passed_over


def dataset_name(settings: Settings) -> str | None:
    """What stands for a dataset in memory, in the manifest."""
    if settings.in_memory is None:
        return None
    from tokenmill.corpus.hub_datasets import name_of

    return name_of(settings.in_memory)


def dataset_file(settings: Settings, name: str, work: Store) -> InputFile:
    from tokenmill.corpus.hub_datasets import copy_dataset

    reading = Reading.of(settings, parse_kept(settings.keep))
    copy = work / f"dataset-{key_of(name, reading.field_names, settings.limit)}.arrow"
    return copy_dataset(settings.in_memory, name, reading, settings.limit, copy)


def corpus_of(files: list[InputFile], settings: Settings, keep: tuple[Kept, ...] | None) -> Corpus:
    """`keep` has the kept fields' types, if an earlier run has settled them."""
    listed = {file.name for file in files}
    if limit := settings.limit:
        sides = ([file for file in files if file.held_out == side] for side in (False, True))
        files = [f for some in sides for f in first_documents(some, Reading.of(settings), limit)]
    reading = with_types(files, Reading.of(settings, keep or parse_kept(settings.keep)))
    return Corpus(files, listed, Planner(files, reading))
