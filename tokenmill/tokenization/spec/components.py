"""Parts of a tokenizer.json, written as `tokenizers` itself writes them."""

import json
import re
from collections.abc import Mapping, Sequence

from tokenmill.settings.patterns import PATTERNS
from tokenmill.tokenization.spec.reference import Spec

MARKER = "▁"
"""What SentencePiece writes for a space."""
WORD_PATTERN = r"\n|[\p{L}\p{M}\p{N}_']+|\S"
CHARACTER_PATTERN = r"[\s\S]"


def escape(literal: str) -> str:
    """A pattern for this text, in the library's regular expressions and in Arrow's."""
    return re.sub(r"[\\()\[\]{}|?*+.^$]", r"\\\g<0>", literal)


def split_on(pattern: Spec, behavior: str = "Isolated", *, invert: bool = False) -> Spec:
    return {"type": "Split", "pattern": pattern, "behavior": behavior, "invert": invert}


def replace(pattern: Spec, content: str) -> Spec:
    return {"type": "Replace", "pattern": pattern, "content": content}


def byte_level(*, use_regex: bool) -> Spec:
    options = {"add_prefix_space": False, "trim_offsets": True, "use_regex": use_regex}
    return {"type": "ByteLevel", **options}


def byte_level_steps(name: str, regex: str | None = None) -> list[Spec]:
    """The pre-tokenizers of a byte-level BPE, for a regex or else for a named pattern."""
    if not regex and name == "gpt2":
        return [byte_level(use_regex=True)]
    patterns = [regex] if regex else PATTERNS[name]
    return [*(split_on({"Regex": each}) for each in patterns), byte_level(use_regex=False)]


def bert_normalizer(*, lowercase: bool, strip_accents: bool) -> Spec:
    options = {"clean_text": True, "handle_chinese_chars": True, "strip_accents": strip_accents}
    return {"type": "BertNormalizer", **options, "lowercase": lowercase}


def metaspace(prepend_scheme: str, *, split: bool = True) -> Spec:
    options = {"replacement": MARKER, "prepend_scheme": prepend_scheme, "split": split}
    return {"type": "Metaspace", **options}


WORDS = split_on({"Regex": WORD_PATTERN}, "Removed", invert=True)
CHARACTERS = split_on({"Regex": CHARACTER_PATTERN})
RUNS_OF_MARKERS = split_on({"Regex": f"{MARKER}*[^{MARKER}]+|{MARKER}+"})
REPEATED_SPACES = {"Regex": " {2,}"}
SPARE_SPACES = {"Regex": r" ++\z| +(?= )"}
"""The spaces at the end of a text, and all but the last of each run."""
_CURRENT_JSON, _STORED_JSON = json.dumps(SPARE_SPACES["Regex"]), json.dumps(r" +\z| +(?= )")
"""The pattern in older files backtracks through a long run, up to the library's limit."""


def with_current_patterns(text: str) -> str:
    """Respell the patterns in some JSON, with no change to what they match."""
    return text.replace(_STORED_JSON, _CURRENT_JSON)


def with_stored_patterns(text: str) -> str:
    """Undo `with_current_patterns`, for a name or a checksum that outputs hold."""
    return text.replace(_CURRENT_JSON, _STORED_JSON)


def added_token(token: str, number: int, *, lstrip: bool = False, special: bool = True) -> Spec:
    switches = {"single_word": False, "lstrip": lstrip, "rstrip": False, "normalized": False}
    return {"id": number, "content": token, **switches, "special": special}


def template(vocab: Mapping[str, int], bos: Sequence[str] = (), eos: Sequence[str] = ()) -> Spec:
    """`BOS text EOS`, and for a pair, `second text EOS` after it with the type id 1."""

    def part(text: str | None, tokens: Sequence[str], type_id: int) -> list[Spec]:
        texts = [{"Sequence": {"id": text, "type_id": type_id}}] if text else []
        return texts + [{"SpecialToken": {"id": each, "type_id": type_id}} for each in tokens]

    single = part(None, bos, 0) + part("A", eos, 0)
    used = {each: {"id": each, "ids": [vocab[each]], "tokens": [each]} for each in (*bos, *eos)}
    pair = single + part("B", eos, 1)
    return {"type": "TemplateProcessing", "single": single, "pair": pair, "special_tokens": used}


def sequence(key: str, parts: tuple[Spec, ...]) -> Spec | None:
    """Several components as one. `key` is `normalizers`, `pretokenizers` or `decoders`."""
    return {"type": "Sequence", key: list(parts)} if parts[1:] else next(iter(parts), None)


def parts_of(key: str, component: Spec | None) -> tuple[Spec, ...]:
    """Undo `sequence`."""
    if component and component["type"] == "Sequence":
        return tuple(part for inner in component[key] for part in parts_of(key, inner))
    return (component,) if component else ()
