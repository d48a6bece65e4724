"""The report's figures beside a calculation with `tokenizers`, its page, and `show`."""

import json
import math
import re
import shutil
import tracemalloc
from collections import Counter
from html.parser import HTMLParser

import pytest
import tokenizers
from helpers import SAMPLE, read_texts, rows_of, write_corpus
from test_selection import draw

import tokenmill
from tokenmill import TokenmillError, UsageError
from tokenmill.cli import exit_status
from tokenmill.output.reports import is_our_report
from tokenmill.storage import place_of

HOSTILE = "</script><script>alert(1)</script><img src=x> \x1b[2J $\\frac$ {{ 7 }}"


def library(folder):
    tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer/tokenizer.json"))
    tokenizer.encode_special_tokens = True
    return tokenizer


def expected_rates(tokenizer, texts, unknown):
    ids = [n for text in texts for n in tokenizer.encode(text, add_special_tokens=False).ids]
    return ids, {
        "tokens": len(ids),
        "bytes_per_token": len("".join(texts).encode()) / len(ids),
        "tokens_per_word": len(ids) / sum(len(text.split()) for text in texts),
        "unknown_rate": ids.count(tokenizer.token_to_id(unknown)) / len(ids),
    }


def language(text):
    return ["it", HOSTILE, None][len(text) % 3]


@pytest.fixture(scope="module")
def reported(tmp_path_factory, texts):
    folder, texts = (
        tmp_path_factory.mktemp("report"),
        texts + [f"{HOSTILE} {n}" for n in range(300)],
    )
    lines = (json.dumps({"text": text, "lang": language(text)}) for text in texts)
    (folder / "a.jsonl").write_text("\n".join(lines))
    job = {"inputs": folder / "a.jsonl", "validation": 0.3, "keep": "lang"}
    tokenmill.run(output=folder / "bytes", vocab_size=1200, regex=r"\s?\S+|\s", **job)
    tokenmill.run(
        output=folder / "<b>", model="wordpiece", lowercase=True, limit_alphabet=40, **job
    )
    return folder, [text for text in texts if draw(text, 0) < 0.3]


@pytest.mark.parametrize(("own", "other"), [("bytes", "<b>"), ("<b>", "bytes")])
def test_the_figures(reported, own, other):
    folder, held_out = reported
    figures = tokenmill.report(folder / own, compare=folder / other, by="lang").figures
    assert figures == json.loads((folder / own / "report.json").read_bytes())
    assert (figures["sample"]["split"], figures["sample"]["documents"]) == (
        "validation",
        len(held_out),
    )
    assert figures["sample"]["origin"].startswith("decoded" if own == "bytes" else "read")

    for name, found in zip((own, other), figures["tokenizers"], strict=True):
        tokenizer, unknown = library(folder / name), "<unk>" if name == "bytes" else "[UNK]"
        ids, rates = expected_rates(tokenizer, held_out, unknown)
        assert {key: found[key] for key in rates} == pytest.approx(rates)
        assert (rates["unknown_rate"] > 0) == (name != "bytes")
        italian = [text for text in held_out if language(text) == "it"]
        assert found["by_group"]["it"] == pytest.approx(
            expected_rates(tokenizer, italian, unknown)[1]
        )
        counts = sorted(Counter(ids).values(), reverse=True)
        assert all(counts[rank - 1] == count for rank, count in found["by_rank"])
        entropy = math.log2(sum((count / len(ids)) ** 2.5 for count in counts)) / -1.5
        assert found["renyi_efficiency"] == pytest.approx(
            entropy / math.log2(tokenizer.get_vocab_size())
        )

    train = rows_of(folder / own)
    seen = Counter(n for row in train for n in row)
    ordinary = range(5, library(folder / own).get_vocab_size())
    assert {each["id"] for each in figures["vocabulary"]["unused"]} == {
        n for n in ordinary if not seen[n]
    }
    rare = {each["id"]: each["count"] for each in figures["vocabulary"]["rare"]}
    assert rare == {n: seen[n] for n in ordinary if 0 < seen[n] < 100}
    lengths = sorted(map(len, train + rows_of(folder / own, "validation")))
    assert (figures["lengths"]["median"], figures["lengths"]["longest"]) == (
        lengths[449],
        lengths[-1],
    )
    assert sum(figures["lengths"]["histogram"]["documents"]) == 900
    assert figures["lengths"]["contexts"][0] == pytest.approx(
        {
            "size": 512,
            "documents_that_fit": sum(n <= 512 for n in lengths) / 900,
            "tokens_kept_if_cut": sum(min(n, 512) for n in lengths) / sum(lengths),
        }
    )


@pytest.mark.parametrize("layout", [{"pack": 50}, {"format": "bin"}], ids=str)
def test_the_curve_is_what_smaller_trainings_give(tmp_path, corpus, texts, layout):
    tokenmill.run(corpus, tmp_path / "out", vocab_size=1000, **layout)
    figures = tokenmill.report(tmp_path / "out").figures
    curve = figures["tokenizers"][0]["by_vocab_size"]
    assert (figures["sample"]["was_trained_on"], len(curve)) == (True, 14)
    for size, rate in curve[::6]:
        tokenmill.train(corpus, tmp_path / "small", vocab_size=size, overwrite=True)
        _, rates = expected_rates(library(tmp_path / "small"), texts, "<unk>")
        assert rate == pytest.approx(rates["bytes_per_token"])


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text, self.addresses = Counter(), "", set()
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags[tag] += 1
        self.addresses |= {value for name, value in attributes if name.endswith(("href", "src"))}

    def handle_data(self, data):
        self.text += data


