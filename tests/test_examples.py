"""The scripts in examples/ that serve other programs: nanoGPT and Slurm."""

import os
import pickle
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, SAMPLE, rows_of
from test_docs import run_step, steps_of

import tokenmill


def test_the_steps_for_nanogpt(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("examples").symlink_to(ROOT / "examples")
    section = (ROOT / "docs/training.md").read_text().partition("## nanoGPT")[2]
    names = {}
    for step in steps_of(section):
        run_step(step, names)

    tokenmill.encode(SAMPLE, "rows", tokenizer="flat", validation=0.2, quiet=True)
    folder = Path("nanoGPT/data/mine")
    for split, name in {"train": "train.bin", "validation": "val.bin"}.items():
        ids = np.memmap(folder / name, dtype=np.uint16, mode="r").tolist()
        assert ids == [n for row in rows_of(Path("rows"), split) for n in row]
        assert len(ids) > 64
    assert pickle.loads((folder / "meta.pkl").read_bytes())["vocab_size"] == 500
    assert names["decode"](names["encode"]("La ruota")) == "La ruota"


def test_nanogpt_is_not_given_ids_that_it_would_misread(tmp_path):
    vocab = {f"w{n}": n for n in range(70_000)} | {"<unk>": 70_000, "</s>": 70_001}
    tokenmill.Tokenizer.from_vocab("word", vocab, special_tokens=["<unk>", "</s>"]).save(tmp_path)
    tokenmill.encode(SAMPLE, tmp_path / "out", tokenizer=tmp_path, format="bin", validation=0.2)
    step = f"python {ROOT}/examples/prepare_nanogpt.py {tmp_path}/out {tmp_path}/data"
    with pytest.raises(SystemExit, match="add --dtype uint32"):
        run_step(("sh", step), {})
    assert not (tmp_path / "data").exists()
    run_step(("sh", step + " --dtype uint32"), {})
    assert np.fromfile(tmp_path / "data/val.bin", np.uint32)[-1] == 70_001


@pytest.mark.parametrize(
    ("sent", "restarts", "status", "is_requeued"),
    [
        (signal.SIGUSR1, 0, 1, True),
        (signal.SIGUSR1, 20, 1, False),
        (signal.SIGUSR1, 0, 0, False),
        (signal.SIGTERM, 0, 1, False),
        (None, 0, 0, False),
        (None, 0, 2, False),
    ],
)
def test_the_slurm_script(tmp_path, sent, restarts, status, is_requeued):
    """With stand-ins for scontrol, and for a job that takes a moment to stop."""
    stand_ins = {
        "scontrol": 'echo scontrol "$@"',
        "tokenmill": f"""trap 'sleep 0.05; echo stopped; exit {status}' TERM
            echo "$2"
            {"while sleep 0.01; do :; done" if sent else f"exit {status}"}""",
    }
    for name, script in stand_ins.items():
        (tmp_path / name).write_text(f"#!/bin/bash\n{script}\n")
        (tmp_path / name).chmod(0o755)
    environment = {
        "PATH": f"{tmp_path}:{os.environ['PATH']}",
        "SLURM_JOB_ID": "7",
        "SLURM_RESTART_COUNT": str(restarts),
    }
    arguments = [ROOT / "examples/slurm.sh", "run", "a b/*"]
    with subprocess.Popen(arguments, env=environment, stdout=subprocess.PIPE, text=True) as script:
        assert script.stdout.readline() == "a b/*\n"
        if sent:
            script.send_signal(sent)
        rest = script.stdout.read()
    assert rest == "stopped\n" * bool(sent) + "scontrol requeue 7\n" * is_requeued
    assert script.returncode == status
