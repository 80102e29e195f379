"""Independent jobs as Prefect tasks on a Dask cluster."""

from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any

from prefect import flow, task
from prefect.cache_policies import NO_CACHE
from prefect.futures import as_completed
from prefect_dask import DaskTaskRunner

Keep = Callable[[Iterator[tuple[int, Any]]], None]

_order: ContextVar[tuple[Callable[[Any], Any], Sequence[Any], Keep]] = ContextVar("order")
"""Not parameters, which Prefect would store, nor a closure, which Dask would send to workers."""


def _spread() -> None:
    work, jobs, keep = _order.get()
    play = task(cache_policy=NO_CACHE, persist_result=False)(work)
    futures = {play.submit(job): position for position, job in enumerate(jobs)}
    keep((futures[future], future.result()) for future in as_completed(list(futures)))


def run_on_dask(address: str, work: Callable[[Any], Any], jobs: Sequence[Any], keep: Keep) -> None:
    _order.set((work, jobs, keep))
    runner: Any = DaskTaskRunner(address=address)
    # Not as a decorator: an undecorated function is pickled by name, without `_order`.
    flow(name="alloyloop-backtest", task_runner=runner, persist_result=False)(_spread)()
