"""The tick's stages as Prefect tasks, and the flows over them."""

import time
from collections.abc import Callable
from contextvars import ContextVar
from pathlib import Path

import httpx
from prefect import flow, task
from prefect.artifacts import create_markdown_artifact
from prefect.cache_policies import NO_CACHE

from alloyloop.adapters.inbox import list_inbox
from alloyloop.adapters.spec_file import SPEC_FILE
from alloyloop.domain.errors import Refusal
from alloyloop.flows.loop.tick import TickReport, TickStage
from alloyloop.flows.orchestration.server import cause_of
from alloyloop.flows.orchestration.unattended import tick_unattended
from alloyloop.flows.reporting.status import status
from alloyloop.flows.workspace import Workspace, spec_of

LONGEST_PAUSE = 60.0
_INSTANT_LABS = ("table", "simulated")

watcher: ContextVar[Callable[[TickReport], None]] = ContextVar("watcher", default=lambda _: None)
"""Told of each tick. Not a parameter of the flow, since Prefect stores those."""


def as_task(stage: TickStage, work: Callable[[], bool | None]) -> bool | None:
    def run_stage() -> bool | None:
        return work()

    # A cached stage would return old results.
    return task(name=stage.value, cache_policy=NO_CACHE, persist_result=False)(run_stage)()


def run_campaign(folder: str, name: str, actor: str) -> bool:
    """Ticks until the campaign ends. False if a lab that answers at once can go no further."""
    try:
        return _run_campaign(folder, name, actor)
    except httpx.HTTPError as error:
        raise Refusal(
            f"Prefect's server could not record the run ({cause_of(error)}). "
            "Nothing of the campaign is lost: `alloyloop status` shows where it stands."
        ) from None


@flow(name="alloyloop-run", flow_run_name="{name}", persist_result=False)
def _run_campaign(folder: str, name: str, actor: str) -> bool:
    workspace, pause = Workspace(folder, actor), 1.0
    while True:
        try:
            report = tick_unattended(workspace, as_task)
        except (Refusal, OSError) as fault:
            report = TickReport(refused=[str(fault)])
        watcher.get()(report)
        spec = spec_of(workspace.ledger())
        stuck = report.refused and not report.done and spec.lab.kind in _INSTANT_LABS
        if report.finished or stuck:
            publish(workspace, report)
            return report.finished
        pause = 0 if report.done else min(2 * pause + 1, LONGEST_PAUSE)
        _sleep_until_touched(workspace, spec.lab.inbox, pause)


def publish(workspace: Workspace, report: TickReport) -> None:
    """Counts only: Prefect's database is not the place for a lab's results."""
    found = status(workspace)
    lines = [f"| {key} | {found.get(key)} |" for key in ("state", "batches", "pending", "measured")]
    lines += [f"| problems | {len(found['problems'])} |", f"| head | {found['head']} |"]
    table = "\n".join([f"| actions this tick | {len(report.done)} |", "|---|---|", *lines])
    create_markdown_artifact(table, key="alloyloop-summary", description="Campaign status")


def _sleep_until_touched(workspace: Workspace, inbox: str, seconds: float) -> None:
    def marks() -> list[int]:
        paths = [workspace.folder / SPEC_FILE, workspace.database.path]
        paths += [Path(file.path) for file in list_inbox(workspace.folder / inbox, inbox).files]
        try:
            return [path.stat().st_mtime_ns for path in paths]
        except OSError:
            return []

    before, deadline = marks(), time.monotonic() + seconds
    while time.monotonic() < deadline and marks() == before:
        time.sleep(0.5)
