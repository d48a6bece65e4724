"""The command, as a process of its own."""

import os
import pty
import resource
import signal
import subprocess
import sys
import termios
import time
from contextlib import suppress
from pathlib import Path

import pytest
from helpers import ROOT, SAMPLE, cli, command, json_lines, read_texts, reference_rows, rows_of


def test_the_sample(tmp_path):
    done = cli("run", "--config", "configs/sample.toml", "--output", tmp_path, cwd=ROOT)
    assert done.returncode == 0
    assert rows_of(tmp_path) == reference_rows(tmp_path / "tokenizer", read_texts(SAMPLE))
    for word in ("documents", "tokens", "bytes per token", "AutoTokenizer", "load_dataset"):
        assert word in done.stdout
    lines = [line for line in done.stderr.splitlines() if ": " in line]
    assert [line.split(":")[0] for line in lines] == 2 * ["count"] + 2 * ["train"] + 2 * ["encode"]
    assert "fast path" in done.stderr
    assert "/s" in lines[-1]
    assert "left" in lines[-1]


def test_a_smaller_vocabulary_is_announced(tmp_path):
    done = cli("train", SAMPLE, "--output", tmp_path, "--quiet")
    assert done.stderr.startswith("The vocabulary has")
    assert "not 30,000" in done.stderr


def test_bars_on_a_terminal(tmp_path):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 100))
    shown = b""
    with subprocess.Popen(command("count", SAMPLE, "--output", tmp_path), stderr=theirs):
        os.close(theirs)
        with suppress(OSError):
            while data := os.read(ours, 4096):
                shown += data
    os.close(ours)
    assert b"\rcount  100% |" in shown


def test_a_word_while_kernels_compile(tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    first, second = (cli("count", SAMPLE, "--output", tmp_path / n, env=environment) for n in "ab")
    assert first.stderr.count("Compiling") == 1
    assert (second.returncode, second.stderr.count("Compiling")) == (0, 0)


def test_help_loads_no_heavy_library():
    arguments = [sys.executable, "-X", "importtime", "-m", "tokenmill", "run", "--help"]
    done = subprocess.run(arguments, capture_output=True, text=True, check=True)
    assert "--vocab-size" in done.stdout
    assert [n for n in ("apache_beam", "numpy", "pyarrow", "tokenizers") if n in done.stderr] == []


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["run", "gone.jsonl"], 1, "gone.jsonl: no such file"),
        (["run", "bad.jsonl"], 1, "bad.jsonl, line 2: broken JSON"),
        (["run", SAMPLE, "--text-field", "body"], 1, "no field 'body'; its fields are 'text'"),
        (["encode", SAMPLE, "--tokenizer", "bad.jsonl"], 1, "bad.jsonl: not a tokenizer"),
        (["train", "--counts", "bad.jsonl"], 1, "bad.jsonl: cannot read word counts"),
        (["run", SAMPLE, "--vocab-sise", "5"], 2, "did you mean --vocab-size?"),
        (["run", SAMPLE, "--vocab-size", "x"], 2, "--vocab-size"),
        (["rnu", SAMPLE], 2, "rnu"),
    ],
)
def test_an_error_is_one_line(tmp_path, arguments, status, cause):
    (tmp_path / "bad.jsonl").write_text('{"text": "a"}\n{"text": \n')
    done = cli(*arguments, "--output", "out", "--quiet", cwd=tmp_path)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (status, "", 1)
    assert cause in done.stderr
    assert not (tmp_path / "out").exists()


def test_a_write_that_fails(tmp_path, corpus, output):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    done = cli("run", corpus, "--output", tmp_path / "out", "--quiet", preexec_fn=limit_files)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert done.stderr.endswith("File too large\n")
    assert not (tmp_path / "out/manifest.json").exists()


@pytest.fixture
def busy_job(tmp_path, texts):
    (tmp_path / "large.jsonl").write_bytes(json_lines(texts) * 200)
    arguments = command("run", tmp_path / "large.jsonl", "--output", tmp_path / "out", "--quiet")
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None and not (tmp_path / "out/.tokenmill/work").exists():
            time.sleep(0.005)
        yield process


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_the_job_cleanly(tmp_path, busy_job, number):
    busy_job.send_signal(number)
    assert busy_job.communicate()[1] == "tokenmill: interrupted; the same command carries on.\n"
    assert not (tmp_path / "out/manifest.json").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_job_opens_no_socket(busy_job):
    opened = set()
    while busy_job.poll() is None:
        with suppress(OSError):
            opened |= {os.readlink(fd) for fd in Path(f"/proc/{busy_job.pid}/fd").glob("[3-9]*")}
    assert any(name.endswith("large.jsonl") for name in opened)
    assert [name for name in opened if name.startswith("socket:")] == []
