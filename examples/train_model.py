"""Train a tiny language model on packed shards. It needs torch and transformers.

tokenmill run examples/sample.jsonl --output packed --vocab-size 500 --pack 64 --shuffle 0
python examples/train_model.py packed
"""

import sys

import datasets
import torch
import transformers

folder, steps = sys.argv[1], 200
tokenizer = transformers.AutoTokenizer.from_pretrained(f"{folder}/tokenizer")
rows = datasets.load_dataset(folder, split="train")


def collate(batch):
    """Positions start again with each document, which keeps attention inside it."""
    ids = torch.tensor([row["input_ids"] for row in batch])
    parts = [[*row["seq_lengths"], ids.shape[1] - row["length"]] for row in batch]
    positions = torch.stack([torch.cat([torch.arange(n) for n in some]) for some in parts])
    is_padding = torch.arange(ids.shape[1]) >= torch.tensor([[row["length"]] for row in batch])
    labels = ids.masked_fill(is_padding | (positions == 0), -100)
    return {"input_ids": ids, "position_ids": positions, "labels": labels}


torch.manual_seed(0)
config = transformers.LlamaConfig(
    vocab_size=len(tokenizer),
    hidden_size=64,
    intermediate_size=256,
    num_hidden_layers=2,
    num_attention_heads=4,
    use_cache=False,
)
model = transformers.LlamaForCausalLM(config)
optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3)
sampler = torch.utils.data.RandomSampler(rows, num_samples=8 * steps)
for step, batch in enumerate(
    torch.utils.data.DataLoader(rows, 8, sampler=sampler, collate_fn=collate), 1
):
    loss = model(**batch).loss
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    if step == 1 or step % 40 == 0:
        print(f"step {step:3}  loss {loss.item():.2f}")
