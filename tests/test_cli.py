"""The command line. A test starts a process only where the process is what it tests."""

import errno
import glob
import io
import os
import pty
import resource
import signal
import subprocess
import sys
import termios
import time
from contextlib import redirect_stderr, redirect_stdout, suppress
from pathlib import Path

import pytest
from helpers import ROOT, SAMPLE, cli, command, json_lines, read_texts, reference_rows, rows_of

import tokenmill
from tokenmill.cli import exit_status
from tokenmill.system import machine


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


def test_a_smaller_vocabulary_is_announced(tmp_path, capsys):
    exit_status(["train", str(SAMPLE), "--output", str(tmp_path), "--quiet"])
    said = capsys.readouterr().err
    assert said.startswith("The vocabulary has")
    assert "not 30,000" in said


def test_bars_on_a_terminal(tmp_path):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 100))
    with open(theirs, "w") as terminal, redirect_stderr(terminal):
        exit_status(["count", str(SAMPLE), "--output", str(tmp_path)])
        os.set_blocking(ours, False)
        shown = b""
        with suppress(BlockingIOError):
            while True:
                shown += os.read(ours, 4096)
    os.close(ours)
    assert b"\rcount  100% |" in shown


@pytest.mark.slow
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
        (["run", SAMPLE, "--out", "x"], 2, "did you mean --output?"),
        (["run", SAMPLE, "--dedup"], 2, "has no option --dedup.\n"),
        (["run", SAMPLE, "--batch-size=8"], 2, "has no option --batch-size.\n"),
        (["run", SAMPLE, "--tokenizer", "gpt2"], 2, "--tokenizer; it belongs to `encode`."),
        (["count", SAMPLE, "--no-template"], 2, "it belongs to `run`, `encode`."),
        (["verify", "a", "b"], 2, "an argument too many: b"),
        (["rnu", SAMPLE], 2, "rnu"),
    ],
)
def test_an_error_is_one_line(tmp_path, monkeypatch, capfd, arguments, status, cause):
    (tmp_path / "bad.jsonl").write_text('{"text": "a"}\n{"text": \n')
    monkeypatch.chdir(tmp_path)
    assert exit_status([*map(str, arguments), "--output", "out", "--quiet"]) == status
    printed, said = capfd.readouterr()
    assert (printed, said.count("\n")) == ("", 1)
    assert cause in said
    assert not (tmp_path / "out").exists()


def test_a_job_runs_with_its_standard_streams_closed(tmp_path):
    arguments = command("run", SAMPLE, "--output", tmp_path, "--vocab-size", 300)
    assert subprocess.run(arguments, preexec_fn=lambda: os.closerange(0, 3)).returncode == 0
    assert tokenmill.verify(tmp_path).documents == 24


class Full(io.StringIO):
    def write(self, text):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


class FullTerminal(Full):
    def isatty(self):
        return True


CLOSED = io.StringIO()
CLOSED.close()


@pytest.mark.parametrize("stderr", [Full(), FullTerminal(), CLOSED, None])
def test_a_job_runs_when_nothing_can_be_printed(tmp_path, stderr):
    out = str(tmp_path / "out")
    with redirect_stdout(Full()), redirect_stderr(stderr):
        assert exit_status(["run", str(SAMPLE), "--output", out]) == 0
        assert exit_status(["verify", out]) == 0
        assert exit_status(["verify", out, "--json"]) == 1
        assert exit_status(["show", out]) == 1
        assert exit_status(["run", "--dedup"]) == 2


@pytest.mark.parametrize(
    ("group", "files", "expected"),
    [
        ("0::/a/b", {"a/cpu.max": "200000 100000", "a/b/cpu.max": "max 100000"}, 2),
        ("0::/", {"cpu.max": "50000 100000"}, 1),
        ("0::/", {"cpu.max": "max 100000"}, 96),
        ("0::/", {"cpu.max": "20000000 100000"}, 96),
        ("3:cpu,cpuacct:/host", {"cpu/cpu.cfs_quota_us": "250", "cpu/cpu.cfs_period_us": "100"}, 3),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100"}, 96),
    ],
)
def test_a_cpu_quota_bounds_the_workers(tmp_path, monkeypatch, group, files, expected):
    for name, text in (files | {"cgroup": group}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(machine, "_OWN_GROUPS", tmp_path / "cgroup")
    monkeypatch.setattr(machine, "_GROUPS", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(96), raising=False)
    assert machine.cores() == expected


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
        for descriptor in map(Path, glob.glob(f"/proc/{busy_job.pid}/fd/*")):
            with suppress(OSError):  # It has been closed since it was listed.
                if int(descriptor.name) > 2:
                    opened.add(os.readlink(descriptor))
        time.sleep(0.001)
    assert any(name.endswith("large.jsonl") for name in opened)
    assert [name for name in opened if name.startswith("socket:")] == []


def test_a_python_call_that_fails_prints_nothing(tmp_path):
    (tmp_path / "bad.jsonl").write_text("{bad\n")
    call = "tokenmill.count('bad.jsonl', 'out', quiet=True)"
    code = f"import tokenmill\ntry: {call}\nexcept tokenmill.TokenmillError: print('caught')"
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True)
    assert (done.stdout, done.stderr) == (b"caught\n", b"")
