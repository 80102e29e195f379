"""Telling a webhook what needs attention. Each message is delivered at least once."""

import html
from collections.abc import Iterator
from itertools import takewhile
from typing import Any

from alloyloop.adapters.redaction import webhook_address
from alloyloop.adapters.spec_file import parse_spec
from alloyloop.domain.errors import Refusal
from alloyloop.domain.record.ledger import Ledger
from alloyloop.domain.record.states import EventKind, Stage, Topic
from alloyloop.domain.spec.lab import Notify
from alloyloop.domain.text import counted
from alloyloop.flows.workspace import Workspace, spec_of
from alloyloop.store.journal import Entry

TIMEOUT_SECONDS = 10
_KINDS = (
    EventKind.BATCH_PROPOSED,
    EventKind.SAMPLE_ADDED,
    EventKind.SAMPLE_REMADE,
    EventKind.SAMPLES_SENT,
    EventKind.TESTS_ORDERED,
    EventKind.TESTS_SENT,
    EventKind.SAMPLE_LOST,
    EventKind.FILE_REFUSED,
    EventKind.CAMPAIGN_FINISHED,
    EventKind.PROBLEM,
    EventKind.NOTIFIED,
)


def notify(workspace: Workspace) -> None:
    ledger = workspace.ledger()
    spec, fault, told = spec_of(ledger), "", []
    try:
        for message in _untold(workspace, ledger) if spec.notify != Notify() else ():
            from alloyloop.adapters.http import Endpoint

            url = webhook_address(spec, workspace.folder)
            # Chat services show `text`, and read angle brackets in it as commands.
            text = html.escape(f"{spec.name}: {message['summary']}", quote=False)
            Endpoint(url, TIMEOUT_SECONDS).call(
                "POST", body=message | {"campaign": spec.name, "text": text}
            )
            told.append(message["event"])
    except Refusal as refusal:
        fault = f"The webhook was not told: {refusal}"
    workspace.set_notice(Topic.WEBHOOK, fault)
    if told and not fault:
        with workspace.journal(write=True) as journal:
            journal.append(EventKind.NOTIFIED, f"the webhook was told: {', '.join(told)}", [])


def _untold(workspace: Workspace, ledger: Ledger) -> Iterator[dict[str, Any]]:
    with_webhook = takewhile(
        lambda version: parse_spec(version.text).notify != Notify(), ledger.specs[::-1]
    )
    with workspace.journal() as journal:
        entries = list(journal.entries(after=list(with_webhook)[-1].event, kinds=_KINDS))
    last = max((entry.number for entry in entries if entry.kind == EventKind.NOTIFIED), default=0)
    for entry in entries:
        if entry.number > last and (news := _news(entry, ledger)):
            yield {"event": news[0], "summary": news[1], "number": entry.number, "at": entry.at}


def _news(entry: Entry, ledger: Ledger) -> tuple[str, str] | None:
    """Names and counts only: a refusal's cause can quote measured values."""
    rows = entry.rows()
    if made := rows.get("proposal") or rows.get("sample"):
        needed = "approval_needed", f"batch {made[0]['batch']} needs approval"
        return needed if spec_of(ledger).approval else None
    if entry.kind == EventKind.SAMPLES_SENT:
        batch = ledger.records[rows["move"][0]["sample"]].sample.batch
        first = min(m.event for r in ledger.batch(batch) for m in r.moves if m.stage == Stage.SENT)
        return ("batch_ready", f"batch {batch} is ready") if first == entry.number else None
    if rows.get("orderedtest") and spec_of(ledger).approval:
        return "approval_needed", f"{counted(len(rows['orderedtest']), 'test')} to approve"
    if entry.kind == EventKind.TESTS_SENT:
        return "tests_ready", entry.summary.rpartition(" (")[0]
    if entry.kind == EventKind.SAMPLE_LOST and rows.get("ordermove"):
        return "test_lost", f"the fate of a test of {rows['ordermove'][0]['sample']} is unknown"
    if entry.kind == EventKind.SAMPLE_LOST:
        return EventKind.SAMPLE_LOST, f"the fate of {rows['move'][0]['sample']} is unknown"
    if entry.kind == EventKind.FILE_REFUSED and (name := rows["intake"][0]["name"]).startswith(
        "inbox/"
    ):
        return EventKind.FILE_REFUSED, f"{name} was refused"
    if entry.kind == EventKind.PROBLEM and rows["notice"][0]["topic"] == Topic.HOLD:
        return "held", "the campaign is on hold, and needs a person"
    return ("finished", entry.summary) if entry.kind == EventKind.CAMPAIGN_FINISHED else None
