"""Campaigns as scheduled Prefect deployments."""

import sys
from contextlib import suppress
from datetime import timedelta
from uuid import UUID

import httpx
from filelock import Timeout
from prefect import flow, get_client, get_run_logger
from prefect.client.schemas.filters import DeploymentFilter, FlowRunFilter
from prefect.client.schemas.schedules import CronSchedule
from prefect.client.schemas.sorting import FlowRunSort
from prefect.context import FlowRunContext
from prefect.deployments.runner import RunnerDeployment
from prefect.exceptions import ObjectNotFound
from prefect.schedules import Cron
from prefect.types.entrypoint import EntrypointType

from alloyloop.advice import Command
from alloyloop.domain.errors import Refusal
from alloyloop.domain.record.ledger import Ledger
from alloyloop.flows.loop.hold_news import HoldNews
from alloyloop.flows.loop.tick import TickReport
from alloyloop.flows.orchestration.campaign_flows import (
    TickFailed,
    as_task,
    as_task_unless_routine,
    tick_fault,
    watcher,
)
from alloyloop.flows.orchestration.publishing import publish, title
from alloyloop.flows.orchestration.unattended import has_work, needs_attention, tick_unattended
from alloyloop.flows.reporting.status import status
from alloyloop.flows.workspace import Workspace

KEPT_RUNS = 200
"""How many completed runs a deployment keeps, and how many failed ones."""
_PRUNED_AT_ONCE = 20


def _run_name() -> str:
    """The name of the current flow run: the campaign's name and the run's scheduled time."""
    context = FlowRunContext.get()
    assert context and context.flow_run and context.parameters
    name = context.parameters.get("name") or "tick"
    return f"{name} at {context.flow_run.expected_start_time:%Y-%m-%d %H:%M:%S}"


@flow(name="alloyloop-tick", flow_run_name=_run_name, persist_result=False)
def tick_campaign(folder: str, name: str = "") -> None:
    """Runs one tick of the campaign in `folder`, as the Prefect flow of a deployment.

    The run fails if the tick could not do its work: the lab is down or refuses, the inbox cannot be
    read, the spec is refused, the campaign is on hold, or its database cannot be used. A refused
    result file is only a warning. `name` is what the log calls the campaign.
    """
    report = TickReport()
    try:
        report = _tick(Workspace(folder), name or folder)
    except Timeout:
        get_run_logger().info("Another tick is under way.")
    except (Refusal, OSError) as fault:
        log(name or folder, str(fault))
        report.faults.append(tick_fault(fault))
    except Exception as fault:  # A lab from another package may raise anything.
        hint = f"`{Command('step', folder)}` shows where."
        log(name or folder, f"the tick failed with {fault!r}. {hint}")
        report.faults.append(tick_fault(fault))
    watcher.get()(report)
    for cause in report.faults:
        get_run_logger().error("%s", cause)
    context = FlowRunContext.get()
    if context and context.flow_run and context.flow_run.deployment_id:
        # A server may be away, or allow no deletions.
        with suppress(httpx.HTTPError, ObjectNotFound):
            _prune(context.flow_run.deployment_id, failed=bool(report.faults))
    if report.faults:
        raise TickFailed(" ".join(report.faults))


def _tick(workspace: Workspace, name: str) -> TickReport:
    """Runs a tick, logs what is new to the operator, publishes to Prefect, and returns the report.

    Raises `filelock.Timeout` if another tick is under way.
    """
    # Our lock, not a Prefect concurrency limit, whose slot a killed run holds for minutes.
    with workspace.lock.acquire(blocking=False):
        ledger, waiting = workspace.ledger(), needs_attention(summary := status(workspace))
        known = {*ledger.notices.values(), *(intake.message for intake in ledger.intakes), *waiting}
        report = tick_unattended(
            workspace, as_task if has_work(summary) else as_task_unless_routine
        )
        # `status` sees a broken spec or inbox before any tick has told of it.
        known -= _lines(workspace.ledger()) - _lines(ledger)
        if (held := workspace.incomplete()) and "log" not in (hold := HoldNews(workspace)).told:
            known.discard(held)
            hold.note(["log"])
        news = [line for line in report.refused if line not in known]
        for line in report.done + news + [line for line in report.standing if line not in waiting]:
            log(name, line)
        with suppress(httpx.HTTPError):
            publish(workspace, ledger.head)
    return report


def _lines(ledger: Ledger) -> set[str]:
    """A set of the ledger's open problems, with both the whole text and each line of every one."""
    return {line for text in ledger.notices.values() for line in (text, *text.splitlines())}


def _prune(deployment: UUID, failed: bool) -> None:
    """Deletes some of a deployment's runs that are older than the newest `KEPT_RUNS`.

    It looks at the failed runs if `failed`, and otherwise at the completed ones. Nothing is lost,
    since the campaign keeps its own history.
    """
    kinds = ["FAILED", "CRASHED", "CANCELLED"] if failed else ["COMPLETED"]
    with get_client(sync_client=True) as client:
        for run in client.read_flow_runs(
            deployment_filter=DeploymentFilter.model_validate({"id": {"any_": [deployment]}}),
            flow_run_filter=FlowRunFilter.model_validate({"state": {"type": {"any_": kinds}}}),
            sort=FlowRunSort.EXPECTED_START_TIME_DESC,
            offset=KEPT_RUNS - 1,
            limit=_PRUNED_AT_ONCE,
        ):
            client.delete_flow_run(run.id)


def deployment(
    workspace: Workspace,
    every: timedelta | None,
    cron: str | None,
    timezone: str | None = None,
    name: str | None = None,
) -> RunnerDeployment:
    """A Prefect deployment that ticks a campaign on a schedule. It is not yet applied to a server.

    Args:
        workspace: The campaign.
        every: The interval between ticks, or None with `cron`.
        cron: A cron expression, or None with `every`.
        timezone: The time zone of `cron`, like "Europe/Berlin". By default it is UTC.
        name: The campaign's name. If it is given, the campaign's files are not read.
    """
    name = name or workspace.view()[0].name
    return RunnerDeployment.from_flow(
        tick_campaign,
        title(workspace, name),
        interval=every,
        schedule=Cron(cron, timezone=timezone) if cron else None,
        paused=False,
        parameters={"folder": str(workspace.folder.resolve()), "name": name},
        entrypoint_type=EntrypointType.MODULE_PATH,
    )


def check_cron(cron: str) -> None:
    """Refuses text that is not a cron expression."""
    try:
        CronSchedule(cron=cron)
    except ValueError:
        raise Refusal(f'"{cron}" is not a cron expression like "*/10 * * * *".') from None


def log(name: str, message: str) -> None:
    """Writes a line for the operator to standard error, after the campaign's name.

    It avoids `print`, which Prefect can be set to copy into its own log.
    """
    sys.stderr.write(f"{name}: {message}\n")
    sys.stderr.flush()
