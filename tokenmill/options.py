"""Every option, declared once for the command line, config files and Python."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from tokenmill.option import Option, declarer

COMMANDS = {
    "run": "count words, train a tokenizer and encode the corpus",
    "count": "write the corpus's word counts, as Parquet",
    "train": "train a tokenizer, from text or from word counts",
    "encode": "write the corpus as Parquet shards of token ids",
}
MODELS = {
    "byte-bpe": "tokenmill.models.byte_bpe:ByteBpe",
    "bpe": "tokenmill.models.bpe:Bpe",
    "wordpiece": "tokenmill.models.wordpiece:WordPiece",
    "sentencepiece-bpe": "tokenmill.models.sentencepiece_bpe:SentencePieceBpe",
    "unigram": "tokenmill.models.unigram:Unigram",
    "word": "tokenmill.models.word:Word",
    "char": "tokenmill.models.char:Char",
}
DEFAULT_MODEL = "byte-bpe"
MAX_VOCAB_SIZE = 1 << 24

_SPLITTING = ("run", "count", "train")
_TRAINING = ("run", "train")
_ENCODING = ("run", "encode")
_ANY_COUNT = (1, 2**31 - 1)

_job = declarer("", tuple(COMMANDS))
_rows = declarer("rows", _ENCODING)
_ends = declarer("rows", (*_TRAINING, "encode"), of_model=True)
_any = declarer("any model (each has its own defaults)", _TRAINING, of_model=True)
_bytes = declarer("byte-bpe", _SPLITTING, of_model=True)
_bert = declarer("bpe and wordpiece", _TRAINING, of_model=True)
_pieces = declarer("sentencepiece-bpe and unigram", _TRAINING, of_model=True)
_char = declarer("char", _TRAINING, of_model=True)


@dataclass(frozen=True)
class Settings:
    """The checked options of one job. None leaves an option to the model or the tokenizer."""

    inputs: tuple[Path, ...] = _job(
        Path, "INPUT", "JSON lines, plain or gzip: a file, folder or glob", (), repeated=True
    )
    output: Path = _job(Path, "DIR", "the folder to write")
    tokenizer: Path = _job(
        Path,
        "NAME",
        "a tokenizer.json, a SentencePiece .model, a folder or a Hub name",
        commands=["encode"],
    )
    counts: tuple[Path, ...] = _job(
        Path, "DIR", "word counts to sum and train on", (), commands=["train"], repeated=True
    )
    weights: tuple[float, ...] = _job(
        float,
        "X",
        "a factor for each of the --counts",
        (),
        commands=["train"],
        repeated=True,
        bounds=(0, 10**12),
    )
    text_field: str = _job(str, "NAME", "the field that holds the text", "text")
    model: str = _job(
        str, "NAME", "the kind of tokenizer", DEFAULT_MODEL, commands=_SPLITTING, choices=MODELS
    )
    workers: int | None = _job(int, "N", "how many cores to use (default: all)", bounds=(1, 1024))
    runner: str = _job(str, "NAME", "the Beam runner", "DirectRunner", choices=["DirectRunner"])
    overwrite: bool = _job(bool, None, "replace what tokenmill wrote in DIR", False)
    quiet: bool = _job(bool, None, "show no progress", False)

    template: bool = _rows(bool, None, "put the tokenizer's template around each text (on)", True)
    add_bos: bool | None = _ends(bool, None, "start each row with exactly one BOS, or with none")
    add_eos: bool | None = _ends(bool, None, "end each row with exactly one EOS, or with none")
    parse_special_tokens: bool = _rows(
        bool, None, "let a special token's spelling in a text be that token", False
    )

    vocab_size: int | None = _any(
        int, "N", "tokens in all, special ones included", bounds=(1, MAX_VOCAB_SIZE)
    )
    min_frequency: int | None = _any(int, "N", "learn nothing that is rarer", bounds=(0, 2**62))
    max_token_length: int | None = _any(
        int, "N", "for BPE, learn only shorter tokens", bounds=_ANY_COUNT
    )
    extend: Path | None = _any(
        Path, "NAME", "continue this BPE, given as for `encode --tokenizer`", commands=_SPLITTING
    )
    special_tokens: tuple[str, ...] | None = _any(
        str, "TOKEN", "the special tokens, from id 0", repeated=True
    )
    bos_token: str | None = _any(
        str, "TOKEN", "the one that starts a text", commands=(*_TRAINING, "encode")
    )
    eos_token: str | None = _any(
        str, "TOKEN", "the one that ends a text", commands=(*_TRAINING, "encode")
    )
    pad_token: str | None = _any(str, "TOKEN", "the one that pads")
    unk_token: str | None = _any(str, "TOKEN", "the one for unknown text")
    mask_token: str | None = _any(str, "TOKEN", "the one that masks")

    pattern: str | None = _bytes(
        str, "NAME", "how to split words", choices=["gpt2", "gpt4", "llama3"]
    )
    regex: str | None = _bytes(str, "REGEX", "a pattern of your own, which is slower")
    split_digits: bool | None = _bytes(bool, None, "keep each digit apart (SentencePiece too)")
    nfc: bool | None = _bytes(bool, None, "normalize the text to NFC")

    lowercase: bool | None = _bert(bool, None, "lowercase the text", commands=_SPLITTING)
    strip_accents: bool | None = _bert(bool, None, "remove accents", commands=_SPLITTING)
    prefix: str | None = _bert(str, "TEXT", "what marks a token inside a word (##)")
    limit_alphabet: int | None = _bert(
        int, "N", "keep the N commonest characters (1000)", bounds=_ANY_COUNT
    )
    initial_alphabet: tuple[str, ...] | None = _bert(
        str, "CHARACTER", "characters to keep in any case", repeated=True
    )

    normalization_rule_name: str | None = _pieces(
        str,
        "NAME",
        "how to normalize; the first folds case",
        commands=_SPLITTING,
        choices=["nmt_nfkc_cf", "nmt_nfkc", "nfkc_cf", "nfkc", "identity"],
    )
    remove_extra_whitespaces: bool | None = _pieces(
        bool, None, "strip and collapse spaces (on)", commands=_SPLITTING
    )
    add_dummy_prefix: bool | None = _pieces(
        bool, None, "start each text with a space (on)", commands=_SPLITTING
    )
    character_coverage: float | None = _pieces(
        float, "X", "the share of text that the alphabet covers (0.9995)", bounds=(0.98, 1)
    )
    split_by_unicode_script: bool | None = _pieces(bool, None, "keep scripts apart (on)")
    split_by_number: bool | None = _pieces(bool, None, "keep numbers apart from letters (on)")
    byte_fallback: bool | None = _pieces(bool, None, "write unknown characters as bytes (on)")
    seed_sentencepiece_size: int | None = _pieces(
        int, "N", "how many pieces unigram starts from (1000000)", bounds=_ANY_COUNT
    )
    user_defined_symbols: tuple[str, ...] | None = _pieces(
        str, "TEXT", "pieces that always stay whole", repeated=True
    )
    model_prefix: str | None = _pieces(str, "NAME", "the name of the .model and .vocab (tokenizer)")
    sentencepiece: dict[str, Any] | None = _pieces(dict, "KEY=VALUE", "any other trainer option")

    vocab: Path | None = _char(Path, "FILE", "a vocab.json to use, or `latin` for a built-in one")


OPTIONS: dict[str, Option] = {each.name: each.metadata["option"] for each in fields(Settings)}
