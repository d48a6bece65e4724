"""Beam's Java job server, which turns pipelines into an engine's jobs."""

import shutil
import socket
import subprocess
import time
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from apache_beam.options.pipeline_options import JobServerOptions, PipelineOptions

from tokenmill.errors import MissingFileError, TokenmillError
from tokenmill.pipelines.runners.engines import Engine
from tokenmill.system.tether import tethered

_SECONDS_TO_START = 45
_SECONDS_OF_SILENCE = 20


@contextmanager
def job_server(
    engine: Engine, options: PipelineOptions, folder: Path, say: Callable[[str], None]
) -> Iterator[str]:
    """Run one, with its files in the folder. Yields its endpoint."""
    java = options.view_as(JobServerOptions).job_server_java_launcher
    if not shutil.which(java):
        raise TokenmillError(
            f"{engine.NAME.title()} needs Java, and there is no `{java}` here; install Java 17, "
            "or name it with --beam job_server_java_launcher=PATH."
        )
    server = engine.JAR_SERVER(options)
    _fetch_jar(server, engine, options, say)
    command, endpoint = server.subprocess_cmd_and_endpoint()
    with (
        (log := folder / "job-server.log").open("wb") as file,
        tethered(list(map(str, command)), folder, stdout=file, stderr=subprocess.STDOUT) as process,
    ):
        deadline = time.monotonic() + _SECONDS_TO_START
        while not _is_listening(int(endpoint.rpartition(":")[2])):
            if process.poll() is not None or time.monotonic() > deadline:
                lines = ["it said nothing", *log.read_text(errors="replace").splitlines()]
                cause = [line for line in lines if line[:1].strip()][-1]
                raise TokenmillError(
                    f"Beam's job server did not start: {cause}. "
                    f"Check that this is Java 17, and that the jar is for {engine.NAME.title()}."
                )
            time.sleep(0.05)
        yield endpoint


def _fetch_jar(
    server: Any, engine: Engine, options: PipelineOptions, say: Callable[[str], None]
) -> None:
    """Into Beam's cache, if it is a URL."""
    remedy = f"build one in job-server/, and name it with --beam {engine.NAME}_job_server_jar=PATH"
    usual_timeout = socket.getdefaulttimeout()
    socket.setdefaulttimeout(_SECONDS_OF_SILENCE)  # Beam's download has none of its own.
    jar = options.get_all_options()[f"{engine.NAME}_job_server_jar"]
    try:
        jar = server.path_to_jar()
        if urlsplit(jar).scheme:
            say(f"Fetching {jar.rpartition('/')[2]}, unless Beam has it already.")
        path = server.local_jar(jar, options.view_as(JobServerOptions).jar_cache_dir)
    except (ValueError, RuntimeError, OSError):
        cause = "could not be fetched" if urlsplit(jar or "").scheme else "is not there"
        raise MissingFileError(f"The job server {jar} {cause}; {remedy}.") from None
    finally:
        socket.setdefaulttimeout(usual_timeout)
    if not zipfile.is_zipfile(path):
        raise TokenmillError(f"{path} is not a jar; {remedy}.")


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
