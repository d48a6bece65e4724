"""The dataset card, by which `datasets` and the Hub know an output's splits."""

import re
from collections import Counter

import yaml

from tokenmill.manifest import Manifest
from tokenmill.output.shards.writing import SPLITS

_START, _END = "<!-- tokenmill rewrites this part. -->", "<!-- The rest is yours. -->"
_NEW = f"---\ntags:\n- tokenmill\n---\n\n# A tokenized corpus\n\n{_START}{_END}\n".encode()
_PARTS = re.compile(
    f"---\n(?P<header>.*?\n)---\n(?P<before>.*?){_START}.*?{_END}(?P<after>.*)", re.DOTALL
)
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


def card_of(content: Manifest, existing: bytes | None = None) -> bytes | None:
    """The card of an output that has shards, or None if the existing card is not one of ours.

    Of an existing card, only the marked part and the keys that find the shards are rewritten.
    """
    parts = _PARTS.fullmatch(
        (existing or _NEW).decode("utf-8-sig", "replace").replace("\r\n", "\n")
    )
    try:
        header = yaml.safe_load(parts["header"]) if parts else None
    except yaml.YAMLError:
        header = None
    if not parts or not isinstance(header, dict):
        return None

    layout, documents, tokens = content.layout, Counter[str](), Counter[str]()
    assert layout
    for shard in content.shards:
        documents[shard.split] += shard.documents
        tokens[shard.split] += shard.tokens
    splits = [split for split in SPLITS if documents[split]]
    kind, ours = str(layout.format), dict[str, object](viewer=False)
    if kind == "parquet":
        kind = "packed" if layout.pack else "documents"
        files = [{"split": split, "path": f"data/{split}/*.parquet"} for split in splits]
        ours = {"configs": [{"config_name": "default", "data_files": files}]}
    wanted = {key: value for key, value in header.items() if key != "configs"} | ours
    text = (
        parts["header"]
        if wanted == header
        else yaml.safe_dump(wanted, allow_unicode=True, sort_keys=False)
    )

    lines = [
        _ROWS[kind].format(pack=layout.pack, dtype=layout.dtype),
        "",
        "| Split | Documents | Tokens |",
        "|---|---:|---:|",
    ]
    lines += [f"| {split} | {documents[split]:,} | {tokens[split]:,} |" for split in splits]
    lines += [
        "",
        f"The tokenizer, of {layout.vocab_size:,} tokens, is in `tokenizer/`. `manifest.json` "
        "has the settings, the inputs and the checksums.",
    ]
    body = "\n".join([_START, "", *lines, "", _END])
    return f"---\n{text}---\n{parts['before']}{body}{parts['after']}".encode()
