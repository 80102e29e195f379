"""A tick that nobody is watching: it keeps the report fresh, and says when a person is needed."""

import gc
import time
from collections.abc import Callable
from contextlib import suppress

from alloyloop.adapters.labs import open_lab, open_test_lab
from alloyloop.adapters.spec_file import SPEC_FILE
from alloyloop.domain.errors import Refusal
from alloyloop.domain.record.lifecycle import state
from alloyloop.domain.record.orders import orders_cleared_to_go
from alloyloop.domain.record.states import CampaignState, Stage
from alloyloop.domain.views.status_fields import Status
from alloyloop.flows.hold import find_hold
from alloyloop.flows.loop.dispatch import cleared_to_go
from alloyloop.flows.loop.tick import Caller, Tick, TickReport, directly
from alloyloop.flows.reporting.report import refresh_report
from alloyloop.flows.reporting.status import status
from alloyloop.flows.workspace import Workspace, spec_of

POLL_SECONDS = 10
"""The seconds between two requests to Prefect's server for the runs that are due."""
PROBE_SECONDS = 3
"""The seconds between two checks of whether a busy instrument is free."""
_FIRST_DELAY_SECONDS, _LONGEST_DELAY_SECONDS = 15, 300


def tick_unattended(workspace: Workspace, call: Caller = directly) -> TickReport:
    """Runs a tick, refreshes the HTML report, and returns the tick's report with open problems.

    `call` runs each stage of the tick, for example as a Prefect task.
    """
    report = Tick(workspace).run(call)
    try:
        refresh_report(workspace)
    except (Refusal, OSError, ValueError, ArithmeticError) as fault:
        cause = fault.strerror if isinstance(fault, OSError) else fault
        report.standing.append(f"The report could not be refreshed: {cause}")
    report.standing += report.besides(needs_attention(status(workspace)))
    if report.done:
        # Fitted models refer to themselves, and hold few objects but large ones. Python would
        # leave them for months.
        gc.collect()
    return report


def needs_attention(summary: Status) -> list[str]:
    """A line for each thing that a person must do: the status's problems, and any due approval."""
    lines = list(summary["problems"])
    if summary["state"] == CampaignState.AWAITING_APPROVAL:
        is_a_batch = any(sample["stage"] == Stage.PROPOSED for sample in summary["awaited"])
        subject = f"Batch {summary['batches']} needs" if is_a_batch else "Tests need"
        lines.append(f"{subject} approval. Next: {summary['next']}")
    return lines


def has_work(summary: Status) -> bool:
    """Whether the status shows work for the next tick, without asking the lab."""
    stages = [sample["stage"] for sample in summary["awaited"]] + [
        test["stage"] for test in summary["to_test"]
    ]
    waiting = summary["state"] == CampaignState.WAITING
    unsent = Stage.APPROVED in stages or (waiting and Stage.PROPOSED in stages)
    return bool(summary["unread"] or summary["ready"] or (unsent and not summary["problems"]))


def is_finished(workspace: Workspace) -> bool | None:
    """Whether the campaign is finished and not on hold, or None while it cannot be read."""
    try:
        return state(*workspace.view()[:2]) == CampaignState.FINISHED and not find_hold(workspace)
    except (Refusal, OSError):
        return None


def modification_times(workspace: Workspace) -> list[int]:
    """The modification times of the spec and the database in ns; empty if either is unreadable."""
    with suppress(OSError):
        paths = (workspace.folder / SPEC_FILE, workspace.database.path)
        return [path.stat().st_mtime_ns for path in paths]
    return []


class InstrumentQueue:
    """Watches the instruments for which samples or tests are waiting. It is true if any wait."""

    def __init__(self) -> None:
        self._probes: list[Callable[[], bool]] = []
        self._not_before, self._delay = 0.0, _FIRST_DELAY_SECONDS

    def __bool__(self) -> bool:
        return bool(self._probes)

    def refresh(self, workspace: Workspace) -> None:
        """Finds the labs to watch: those with samples or tests waiting, and an `is_free` method."""
        self._probes = []
        with suppress(Refusal, OSError):
            spec = spec_of(ledger := workspace.ledger())
            labs = [open_lab(spec, workspace.folder)] if cleared_to_go(spec, ledger) else []
            tests = (test for test in spec.tests if orders_cleared_to_go(spec, ledger, test))
            labs += [open_test_lab(spec, workspace.folder, test) for test in tests]
            self._probes = [lab.is_free for lab in labs if hasattr(lab, "is_free")]

    def should_tick(self) -> bool:
        """Whether to tick now because an instrument is free.

        If the last such tick sent nothing, something else is in the way. The next is then delayed,
        twice as long each time.
        """
        if not any(map(_is_free, self._probes)):
            self.reset_delay()
            return False
        if time.monotonic() < self._not_before:
            return False
        self._not_before = time.monotonic() + self._delay
        self._delay = min(2 * self._delay, _LONGEST_DELAY_SECONDS)
        return True

    def reset_delay(self) -> None:
        """Resets the wait that `should_tick` keeps between ticks to its shortest.

        It is called after a tick has made progress, or when no instrument is free.
        """
        self._not_before, self._delay = 0.0, _FIRST_DELAY_SECONDS


def _is_free(probe: Callable[[], bool]) -> bool:
    """Whether a lab's `is_free` call says yes. A fault counts as no."""
    try:
        return bool(probe())
    except (Refusal, OSError):
        return False
