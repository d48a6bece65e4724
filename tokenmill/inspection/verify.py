"""`tokenmill verify`: an output against its manifest, and some of its rows against the input."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tokenmill import manifest
from tokenmill.corpus.documents import Use
from tokenmill.corpus.shards import FilePortion
from tokenmill.errors import TokenmillError
from tokenmill.inspection.finished import Finished
from tokenmill.inspection.sample import start_of
from tokenmill.kernels.ragged import Array
from tokenmill.kernels.utf8 import strings_of
from tokenmill.kernels.xxh64 import hash_rows
from tokenmill.manifest import InputEntry, ShardEntry
from tokenmill.output.folder import SHARD_SUFFIXES
from tokenmill.output.shards.writing import SPLITS
from tokenmill.output.summary import Verdict
from tokenmill.settings.options import Settings
from tokenmill.system.machine import cores
from tokenmill.system.progress import Progress
from tokenmill.tokenization.encoding.backend import Backend

_SAMPLED_FILES = 16
# Budgets for all of the sampled files together.
_SAMPLED_DOCUMENTS = 1000
_BYTES_READ = 256 << 20
_BYTES_ENCODED = 4 << 20
_LONGEST_BYTES = 256 << 10
"""Only the start of a longer document is encoded: the library needs 200 bytes for each byte."""

_Matches = set[tuple[int, int]]
"""The rows of a shard that match a sampled document, each as its position and the hash."""


class _Sampled(NamedTuple):
    """A document of the input, as the reference library encodes it."""

    path: str
    split: str
    number: int
    """The document's position among its file's documents in that split."""
    hash: int
    first_tokens: int | None
    """If only the document's start was encoded, how many of its text's tokens the hash covers."""


def verify(settings: Settings) -> Verdict:
    output = Finished(settings.output)
    files, problems = output.manifest.files, [*_strays(output), *_disagreements(output)]
    by_path = {shard.path: shard for shard in output.shards}
    flaws = {name: _flaw(output, name) for name in files if name.startswith("tokenizer/")}
    sample = list(_sample(output)) if by_path and not any(flaws.values()) else []

    def check(name: str) -> tuple[str, _Matches | None]:
        if (flaw := _flaw(output, name)) or name not in by_path:
            return flaw, None
        try:
            return "", _matches(output, by_path[name], sample)
        except TokenmillError as error:
            return str(error), None

    found: dict[str, _Matches] = {}
    done, total = 0, sum(entry.bytes for entry in files.values())
    progress = Progress(quiet=settings.quiet)
    with progress.phase("verify", total, "B") as show, ThreadPoolExecutor(cores()) as pool:
        for name, (flaw, rows) in zip(files, pool.map(check, files), strict=True):
            problems += [flaw] if flaw else []
            found |= {} if rows is None else {name: rows}
            show(done := done + files[name].bytes)
    problems += _mismatches(output, sample, found)
    totals = output.manifest.totals
    return Verdict(
        settings.output, len(files), len(by_path), totals.documents or 0, len(sample), problems
    )


def _strays(output: Finished) -> Iterator[str]:
    for folder in ("data", "counts"):
        for name in sorted((output.folder / folder).files()):
            if name.endswith(SHARD_SUFFIXES) and f"{folder}/{name}" not in output.manifest.files:
                yield f"{folder}/{name}: a stray shard, which the manifest does not list"


def _disagreements(output: Finished) -> Iterator[str]:
    for entries, name in (("shards", "documents"), ("shards", "tokens"), ("inputs", "documents")):
        listed = sum(getattr(entry, name) for entry in getattr(output.manifest, entries))
        if output.manifest.layout and listed != getattr(output.manifest.totals, name):
            yield f"{manifest.NAME}: its {entries} have {listed:,} {name}, which is not its total"


def _flaw(output: Finished, name: str) -> str:
    place, entry = output.folder / name, output.manifest.files[name]
    if name == manifest.CARD:  # Users may edit the dataset card.
        return ""
    if not (actual := place.entry()):
        return f"{name}: missing"
    if actual.bytes != entry.bytes:
        return f"{name}: has {actual.bytes:,} bytes, not {entry.bytes:,}"
    return "" if place.sha256() == entry.sha256 else f"{name}: its checksum is wrong"


def _matches(output: Finished, shard: ShardEntry, sample: list[_Sampled]) -> _Matches:
    """Raises if the shard's rows are faulty."""
    wanted = np.array([each.hash for each in sample], np.uint64)
    starts = {each.first_tokens for each in sample if each.first_tokens is not None}
    found: _Matches = set()
    before = 0
    for ids, _ in output.rows(shard):
        hashes = hash_rows(*ids)
        for row in np.flatnonzero(np.isin(hashes, wanted)).tolist():
            found.add((before + row, int(hashes[row])))
        for tokens in starts:
            for row in np.flatnonzero(np.diff(ids.offsets) >= tokens).tolist():
                text_ids = output.encoder.without_ends(ids.slice(row, row + 1).flat)
                found.add((before + row, _hash(text_ids[:tokens])))
        before += ids.rows
    return found


