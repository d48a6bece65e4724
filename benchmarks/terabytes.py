"""Count the requests that each shard costs in a bucket, and the driver's own time for each.

    uv run benchmarks/terabytes.py 400 4000
    uv run benchmarks/terabytes.py 400 --bucket NAME

A terabyte is 4,000 shards of 256 MB, each of them one input file and one task. Here they are as
many, but 60 KB each. Input, work and output are all in the bucket. That is a store in memory, in
place of boto3's client, unless `--bucket` names an empty one on the S3 server that the
environment points to. The driver's own time is all that is spent outside of running pipelines.
"""

import argparse
import hashlib
import io
import json
import random
import time
import uuid
from collections import Counter
from datetime import UTC, datetime
from types import SimpleNamespace
from unittest import mock

import apache_beam as beam
from botocore.exceptions import ClientError
from botocore.response import StreamingBody

import tokenmill
from tokenmill.api import load
from tokenmill.corpus import plan
from tokenmill.counts import tasks
from tokenmill.output.shards import shuffling
from tokenmill.storage import for_each, s3, store_of
from tokenmill.system.startup import quick_start

DOCUMENTS, DOCUMENT_BYTES = 400, 150
"""So many documents leave hardly any of a spill's slots empty, which would save its request."""
PAGE = 1000


class MemoryBucket:
    """As much of boto3's client as tokenmill calls. A call, or a listing's page, is a request."""

    def __init__(self, requests):
        self._objects, self._requests = {}, requests

    def _find(self, key, request=None):
        self._requests += [(request, key)] * bool(request)
        if key not in self._objects:
            raise ClientError({"Error": {"Code": "404"}}, request)
        return self._objects[key]

    def head_object(self, **given):
        return self._find(given["Key"], "HeadObject")

    def get_object(self, **given):
        found = self._find(given["Key"], "GetObject")
        first, last = given.get("Range", "=0-").partition("=")[2].split("-")
        data = found["data"][int(first) : int(last) + 1 if last else None]
        body = StreamingBody(io.BytesIO(data), len(data))
        return found | {"Body": body, "ContentLength": len(data), "ContentRange": ""}

    def put_object(self, **given):
        key, data = given["Key"], getattr(given["Body"], "read", lambda: given["Body"])()
        self._requests.append(("PutObject", key))
        about = {"ETag": hashlib.md5(data).hexdigest(), "LastModified": datetime.now(UTC)}
        self._objects[key] = about | {"Key": key, "Size": len(data), "data": data}

    def copy_object(self, **given):
        found = self._find(given["CopySource"]["Key"], "CopyObject")
        self._objects[given["Key"]] = found | {"Key": given["Key"]}

    def delete_object(self, **given):
        self._requests.append(("DeleteObject", given["Key"]))
        self._objects.pop(given["Key"], None)

    def delete_objects(self, **given):
        self._requests.append(("DeleteObjects", ""))
        for each in given["Delete"]["Objects"]:
            self._objects.pop(each["Key"], None)
        return {}

    def get_paginator(self, _):
        def paginate(**given):
            found = [o for k, o in list(self._objects.items()) if k.startswith(given["Prefix"])]
            for start in range(0, len(found) or 1, PAGE):
                self._requests.append(("ListObjectsV2", given["Prefix"]))
                yield {"Contents": found[start : start + PAGE]}

        return SimpleNamespace(paginate=paginate)


def write_input(folder, shards):
    rng = random.Random(0)
    words = ["".join(rng.choices("aeioulmnrst", k=rng.randint(2, 9))) for _ in range(20_000)]

    def write(number):
        own = random.Random(number)
        texts = (" ".join(own.choices(words, k=50))[:DOCUMENT_BYTES] for _ in range(DOCUMENTS))
        data = "".join(json.dumps({"text": text}) + "\n" for text in texts).encode()
        (folder / f"{number:06}.jsonl").write_bytes(data)
        return len(data)

    return for_each(write, range(shards))[0]


def measure(root, shards, requests, **options):
    file_bytes, in_pipelines, run = write_input(root / "in", shards), [], beam.Pipeline.run

    def timed(pipeline):
        started = time.perf_counter()
        result = run(pipeline)
        in_pipelines.append(time.perf_counter() - started)
        return result

    requests.clear()
    with (
        mock.patch.multiple(plan, LARGEST_BYTES=file_bytes, _SMALLEST_BYTES=1, _SMALL_BYTES=1),
        mock.patch.object(tasks, "_TEXT_FOR_EACH_PARTITION", 1000),
        mock.patch.object(
            shuffling, "_BYTES_FOR_EACH_DOCUMENT", file_bytes // DOCUMENTS - DOCUMENT_BYTES
        ),
        mock.patch.object(beam.Pipeline, "run", timed),
    ):
        summary = tokenmill.run(
            str(root / "in"), str(root / "out"), vocab_size=1000, quiet=True, **options
        )
    assert summary.documents == shards * DOCUMENTS
    read_back = sum(kind == "GetObject" and key.endswith(".parquet") for kind, key in requests)
    kinds = Counter(kind.removesuffix("Object") for kind, _ in requests).most_common(5)
    root.remove_tree()
    return (
        f"| {shards:,} | {'yes' if options else 'no'} | {summary.shards:,} "
        f"| {len(requests) / shards:.1f} ({', '.join(f'{k} {n / shards:.1f}' for k, n in kinds)}) "
        f"| {read_back} | {(summary.seconds - sum(in_pipelines)) / shards * 1000:.2f} ms "
        f"| {summary.seconds / shards * 1000:.0f} ms |"
    )


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("shards", nargs="+", type=int)
    parser.add_argument("--bucket")
    given, requests = parser.parse_args(), []
    if given.bucket:

        def count(request, event_name, **_):
            requests.append((event_name.rpartition(".")[2], request.url))

        s3._client(f"s3://{given.bucket}").meta.events.register("before-send.s3", count)
    else:
        s3._client = lambda _, bucket=MemoryBucket(requests): bucket  # noqa: B008

    with quick_start(lean=False):  # The command's settings, for the garbage collector above all.
        load("run")
    print("| Shards | Shuffled | Written | Requests each | Read back | Driver, each | All, each |")
    print("|---|---|---|---|---|---|---|")
    for shards in (8, *given.shards):  # The first loads the kernels.
        for options in ({}, {"shuffle": 0}):
            root = store_of(f"s3://{given.bucket or 'memory'}/{uuid.uuid4().hex}")
            row = measure(root, shards, requests, **options)
            if shards in given.shards:
                print(row, flush=True)


if __name__ == "__main__":
    main()
