"""A campaign's status, with the next thing to do."""

import shlex
from typing import Any

from alloyloop.domain.ledger import Ledger
from alloyloop.domain.spec import Spec
from alloyloop.domain.status import summarise
from alloyloop.domain.words import counted
from alloyloop.flows.intake import last_refusal, untaken
from alloyloop.flows.workspace import Workspace


def status(workspace: Workspace) -> dict[str, Any]:
    return status_of(workspace, *workspace.view())


def status_of(
    workspace: Workspace, spec: Spec, ledger: Ledger, spec_problem: str
) -> dict[str, Any]:
    found = summarise(spec, ledger)
    waiting = {d.name: last_refusal(ledger, d) for d, _ in untaken(workspace, spec, ledger)}
    found["problems"] += filter(None, waiting.values())
    found["unread"] = [name for name, refusal in waiting.items() if not refusal]
    found["head"] = None
    if ledger.head:
        with workspace.journal() as journal:
            found["head"] = journal.head()[1]
    folder = shlex.quote(workspace.shown)
    step = f"alloyloop step {folder}"
    unsent = any(one["stage"] in ("proposed", "approved", "prepared") for one in found["awaited"])
    if spec_problem or any(waiting.values()):
        found["next"] = f"mend what was refused, then: {step}"
    elif found["state"] == "awaiting_approval":
        found["next"] = f'alloyloop approve {folder} --reason "..."'
    elif found["unread"] or found["ready"] or unsent:
        found["next"] = step
    elif found["state"] == "finished":
        found["next"] = f"alloyloop report {folder}"
    elif spec.lab.kind == "folder":
        awaited = counted(found["pending"], "sample")
        inbox = workspace.shown.rstrip("/") + "/" + spec.lab.inbox
        found["next"] = f"drop results for {awaited} in {inbox}, then: {step}"
    else:
        found["next"] = f"{step}, or leave it to: alloyloop run {folder}"
    return found
