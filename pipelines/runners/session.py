"""An engine that is ready for pipelines: its job server is up, and its workers are configured."""

import shlex
import sys
import tempfile
import threading
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import apache_beam as beam
import grpc
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.portability.api import beam_job_api_pb2
from apache_beam.runners.portability.portable_runner import JobServiceHandle, PortableRunner
from apache_beam.transforms import environments

from tokenmill.errors import TokenmillError
from tokenmill.pipelines.runners.beam_options import (
    check_names,
    check_values,
    engine_options,
    make_options,
)
from tokenmill.pipelines.runners.engines import ENGINES, LIGHT_COMPILER, Engine
from tokenmill.pipelines.runners.job_server import job_server, option_names, request_cancel
from tokenmill.pipelines.runners.local import local_pipeline
from tokenmill.settings.options import OPTIONS
from tokenmill.system.machine import cores
from tokenmill.transforms.tasks import Execution, executions
from tokenmill.version import OURS_VARIABLE, PYTHON, PYTHON_VARIABLE

CANCELLED = "the job was cancelled"
_ENVIRONMENT_OPTIONS = {"environment_config", "environment_options", "environment_option"}
_ANY_ENGINE: dict[str, Any] = {
    "expansion_port": -1,  # No expansion service: every transform is Python.
    "sdk_location": "container",  # Nothing is shipped to the nodes, which have tokenmill.
    "experiments": ["disable_logging_submission_environment"],
    "job_server_timeout": 50,
}


class Session:
    """Makes pipelines for an engine, to be run one at a time.

    Cancelling a job ends our own job server, since nothing less stops an embedded engine or a
    Spark job. The next pipeline starts another server.
    """

    def __init__(
        self,
        runner: str,
        given: Mapping[str, Any],
        workers: int | None,
        tasks: int,
        say: Callable[[str], None],
    ) -> None:
        """`given` is the user's Beam options, and `tasks` the most that a pipeline will have."""
        check_values(given)
        self.engine = ENGINES[runner](given, workers, self._abandon)
        self.cancelled: set[str] = set()
        rewritten = () if "job_endpoint" in given else self.engine.REWRITTEN
        self._given = {name: value for name, value in given.items() if name not in rewritten}
        self._workers, self._tasks, self._say = workers, tasks, say
        self._lock = threading.Lock()
        self._running: ExitStack | None = None
        self._start()

    def pipeline(self, name: str, *, is_ours: bool = True) -> beam.Pipeline:
        with self._lock:
            if not self._running:
                self._start()
        named = {**self._ours, "job_name": f"tokenmill-{name}-{uuid.uuid4().hex[:8]}"}
        more = engine_options(named | self._given)
        submitter = _Submitter(self, self._worker_command, more, is_ours=is_ours)
        pipeline = beam.Pipeline(submitter, make_options(named, self._given))
        others = self._ours["parallelism"] - 1
        executions[pipeline] = Execution(idle_steps=min(others, self.engine.MOST_IDLE_STEPS))
        return pipeline

    def close(self) -> None:
        with self._lock:
            if self._running:
                self._running.close()
            self._running = None

    def _start(self) -> None:
        engine, given = self.engine, self._given
        with ExitStack() as stack:
            scratch = tempfile.TemporaryDirectory(prefix="tokenmill-", ignore_cleanup_errors=True)
            folder = Path(stack.enter_context(scratch))
            ours = _ANY_ENGINE | engine.options(folder, self._tasks)
            # On a node, 0 means a Python process for each core but one.
            ours["sdk_worker_parallelism"] = (self._workers or cores()) if engine.is_embedded else 0
            ours |= {"environment_type": "PROCESS"} if given.keys() & _ENVIRONMENT_OPTIONS else {}
            ours["artifacts_dir"] = str(folder / "artifacts")
            ours["job_server_jvm_properties"] = [
                f"-Djava.io.tmpdir={folder}",
                LIGHT_COMPILER,
                *ours["job_server_jvm_properties"],
            ]
            if "job_endpoint" not in given:
                server = job_server(engine, make_options(ours, given), folder, self._say)
                ours["job_endpoint"] = stack.enter_context(server)
            check_names(given, option_names(given.get("job_endpoint") or ours["job_endpoint"]))
            self._ours, self._worker_command = ours, _worker_command(engine, given, folder)
            self._running = stack.pop_all()

    def _abandon(self, job_name: str) -> None:
        self.cancelled.add(job_name)
        if endpoint := self._given.get("job_endpoint"):
            request_cancel(endpoint, job_name)
        else:
            self.close()


