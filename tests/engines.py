"""Flink and Spark, embedded and as real clusters, for the tests in clusters/."""

import json
import os
import shlex
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from helpers import ROOT, command

SCRIPT = [sys.executable, ROOT / "scripts/cluster.py"]
WORKER = Path(sys.executable).with_name("tokenmill-worker")


class Engine:
    """An embedded engine, until `cluster` starts a real one."""

    def __init__(self, name):
        self.name, self.runner, self.folder = name, f"{name.title()}Runner", None
        self.beam = [f"{name}_job_server_jar={ROOT}/job-server/target/{name}-job-server.jar"]

    @contextmanager
    def cluster(self, folder, *options):
        """Its nodes have no tokenmill on their PATH but what `install` puts there."""
        self.folder = folder
        (folder / "bin").mkdir(parents=True)
        self.install()
        path = [p for p in os.get_exec_path() if not Path(p, WORKER.name).exists()]
        environment = os.environ | {"PATH": os.pathsep.join([f"{folder}/bin", *path])}
        start = [*SCRIPT, "start", self.name, folder, *options]
        self.beam.append(subprocess.check_output(start, env=environment, text=True).strip())
        pids = json.loads((folder / "pids.json").read_text())
        self.nodes = [psutil.Process(pid) for name, pid in pids.items() if name != "master"]
        try:
            yield self
        finally:
            subprocess.run([*SCRIPT, "stop", folder], check=True)

    def install(self, before=""):
        script = self.folder / "bin" / WORKER.name
        script.write_text(f'#!/bin/sh\nexec {before} {shlex.quote(str(WORKER))} "$@"\n')
        script.chmod(0o755)

    def start(self, *arguments, **options):
        flags = ["--runner", self.runner, "--workers", 2, "--json", "--beam", *self.beam]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return psutil.Popen(command(arguments[0], *flags, *arguments[1:]), **pipes, **options)

    def run(self, *arguments):
        """The summary of a job that succeeds."""
        return summary_of(self.start(*arguments))

    def error(self, *arguments, **options):
        """The one line of a job that fails."""
        job = self.start(*arguments, "--quiet", **options)
        _, errors = job.communicate(timeout=180)
        assert (job.returncode > 0, errors.count("\n")) == (True, 1), errors
        return errors

    def python_workers(self):
        found = []
        for node in self.nodes:
            with suppress(psutil.Error):
                found += [p for p in node.children(recursive=True) if "--id=" in str(p.cmdline())]
        return found


def summary_of(job):
    summary, errors = job.communicate(timeout=600)
    assert job.returncode == 0, errors
    return json.loads(summary)


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def wait_for_phase(job, phase, output):
    """Until one of its tasks is under way."""
    for line in job.stderr:
        if line.startswith(f"{phase}: started"):
            return wait_for(lambda: list(output.glob(".tokenmill/work/signals/*/progress/*")))
    raise AssertionError(f"The job ended before {phase}.")


def are_gone(processes):
    def is_gone(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return all(map(is_gone, processes))
