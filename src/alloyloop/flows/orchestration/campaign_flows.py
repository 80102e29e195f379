"""The tick's stages as Prefect tasks, and the flow that runs a whole campaign."""

import time
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from pathlib import Path

import httpx
from prefect import flow, get_run_logger, task
from prefect.cache_policies import NO_CACHE

from alloyloop.adapters.inbox import list_inbox
from alloyloop.adapters.spec_file import SPEC_FILE
from alloyloop.domain.errors import Refusal
from alloyloop.flows.loop.tick import TickReport, TickStage
from alloyloop.flows.orchestration.publishing import publish
from alloyloop.flows.orchestration.server import cause_of
from alloyloop.flows.orchestration.unattended import PROBE_SECONDS, Queue, marks, tick_unattended
from alloyloop.flows.workspace import Workspace, spec_of

LONGEST_PAUSE = 60.0
_ALWAYS = (TickStage.COLLECT, TickStage.DECIDE, TickStage.DISPATCH)
"""The stages that an idle tick goes through too."""

watcher: ContextVar[Callable[[TickReport], None]] = ContextVar("watcher", default=lambda _: None)
"""Told of each tick. Not a parameter of the flow, since Prefect stores those."""


class TickFailed(Exception):
    """Its text is fit for Prefect, which stores it."""


def as_task(stage: TickStage, work: Callable[[], bool | None]) -> bool | None:
    """Prefect learns only the kind of an error, whose text may quote a result."""
    errors: list[Exception] = []

    def run_stage() -> bool | None:
        try:
            return work()
        except Exception as error:
            errors.append(error)
        raise TickFailed(type(errors[0]).__name__)

    with suppress(TickFailed):
        # A cached stage would return old results.
        return task(name=stage.value, cache_policy=NO_CACHE, persist_result=False)(run_stage)()
    raise errors[0]


def quietly(stage: TickStage, work: Callable[[], bool | None]) -> bool | None:
    """For a tick that is expected to be idle, and should then leave no task runs behind."""
    return work() if stage in _ALWAYS else as_task(stage, work)


def run_campaign(folder: str, name: str, actor: str) -> bool:
    """Ticks until the campaign ends. False if a lab that answers at once can go no further."""
    try:
        _run_campaign(folder, name, actor)
    except TickFailed:
        return False
    except httpx.HTTPError as error:
        raise Refusal(
            f"Prefect's server could not record the run ({cause_of(error)}). "
            "Nothing of the campaign is lost: `alloyloop status` shows where it stands."
        ) from None
    return True


@flow(name="alloyloop-run", flow_run_name="{name}", persist_result=False)
def _run_campaign(folder: str, name: str, actor: str) -> None:
    workspace, queue, pause, expecting = Workspace(folder, actor), Queue(), 1.0, True
    ledger, faults = workspace.ledger(), list[str]()
    while True:
        before = ledger.head
        try:
            report = tick_unattended(workspace, as_task if expecting else quietly)
        except (Refusal, OSError) as fault:
            report = TickReport(refused=[str(fault)], faults=[tick_fault(fault)])
        watcher.get()(report)
        for cause in (one for one in report.faults if one not in faults):
            get_run_logger().error("%s", cause)
        # The next tick tells of a database that is unusable, and the lab's work goes on while
        # Prefect's server is away.
        with suppress(Refusal, httpx.HTTPError, OSError):
            if (ledger := workspace.ledger()).head != before or report.finished or report.faults:
                publish(workspace, before)
        spec, faults = spec_of(ledger), report.faults
        if report.finished:
            return
        if report.refused and not report.done and spec.lab.is_imaginary:
            raise TickFailed(" ".join(faults) or "A file was refused.")
        if report.done:
            queue.moved()
        pause = 0 if report.done else min(2 * pause + 1, LONGEST_PAUSE)
        queue.refresh(workspace)
        expecting = _sleep_until_needed(workspace, spec.lab.inbox, queue, pause)


def tick_fault(error: Exception) -> str:
    """Names what is at fault. The error's own text may quote a result."""
    if isinstance(error, OSError) and error.strerror:
        return f"A file could not be read or written: {error.strerror}."
    name = next((one for one in ("campaign.db", SPEC_FILE) if one in str(error)), "")
    cause = f"{name} cannot be used" if name else f"The tick ended with {type(error).__name__}"
    return f"{cause}. `alloyloop step` shows why."


def _sleep_until_needed(workspace: Workspace, inbox: str, queue: Queue, seconds: float) -> bool:
    """Whether work is expected: a file has changed, or an instrument is free for what waits."""

    def touches() -> list[int]:
        files = list_inbox(workspace.folder / inbox, inbox, lambda _: True).files
        with suppress(OSError):
            return marks(workspace) + [Path(file.path).stat().st_mtime_ns for file in files]
        return []

    before, start = touches(), time.monotonic()
    probed = start
    while (now := time.monotonic()) < start + seconds:
        if now > probed + PROBE_SECONDS:
            probed = now
            if queue.may_move():
                return True
        time.sleep(0.5)
        if touches() != before:
            return True
    return not seconds
