"""`tokenmill show`: documents, or any text, coloured by token."""

import os
import sys
from collections.abc import Iterator, Sequence
from itertools import cycle, islice

import numpy as np

from tokenmill.errors import UsageError
from tokenmill.inspection.finished import Finished
from tokenmill.inspection.spans import spans_of, visible
from tokenmill.kernels.ragged import Array
from tokenmill.settings.options import Settings
from tokenmill.system.streams import is_terminal
from tokenmill.tokenization.encoding.backend import Backend

_BACKGROUNDS = (153, 222, 151, 218, 183)
_TOKENS_SHOWN = 2000


def show(settings: Settings) -> str:
    output = Finished(settings.output)
    texts = [("text", np.array(output.encoder.encode_texts([text])[0])) for text in settings.texts]
    parts = []
    for title, ids in texts or islice(_documents(output, settings.skip), settings.documents):
        painted = _paint(ids[:_TOKENS_SHOWN].tolist(), output.encoder.backend, settings.ids)
        rest = f" … and {len(ids) - _TOKENS_SHOWN:,} more" if len(ids) > _TOKENS_SHOWN else ""
        parts.append(f"{title}, {len(ids):,} tokens:\n{painted}{rest}")
    if not parts:
        total = output.manifest.totals.documents
        raise UsageError(f"--skip is past the last of the {total:,} documents.")
    return "\n\n".join(parts)


def _documents(output: Finished, skip: int) -> Iterator[tuple[str, Array]]:
    """The title and the ids of each document from that number on."""
    if not output.shards:
        raise UsageError(f"{output.folder} has no shards; give a TEXT to show.")
    number = 0
    for shard in output.shards:
        if number + shard.documents <= skip:
            number += shard.documents
            continue
        for ids, _ in output.rows(shard):
            for row in range(max(skip - number, 0), ids.rows):
                yield f"document {number + row:,} ({shard.split})", ids.slice(row, row + 1).flat
            number += ids.rows


def _paint(ids: Sequence[int], backend: Backend, with_ids: bool) -> str:
    """Without colour, a bar stands between tokens."""
    takes_colour = is_terminal(sys.stdout) or "FORCE_COLOR" in os.environ
    is_coloured = takes_colour and not os.environ.get("NO_COLOR")
    parts = []
    for span, colour in zip(spans_of(ids, backend), cycle(_BACKGROUNDS)):
        text = visible(span.text)
        if is_coloured:  # A line's end is left plain, or terminals fill the next with its colour.
            text = "\n".join(
                f"\x1b[38;5;16;48;5;{colour}m{line}\x1b[0m" for line in text.split("\n")
            )
        parts.append(text + f"[{' '.join(map(str, span.ids))}]" * with_ids)
    return ("" if is_coloured else "|").join(parts)
