"""Runs pure tasks inline, on threads made for the call, or on the user's executor.

Callers cut their work into tasks by the problem's size alone and combine the results in task
order, so that every choice of `workers` gives the same bits. No thread outlives a call, which is
what makes fork safe.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, nullcontext
from copy import deepcopy
from itertools import count as count_from
from itertools import starmap
from typing import Any, NotRequired, TypeAlias, TypedDict, TypeVar, Unpack

import numpy as np

from kernsens._base.blas import serial_blas
from kernsens._base.platform import memory_limit, usable_cores
from kernsens._base.progress import whole_call
from kernsens._base.types import Floats, Progress, Workers
from kernsens._base.validate import integer

T = TypeVar("T")
Tasks: TypeAlias = Iterable[tuple[Any, ...]]  # the arguments of each

_INLINE_SECONDS = 1e-3  # below this, starting threads costs more than they save
_EXECUTOR_WINDOW = 256  # tasks in flight on an executor, whose size we can't ask
_thread = threading.local()


def spans(total: int, size: int) -> list[slice]:
    """Consecutive slices of `size` items that cover range(total)."""
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]


def checkpoint() -> None:
    """Called between the steps of a long task: abandons it if the caller has stopped."""
    stopped = getattr(_thread, "stopped", None)
    if stopped is not None and stopped.is_set():
        raise CancelledError


class Effort(TypedDict):
    """What the scheduler is told of some tasks."""

    label: str  # for the progress bar
    seconds: float  # a rough estimate of them all, on one core
    blas: NotRequired[bool]  # whether they call BLAS, which is then held to one thread
    task_bytes: NotRequired[int]  # that each may need; as many run at once as fit in half of memory


class Scheduler:
    """The `workers` and `progress` arguments of one call."""

    def __init__(self, workers: Workers = 1, progress: Progress = False) -> None:
        if not (progress is None or isinstance(progress, bool) or callable(progress)):
            raise TypeError(f"progress must be True, False, None or a function; got {progress!r}")
        self._progress = progress
        self._workers: int | Executor
        if isinstance(workers, Executor):
            self._workers = workers
        elif workers is None or workers == -1:
            self._workers = usable_cores()
        else:
            self._workers = integer("workers", workers)

    def for_later(self) -> "Scheduler":
        """For work that is put off until after the call, when an executor may be shut down."""
        own = None if isinstance(self._workers, Executor) else self._workers
        return Scheduler(own, self._progress)

    def with_progress(self, progress: Progress) -> "Scheduler":
        return Scheduler(self._workers, progress)

    @property
    def arguments(self) -> dict[str, Any]:
        """To pass on to a public function."""
        return {"workers": self._workers, "progress": self._progress}

    def __getstate__(self) -> dict[str, Any]:
        """A function that reports progress stays with its process."""
        return vars(self) | {"_progress": False if callable(self._progress) else self._progress}

    def expect(self, seconds: float, advice: str = "") -> None:
        """Announces work of so many seconds on one core, before the stages that will do it."""
        if self is not SERIAL:
            with whole_call() as call:
                call.expect(seconds / self.width, advice)

    @property
    def width(self) -> int:
        """How many tasks run at once; a guess, for an executor."""
        return usable_cores() if isinstance(self._workers, Executor) else self._workers

    @contextmanager
    def stage(
        self, label: str, count: int, seconds: float, width: int | None = None
    ) -> Iterator[Callable[[int], object]]:
        """Yields what to call with the number of finished tasks, of `count`."""
        if self is SERIAL:  # which is part of a task, and may be on any thread or machine
            yield lambda done: None
            return
        seconds /= min(width or self.width, max(count, 1))
        with whole_call() as call, call.stage(self._progress, label, count, seconds) as report:
            yield report

    @contextmanager
    def steps(self, label: str, expected: int, seconds: float) -> Iterator[Callable[[], object]]:
        """For serial work: yields what to call after each of about so many steps."""
        done = count_from(1)
        with self.stage(label, expected, seconds) as report:
            yield lambda: report(min(next(done), expected - 1))
            report(expected)

    def map(
        self, function: Callable[..., T], tasks: Tasks, *, count: int, **effort: Unpack[Effort]
    ) -> list[T]:
        """[function(*task) for task in tasks]."""
        results: list[T] = []
        self.each(function, tasks, results.append, count=count, **effort)
        return results

    def fill(
        self,
        out: Floats,
        function: Callable[..., object],
        strips: list[slice],
        task: Callable[[slice], tuple[Any, ...]],
        **effort: Unpack[Effort],
    ) -> None:
        """Call function(out[strip], *task(strip)) for each strip of rows.

        An executor may not share our memory, so it fills blank strips and sends them back.
        """
        count, places = len(strips), (out[strip] for strip in strips)
        if isinstance(self._workers, Executor):
            blanks = ((function, out[strip].shape, *task(strip)) for strip in strips)
            self.each(_filled, blanks, lambda x: np.copyto(next(places), x), count=count, **effort)
        else:
            self.map(function, ((out[s], *task(s)) for s in strips), count=count, **effort)

    def each(
        self,
        function: Callable[..., T],
        tasks: Tasks,
        collect: Callable[[T], object],
        *,
        count: int,
        **effort: Unpack[Effort],
    ) -> None:
        """Pass function(*task) to `collect`, in task order and on the calling thread.

        The `count` tasks are drawn lazily, so few of them and of their results exist at once.
        """
        blas, task_bytes = effort.get("blas", False), effort.get("task_bytes")
        with ExitStack() as stack:
            report = stack.enter_context(self.stage(effort["label"], count, effort["seconds"]))
            stack.enter_context(serial_blas() if blas else nullcontext())
            results: Iterator[T]
            calls = ((function, blas, *task) for task in tasks)
            if isinstance(self._workers, Executor):
                shipped = _in_order(self._workers, _unpack, calls, _EXECUTOR_WINDOW, stack)
                results = map(deepcopy, shipped)
            elif min(self._workers, count) <= 1 or effort["seconds"] < _INLINE_SECONDS:
                results = starmap(function, tasks)
            else:
                fitting = memory_limit() // (2 * task_bytes) if task_bytes else count
                threads = min(self._workers, count, max(fitting, 1))
                results = _in_order(_pool(threads, stack), _run, calls, 2 * threads, stack)
            for done, result in enumerate(results, 1):
                collect(result)
                checkpoint()
                report(done)


def _pool(threads: int, stack: ExitStack) -> Executor:
    stopped = threading.Event()
    pool = ThreadPoolExecutor(threads, "kernsens", setattr, (_thread, "stopped", stopped))
    stack.callback(pool.shutdown, cancel_futures=True)
    stack.callback(stopped.set)
    return pool


def _filled(function: Callable[..., object], shape: tuple[int, ...], *task: Any) -> Floats:
    out = np.empty(shape)
    function(out, *task)
    return out


def _run(function: Callable[..., T], blas: bool, *task: Any) -> T:
    with serial_blas() if blas else nullcontext():
        return function(*task)


def _unpack(*call: Any) -> Any:
    """Arrays may arrive at any byte of a message, as Dask's do. The loops need aligned copies."""
    return _run(*deepcopy(call))


def _in_order(
    executor: Executor, run: Callable[..., Any], calls: Tasks, window: int, stack: ExitStack
) -> Iterator[Any]:
    pending: deque[Future[Any]] = deque()
    stack.callback(lambda: [future.cancel() for future in pending])
    for call in calls:
        pending.append(executor.submit(run, *call))
        while pending and (len(pending) > window or pending[0].done()):
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


SERIAL = Scheduler()
