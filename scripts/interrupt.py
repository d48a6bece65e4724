"""Interrupt a job at random, run it again, and compare the output with an undisturbed run's.

    python scripts/interrupt.py kill 100 -- run 'corpus/*.json.gz' --vocab-size 52000
    python scripts/interrupt.py fill 100 -- run 'corpus/*.json.gz' --vocab-size 52000

`kill` sends SIGKILL. `fill` gives the job a disk that is too small, and then enlarges it, which
takes Linux, and a mount namespace of its own. The job's arguments follow, without `--output`.
"""

import argparse
import hashlib
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path


def job(arguments, output):
    return [sys.executable, "-m", "tokenmill", *arguments, "--output", str(output)]


def checksums(folder):
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {str(p.relative_to(folder)): hashlib.sha256(p.read_bytes()).hexdigest() for p in paths}


def check_whole(output, expected):
    """Whatever stands under a final name is right, and a manifest means that all is there."""
    found = {name: sha for name, sha in checksums(output).items() if not name.startswith(".")}
    assert found.items() <= expected.items(), "a partial file has a final name"
    assert "manifest.json" not in found or found == expected, "the manifest came too soon"


def phase_in(log, output):
    if (output / ".tokenmill/journal.json").exists() or (output / "manifest.json").exists():
        return "publish"
    started = [line.partition(":")[0] for line in log.splitlines() if line.endswith(": started")]
    return started[-1] if started else "start"


def kill(arguments, output, seconds, rng):
    """Publishing is too brief to be hit by chance, so one kill in six waits for it."""
    while True:
        shutil.rmtree(output, ignore_errors=True)
        process = subprocess.Popen(
            job(arguments, output), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
        )
        if rng.random() < 1 / 6:
            while process.poll() is None and not (output / ".tokenmill/journal.json").exists():
                time.sleep(0.0002)
            time.sleep(rng.uniform(0, 0.01))
        else:
            time.sleep(rng.uniform(0, seconds))
        process.kill()
        log = process.communicate()[1]
        if process.returncode:
            return phase_in(log, output)


def fill(arguments, output, size, rng):
    def resize(size):
        subprocess.run(["mount", "-o", f"remount,size={size}", output.parent], check=True)

    while True:
        shutil.rmtree(output, ignore_errors=True)
        resize(max(int(4 * size * rng.random()), 4096))
        done = subprocess.run(job(arguments, output), capture_output=True, text=True)
        resize(100 * size)
        if done.returncode:
            assert done.stderr.endswith("No space left on device\n"), done.stderr
            assert "Traceback" not in done.stderr, done.stderr
            return phase_in(done.stderr, output)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("how", choices=["kill", "fill"])
    parser.add_argument("times", type=int)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("arguments", nargs="+")
    given = parser.parse_args()
    if given.how == "fill" and "HAS_OWN_MOUNTS" not in os.environ:
        again = ["unshare", "--map-root-user", "--mount", sys.executable, *sys.argv]
        os.execvpe(again[0], again, os.environ | {"HAS_OWN_MOUNTS": "1"})

    rng, phases = random.Random(given.seed), Counter()
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        calm, output = Path(scratch, "calm"), Path(scratch, "disk/out")
        for _ in range(2):  # The first may compile kernels.
            started = time.monotonic()
            subprocess.run(
                job([*given.arguments, "--overwrite"], calm), check=True, capture_output=True
            )
        seconds, expected = time.monotonic() - started, checksums(calm)
        size = sum(path.stat().st_size for path in calm.rglob("*"))
        output.parent.mkdir()
        if given.how == "fill":
            subprocess.run(["mount", "-t", "tmpfs", "tmpfs", output.parent], check=True)
            stack.callback(subprocess.run, ["umount", output.parent])

        for _ in range(given.times):
            interrupt, scale = (kill, seconds) if given.how == "kill" else (fill, size)
            phases[interrupt(given.arguments, output, scale, rng)] += 1
            check_whole(output, expected)
            done = subprocess.run(job(given.arguments, output), capture_output=True, text=True)
            assert done.returncode == 0, done.stderr
            assert checksums(output) == expected, "the output differs"
    print(json.dumps({"identical": given.times, "interrupted in": phases}))


if __name__ == "__main__":
    main()
