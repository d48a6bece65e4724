"""`mistral-common` gives the rows of its own tekken.json: check_tekken.py CORPUS.jsonl TOKENMILL"""

import json
import subprocess
import sys
import tempfile
from importlib.resources import files
from pathlib import Path

import pyarrow.parquet as pq
from mistral_common.tokens.tokenizers.tekken import Tekkenizer

corpus, program = sys.argv[1:]
path = str(files("mistral_common") / "data/tekken_240911.json")
texts = [json.loads(line)["text"] for line in Path(corpus).read_bytes().splitlines()]
with tempfile.TemporaryDirectory() as output:
    options = ["--tokenizer", path, "--output", output, "--add-bos", "--add-eos", "--quiet"]
    subprocess.run([program, "encode", corpus, *options], check=True, stdout=subprocess.DEVNULL)
    rows = pq.read_table(f"{output}/data")["input_ids"].to_pylist()
owner = Tekkenizer.from_file(path)
assert rows == [owner.encode(text, bos=True, eos=True) for text in texts]
print(f"mistral-common gives the {len(rows)} rows of its tekken.json.")
