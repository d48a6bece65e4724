"""Added tokens for a tokenizer that puts a space before each text, as Llama 2's does.

`tokenizers` takes what follows an added token for a new text, so `a<think>b` would decode as
`a<think> b`. Instead, the token is an ordinary one of the model's, and a last pre-tokenizer
isolates it, as for a user-defined symbol of SentencePiece.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from tokenmill.errors import UsageError
from tokenmill.kernels.utf8 import strings_of, texts_of
from tokenmill.tokenization.encoding.json_backend import JsonBackend
from tokenmill.tokenization.encoding.word_models import BYTE_TOKENS
from tokenmill.tokenization.spec.components import MARKER, escape, sequence, split_on
from tokenmill.tokenization.spec.parsing import spelled_out
from tokenmill.tokenization.spec.reference import Spec
from tokenmill.tokenization.words import WordRule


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
                f"text it would split or respell {token!r}. Give it in --special-tokens."
            )


def isolating(trained: JsonBackend, tokens: Sequence[str], rule: WordRule) -> Spec:
    """The tokenizer.json, with these of its added tokens isolated instead. It trained by `rule`."""
    spec, model = trained.spec, spelled_out(trained.spec["model"])
    added = [each for each in spec["added_tokens"] if each["content"] not in tokens]
    special = [each["content"] for each in added if each["special"]]
    literals = [escape(token) for token in sorted(tokens, key=len, reverse=True)]
    steps = [
        *rule.pre_tokenizers,
        *([rule.last_split] if isinstance(rule.last_split, dict) else []),
        split_on({"Regex": _halving(literals, special)}, "MergedWithPrevious"),
        split_on({"Regex": "|".join(literals)}),
    ]
    if model["type"] == "BPE":  # No merge spells the tokens, so it must look up whole words.
        model |= {"ignore_merges": True}
        if parts := "|".join(_parts_of_unreachable(trained)):
            steps.append(split_on({"Regex": parts}))
    pre_tokenizer = sequence("pretokenizers", tuple(steps))
    return spec | {"added_tokens": added, "pre_tokenizer": pre_tokenizer, "model": model}


def _parts_of_unreachable(bpe: JsonBackend) -> Iterator[str]:
    """Patterns that split a word as its merges do, where looking it up would give another id."""
    model = bpe.spec["model"]
    not_text = {model["unk_token"], *BYTE_TOKENS, *(t["content"] for t in bpe.spec["added_tokens"])}
    words = [token for token in model["vocab"] if token not in not_text]
    ids = bpe.tokenize(strings_of(words))
    for row in np.flatnonzero(np.diff(ids.offsets) > 1).tolist():
        word, end = words[row], 0
        for part in filter(None, map(bpe.token_of, ids.slice(row, row + 1).flat.tolist())):
            if (start := word.find(part, end)) >= 0:  # A byte token does not spell its text.
                end = start + len(part)
                yield rf"(?<=\A{escape(word[:start])}){escape(part)}(?={escape(word[end:])}\z)"


def _halving(literals: Sequence[str], special: Sequence[str]) -> str:
    """A pattern for the first half of a special or byte token's spelling, where it could be a word.

    The model would find `</s>` or `<0x41>` straight after an isolated token, and Code Llama's
    `▁<PRE>` anywhere.
    """
    halves = {t: f"{escape(t[:-1])}(?={escape(t[-1])})" for t in special if len(t) > 1}
    starts = ["<(?=0x[0-9A-F]{2}>)", *halves.values()]
    anywhere = [half for token, half in halves.items() if token.startswith(MARKER)]
    return "|".join([*anywhere, *(literal + start for literal in literals for start in starts)])
