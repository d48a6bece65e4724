"""What is particular to Flink and to Spark."""

import ipaddress
import os
import re
import socket
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar
from urllib.parse import urlsplit

import requests
from apache_beam.runners.portability.flink_runner import MAGIC_HOST_NAMES, FlinkJarJobServer
from apache_beam.runners.portability.spark_runner import LOCAL_MASTER_PATTERN, SparkJarJobServer

from tokenmill.errors import MissingFileError, TokenmillError
from tokenmill.system.machine import cores

_SECONDS_TO_ANSWER = 10
LIGHT_COMPILER = "-XX:TieredStopAtLevel=1"
"""Java does little in these jobs, and its full compiler would take a core."""
_OPENED = [f"--add-opens=java.base/java.{name}=ALL-UNNAMED" for name in ("lang", "util", "nio")]


class Engine(ABC):
    NAME: ClassVar[str]
    JAR_SERVER: ClassVar[Any]
    """Beam's class that finds the job server's jar, and builds its command line."""
    CANCELLED_TRACE: ClassVar[str]
    """What a job's stack trace holds if the job was cancelled on the cluster."""
    REWRITTEN: ClassVar[tuple[str, ...]] = ()
    """The user's options that `options` takes into account, and that Beam must not see as given."""
    MOST_IDLE_STEPS: ClassVar = 0
    """See `Execution`. Only Spark waits to start a worker's Python until it has a task for it."""

    def __init__(
        self, given: Mapping[str, Any], workers: int | None, abandon: Callable[[str], None]
    ) -> None:
        """`abandon` makes the job server give up the job of that name."""
        self._given, self._workers, self._abandon = given, workers, abandon

    @property
    @abstractmethod
    def is_embedded(self) -> bool: ...

    @abstractmethod
    def options(self, folder: Path, tasks: int) -> dict[str, Any]:
        """Our Beam options for pipelines of up to so many tasks. Fails if no master answers."""

    def launch_arguments(self, jar: Path) -> list[str]:
        """The arguments with which `java` runs the job server in a jar."""
        return ["-jar", str(jar)]

    def launch_variables(self, folder: Path) -> dict[str, str]:
        """The environment variables that the job server needs."""
        return {}

    def trouble(self, job_name: str) -> str:
        """The stack trace of a job that has failed and that the engine is restarting, if any."""
        return ""

    def cancel(self, job_name: str) -> None:
        """End a job. Any thread may call this."""
        self._abandon(job_name)


class Flink(Engine):
    NAME = "flink"
    JAR_SERVER = FlinkJarJobServer
    CANCELLED_TRACE = "JobCancellationException"
    REWRITTEN = ("flink_master", "flink_conf_dir")
    _CONFIG_FILES = ("flink-conf.yaml", "config.yaml")  # Before Flink 1.19, and since.
    _EMBEDDED_VERSION = "1.20"
    _EMBEDDED_CONFIG: ClassVar = {
        "rest.bind-address": "127.0.0.1",
        "rest.bind-port": "0",
        "jobmanager.bind-host": "127.0.0.1",
        "taskmanager.bind-host": "127.0.0.1",
    }
    _CLIENT_CONFIG: ClassVar = {  # The cluster cancels a job whose client has gone silent.
        "client.heartbeat.interval": "5000",
        "client.heartbeat.timeout": "60000",
    }

    @property
    def _master(self) -> str:
        master = str(self._given.get("flink_master", "[local]")).strip()
        return master if master in MAGIC_HOST_NAMES or "://" in master else f"http://{master}"

    @property
    def is_embedded(self) -> bool:
        return self._master in MAGIC_HOST_NAMES

    def options(self, folder: Path, tasks: int) -> dict[str, Any]:
        options: dict[str, Any] = {"job_server_jvm_properties": _OPENED}
        if self.is_embedded:
            self._write_config(folder, self._EMBEDDED_CONFIG, None)
            return options | {
                "flink_master": "[local]",
                "flink_version": self._EMBEDDED_VERSION,
                "flink_conf_dir": str(folder),
                "parallelism": self._workers or cores(),
            }
        try:
            overview = self._ask("GET", "overview")
            slots, version = overview["slots-total"], overview["flink-version"]
        except (requests.RequestException, KeyError, TypeError):
            raise TokenmillError(
                f"No Flink answers at {self._master}; start it, or give its REST address, "
                "as in --beam flink_master=HOST:8081."
            ) from None
        self._write_config(folder, self._CLIENT_CONFIG, os.environ.get("FLINK_CONF_DIR"))
        return (
            options
            | {
                "flink_master": "[auto]",  # The cluster that `launch_arguments` names.
                "flink_version": ".".join(version.split(".")[:2]),
                # A cluster that has no slots may start some on demand.
                "parallelism": self._workers or slots or 1,
            }
        )

    def launch_arguments(self, jar: Path) -> list[str]:
        """For a cluster, this is `flink run`: no other client of Flink sends heartbeats."""
        if self.is_embedded:
            return super().launch_arguments(jar)
        url = urlsplit(self._master)
        return [
            *("-cp", str(jar), "org.apache.flink.client.cli.CliFrontend", "run"),
            "--target=remote",
            "--shutdownOnAttachedExit",
            f"-Drest.address={url.hostname}",
            f"-Drest.port={url.port or socket.getservbyname(url.scheme)}",
            str(jar),
        ]

    def launch_variables(self, folder: Path) -> dict[str, str]:
        return {"FLINK_CONF_DIR": str(folder)}

    def trouble(self, job_name: str) -> str:
        with suppress(requests.RequestException):
            for job in self._live_jobs(job_name):
                history = self._ask("GET", f"jobs/{job}/exceptions")["exceptionHistory"]
                for entry in history["entries"]:
                    return str(entry["stacktrace"])
        return ""

    def cancel(self, job_name: str) -> None:
        """A job on a cluster outlives its job server, so the cluster is told as well."""
        super().cancel(job_name)
        with suppress(requests.RequestException):
            for job in self._live_jobs(job_name):
                self._ask("PATCH", f"jobs/{job}?mode=cancel")

    def _write_config(self, folder: Path, ours: Mapping[str, str], usual: str | None) -> None:
        """Copy the user's Flink configuration, and add those of our settings that it lacks."""
        source = self._given.get("flink_conf_dir", usual)
        paths = [Path(source, name) for name in self._CONFIG_FILES] if source else []
        texts = {path.name: path.read_text() for path in paths if path.exists()}
        if not texts and "flink_conf_dir" in self._given and "job_endpoint" not in self._given:
            raise MissingFileError(f"--beam flink_conf_dir: {source} has no config.yaml.")
        for name, text in (texts or dict.fromkeys(self._CONFIG_FILES, "")).items():
            lines = text.splitlines()
            keys = {line.partition(":")[0].strip() for line in lines}
            lines += [f"{key}: {value}" for key, value in ours.items() if key not in keys]
            (folder / name).write_text("\n".join(lines))

    def _live_jobs(self, name: str) -> list[str]:
        jobs = [] if self.is_embedded else self._ask("GET", "jobs/overview")["jobs"]
        return [job["jid"] for job in jobs if job["name"] == name and job["end-time"] < 0]

    def _ask(self, method: str, path: str) -> Any:
        response = requests.request(method, f"{self._master}/{path}", timeout=_SECONDS_TO_ANSWER)
        response.raise_for_status()
        return response.json()


