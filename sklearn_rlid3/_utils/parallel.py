"""Run tasks on a thread pool, or on the active joblib backend."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from itertools import starmap
from queue import SimpleQueue
from typing import Any, NamedTuple

from joblib import Parallel, delayed
from joblib.parallel import ThreadingBackend, get_active_backend

# Below this many (row, tree) steps, starting threads costs more time than it saves.
_MIN_WORK_FOR_THREADS = 400_000
_Task = tuple[Future[Any], tuple[Any, ...]]


class ParallelOptions(NamedTuple):
    """An estimator's `n_jobs` and `verbose`, and the hook of its callbacks."""

    n_jobs: int | None = 1
    verbose: bool = False
    # Called in the calling thread with the number of trees that a task has finished.
    report_trees: Callable[[int], None] | None = None

    def count_workers(self, work: float) -> int:
        """Return the number of workers to use for `work` (row, tree) steps."""
        if self.n_jobs == 1 or (work < _MIN_WORK_FOR_THREADS and uses_threads()):
            return 1
        # joblib's default backend counts processes, and returns 1 in a daemon process.
        backend = get_active_backend(prefer="threads")[0]
        return int(backend.effective_n_jobs(self.n_jobs or get_active_backend()[1] or 1))


def uses_threads() -> bool:
    """Return whether the active backend runs tasks in shared memory."""
    return bool(
        getattr(get_active_backend(prefer="threads")[0], "supports_sharedmem", False)
    )


def run_in_parallel(
    function: Callable[..., Any], calls: Iterable[tuple[Any, ...]], n_workers: int
) -> Iterator[Any]:
    """Yield the result of each call, in order."""
    if n_workers == 1:
        return starmap(function, calls)
    backend = get_active_backend(prefer="threads")[0]
    # joblib polls for results every 10 ms, which is as long as many predictions take.
    if type(backend) is ThreadingBackend:
        return run_in_threads(function, calls, n_workers)
    return_as = "generator" if backend.supports_return_generator else "list"
    pool = Parallel(n_workers, prefer="threads", return_as=return_as)
    return iter(pool(delayed(function)(*arguments) for arguments in calls))


def run_in_threads(
    function: Callable[..., Any], calls: Iterable[tuple[Any, ...]], n_workers: int
) -> Iterator[Any]:
    """Like `run_in_parallel`, but in this process whatever backend is active."""
    if n_workers == 1:
        yield from starmap(function, calls)
        return
    # ThreadPoolExecutor would reject tasks after the main thread has exited.
    task_queue: SimpleQueue[_Task | None] = SimpleQueue()
    pending: deque[Future[Any]] = deque()
    try:
        for task_index, arguments in enumerate(calls):
            pending.append(Future())
            task_queue.put((pending[-1], arguments))
            if task_index < n_workers:
                threading.Thread(
                    target=_run_worker, args=(function, task_queue), daemon=True
                ).start()
            if len(pending) > 2 * n_workers:  # each task may reference a block of rows
                yield _pop_result(pending)
        while pending:
            yield _pop_result(pending)
    finally:
        task_queue.put(None)
        for future in pending:
            future.cancel()


def _run_worker(
    function: Callable[..., Any], task_queue: SimpleQueue[_Task | None]
) -> None:
    """Run tasks until the None sentinel, then requeue it for the next worker."""
    for future, arguments in iter(task_queue.get, None):
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(function(*arguments))
            except BaseException as error:
                future.set_exception(error)
    task_queue.put(None)


def _pop_result(pending: deque[Future[Any]]) -> Any:
    """Return the oldest task's result, but raise as soon as any task has failed."""
    unfinished = set(pending)
    while pending[0] in unfinished:
        finished, unfinished = wait(unfinished, return_when=FIRST_COMPLETED)
        for future in finished:
            future.result()
    return pending.popleft().result()
