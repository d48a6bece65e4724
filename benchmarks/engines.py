"""Time the main job on Flink and Spark with two workers, beside the local runner.

    scripts/isolated python benchmarks/engines.py 'corpus/*.json.gz' [--standalone]

It needs the jars that scripts/test-clusters builds. Each side's fixed cost is its time on the
sample, which is taken off its time on the corpus.
"""

import argparse
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import requests
from compare import MAIN, ours
from timing import in_turns

ROOT = Path(__file__).parent.parent
SAMPLE = ROOT / "examples/sample.jsonl"


@contextmanager
def cluster(engine):
    script = [sys.executable, ROOT / "scripts/cluster.py"]
    with tempfile.TemporaryDirectory() as folder:
        option = subprocess.check_output([*script, "start", engine, folder], text=True).strip()
        try:
            yield option
        finally:
            subprocess.run([*script, "stop", folder], check=True)


def bytes_through_flink():
    """What the tasks of the last run's counting and encoding sent each other through the engine."""
    jobs = requests.get("http://127.0.0.1:8081/jobs/overview").json()["jobs"]
    last = sorted(jobs, key=lambda job: job["start-time"])[-2:]
    details = (requests.get(f"http://127.0.0.1:8081/jobs/{job['jid']}").json() for job in last)
    return sum(vertex["metrics"]["write-bytes"] for job in details for vertex in job["vertices"])


def compare(name, corpus, runs, *options):
    sides = [(), options]
    commands = [
        ours("run", files, *MAIN, "--workers", 2, *side)
        for side in sides
        for files in (SAMPLE, corpus)
    ]
    local_empty, local, empty, full = (run.seconds for run in in_turns(commands, runs))
    rest, locally = full - empty, local - local_empty
    print(
        f"| {name} | {empty:.1f} s | {rest:.1f} s | {locally:.1f} s | {rest / locally:.2f} |",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("corpus", help="a glob, in quotes")
    parser.add_argument("--standalone", action="store_true", help="on a real cluster, not embedded")
    parser.add_argument("--runs", type=int, default=3)
    given = parser.parse_args()
    print("| Engine | Fixed cost | The rest | The rest, locally | Ratio |\n|---|---|---|---|---|")
    for engine in ("flink", "spark"):
        jar = f"{engine}_job_server_jar={ROOT}/job-server/target/{engine}-job-server.jar"
        options = "--runner", f"{engine.title()}Runner", "--beam", jar
        if not given.standalone:
            compare(f"{engine}, embedded", given.corpus, given.runs, *options)
            continue
        with cluster(engine) as master:
            compare(f"{engine}, standalone", given.corpus, given.runs, *options, master)
            if engine == "flink":
                print(f"Flink carried {bytes_through_flink():,} bytes.", flush=True)


if __name__ == "__main__":
    main()
