"""Putting the files of a tokenizer together from its parts."""

from collections.abc import Mapping, Sequence
from typing import Any

from tokenmill.tokenization.spec.components import added_token, byte_level, sequence, template
from tokenmill.tokenization.spec.folder import CONFIG, GENERIC_CLASS, SPEC, as_json
from tokenmill.tokenization.spec.reference import Spec
from tokenmill.tokenization.spec.roles import USUAL_SPELLINGS, role_entries, usual_tokens
from tokenmill.tokenization.words import WordRule


def assemble(
    *,
    rule: WordRule,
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
        "normalizer": sequence("normalizers", rule.normalizers),
        "pre_tokenizer": sequence("pretokenizers", rule.pre_tokenizers),
        "post_processor": post_processor,
        "decoder": sequence("decoders", decoders),
        "model": model,
    }
    named = role_entries(roles, [token["content"] for token in added_tokens])
    return {
        SPEC: as_json(spec),
        CONFIG: as_json({"tokenizer_class": GENERIC_CLASS} | named | config, 2),
    }


def assemble_byte_level(
    steps: Sequence[Spec], model: Spec, added: Mapping[str, int], ordinary: Sequence[str] = ()
) -> dict[str, bytes]:
    """A byte-level BPE with no template. An added token is special unless it is `ordinary`."""
    special = added.keys() - ordinary
    roles = {role: usual[0] for role in USUAL_SPELLINGS if (usual := usual_tokens(role, special))}
    return assemble(
        rule=WordRule((), tuple(steps)),
        model=model,
        added_tokens=[added_token(each, n, special=each in special) for each, n in added.items()],
        post_processor=template({}),
        decoders=(byte_level(use_regex=True),),
        roles=roles,
    )
