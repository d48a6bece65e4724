"""A tokenizer that is trained with default settings is the one that was meant."""

import json
import random
import re
from collections import Counter

import pytest
import sentencepiece
import tokenizers
import transformers
from helpers import SAMPLE, encoded, prose, read_texts, reference_rows

from tokenmill import Tokenizer, TokenmillError
from tokenmill.counts.word_counts import WordCounts
from tokenmill.models import make_model
from tokenmill.models.sentencepiece_input import simplify
from tokenmill.tokenization.encoding import load_encoder
from tokenmill.tokenization.spec.regex_dialect import to_oniguruma
from tokenmill.tokenization.spec.saved import find_saved

TEXTS = read_texts(SAMPLE)
CL100K = (
    r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+| ?[^\s\p{L}\p{N}]++[\r\n]*+"
    r"|\s++$|\s*[\r\n]|\s+(?!\S)|\s"
)


def random_words(alphabet, length, count):
    rng = random.Random(0)
    return ["".join(rng.choices(alphabet, k=length)) for _ in range(count)]


def test_tiktokens_pattern_takes_digits_in_threes():
    tokenizer = Tokenizer(regex=CL100K).train_from_texts(["anno 31415926"] * 9)
    assert tokenizer.tokenize("anno 31415926") == ["anno", "Ġ", "314", "159", "26"]


@pytest.mark.parametrize(
    "regex",
    [
        r"\d{1,3}+",
        r"[^\]\d]{2}+|[]^$]{,2}+1",
        r"(?:a(?:b|1){2}+){1,2}+",
        r"\x61{2,}+b|\{1}+",
        r"a{2}?b",
        r"\U0001F600{1,2}+",
    ],
)
def test_a_regex_matches_as_in_python(regex):
    text = "1234567 aab b aaab a1babbab1 ]^$1 {1}} 😀😀😀"
    split = tokenizers.pre_tokenizers.Split(tokenizers.Regex(to_oniguruma(regex)), "removed", True)
    assert [word for word, _ in split.pre_tokenize_str(text)] == re.findall(regex, text)


def test_a_property_without_braces():
    assert to_oniguruma(r"\pL+|[\PN]") == r"\p{L}+|[\P{N}]"


def test_an_older_outputs_options_are_taken_as_they_were():
    model = make_model(regex=r"\d{1,3}+|^a", eos_token="§", rules=1)
    model.check_trainable()
    assert model.word_rule.pre_tokenizers[0]["pattern"] == {"Regex": r"\d{1,3}+|^a"}
    assert make_model(special_tokens=["<|endoftext|>"], rules=1).roles == {}
    assert '" +\\\\z| +(?= )"' in make_model("unigram").word_rule.name


@pytest.mark.parametrize("model", ["byte-bpe", "bpe"])
def test_no_merge_spells_a_special_token(model):
    tokenizer = Tokenizer(model, eos_token="END").train_from_texts(["END"] * 9)
    assert tokenizer.eos_id not in tokenizer.encode("END", template=False)


@pytest.mark.parametrize(
    ("options", "ends"),
    [
        ({"special_tokens": ["<|endoftext|>"]}, [[], ["<|endoftext|>"]]),
        ({"special_tokens": ["<|endoftext|>"], "add_eos": False}, [[], []]),
        ({"special_tokens": ["<s>", "</s>"], "eos_token": ""}, [["<s>"], []]),
        ({"model": "bpe", "special_tokens": ["<unk>", "<s>", "</s>"]}, [["<s>"], ["</s>"]]),
        ({"model": "unigram", "mask_token": "<m>", "bos_token": ""}, [[], ["</s>"]]),
        (
            {"model": "sentencepiece-bpe", "user_defined_symbols": ["<s>", "</s>"]},
            [["<s>"], ["</s>"]],
        ),
    ],
)
def test_the_saved_folder_has_the_models_roles(tmp_path, options, ends):
    Tokenizer(**options).train_from_texts(TEXTS[:3]).save(tmp_path)
    encoder = load_encoder(find_saved(tmp_path))
    roles = {role: token for role, (token, _) in encoder.backend.special_tokens.items()}
    options = dict(options)
    assert roles == make_model(options.pop("model", "byte-bpe"), **options).roles
    assert [list(map(encoder.backend.token_of, e)) for e in (encoder.before, encoder.after)] == ends


def test_a_decoders_rows_end_in_eos_and_its_prompts_do_not(tmp_path):
    Tokenizer(special_tokens=["<|endoftext|>"]).train_from_texts(TEXTS).save(tmp_path / "a")
    theirs = transformers.AutoTokenizer.from_pretrained(tmp_path / "a")
    prompt = theirs("la ruota")["input_ids"]
    assert theirs.eos_token_id == 0
    assert 0 not in prompt
    theirs.save_pretrained(tmp_path / "b")
    for folder in "ab":
        assert encoded(find_saved(tmp_path / folder), ["la ruota"]) == [[*prompt, 0]]
    assert encoded(find_saved(tmp_path / "a"), ["la ruota"], add_eos=False) == [prompt]


@pytest.mark.parametrize("model", ["sentencepiece-bpe", "unigram"])
def test_an_eos_that_is_a_users_symbol_stays_whole_in_text(tmp_path, model):
    Tokenizer(model, user_defined_symbols=["</s>"]).train_from_texts(TEXTS).save(tmp_path)
    library = sentencepiece.SentencePieceProcessor(str(tmp_path / "tokenizer.model"))
    texts = ["la</s>ruota <s> gira"]
    expected = [[2, *row, 3] for row in library.encode(texts)]
    assert encoded(find_saved(tmp_path), texts) == reference_rows(tmp_path, texts) == expected
    assert encoded(find_saved(tmp_path / "tokenizer.model"), texts, add_eos=True)[0][-1] == 3


