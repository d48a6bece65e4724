"""The `Tokenizer` class."""

import doctest
import json
import pickle

import pytest
from helpers import files_of, rows_of

import tokenmill.tokenizer
from tokenmill import Tokenizer, TokenmillError
from tokenmill.settings.options import MODELS


def test_its_docstring():
    assert doctest.testmod(tokenmill.tokenizer) == (0, 2)


@pytest.mark.parametrize("model", MODELS)
def test_every_way_to_keep_one(tmp_path, texts, model):
    tokenizer = Tokenizer(model, vocab_size=600).train_from_texts(iter(texts))
    tokenizer.save(tmp_path)
    copies = [
        Tokenizer.from_file(tmp_path),
        Tokenizer.from_file(tmp_path / "tokenizer.json"),
        Tokenizer.from_state_dict(json.loads(json.dumps(tokenizer.state_dict()))),
        pickle.loads(pickle.dumps(tokenizer)),
    ]
    expected = [tokenizer.encode(text) for text in texts]
    for copy in copies:
        assert copy.encode_batch(texts * 2) == expected * 2  # So many take the fast path.
        assert (copy.vocab_size, copy.pad_id) == (tokenizer.vocab_size, tokenizer.pad_id)
    ids = tokenizer.encode("la ruota gira", add_bos=True, add_eos=True)
    assert (ids[0], ids[-1]) == (tokenizer.bos_id, tokenizer.eos_id)
    assert list(map(tokenizer.id_to_token, ids[1:-1])) == tokenizer.tokenize("la ruota gira")
    assert tokenizer.decode(ids) == "la ruota gira"


def test_training_on_files(tmp_path, corpus, texts, output):
    tokenizer = Tokenizer().train(corpus, vocab_size=1500, workers=1)
    tokenizer.save(tmp_path)
    assert files_of(tmp_path) == files_of(output / "tokenizer")
    assert tokenizer.encode_batch(texts) == rows_of(output)
    assert (tokenizer.unk_id, tokenizer.mask_id) == (3, 4)


def test_from_a_vocabulary(output, texts):
    files = (output / "tokenizer" / name for name in ("vocab.json", "merges.txt"))
    assert Tokenizer.from_vocab("byte-bpe", *files).encode_batch(texts) == rows_of(output)
    pieces = Tokenizer.from_vocab("wordpiece", ["un", "##do", "##ne"])
    assert pieces.tokenize("undone undue") == ["un", "##do", "##ne", "[UNK]"]
    assert Tokenizer.from_vocab("word", {"b": 0, "a": 1}).encode("a b c") == [1, 0, 3]


def test_a_missing_file(tmp_path):
    for call in (
        Tokenizer.from_file,
        Tokenizer().train,
        lambda path: Tokenizer("char", vocab=path),
    ):
        with pytest.raises(FileNotFoundError, match=r"gone\.json"):
            call(tmp_path / "gone.json")


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: Tokenizer().encode("a"), "not trained"),
        (lambda: Tokenizer().train_from_texts([]), "no text"),
        (lambda: Tokenizer().train_from_texts("one text"), "list of documents"),
        (lambda: Tokenizer().train_from_texts(["\ud800"]), "lone surrogate"),
        (lambda: Tokenizer(vocab_sise=5), "did you mean vocab_size"),
        (lambda: Tokenizer.from_vocab("word", ["a", "a"]), "an id of its own"),
        (lambda: Tokenizer("char", vocab="latin").decode([98]), "from 0 to 97"),
    ],
)
def test_mistakes(call, cause):
    with pytest.raises(TokenmillError, match=cause):
        call()


def test_saving_replaces_the_tokenizer_in_a_folder(tmp_path):
    Tokenizer().train_from_texts(["a"]).save(tmp_path)
    for name in ("special_tokens_map.json", "notes.txt"):
        (tmp_path / name).write_text("{}")
    Tokenizer("wordpiece").train_from_texts(["a"]).save(tmp_path)
    assert sorted(files_of(tmp_path)) == [
        "notes.txt",
        "tokenizer.json",
        "tokenizer_config.json",
        "vocab.txt",
    ]


@pytest.mark.parametrize("options", [{"add_boss": True}, {"add_bos": "no"}])
def test_a_wrong_option_of_encoding(options):
    with pytest.raises(tokenmill.UsageError, match=r"add.bos"):
        Tokenizer("word").train_from_texts(["a"]).encode("a", **options)
