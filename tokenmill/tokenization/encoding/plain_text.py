"""Keeping a special token's spelling in a document from becoming that token.

The library can be told not to look for special tokens, but a model that has one in its vocabulary
may find it anyway, as T5's does with `</s>`. So they are renamed to what no text holds.
"""

import json

import numpy as np

from tokenmill.tokenization.spec.components import escape, parts_of
from tokenmill.tokenization.spec.parsing import spelled_out
from tokenmill.tokenization.spec.reference import Spec

_HIDING = "\U0010fffe\ufdd0 hidden from text \ufdef\U0010ffff"


def hide_special_tokens(spec: Spec) -> Spec:
    """A parsed tokenizer, with special tokens renamed so that its model cannot give them.

    Ids stay the same. If the model cannot give them as it is, the result is `spec` itself.
    """
    model, added = spec["model"], spec["added_tokens"]
    special = {token["content"] for token in added if token["special"]}
    # One character, or a plain word, is ordinary text as well and has no other token.
    hidden = {token for token in special if len(token) > 1 and not token.isalnum()}
    hidden -= _users_symbols(hidden, spec)

    def rename(token: str) -> str:
        return _HIDING + token if token in hidden else token

    vocab, changes = model["vocab"], Spec()
    if isinstance(vocab, list):
        changes["vocab"] = [(rename(piece), score) for piece, score in vocab]
    else:
        ids = {token: vocab[token] for token in hidden if token in vocab}
        if model["type"] == "BPE":
            is_kept = ~np.isin(model["merges"], list(ids.values())).any(axis=1)
            if is_kept.all() and not (ids and model["ignore_merges"]):
                return spec
            changes["merges"] = model["merges"][is_kept]
        changes["vocab"] = {rename(token): number for token, number in vocab.items()}
    if model.get("unk_token"):
        changes["unk_token"] = rename(model["unk_token"])
    added = [each | {"content": rename(each["content"])} for each in added]
    return spec | {"model": model | changes, "added_tokens": added}


def as_file(hidden: Spec, original: str, *, keeps_spellings: bool) -> str:
    """A tokenizer.json for the library, from `hide_special_tokens` and the original file's text.

    With `keeps_spellings`, a special token's spelling still masks the added tokens inside it.
    """
    model, added = spelled_out(hidden["model"]), hidden["added_tokens"]
    if model["type"] == "Unigram":  # The library may read back the scores that it wrote a bit off.
        pairs = zip(model["vocab"], json.loads(original)["model"]["vocab"], strict=True)
        model = model | {"vocab": [(piece, score) for (piece, _), (_, score) in pairs]}
    if keeps_spellings:
        renamed = [each for each in added if is_hidden(each["content"])]
        added = added + [each | {"content": each["content"][len(_HIDING) :]} for each in renamed]
    return json.dumps(hidden | {"model": model, "added_tokens": added})


def _users_symbols(tokens: set[str], spec: Spec) -> set[str]:
    """The tokens that a converted SentencePiece model isolates in text, as its user asked."""
    steps = parts_of("pretokenizers", spec["pre_tokenizer"])
    if not steps or steps[0]["type"] != "Metaspace":
        return set()
    isolating = (step for step in steps if step.get("behavior") == "Isolated" and "pattern" in step)
    patterns = "".join(f"|{step['pattern'].get('Regex')}|" for step in isolating)
    return {token for token in tokens if f"|{escape(token)}|" in patterns}


def is_hidden(token: str) -> bool:
    return token.startswith(_HIDING)
