"""Which of SentencePiece's trainer options can be passed through."""

import re
from collections.abc import Mapping

from tokenmill.errors import UsageError, suggest
from tokenmill.settings.option import flag
from tokenmill.settings.options import OPTIONS
from tokenmill.tokenization.sentencepiece_proto import NormalizerSpec, TrainerSpec

_REFUSED = {
    "control_symbols|(bos|eos|pad|unk)_(id|piece)": (
        "--special-tokens and the options for their roles set it"
    ),
    "input.*|.*_sentence(_size|_length)?|self_test_sample_size|.*differential_privacy.*": (
        "tokenmill gives the trainer the word counts of all the text"
    ),
    "escape_whitespaces|pretokenization_delimiter|split_by_whitespace|treat_whitespace_as_suffix": (
        "each word that is counted starts at its one space"
    ),
    "name|normalization_rule_tsv|precompiled_charsmap": (
        "a tokenizer.json cannot apply other rules exactly"
    ),
    "model_type|seed_sentencepieces_file": "--model chooses the trainer, and tokenmill its seeds",
}
"""By a pattern of options' names, the reason."""
_FIELDS = {
    field.name: field for spec in (TrainerSpec, NormalizerSpec) for field in spec.DESCRIPTOR.fields
}


def check_passed_options(options: Mapping[str, object]) -> None:
    """Refuse by name what word counts cannot honour. The library checks the values."""
    for name, value in options.items():
        if name in OPTIONS:
            raise UsageError(f"Set SentencePiece's {name} with {flag(name)}.")
        if name not in _FIELDS:
            raise UsageError(f"SentencePiece has no option {name!r}{suggest(name, _FIELDS)}")
        default = _FIELDS[name].default_value
        is_default = isinstance(default, bool) and str(value).lower() == str(default).lower()
        for names, reason in _REFUSED.items():
            if re.fullmatch(names, name) and not is_default:
                raise UsageError(f"SentencePiece's {name} cannot be passed: {reason}.")
