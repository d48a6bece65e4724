"""Applying to a tokenizer what only the files of transformers declare, as `AutoTokenizer` does.

The result is a tokenizer.json that says it all, so nothing later needs to know of those files.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any

import msgspec

from tokenmill.errors import TokenmillError
from tokenmill.tokenization import sentencepiece_proto as protos
from tokenmill.tokenization.spec import components, reference, roles
from tokenmill.tokenization.spec.folder import (
    ADDED_TOKENS,
    CONFIG,
    GENERIC_CLASS,
    MODEL_CONFIG,
    PROTO,
    SPEC,
    Saved,
    as_json,
)
from tokenmill.tokenization.spec.reference import Spec

_NAMED_ROLES = [f"{role}_token" for role in ("bos", "eos", "unk", "sep", "pad", "cls", "mask")]
_KNOWN_CLASSES = ("", "PreTrained", "TokenizersBackend", "Llama", "Gemma", "T5")
"""Other classes may renumber a .model's pieces, or have a template that no file records."""
_T5_SENTINELS = 100
_BERT_CLASS = re.compile(
    r"(?i)(conv|distil|megatron-|mobile|nomic_|qdq|retri|squeeze|visual_)?bert(tokenizer|$)"
    r"|dpr|electra|funnel|layoutlm|lxmert|mpnet|(mm-)?grounding-dino"
    r"|(align|bark|blip|bros|chinese_clip|ernie|flava|git|nezha|realm|tvp|vilt)$"
)
"""Classes and model types that build BERT's normalizer anew, with its options on by default."""


class _Outline(msgspec.Struct):
    """The parts of a tokenizer.json that a config bears on. Decoding skips the vocabulary."""

    added_tokens: list[Spec] = []
    normalizer: Spec | None = None
    pre_tokenizer: Spec | None = None


def check_options(saved: Saved) -> None:
    """Refuse a config that contradicts the tokenizer.json, since only some classes obey it."""
    config, kind = saved.config(), saved.class_name()
    # For ModernBERT, transformers ignores the class that the config names.
    is_modern = str(saved.json(MODEL_CONFIG).get("model_type")).startswith("modernbert")
    if is_modern or kind in (GENERIC_CLASS, "TokenizersBackend"):
        return
    try:
        actual = _options_of(msgspec.json.decode(saved.data(SPEC), type=_Outline))
    except (ValueError, KeyError, TypeError):
        return  # The library names the fault when it loads the file.
    if kind.upper().startswith("T5"):  # This class always adds the space.
        actual.pop("add_prefix_space", None)
    given = {key: value for key, value in config.items() if value is not None}
    defaults = {"do_lower_case": True, "tokenize_chinese_chars": True}
    defaults["strip_accents"] = given.get("do_lower_case", True)
    wanted = defaults | given if _BERT_CLASS.match(kind) else given
    for key, value in actual.items():
        if wanted.get(key, value) != value:
            sets = "sets" if key in given else "leaves its class to set"
            raise TokenmillError(
                f"{saved.name}: its {CONFIG} {sets} {key} to {str(wanted[key]).lower()}, and its "
                f"{SPEC} does the opposite. Name the {SPEC} itself to use that file's ids, or "
                "save the folder again with AutoTokenizer to use the ids that it gives."
            )


def _options_of(steps: _Outline) -> dict[str, bool]:
    """What the steps of a tokenizer.json do, under the names that a config has for it."""
    options, prefixes = {}, []
    for step in (
        *components.parts_of("normalizers", steps.normalizer),
        *components.parts_of("pretokenizers", steps.pre_tokenizer),
    ):
        if step["type"] == "BertNormalizer":
            strips = step.get("strip_accents")
            options["do_lower_case"] = step["lowercase"]
            options["strip_accents"] = step["lowercase"] if strips is None else strips
            options["tokenize_chinese_chars"] = step["handle_chinese_chars"]
        elif step["type"] == "Lowercase" and options:
            options["do_lower_case"] = True
        elif step["type"] in ("ByteLevel", "Metaspace", "Prepend"):
            is_off = step.get("add_prefix_space") is False or step.get("prepend_scheme") == "never"
            prefixes.append(not is_off)
    return options | {"add_prefix_space": any(prefixes)} if prefixes else options


@lru_cache(maxsize=2)
def with_declared_tokens(saved: Saved) -> Saved:
    """The files, with a tokenizer.json that holds every token that the others declare."""
    try:
        if SPEC not in saved.files:
            saved = _converted(saved)
        try:
            present = msgspec.json.decode(saved.data(SPEC), type=_Outline).added_tokens
        except ValueError:
            return saved  # The library names the fault when it loads the file.
        if not (lacking := _lacking_tokens(saved, present)):
            return saved
        added = reference.Tokenizer(saved.text(SPEC), saved.name).add_tokens(lacking)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise TokenmillError(f"{saved.name}: its list of tokens is broken: {error!r}.") from None
    return saved if added == present else _with_fields(saved, added_tokens=added)


