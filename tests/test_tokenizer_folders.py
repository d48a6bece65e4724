"""A folder gives the ids that `AutoTokenizer` gives, or is refused."""

import gzip
import hashlib
import json
import pickle

import pytest
import sentencepiece
import transformers
from helpers import SAMPLE, encoded, files_of, read_texts
from layouts import llama3, sentencepiece_like_ours

from tokenmill import Tokenizer, TokenmillError
from tokenmill.models import make_model
from tokenmill.tokenization.encoding import load_encoder
from tokenmill.tokenization.spec.saved import find_saved
from tokenmill.tokenization.spec.vocab_files import numbered

TEXTS = read_texts(SAMPLE)
PROBES = [*TEXTS[:5], "<think>la ruota</think> gira", "la <think> <b>ruota", " la  ruota", ""]
SIZE = 400
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:ab\nsize 499723\n"


def write(folder, **files):
    folder.mkdir(exist_ok=True)
    for name, content in files.items():
        (folder / f"{name}.json").write_text(json.dumps(content))


def with_spec(folder, **files):
    write(folder, **files)
    llama3(TEXTS, SIZE - 2).save(str(folder / "tokenizer.json"))
    return folder


def with_model(folder, kind="bpe", name="tokenizer.model", options=(), **files):
    write(folder, **files)
    library = sentencepiece_like_ours(TEXTS, kind, SIZE, **dict(options))
    (folder / name).write_bytes(library.serialized_model_proto())
    return folder


def declaring(kind, **more):
    tokens = [{"content": "<think>", "special": False}, {"content": "<|im_end|>", "special": True}]
    listed = dict(enumerate(tokens, SIZE))
    return {
        "tokenizer_class": kind,
        "eos_token": "<|im_end|>",
        "added_tokens_decoder": listed,
    } | more


