"""`tokenmill verify`: an output against its manifest, and some of its rows against the input."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tokenmill import manifest
from tokenmill.corpus.documents import Use
from tokenmill.corpus.files import FileRange, InputFile, Reading
from tokenmill.corpus.shards import FileShard
from tokenmill.errors import TokenmillError
from tokenmill.inspection.finished import Finished
from tokenmill.kernels.arrow import strings_from_arrow
from tokenmill.kernels.ragged import Array, lists_of, take
from tokenmill.kernels.utf8 import texts_of
from tokenmill.kernels.xxh64 import hash_rows
from tokenmill.manifest import Record
from tokenmill.output.folder import SHARD_SUFFIXES
from tokenmill.output.shards.shard_files import SPLITS
from tokenmill.output.summary import Verdict
from tokenmill.settings.options import Settings
from tokenmill.system.machine import cores
from tokenmill.system.progress import Progress

_SAMPLED_FILES = 16
# The sampled files share these.
_SAMPLED_DOCUMENTS = 1000
_BYTES_READ = 256 << 20
_BYTES_ENCODED = 4 << 20


class _Sampled(NamedTuple):
    """A document of the input, as the reference library encodes it."""

    path: str
    split: str
    number: int
    """Among its file's documents in that split."""
    hash: int


def verify(settings: Settings) -> Verdict:
    output = Finished(settings.output)
    files, problems = output.content["files"], [*_strays(output), *_disagreements(output)]
    by_path = {shard["path"]: shard for shard in output.shards}
    flaws = {name: _flaw(output, name) for name in files if name.startswith("tokenizer/")}
    sample = list(_sample(output)) if by_path and not any(flaws.values()) else []
    wanted = np.array([each.hash for each in sample], np.uint64)

    def check(name: str) -> tuple[str, dict[int, int] | None]:
        if (flaw := _flaw(output, name)) or name not in by_path:
            return flaw, None
        return _scan(output, by_path[name], wanted)

    found: dict[str, dict[int, int]] = {}
    done, total = 0, sum(record["bytes"] for record in files.values())
    progress = Progress(quiet=settings.quiet)
    with progress.phase("verify", total, "B") as show, ThreadPoolExecutor(cores()) as pool:
        for name, (flaw, rows) in zip(files, pool.map(check, files), strict=True):
            problems += [flaw] if flaw else []
            found |= {} if rows is None else {name: rows}
            show(done := done + files[name]["bytes"])
    problems += _mismatches(output, sample, found)
    totals = output.content["totals"]
    return Verdict(
        settings.output, len(files), len(by_path), totals.get("documents", 0), len(sample), problems
    )


def _strays(output: Finished) -> Iterator[str]:
    for folder in ("data", "counts"):
        for name in sorted((output.folder / folder).files()):
            if name.endswith(SHARD_SUFFIXES) and f"{folder}/{name}" not in output.content["files"]:
                yield f"{folder}/{name}: a stray shard, which the manifest does not list"


def _disagreements(output: Finished) -> Iterator[str]:
    content = output.content
    for records, name in (("shards", "documents"), ("shards", "tokens"), ("inputs", "documents")):
        listed = sum(record[name] for record in content[records])
        if "layout" in content and listed != content["totals"][name]:
            yield f"{manifest.NAME}: its {records} have {listed:,} {name}, which is not its total"


def _flaw(output: Finished, name: str) -> str:
    place, record = output.folder / name, output.content["files"][name]
    if name == manifest.CARD:  # Its owner may edit it.
        return ""
    if not (entry := place.entry()):
        return f"{name}: missing"
    if entry.bytes != record["bytes"]:
        return f"{name}: has {entry.bytes:,} bytes, not {record['bytes']:,}"
    return "" if place.sha256() == record["sha256"] else f"{name}: its checksum is wrong"


def _scan(output: Finished, shard: Record, wanted: Array) -> tuple[str, dict[int, int] | None]:
    """What is wrong with a shard's rows, and the hashes of those that are wanted, by position."""
    found: dict[int, int] = {}
    before = 0
    try:
        for ids, _ in output.rows(shard):
            hashes = hash_rows(*ids)
            for row in np.flatnonzero(np.isin(hashes, wanted)):
                found[before + int(row)] = int(hashes[row])
            before += ids.rows
    except TokenmillError as error:
        return str(error), None
    return "", found


def _sample(output: Finished) -> Iterator[_Sampled]:
    present = output.unchanged_inputs()
    records = [r for r in output.content["inputs"] if r["documents"] and r["path"] in present]
    records = records[:: len(records) // _SAMPLED_FILES + 1]
    for record in records:
        yield from _sample_file(output, present[record["path"]], record, len(records))


def _sample_file(
    output: Finished, file: InputFile, record: Record, files: int
) -> Iterator[_Sampled]:
    """Documents at even steps through as much of the file as its share allows."""
    reading = replace(Reading.of(output.settings, output.layout.keep), on_bad_record="skip")
    documents, size = record["documents"], record["text_bytes"] + 1
    reach = min(documents, documents * _BYTES_READ // files // size + 1)
    wanted = min(_SAMPLED_DOCUMENTS, documents * _BYTES_ENCODED // size) // files + 1
    chosen = np.unique(np.linspace(0, reach - 1, wanted).astype(np.int64))

    before = held_out = 0
    for texts, labels in FileShard("", (FileRange.whole(file),), reading).read():
        is_held_out = labels.uses == Use.HELD_OUT
        held_before = held_out + np.cumsum(is_held_out) - is_held_out
        rows = chosen[(chosen >= before) & (chosen < before + len(texts))] - before
        encoded = output.encoder.encode_texts(texts_of(take(strings_from_arrow(texts), rows)))
        for row, hashed in zip(
            rows, hash_rows(*lists_of(encoded, output.layout.dtype)), strict=True
        ):
            number = held_before[row] if is_held_out[row] else before + row - held_before[row]
            yield _Sampled(file.name, SPLITS[int(is_held_out[row])], int(number), int(hashed))
        before, held_out = before + len(texts), held_out + int(is_held_out.sum())
        if before >= reach:
            return


def _mismatches(
    output: Finished, sample: list[_Sampled], found: dict[str, dict[int, int]]
) -> Iterator[str]:
    """A document must be where the manifest traces it to, or in a shuffled output anywhere."""
    spans: dict[tuple[str, str], list[tuple[range, str, int]]] = {}
    for shard in output.shards:
        start = 0
        for trace in shard["inputs"]:
            numbers = range(trace["first"], trace["first"] + trace["documents"])
            spans.setdefault((trace["path"], shard["split"]), []).append(
                (numbers, shard["path"], start)
            )
            start += trace["documents"]
    anywhere = {hashed for rows in found.values() for hashed in rows.values()}

    for path, split, number, hashed in sample:
        if output.settings.shuffle is not None:
            if hashed not in anywhere and len(found) == len(output.shards):
                yield f"{path}: no row is what the reference library gives for one of its documents"
            continue
        homes = [
            (s, at + n.index(number)) for n, s, at in spans.get((path, split), ()) if number in n
        ]
        for name, row in homes:
            if name in found and found[name].get(row) != hashed:
                yield f"{name}: document {row:,} is not what the reference library gives for {path}"
        if not homes:
            yield f"{path}: the manifest traces its document {number:,} to no shard"
