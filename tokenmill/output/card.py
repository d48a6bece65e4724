"""The dataset card, by which `datasets` and the Hub know an output's splits."""

from collections import Counter

from tokenmill.manifest import Manifest
from tokenmill.rows.shard_files import SPLITS

_ROWS = {
    "documents": "Each row is one document, whose token ids are in `input_ids`.",
    "packed": (
        "Each row's `input_ids` are {pack:,} tokens: documents end to end, each closed by EOS. "
        "`seq_lengths` has the length of each document's part of the row, `length` is their sum, "
        "and any tokens after that are padding. `is_cut` says that the last goes on in the next "
        "row."
    ),
    "megatron": "Each `.bin` and `.idx` pair is a Megatron indexed dataset of {dtype} ids.",
    "bin": (
        "Each `.bin` file holds {dtype} ids end to end, with EOS after each document. "
        "The `.lengths` file beside it holds the documents' lengths, as uint32."
    ),
}


def card_of(content: Manifest) -> bytes:
    """It names no input, and holds no text of the user's, so it is safe to upload."""
    layout, documents, tokens = content["layout"], Counter[str](), Counter[str]()
    for shard in content["shards"]:
        documents[shard["split"]] += shard["documents"]
        tokens[shard["split"]] += shard["tokens"]
    splits = [split for split in SPLITS if documents[split]]

    lines = ["---", "tags:", "- tokenmill", "- pretokenized"]
    kind = layout["format"]
    if kind == "parquet":
        kind = "packed" if layout["pack"] else "documents"
        lines += ["configs:", "- config_name: default", "  data_files:"]
        for split in splits:
            lines += [f"  - split: {split}", f"    path: data/{split}/*.parquet"]
    else:
        lines.append("viewer: false")
    lines += ["---", "", "# A tokenized corpus", ""]
    lines += [_ROWS[kind].format(**layout), ""]
    lines += ["| Split | Documents | Tokens |", "|---|---:|---:|"]
    lines += [f"| {split} | {documents[split]:,} | {tokens[split]:,} |" for split in splits]
    lines += [
        "",
        f"The tokenizer, of {layout['vocab_size']:,} tokens, is in `tokenizer/`. `manifest.json` "
        "has the settings, the inputs and the checksums. The source text's licence applies.",
    ]
    return "\n".join([*lines, ""]).encode()
