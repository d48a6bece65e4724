"""Inputs that the `datasets` library knows: a dataset on the Hub, or one in this process."""

import re
import uuid
from collections import Counter
from collections.abc import Iterator
from typing import Any

import datasets
import pyarrow as pa
from datasets.exceptions import DatasetsError

from tokenmill.corpus.cards import declared_reading
from tokenmill.corpus.files import InputFile, Reading
from tokenmill.corpus.formats import FORMATS, named_format, tables
from tokenmill.corpus.records import columns_at
from tokenmill.errors import TokenmillError, UsageError, suggest
from tokenmill.settings.options import Settings
from tokenmill.storage import Store
from tokenmill.storage.hub import HubPlace, patiently

_BATCH_ROWS = 1000
_GLOBS_SHOWN = 6


def files_of_split(name: str, settings: Settings) -> list[InputFile]:
    """The files that `load_dataset` would read, at one commit."""
    config, split, revision = settings.dataset_config, settings.split or "train", settings.revision
    if not re.fullmatch(r"[\w.-]+/[\w.-]+", name):
        raise UsageError("--dataset takes OWNER/NAME; give a folder or a URL as INPUT.")
    root = HubPlace(f"hf://datasets/{name}", revision or "main").pinned()
    listing = root.files()
    if f"{root.name}.py" in listing:
        raise TokenmillError(_about_a_script(root, list(listing)))
    try:
        # Given a commit, `datasets` does not turn to the Hub's own Parquet copy, which is partial.
        builder = patiently(
            root, lambda: datasets.load_dataset_builder(name, config, revision=root.revision)
        )
    except (DatasetsError, ValueError, FileNotFoundError) as error:
        raise TokenmillError(f"--dataset {name}: {' '.join(str(error).split())}") from None

    splits = {str(each): urls for each, urls in (builder.config.data_files or {}).items()}
    if split not in splits:
        raise UsageError(
            f"{name} has the splits {list(splits)}, not {split!r}{suggest(split, splits)}"
        )
    if builder.name not in FORMATS:
        raise TokenmillError(f"{name} is stored as {builder.name}, which tokenmill does not read.")
    if not all(url.startswith(f"{root}@") for url in splits[split]):
        raise TokenmillError(f"{name}: its card names files elsewhere; give those as INPUT.")
    paths = [HubPlace.parse(url).address.removeprefix(f"{root}/") for url in splits[split]]
    declared = {
        kind: declared_reading(root, kind, vars(builder.config), settings)
        for kind in set(map(named_format, paths))
    }
    files = (InputFile(str(root / path), root / path, *listing[path]) for path in paths)
    return [file.declaring(declared[named_format(file.name)]) for file in files]


def _about_a_script(root: HubPlace, paths: list[str]) -> str:
    data = (path for path in paths if named_format(path) and not path.startswith("dataset_info"))
    globs = Counter(re.sub(r"\d{2,}(-of-\d+)?", "*", path) for path in data)
    shown = [f"\n  '{root / glob}' ({n:,} files)" for glob, n in globs.most_common(_GLOBS_SHOWN)]
    advice = f"Give its files as INPUT instead:{''.join(shown)}" if shown else "It holds no data."
    return f"{root} is built by a loading script, which `datasets` no longer runs. {advice}"


def name_of(dataset: Any) -> str:
    """A name for the content. An `IterableDataset` has no fingerprint, so its name is random."""
    if isinstance(dataset, datasets.Dataset):
        return f"Dataset {dataset._fingerprint}"
    if isinstance(dataset, datasets.IterableDataset):
        return f"IterableDataset {uuid.uuid4().hex[:16]}"
    raise UsageError(f"Give one split of the {type(dataset).__name__}, such as dataset['train'].")


def copy_dataset(
    dataset: Any, name: str, reading: Reading, limit: int | None, to: Store
) -> InputFile:
    """Write a dataset's fields where workers can read them. An earlier copy is never trusted."""
    batches = _batches(dataset, name, reading, limit)
    if (first := next(batches, None)) is None:
        raise TokenmillError(f"The {name} is empty.")
    with to.writing() as path, pa.ipc.new_file(str(path), first.schema) as writer:
        writer.write(first)
        for batch in batches:
            try:
                writer.write(batch.cast(first.schema))
            except pa.ArrowException as error:
                raise TokenmillError(f"A field of the {name} changes its type: {error}") from None
    entry = to.entry()
    assert entry
    return InputFile(name, to, entry.bytes, version="")


def _batches(
    dataset: Any, name: str, reading: Reading, limit: int | None
) -> Iterator[pa.RecordBatch]:
    has_transform = getattr(dataset, "format", {}).get("type") == "custom"
    fields, rows = list(dict.fromkeys(reading.field_names)), 0
    for some in (dataset if has_transform else dataset.with_format("arrow")).iter(_BATCH_ROWS):
        (batch,) = pa.table(some).combine_chunks().to_batches()
        tables.check_text_field(batch.schema, reading.text_field, f"The {name}")
        found = columns_at(batch, fields)
        typed = [c.cast(pa.string()) if c.type == pa.null() else c for c in found]
        yield pa.record_batch(typed, fields)
        if limit and (rows := rows + len(batch)) >= limit:
            return
