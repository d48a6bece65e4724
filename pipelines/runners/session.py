"""An engine that is ready for pipelines: its job server is up, and its workers are configured."""

import shlex
import sys
import tempfile
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import apache_beam as beam
import grpc
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.portability.api import beam_job_api_pb2, beam_job_api_pb2_grpc
from apache_beam.runners.portability.portable_runner import JobServiceHandle, PortableRunner
from apache_beam.transforms import environments

from tokenmill.errors import TokenmillError
from tokenmill.pipelines.runners.beam_options import (
    check_names,
    check_values,
    engine_options,
    make_options,
)
from tokenmill.pipelines.runners.engines import ENGINES, Engine
from tokenmill.pipelines.runners.job_server import job_server
from tokenmill.pipelines.runners.local import local_pipeline
from tokenmill.settings.options import OPTIONS
from tokenmill.system.machine import cores
from tokenmill.version import OURS_VARIABLE, PYTHON, PYTHON_VARIABLE

CANCELLED = "the job was cancelled"
_SECONDS_TO_ANSWER = 30
_ENVIRONMENT_OPTIONS = {"environment_config", "environment_options", "environment_option"}
_ANY_ENGINE: dict[str, Any] = {
    "expansion_port": -1,  # No such service: every transform is Python.
    "sdk_location": "container",  # Nothing is shipped to the nodes, which have tokenmill.
    "experiments": ["disable_logging_submission_environment"],
    "job_server_timeout": 50,
}


class _Submitter(PortableRunner):  # type: ignore[misc]
    def __init__(self, command: str | None, more_options: dict[str, Any], *, is_ours: bool) -> None:
        super().__init__()
        self._command, self._more_options = command, more_options
        self._variables = {PYTHON_VARIABLE: PYTHON} | ({OURS_VARIABLE: "1"} if is_ours else {})

    def create_job_service_handle(self, service: Any, options: PipelineOptions) -> JobServiceHandle:
        """Beam's own parses the engine's options as flags, and so cannot set one to false."""
        handle = JobServiceHandle(service, options)
        chosen = handle.encode_pipeline_options(options.get_all_options() | self._more_options)
        handle.get_pipeline_options = lambda: chosen
        return handle

    def default_environment(self, options: PipelineOptions) -> environments.Environment:
        """Ours stages nothing. Beam's looks for things to stage, and leaves a folder each time."""
        if not self._command:
            return super().default_environment(options)
        capabilities = environments.python_sdk_capabilities()
        return environments.ProcessEnvironment(
            self._command, env=self._variables, capabilities=capabilities
        )


@dataclass(frozen=True)
class Session:
    engine: Engine
    ours: Mapping[str, Any]
    given: Mapping[str, Any]
    worker_command: str | None

    def pipeline(self, name: str, *, is_ours: bool = True) -> beam.Pipeline:
        named = {**self.ours, "job_name": f"tokenmill-{name}-{uuid.uuid4().hex[:8]}"}
        more = engine_options({**named, **self.given})
        submitter = _Submitter(self.worker_command, more, is_ours=is_ours)
        return beam.Pipeline(submitter, make_options(named, self.given))


@contextmanager
def open_session(
    runner: str,
    given: Mapping[str, Any],
    workers: int | None,
    tasks: int,
    say: Callable[[str], None],
) -> Iterator[Session]:
    check_values(given)
    engine = ENGINES[runner](given, workers)
    with ExitStack() as stack:
        scratch = tempfile.TemporaryDirectory(prefix="tokenmill-", ignore_cleanup_errors=True)
        folder = Path(stack.enter_context(scratch))
        ours = _ANY_ENGINE | engine.options(folder, tasks)
        # On a node, 0 is a Python process for each core but one.
        ours["sdk_worker_parallelism"] = (workers or cores()) if engine.is_embedded else 0
        ours |= {"environment_type": "PROCESS"} if given.keys() & _ENVIRONMENT_OPTIONS else {}
        ours["artifacts_dir"] = str(folder / "artifacts")
        ours["job_server_jvm_properties"] = [
            f"-Djava.io.tmpdir={folder}",
            "-XX:TieredStopAtLevel=1",  # Java does little, and its compiler would take a core.
            *ours["job_server_jvm_properties"],
        ]
        if "job_endpoint" not in given:
            server = job_server(engine, make_options(ours, given), folder, say)
            ours["job_endpoint"] = stack.enter_context(server)
        check_names(given, _options_of(given.get("job_endpoint") or ours["job_endpoint"]))
        yield Session(engine, ours, given, _worker_command(engine, given, folder))


@contextmanager
def open_pipeline(
    runner: str = "DirectRunner", *, workers: int | None = None, **beam_options: Any
) -> Iterator[beam.Pipeline]:
    """A pipeline of one's own, set up as the commands set theirs up. It runs as the block ends."""
    if OPTIONS["runner"].check("runner", runner) not in ENGINES:
        with local_pipeline(workers, **beam_options) as pipeline:
            yield pipeline
        return
    with open_session(runner, beam_options, workers, 0, lambda message: None) as session:
        pipeline = session.pipeline("own", is_ours=False)
        try:
            with pipeline:
                yield pipeline
        except BaseException:
            session.engine.cancel(name_of(pipeline))
            raise


def name_of(pipeline: beam.Pipeline) -> str:
    return str(pipeline.options.get_all_options()["job_name"])


def run_to_the_end(pipeline: beam.Pipeline) -> None:
    """As `wait_until_finish`, whose thread prints a traceback if the job server ends first."""
    try:
        result, errors = pipeline.run(), []
        for message in result._message_stream:
            if message.message_response.importance == beam_job_api_pb2.JobMessage.JOB_MESSAGE_ERROR:
                errors.append(message.message_response.message_text)
        state = result.state
        result._cleanup()
    except grpc.RpcError as error:
        if error.code() != grpc.StatusCode.UNAVAILABLE:
            raise RuntimeError(error.details() or error.code().name) from None
        raise TokenmillError("Beam's job server has died; the same command carries on.") from None
    if state != "DONE":
        cause = errors[-1] if errors else state
        raise RuntimeError(CANCELLED if "JobCancellationException" in cause else cause)


def _worker_command(engine: Engine, given: Mapping[str, Any], folder: Path) -> str | None:
    """How the engine starts Python, unless the user has chosen another of Beam's ways."""
    if "environment_type" in given:
        return None
    if given.keys() & _ENVIRONMENT_OPTIONS:
        command, _, path = str(given.get("environment_options")).partition("=")
        return path if command == "process_command" else None
    if not engine.is_embedded:
        return "tokenmill-worker"
    script = folder / "worker"  # This very Python, whether or not its scripts are on the PATH.
    script.write_text(
        f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -P -m tokenmill.worker "$@"\n'
    )
    script.chmod(0o700)
    return str(script)


def _options_of(endpoint: str) -> list[str]:
    """The names of the options that a job server knows."""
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
