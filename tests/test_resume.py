"""The same command carries on from whatever was finished."""

import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from faults import faults
from helpers import ROOT, files_of, json_lines, manifest_of, product_of, saved, write_corpus

import tokenmill
from tokenmill import Tokenizer, TokenmillError
from tokenmill.corpus.shards import FilePortion
from tokenmill.models.byte_bpe import ByteBpe
from tokenmill.output.shards.encoding import EncodePortion
from tokenmill.pipelines.runners.local import Runner, local_pipeline
from tokenmill.storage import store_of
from tokenmill.system import machine
from tokenmill.work.monitor import Monitor, monitoring
from tokenmill.work.task import Task


@pytest.mark.slow
@pytest.mark.parametrize(("how", "times"), [("kill", 5), ("fill", 3)])
def test_interruptions_at_random(tmp_path, texts, how, times):
    if how == "fill" and subprocess.run("unshare -rm true", shell=True).returncode:
        pytest.skip("needs a mount namespace")
    write_corpus(tmp_path / "a.jsonl.gz", texts * 60)
    script = [sys.executable, ROOT / "scripts/interrupt.py", how, str(times)]
    done = subprocess.run([*script, "--", "run", tmp_path], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["identical"] == times


class Calls:
    """Counts the calls of a method, and fails one of them."""

    def __init__(self, monkeypatch, owner, name):
        self.count, self.failing, method = 0, None, getattr(owner, name)

        def counted(*arguments):
            self.count += 1
            if self.count == self.failing:
                raise OSError("a passing fault")
            return method(*arguments)

        monkeypatch.setattr(owner, name, counted)


@pytest.mark.usefixtures("small_shards")
@pytest.mark.parametrize("failing", ["read", "train", "run"])
def test_finished_work_is_not_done_again(tmp_path, texts, output, monkeypatch, failing):
    owners = {"read": FilePortion, "train": ByteBpe, "run": EncodePortion}
    calls = {name: Calls(monkeypatch, owner, name) for name, owner in owners.items()}
    calls[failing].failing = 1 if failing == "train" else 3
    job = {"inputs": write_corpus(tmp_path / "a.jsonl", texts), "output": tmp_path / "out"}
    with pytest.raises(TokenmillError, match="a passing fault"):
        tokenmill.run(**job, vocab_size=1500, workers=1, work=tmp_path / "work")
    tokenmill.run(**job, vocab_size=1500, workers=3, work=tmp_path / "work")
    once = {"read": 4, "train": 1, "run": 4}  # One worker had four portions.
    assert {name: each.count - (name == failing) for name, each in calls.items()} == once
    assert product_of(tmp_path / "out") == product_of(output)
    assert not files_of(tmp_path / "work")


@pytest.mark.usefixtures("small_shards")
@pytest.mark.parametrize("change", ["input", "option", "work cut short"])
def test_work_that_no_longer_holds_is_not_used(tmp_path, texts, output, monkeypatch, change):
    Calls(monkeypatch, EncodePortion, "run").failing = 5
    path = write_corpus(tmp_path / "a.jsonl", texts[::-1] if change == "input" else texts)
    with pytest.raises(TokenmillError, match="a passing fault"):
        tokenmill.run(path, tmp_path / "out", vocab_size=1499 if change == "option" else 1500)
    if change == "input":
        write_corpus(path, texts)
    if change == "work cut short":
        for pattern in ("staging/*/*", "staging/*.parquet", "work/words/*", "work/sums/*"):
            for file in (tmp_path / "out/.tokenmill").glob(pattern):
                file.write_bytes(file.read_bytes()[:9])
    tokenmill.run(path, tmp_path / "out", vocab_size=1500)
    assert product_of(tmp_path / "out") == product_of(output)


def test_a_base_tokenizers_other_files_are_in_the_key(tmp_path, corpus, output, monkeypatch):
    base = shutil.copytree(output / "tokenizer", tmp_path / "base")
    job = {"inputs": corpus, "output": tmp_path / "out", "extend": base, "vocab_size": 1510}
    Calls(monkeypatch, EncodePortion, "run").failing = 1
    with pytest.raises(TokenmillError, match="a passing fault"):
        tokenmill.run(**job)
    (base / "chat_template.jinja").write_text("new")
    tokenmill.run(**job)
    assert (tmp_path / "out/tokenizer/chat_template.jinja").read_text() == "new"


def test_records_skipped_by_an_unfinished_run_still_stop_a_strict_one(tmp_path, monkeypatch):
    Calls(monkeypatch, ByteBpe, "train").failing = 1
    path = saved(tmp_path, "a.jsonl", json_lines(["la ruota"]) + b"{")
    with pytest.raises(TokenmillError, match="a passing fault"):
        tokenmill.run(path, tmp_path / "out", on_bad_record="skip")
    with pytest.raises(TokenmillError, match="line 2: broken JSON"):
        tokenmill.run(path, tmp_path / "out")


def test_words_that_will_not_fit_are_refused_and_their_counts_kept(tmp_path, corpus, monkeypatch):
    (tmp_path / "jobs/mine").mkdir(parents=True)
    (tmp_path / "jobs/mine/memory.max").write_text("max\n")
    (tmp_path / "jobs/memory.max").write_text(f"{(400 << 20) + 200_000}\n")
    monkeypatch.setattr(machine, "_OWN_GROUPS", saved(tmp_path, "cgroup", b"0::/jobs/mine\n"))
    monkeypatch.setattr(machine, "_GROUPS", tmp_path)
    with pytest.raises(TokenmillError, match=r"counts are kept: add --max-words (\d+)") as error:
        tokenmill.train(corpus, tmp_path / "out")
    reads, most = (
        Calls(monkeypatch, FilePortion, "read"),
        int(str(error.value).split("--max-words ")[1].split()[0]),
    )
    summary = tokenmill.train(corpus, tmp_path / "out", max_words=most)
    assert (reads.count, summary.trained_words) == (0, most)
    assert manifest_of(tmp_path / "out")["totals"]["trained_words"] == most < summary.distinct_words


def test_max_words_trains_on_the_commonest(tmp_path):
    texts = [f"parola{'x' * n}" for n in range(1, 40) for _ in range(n)]
    tokenmill.train(write_corpus(tmp_path / "a.jsonl", texts), tmp_path / "out", max_words=5)
    Tokenizer().train_from_texts(text for text in texts if "x" * 35 in text).save(tmp_path / "few")
    assert files_of(tmp_path / "out/tokenizer") == files_of(tmp_path / "few")


@pytest.mark.usefixtures("small_shards")
@pytest.mark.parametrize("options", [{}, {"shuffle": 1, "format": "megatron"}], ids=str)
def test_each_task_beside_its_twin_and_then_again(tmp_path, texts, monkeypatch, options):
    job = {"inputs": write_corpus(tmp_path / "a.jsonl.gz", texts), "vocab_size": 600, **options}
    tokenmill.run(output=tmp_path / "alone", **job)
    perform = Task.perform

    def with_a_twin(*arguments):
        with ThreadPoolExecutor(2) as pool:
            twins = [pool.submit(perform, *arguments) for _ in range(2)]
        return [twin.result() for twin in twins][-1]

    monkeypatch.setattr(Task, "perform", with_a_twin)
    tokenmill.run(output=tmp_path / "twins", beam={"direct_runner_bundle_repeat": 1}, **job)
    assert files_of(tmp_path / "twins") == files_of(tmp_path / "alone")


@pytest.mark.usefixtures("small_shards")
def test_a_failed_task_leaves_no_sum_of_the_others(tmp_path, corpus, output, monkeypatch):
    Calls(monkeypatch, FilePortion, "read").failing = 2
    with pytest.raises(TokenmillError, match="a passing fault"):
        tokenmill.run(corpus, tmp_path, vocab_size=1500, workers=1)
    assert list(tmp_path.glob(".tokenmill/work/words/*"))
    assert not list(tmp_path.glob(".tokenmill/work/sums/*"))
    tokenmill.run(corpus, tmp_path, vocab_size=1500)
    assert product_of(tmp_path) == product_of(output)


def test_a_report_that_fails_never_stops_a_worker(tmp_path):
    with monitoring(store_of(tmp_path), 1000) as watched:
        worker = Monitor(store_of(tmp_path / "elsewhere"), 1000)
        with faults(lambda name, path: name == "writing") as fault:
            worker.advance(100)
        assert fault.struck
        worker._state.reported_at -= 60
        worker.advance(150)
        (tmp_path / "elsewhere").rename(watched.folder)
        with faults(lambda name, path: name == "files"):
            assert watched.poll(remote=True) == 0
        assert watched.poll(remote=True) == 250


def test_a_worker_reports_to_a_bucket_once_in_ten_seconds(s3, monkeypatch):
    s3.create_bucket(Bucket="progress")
    now, writes = (
        [0.0],
        Calls(monkeypatch, type(folder := store_of("s3://progress/a")), "write_bytes"),
    )
    monkeypatch.setattr("tokenmill.work.monitor.time", SimpleNamespace(monotonic=lambda: now[0]))
    for now[0] in range(60):
        Monitor(folder, 60).advance(1)
    assert (writes.count, s3.list_objects_v2(Bucket="progress")["KeyCount"]) == (6, 1)


@pytest.mark.usefixtures("small_shards")
def test_each_phase_can_be_built_again_as_a_cluster_does_to_retry_it(tmp_path, texts, monkeypatch):
    run, phases = Runner.run, set()

    def after_a_lost_try(runner, name, total, wire, show):
        phases.add(name)
        wire(local_pipeline())
        return run(runner, name, total, wire, show)

    monkeypatch.setattr(Runner, "run", after_a_lost_try)
    monkeypatch.setattr("tokenmill.corpus.plan._MOST_PASSES", 1)
    job = {
        "inputs": write_corpus(tmp_path / "a.jsonl.gz", texts[10:]),
        "validation_inputs": write_corpus(tmp_path / "b.jsonl", texts[:10]),
        "workers": 4,
    }
    tokenmill.run(output=tmp_path / "run", vocab_size=400, shuffle=1, **job)
    tokenmill.count(output=tmp_path / "counts", **job)
    tokenmill.train(counts=tmp_path / "counts", output=tmp_path / "train", vocab_size=400)
    assert phases == {"hash", "unpack", "count", "train", "encode"}
    assert files_of(tmp_path / "train/tokenizer") == files_of(tmp_path / "run/tokenizer")
