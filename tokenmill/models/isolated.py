"""Added tokens for a tokenizer that puts a space before each text, as Llama 2's does.

`tokenizers` takes what follows an added token for a new text, so `a<think>b` would decode as
`a<think> b`. Instead, the token is an ordinary one of the model's, and a last pre-tokenizer
isolates it, as for a user-defined symbol of SentencePiece.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tokenmill.errors import UsageError
from tokenmill.kernels.utf8 import strings_of, texts_of
from tokenmill.tokenization.encoding.json_backend import JsonBackend
from tokenmill.tokenization.encoding.word_models import BYTE_TOKENS
from tokenmill.tokenization.spec.components import escape, sequence, split_on
from tokenmill.tokenization.spec.reference import Spec
from tokenmill.tokenization.words import WordRule

_WAY_OUT = "Give such tokens as --special-tokens."


def prepends_a_space(rule: WordRule) -> bool:
    steps = (*rule.normalizers, *rule.pre_tokenizers)
    is_always = any(step.get("prepend_scheme") == "always" for step in steps)
    return is_always or any(step.get("prepend") or step.get("add_prefix_space") for step in steps)


def check_whole(tokens: Sequence[str], rule: WordRule, name: str) -> None:
    """Refuse a token that would not reach the last pre-tokenizer as it is."""
    split = replace(rule, added=()).splitter()
    is_byte_level = any(step["type"] == "ByteLevel" for step in rule.pre_tokenizers)
    for token in tokens:
        words, _ = split(strings_of([f" a{token}a"]))
        if is_byte_level or not any(token in word for word in texts_of(words)):
            raise UsageError(
                f"{name} puts a space before the text that follows an added token, and as ordinary "
                f"text it would split or respell {token!r}. {_WAY_OUT}"
            )


def check_reachable(old: JsonBackend, name: str) -> None:
    """Refuse a BPE whose ids would change if it looked up whole words before merging."""
    model = old.spec["model"]
    if model["ignore_merges"]:
        return
    not_text = {model["unk_token"], *BYTE_TOKENS, *(t["content"] for t in old.spec["added_tokens"])}
    tokens = [token for token in model["vocab"] if token not in not_text]
    for row in np.flatnonzero(np.diff(old.tokenize(strings_of(tokens)).offsets) > 1):
        raise UsageError(
            f"{name} puts a space before the text that follows an added token, and looking up "
            f"whole words instead would change the ids of {tokens[row]!r}. {_WAY_OUT}"
        )


def isolating(spec: Spec, tokens: Sequence[str], rule: WordRule) -> Spec:
    """A tokenizer.json, with these of its added tokens isolated instead. It trained by `rule`."""
    added = [each for each in spec["added_tokens"] if each["content"] not in tokens]
    literals = [escape(token) for token in sorted(tokens, key=len, reverse=True)]
    # No merge spells the token, so a BPE must look up whole words. It would then also find `</s>`
    # or `<0x41>` straight after the token, so there such a spelling is split in two.
    special = [each["content"] for each in added if each["special"] and each["content"][1:]]
    starts = ["<(?=0x[0-9A-F]{2}>)", *(f"{escape(t[0])}(?={escape(t[1:])})" for t in special)]
    halving = "|".join(literal + start for literal in literals for start in starts)
    steps = (
        *rule.pre_tokenizers,
        *([rule.last_split] if isinstance(rule.last_split, dict) else []),
        split_on({"Regex": halving}, "MergedWithPrevious"),
        split_on({"Regex": "|".join(literals)}),
    )
    model = spec["model"] | ({"ignore_merges": True} if spec["model"]["type"] == "BPE" else {})
    return spec | {
        "added_tokens": added,
        "pre_tokenizer": sequence("pretokenizers", steps),
        "model": model,
    }
