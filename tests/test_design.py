"""Designing a tokenizer: the preset, fixed tokens, chat templates, tiktoken's files and `like`."""

import json
import pickle
from itertools import product

import pytest
import sentencepiece
import tiktoken
import tokenizers
import transformers
from helpers import SAMPLE, files_of, model_in, reference_rows, rows_of, write_corpus
from layouts import (
    deepseek,
    falcon,
    gemma,
    gpt_oss,
    llama2,
    llama3,
    neox,
    ranks_of,
    sentencepiece_like_ours,
)
from tokenizers import decoders

import tokenmill
from tokenmill import Tokenizer, TokenmillError, UsageError
from tokenmill.cli import exit_status
from tokenmill.models import make_model
from tokenmill.settings.options import MODELS
from tokenmill.tokenization.encoding import load_encoder
from tokenmill.tokenization.spec.saved import find_saved

CHAT = [{"role": "user", "content": "ciao"}]
THINKING = ["la ruota<think>gira <|endoftext|></think>"] * 50
CODE = ["def f(x):\n    if x:\n        return 1\n\treturn  2\n"] * 30


def auto(folder):
    return transformers.AutoTokenizer.from_pretrained(folder)


def test_the_decoder_preset(tmp_path, corpus, texts):
    tokenmill.run(corpus, tmp_path, preset="decoder", vocab_size=900, quiet=True)
    loaded = auto(tmp_path / "tokenizer")
    assert (loaded.bos_token, loaded.eos_token, loaded.eos_token_id) == (None, "<|endoftext|>", 0)
    assert rows_of(tmp_path) == [[*row, 0] for row in reference_rows(tmp_path / "tokenizer", texts)]
    ids = loaded.apply_chat_template(CHAT, add_generation_prompt=True)["input_ids"]
    assert loaded.decode(ids) == "<|im_start|>user\nciao<|im_end|>\n<|im_start|>assistant\n"
    assert [n for n in ids if n < 3] == [1, 2, 1]
    assert tokenmill.run(corpus, tmp_path, preset="decoder", vocab_size=900).status == "unchanged"

    tokenmill.count(corpus, tmp_path / "counts", preset="decoder")
    tokenmill.train(
        counts=tmp_path / "counts", output=tmp_path / "t", preset="decoder", vocab_size=900
    )
    assert files_of(tmp_path / "t/tokenizer") == files_of(tmp_path / "tokenizer")


def test_any_option_wins_over_the_preset():
    assert make_model(preset="decoder").vocab_size == 65_536
    assert make_model(preset="decoder", regex="a").word_rule == make_model(regex="a").word_rule
    assert make_model(preset="decoder", eos_token="<|im_end|>").roles == {"eos": "<|im_end|>"}
    other = make_model(preset="decoder", special_tokens=["<pad>"])
    assert (other.all_special_tokens, other.chat_template) == (["<pad>", "<|endoftext|>"], None)
    assert make_model("unigram", preset="decoder").roles["eos"] == "<|endoftext|>"


@pytest.mark.parametrize("model", MODELS)
def test_reserved_and_added_tokens(tmp_path, texts, model):
    texts = [*texts[:100], *THINKING]
    options = {"reserved_tokens": 2, "added_tokens": ["<think>", "</think>"], "vocab_size": 700}
    tokenmill.run(write_corpus(tmp_path / "a.jsonl", texts), tmp_path, model=model, **options)
    loaded = auto(tmp_path / "tokenizer")
    assert loaded(texts, split_special_tokens=True)["input_ids"] == rows_of(tmp_path)
    assert {token for token in loaded.get_vocab() if "ink" in token} == {"<think>", "</think>"}
    ids = loaded.encode("<|reserved_1|><think>")
    assert loaded.decode(ids, skip_special_tokens=True).strip() == "<think>"
    assert loaded.convert_tokens_to_ids("<think>") in rows_of(tmp_path)[-1]