GENERIC = "PreTrainedTokenizerFast"
T5_IDS = {"pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1, "byte_fallback": False}
GEMMA_OPTIONS = {
    "normalization_rule_name": "identity",
    "add_dummy_prefix": False,
    "remove_extra_whitespaces": False,
    "user_defined_symbols": ["<b>", "<mask>"],
}
GEMMA_ROLES = {"bos_token": "<s>", "pad_token": "<pad>"}
FOLDERS = {
    "config": lambda path: with_spec(path, tokenizer_config=declaring(GENERIC)),
    "older files": lambda path: with_spec(
        path,
        tokenizer_config={"tokenizer_class": GENERIC, "eos_token": "<|end_of_text|>"},
        special_tokens_map={"eos_token": {"content": "<|im_end|>"}, "pad_token": "<new>"},
        added_tokens={"<|im_end|>": SIZE + 1, "<think>": SIZE},
    ),
    "Llama": lambda path: with_model(
        path,
        options={"user_defined_symbols": ["<b>"]},
        tokenizer_config=declaring("LlamaTokenizer", add_bos_token=True),
    ),
    "legacy Llama": lambda path: with_model(
        path,
        tokenizer_config={"tokenizer_class": "LlamaTokenizer", "legacy": True},
        added_tokens={"<think>": SIZE},
    ),
    "Gemma": lambda path: with_model(
        path,
        options=GEMMA_OPTIONS,
        tokenizer_config=declaring("GemmaTokenizer", add_bos_token=True, **GEMMA_ROLES),
    ),
    "generic": lambda path: with_model(path, tokenizer_config=declaring(GENERIC)),
    "T5": lambda path: with_model(
        path,
        "unigram",
        "spiece.model",
        T5_IDS | {"hard_vocab_limit": False},
        tokenizer_config={"tokenizer_class": "T5Tokenizer", "extra_ids": 3},
    ),
}


@pytest.mark.parametrize("make", FOLDERS.values(), ids=FOLDERS)
def test_rows_and_copy_are_auto_tokenizers(tmp_path, make):
    source = make(tmp_path / "source")
    theirs = transformers.AutoTokenizer.from_pretrained(source)
    ours = Tokenizer.from_file(source)
    ours.save(tmp_path / "copy")
    copy = transformers.AutoTokenizer.from_pretrained(tmp_path / "copy")

    expected = theirs(PROBES)["input_ids"]
    assert encoded(find_saved(source), PROBES) == copy(PROBES)["input_ids"] == expected
    assert encoded(find_saved(tmp_path / "copy"), PROBES) == expected
    assert find_saved(tmp_path / "copy").sha256 == find_saved(source).sha256
    assert copy.get_vocab() == theirs.get_vocab()
    assert ours.vocab_size == len(theirs)
    assert ours.eos_id == copy.eos_token_id == theirs.eos_token_id
    assert ours.eos_id not in ours.encode(theirs.eos_token, template=False)


@pytest.mark.parametrize("name", ["config", "older files", "Llama"])
def test_an_older_output_reads_only_the_main_file(tmp_path, name):
    saved = find_saved(FOLDERS[name](tmp_path), as_stored=True)
    data = (tmp_path / saved.main_file).read_bytes()
    assert saved.sha256 == hashlib.sha256(data).hexdigest()
    backend = load_encoder(saved).backend
    assert backend.vocab_size == SIZE
    assert backend.special_tokens["eos"][0] in ("</s>", "<|end_of_text|>")


def test_a_null_role_is_not_guessed_but_for_an_older_output(tmp_path):
    tokenizer = Tokenizer.from_file(with_spec(tmp_path, tokenizer_config={"bos_token": None}))
    assert pickle.loads(pickle.dumps(tokenizer)).bos_id is None
    state = {key: value for key, value in tokenizer.state_dict().items() if key != "as_stored"}
    assert Tokenizer.from_state_dict(state).bos_id == SIZE - 2


@pytest.mark.parametrize("name", ["config", "Llama"])
def test_extending_keeps_declared_tokens(tmp_path, name):
    source = FOLDERS[name](tmp_path / "source")
    config = json.loads((source / "tokenizer_config.json").read_bytes())
    write(source, tokenizer_config=config | {"vocab_size": SIZE + 2})
    Tokenizer(extend=source, vocab_size=SIZE + 30).train_from_texts(TEXTS).save(tmp_path / "new")
    theirs = transformers.AutoTokenizer.from_pretrained(tmp_path / "new")
    assert theirs.convert_tokens_to_ids(["<think>", "<|im_end|>"]) == [SIZE, SIZE + 1]
    assert len(theirs) == find_saved(tmp_path / "new").config()["vocab_size"] == SIZE + 30


def test_a_class_that_renumbers_its_pieces_is_refused(tmp_path):
    with_model(tmp_path, tokenizer_config={"tokenizer_class": "XLMRobertaTokenizer"})
    with pytest.raises(TokenmillError, match="only its class in transformers knows its ids"):
        find_saved(tmp_path)
    library = sentencepiece.SentencePieceProcessor(str(tmp_path / "tokenizer.model"))
    assert encoded(find_saved(tmp_path / "tokenizer.model"), PROBES) == library.encode(PROBES)


def saved_by_class(folder, kind):
    """A folder whose config leaves everything to its class, as the oldest on the Hub do."""
    model = "wordpiece" if kind == "Bert" else "byte-bpe"
    Tokenizer(model, vocab_size=SIZE).train_from_texts(TEXTS).save(folder)
    model = find_saved(folder).json("tokenizer.json")["model"]
    merges = {"merges": list(map(tuple, model["merges"]))} if "merges" in model else {}
    getattr(transformers, f"{kind}Tokenizer")(model["vocab"], **merges).save_pretrained(folder)
    write(folder, tokenizer_config={"tokenizer_class": f"{kind}Tokenizer"})
    return folder


@pytest.mark.parametrize(
    ("kind", "option", "value"),
    [
        ("GPT2", "add_prefix_space", True),
        ("Bert", "do_lower_case", False),
        ("Bert", "strip_accents", False),
        ("Bert", "tokenize_chinese_chars", False),
    ],
)
def test_a_config_that_contradicts_its_tokenizer_json(tmp_path, kind, option, value):
    source, texts = saved_by_class(tmp_path / "source", kind), ["La ruota è 日本語"]
    config = {"tokenizer_class": f"{kind}Tokenizer"}
    write(source, tokenizer_config=config | {option: not value})
    of_file = encoded(find_saved(source), texts)
    write(source, tokenizer_config=config | {option: value})
    with pytest.raises(TokenmillError, match=f"sets {option} to {str(value).lower()}"):
        find_saved(source)
    find_saved(source, as_stored=True)

    for named in (source / "tokenizer.json", (source / "tokenizer.json").as_uri()):
        Tokenizer.from_file(named).save(tmp_path / "copy")
        assert encoded(find_saved(tmp_path / "copy"), texts) == of_file
    assert transformers.AutoTokenizer.from_pretrained(tmp_path / "copy")(texts).input_ids == of_file
    theirs = transformers.AutoTokenizer.from_pretrained(source)
    theirs.save_pretrained(source)
    assert encoded(find_saved(source), texts) == theirs(texts).input_ids != of_file


@pytest.mark.parametrize("kind", ["BertTokenizer", "DistilBertTokenizerFast", None])
@pytest.mark.parametrize("option", ["do_lower_case", "strip_accents", "tokenize_chinese_chars"])
def test_a_default_of_berts_class_that_contradicts_the_tokenizer_json(tmp_path, kind, option):
    texts, vocab = ["A à 日本"], numbered(["[UNK]", "[CLS]", "[SEP]", *"Aaà日本"])
    transformers.BertTokenizer(vocab, **{option: False}).save_pretrained(tmp_path)
    write(tmp_path, tokenizer_config={"tokenizer_class": kind}, config={"model_type": "bert"})
    of_file = encoded(find_saved(tmp_path / "tokenizer.json"), texts)
    assert transformers.AutoTokenizer.from_pretrained(tmp_path)(texts).input_ids != of_file
    with pytest.raises(TokenmillError, match=f"leaves its class to set {option} to true"):
        find_saved(tmp_path)
    find_saved(tmp_path, as_stored=True)

    write(tmp_path, tokenizer_config={"tokenizer_class": kind, option: False})
    theirs = transformers.AutoTokenizer.from_pretrained(tmp_path)
    assert encoded(find_saved(tmp_path), texts) == theirs(texts).input_ids == of_file


@pytest.mark.parametrize("kind", ["convbert", "ernie", "megatron-bert", "modernbert"])
def test_a_model_type_is_refused_only_if_its_class_lowercases(tmp_path, kind):
    vocab = numbered(["[UNK]", "[CLS]", "[SEP]", *"Aa"])
    transformers.BertTokenizer(vocab, do_lower_case=False).save_pretrained(tmp_path)
    named = "BertTokenizer" if kind == "modernbert" else None
    write(tmp_path, tokenizer_config={"tokenizer_class": named}, config={"model_type": kind})
    theirs = transformers.AutoTokenizer.from_pretrained(tmp_path)(["A"]).input_ids
    if theirs == encoded(find_saved(tmp_path / "tokenizer.json"), ["A"]):
        assert encoded(find_saved(tmp_path), ["A"]) == theirs
    else:
        with pytest.raises(TokenmillError, match="do_lower_case"):
            find_saved(tmp_path)


@pytest.mark.parametrize("kind", ["Bert", "DistilBert", "Roberta", "GPT2"])
def test_a_copy_has_what_the_class_supplied(tmp_path, kind):
    source = saved_by_class(tmp_path / "source", kind.removeprefix("Distil"))
    write(source, tokenizer_config={"tokenizer_class": f"{kind}Tokenizer"})
    Tokenizer.from_file(source).save(tmp_path / "copy")
    theirs, copy = map(transformers.AutoTokenizer.from_pretrained, (source, tmp_path / "copy"))
    assert copy.special_tokens_map.items() >= theirs.special_tokens_map.items()
    assert dict(copy("la ruota", "gira")) == dict(theirs("la ruota", "gira"))
    stored = load_encoder(find_saved(source, as_stored=True)).backend.complete_files()
    assert b"sep_token" not in stored["tokenizer_config.json"]


def test_a_sentencepiece_model_under_another_name(tmp_path):
    with_model(tmp_path, name="tokenizer.model.v3")
    assert Tokenizer.from_file(tmp_path / "tokenizer.model.v3").vocab_size == SIZE


@pytest.mark.hub
def test_a_copy_from_the_hub_has_its_chat_template(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "empty"))
    Tokenizer.from_file("HuggingFaceTB/SmolLM3-3B").save(tmp_path / "copy")
    assert transformers.AutoTokenizer.from_pretrained(tmp_path / "copy").chat_template


