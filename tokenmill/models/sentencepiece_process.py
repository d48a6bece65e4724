"""Running SentencePiece's trainer in a process of its own.

Nothing can interrupt the trainer, it aborts on some errors, and its log is its only progress.
"""

import json
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping
from pathlib import Path

from tokenmill.errors import TokenmillError
from tokenmill.system.tether import tethered

_KILLED = 128 + signal.SIGKILL
_PROGRAM = """
import json, sys, sentencepiece
try:
    sentencepiece.SentencePieceTrainer.train(**json.load(open("options.json")))
except Exception as error:
    sys.exit(str(error).strip().replace("\\n", " "))
"""


def run_trainer(
    folder: Path, options: Mapping[str, object], on_log: Callable[[str], object]
) -> bytes:
    """Train with these options, whose paths are relative to the folder, and return the model."""
    (folder / "options.json").write_text(json.dumps({**options, "model_prefix": "trained"}))
    line, text = "", {"encoding": "utf-8", "errors": "replace"}
    command = [sys.executable, "-c", _PROGRAM]
    with tethered(command, folder, cwd=folder, stderr=subprocess.PIPE, **text) as process:
        assert process.stderr is not None
        for line in process.stderr:
            on_log(line)
        process.wait()
    if process.returncode:
        cause = line.strip().rpartition("] ")[2] or line.strip()
        if process.returncode == _KILLED:
            cause = "it was killed, perhaps for want of memory"
        raise TokenmillError(f"SentencePiece could not train: {cause}")
    return (folder / "trained.model").read_bytes()
