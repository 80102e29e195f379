"""A campaign's status, with the next thing to do."""

from functools import partial
from pathlib import Path

from alloyloop.adapters.earlier_summary import earlier_summaries
from alloyloop.adapters.knowledge_summary import literature_starts
from alloyloop.adapters.spec_file import read_named_files
from alloyloop.adapters.spec_template import guessed_in
from alloyloop.advice import Command
from alloyloop.domain.errors import Refusal
from alloyloop.domain.record.cutting import require_melts
from alloyloop.domain.record.ledger import Ledger
from alloyloop.domain.record.lifecycle import news_since_proposal
from alloyloop.domain.record.recorded_units import recorded_units
from alloyloop.domain.record.states import CampaignState, Stage, Topic
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.text import counted, listed
from alloyloop.domain.views.family_remarks import family_remarks
from alloyloop.domain.views.implausible import alerts, implausible_values
from alloyloop.domain.views.melt_stock import stock
from alloyloop.domain.views.patterns import awaiting_a_label
from alloyloop.domain.views.status import summarise
from alloyloop.domain.views.status_fields import LiteratureStart, Status, StockedMelt
from alloyloop.flows.attachments import blank_remarks, lost_folder
from alloyloop.flows.hold import find_hold
from alloyloop.flows.loop.collection import survey_inbox
from alloyloop.flows.loop.withdrawal import due_withdrawals, in_words
from alloyloop.flows.workspace import Workspace


def status(workspace: Workspace) -> Status:
    """The campaign's present status. No model is fitted, and nothing is recorded."""
    return status_of(workspace, *workspace.view())


def melts(workspace: Workspace) -> list[StockedMelt]:
    """The campaign's melts, each with its coupons left. It refuses if the spec has no [melts]."""
    spec, ledger, _ = workspace.view()
    require_melts(spec)
    return stock(spec, ledger)


def status_of(workspace: Workspace, spec: Spec, ledger: Ledger, spec_problem: str) -> Status:
    """The status of a campaign whose spec and ledger have been read already.

    `spec_problem` says why campaign.toml is refused, and is empty if it is accepted.
    """
    hold = find_hold(workspace)
    # A hold or an inbox fault may have come or gone since its notice was recorded.
    ledger.notices = ledger.notices | {Topic.HOLD: hold.message, Topic.INBOX: ""}
    inbox = survey_inbox(workspace, spec, ledger, hold)
    content = partial(_named_file, workspace, spec, ledger)
    summary: Status = {
        **summarise(spec, ledger),
        "literature": _literature(workspace, spec, ledger),
        "defaults": family_remarks(spec, guessed_in(ledger.specs[-1].text)),
        "earlier": earlier_summaries(spec, ledger.specs[-1], content),
        "unread": [file.name for file, _ in inbox.due if file.name not in inbox.refused],
        "passed_over": inbox.skipped,
        "implausible": implausible_values(spec, ledger, workspace.shown),
        "head": None,
        "next": "",
    }
    summary["problems"] += [*inbox.faults, *inbox.refused.values()]
    summary["flags"] += [*lost_folder(workspace, ledger), *blank_remarks(spec, ledger)]
    stale = news_since_proposal(spec, ledger)
    if stale:
        summary["flags"].insert(0, stale)
    if withdrawals := due_withdrawals(workspace, ledger):
        summary["flags"].insert(0, f"These will not go out: {in_words(withdrawals)}.")
    summary["flags"][:0] = alerts(spec, ledger, 0, workspace.shown)
    if hold:
        summary.update({"state": CampaignState.HELD, "ready": False, "finished_because": None})
    if ledger.head:
        with workspace.journal() as journal:
            summary["head"] = journal.head()[1]
    if unlabelled := awaiting_a_label(spec, ledger):
        summary["flags"].append(
            f"An X-ray pattern but no phase: {listed(unlabelled)}. "
            f"For suggestions: {Command('xrd', workspace.shown)}"
        )
    step = Command("step", workspace.shown)
    if hold.incomplete or (hold and not spec_problem):
        summary["next"] = str(hold.command)
    elif inbox.faults:
        summary["next"] = f"make the inbox readable, then: {step}"
    elif spec_problem or inbox.refused.keys() - {file.name for file, _ in inbox.due}:
        summary["next"] = f"fix what was refused, then: {step}"
    elif inbox.refused:
        summary["next"] = f"the record has changed, so try the refused files again: {step}"
    else:
        summary["next"] = _next_action(summary, spec, workspace.shown, stale)
    if summary["implausible"] and not hold:
        waiting = counted(len(summary["implausible"]), "implausible value")
        summary["next"] = f"confirm or correct {waiting}, then: {summary['next']}"
    return summary


def _next_action(status: Status, spec: Spec, folder: str, stale: str | None) -> str:
    """The next thing to do when nothing is held or refused.

    `stale` says what has been recorded since the batch that awaits approval was proposed.
    """
    step = Command("step", folder)
    if status["state"] == CampaignState.AWAITING_APPROVAL:
        approve = Command("approve", folder, reason=...)
        return f"{approve}, or: {Command('repropose', folder)}. {stale}" if stale else str(approve)
    stages = {sample["stage"] for sample in status["awaited"]}
    stages |= {order["stage"] for order in status["to_test"]}
    unsent = stages & {Stage.PROPOSED, Stage.APPROVED, Stage.PREPARED}
    if status["unread"] or status["ready"] or unsent:
        return str(step)
    if status["state"] == CampaignState.FINISHED:
        if status["promising"] and not status["best"]:
            test, sample_id = spec.tests[0].name, status["promising"][0]["sample_id"]
            order_test = Command("order", folder, test, sample_id, reason=...)
            return f"no alloy has been tested: {order_test}"
        return str(Command("report", folder))
    test_labs = [spec.test(order["test"]).lab_beside(spec.lab).kind for order in status["to_test"]]
    on_sheets = {
        "sample": status["pending"] if spec.lab.kind == "folder" else 0,
        "test": test_labs.count("folder"),
    }
    if awaited := " and ".join(counted(count, kind) for kind, count in on_sheets.items() if count):
        return f"drop results for {awaited} in {Path(folder, spec.lab.inbox)}, then: {step}"
    return f"{step}, or leave it to: {Command('run', folder)}"


def _named_file(workspace: Workspace, spec: Spec, ledger: Ledger, role: str) -> bytes:
    """The bytes of the file that the spec names for a role, such as "pool"."""
    if ledger.specs[-1].event > ledger.head:  # An edit that is not recorded yet.
        return read_named_files(spec, workspace.folder)[role]
    with workspace.journal() as journal:
        return journal.file(ledger.specs[-1].files[role])


def _literature(workspace: Workspace, spec: Spec, ledger: Ledger) -> list[LiteratureStart]:
    """A summary of the built-in law or model that is the prior of each property that has one."""
    pool = partial(_named_file, workspace, spec, ledger, "pool")
    try:
        return literature_starts(spec, ledger.specs[-1], pool, recorded_units(spec, ledger))
    except Refusal:  # The next proposal reports it.
        return []
