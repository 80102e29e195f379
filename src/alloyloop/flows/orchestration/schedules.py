"""Campaigns as scheduled Prefect deployments."""

import asyncio
import io
import os
import re
import signal
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout, suppress
from datetime import timedelta
from uuid import UUID

import httpx
from filelock import Timeout
from prefect import flow, get_client
from prefect.client.schemas.filters import DeploymentFilter, FlowRunFilter
from prefect.deployments.runner import RunnerDeployment
from prefect.exceptions import ObjectNotFound
from prefect.runner import Runner
from prefect.runtime import deployment as current_deployment
from prefect.runtime import flow_run
from prefect.types.entrypoint import EntrypointType

from alloyloop.domain.errors import Refusal
from alloyloop.flows.orchestration.campaign_flows import as_task, publish
from alloyloop.flows.orchestration.server import Api
from alloyloop.flows.orchestration.unattended import is_finished, standing, tick_unattended
from alloyloop.flows.workspace import Workspace
from alloyloop.store.journal import digest

_POLL_SECONDS = 2
_RETRY_SECONDS = 10


def _run_name() -> str:
    return f"{flow_run.parameters['name']} at {flow_run.scheduled_start_time:%Y-%m-%d %H:%M:%S}"


@flow(name="alloyloop-tick", flow_run_name=_run_name, persist_result=False)
def tick_campaign(folder: str, name: str) -> None:
    """One tick. A campaign that is finished pauses its own deployment."""
    try:
        workspace = Workspace(folder)
        # Our lock, not a Prefect concurrency limit, whose slot a killed run holds for minutes.
        with workspace.lock.acquire(blocking=False):
            known = {*workspace.ledger().notices.values()}
            known |= {intake.message for intake in workspace.ledger().intakes}
            known |= {*(waiting := standing(workspace))}
            report = tick_unattended(workspace, as_task)
    except Timeout:
        return
    except (Refusal, OSError) as fault:
        _log(name, str(fault))
        raise Refusal(str(fault)) from None
    except Exception as fault:
        # Prefect's own log is off, and a lab from another package may raise anything.
        _log(name, f"the tick failed with {fault!r}. `alloyloop step {folder}` shows where.")
        raise
    news = [line for line in report.refused if line not in known]
    for line in report.done + news + [line for line in report.standing if line not in waiting]:
        _log(name, line)
    publish(workspace, report)
    if report.finished and current_deployment.id:
        with get_client(sync_client=True) as client:
            client.pause_deployment(current_deployment.id)


def deployment(workspace: Workspace, every: timedelta | None, cron: str | None) -> RunnerDeployment:
    name, folder = workspace.view()[0].name, str(workspace.folder.resolve())
    # Two folders may hold campaigns of one name.
    title = f"{re.sub(r'[^A-Za-z0-9_]+', '-', name)}-{digest(os.fsencode(folder))[:6]}"
    return RunnerDeployment.from_flow(
        tick_campaign,
        title,
        interval=every,
        cron=cron,
        paused=False,
        parameters={"folder": folder, "name": name},
        entrypoint_type=EntrypointType.MODULE_PATH,
    )


def check_cron(cron: str) -> None:
    from prefect.client.schemas.schedules import CronSchedule

    try:
        CronSchedule(cron=cron)
    except ValueError:
        raise Refusal(f'"{cron}" is not a cron expression like "*/10 * * * *".') from None


def serve_campaigns(
    workspaces: Sequence[Workspace], every: timedelta | None, cron: str | None, api: Api
) -> bool:
    """True once every campaign is finished; False if SIGTERM came first."""
    _keep_interrupts_from_children()
    deployments = [(deployment(workspace, every, cron), workspace) for workspace in workspaces]
    served: dict[UUID, Workspace] = {}
    try:
        while True:
            # Pausing is left to `_pause`: the runner would keep trying a server that is gone.
            runner = Runner(
                name="alloyloop",
                query_seconds=_POLL_SECONDS,
                prefetch_seconds=0,
                limit=len(deployments) + 1,
                pause_on_shutdown=False,
            )
            # The runner reports an outage itself, as tracebacks on standard output.
            with suppress(httpx.HTTPError, OSError), redirect_stdout(io.StringIO()):
                finished = asyncio.run(_serve(runner, deployments, served))
                if finished is not None:
                    return finished
            _log("serve", "Prefect's server stopped answering; waiting for it")
            time.sleep(_RETRY_SECONDS)
            while not api.answers():
                time.sleep(_RETRY_SECONDS)
    finally:
        if api.answers():
            _pause(list(served))


def _pause(ids: Sequence[UUID]) -> None:
    with get_client(sync_client=True) as client:
        for one in ids:
            with suppress(httpx.HTTPError, ObjectNotFound):
                client.pause_deployment(one)


def _keep_interrupts_from_children() -> None:
    """Ctrl-C reaches every run's process too, and each would print a traceback. They inherit
    this thread's mask, so the signal is left to an idle thread, and the runner ends them."""
    if hasattr(signal, "pthread_sigmask"):
        threading.Thread(target=threading.Event().wait, daemon=True).start()
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])


async def _serve(
    runner: Runner,
    deployments: Sequence[tuple[RunnerDeployment, Workspace]],
    served: dict[UUID, Workspace],
) -> bool | None:
    """Whether every campaign is finished; None if the server failed. Fills in `served`."""
    served.clear()
    for one, workspace in deployments:
        served[await runner.aadd_deployment(one)] = workspace
    serving = asyncio.create_task(runner.start())
    ending = asyncio.create_task(_until_finished(served))
    try:
        await asyncio.wait([serving, ending], return_when=asyncio.FIRST_COMPLETED)
        # The runner takes SIGTERM for itself, and stops.
        return False if runner.stopping else ending.result() if ending.done() else None
    finally:
        for running in (ending, serving):
            running.cancel()
        await asyncio.gather(ending, serving, return_exceptions=True)


async def _until_finished(served: Mapping[UUID, Workspace]) -> bool:
    """A person may pause a deployment too, so the campaign itself has the last word."""
    ours = DeploymentFilter.model_validate({"id": {"any_": list(served)}})
    running = FlowRunFilter.model_validate({"state": {"type": {"any_": ["RUNNING", "PENDING"]}}})
    finished: set[UUID] = set()
    async with get_client() as client:
        # The first tick need not wait for the schedule.
        for key in served:
            await client.create_flow_run_from_deployment(key)
        while len(finished) < len(served):
            await asyncio.sleep(_POLL_SECONDS)
            for one in await client.read_deployments(deployment_filter=ours):
                verdict = is_finished(served[one.id]) if one.paused else False
                if verdict:
                    finished.add(one.id)
                elif verdict is False and one.id in finished:
                    # It was given more to do: a larger budget, or a remake.
                    finished.remove(one.id)
                    await client.resume_deployment(one.id)
        # Give the runs that are under way a moment to record their end.
        for _ in range(10):
            if await client.read_flow_runs(deployment_filter=ours, flow_run_filter=running):
                await asyncio.sleep(1)
    return True


def _log(name: str, message: str) -> None:
    print(f"{name}: {message}", file=sys.stderr, flush=True)
