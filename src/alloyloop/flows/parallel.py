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
"""Told how much is done, of how much."""
WORTH_HELPING = 2.5
"""Seconds of work ahead. A helper takes about two to start."""
_adopted: Callable[[Any], Any]
_MOST_WORKERS = 61 if sys.platform == "win32" else 1024
"""A pool on Windows refuses more."""


def in_parallel(
    work: Callable[[Job], Result], jobs: Sequence[Job], workers: int | None = None
) -> Iterator[tuple[int, Result]]:
    """Each job's position and result, as they finish."""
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
    """Each job's result, in order. Jobs must have no effects, since one may be done twice.

    This process works from the first job on. Once enough work is seen to lie ahead, helpers work
    from the last one back. It never waits for them, so one that is slow or dies costs nothing.
    """
    spare, helped = (workers or cores()) - 1, dict[int, AsyncResult[Result]]()
    with ExitStack() as stack:
        for position, job in enumerate(jobs):
            if (offer := helped.get(position)) and offer.ready() and offer.successful():
                yield offer.get()
                continue
            start = time.monotonic()
            result = work(job)
            seconds, later = time.monotonic() - start, range(len(jobs) - 1, position + 1, -1)
            yield result
            if spare > 0 and later and seconds * len(later) > WORTH_HELPING:
                context, count, spare = multiprocessing.get_context("spawn"), spare, 0
                with suppress(OSError):
                    pool = stack.enter_context(context.Pool(min(count, len(later)), _adopt, [work]))
                    helped = {n: pool.apply_async(_help, [jobs[n]]) for n in later}


def _adopt(work: Callable[[Any], Any]) -> None:
    """A helper keeps one `work` for all of its jobs, and with it whatever that remembers."""
    global _adopted
    _adopted = work
    _follow_parent()


def _help(job: Any) -> Any:
    return _adopted(job)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _follow_parent() -> None:
    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_parent, daemon=True).start()
