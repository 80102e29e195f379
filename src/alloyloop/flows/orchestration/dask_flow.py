"""Independent jobs as Prefect tasks on a Dask cluster."""

from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any

from prefect import flow, task
from prefect.cache_policies import NO_CACHE
from prefect.futures import as_completed
from prefect_dask import DaskTaskRunner

Keep = Callable[[Iterator[tuple[int, Any]]], None]
"""A function that consumes (job's position, result) pairs as the jobs finish."""

_assignment: ContextVar[tuple[Callable[[Any], Any], Sequence[Any], Keep]] = ContextVar("order")
"""The work, the jobs and the consumer of the results, for `_submit_jobs`.

Prefect would store parameters of the flow, and Dask would send a closure to its workers.
"""


def _submit_jobs() -> None:
    """Submits each job in `_assignment` as a task, and passes on the results."""
    work, jobs, keep = _assignment.get()
    job_task = task(cache_policy=NO_CACHE, persist_result=False)(work)
    futures = {job_task.submit(job): position for position, job in enumerate(jobs)}
    keep((futures[future], future.result()) for future in as_completed(list(futures)))


def run_on_dask(address: str, work: Callable[[Any], Any], jobs: Sequence[Any], keep: Keep) -> None:
    """Runs `work` on each job as a Prefect flow on Dask, and hands the results to `keep`."""
    _assignment.set((work, jobs, keep))
    runner: Any = DaskTaskRunner(address=address)
    # Not as a decorator: an undecorated function is pickled by name, without `_assignment`.
    flow(name="alloyloop-backtest", task_runner=runner, persist_result=False)(_submit_jobs)()
