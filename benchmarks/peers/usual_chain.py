"""The main job as most people write it, on datasets and tokenizers: usual_chain.py GLOB DIR"""

import datasets
import pyarrow as pa
import pyarrow.parquet as pq
from common import FILES, OUTPUT
from tokenizers import ByteLevelBPETokenizer

datasets.config.HF_HUB_OFFLINE = True
SCHEMA = pa.schema({"input_ids": pa.list_(pa.uint16())})


def stream(files):
    records = datasets.load_dataset("json", data_files=files, streaming=True)["train"]
    return (batch["text"] for batch in records.iter(1000))


tokenizer = ByteLevelBPETokenizer()
tokenizer.train_from_iterator(stream(FILES), 52_000, min_frequency=10, show_progress=False)
tokenizer.save(str(OUTPUT / "tokenizer.json"))
for number, file in enumerate(FILES):
    with pq.ParquetWriter(OUTPUT / f"{number:05}.parquet", SCHEMA, compression="zstd") as writer:
        for texts in stream(file):
            writer.write(
                pa.table([[row.ids for row in tokenizer.encode_batch(texts)]], SCHEMA.names).cast(
                    SCHEMA
                )
            )
