"""Campaigns as scheduled Prefect deployments."""

import asyncio
import os
import re
import signal
import sys
import threading
from collections.abc import Sequence
from datetime import timedelta
from uuid import UUID

import httpx
from filelock import Timeout
from prefect import flow, get_client
from prefect.client.schemas.filters import DeploymentFilter, FlowRunFilter
from prefect.deployments.runner import RunnerDeployment
from prefect.runner import Runner
from prefect.runtime import deployment as current_deployment
from prefect.runtime import flow_run
from prefect.types.entrypoint import EntrypointType

from alloyloop.domain.errors import Refusal
from alloyloop.flows.orchestration.campaign_flows import as_task, publish
from alloyloop.flows.orchestration.server import Api
from alloyloop.flows.report import refresh_report
from alloyloop.flows.tick import Tick
from alloyloop.flows.workspace import Workspace
from alloyloop.store.journal import digest

_POLL_SECONDS = 2


def _run_name() -> str:
    return f"{flow_run.parameters['name']} at {flow_run.scheduled_start_time:%Y-%m-%d %H:%M:%S}"


@flow(name="alloyloop-tick", flow_run_name=_run_name, persist_result=False)
def tick_campaign(folder: str, name: str) -> None:
    """One tick. A campaign that is finished pauses its own deployment."""
    try:
        workspace = Workspace(folder)
        # Our lock, not a Prefect concurrency limit, whose slot a killed run holds for minutes.
        with workspace.lock.acquire(blocking=False):
            known = set(workspace.ledger().notices.values())
            known |= {intake.message for intake in workspace.ledger().intakes}
            report = Tick(workspace).run(as_task)
            refresh_report(workspace)
            publish(workspace, report)
    except Timeout:
        return
    except (Refusal, OSError) as fault:
        _log(name, str(fault))
        raise Refusal(str(fault)) from None
    for line in report.done + [line for line in report.refused if line not in known]:
        _log(name, line)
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


def serve_deployments(deployments: Sequence[RunnerDeployment], api: Api) -> None:
    """Until every campaign is finished. A server of our own is started again if it dies."""
    _keep_interrupts_from_children()
    while True:
        try:
            if asyncio.run(_serve(deployments, api)):
                return
        except* (httpx.HTTPError, OSError):
            pass
        _log("serve", "Prefect's server stopped answering; trying again")
        api.revive()


def _keep_interrupts_from_children() -> None:
    """Ctrl-C reaches every run's process too, and each would print a traceback. They inherit
    this thread's mask, so the signal is left to an idle thread, and the runner ends them."""
    if hasattr(signal, "pthread_sigmask"):
        threading.Thread(target=threading.Event().wait, daemon=True).start()
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])


async def _serve(deployments: Sequence[RunnerDeployment], api: Api) -> bool:
    runner = Runner(
        name="alloyloop",
        query_seconds=_POLL_SECONDS,
        prefetch_seconds=0,
        limit=len(deployments) + 1,
    )
    ids = [await runner.aadd_deployment(one) for one in deployments]
    serving = asyncio.create_task(runner.start())
    ending = asyncio.create_task(_until_finished(ids))
    try:
        while api.alive and not (serving.done() or ending.done()):
            await asyncio.sleep(0.3)
        return ending.done() and ending.result()
    finally:
        for running in (ending, serving):
            running.cancel()
        await asyncio.gather(ending, serving, return_exceptions=True)


async def _until_finished(ids: list[UUID]) -> bool:
    ours = DeploymentFilter.model_validate({"id": {"any_": ids}})
    running = FlowRunFilter.model_validate({"state": {"type": {"any_": ["RUNNING", "PENDING"]}}})
    async with get_client() as client:
        # The first tick need not wait for the schedule.
        for one in ids:
            await client.create_flow_run_from_deployment(one)
        while not all(one.paused for one in await client.read_deployments(deployment_filter=ours)):
            await asyncio.sleep(_POLL_SECONDS)
        # Give the runs that are under way a moment to record their end.
        for _ in range(10):
            if await client.read_flow_runs(deployment_filter=ours, flow_run_filter=running):
                await asyncio.sleep(1)
    return True


def _log(name: str, message: str) -> None:
    print(f"{name}: {message}", file=sys.stderr, flush=True)
