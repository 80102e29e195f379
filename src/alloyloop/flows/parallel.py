"""Independent jobs on this machine's cores."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from contextlib import ExitStack, suppress
from multiprocessing.pool import AsyncResult
from typing import Any, TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")
Progress = Callable[[int, int], None]
"""A function that is called with the amount of work that is done, and the total."""
WORTH_HELPING = 2.5
"""The seconds of remaining work above which helper processes start. One takes about 2 s."""
_adopted: Callable[[Any], Any]
_MOST_WORKERS = 61 if sys.platform == "win32" else 1024
"""The most worker processes in a pool. Windows refuses more than 61."""


def in_parallel(
    work: Callable[[Job], Result], jobs: Sequence[Job], workers: int | None = None
) -> Iterator[tuple[int, Result]]:
    """Yields (position, result) for each job as it finishes, from a pool of processes.

    By default there is one worker for each core. With only one, the jobs run in this process.
    """
    workers = min(workers or cores(), len(jobs), _MOST_WORKERS)
    if workers <= 1:
        yield from enumerate(map(work, jobs))
        return
    # Spawned, not forked: JAX and BLAS threads do not survive a fork.
    context, others = multiprocessing.get_context("spawn"), multiprocessing.active_children()
    with ProcessPoolExecutor(workers, context, _follow_parent) as pool:
        positions = {pool.submit(work, job): position for position, job in enumerate(jobs)}
        try:
            for future in as_completed(positions):
                yield positions[future], future.result()
        except BaseException:
            for worker in {*multiprocessing.active_children()} - {*others}:
                worker.kill()
            raise


def with_helpers(
    work: Callable[[Job], Result], jobs: Sequence[Job], workers: int | None = None
) -> Generator[Result, None, None]:
    """Yields each job's result in order, and starts helper processes if the work is long.

    This process works from the first job on, and the helpers from the last one back. It never waits
    for them, so one that is slow or dies costs nothing. Jobs must have no side effects, since one
    may be done twice.
    """
    spare_cores, helped = (workers or cores()) - 1, dict[int, AsyncResult[Result]]()
    with ExitStack() as stack:
        for position, job in enumerate(jobs):
            if (pending := helped.get(position)) and pending.ready() and pending.successful():
                yield pending.get()
                continue
            start = time.monotonic()
            result = work(job)
            seconds, later = time.monotonic() - start, range(len(jobs) - 1, position + 1, -1)
            yield result
            if spare_cores > 0 and later and seconds * len(later) > WORTH_HELPING:
                context = multiprocessing.get_context("spawn")
                count, spare_cores = spare_cores, 0
                with suppress(OSError):
                    pool = stack.enter_context(context.Pool(min(count, len(later)), _adopt, [work]))
                    helped = {n: pool.apply_async(_help, [jobs[n]]) for n in later}


def _adopt(work: Callable[[Any], Any]) -> None:
    """Sets up a helper process, which keeps one `work` and its caches for all of its jobs."""
    global _adopted
    _adopted = work
    _follow_parent()


def _help(job: Any) -> Any:
    """The result of one job, in a helper process that `_adopt` has set up."""
    return _adopted(job)


def cores() -> int:
    """The number of cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _follow_parent() -> None:
    """Makes this worker process ignore Ctrl-C, and end when its parent does."""

    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_parent, daemon=True).start()
