"""`tokenizers` 1 gives the rows of what write_outputs.py wrote: check_tokenizers_1.py DIR"""

import json
import sys
from pathlib import Path

import pyarrow.parquet as pq
import tokenizers

folder = Path(sys.argv[1])
texts = [json.loads(line)["text"] for line in (folder / "corpus.jsonl").read_bytes().splitlines()]
outputs = [manifest.parent for manifest in sorted(folder.glob("*/manifest.json"))]
assert outputs
for output in outputs:
    tokenizer = tokenizers.Tokenizer.from_file(str(output / "tokenizer/tokenizer.json")).compile()
    rows = pq.read_table(output / "data")["input_ids"].to_pylist()
    ends = json.loads((output / "manifest.json").read_bytes())["layout"]["row_end"]
    # A decoder's template adds nothing, and its rows end in EOS all the same.
    added = [] if len(tokenizer.encode("").ids) else list(tokenizer.encode("".join(ends)).ids)
    for text, row in zip(texts, rows, strict=True):
        ids = tokenizer.encode(text, encode_special_tokens=True).ids
        assert [*ids, *added] == row, (output, text)
    print(f"tokenizers {tokenizers.__version__} gives the {len(rows)} rows of {output.name}.")
