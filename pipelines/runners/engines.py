"""What is particular to Flink and to Spark."""

import re
import socket
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar

import requests
from apache_beam.runners.portability.flink_runner import MAGIC_HOST_NAMES, FlinkJarJobServer
from apache_beam.runners.portability.spark_runner import LOCAL_MASTER_PATTERN, SparkJarJobServer

from tokenmill.errors import TokenmillError
from tokenmill.system.machine import cores

_SECONDS_TO_ANSWER = 10
_OPENED = [f"--add-opens=java.base/java.{name}=ALL-UNNAMED" for name in ("lang", "util", "nio")]


class Engine(ABC):
    NAME: ClassVar[str]
    JAR_SERVER: ClassVar[Any]
    """Beam's class that finds the job server's jar, and builds its command line."""

    def __init__(self, given: Mapping[str, Any], workers: int | None) -> None:
        self._given, self._workers = given, workers

    @property
    @abstractmethod
    def is_embedded(self) -> bool: ...

    @abstractmethod
    def options(self, folder: Path, tasks: int) -> dict[str, Any]:
        """Our defaults, once its master is seen to answer. Phases have up to so many tasks."""

    def trouble(self, job_name: str) -> str:
        """Why a job that the engine keeps restarting has failed, if it has."""
        return ""

    def cancel(self, job_name: str) -> None:  # noqa: B027
        """End a job that would outlive its job server."""


class Flink(Engine):
    NAME = "flink"
    JAR_SERVER = FlinkJarJobServer
    _EMBEDDED_VERSION = "1.20"
    _EMBEDDED_CONFIG = {  # noqa: RUF012
        "rest.bind-address": "127.0.0.1",
        "rest.bind-port": "0",
        "jobmanager.bind-host": "127.0.0.1",
        "taskmanager.bind-host": "127.0.0.1",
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
            lines = (f"{key}: {value}\n" for key, value in self._EMBEDDED_CONFIG.items())
            (folder / "flink-conf.yaml").write_text("".join(lines))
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
        # A cluster that has no slots may start some on demand.
        return options | {
            "flink_version": ".".join(version.split(".")[:2]),
            "parallelism": self._workers or slots or 1,
        }

    def trouble(self, job_name: str) -> str:
        with suppress(requests.RequestException):
            for job in self._live_jobs(job_name):
                for each in self._ask("GET", f"jobs/{job}/exceptions")["exceptionHistory"][
                    "entries"
                ]:
                    return str(each["stacktrace"])
        return ""

    def cancel(self, job_name: str) -> None:
        """Beam's own cancelling only stops the job server from waiting for the job."""
        with suppress(requests.RequestException):
            for job in self._live_jobs(job_name):
                self._ask("PATCH", f"jobs/{job}?mode=cancel")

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
    _FEWEST_PARTITIONS, _MOST_PARTITIONS = 16, 10_000

    @property
    def _master(self) -> str:
        return str(self._given.get("spark_master_url", f"local[{self._workers or cores()}]"))

    @property
    def is_embedded(self) -> bool:
        return bool(re.match(LOCAL_MASTER_PATTERN, self._master))

    def options(self, folder: Path, tasks: int) -> dict[str, Any]:
        # A partition costs a fifth of a second, so there is one to a core if those are known.
        known = self._workers or (cores() if "spark_master_url" not in self._given else None)
        partitions = known or min(max(tasks, self._FEWEST_PARTITIONS), self._MOST_PARTITIONS)
        config: dict[str, object] = {"ui.enabled": "false", "default.parallelism": partitions}
        if self.is_embedded:
            config |= {"driver.host": "127.0.0.1", "driver.bindAddress": "127.0.0.1"}
        else:
            self._check_reachable()
            config |= {"cores.max": self._workers} if self._workers else {}
        return {
            "spark_master_url": self._master,
            "parallelism": partitions,
            "job_server_jvm_properties": [f"-Dspark.{key}={v}" for key, v in config.items()],
            # Without it, Spark starts Python anew for each task.
            "environment_cache_millis": 5000,
        }

    def _check_reachable(self) -> None:
        if not self._master.startswith("spark://"):
            return
        for master in self._master.removeprefix("spark://").split(","):
            host, _, port = master.rpartition(":")
            with suppress(OSError, ValueError, OverflowError):
                socket.create_connection((host, int(port)), _SECONDS_TO_ANSWER).close()
                return
        raise TokenmillError(
            f"No Spark master answers at {self._master}; start it, or give its address, "
            "as in --beam spark_master_url=spark://HOST:7077."
        )


ENGINES: dict[str, type[Engine]] = {"FlinkRunner": Flink, "SparkRunner": Spark}