def test_the_page_stands_alone_and_text_stays_text(reported):
    folder, _ = reported
    tokenmill.report(folder / "bytes", compare=folder / "<b>", by="lang")
    page = Page(folder / "bytes/report.html")
    assert [page.tags[tag] for tag in ("svg", "script", "img")] == [3, 0, 0]
    assert all(address.startswith(("#", "data:")) for address in page.addresses)
    assert not re.search(r"url\((?!#)|@import", (folder / "bytes/report.html").read_text("utf-8"))
    assert HOSTILE.replace("\x1b", "␛") in page.text
    assert "<b>" in page.text
    for path in folder.glob("bytes/report.*"):
        assert str(folder) not in path.read_text("utf-8")
        assert is_our_report(place_of(path))


@pytest.mark.parametrize("name", ["report.html", "report.json"])
@pytest.mark.parametrize("text", ["", '{"written_by": "me"}', "<!doctype html>\n<title>a</title>"])
def test_a_file_of_the_user_is_not_overwritten(tmp_path, output, name, text):
    folder = shutil.copytree(output, tmp_path / "out", ignore=shutil.ignore_patterns("report.*"))
    (folder / name).write_text(text)
    with pytest.raises(TokenmillError, match=f"{name} is not a report"):
        tokenmill.report(folder)
    assert [path.read_text() for path in folder.glob("report.*")] == [text]


def test_tokens_are_text_when_the_tokenizer_normalizes(tmp_path):
    corpus = write_corpus(tmp_path / "a.jsonl", ["lo impedì"] * 5)
    tokenmill.run(corpus, tmp_path / "out", nfc=True)
    rare = tokenmill.report(tmp_path / "out").figures["vocabulary"]["rare"]
    assert {each["text"] for each in rare} == {"lo", " impedì"}


def test_show_makes_no_list_of_a_long_document(tmp_path):
    corpus = write_corpus(tmp_path / "a.jsonl", [" ".join(read_texts(SAMPLE)) * 300])
    tokens = tokenmill.run(corpus, tmp_path / "out", vocab_size=1000).tokens
    assert tokenmill.show(tmp_path / "out").endswith(f" … and {tokens - 2000:,} more")
    tracemalloc.start()
    tokenmill.show(tmp_path / "out")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 16 * tokens  # A list of Python integers takes 40 bytes for each.


def test_a_lossy_tokenizer_whose_input_is_gone(tmp_path, texts):
    path = write_corpus(tmp_path / "a.jsonl", texts)
    tokenmill.run(path, tmp_path / "out", model="sentencepiece-bpe", vocab_size=600)
    path.unlink()
    figures = tokenmill.report(tmp_path / "out").figures
    assert "the input is gone" in figures["sample"]["origin"]
    assert figures["tokenizers"][0]["unknown_rate"] is None


def test_what_cannot_be_reported_on(tmp_path, output):
    (tmp_path / "a/.tokenmill").mkdir(parents=True)
    (tmp_path / "a/.tokenmill/lock").touch()
    with pytest.raises(TokenmillError, match="not finished"):
        tokenmill.report(tmp_path / "a")
    tokenmill.train(SAMPLE, tmp_path / "t")
    with pytest.raises(TokenmillError, match="has no shards"):
        tokenmill.report(tmp_path / "t")
    with pytest.raises(UsageError, match="--keep lang"):
        tokenmill.report(output, by="lang")


def test_a_report_is_no_input_and_goes_when_its_output_changes(tmp_path, texts, capsys):
    write_corpus(tmp_path / "a.jsonl", texts[:50])
    tokenmill.run(tmp_path, tmp_path / "out")
    exit_status(["report", str(tmp_path / "out")])
    assert "report.html" in capsys.readouterr().out
    assert tokenmill.run(tmp_path, tmp_path / "out").status == "unchanged"
    write_corpus(tmp_path / "b.jsonl", texts[50:60])
    assert tokenmill.run(tmp_path, tmp_path / "out").documents == 60
    assert not list(tmp_path.glob("out/report.*"))


def test_show(output, texts, monkeypatch, capsys):
    def text_of(shown):
        return shown.partition(":\n")[2].replace("|", "").replace("↵", "")

    assert text_of(tokenmill.show(output, skip=7, documents=1)) == f"<s>{texts[7]}</s>"
    text = "日本語 👩‍👩‍👧 la ruota\n"
    assert text_of(tokenmill.show(output, [text])) == f"<s>{text}</s>"
    ids = re.findall(r"\d+", tokenmill.show(output, [text], ids=True).partition(":\n")[2])
    assert list(map(int, ids)) == library(output).encode(text).ids

    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.delenv("NO_COLOR", raising=False)
    exit_status(["show", str(output), HOSTILE])
    coloured = capsys.readouterr().out
    assert coloured.count("\x1b[38;5;16") > 20
    assert "\x1b" not in re.sub(r"\x1b\[[\d;]+m", "", coloured)
    assert exit_status(["show", str(output), "--skip", "600"]) == 2
