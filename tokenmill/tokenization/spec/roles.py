"""Which special token is BOS, EOS, padding, unknown or mask."""

from collections.abc import Collection, Iterator, Mapping
from itertools import count, islice
from typing import Any

BERT_ROLES = {"bos": "cls", "eos": "sep"}
"""What BERT's config calls the tokens at the ends of a text."""
GPT2_EOS = "<|endoftext|>"
USUAL_SPELLINGS = {
    "bos": ("<s>", "<bos>", "<|begin_of_text|>", "<|startoftext|>", "[CLS]", GPT2_EOS),
    "eos": ("</s>", "<eos>", "<|end_of_text|>", GPT2_EOS, "[SEP]"),
    "pad": ("<pad>", "[PAD]"),
    "unk": ("<unk>", "[UNK]"),
    "mask": ("<mask>", "[MASK]"),
}
"""Older configs leave the roles to their class in transformers, so these stand in."""


def usual_tokens(role: str, special: Collection[str]) -> list[str]:
    """The special tokens whose spelling suggests the role, likeliest first."""
    return [token for token in USUAL_SPELLINGS[role] if token in special]


def reserved_tokens(number: int | None, taken: Collection[str]) -> list[str]:
    """Spellings for so many spare special tokens."""
    spellings = (f"<|reserved_{n}|>" for n in count())
    return list(islice((each for each in spellings if each not in taken), number or 0))


def candidates(role: str, config: Mapping[str, Any], special: Collection[str]) -> Iterator[str]:
    """The tokens that may have a role, best first. A null in the config rules out a guess."""
    for name in (role, BERT_ROLES.get(role, role)):
        entry = config.get(f"{name}_token")
        if isinstance(token := entry.get("content") if isinstance(entry, dict) else entry, str):
            yield token
    if config.get(f"{role}_token", "") is not None:
        yield from usual_tokens(role, special)


def role_entries(roles: Mapping[str, str], special: Collection[str]) -> dict[str, str | None]:
    """The config entries from which `candidates` finds exactly these roles."""
    entries: dict[str, str | None] = {f"{role}_token": token for role, token in roles.items()}
    for role in USUAL_SPELLINGS:
        if roles.keys().isdisjoint([role, BERT_ROLES.get(role)]) and usual_tokens(role, special):
            entries[f"{role}_token"] = None
    return entries
