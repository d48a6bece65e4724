"""Finding a job's input, in whichever way it was named."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

from tokenmill.corpus.files import InputFile, Kept, Reading
from tokenmill.corpus.inputs import Inputs, Listing
from tokenmill.corpus.preview import first_documents, parse_kept, with_types
from tokenmill.errors import UsageError, suggest
from tokenmill.settings.config import make_settings
from tokenmill.settings.options import Settings
from tokenmill.storage import Place, Store
from tokenmill.work.task import key_of

_OPTIONS_OF_READING = (
    *("text_field", "input_format", "encoding", "delimiter", "quoting", "document", "separator"),
    *("keep", "split", "dataset_config"),
)
"""The options of `ReadCorpus`. The others, such as `limit`, need a manifest to record them."""


@dataclass(frozen=True)
class Corpus:
    files: list[InputFile]
    listed: set[str]
    """The names of all the files, those past a `--limit` too."""
    reading: Reading


def find_corpus(inputs: Any, options: Mapping[str, Any], note: Callable[[str], object]) -> Corpus:
    """What a command would read, for a caller that has no output. `note` takes lines to show."""
    for name in options.keys() - _OPTIONS_OF_READING:
        raise UsageError(f"ReadCorpus has no option {name!r}{suggest(name, _OPTIONS_OF_READING)}")
    settings = make_settings("run", {"inputs": inputs, "output": ".", **options})
    if settings.in_memory is not None:
        raise UsageError("ReadCorpus reads files; save the dataset, and give its folder.")
    listing = list_files(settings, lambda place: False, may_be_empty=False)
    for line in listing.notes:
        note(line)
    return corpus_of(listing.files, settings, None)


def list_files(
    settings: Settings,
    is_output: Callable[[Place], bool],
    *,
    may_be_empty: bool,
    read_before: Collection[str] = (),
) -> Listing:
    """The files to read. An update gives the names of its output's inputs as `read_before`."""
    inputs = Inputs(settings, is_output, may_be_empty, read_before)
    listing = inputs.add(settings.inputs).add(settings.validation_inputs, held_out=True).listing()
    if not settings.dataset:
        return listing
    from tokenmill.corpus.hub_datasets import files_of_split  # `datasets` is slow to import.

    found = {file.name: file for file in files_of_split(settings.dataset, settings)}
    held_out = [
        file if file.declared else file.declaring(found.get(file.name, file).declared)
        for file in listing.files
    ]
    for file in held_out:
        found.pop(file.name, None)
    return listing._replace(files=[*found.values(), *held_out])


def dataset_name(settings: Settings) -> str | None:
    """The name by which the manifest knows a dataset in memory."""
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
    return Corpus(files, listed, reading)