class _Submitter(PortableRunner):  # type: ignore[misc]
    def __init__(
        self, session: Session, command: str | None, more_options: dict[str, Any], *, is_ours: bool
    ) -> None:
        super().__init__()
        self.session, self._command, self._more_options = session, command, more_options
        self._variables = {PYTHON_VARIABLE: PYTHON} | ({OURS_VARIABLE: "1"} if is_ours else {})

    def create_job_service_handle(self, service: Any, options: PipelineOptions) -> JobServiceHandle:
        """Beam's handle parses the engine's options as flags, and so cannot set one to false."""
        handle = JobServiceHandle(service, options)
        chosen = handle.encode_pipeline_options(options.get_all_options() | self._more_options)
        handle.get_pipeline_options = lambda: chosen
        return handle

    def default_environment(self, options: PipelineOptions) -> environments.Environment:
        """An environment that stages nothing. Beam's default leaves a staging folder each time."""
        if not self._command:
            return super().default_environment(options)
        capabilities = environments.python_sdk_capabilities()
        return environments.ProcessEnvironment(
            self._command, env=self._variables, capabilities=capabilities
        )


@contextmanager
def open_pipeline(
    runner: str = "DirectRunner", *, workers: int | None = None, **beam_options: Any
) -> Iterator[beam.Pipeline]:
    """A pipeline for your own steps, set up as for the commands. It runs when the block ends."""
    if OPTIONS["runner"].check("runner", runner) not in ENGINES:
        with local_pipeline(workers, **beam_options) as pipeline:
            yield pipeline
        return
    with closing(Session(runner, beam_options, workers, 0, lambda message: None)) as session:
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
    """Run a session's pipeline. A failure is a RuntimeError with the engine's trace, or CANCELLED.

    This replaces `wait_until_finish`, whose thread prints a traceback if the job server ends first.
    """
    session, name = pipeline.runner.session, name_of(pipeline)
    try:
        if name in session.cancelled:
            raise RuntimeError(CANCELLED)
        if not (cause := _failure_of(pipeline.run())):
            return
    except (grpc.RpcError, grpc.FutureTimeoutError) as error:
        if name in session.cancelled:
            raise RuntimeError(CANCELLED) from None
        if isinstance(error, grpc.RpcError) and error.code() != grpc.StatusCode.UNAVAILABLE:
            raise RuntimeError(error.details() or error.code().name) from None
        raise TokenmillError("Beam's job server has died; the same command carries on.") from None
    is_cancelled = cause == "CANCELLED" or session.engine.CANCELLED_TRACE in cause
    raise RuntimeError(CANCELLED if is_cancelled or name in session.cancelled else cause)


def _failure_of(result: Any) -> str:
    """Wait for a job to end. If it did not succeed, return its last error, or else its state."""
    errors = [
        message.message_response.message_text
        for message in result._message_stream
        if message.message_response.importance == beam_job_api_pb2.JobMessage.JOB_MESSAGE_ERROR
    ]
    state = result.state
    result._cleanup()
    return "" if state == "DONE" else str([state, *errors][-1])


def _worker_command(engine: Engine, given: Mapping[str, Any], folder: Path) -> str | None:
    """The command that starts a Python worker, or None if the user has chosen an environment."""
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
