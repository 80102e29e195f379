"""A campaign's status, with the next thing to do."""

from functools import partial
from pathlib import Path

from alloyloop.adapters.earlier_summary import earlier_summaries
from alloyloop.adapters.knowledge_summary import literature_starts
from alloyloop.adapters.spec_file import read_named_files
from alloyloop.adapters.spec_template import guessed_in
from alloyloop.advice import shell_word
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
    return status_of(workspace, *workspace.view())


def melts(workspace: Workspace) -> list[StockedMelt]:
    spec, ledger, _ = workspace.view()
    require_melts(spec)
    return stock(spec, ledger)


def status_of(workspace: Workspace, spec: Spec, ledger: Ledger, spec_problem: str) -> Status:
    hold = find_hold(workspace)
    # These two are looked up afresh.
    ledger.notices = ledger.notices | {Topic.HOLD: hold.message, Topic.INBOX: ""}
    inbox = survey_inbox(workspace, spec, ledger, hold)
    content = partial(_named_file, workspace, spec, ledger)
    found: Status = {
        **summarise(spec, ledger),
        "literature": _literature(workspace, spec, ledger),
        "defaults": family_remarks(spec, guessed_in(ledger.specs[-1].text)),
        "earlier": earlier_summaries(spec, ledger.specs[-1], content),
        "unread": [file.name for file, _ in inbox.due if file.name not in inbox.refused],
        "passed_over": inbox.passed_over,
        "implausible": implausible_values(spec, ledger, workspace.shown),
        "head": None,
        "next": "",
    }
    found["problems"] += [*inbox.faults, *inbox.refused.values()]
    found["flags"] += [*lost_folder(workspace, ledger), *blank_remarks(spec, ledger)]
    stale = news_since_proposal(spec, ledger)
    if stale:
        found["flags"].insert(0, stale)
    if withdrawals := due_withdrawals(workspace, ledger):
        found["flags"].insert(0, f"These will not go out: {in_words(withdrawals)}.")
    found["flags"][:0] = alerts(spec, ledger, 0, workspace.shown)
    if hold:
        found.update({"state": CampaignState.HELD, "ready": False, "finished_because": None})
    if ledger.head:
        with workspace.journal() as journal:
            found["head"] = journal.head()[1]
    folder = shell_word(workspace.shown)
    step = f"alloyloop step {folder}"
    stages = [one["stage"] for one in found["awaited"]] + [one["stage"] for one in found["to_test"]]
    unsent = {*stages} & {Stage.PROPOSED, Stage.APPROVED, Stage.PREPARED}
    tests = [spec.test(one["test"]).lab_beside(spec.lab).kind for one in found["to_test"]]
    on_sheets = {
        "sample": found["pending"] * (spec.lab.kind == "folder"),
        "test": tests.count("folder"),
    }
    if hold.incomplete or (hold and not spec_problem):
        found["next"] = hold.command
    elif inbox.faults:
        found["next"] = f"make the inbox readable, then: {step}"
    elif spec_problem or inbox.refused:
        found["next"] = f"mend what was refused, then: {step}"
    elif found["state"] == CampaignState.AWAITING_APPROVAL:
        found["next"] = f'alloyloop approve {folder} --reason "..."'
        if stale:
            found["next"] += f", or: alloyloop repropose {folder}. {stale}"
    elif found["unread"] or found["ready"] or unsent:
        found["next"] = step
    elif found["state"] == CampaignState.FINISHED and found["promising"] and not found["best"]:
        test, sample = shell_word(spec.tests[0].name), found["promising"][0]["sample_id"]
        found["next"] = (
            f'no alloy has been tested: alloyloop order {folder} {test} {sample} --reason "..."'
        )
    elif found["state"] == CampaignState.FINISHED:
        found["next"] = f"alloyloop report {folder}"
    elif any(on_sheets.values()):
        awaited = " and ".join(counted(n, kind) for kind, n in on_sheets.items() if n)
        place = Path(workspace.shown, spec.lab.inbox)
        found["next"] = f"drop results for {awaited} in {place}, then: {step}"
    else:
        found["next"] = f"{step}, or leave it to: alloyloop run {folder}"
    if unlabelled := awaiting_a_label(spec, ledger):
        found["flags"].append(
            f"An X-ray pattern but no phase: {listed(unlabelled)}. "
            f"For suggestions: alloyloop xrd {folder}"
        )
    if found["implausible"] and not hold:
        waiting = counted(len(found["implausible"]), "implausible value")
        found["next"] = f"confirm or correct {waiting}, then: {found['next']}"
    return found


def _named_file(workspace: Workspace, spec: Spec, ledger: Ledger, role: str) -> bytes:
    if ledger.specs[-1].event > ledger.head:  # An edit that is not recorded yet.
        return read_named_files(spec, workspace.folder)[role]
    with workspace.journal() as journal:
        return journal.file(ledger.specs[-1].files[role])


def _literature(workspace: Workspace, spec: Spec, ledger: Ledger) -> list[LiteratureStart]:
    pool = partial(_named_file, workspace, spec, ledger, "pool")
    try:
        return literature_starts(spec, ledger.specs[-1], pool, recorded_units(spec, ledger))
    except Refusal:  # The next proposal reports it.
        return []