def _with_fields(saved: Saved, **fields: object) -> Saved:
    return replace(saved, files=saved.files | {SPEC: as_json(saved.json(SPEC) | fields)})


def _lacking_tokens(saved: Saved, present: list[Spec]) -> list[Spec]:
    """The tokens to add or to change, in the order in which transformers adds them."""
    config, known = saved.config(), {token["content"]: token for token in present}
    special = {token["content"]: token for token in named_tokens(config)}
    lacking = {}
    for _, token in sorted(numbered_tokens(saved).items()):
        old = known.get(token["content"])
        if old is None or ("added_tokens_decoder" in config and token.items() - old.items()):
            is_named = token["content"] in special and (
                "special" not in token or token["content"] in map(config.get, _NAMED_ROLES)
            )
            lacking[token["content"]] = token | {"special": True} if is_named else token
    unlisted = (token for content, token in special.items() if content not in known | lacking)
    return [*lacking.values(), *unlisted]


def numbered_tokens(saved: Saved) -> dict[int, Spec]:
    """The added tokens that a config lists, by id."""
    listed = saved.config().get("added_tokens_decoder")
    if listed is None:
        return {int(n): {"content": content} for content, n in saved.json(ADDED_TOKENS).items()}
    return {int(number): token for number, token in listed.items()}


def declared_ids(saved: Saved) -> dict[str, int]:
    return {token["content"]: number for number, token in numbered_tokens(saved).items()}


def named_tokens(config: Mapping[str, Any]) -> Iterator[Spec]:
    """The special tokens that a config names."""
    keys = dict.fromkeys([*_NAMED_ROLES, *(key for key in config if key.endswith("_token"))])
    extra = config.get("extra_special_tokens") or config.get("additional_special_tokens") or []
    for entry in (*map(config.get, keys), *(extra.values() if isinstance(extra, dict) else extra)):
        if entry and isinstance(entry, str | dict):
            yield (entry if isinstance(entry, dict) else {"content": entry}) | {"special": True}


def _converted(saved: Saved) -> Saved:
    """Add a tokenizer.json to a SentencePiece model that has a config."""
    config, proto = saved.config(), protos.parse(saved)
    numbered, pieces = numbered_tokens(saved), [each.piece for each in proto.pieces]
    kind = saved.class_name().removesuffix("Fast").removesuffix("Tokenizer")
    ends = [end for end in ("bos", "eos") if config.get(f"add_{end}_token")]
    if kind == "T5":
        sentinels = range(config.get("extra_ids", _T5_SENTINELS))[::-1]
        for number, sentinel in enumerate(sentinels, len(pieces)):
            numbered[number] = {"content": f"<extra_id_{sentinel}>", "special": True}
        ends = ["eos"]

    # A token that the config calls special is not matched in text, whatever its type in the model.
    special = {token["content"] for token in named_tokens(config)}
    special |= {token["content"] for token in numbered.values() if token.get("special")}
    for number, piece in enumerate(proto.pieces):
        if piece.type == protos.Piece.USER_DEFINED and piece.piece in special:
            piece.type = protos.Piece.CONTROL
        elif piece.type == protos.Piece.USER_DEFINED and kind in ("Llama", "Gemma"):
            piece.type = protos.Piece.UNUSED
            numbered.setdefault(number, {"content": piece.piece})

    named = {f"{role}_token": token for role, token in protos.roles_of(proto).items()} | config
    files = protos.convert(proto, protos.roles_of(proto))
    renumbers = any(pieces[n] != each["content"] for n, each in numbered.items() if n < len(pieces))
    if not files or renumbers or not (kind in _KNOWN_CLASSES or "auto_map" in config):
        raise TokenmillError(
            f"{saved.name} has no {SPEC}, and only its class in transformers knows its ids. Save "
            "it again with AutoTokenizer, or name the .model itself to use SentencePiece's ids."
        )
    spec = Saved(files).json(SPEC)
    if kind == "Llama" and spec["model"]["type"] == "BPE":
        scheme = "always" if config.get("legacy") else "first"
        scheme = "never" if config.get("add_prefix_space") is False else scheme
        spec |= {"normalizer": None, "pre_tokenizer": components.metaspace(scheme, split=False)}

    # A token that is matched after normalizing would need the dummy prefix before it.
    listed = {
        str(number): {"special": token["content"] in special} | token | {"normalized": False}
        for number, token in numbered.items()
    }
    config = {
        key: value for key, value in named.items() if key not in ("auto_map", "extra_ids")
    } | {"tokenizer_class": GENERIC_CLASS, "added_tokens_decoder": listed}
    files = {PROTO: saved.files[PROTO], SPEC: as_json(spec), CONFIG: as_json(config, 2)}
    converted = with_declared_tokens(replace(saved, files=saved.files | files))

    ids = {token["content"]: token["id"] for token in converted.json(SPEC)["added_tokens"]}
    template = {end: list(roles.candidates(end, config, ()))[:1] for end in ends}
    return _with_fields(converted, post_processor=components.template(ids, **template))
