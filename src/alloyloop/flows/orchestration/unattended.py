"""A tick that nobody is watching: it keeps the report fresh, and says when a person is needed."""

from alloyloop.domain.errors import Refusal
from alloyloop.domain.record.lifecycle import state
from alloyloop.domain.record.states import CampaignState, Stage
from alloyloop.flows.hold import find_hold
from alloyloop.flows.loop.tick import Caller, Tick, TickReport, directly
from alloyloop.flows.reporting.report import refresh_report
from alloyloop.flows.reporting.status import status
from alloyloop.flows.workspace import Workspace


def tick_unattended(workspace: Workspace, call: Caller = directly) -> TickReport:
    report = Tick(workspace).run(call)
    try:
        refresh_report(workspace)
    except (Refusal, OSError, ValueError, ArithmeticError) as fault:
        cause = fault.strerror if isinstance(fault, OSError) else fault
        report.standing.append(f"The report could not be refreshed: {cause}")
    report.standing += report.besides(standing(workspace))
    return report


def standing(workspace: Workspace) -> list[str]:
    """What waits for a person."""
    found = status(workspace)
    samples = any(one["stage"] == Stage.PROPOSED for one in found["awaited"])
    what = f"Batch {found['batches']} needs" if samples else "Tests need"
    approval = f"{what} approval. Next: {found['next']}"
    return [*found["problems"], *[approval] * (found["state"] == CampaignState.AWAITING_APPROVAL)]


def is_finished(workspace: Workspace) -> bool | None:
    """None while the campaign cannot be read."""
    try:
        return state(*workspace.view()[:2]) == CampaignState.FINISHED and not find_hold(workspace)
    except (Refusal, OSError):
        return None
