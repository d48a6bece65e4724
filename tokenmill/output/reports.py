"""Telling the files that `tokenmill report` wrote from a user's files of the same names."""

import re

from tokenmill.storage import Place

_START_BYTES = 4096
# These must go on matching the reports of earlier releases.
_FIGURES = rb'\{"written_by": "[^"]+", "output": \{"name": '
_PAGE = (
    rb'<!doctype html>\n<html lang="en">\n(<meta .*>\n){3}<link rel="icon" href="data:,">\n'
    rb"<title>[^<]*: tokenizer report</title>"
)


def is_our_report(place: Place) -> bool:
    """Whether a file exists and starts as our report.json or report.html does."""
    if not (entry := place.entry()) or not entry.bytes:
        return False
    start = place.read_part(0, min(entry.bytes, _START_BYTES), entry.bytes).to_pybytes()
    return any(re.match(pattern, start) for pattern in (_FIGURES, _PAGE))
