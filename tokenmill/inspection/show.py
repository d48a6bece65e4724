"""`tokenmill show`: documents, or any text, coloured by token."""

import os
import sys
from collections.abc import Iterator, Sequence
from itertools import cycle, islice
from typing import NamedTuple

from tokenmill.errors import UsageError
from tokenmill.inspection.finished import Finished
from tokenmill.inspection.spans import spans_of, visible
from tokenmill.settings.options import Settings
from tokenmill.system.streams import is_terminal
from tokenmill.tokenization.encoding.backend import Backend

_BACKGROUNDS = (153, 222, 151, 218, 183)
_TOKENS_SHOWN = 2000


class _Shown(NamedTuple):
    title: str
    tokens: int
    first_ids: list[int]


def show(settings: Settings) -> str:
    output = Finished(settings.output)
    if settings.texts:
        encoded = output.encoder.encode_texts(list(settings.texts))
        rows = [_Shown("text", len(ids), ids[:_TOKENS_SHOWN]) for ids in encoded]
    elif not (rows := list(islice(_documents(output, settings.skip), settings.documents))):
        total = output.manifest.totals.documents
        raise UsageError(f"--skip is past the last of the {total:,} documents.")
    takes_colour = is_terminal(sys.stdout) or "FORCE_COLOR" in os.environ
    is_coloured, backend = takes_colour and not os.environ.get("NO_COLOR"), output.encoder.backend
    return "\n\n".join(
        f"{title}, {tokens:,} tokens:\n{_paint(ids, backend, settings.ids, is_coloured)}"
        + f" … and {tokens - len(ids):,} more" * (tokens > len(ids))
        for title, tokens, ids in rows
    )


def _documents(output: Finished, skip: int) -> Iterator[_Shown]:
    if not output.shards:
        raise UsageError(f"{output.folder} has no shards; give a TEXT to show.")
    number = 0
    for shard in output.shards:
        if number + shard.documents <= skip:
            number += shard.documents
            continue
        for ids, _ in output.rows(shard):
            for row in range(max(skip - number, 0), ids.rows):
                title = f"document {number + row:,} ({shard.split})"
                document = ids.slice(row, row + 1).flat
                yield _Shown(title, len(document), document[:_TOKENS_SHOWN].tolist())
            number += ids.rows


def _paint(ids: Sequence[int], backend: Backend, with_ids: bool, is_coloured: bool) -> str:
    """Without colour, a bar stands between tokens."""
    parts = []
    for span, colour in zip(spans_of(ids, backend), cycle(_BACKGROUNDS)):
        text = visible(span.text)
        if is_coloured:  # A line's end is left plain, or terminals fill the next with its colour.
            text = "\n".join(
                f"\x1b[38;5;16;48;5;{colour}m{line}\x1b[0m" for line in text.split("\n")
            )
        parts.append(text + f"[{' '.join(map(str, span.ids))}]" * with_ids)
    return ("" if is_coloured else "|").join(parts)