def test_no_merge_is_spent_on_a_special_token_that_is_parsed():
    for parses in (False, True):
        tokenizer = Tokenizer(preset="decoder", parse_special_tokens=parses).train_from_texts(
            THINKING
        )
        assert (tokenizer.token_to_id("endoftext") is None) == parses


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"added_tokens": ["<s>"]}, "both a special and an added token"),
        ({"added_tokens": ["città"]}, "would decode as other text"),
        ({"special_tokens": ["<città>"]}, "special token '<città>' would decode as other text"),
        ({"eos_token": "<città>"}, "would decode as other text"),
        ({"added_tokens": [""]}, "cannot hold an empty one"),
        ({"reserved_tokens": 100, "vocab_size": 300}, "at least 361"),
        ({"preset": "decoder", "like": "a"}, "--preset is not an option of --like"),
        ({"like": "a", "extend": "a"}, "--extend is not an option of --like"),
    ],
)
def test_what_is_refused(options, cause):
    with pytest.raises(UsageError, match=cause):
        Tokenizer(**options).train_from_texts(["a"])


def test_a_special_token_of_byte_letters_stays_in_an_older_output_or_a_base(tmp_path):
    Tokenizer(eos_token="<città>", rules=1).train_from_texts(["a"]).save(tmp_path)
    for option in ("extend", "like"):
        make_model(**{option: tmp_path}, vocab_size=300).check_trainable()
        model = make_model(**{option: tmp_path}, vocab_size=300, special_tokens=["<perché>"])
        with pytest.raises(UsageError, match="would decode as other text"):
            model.check_trainable()


def test_a_chat_template_is_known_by_its_content(tmp_path):
    template, job = tmp_path / "chat.jinja", {"vocab_size": 300, "quiet": True}
    template.write_bytes(b"\xef\xbb\xbf{% for m in messages %}[{{ m.content }}]\r\n{% endfor %}")
    tokenmill.train(SAMPLE, tmp_path / "out", chat_template=template, **job)
    assert auto(tmp_path / "out/tokenizer").apply_chat_template(CHAT, tokenize=False) == "[ciao]\n"

    template = template.rename(tmp_path / "moved.jinja")
    assert (
        tokenmill.train(SAMPLE, tmp_path / "out", chat_template=template, **job).status != "written"
    )
    for text, cause in {
        "{{ messages }}": "other settings",
        "{{ messages }}\n{% for %}": "line 2: not valid Jinja",
        '{"chat_template": "{{ messages }}"}': "takes the Jinja text",
    }.items():
        template.write_text(text)
        with pytest.raises(TokenmillError, match=cause):
            tokenmill.train(SAMPLE, tmp_path / "out", chat_template=template, **job)


def tiktoken_rows(folder, texts):
    config = json.loads((folder / "tiktoken.json").read_bytes())
    allowed = {"allowed_special": set(config.pop("allowed_special")), "disallowed_special": ()}
    encoding = tiktoken.Encoding(
        "a", mergeable_ranks=ranks_of(folder / "tokenizer.tiktoken"), **config
    )
    return encoding.encode_batch(texts, **allowed)


@pytest.mark.parametrize(
    ("options", "is_saved"),
    [
        ({}, True),
        ({"preset": "decoder", "added_tokens": ["<think>", "</think>"]}, True),
        ({"regex": r"\pL+|\p{N}{1,3}+|[^\pL\pN]"}, True),
        ({"split_digits": True}, False),
        ({"nfc": True}, False),
        ({"pattern": "deepseek"}, False),
        ({"regex": r"\p{L}+"}, False),
        ({"added_tokens": ["<th", "<think>"]}, False),
    ],
    ids=str,
)
def test_ranks_are_saved_if_tiktoken_gives_the_same_ids(tmp_path, texts, options, is_saved):
    texts = [*texts[:150], *THINKING]
    tokenizer = Tokenizer(vocab_size=900, **options).train_from_texts(texts)
    tokenizer.save(tmp_path)
    assert (tmp_path / "tokenizer.tiktoken").exists() == is_saved
    if is_saved:
        rows = tokenizer.encode_batch(texts, template=False)
        assert tiktoken_rows(tmp_path, texts) == rows
        assert Tokenizer.from_file(tmp_path / "tokenizer.tiktoken").encode_batch(texts) == rows


@pytest.mark.parametrize("parses", [False, True])
def test_tiktoken_lists_special_tokens_whether_or_not_they_are_parsed(tmp_path, parses):
    options = {"preset": "decoder", "added_tokens": ["<think>"], "parse_special_tokens": parses}
    (tokenizer := Tokenizer(**options).train_from_texts(THINKING)).save(tmp_path)
    config = json.loads((tmp_path / "tiktoken.json").read_bytes())
    special = {"<|endoftext|>": 0, "<|im_start|>": 1, "<|im_end|>": 2, "<think>": 3}
    assert (config["special_tokens"], config["allowed_special"]) == (special, ["<think>"])
    row = {"parse_special_tokens": parses, "template": False}
    read = Tokenizer.from_file(tmp_path / "tokenizer.tiktoken").encode(THINKING[0], **row)
    assert read == tokenizer.encode(THINKING[0], **row)
    assert (0 in read) == parses


