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
from alloyloop.advice import Command
from alloyloop.domain.errors import Refusal
from alloyloop.flows.loop.tick import TickReport, TickStage
from alloyloop.flows.orchestration.publishing import publish
from alloyloop.flows.orchestration.server import cause_of
from alloyloop.flows.orchestration.unattended import (
    PROBE_SECONDS,
    InstrumentQueue,
    modification_times,
    tick_unattended,
)
from alloyloop.flows.workspace import Workspace, spec_of

LONGEST_PAUSE = 60.0
"""The most seconds that `run` waits between two ticks."""
_ALWAYS = (TickStage.COLLECT, TickStage.DECIDE, TickStage.DISPATCH)
"""The stages that an idle tick goes through too."""

watcher: ContextVar[Callable[[TickReport], None]] = ContextVar("watcher", default=lambda _: None)
"""The function that is called with each tick's report.

It is not a parameter of the flow, since Prefect stores those.
"""


class TickFailed(Exception):
    """The failure of a tick, with a text that is safe for Prefect to store."""


def as_task(stage: TickStage, work: Callable[[], bool | None]) -> bool | None:
    """Runs a stage of a tick as a Prefect task, and returns the stage's result.

    An error is raised again here. Prefect gets only its type, since its text may quote a result.
    """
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


def as_task_unless_routine(stage: TickStage, work: Callable[[], bool | None]) -> bool | None:
    """Runs the learn and propose stages as Prefect tasks, and the other stages directly.

    A tick that turns out to be idle then leaves no task runs behind.
    """
    return work() if stage in _ALWAYS else as_task(stage, work)


def run_campaign(folder: str, name: str, actor: str) -> bool:
    """Ticks until the campaign is finished, and returns True.

    Returns False if the lab is simulated or a table, and a refusal keeps it from going further.
    """
    try:
        _run_campaign(folder, name, actor)
    except TickFailed:
        return False
    except httpx.HTTPError as error:
        raise Refusal(
            f"Prefect's server could not record the run ({cause_of(error)}). "
            f"Nothing of the campaign is lost: `{Command('status')}` shows where it stands."
        ) from None
    return True


@flow(name="alloyloop-run", flow_run_name="{name}", persist_result=False)
def _run_campaign(folder: str, name: str, actor: str) -> None:
    """The Prefect flow that ticks until the campaign is finished, with pauses while it is idle."""
    workspace, queue = Workspace(folder, actor), InstrumentQueue()
    pause, expects_work = 1.0, True
    ledger, faults = workspace.ledger(), list[str]()
    while True:
        before = ledger.head
        try:
            report = tick_unattended(workspace, as_task if expects_work else as_task_unless_routine)
        except (Refusal, OSError) as fault:
            report = TickReport(refused=[str(fault)], faults=[tick_fault(fault)])
        watcher.get()(report)
        for cause in (fault for fault in report.faults if fault not in faults):
            get_run_logger().error("%s", cause)
        # The next tick tells of a database that is unusable, and the lab's work goes on while
        # Prefect's server is away.
        with suppress(Refusal, httpx.HTTPError, OSError):
            if (ledger := workspace.ledger()).head != before or report.finished or report.faults:
                publish(workspace, before)
        spec, faults = spec_of(ledger), report.faults
        if report.finished:
            return
        if report.refused and not report.done and spec.lab.is_virtual:
            raise TickFailed(" ".join(faults) or "A file was refused.")
        if report.done:
            queue.reset_delay()
        pause = 0 if report.done else min(2 * pause + 1, LONGEST_PAUSE)
        queue.refresh(workspace)
        expects_work = _sleep_until_needed(workspace, spec.lab.inbox, queue, pause)


def tick_fault(error: Exception) -> str:
    """A sentence for Prefect that says why a tick failed.

    It leaves out the error's own text, which may quote a result.
    """
    if isinstance(error, OSError) and error.strerror:
        return f"A file could not be read or written: {error.strerror}."
    name = next((file for file in ("campaign.db", SPEC_FILE) if file in str(error)), "")
    cause = f"{name} cannot be used" if name else f"The tick ended with {type(error).__name__}"
    return f"{cause}. `{Command('step')}` shows why."


def _sleep_until_needed(
    workspace: Workspace, inbox: str, queue: InstrumentQueue, seconds: float
) -> bool:
    """Sleeps for up to `seconds`, and returns whether the next tick is expected to have work.

    It wakes early if the spec, the record or the inbox changes, or an awaited instrument is free.
    """

    def file_times() -> list[int]:
        """The modification times of the spec, the database and the inbox's files."""
        files = list_inbox(workspace.folder / inbox, inbox, lambda _: True).files
        with suppress(OSError):
            return modification_times(workspace) + [
                Path(file.path).stat().st_mtime_ns for file in files
            ]
        return []

    before, start = file_times(), time.monotonic()
    probed = start
    while (now := time.monotonic()) < start + seconds:
        if now > probed + PROBE_SECONDS:
            probed = now
            if queue.should_tick():
                return True
        time.sleep(0.5)
        if file_times() != before:
            return True
    return not seconds
