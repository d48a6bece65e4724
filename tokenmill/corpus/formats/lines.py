"""Cutting a file between its lines."""

import io

from tokenmill.corpus.files import InputFile, Reading

_READ_BYTES = 64 << 10


def line_cuts(file: InputFile, reading: Reading, parts: int) -> list[int] | None:
    if reading.for_file(file).encoding != "utf-8":
        return None
    cuts = []
    with io.BufferedReader(file.place.open(), _READ_BYTES) as lines:  # type: ignore[type-var]
        for part in range(1, parts):
            lines.seek(max(file.bytes * part // parts, lines.tell()))
            while (line := lines.readline(_READ_BYTES)) and not line.endswith(b"\n"):
                pass
            cuts.append(lines.tell())
    return cuts
