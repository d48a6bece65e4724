"""Beam's Java job server, which turns pipelines into an engine's jobs."""

import os
import shutil
import socket
import subprocess
import time
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import grpc
import platformdirs
from apache_beam.options.pipeline_options import JobServerOptions, PipelineOptions
from apache_beam.portability.api import beam_job_api_pb2, beam_job_api_pb2_grpc

from tokenmill.errors import MissingFileError, TokenmillError
from tokenmill.pipelines.runners.engines import Engine
from tokenmill.pipelines.runners.loopback import loopback_jar
from tokenmill.system.tether import tethered

_SECONDS_TO_ANSWER = 30
_SECONDS_TO_START = 45
_SECONDS_OF_SILENCE = 20


@contextmanager
def job_server(
    engine: Engine, options: PipelineOptions, folder: Path, say: Callable[[str], None]
) -> Iterator[str]:
    """Run a job server on loopback, with its files in `folder`. Yields its endpoint."""
    java = options.view_as(JobServerOptions).job_server_java_launcher
    if not shutil.which(java):
        raise TokenmillError(
            f"{engine.NAME.title()} needs Java, and there is no `{java}` here; install Java 17, "
            "or name it with --beam job_server_java_launcher=PATH."
        )
    server = engine.JAR_SERVER(options)
    jar = _on_loopback(_fetch_jar(server, engine, options, say), engine, folder)
    command, endpoint = server.subprocess_cmd_and_endpoint()
    at = command.index("-jar")
    command[at : at + 2] = engine.launch_arguments(jar)
    with (
        (log := folder / "job-server.log").open("wb") as file,
        tethered(
            list(map(str, command)),
            folder,
            stdout=file,
            stderr=subprocess.STDOUT,
            env=os.environ | engine.launch_variables(folder),
        ) as process,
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


def option_names(endpoint: str) -> list[str]:
    """The names of the pipeline options that a job server knows."""
    with grpc.insecure_channel(endpoint) as channel:
        try:
            answer = beam_job_api_pb2_grpc.JobServiceStub(channel).DescribePipelineOptions(
                beam_job_api_pb2.DescribePipelineOptionsRequest(), timeout=_SECONDS_TO_ANSWER
            )
        except grpc.RpcError:
            raise TokenmillError(
                f"No job server answers at {endpoint}; check --beam job_endpoint, or leave it out."
            ) from None
    return [option.name for option in answer.options]


def request_cancel(endpoint: str, job_name: str) -> None:
    """Ask a job server to cancel a job. A server that does not answer is left alone."""
    with grpc.insecure_channel(endpoint) as channel, suppress(grpc.RpcError):
        service = beam_job_api_pb2_grpc.JobServiceStub(channel)
        jobs = service.GetJobs(beam_job_api_pb2.GetJobsRequest(), timeout=_SECONDS_TO_ANSWER)
        for job in jobs.job_info:
            if job.job_name == job_name:
                request = beam_job_api_pb2.CancelJobRequest(job_id=job.job_id)
                service.Cancel(request, timeout=_SECONDS_TO_ANSWER)


def _fetch_jar(
    server: Any, engine: Engine, options: PipelineOptions, say: Callable[[str], None]
) -> Path:
    """The jar's path. A URL is downloaded into Beam's cache."""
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
        raise MissingFileError(f"The job server {jar} {cause}; {_remedy(engine)}.") from None
    finally:
        socket.setdefaulttimeout(usual_timeout)
    if not zipfile.is_zipfile(path):
        raise TokenmillError(f"{path} is not a jar; {_remedy(engine)}.")
    return Path(path)


def _on_loopback(jar: Path, engine: Engine, folder: Path) -> Path:
    """The copy of the jar that is run: in the user's cache, or else in `folder`."""
    try:
        with suppress(OSError):
            cache = platformdirs.user_cache_path("tokenmill") / "job-servers"
            cache.mkdir(parents=True, exist_ok=True)
            return loopback_jar(jar, cache)
        return loopback_jar(jar, folder)
    except (KeyError, ValueError):
        raise TokenmillError(
            f"{jar} is not a job server that tokenmill can keep on loopback; {_remedy(engine)}."
        ) from None


def _remedy(engine: Engine) -> str:
    return f"build one in job-server/, and name it with --beam {engine.NAME}_job_server_jar=PATH"


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
