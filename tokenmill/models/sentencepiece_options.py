"""Which of SentencePiece's trainer options can be passed through."""

from collections.abc import Mapping

from tokenmill.errors import UsageError, suggest
from tokenmill.settings.option import flag
from tokenmill.settings.options import OPTIONS
from tokenmill.tokenization.sentencepiece_proto import NormalizerSpec, TrainerSpec

_REFUSED = {
    "--special-tokens and the options for their roles set it": (
        "control_symbols",
        *(f"{role}_{part}" for role in ("bos", "eos", "pad", "unk") for part in ("id", "piece")),
    ),
    "tokenmill gives the trainer the word counts of all the text": (
        "input",
        "input_format",
        "input_sentence_size",
        "max_sentence_length",
        "mining_sentence_size",
        "self_test_sample_size",
        "shuffle_input_sentence",
        "training_sentence_size",
        "enable_differential_privacy",
        "differential_privacy_noise_level",
        "differential_privacy_clipping_threshold",
    ),
    "each word that is counted starts at its one space": (
        "escape_whitespaces",
        "pretokenization_delimiter",
        "split_by_whitespace",
        "treat_whitespace_as_suffix",
    ),
    "a tokenizer.json cannot apply other rules exactly": (
        "name",
        "normalization_rule_tsv",
        "precompiled_charsmap",
    ),
    "--model chooses the trainer, and tokenmill its seeds": (
        "model_type",
        "seed_sentencepieces_file",
    ),
}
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
        for reason, names in _REFUSED.items():
            if name in names and not is_default:
                raise UsageError(f"SentencePiece's {name} cannot be passed: {reason}.")
