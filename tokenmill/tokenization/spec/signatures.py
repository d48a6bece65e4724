"""Naming what a file is, when it stands where a tokenizer's file should."""

import re

from tokenmill.errors import TokenmillError

_SIGNATURES = {
    rb"version https://git-lfs": "a Git LFS pointer; fetch the file with `git lfs pull`",
    rb"/annex/objects/": "a git-annex pointer; fetch the file with `git annex get`",
    rb"(?i)\s*<(!doctype html|html[ >])": "a web page; download the raw file instead",
    rb"\x1f\x8b|\x28\xb5\x2f\xfd|\xfd7zXZ|BZh\d1AY|\x04\x22\x4d\x18": "compressed; unpack it",
    rb"(?s)PK\x03\x04|.{257}ustar[\0 ][0 ][0\0]": "an archive; unpack it",
    rb"GGUF[\1-\3]": "a GGUF model; save its tokenizer with transformers",
    rb"\x80[\2-\5]": "a Python pickle; save the tokenizer as a tokenizer.json",
}
_HEAD_BYTES = 512


def check_signature(data: bytes, name: object) -> bytes:
    """Return the data, unless it starts as some other kind of file does."""
    for signature, description in _SIGNATURES.items():
        if re.match(signature, data[:_HEAD_BYTES]):
            raise TokenmillError(f"{name} is {description}.")
    return data
