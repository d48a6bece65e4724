"""Every option, declared once for the command line, config files and Python."""

from dataclasses import dataclass, field, fields
from functools import partial
from pathlib import Path
from typing import Any

from tokenmill.settings.option import Location, Option, declarer
from tokenmill.settings.patterns import PATTERNS

JOBS = {
    "run": "count words, train a tokenizer and encode the corpus",
    "count": "write the corpus's word counts, as Parquet",
    "train": "train a tokenizer, from text or from word counts",
    "encode": "write the corpus as Parquet shards of token ids",
}
INSPECTIONS = {
    "verify": "check an output against its manifest and its input",
    "report": "write a page of evidence on an output's tokenizer",
    "show": "print documents, or a text, coloured by token",
}
COMMANDS = JOBS | INSPECTIONS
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
RULES = 2
"""It goes up when a release reads other documents, or gives other ids, for the same options."""

FILE_OPTIONS = (
    "pattern",
    "regex",
    "special_tokens",
    "reserved_tokens",
    "lowercase",
    "strip_accents",
)
"""These also tell `encode` what a tokenizer's file leaves out."""

_SPLITTING = ("run", "count", "train")
_TRAINING = ("run", "train")
_ENCODING = ("run", "encode")
_ANY_COUNT = (1, 2**31 - 1)

_job = declarer("", tuple(JOBS))
_input = declarer("input", tuple(JOBS))
_running = declarer("running", tuple(JOBS), shapes_output=False)
_shards = declarer("shards", _ENCODING)
_report = declarer("", ["report"])
_show = declarer("", ["show"])
_rows = declarer("rows", _ENCODING)
_ends = declarer("rows", (*_TRAINING, "encode"), of_model=True)
_any = declarer("any model (each has its own defaults)", _TRAINING, of_model=True)
_bytes = declarer("byte-bpe", _SPLITTING, of_model=True)
_bert = declarer("bpe and wordpiece", _TRAINING, of_model=True)
_pieces = declarer("sentencepiece-bpe and unigram", _TRAINING, of_model=True)
_char = declarer("char", _TRAINING, of_model=True)
_action = partial(_input, str, "ACTION", default="stop", shapes_output=False)
_of_counts = partial(_job, default=(), commands=["train"], repeated=True)
_any_words = partial(_any, commands=_SPLITTING)
_any_tokens = partial(_any, commands=(*_TRAINING, "encode"))
_pieces_words = partial(_pieces, commands=_SPLITTING)


