"""`tokenmill report`: figures on an output's tokenizer, as JSON and as a page."""

import json
import os
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module

import msgspec
import numpy as np

from tokenmill import manifest
from tokenmill.errors import TokenmillError, UsageError
from tokenmill.inspection.finished import Finished
from tokenmill.inspection.measures import RENYI_ORDER, Figures, measure
from tokenmill.inspection.sample import Sample, split_and_share, take_sample
from tokenmill.inspection.spans import spans_of
from tokenmill.inspection.survey import survey
from tokenmill.kernels.ragged import Array
from tokenmill.output.reports import is_our_report
from tokenmill.output.shards.writing import TRAIN
from tokenmill.output.summary import Report
from tokenmill.settings.options import Settings
from tokenmill.storage import is_url, place_of
from tokenmill.system.progress import Progress
from tokenmill.tokenization.encoding import load_encoder
from tokenmill.tokenization.encoding.backend import Backend
from tokenmill.tokenization.encoding.json_backend import JsonBackend
from tokenmill.tokenization.spec.byte_level import bytes_of
from tokenmill.tokenization.spec.components import parts_of
from tokenmill.tokenization.spec.saved import find_saved
from tokenmill.version import __version__

RARE_BELOW = 100
CONTEXTS = (512, 1024, 2048, 4096, 8192, 32_768, 131_072)
_EXCERPTS, _EXCERPT_CHARACTERS = 4, 420
_PAGE = "tokenmill.inspection.page"


def report(settings: Settings) -> Report:
    output = Finished(settings.output)
    by, totals = _kept_column(output, settings.by), output.manifest.totals
    html, data = output.folder / manifest.REPORT, output.folder / manifest.REPORT_FIGURES
    for place in (html, data):
        if place.entry() and not is_our_report(place):
            raise TokenmillError(f"{place} is not a report of tokenmill's; move it, and try again.")
    backends = {output.folder.name: output.encoder.backend}
    for number, name in enumerate(settings.compare, 2):
        shown = _public_name(name)
        shown += f" ({number})" if shown in backends else ""
        backends[shown] = load_encoder(find_saved(name)).backend

    progress = Progress(quiet=settings.quiet)
    split, share = split_and_share(output)
    with ThreadPoolExecutor(1) as pool:
        page = pool.submit(import_module, _PAGE)  # Matplotlib loads while the shards are read.
        with progress.phase("report", totals.tokens or 0, " tokens") as show:
            found = survey(output, split, share, by, show)
    sample = take_sample(output, split, found, by)
    if not any(sample.texts):
        raise TokenmillError(f"{settings.output}: its {split} split has no text to measure.")
    if not sample.is_original:
        progress.note(f"The sample was {sample.origin}, so its figures flatter that tokenizer.")

    figures: Figures = {
        "written_by": __version__,
        "output": {"name": output.folder.name, **msgspec.to_builtins(totals)},
        "sample": {
            "split": split,
            "origin": sample.origin,
            "was_trained_on": split == TRAIN if output.manifest.command == "run" else None,
            "is_original": sample.is_original,
            "documents": len(sample.texts),
            "bytes": int(sample.bytes.sum()),
            "words": int(sample.words.sum()),
            "by": settings.by,
            "groups": {name: int(chosen.sum()) for name, chosen in sample.groups.items()},
        },
        "renyi_order": RENYI_ORDER,
        "tokenizers": [{"name": name} | measure(sample, each) for name, each in backends.items()],
        "vocabulary": _vocabulary(found.counts, output.encoder.backend),
        "lengths": _lengths(found.lengths),
        "excerpts": list(_excerpts(sample, backends)),
    }
    data.write_bytes(json.dumps(figures, ensure_ascii=False).encode(errors="replace"))
    html.write_bytes(page.result().render(figures).encode(errors="replace"))
    return Report(str(html), figures)


def _public_name(name: str) -> str:
    """A Hub name or a path below the current folder; of any other address, only the last part."""
    is_private = is_url(name) or os.path.isabs(name) or ".." in name.split("/")
    return place_of(name).name if is_private else name