def test_ranks_are_not_saved_for_merges_that_tiktoken_would_outdo(tmp_path):
    letters = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    merges = [("a", "b"), ("b", "c"), ("a", "bc")]
    Tokenizer.from_vocab("byte-bpe", [*letters, "ab", "bc", "abc"], merges).save(tmp_path)
    assert not (tmp_path / "tokenizer.tiktoken").exists()


@pytest.mark.parametrize("layout", [llama3, neox, gemma])
def test_extending_with_fixed_tokens_and_the_old_ids_of_new_ones(tmp_path, texts, layout):
    (old := layout(texts[:40])).save(str(tmp_path / "tokenizer.json"))
    size, texts = old.get_vocab_size(), [*texts[:200], *THINKING, "жук " * 99]
    options = {"special_tokens": ["<pad>"], "reserved_tokens": 1, "added_tokens": ["<think>"]}
    options |= {"extend": tmp_path, "vocab_size": size + 100, "chat_template": "chatml"}
    tokenmill.run(write_corpus(tmp_path / "a.jsonl", texts), tmp_path / "out", **options)

    new = auto(folder := tmp_path / "out/tokenizer")
    assert new.convert_ids_to_tokens(range(size, size + 5)) == [
        "<pad>",
        "<|im_start|>",
        "<|im_end|>",
        "<|reserved_0|>",
        "<think>",
    ]
    assert new(texts, split_special_tokens=True)["input_ids"] == rows_of(tmp_path / "out")
    assert "im_start" in new.chat_template
    assert new.pad_token_id == size
    origins = json.loads((folder / "new_tokens.json").read_bytes())
    assert list(origins) == [str(number) for number in range(size, size + 100)]
    for number in range(size + 5, size + 100):
        parts = old.model.tokenize(new.convert_ids_to_tokens(number))
        assert origins[str(number)] == [part.id for part in parts]
    assert (folder / "tokenizer.tiktoken").exists() == (layout is llama3)
    if layout is llama3:
        assert tiktoken_rows(folder, texts) == [row[1:] for row in rows_of(tmp_path / "out")]
        with pytest.raises(UsageError, match=r"an ordinary token of .* already"):
            Tokenizer(extend=tmp_path, special_tokens=["a"])


@pytest.mark.parametrize("option", ["extend", "like"])
def test_a_tokenizer_from_sentencepiece_keeps_its_rules(tmp_path, texts, option):
    """Its digits of another script are joined, as Gemma's are."""
    Tokenizer("sentencepiece-bpe", vocab_size=450).train_from_texts([*texts[:30], "২০ " * 99]).save(
        tmp_path
    )
    assert "▁২০" in Tokenizer.from_file(tmp_path).tokenize("২০")
    options = {option: tmp_path, "vocab_size": 500}
    new = pickle.loads(pickle.dumps(Tokenizer(**options).train_from_texts(["nel 2024, x"] * 20)))
    assert new.tokenize("2024,") == ["▁", *"2024,"]
    for token in ("<a b>", "<ﬁ>"):
        with pytest.raises(UsageError, match="puts a space before the text that follows"):
            Tokenizer(**options, added_tokens=[token]).train_from_texts(["a"])


@pytest.mark.parametrize("options", [{"bos_token": "<s>"}, {"model": "unigram"}], ids=str)
def test_a_decoders_prompt_never_ends_in_eos(tmp_path, texts, options):
    tokenizer = Tokenizer(preset="decoder", vocab_size=500, **options).train_from_texts(texts[:30])
    tokenizer.save(tmp_path)
    assert tokenizer.encode("la") == [*auto(tmp_path).encode("la"), tokenizer.eos_id]


def ours(model, **options):
    def make(texts, folder):
        Tokenizer(model, vocab_size=500, **options).train_from_texts(texts).save(folder)

    return make


def theirs(layout):
    def make(texts, folder):
        loaded = transformers.PreTrainedTokenizerFast(tokenizer_object=layout(texts))
        loaded.chat_template = "{{ messages[0].content }}"
        loaded.save_pretrained(folder)

    return make


