"""Give a model the new tokens of `tokenmill train --extend`. It needs torch and transformers.

    python examples/extend_embeddings.py MODEL TOKENIZER_FOLDER NEW_MODEL_FOLDER

Each new token's row, in the input and in the output embeddings, starts as the mean of the rows of
the old tokens that stood for its text. The model then needs more training, on the new ids.
"""

import json
import sys
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

name, folder, output = sys.argv[1:]
model, tokenizer = AutoModelForCausalLM.from_pretrained(name), AutoTokenizer.from_pretrained(folder)
old_ids = json.loads(Path(folder, "new_tokens.json").read_bytes())

# Many models have spare rows already.
if len(tokenizer) > model.get_input_embeddings().num_embeddings:
    model.resize_token_embeddings(len(tokenizer), mean_resizing=False)

head = model.get_output_embeddings()
with torch.no_grad():
    for rows in (model.get_input_embeddings().weight, head.weight, head.bias):
        if rows is not None:
            average = rows[: min(map(int, old_ids))].mean(dim=0)
            for new, old in old_ids.items():
                rows[int(new)] = rows[old].mean(dim=0) if old else average

model.save_pretrained(output)
tokenizer.save_pretrained(output)