def _kept_column(output: Finished, name: str | None) -> int | None:
    kept = [each.name for each in output.layout.keep]
    if name is not None and name not in kept:
        has = f"it has {', '.join(kept)}" if kept else "it has none"
        raise UsageError(
            f"--by {name} is not a kept field ({has}); "
            f"write the output with --keep {name}, as Parquet and without --pack."
        )
    return None if name is None else kept.index(name)


def _vocabulary(counts: Array, backend: Backend) -> Figures:
    """The tokens that a model would seldom or never see. BOS, EOS and the like are left out."""
    special = {number for _, number in backend.special_tokens.values()}
    scarce = [n for n in np.flatnonzero(counts < RARE_BELOW).tolist() if n not in special]

    spec = backend.spec if isinstance(backend, JsonBackend) else {}
    steps = parts_of("pretokenizers", spec.get("pre_tokenizer"))
    is_byte_level = any(step["type"] == "ByteLevel" for step in steps)
    added = {token["content"] for token in spec.get("added_tokens", ())}

    def text_of(token: str) -> str:
        data = bytes_of(token) if is_byte_level and token not in added else None
        return token if data is None else data.decode(errors="backslashreplace")

    tokens = [
        {"id": n, "token": token, "text": text_of(token), "count": int(counts[n])}
        for n in sorted(scarce, key=lambda n: (counts[n], -n))
        if (token := backend.token_of(n)) is not None
    ]
    return {
        "tokens_counted": int(counts.sum()),
        "rare_below": RARE_BELOW,
        "unused": [each for each in tokens if not each["count"]],
        "rare": [each for each in tokens if each["count"]],
    }


def _lengths(documents_by_length: Counter[int]) -> Figures:
    lengths, documents = np.array(sorted(documents_by_length.items())).T
    reached = np.cumsum(documents)
    total, tokens = int(reached[-1]), int(lengths @ documents)
    edges = np.unique(np.ceil(2 ** np.arange(0, np.log2(lengths[-1] + 1) + 0.25, 0.25)))

    def percentile(share: float) -> int:
        return int(lengths[np.searchsorted(reached, share * total)])

    return {
        "documents": total,
        "mean": tokens / total,
        "median": percentile(0.5),
        "percentile_99": percentile(0.99),
        "longest": int(lengths[-1]),
        "histogram": {
            "edges": edges.tolist(),
            "documents": np.histogram(np.maximum(lengths, 1), edges, weights=documents)[0].tolist(),
        },
        "contexts": [
            {
                "size": size,
                "documents_that_fit": int(documents[lengths <= size].sum()) / total,
                "tokens_kept_if_cut": int(np.minimum(lengths, size) @ documents) / max(tokens, 1),
            }
            for size in CONTEXTS
        ],
    }


def _excerpts(sample: Sample, backends: dict[str, Backend]) -> Iterator[Figures]:
    for row, group in _rows_to_show(sample).items():
        text, spans = sample.texts[row][:_EXCERPT_CHARACTERS], {}
        for name, backend in backends.items():
            (ids,) = backend.encode_whole([text])
            spans[name] = [span._asdict() for span in spans_of(ids, backend)]
        yield {"group": group, "spans": spans}


def _rows_to_show(sample: Sample) -> dict[int, str]:
    """A document from each of the largest groups, with its group; or else some at even steps."""
    has_text = sample.bytes > 0
    if not sample.groups:
        usable = np.flatnonzero(sample.bytes >= np.median(sample.bytes[has_text]) / 2)
        return {usable[len(usable) * n // _EXCERPTS]: "" for n in range(_EXCERPTS)}
    largest = list(sample.groups)[: 2 * _EXCERPTS]
    members = {name: np.flatnonzero(sample.groups[name] & has_text) for name in largest}
    return {rows[len(rows) // 2]: name for name, rows in members.items() if len(rows)}