def _hash(ids: Array) -> int:
    return int(hash_rows(ids, np.array([0, len(ids)]))[0])


def _sample(output: Finished) -> Iterator[_Sampled]:
    # The rows of a file that overlaps the validation split have gaps.
    entries = [e for e in output.manifest.inputs if e.documents and not e.overlapping_documents]
    files = output.reread(entries, _SAMPLED_FILES)
    for entry, portion in files:
        yield from _sample_file(output, entry, portion, len(files))


def _sample_file(
    output: Finished, entry: InputEntry, portion: FilePortion, files: int
) -> Iterator[_Sampled]:
    """Evenly spaced documents from the start of a file, within its share of the budgets."""
    encoder, documents, size = output.encoder, entry.documents, entry.text_bytes + 1
    reach = min(documents, documents * _BYTES_READ // files // size + 1)
    wanted = min(_SAMPLED_DOCUMENTS, documents * _BYTES_ENCODED // size) // files + 1
    chosen = np.unique(np.linspace(0, reach - 1, wanted).astype(np.int64))

    before = held_out = 0
    for texts, labels in portion.read():
        is_held_out = labels.uses == Use.HELD_OUT
        held_before = held_out + np.cumsum(is_held_out) - is_held_out
        rows = chosen[(chosen >= before) & (chosen < before + len(texts))] - before
        starts = {row: _text_to_check(texts[row], encoder.backend) for row in rows.tolist()}
        checked = {row: text for row, text in starts.items() if text is not None}
        for row, encoded in zip(checked, encoder.encode_texts([*checked.values()]), strict=True):
            ids = np.array(encoded, output.layout.dtype)
            is_cut = len(checked[row].encode()) < len(texts[row].as_buffer())
            ids = encoder.without_ends(ids) if is_cut else ids
            split = SPLITS[int(is_held_out[row])]
            number = held_before[row] if is_held_out[row] else before + row - held_before[row]
            yield _Sampled(entry.path, split, int(number), _hash(ids), len(ids) if is_cut else None)
        before, held_out = before + len(texts), held_out + int(is_held_out.sum())
        if before >= reach:
            return


def _text_to_check(text: pa.Scalar, backend: Backend) -> str | None:
    """A document's text, or a long one's start up to a cut that leaves the start's ids the same.

    None if there is no such cut. What the job gave to the library whole is given whole here too.
    """
    if len(text.as_buffer()) <= _LONGEST_BYTES or backend.obstacle:
        return str(text.as_py())
    start = strings_of([start_of(text, _LONGEST_BYTES)])
    chunks, _ = backend.word_rule.cuts.cut(start)
    size = len(start.flat) - int(np.diff(chunks.offsets)[-1])
    return start_of(text, size) if size > _LONGEST_BYTES // 2 else None


def _mismatches(
    output: Finished, sample: list[_Sampled], found: dict[str, _Matches]
) -> Iterator[str]:
    """A document must be where the manifest traces it to, or anywhere if it is shuffled."""
    if output.settings.shuffle is not None:
        anywhere = {hashed for rows in found.values() for _, hashed in rows}
        for path, _, _, hashed, _ in sample:
            if hashed not in anywhere and len(found) == len(output.shards):
                yield f"{path}: no row is what the reference library gives for one of its documents"
        return

    spans: dict[tuple[str, str], list[tuple[range, str, int]]] = {}
    for shard in output.shards:
        start = 0
        for trace in shard.inputs:
            numbers = range(trace.first, trace.first + trace.documents)
            spans.setdefault((trace.path, shard.split), []).append((numbers, shard.path, start))
            start += trace.documents
    for path, split, number, hashed, _ in sample:
        homes = [span for span in spans.get((path, split), ()) if number in span[0]]
        for numbers, name, start in homes:
            if name in found and (row := start + numbers.index(number), hashed) not in found[name]:
                yield f"{name}: document {row:,} is not what the reference library gives for {path}"
        if not homes:
            yield f"{path}: the manifest traces its document {number:,} to no shard"