@dataclass(frozen=True)
class Settings:
    """The checked options of one job. None leaves an option to the model or the tokenizer."""

    inputs: tuple[str, ...] = _job(
        Location, "INPUT", "a file, folder, glob or URL", (), repeated=True
    )
    output: str = _job(Location, "DIR", "the output folder", commands=COMMANDS, shapes_output=False)
    tokenizer: str = _job(
        Location,
        "NAME",
        "a tokenizer's file (tokenizer.json, .model, tiktoken, vocab), a folder or a Hub name",
        commands=["encode"],
    )
    counts: tuple[str, ...] = _of_counts(Location, "DIR", "word counts to sum and train on")
    weights: tuple[float, ...] = _of_counts(
        float, "X", "a factor for each of the --counts", bounds=(0, 10**12)
    )
    model: str | None = _job(
        str, "NAME", f"the kind of tokenizer ({DEFAULT_MODEL})", commands=_SPLITTING, choices=MODELS
    )
    preset: str | None = _job(
        str,
        "NAME",
        "options for a kind of model, which any flag overrides",
        commands=_SPLITTING,
        choices=["decoder"],
        of_model=True,
        shapes_output=False,
    )

    text_field: str = _input(str, "NAME", "the field that holds the text, such as a.b", "text")
    input_format: str | None = _input(
        str,
        "NAME",
        "the files' format, if their names do not say",
        choices=["json", "parquet", "arrow", "csv", "tsv", "text"],
    )
    encoding: str = _input(str, "NAME", "the encoding of JSON, CSV and text", "utf-8")
    delimiter: str | None = _input(str, "CHARACTER", "what stands between the fields of CSV")
    quoting: bool = _input(bool, None, "let CSV and TSV have fields in quotes (on)", True)
    document: str | None = _input(
        str,
        "UNIT",
        "what makes a document in text (default: a line, or a file of source code)",
        choices=["line", "paragraph", "file"],
    )
    separator: str | None = _input(str, "TEXT", "what stands between the documents of text")
    dataset: str | None = _input(str, "NAME", "a dataset on the Hub, in place of INPUT")
    dataset_config: str | None = _input(str, "NAME", "the configuration of the dataset or folder")
    split: str | None = _input(str, "NAME", "the split of the dataset or folder (default: train)")
    revision: str | None = _input(str, "NAME", "the dataset's branch, tag or commit")
    limit: int | None = _input(int, "N", "take only the first N documents", bounds=(1, 2**62))
    train_sample: float = _input(
        float,
        "FRACTION",
        "train on this share of the documents",
        1,
        commands=_SPLITTING,
        bounds=(0, 1),
    )
    validation: float = _input(
        float, "FRACTION", "hold out this share of the documents", 0, bounds=(0, 1)
    )
    validation_inputs: tuple[str, ...] = _input(
        Location, "INPUT", "files to hold out", (), repeated=True
    )
    on_bad_record: str = _action("what a bad record does", choices=["stop", "skip"])
    on_missing: str = _action(
        "what an update does about a file that is gone", choices=["stop", "keep", "drop"]
    )

    workers: int | None = _running(
        int, "N", "how many cores to use (default: all)", bounds=(1, 10**5)
    )
    runner: str = _running(
        str,
        "NAME",
        "the Beam runner",
        "DirectRunner",
        choices=["DirectRunner", "FlinkRunner", "SparkRunner"],
    )
    beam: dict[str, Any] | None = _running(dict, "KEY=VALUE", "any option of Beam's")
    work: str | None = _running(Location, "DIR", "where to keep unfinished work (default: in DIR)")
    overwrite: bool = _running(bool, None, "start afresh, and replace what is in DIR", False)
    quiet: bool = _running(
        bool, None, "show no progress", False, commands=[*JOBS, "verify", "report"]
    )
    json: bool = _running(
        bool, None, "print the summary as JSON", False, commands=[*JOBS, "verify"]
    )

    format: str = _shards(
        str, "NAME", "the shards' format", "parquet", choices=["parquet", "megatron", "bin"]
    )
    keep: tuple[str, ...] = _shards(
        str, "FIELD", "fields to carry beside the ids, as FIELD or FIELD:TYPE", (), repeated=True
    )
    pack: int | None = _shards(
        int, "LENGTH", "make rows of just so many tokens", bounds=(2, 1 << 24)
    )
    shuffle: int | None = _shards(int, "SEED", "shuffle all the documents", bounds=(0, 2**63 - 1))
    shard_size: int | None = _shards(int, "TOKENS", "the most in one shard", bounds=(1, 1 << 30))

    compare: tuple[str, ...] = _report(
        Location, "NAME", "other tokenizers to set beside it", (), repeated=True
    )
    by: str | None = _report(str, "FIELD", "a kept field to break the figures down by")
    texts: tuple[str, ...] = _show(
        str, "TEXT", "texts to show, in place of documents", (), repeated=True
    )
    documents: int = _show(
        int, "N", "how many documents to show (default: 3)", 3, bounds=_ANY_COUNT
    )
    skip: int = _show(int, "N", "how many documents to pass over first", 0, bounds=(0, 2**62))
    ids: bool = _show(bool, None, "print each token's id after it", False)

    template: bool = _rows(bool, None, "put the tokenizer's template around each text (on)", True)
    add_bos: bool | None = _ends(bool, None, "start each row with exactly one BOS, or with none")
    add_eos: bool | None = _ends(bool, None, "end each row with exactly one EOS, or with none")
    parse_special_tokens: bool = _ends(
        bool, None, "let a special token's spelling in a text be that token", False
    )

    vocab_size: int | None = _any(
        int, "N", "tokens in all, special ones included", bounds=(1, MAX_VOCAB_SIZE)
    )
    min_frequency: int | None = _any(int, "N", "learn nothing that is rarer", bounds=(0, 2**62))
    max_words: int | None = _any(
        int,
        "N",
        "train on the N commonest words, to save memory",
        bounds=(1, 2**62),
        of_model=False,
    )
    max_token_length: int | None = _any(
        int, "N", "for BPE, learn only shorter tokens", bounds=_ANY_COUNT
    )
    extend: str | None = _any_words(
        Location, "NAME", "continue this BPE, given as for `encode --tokenizer`"
    )
    like: str | None = _any_words(Location, "NAME", "train a new vocabulary for this tokenizer")
    special_tokens: tuple[str, ...] | None = _any_tokens(
        str, "TOKEN", "the special tokens, in order of id", repeated=True
    )
    reserved_tokens: int | None = _any_tokens(
        int, "N", "how many spare special tokens follow them", bounds=(0, 1 << 16)
    )
    added_tokens: tuple[str, ...] | None = _any_words(
        str, "TEXT", "ordinary tokens that stay whole, such as <think>", repeated=True
    )
    chat_template: Path | None = _any(Path, "FILE", "a Jinja template to save, `chatml` or `none`")
    bos_token: str | None = _any_tokens(str, "TOKEN", "the one that starts a text")
    eos_token: str | None = _any_tokens(str, "TOKEN", "the one that ends a text")
    pad_token: str | None = _any(str, "TOKEN", "the one that pads")
    unk_token: str | None = _any(str, "TOKEN", "the one for unknown text")
    mask_token: str | None = _any(str, "TOKEN", "the one that masks")

    pattern: str | None = _bytes(str, "NAME", "how to split words", choices=PATTERNS, commands=JOBS)
    regex: str | None = _bytes(str, "REGEX", "a pattern of your own", commands=JOBS)
    split_digits: bool | None = _bytes(bool, None, "keep each digit apart (SentencePiece too)")
    nfc: bool | None = _bytes(bool, None, "normalize the text to NFC")

    lowercase: bool | None = _bert(bool, None, "lowercase the text", commands=JOBS)
    strip_accents: bool | None = _bert(bool, None, "remove accents", commands=JOBS)
    prefix: str | None = _bert(str, "TEXT", "what marks a token inside a word (##)")
    limit_alphabet: int | None = _bert(
        int, "N", "keep the N commonest characters (default: as the text needs)", bounds=_ANY_COUNT
    )
    initial_alphabet: tuple[str, ...] | None = _bert(
        str, "CHARACTER", "characters to keep in any case", repeated=True
    )

    normalization_rule_name: str | None = _pieces_words(
        str,
        "NAME",
        "how to normalize; _cf folds case (nmt_nfkc)",
        choices=["nmt_nfkc", "nmt_nfkc_cf", "nfkc", "nfkc_cf", "identity"],
    )
    remove_extra_whitespaces: bool | None = _pieces_words(
        bool, None, "strip and collapse spaces (on)"
    )
    add_dummy_prefix: bool | None = _pieces_words(bool, None, "start each text with a space (on)")
    allow_whitespace_only_pieces: bool | None = _pieces_words(
        bool, None, "learn runs of spaces as pieces"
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
    user_defined_symbols: tuple[str, ...] | None = _pieces_words(
        str, "TEXT", "pieces that always stay whole", repeated=True
    )
    model_prefix: str | None = _pieces(str, "NAME", "the name of the .model and .vocab (tokenizer)")
    sentencepiece: dict[str, Any] | None = _pieces(dict, "KEY=VALUE", "any other trainer option")

    vocab: Path | None = _char(Path, "FILE", "a vocab.json to use, or `latin` for a built-in one")

    rules: int = RULES
    """The version of the defaults to apply. An update keeps those that its output was made with."""
    from_config: tuple[str, ...] = ()
    """The options that only a config file gave."""
    in_memory: Any = field(default=None, repr=False)
    """A `datasets.Dataset` or `IterableDataset` that stands for the inputs."""

    @property
    def ends_in_eos(self) -> bool:
        """Whether documents lie end to end in the shards, so that only EOS parts them."""
        return bool(self.pack) or self.format != "parquet"


OPTIONS: dict[str, Option] = {
    each.name: each.metadata["option"] for each in fields(Settings) if each.metadata
}
