"""Keeping a special token's spelling in a document from becoming that token.

The library can be told not to look for special tokens, but a model that has one in its vocabulary
may find it anyway, as T5's does with `</s>`. So they are renamed to what no text holds.
"""

from tokenmill.tokenization.spec.components import escape, parts_of
from tokenmill.tokenization.spec.reference import Spec

_HIDING = "\U0010fffe\ufdd0 hidden from text \ufdef\U0010ffff"


def hide_special_tokens(spec: Spec, explicit: Spec) -> Spec:
    """`spec`, with special tokens renamed so that its model cannot give them. Ids stay the same.

    `explicit` is the same tokenizer as the library writes it.
    """
    model = explicit["model"]
    special = {token["content"] for token in explicit["added_tokens"] if token["special"]}
    # One character, or a plain word, is ordinary text as well and has no other token.
    hidden = {token for token in special if len(token) > 1 and not token.isalnum()}
    hidden -= _users_symbols(hidden, explicit)
    changes: Spec = {}
    if model["type"] == "BPE":
        skip = len(model["continuing_subword_prefix"] or "")
        merges = [(a, b) for a, b in model["merges"] if hidden.isdisjoint((a, b, a + b[skip:]))]
        if len(merges) == len(model["merges"]) and not model["ignore_merges"]:
            return spec
        changes["merges"] = merges

    def rename(token: str) -> str:
        return _HIDING + token if token in hidden else token

    vocab = spec["model"]["vocab"]
    if isinstance(vocab, dict):
        changes["vocab"] = {rename(token): number for token, number in vocab.items()}
    else:
        changes["vocab"] = [(rename(piece), score) for piece, score in vocab]
    if model.get("unk_token"):
        changes["unk_token"] = rename(model["unk_token"])
    added = [each | {"content": rename(each["content"])} for each in explicit["added_tokens"]]
    return spec | {"model": spec["model"] | changes, "added_tokens": added}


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