class Spark(Engine):
    NAME = "spark"
    JAR_SERVER = SparkJarJobServer
    CANCELLED_TRACE = "Master removed our application: KILLED"
    MOST_IDLE_STEPS = 15
    _FEWEST_PARTITIONS, _MOST_PARTITIONS = 16, 10_000

    @property
    def _master(self) -> str:
        return str(self._given.get("spark_master_url", f"local[{self._workers or cores()}]"))

    @property
    def is_embedded(self) -> bool:
        return bool(re.match(LOCAL_MASTER_PATTERN, self._master))

    def options(self, folder: Path, tasks: int) -> dict[str, Any]:
        # A partition costs a fifth of a second, so make one to a core if the cores are known.
        known = self._workers or (cores() if "spark_master_url" not in self._given else None)
        partitions = known or min(max(tasks, self._FEWEST_PARTITIONS), self._MOST_PARTITIONS)
        config: dict[str, object] = {"ui.enabled": "false", "default.parallelism": partitions}
        if self.is_embedded:
            config |= {"driver.host": "127.0.0.1", "driver.bindAddress": "127.0.0.1"}
        else:
            # A master on loopback has its workers on this machine.
            config |= {"driver.host": "127.0.0.1"} if self._is_master_on_loopback() else {}
            config |= {"cores.max": self._workers} if self._workers else {}
            config |= {"executor.extraJavaOptions": LIGHT_COMPILER}
        return {
            "spark_master_url": self._master,
            "parallelism": partitions,
            "job_server_jvm_properties": [f"-Dspark.{key}={v}" for key, v in config.items()],
            # Without this cache, Spark starts Python anew for each task.
            "environment_cache_millis": 5000,
        }

    def _is_master_on_loopback(self) -> bool:
        """Fails if a standalone master does not answer."""
        if not self._master.startswith("spark://"):
            return False
        for master in self._master.removeprefix("spark://").split(","):
            host, _, port = master.rpartition(":")
            with (
                suppress(OSError, ValueError, OverflowError),
                socket.create_connection((host, int(port)), _SECONDS_TO_ANSWER) as connection,
            ):
                return ipaddress.ip_address(connection.getpeername()[0]).is_loopback
        raise TokenmillError(
            f"No Spark master answers at {self._master}; start it, or give its address, "
            "as in --beam spark_master_url=spark://HOST:7077."
        )


ENGINES: dict[str, type[Engine]] = {"FlinkRunner": Flink, "SparkRunner": Spark}
