"""Start or stop a real Flink or Spark cluster on this machine: a master, and workers of one core.

    python scripts/cluster.py install flink
    python scripts/cluster.py start flink DIR      prints the --beam option that reaches it
    python scripts/cluster.py stop DIR

DIR takes the logs and the process ids. The cluster listens on loopback only. Its workers find
`tokenmill-worker` on the PATH.
"""

import argparse
import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
import urllib.request
from contextlib import suppress
from pathlib import Path

import platformdirs

ENGINES = Path(
    os.environ.get("TOKENMILL_ENGINES") or platformdirs.user_cache_dir("tokenmill-engines")
)
PACKAGES = {
    "flink": ["apache-flink==1.20.5", "apache-flink-libraries==1.20.5"],
    "spark": ["pyspark==3.5.10"],
}
OPTIONS = {
    "flink": "flink_master=127.0.0.1:8081",
    "spark": "spark_master_url=spark://127.0.0.1:7077",
}
FLINK_CONFIG = {
    "jobmanager.rpc.address": "127.0.0.1",
    "jobmanager.bind-host": "127.0.0.1",
    "jobmanager.memory.process.size": "1600m",
    "taskmanager.host": "127.0.0.1",
    "taskmanager.bind-host": "127.0.0.1",
    "taskmanager.memory.process.size": "1728m",
    "taskmanager.memory.jvm-metaspace.size": "512m",
    "taskmanager.numberOfTaskSlots": 1,
    "rest.address": "127.0.0.1",
    "rest.bind-address": "127.0.0.1",
    "rest.server.max-content-length": 1 << 30,
    "restart-strategy.type": "fixed-delay",
    "restart-strategy.fixed-delay.attempts": 3,
    "heartbeat.interval": "2s",
    "$internal.dispatcher.client-aliveness-check.interval": "1s",  # The default is a minute.
    "env.java.opts.all": " ".join(
        f"--add-opens=java.base/java.{name}=ALL-UNNAMED" for name in ("lang", "util", "nio", "time")
    ),
}
SECONDS_TO_START = 90


def install(engine):
    """Install the engine's distribution from its Python package, and return its home folder."""
    home = ENGINES / engine / f"py{engine}"
    if not (ENGINES / engine / "installed").exists():
        pip = ["uv", "pip"] if shutil.which("uv") else [sys.executable, "-m", "pip"]
        target = ["--quiet", "--no-deps", "--upgrade", "--target", ENGINES / engine]
        subprocess.run([*pip, "install", *target, *PACKAGES[engine]], check=True)
        (ENGINES / engine / "installed").touch()
    return home


def flink(home, folder):
    """The master's command, a worker's, and their environment."""
    config = FLINK_CONFIG | {"io.tmp.dirs": folder, "web.tmpdir": folder}
    (folder / "flink-conf.yaml").write_text("".join(f"{k}: {v}\n" for k, v in config.items()))
    shutil.copy(home / "conf/log4j-console.properties", folder)
    master, worker = ([home / f"bin/{n}manager.sh", "start-foreground"] for n in ("job", "task"))
    return master, worker, {f"FLINK_{name}_DIR": str(folder) for name in ("CONF", "LOG", "PID")}


def spark(home, folder):
    start = [home / "bin/spark-class"]
    master = [*start, "org.apache.spark.deploy.master.Master", "--host", "127.0.0.1"]
    worker = [*start, "org.apache.spark.deploy.worker.Worker", "--cores", 1, "--work-dir"]
    worker += [f"{folder}/worker-{{}}", OPTIONS["spark"].partition("=")[2]]
    return (
        master,
        worker,
        {"SPARK_HOME": str(home), "SPARK_LOCAL_IP": "127.0.0.1", "SPARK_LOCAL_DIRS": str(folder)},
    )


def live_workers(engine):
    url, key = {
        "flink": ("http://127.0.0.1:8081/overview", "taskmanagers"),
        "spark": ("http://127.0.0.1:8080/json/", "aliveworkers"),
    }[engine]
    try:
        with urllib.request.urlopen(url, timeout=5) as answer:
            return json.load(answer)[key]
    except (OSError, ValueError, KeyError):
        return None


def start(engine, folder, workers, wrapper):
    if live_workers(engine) is not None:
        sys.exit(f"A {engine} cluster is running already.")
    folder.mkdir(parents=True, exist_ok=True)
    master, worker, environment = {"flink": flink, "spark": spark}[engine](install(engine), folder)
    commands = {"master": master}
    for number in range(workers):
        commands[f"worker-{number}"] = [
            *wrapper,
            *(str(a).replace("{}", str(number)) for a in worker),
        ]
    processes = {}
    for name, command in commands.items():
        with (folder / f"{name}.log").open("wb") as log:
            processes[name] = subprocess.Popen(
                list(map(str, command)),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=os.environ | environment,
                start_new_session=True,
            )
    (folder / "pids.json").write_text(json.dumps({n: each.pid for n, each in processes.items()}))
    deadline = time.monotonic() + SECONDS_TO_START
    while live_workers(engine) != workers:
        if time.monotonic() > deadline or any(p.poll() is not None for p in processes.values()):
            stop(folder)
            sys.exit(f"The cluster did not start; its logs are in {folder}.")
        time.sleep(0.3)
    print(OPTIONS[engine])


def stop(folder):
    for pid in json.loads((folder / "pids.json").read_text()).values():
        with suppress(ProcessLookupError):
            os.killpg(pid, signal.SIGKILL)
    (folder / "pids.json").unlink()


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    commands = parser.add_subparsers(dest="command", required=True)
    installing, starting, stopping = map(commands.add_parser, ("install", "start", "stop"))
    for each in (installing, starting):
        each.add_argument("engine", choices=PACKAGES)
    for each in (starting, stopping):
        each.add_argument("folder", type=lambda name: Path(name).absolute())
    starting.add_argument("--workers", type=int, default=2)
    starting.add_argument(
        "--wrapper", type=shlex.split, default=[], help="goes before each worker's command"
    )
    given = parser.parse_args()
    if given.command == "install":
        install(given.engine)
    elif given.command == "start":
        start(given.engine, given.folder, given.workers, given.wrapper)
    else:
        stop(given.folder)


if __name__ == "__main__":
    main()
