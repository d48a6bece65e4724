"""Putting the files of a tokenizer together from its parts."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from tokenmill.tokenization.spec.components import sequence
from tokenmill.tokenization.spec.reference import Spec
from tokenmill.tokenization.spec.saved import CONFIG, GENERIC_CLASS, SPEC, as_json
from tokenmill.tokenization.words import WordRule


def added_token(token: str, number: int, *, lstrip: bool = False) -> Spec:
    switches = {"single_word": False, "lstrip": lstrip, "rstrip": False, "normalized": False}
    return {"id": number, "content": token, **switches, "special": True}


def template(vocab: Mapping[str, int], bos: str | None = None, eos: str | None = None) -> Spec:
    """`BOS text EOS`, and for a pair, `second text EOS` after it with the type id 1."""

    def part(tokens: Iterable[str | None], text: str | None, type_id: int) -> list[Spec]:
        texts = [{"Sequence": {"id": text, "type_id": type_id}}] if text else []
        return texts + [
            {"SpecialToken": {"id": each, "type_id": type_id}} for each in tokens if each
        ]

    single = part([bos], None, 0) + part([eos], "A", 0)
    used = {
        each: {"id": each, "ids": [vocab[each]], "tokens": [each]} for each in (bos, eos) if each
    }
    pair = single + part([eos], "B", 1)
    return {"type": "TemplateProcessing", "single": single, "pair": pair, "special_tokens": used}


def assemble(
    *,
    split: WordRule,
    model: Spec,
    added_tokens: Sequence[Spec],
    post_processor: Spec,
    decoders: tuple[Spec, ...],
    roles: Mapping[str, str],
    **config: Any,
) -> dict[str, bytes]:
    """A tokenizer.json, and the config that lets `AutoTokenizer` open it."""
    spec = {
        "version": "1.0",
        "truncation": None,
        "padding": None,
        "added_tokens": sorted(added_tokens, key=lambda token: token["id"]),
        "normalizer": sequence("normalizers", split.normalizers),
        "pre_tokenizer": sequence("pretokenizers", split.pre_tokenizers),
        "post_processor": post_processor,
        "decoder": sequence("decoders", decoders),
        "model": model,
    }
    named = {f"{role}_token": token for role, token in roles.items()}
    return {
        SPEC: as_json(spec),
        CONFIG: as_json({"tokenizer_class": GENERIC_CLASS} | named | config, 2),
    }