@pytest.mark.parametrize(
    "make",
    [
        *map(theirs, [llama3, gpt_oss, deepseek, neox, falcon]),
        ours("byte-bpe"),
        ours("bpe", prefix=""),
    ],
)
def test_like_gives_what_train_new_from_iterator_gives(tmp_path, texts, make):
    texts = texts[64:300]  # The library learns from a special token's spelling as one word.
    make(texts[:30], tmp_path / "old")
    Tokenizer(like=tmp_path / "old", vocab_size=800).train_from_texts(texts).save(tmp_path / "ours")
    old = auto(tmp_path / "old")
    new = old.train_new_from_iterator(texts, 800, show_progress=False)
    new.save_pretrained(tmp_path / "theirs")
    assert model_in(tmp_path / "ours") == model_in(tmp_path / "theirs")
    like = auto(tmp_path / "ours")
    assert like(texts, add_special_tokens=False) == new(texts, add_special_tokens=False)
    # The library leaves the old ids in a template that is in a sequence, as Llama 3's is.
    assert like.decode(like.encode("")) == old.decode(old.encode(""))
    assert like.chat_template == old.chat_template
    assert like.special_tokens_map.items() >= old.special_tokens_map.items()


@pytest.mark.parametrize(
    ("option", "make"),
    [
        *product(["extend", "like"], [theirs(llama2), ours("sentencepiece-bpe")]),
        ("like", ours("unigram")),
    ],
)
def test_added_tokens_where_a_space_is_put_before_each_text(tmp_path, texts, option, make):
    make(texts[:30], base := tmp_path / "old")
    tags, plain = ["<think>", "</think>"], [*texts[:100], "a</s> <s></s><0x41> <think"]
    tagged = ["<think>", "la<think>ruota </think> gira", "<think></think><0x41>", "a<think></s> b"]
    tagged.append("<think> <PRE> a")
    options = {option: base, "vocab_size": 1700, "template": False}
    corpus = write_corpus(tmp_path / "a.jsonl", plain + tagged)
    tokenmill.run(corpus, tmp_path, added_tokens=tags, special_tokens=["▁<PRE>"], **options)

    new, rows = auto(folder := tmp_path / "tokenizer"), rows_of(tmp_path)
    as_text = {"add_special_tokens": False, "split_special_tokens": True}
    assert new(plain + tagged, **as_text)["input_ids"] == rows
    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
    decoder = decoders.Sequence([*steps, decoders.Strip(" ", 1)])  # Llama 2's.
    for text, row in zip(tagged, rows[len(plain) :], strict=True):
        tokens = new.convert_ids_to_tokens(row)
        assert [tokens.count(tag) for tag in tags] == [text.count(tag) for tag in tags]
        assert decoder.decode(tokens) == text
        assert {"</s>", "▁<PRE>"}.isdisjoint(tokens)
    assert load_encoder(find_saved(folder)).backend.word_rule.cuts

    spec, old = (json.loads((f / "tokenizer.json").read_bytes()) for f in (folder, base))
    spec["pre_tokenizer"] = old["pre_tokenizer"]
    spec["model"]["ignore_merges"] = False
    without = tokenizers.Tokenizer.from_str(json.dumps(spec))
    without.encode_special_tokens = True
    encoded = without.encode_batch(plain, add_special_tokens=False)
    assert [each.ids for each in encoded] == rows[: len(plain)]


def test_added_tokens_leave_unreachable_a_token_that_no_merges_reach(tmp_path, texts):
    spec = json.loads(llama2(texts[:9]).to_str())
    vocab, text = spec["model"]["vocab"], "lalala lalalala жla"
    vocab |= {"▁lalala": len(vocab), "▁жla": len(vocab) + 1}
    (tmp_path / "tokenizer.json").write_text(json.dumps(spec))
    grown = Tokenizer(extend=tmp_path, vocab_size=9000, added_tokens=["<a>"])
    grown.train_from_texts(["a"]).save(tmp_path / "new")
    row = Tokenizer.from_file(tmp_path).encode(text)
    assert grown.encode_batch([text] * 20_000)[0] == row == auto(tmp_path / "new").encode(text)


