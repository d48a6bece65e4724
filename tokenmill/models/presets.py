"""Named sets of a model's options. An option that is given wins."""

from collections.abc import Collection
from typing import Any

from tokenmill.models.chat import CHATML_TOKENS
from tokenmill.settings.options import OPTIONS
from tokenmill.tokenization.spec.roles import GPT2_EOS, usual_tokens

PRESETS: dict[str, dict[str, Any]] = {
    "decoder": {
        "pattern": "o200k",
        "vocab_size": 65_536,
        "special_tokens": (GPT2_EOS, *CHATML_TOKENS),
        "eos_token": GPT2_EOS,
        "chat_template": "chatml",
        "is_decoder": True,
    }
}


def with_preset(name: str, given: dict[str, Any], known: Collection[str]) -> dict[str, Any]:
    """The options, and those of the preset that the model knows and that still make sense."""
    preset = PRESETS[OPTIONS["preset"].check("preset", name)]
    special = OPTIONS["special_tokens"].check("special_tokens", (preset | given)["special_tokens"])
    is_displaced = {
        "pattern": "regex" in given,
        "eos_token": usual_tokens("eos", special),
        "chat_template": not set(CHATML_TOKENS) <= set(special),
    }
    return {k: v for k, v in preset.items() if k in known and not is_displaced.get(k)} | given
