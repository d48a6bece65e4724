"""The last recipe's example, in an environment that has torch: check_embeddings.py MODEL OUTPUT

OUTPUT is that of `tokenmill run --extend MODEL`.
"""

import runpy
import sys
from pathlib import Path

import pyarrow.parquet as pq
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

name, output = sys.argv[1], Path(sys.argv[2])
sys.argv[1:] = name, str(output / "tokenizer"), str(output / "model")
runpy.run_path(str(Path(__file__).parents[2] / "examples/extend_embeddings.py"))

old, new = (AutoModelForCausalLM.from_pretrained(each) for each in (name, output / "model"))
before, after = (each.get_input_embeddings().weight for each in (old, new))
assert len(after) == len(AutoTokenizer.from_pretrained(output / "model")) > len(before)
assert torch.equal(after[: len(before)], before)

rows = pq.read_table(output / "data")["input_ids"].to_pylist()
ids = torch.tensor([[n for row in rows for n in row][:512]])
assert ids.max() >= len(before)
torch.manual_seed(0)
old.resize_token_embeddings(len(after))
started, unstarted = (model(ids, labels=ids).loss.item() for model in (new, old))
assert started < unstarted
print(f"The loss is {started:.2f} from the old tokens' rows, and {unstarted:.2f} without them.")
