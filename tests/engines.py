"""Flink and Spark, embedded and as real clusters, for the tests in clusters/."""

import json
import os
import shlex
import subprocess
import sys
import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import apache_beam as beam
import psutil
from helpers import ROOT, command

from tokenmill.pipelines.runners.session import Session, name_of, run_to_the_end

SCRIPT = [sys.executable, ROOT / "scripts/cluster.py"]
WORKER = Path(sys.executable).with_name("tokenmill-worker")


class Engine:
    """An embedded engine, until `cluster` starts a real one."""

    def __init__(self, name):
        self.name, self.runner, self.folder = name, f"{name.title()}Runner", None
        self.jar = f"{ROOT}/job-server/target/{name}-job-server.jar"
        self.beam = [f"{name}_job_server_jar={self.jar}"]

    @contextmanager
    def cluster(self, folder, *options):
        """Start a cluster. The only tokenmill on its nodes' PATH is what `install` puts there."""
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

    def session(self, **options):
        given = dict(option.split("=", 1) for option in self.beam) | options
        return closing(Session(self.runner, given, 2, 2, print))

    def python_workers(self):
        found = []
        for node in self.nodes:
            with suppress(psutil.Error):
                found += filter(is_python_worker, node.children(recursive=True))
        return found


def is_python_worker(process):
    with suppress(psutil.Error):  # One that was killed must not hide the others.
        return "--id=" in str(process.cmdline())
    return False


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
    """Wait until a task of the phase is under way."""

    def reports():
        return set(output.glob(".tokenmill/work/signals/*/progress/*"))

    for line in job.stderr:
        if line.startswith(f"{phase}: started"):
            of_earlier_phases = reports()
            return wait_for(lambda old=of_earlier_phases: reports() - old)
    raise AssertionError(f"The job ended before {phase}.")


@contextmanager
def endless_job(session, marker):
    """Yields the name and the future of a job whose one task has begun, and does not end."""
    pipeline = session.pipeline("endless")
    pipeline | beam.Impulse() | beam.Map(lambda _: marker.touch() or time.sleep(3600))
    with ThreadPoolExecutor() as threads:
        job = threads.submit(run_to_the_end, pipeline)
        try:
            wait_for(lambda: marker.exists() or (job.done() and job.result()))
            yield name_of(pipeline), job
        finally:
            if not job.done():
                session.engine.cancel(name_of(pipeline))


@contextmanager
def listeners():
    """Yields a dict that collects each address on which this network listens, with its ports."""
    found, is_over = defaultdict(set), threading.Event()

    def collect():
        while not is_over.wait(0.25):
            for each in psutil.net_connections("tcp"):
                if each.status == psutil.CONN_LISTEN:
                    found[each.laddr.ip.removeprefix("::ffff:")].add(each.laddr.port)

    with ThreadPoolExecutor() as threads:
        collecting = threads.submit(collect)
        try:
            yield found
        finally:
            is_over.set()
        collecting.result()


def are_gone(processes):
    def is_gone(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return all(map(is_gone, processes))