def test_only_the_tokenizers_own_files_are_copied(tmp_path):
    source = tmp_path / "source"
    Tokenizer("unigram", model_prefix="mine").train_from_texts(TEXTS).save(source)
    own = files_of(source)
    with_model(source, name="other.model")
    for name in ("other.vocab", "ranker.model", "private.vocab"):
        (source / name).write_text("private")
    Tokenizer.from_file(source).save(tmp_path / "copy")
    assert files_of(tmp_path / "copy") == own


def test_every_chat_template_is_copied(tmp_path):
    source = FOLDERS["config"](tmp_path / "source")
    (source / "additional_chat_templates").mkdir()
    (source / "additional_chat_templates/tools.jinja").write_text("{{ tools }}")
    (source / "chat_template.jinja").write_text("{{ messages }}")
    Tokenizer.from_file(source).save(tmp_path / "copy")
    copy = transformers.AutoTokenizer.from_pretrained(tmp_path / "copy")
    assert copy.chat_template == {"default": "{{ messages }}", "tools": "{{ tools }}"}


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("tokenizer.model", LFS_POINTER, "tokenizer.model is a Git LFS pointer"),
        ("tokenizer.json", LFS_POINTER, "Git LFS pointer"),
        ("tokenizer.json", b"\n<!DOCTYPE html>", "a web page"),
        ("tokenizer.json", gzip.compress(b"{}", mtime=0), "compressed"),
        ("tokenizer.model", b"IQ== 0\nIg== 1\n", "holds tiktoken's ranks"),
    ],
)
def test_a_file_is_named_for_what_it_is(tmp_path, name, data, cause):
    (tmp_path / name).write_bytes(data)
    for source in (tmp_path, tmp_path / name):
        with pytest.raises(TokenmillError, match=cause):
            find_saved(source)


@pytest.mark.parametrize("listed", [[], {"x": {}}, {"9": "a"}, {"9": {"content": 1}}])
def test_a_broken_list_of_tokens(tmp_path, listed):
    with pytest.raises(TokenmillError, match="list of tokens is broken"):
        find_saved(with_spec(tmp_path, tokenizer_config={"added_tokens_decoder": listed}))


def test_a_vocabulary_that_is_a_pointer_or_a_url(tmp_path):
    (tmp_path / "vocab.txt").write_bytes(LFS_POINTER)
    with pytest.raises(TokenmillError, match="Git LFS pointer"):
        Tokenizer.from_vocab("wordpiece", tmp_path / "vocab.txt")
    with pytest.raises(TokenmillError, match="not a URL") as refusal:
        make_model("char", vocab="https://me:secret@127.0.0.1/vocab.json?key=secret")
    assert "secret" not in str(refusal.value)
