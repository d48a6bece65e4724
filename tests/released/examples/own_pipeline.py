"""A Beam pipeline of one's own: clean some text, train a tokenizer on it, and encode it.

    python examples/own_pipeline.py examples/sample.jsonl DIR
    python examples/own_pipeline.py examples/sample.jsonl DIR FlinkRunner flink_master=HOST:8081

On a cluster, every node must see the input and DIR.
"""

import json
import shutil
import sys
from pathlib import Path

import apache_beam as beam
import pyarrow as pa

from tokenmill.models import make_model
from tokenmill.pipelines import open_pipeline
from tokenmill.transforms import CountWords, EncodeDocuments, TrainTokenizer

source, output = (Path(name).absolute() for name in sys.argv[1:3])
runner, *options = sys.argv[3:] or ["DirectRunner"]
model = make_model("byte-bpe", vocab_size=500)
schema = pa.schema([("input_ids", pa.list_(pa.uint16()))])

with open_pipeline(runner, **dict(each.split("=", 1) for each in options)) as pipeline:
    texts = (
        pipeline
        | beam.io.ReadFromText(str(source))
        | "Parse" >> beam.Map(lambda line: json.loads(line)["text"])
        | "Clean" >> beam.Map(lambda text: " ".join(text.split()))
    )
    words = texts | CountWords(model, work=output / "work")
    tokenizer = words | TrainTokenizer(model, output / "tokenizer")
    (
        texts
        | EncodeDocuments(tokenizer)
        | beam.io.WriteToParquetBatched(str(output / "rows"), schema, file_name_suffix=".parquet")
    )
shutil.rmtree(output / "work")
