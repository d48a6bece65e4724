"""Rewriting a corpus of gzip JSON lines at another size, in another format or number of files."""

import bz2
import csv
import glob
import io
import json
import lzma
from itertools import pairwise

import msgspec
import zstandard
from isal import igzip


class _Record(msgspec.Struct):
    text: str


def texts_of(corpus, most_bytes=None):
    size, decoder = 0, msgspec.json.Decoder(_Record)
    for name in sorted(glob.glob(corpus)):
        with igzip.open(name) as lines:
            while block := lines.read(1 << 20) + lines.readline():
                for record in decoder.decode_lines(block):
                    yield record.text
                    if most_bytes and (size := size + len(record.text.encode())) >= most_bytes:
                        return


def _json_lines(texts):
    return msgspec.json.Encoder().encode_lines(map(_Record, texts))


def _delimited(texts, delimiter):
    csv.writer(out := io.StringIO(), delimiter=delimiter).writerows(
        [("id", "text"), *enumerate(texts)]
    )
    return out.getvalue().encode()


def _parquet(texts):
    import pyarrow as pa
    import pyarrow.parquet as pq

    pq.write_table(pa.table({"text": texts}), out := io.BytesIO(), row_group_size=1000)
    return out.getvalue()


def _arrow(texts):
    import pyarrow as pa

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
    "jsonl.gz": lambda texts: igzip.compress(_json_lines(texts)),
    "jsonl.zst": lambda texts: zstandard.compress(_json_lines(texts)),
    "jsonl.bz2": lambda texts: bz2.compress(_json_lines(texts)),
    "jsonl.xz": lambda texts: lzma.compress(_json_lines(texts), preset=0),
}


def rewrite(corpus, size, folder, ending, files):
    texts = list(texts_of(corpus, size))
    cuts = [len(texts) * number // files for number in range(files + 1)]
    (partial := folder.with_name("partial")).mkdir(parents=True)
    for number, (start, stop) in enumerate(pairwise(sorted(set(cuts)))):
        (partial / f"{number:06}.{ending}").write_bytes(WRITERS[ending](texts[start:stop]))
    partial.rename(folder)
