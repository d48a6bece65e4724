"""Rewriting a corpus of gzip JSON lines at another size, in another format or number of files."""

import bz2
import csv
import glob
import gzip
import io
import json
import lzma
from itertools import pairwise

import pyarrow as pa
import pyarrow.parquet as pq
import zstandard


def texts_of(corpus, most_bytes=float("inf")):
    size = 0
    for name in sorted(glob.glob(corpus)):
        with gzip.open(name) as lines:
            for line in lines:
                yield (text := json.loads(line)["text"])
                if (size := size + len(text.encode())) >= most_bytes:
                    return


def _json_lines(texts):
    return "".join(json.dumps({"text": t}, ensure_ascii=False) + "\n" for t in texts).encode()


def _delimited(texts, delimiter):
    csv.writer(out := io.StringIO(), delimiter=delimiter).writerows(
        [("id", "text"), *enumerate(texts)]
    )
    return out.getvalue().encode()


def _parquet(texts):
    pq.write_table(pa.table({"text": texts}), out := io.BytesIO(), row_group_size=1000)
    return out.getvalue()


def _arrow(texts):
    table = pa.table({"text": texts})
    with pa.ipc.new_stream(out := io.BytesIO(), table.schema) as writer:
        writer.write_table(table, max_chunksize=1000)
    return out.getvalue()


WRITERS = {
    "jsonl": _json_lines,
    "json": lambda texts: json.dumps(
        [{"text": t} for t in texts], ensure_ascii=False, indent=2
    ).encode(),
    "parquet": _parquet,
    "arrow": _arrow,
    "csv": lambda texts: _delimited(texts, ","),
    "tsv": lambda texts: _delimited(texts, "\t"),
    "txt": lambda texts: "\n".join(texts).encode(),
    "jsonl.gz": lambda texts: gzip.compress(_json_lines(texts), 1),
    "jsonl.zst": lambda texts: zstandard.compress(_json_lines(texts)),
    "jsonl.bz2": lambda texts: bz2.compress(_json_lines(texts)),
    "jsonl.xz": lambda texts: lzma.compress(_json_lines(texts), preset=0),
}


def write(texts, folder, ending, files):
    """Returns a glob of the files."""
    folder.mkdir(parents=True)
    cuts = [len(texts) * number // files for number in range(files + 1)]
    for number, (start, stop) in enumerate(pairwise(cuts)):
        (folder / f"{number:06}.{ending}").write_bytes(WRITERS[ending](texts[start:stop]))
    return str(folder / f"*.{ending}")
