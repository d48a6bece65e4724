import json

import pytest
import tokenizers
import transformers
from helpers import model_in, rows_of
from layouts import llama2, llama3

import tokenmill
from tokenmill import Tokenizer, TokenmillError, UsageError

ENGLISH = [
    "the miller opens the gate, and the wheel turns all day long in the water of the stream"
] * 3


def ours(model, **options):
    return lambda folder: Tokenizer(model, **options).train_from_texts(ENGLISH).save(folder)


def theirs(layout):
    return lambda folder: layout(ENGLISH).save(str(folder / "tokenizer.json"))


def published(folder):
    Tokenizer.from_file("openai-community/gpt2").save(folder)


@pytest.mark.parametrize(
    "make",
    [
        ours("byte-bpe"),
        ours("bpe", prefix=""),
        ours("sentencepiece-bpe", vocab_size=300),
        theirs(llama2),
        theirs(llama3),
        pytest.param(published, marks=pytest.mark.hub),
    ],
)
def test_old_ids_stay_and_new_tokens_are_reachable(tmp_path, corpus, texts, make):
    make(tmp_path)
    old = tokenizers.Tokenizer.from_file(str(tmp_path / "tokenizer.json"))
    size = old.get_vocab_size()
    tokenmill.run(corpus, tmp_path / "out", extend=tmp_path, vocab_size=size + 200)
    new = tokenizers.Tokenizer.from_file(str(tmp_path / "out/tokenizer/tokenizer.json"))

    assert new.get_vocab_size() == size + 200
    assert old.get_vocab().items() <= new.get_vocab().items()
    merges = json.loads(old.to_str())["model"]["merges"]
    assert model_in(tmp_path / "out/tokenizer")[1][: len(merges)] == merges
    new.model.ignore_merges = False
    for number in range(size, size + 200):
        assert [token.id for token in new.model.tokenize(new.id_to_token(number))] == [number]

    rows = rows_of(tmp_path / "out")
    loaded = transformers.AutoTokenizer.from_pretrained(tmp_path / "out/tokenizer")
    assert loaded(texts, split_special_tokens=True)["input_ids"] == rows
    assert sum(map(len, rows)) < 0.9 * sum(map(len, old.encode_batch(texts)))


@pytest.mark.parametrize("model", ["byte-bpe", "bpe"])
def test_extending_on_the_same_text_continues_the_training(tmp_path, texts, model):
    for size in (500, 800):
        Tokenizer(model, vocab_size=size).train_from_texts(texts).save(tmp_path / str(size))
    Tokenizer(extend=tmp_path / "500", vocab_size=800).train_from_texts(texts).save(
        tmp_path / "more"
    )
    assert model_in(tmp_path / "more") == model_in(tmp_path / "800")


def test_a_merge_never_spells_an_old_token(tmp_path):
    Tokenizer.from_vocab("byte-bpe", ["a", "b", "c", "ab"], special_tokens=[]).save(tmp_path)
    grown = Tokenizer(extend=tmp_path, vocab_size=5).train_from_texts(["ab", "ab", "abc", "abc"])
    assert grown.tokenize("abc") == ["a", "bc"]


def test_what_cannot_be_extended(tmp_path, output, corpus):
    with pytest.raises(UsageError, match="over the 1,500 tokens"):
        tokenmill.train(corpus, tmp_path / "out", extend=output, vocab_size=1000)
    Tokenizer("word").train_from_texts(ENGLISH).save(tmp_path)
    with pytest.raises(UsageError, match="only a BPE"):
        Tokenizer(extend=tmp_path, vocab_size=1000)


@pytest.mark.parametrize("make", [theirs(llama2), ours("bpe")])
def test_a_new_script_gains_its_characters(tmp_path, make):
    make(tmp_path)
    (tmp_path / "chat_template.jinja").write_text("{{ messages }}")
    old = Tokenizer.from_file(tmp_path)
    grown = Tokenizer(extend=tmp_path, vocab_size=old.vocab_size + 50).train_from_texts(
        ["привет мир"] * 9
    )
    assert [piece.lstrip("▁") for piece in grown.tokenize("мир привет")] == ["мир", "привет"]
    assert grown.encode(ENGLISH[0]) == old.encode(ENGLISH[0])
    grown.save(tmp_path / "grown")
    assert (tmp_path / "grown/chat_template.jinja").exists()


def test_new_tokens_keep_sentencepieces_rules(tmp_path):
    ours("sentencepiece-bpe", vocab_size=300)(tmp_path)
    text = "mulino, 2027 ruotaмир"
    grown = Tokenizer(extend=tmp_path, vocab_size=400).train_from_texts([text] * 9)
    assert grown.tokenize(text) == ["▁mulino", ",", "▁", *"2027", "▁ruota", "мир"]


def test_too_little_room_for_a_new_alphabet(tmp_path):
    ours("bpe")(tmp_path)
    size = Tokenizer.from_file(tmp_path).vocab_size + 5
    with pytest.raises(TokenmillError, match="would be unknown"):
        Tokenizer(extend=tmp_path, vocab_size=size).train_from_texts(["привет мир"])


def test_the_template_that_is_asked_for_is_saved(tmp_path):
    theirs(llama3)(tmp_path)
    grown = Tokenizer(extend=tmp_path, vocab_size=400, add_eos=True).train_from_texts(ENGLISH)
    assert grown.encode("") == [grown.bos_id, grown.eos_id]
