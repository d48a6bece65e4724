"""A manifest's records of inputs and shards, made from what the tasks found."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from tokenmill.corpus.files import InputFile
from tokenmill.corpus.plan import numbered
from tokenmill.corpus.reader import Tally
from tokenmill.manifest import Record
from tokenmill.output.shards import ShardFile
from tokenmill.output.shards.shard_files import SPLITS

TOTALS = ("documents", "validation_documents", "empty_documents", "text_bytes", "skipped_records")


class Part(NamedTuple):
    """The documents that a task took from one input, and those of it that came before them."""

    path: str
    before: tuple[int, int]
    documents: tuple[int, int]
    """Both are by split."""


def by_split(documents: int, held_out: int) -> tuple[int, int]:
    return documents - held_out, held_out


def input_record(file: InputFile, group: str, tally: Tally) -> Record:
    record: Record = {"path": file.name, "bytes": file.bytes, "version": file.version}
    record |= {"held_out": file.held_out, "limit": file.limit and file.limit.documents}
    record |= {"missing": False, "group": group} | {name: getattr(tally, name) for name in TOTALS}
    bad = [{unit: number, "cause": cause} for unit, number, cause in tally.bad_records]
    return record | {"bad_records": bad}


def identity_of(record: Record) -> tuple[object, ...]:
    """As `InputFile.identity`."""
    return tuple(record[name] for name in ("path", "bytes", "version", "held_out", "limit"))


def totals_of(inputs: Sequence[Record]) -> dict[str, int]:
    return {name: sum(record[name] for record in inputs) for name in TOTALS}


def shard_records(
    name: str, group: str, written: Sequence[ShardFile], parts: Iterable[Part]
) -> Iterator[tuple[Record, dict[str, str]]]:
    """The record of each shard that a task wrote, and the staged file for each final name."""
    parts = list(parts)
    for side, split in enumerate(SPLITS):
        shards = [shard for shard in written if shard.split == split]
        waiting = deque((p.path, p.before[side], p.documents[side]) for p in parts)
        for number, shard in enumerate(shards):
            stem = f"data/{split}/{numbered(number, name) if shards[1:] else name}"
            files = {stem + staged[staged.rindex(".") :]: staged for staged in shard.checksums}
            record = {"path": next(iter(files)), "split": split, "group": group}
            sizes = {"documents": shard.documents, "tokens": shard.tokens}
            yield record | sizes | {"inputs": _take(waiting, shard.documents)}, files


def _take(waiting: deque[tuple[str, int, int]], documents: int) -> list[Record]:
    traces = []
    while documents and waiting:
        path, first, size = waiting.popleft()
        if taken := min(size, documents):
            traces.append({"path": path, "first": first, "documents": taken})
        if taken < size:
            waiting.appendleft((path, first + taken, size - taken))
        documents -= taken
    return traces