def test_a_unigrams_two_files_agree_and_keep_case(tmp_path, texts):
    runs = [f"{'-' * n} {'.' * n} {'a' * n} </b> </s>" for n in range(1, 40)]
    tokenizer = Tokenizer("unigram", vocab_size=900).train_from_texts(texts + runs[:6] * 9)
    tokenizer.save(tmp_path)
    library = sentencepiece.SentencePieceProcessor(str(tmp_path / "tokenizer.model"))
    held_out = [*runs, " ".join(prose(600, seed=3)[70:] + runs)]
    assert tokenizer.encode_batch(held_out, template=False) == library.encode(held_out)
    assert tokenizer.decode(tokenizer.encode("La Ruota")) == "La Ruota"


@pytest.mark.parametrize("model", ["bpe", "wordpiece"])
@pytest.mark.parametrize(
    "texts",
    [
        random_words([chr(0x4E00 + n) for n in range(1500)], 50, 200),
        random_words([chr(0xAC00 + n) for n in range(1200)], 9, 900),
        random_words("ACDEFGHIKLMNPQRSTVWY", 200, 20),
    ],
    ids=["Han", "Hangul", "proteins"],
)
def test_little_of_the_corpus_is_unknown(tmp_path, model, texts):
    Tokenizer(model, vocab_size=2600).train_from_texts(texts).save(tmp_path)
    ids = [number for row in reference_rows(tmp_path, texts) for number in row[1:-1]]
    assert ids.count(load_encoder(find_saved(tmp_path)).backend.unknown_id) < 0.001 * len(ids)


def test_rare_characters_stay_out_of_the_alphabet():
    rare = "".join(chr(0x4E00 + n) for n in range(1100))
    tokenizer = Tokenizer("bpe").train_from_texts([rare, "a " * 300_000])
    assert tokenizer.tokenize(rare).count("[UNK]") == 101


def test_words_too_long_for_wordpiece_stop_the_training():
    texts = [*random_words("ACGT", 1001, 2), *TEXTS]
    with pytest.raises(TokenmillError, match="words of over 1,000 characters"):
        Tokenizer("wordpiece").train_from_texts(texts)
    chosen = Tokenizer("wordpiece", limit_alphabet=1000, vocab_size=300).train_from_texts(texts)
    assert chosen.tokenize(texts[0]) == ["[UNK]"]


@pytest.mark.parametrize(
    ("options", "unknown"),
    [
        ({"model": "byte-bpe"}, None),
        ({"model": "char"}, 1),
        ({"model": "sentencepiece-bpe"}, None),
        ({"model": "unigram", "byte_fallback": False}, 1),
    ],
)
def test_the_unknown_id(tmp_path, options, unknown):
    Tokenizer(**options).train_from_texts(TEXTS[:2]).save(tmp_path)
    for source in (tmp_path, *tmp_path.glob("*.model")):
        assert load_encoder(find_saved(source)).backend.unknown_id == unknown


@pytest.mark.parametrize("model", ["sentencepiece-bpe", "unigram"])
def test_a_very_long_word(model):
    word = random_words("aé", 1000, 1)[0] * 70
    tokenizer = Tokenizer(model, vocab_size=300).train_from_texts([word])
    assert tokenizer.decode(tokenizer.encode(word)) == word


@pytest.mark.parametrize("name", ["unigram", "sentencepiece-bpe"])
def test_sentencepiece_does_not_depend_on_how_words_are_divided(name):
    model = make_model(name, vocab_size=700)
    words = list(Counter(f"▁{word}" for text in TEXTS for word in text.split()).items())
    whole = [WordCounts.from_dict(dict(words))]
    parts = [WordCounts.from_dict(dict(words[start::3][::-1])) for start in range(3)]
    orders = [list(simplify(each, model._options(), 1024).to_dict()) for each in (whole, parts)]
    assert orders[0] == orders[1]
    first, second = (model.train(each, None, lambda done: None) for each in (whole, parts))
    assert first.saved.files == second.saved.files


def test_char_cuts_a_long_word_anywhere(monkeypatch):
    monkeypatch.setattr("tokenmill.tokenization.chunking._RUN_BYTES", 100_000)
    texts = ["a b", *random_words("aé語🦀", 110_000, 2), "", "b"]
    tokenizer = Tokenizer("char").train_from_texts(texts)
    ids = {character: tokenizer.token_to_id(character) for character in "ab é語🦀"}
    assert tokenizer.encode_batch(texts) == [[*map(ids.get, text), 3] for text in texts]


@pytest.mark.slow
@pytest.mark.parametrize("pattern", [r" ++\z", r" +\z"], ids=["current", "stored"])
def test_ten_million_spaces(tmp_path, pattern):
    text = "la" + " " * 10_100_000 + "ruota"
    tokenizer = Tokenizer("sentencepiece-bpe").train_from_texts([text, *TEXTS])
    tokenizer.save(tmp_path)
    spec = tmp_path / "tokenizer.json"
    assert reference_rows(tmp_path, [text]) == [tokenizer.encode("la ruota")]
    spec.write_text(spec.read_text().replace(json.dumps(r" ++\z")[:-1], json.dumps(pattern)[:-1]))
    assert Tokenizer.from_file(tmp_path).encode(text) == tokenizer.encode("la ruota")
