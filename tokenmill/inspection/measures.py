"""How well one tokenizer does on a sample of text. No figure counts the template's tokens."""

import math
from typing import Any

import numpy as np

from tokenmill.counts.counting import count_words, sum_counts
from tokenmill.inspection.sample import Sample
from tokenmill.kernels.ragged import Array, concatenate
from tokenmill.tokenization.chunking import chunk
from tokenmill.tokenization.encoding import Encoder, RowOptions
from tokenmill.tokenization.encoding.backend import Backend
from tokenmill.tokenization.encoding.json_backend import JsonBackend

RENYI_ORDER = 2.5
_CURVE_POINTS = 14
_RANK_POINTS = 120

Figures = dict[str, Any]


def measure(sample: Sample, backend: Backend) -> Figures:
    encoder, size = Encoder(backend, RowOptions(template=False)), backend.vocab_size
    ids = concatenate(*(rows.ids for rows in encoder.encode(sample.batches)))
    counts = np.bincount(ids.flat, minlength=size)
    is_unknown = ids.flat == backend.special_tokens.get("unk", ("", -1))[1]
    unknown = np.diff(np.cumulative_sum(is_unknown, include_initial=True)[ids.offsets])
    tokens = np.diff(ids.offsets)

    def rates(chosen: Array | slice) -> Figures:
        total = int(tokens[chosen].sum())
        return {
            "tokens": total,
            "bytes_per_token": _ratio(sample.bytes[chosen].sum(), total),
            "tokens_per_word": _ratio(total, sample.words[chosen].sum()),
            "unknown_rate": _ratio(unknown[chosen].sum(), total) if sample.is_original else None,
        }

    overall = rates(slice(None))
    return {
        "vocab_size": size,
        **overall,
        "renyi_efficiency": _renyi_efficiency(counts),
        "vocabulary_used": np.count_nonzero(counts) / size,
        "by_group": {name: rates(chosen) for name, chosen in sample.groups.items()},
        "by_vocab_size": [*_curve(sample, backend), [size, overall["bytes_per_token"]]],
        "by_rank": _by_rank(counts),
    }


def _curve(sample: Sample, backend: Backend) -> list[list[float | None]]:
    """Bytes per token by vocabulary size. A BPE's first merges are those of a smaller BPE."""
    if not isinstance(backend, JsonBackend) or backend.spec["model"]["type"] != "BPE":
        return []
    sizes = backend.sizes_after_merges()
    words = sum_counts(count_words(chunk(sample.batches, backend.word_rule)))
    wanted = np.geomspace(sizes[0], sizes[-1], _CURVE_POINTS)[:-1].round()
    points: list[list[float | None]] = []
    for merges in np.unique(np.searchsorted(sizes, wanted, "right") - 1).tolist():
        if sizes[merges] < sizes[-1] and (tokenize := backend.with_first_merges(merges)):
            tokens = np.diff(tokenize(words.words).offsets) @ words.counts
            points.append([sizes[merges], _ratio(sample.bytes.sum(), tokens)])
    return points


def _ratio(part: Any, whole: Any) -> float | None:
    return float(part / whole) if whole else None


def _renyi_efficiency(counts: Array) -> float | None:
    """The tokens' Rényi entropy, as a share of the most that a vocabulary of this size allows."""
    if not counts.any():
        return None
    entropy = math.log(((counts / counts.sum()) ** RENYI_ORDER).sum()) / (1 - RENYI_ORDER)
    return _ratio(entropy, math.log(len(counts)))


def _by_rank(counts: Array) -> list[list[int]]:
    """Ranks from 1, at even steps of their logarithm, each with its token's count."""
    ordered = np.sort(counts[counts > 0])[::-1]
    ranks = np.unique(np.geomspace(1, max(len(ordered), 1), _RANK_POINTS).round().astype(np.int64))
    return [[int(rank), int(ordered[rank - 1])] for rank in ranks if rank <= len(ordered)]
