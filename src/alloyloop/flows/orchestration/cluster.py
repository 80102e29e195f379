"""Reaching a Dask cluster, and a Prefect server for the flow that runs on it."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from alloyloop.domain.errors import Refusal
from alloyloop.flows.orchestration.server import prefect_api

CONNECT_SECONDS = 10


def on_cluster(
    address: str,
    work: Callable[[Any], Any],
    jobs: Sequence[Any],
    keep: Callable[[Iterator[tuple[int, Any]]], None],
) -> None:
    """Runs `work` on each job on the Dask cluster at `address`, and hands the results to `keep`.

    `keep` is called once, with an iterator of (job's position, result) in the order of finishing.
    """
    _check_cluster(address)
    prefect_api()
    from alloyloop.flows.orchestration.dask_flow import run_on_dask

    run_on_dask(address, work, jobs, keep)


def _check_cluster(address: str) -> None:
    """Refuses unless Dask is installed, and a scheduler with a worker answers at the address."""
    try:
        from distributed import Client
    except ImportError:
        raise Refusal('--scheduler needs the dask extra: pip install ".[dask]".') from None
    try:
        with Client(address, timeout=CONNECT_SECONDS) as client:
            client.wait_for_workers(1, timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise Refusal(f"No Dask scheduler with workers answers at {address}: {error}") from None
