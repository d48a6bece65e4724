"""Every call to the `tokenizers` library, whose results define ours."""

import json
from pathlib import Path
from typing import Any

import tokenizers

from tokenmill.errors import TokenmillError

Spec = dict[str, Any]
"""A tokenizer.json, or a part of one."""


def matching(character_class: str, characters: str) -> str:
    """Those of the characters that are in a class. Python's Unicode tables are older than these."""
    remove_others = tokenizers.normalizers.Replace(tokenizers.Regex(f"[^{character_class}]+"), "")
    return str(remove_others.normalize_str(characters))


def read_spec(path: Path) -> Spec:
    """A tokenizer.json as the library understands it: checked, and with nothing left implicit."""
    data = path.read_bytes()
    try:
        tokenizer = tokenizers.Tokenizer.from_str(data.decode("utf-8-sig"))
    except Exception as error:  # The library raises nothing narrower.
        raise TokenmillError(f"{path}: not a tokenizer.json: {error}.") from None
    return dict(json.loads(tokenizer.to_str()))
