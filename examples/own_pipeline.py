"""A Beam pipeline of one's own: clean some text, train a tokenizer on it, and encode it.

python examples/own_pipeline.py examples/sample.jsonl DIR
"""

import json
import sys
import tempfile
from pathlib import Path

import apache_beam as beam
import pyarrow as pa

from tokenmill.models import make_model
from tokenmill.pipelines import local_pipeline
from tokenmill.transforms import CountWords, EncodeDocuments, TrainTokenizer

source, output = sys.argv[1], Path(sys.argv[2])
model = make_model("byte-bpe", vocab_size=500)
schema = pa.schema([("input_ids", pa.list_(pa.uint16()))])

with tempfile.TemporaryDirectory() as work, local_pipeline() as pipeline:
    texts = (
        pipeline
        | beam.io.ReadFromText(source)
        | "Parse" >> beam.Map(lambda line: json.loads(line)["text"])
        | "Clean" >> beam.Map(lambda text: " ".join(text.split()))
    )
    tokenizer = texts | CountWords(model, work=work) | TrainTokenizer(model, output / "tokenizer")
    (
        texts
        | EncodeDocuments(tokenizer)
        | beam.io.WriteToParquetBatched(str(output / "rows"), schema, file_name_suffix=".parquet")
    )
