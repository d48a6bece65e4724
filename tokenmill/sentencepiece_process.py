"""Running SentencePiece's trainer in a process of its own.

Nothing can interrupt the trainer, it aborts on some errors, and its log is its only progress.
"""

import json
import subprocess
import sys
from collections.abc import Callable, Mapping
from pathlib import Path

from tokenmill.errors import TokenmillError

_PROGRAM = """
import json, sys, sentencepiece
try:
    sentencepiece.SentencePieceTrainer.train(**json.load(sys.stdin))
except Exception as error:
    sys.exit(str(error).strip().replace("\\n", " "))
"""


def run_trainer(
    folder: Path, options: Mapping[str, object], on_log: Callable[[str], object]
) -> bytes:
    """Train with these options, whose paths are relative to the folder, and return the model."""
    line = ""
    with subprocess.Popen(
        [sys.executable, "-c", _PROGRAM],
        cwd=folder,
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        errors="replace",
    ) as process:
        assert process.stdin is not None
        assert process.stderr is not None
        try:
            with process.stdin:
                json.dump({**options, "model_prefix": "trained"}, process.stdin)
            for line in process.stderr:
                on_log(line)
        except BaseException:
            process.kill()
            raise
    if process.returncode:
        cause = line.strip().rpartition("] ")[2] or line.strip()
        killed = "it was killed, perhaps for want of memory" if process.returncode == -9 else ""
        raise TokenmillError(f"SentencePiece could not train: {killed or cause}")
    return (folder / "trained.model").read_bytes()
