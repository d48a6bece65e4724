"""Added tokens for a tokenizer that puts a space before each text, as Llama 2's does.

`tokenizers` takes what follows an added token for a new text, so `a<think>b` would decode as
`a<think> b`. Instead, the token is an ordinary one of the model's, and a last pre-tokenizer
isolates it, as for a user-defined symbol of SentencePiece.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from tokenmill.errors import UsageError
from tokenmill.kernels.ragged import take
from tokenmill.kernels.utf8 import strings_of, texts_of
from tokenmill.tokenization.encoding.json_backend import JsonBackend
from tokenmill.tokenization.encoding.word_models import BYTE_TOKENS
from tokenmill.tokenization.spec.components import MARKER, escape, parts_of, sequence, split_on
from tokenmill.tokenization.spec.parsing import spelled_out
from tokenmill.tokenization.spec.reference import Spec
from tokenmill.tokenization.words import WordRule
from tokenmill.tokenization.words.added_tokens import are_tokens


def prepends_a_space(rule: WordRule) -> bool:
    steps = (*rule.normalizers, *rule.pre_tokenizers)
    is_always = any(step.get("prepend_scheme") == "always" for step in steps)
    return is_always or any(step.get("prepend") or step.get("add_prefix_space") for step in steps)


def check_whole(tokens: Sequence[str], rule: WordRule, old: JsonBackend, name: str) -> None:
    """Refuse a token that would not stay whole, or that would break up one of the old ones."""
    others = tuple(each for each in rule.added if each.content not in tokens)
    split, vocab = replace(rule, added=others).splitter(), dict(old.spec["model"]["vocab"])
    special = [each["content"] for each in old.spec["added_tokens"] if each["special"]]

    def words_around(token: str) -> list[str]:
        words, _ = split(strings_of([f" a{token}a"]))
        return texts_of(take(words, np.flatnonzero(~are_tokens(words))))

    for token in tokens:
        is_whole = any(token in word for word in words_around(token))
        holds_another = any(each in token for each in (*special, *BYTE_TOKENS))
        if _is_byte_level(rule) or holds_another or not is_whole:
            raise UsageError(
                f"{name} puts a space before the text that follows an added token, and as ordinary "
                f"text it would split or respell {token!r}. Give it in --special-tokens."
            )
        for longer in (each for each in vocab if token in each and each != token):
            if longer in words_around(longer):
                raise UsageError(f"{token!r} would break up {longer!r}, which {name} keeps whole.")


def finds_whole_words(base: JsonBackend) -> bool:
    """Whether a BPE would take a special token's spelling for that token, after an isolated one."""
    return bool(base.spec["model"].get("ignore_merges")) and not _is_byte_level(base.word_rule)


def spelling_out(spec: Spec, special: Sequence[str]) -> Spec:
    """The tokenizer.json, with a last pre-tokenizer that splits these tokens' spellings in two."""
    halving = split_on({"Regex": "|".join(map(_first_half, special))}, "MergedWithPrevious")
    steps = (*parts_of("pretokenizers", spec["pre_tokenizer"]), halving)
    return spec | {"pre_tokenizer": sequence("pretokenizers", steps)}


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
    halves = {t: _first_half(t) for t in special if len(t) > 1}
    starts = ["<(?=0x[0-9A-F]{2}>)", *halves.values()]
    anywhere = [half for token, half in halves.items() if token.startswith(MARKER)]
    return "|".join([*anywhere, *(literal + start for literal in literals for start in starts)])


def _first_half(token: str) -> str:
    return f"{escape(token[:-1])}(?={escape(token[-1])})"


def _is_byte_level(rule: WordRule) -> bool:
    return any(step["type"] == "ByteLevel" for step in rule.pre_tokenizers)
