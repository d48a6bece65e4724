"""Running tasks in a pipeline.

On a cluster the engine shares the tasks among its workers. Beam's local runner deals elements out
before it starts, and takes a tenth of a second to set up each of its workers. So a local pipeline
has one Beam worker, whose threads take tasks from a queue as they come free.
"""

import pickle
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import Any, NamedTuple, Self
from weakref import WeakKeyDictionary

import apache_beam as beam
from apache_beam.transforms.window import GlobalWindows

from tokenmill.storage import store_of
from tokenmill.transforms.base import Folder, PCollection
from tokenmill.work.monitor import Monitor, StoppedError
from tokenmill.work.task import Advance, Task, result_type
from tokenmill.work.turns import Turns

METRICS_NAMESPACE = "tokenmill"


class Execution(NamedTuple):
    """How a pipeline runs its tasks. The default suits any runner."""

    threads: int | None = None
    monitor: Monitor | None = None
    idle_steps: int = 0
    """Empty steps beside the first, so that other workers start Python while that one does."""


executions: WeakKeyDictionary[beam.Pipeline, Execution] = WeakKeyDictionary()


def execution_of(elements: PCollection) -> Execution:
    return executions.get(elements.pipeline, Execution())


class Outcome(NamedTuple):
    outputs: list[Any]
    metrics: Mapping[str, int]


class OnWorkers(beam.PTransform):  # type: ignore[misc]
    """Calls `action(element, advance, *side_inputs)` on all the workers, and gives its outputs."""

    def __init__(self, action: Callable[..., Outcome], kind: Any, *side_inputs: Any) -> None:
        super().__init__()
        self._action, self._kind, self._side_inputs = action, kind, side_inputs

    def expand(self, elements: PCollection) -> PCollection:
        threads, monitor, _ = execution_of(elements)
        step = beam.ParDo(_Pool(self._action, threads or 1, monitor), *self._side_inputs)
        return elements | "Run" >> step.with_output_types(self._kind)


class RunTasks(OnWorkers):
    """Tasks of one kind in, their results out. A task's error fails the pipeline.

    With `work`, each task leaves a receipt there, and is skipped while that receipt is valid.
    """

    def __init__(self, kind: type[Task[Any]], work: Folder | None = None) -> None:
        where = None if work is None else store_of(work)

        def perform(task: Task[Any], advance: Advance) -> Outcome:
            result = task.perform(where, advance) if where else task.run(advance)
            return Outcome([result], task.metrics(result))

        super().__init__(perform, result_type(kind))
        self.label = kind.__name__


class Deal(beam.PTransform):  # type: ignore[misc]
    """Makes elements of one kind on one worker, and shares them among all the workers.

    They are what `make(*arguments)` gives. The arguments may be Beam's side inputs.
    """

    def __init__(self, kind: Any, make: Callable[..., Iterable[Any]], *arguments: Any) -> None:
        super().__init__(f"Deal{getattr(kind, '__name__', '')}")
        self._kind, self._make, self._arguments = kind, make, arguments

    @classmethod
    def of(cls, kind: Any, elements: Iterable[Any]) -> Self:
        """Deal these elements. `beam.Create` would copy them many times over, through bzip2."""
        packed = zlib.compress(pickle.dumps(list(elements)), 1)
        return cls(kind, lambda: pickle.loads(zlib.decompress(packed)))

    def expand(self, pipeline: PCollection) -> PCollection:
        make, kind, execution = self._make, self._kind, execution_of(pipeline)
        step = beam.FlatMap(lambda _, *arguments: make(*arguments), *self._arguments)
        elements = pipeline | beam.Impulse() | "Make" >> step.with_output_types(kind)
        if execution.threads:
            return elements
        idle = [
            pipeline | f"Idle{n}" >> (beam.Impulse() | beam.FlatMap(_none).with_output_types(kind))
            for n in range(0 if self._arguments else execution.idle_steps)
        ]
        return ([elements, *idle] | beam.Flatten() if idle else elements) | beam.Reshuffle()


def _none(_: bytes) -> list[Any]:
    return []


class _Pool(beam.DoFn):  # type: ignore[misc]
    def __init__(
        self, action: Callable[..., Outcome], threads: int, monitor: Monitor | None
    ) -> None:
        super().__init__()
        self._action, self._threads, self._monitor = action, threads, monitor

    def setup(self) -> None:
        self._pool, self._turns = ThreadPoolExecutor(self._threads, "tokenmill"), Turns()

    def start_bundle(self) -> None:
        self._pending: set[Future[Outcome]] = set()
        self._failures: list[BaseException] = []

    def process(self, element: Any, *side_inputs: Any) -> Iterator[Any]:
        self._pending.add(self._pool.submit(self._call, element, *side_inputs))
        yield from self._finished(leaving=self._threads)  # One more than can run waits its turn.

    def finish_bundle(self) -> Iterator[Any]:
        yield from map(GlobalWindows.windowed_value, self._finished(leaving=0))

    def teardown(self) -> None:
        self._pool.shutdown(wait=False)

    def _finished(self, leaving: int) -> Iterator[Any]:
        while len(self._pending) > leaving:
            done, self._pending = wait(self._pending, return_when=FIRST_COMPLETED)
            if self._failures:
                raise self._failures[0]
            for outputs, metrics in (future.result() for future in done):
                for name, amount in metrics.items():  # Beam counts only on its own thread.
                    beam.metrics.Metrics.counter(METRICS_NAMESPACE, name).inc(amount)
                yield from outputs

    def _call(self, element: object, *side_inputs: object) -> Outcome:
        failures, monitor = self._failures, self._monitor

        def advance(amount: int) -> None:
            self._turns.give_way()
            if failures:
                raise StoppedError
            if monitor:
                monitor.advance(amount)

        try:
            with self._turns:
                advance(0)
                return self._action(element, advance, *side_inputs)
        except BaseException as error:
            if monitor and not isinstance(error, StoppedError):
                monitor.fail(error)
            failures.append(error)
            raise