@pytest.mark.parametrize("option", ["extend", "like"])
def test_tokens_added_to_a_tokenizer_that_isolates_some(tmp_path, texts, option):
    llama2(texts[:9]).save(str(base := tmp_path / "tokenizer.json"))
    first = Tokenizer(extend=base, vocab_size=9000, added_tokens=["<call>"])
    first.train_from_texts(["a"]).save(tmp_path / "first")
    (old_ids, *_) = json.loads((tmp_path / "first/new_tokens.json").read_bytes()).values()
    assert "▁" not in "".join(map(first.id_to_token, old_ids))

    options = {option: tmp_path / "first", "vocab_size": 9000}
    for token, cause in {"call": "break up '<call>'", "<s>x": "split", "<0x41>": "split"}.items():
        with pytest.raises(UsageError, match=cause):
            make_model(**options, added_tokens=[token]).check_trainable()
    second = Tokenizer(**options, chat_template="chatml").train_from_texts(texts[:9])
    second.save(tmp_path / "second")
    row = auto(tmp_path / "second").encode(text := "<call><|im_end|>", split_special_tokens=True)
    assert second.token_to_id("<|im_end|>") not in row
    assert row == second.encode(text)


def test_added_tokens_are_refused_after_a_byte_level_prefix_space(tmp_path, texts):
    (old := neox(texts[:9])).pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel()
    old.save(str(tmp_path / "tokenizer.json"))
    with pytest.raises(UsageError, match="split or respell"):
        make_model(extend=tmp_path, vocab_size=9000, added_tokens=["<a>"]).check_trainable()


@pytest.mark.slow
@pytest.mark.parametrize(
    "make", [*map(theirs, [llama2, gemma]), *map(ours, ["wordpiece", "unigram", "word"])]
)
def test_like_keeps_all_but_the_vocabulary(tmp_path, corpus, texts, make):
    make(texts[:30], tmp_path / "old")
    tokenmill.run(corpus, tmp_path, like=tmp_path / "old", vocab_size=900, special_tokens=["<fim>"])
    old, new = (auto(tmp_path / name) for name in ("old", "tokenizer"))
    specs = [json.loads(each.backend_tokenizer.to_str()) for each in (old, new)]
    for part in ("normalizer", "pre_tokenizer", "decoder"):
        assert specs[0][part] == specs[1][part]
    assert (len(new), new.tokenize("<fim>"), new.tokenize("")) == (900, ["<fim>"], [])
    assert new.decode(new.encode("")) == old.decode(old.encode(""))
    plain = slice(64, None)
    assert new(texts[plain])["input_ids"] == rows_of(tmp_path)[plain]


@pytest.mark.parametrize("model", ["sentencepiece-bpe", "unigram"])
def test_llama_2s_whitespace_pieces(tmp_path, texts, model):
    texts = [*texts[:50], *CODE]
    options = {"normalization_rule_name": "identity", "remove_extra_whitespaces": False}
    options |= {"allow_whitespace_only_pieces": True, "user_defined_symbols": ["\n", "\t"]}
    corpus = write_corpus(tmp_path / "a.jsonl", texts)
    tokenmill.run(corpus, tmp_path, model=model, vocab_size=600, template=False, **options)
    library = sentencepiece.SentencePieceProcessor(str(tmp_path / "tokenizer/tokenizer.model"))
    assert rows_of(tmp_path) == library.encode(texts)
    pieces = library.encode(CODE[0], out_type=str)
    assert {"\n", "\t"} < set(pieces)
    assert any(piece.startswith("▁▁") for piece in pieces)
    if model == "sentencepiece-bpe":
        theirs = sentencepiece_like_ours(texts, "bpe", 600, **options)
        assert library.id_to_piece(list(range(600))) == theirs.id_to_piece(list(range(600)))


def test_a_newline_symbol_is_spared_by_the_normalizer(tmp_path, texts):
    options = {
        "user_defined_symbols": ["\n"],
        "sentencepiece": {"allow_whitespace_only_pieces": "true"},
    }
    tokenizer = Tokenizer("sentencepiece-bpe", vocab_size=500, **options).train_from_texts(
        CODE + texts[:20]
    )
    tokenizer.save(tmp_path)
    library = sentencepiece.SentencePieceProcessor(str(tmp_path / "tokenizer.model"))
    assert "\n" in tokenizer.tokenize(CODE[0])
    assert tokenizer.encode_batch(CODE * 200, template=False) == library.encode(CODE * 200)


def test_help_starts_with_the_usual_options(capsys):
    with pytest.raises(SystemExit):
        exit_status(["run", "--help"])
    first = capsys.readouterr().out.partition("what most jobs need:")[2].partition("\n\n")[0]
    assert "--preset" in first
    assert first.count("\n  -") < 8
