"""What a person or an automation should hear of. Names and counts only, and no measured value."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import TypedDict

from alloyloop.domain.record.facts import Notice
from alloyloop.domain.record.ledger import Ledger
from alloyloop.domain.record.states import EventKind, Stage, Topic
from alloyloop.domain.text import counted, listed
from alloyloop.flows.workspace import Workspace, spec_of
from alloyloop.store.journal import LoggedEvent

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
    EventKind.PROBLEM_SOLVED,
)
HELD = ("held", "the campaign is on hold, and needs a person")
"""The name and summary of the message about a hold."""
_LAB_NEWS = {
    True: ("lab_down", "the lab does not take or return samples; `status` says why"),
    False: ("lab_back", "the lab works again"),
}


class News(TypedDict):
    """One message to a person or an automation, as a webhook receives it."""

    event: str
    """The kind of news, like `batch_ready`."""
    summary: str
    number: int
    """The number of the event in the history that it is about."""
    at: str
    campaign: str


def news_since(workspace: Workspace, ledger: Ledger, number: int) -> Iterator[News]:
    """The messages that are due for the events after the one with this number, oldest first."""
    withheld: dict[int, list[str]] = defaultdict(list)
    for value in ledger.withheld(after=number):
        withheld[value.event].append(value.sample)
    with workspace.journal() as journal:
        entries = list(journal.entries(after=number, kinds=_KINDS))
        # Events of results can be very large, so only those with news are read.
        entries += [next(journal.entries(after=event - 1)) for event in withheld]
        notices = list(journal.facts(Notice, ledger.head)) if entries else []
    # An outage is told once, although its cause may change while it lasts.
    of_lab = [Notice(Topic.LAB, ""), *(notice for notice in notices if notice.topic == Topic.LAB)]
    turns = {b.event: b for a, b in pairwise(of_lab) if bool(a.message) != bool(b.message)}
    for entry in sorted((e for e in entries if e.number <= ledger.head), key=lambda e: e.number):
        news: tuple[str, str] | None
        if turn := turns.get(entry.number):
            news = _LAB_NEWS[bool(turn.message)]
        elif samples := withheld.get(entry.number):
            news = _implausible(samples)
        else:
            news = _news(entry, ledger)
        if news:
            name = spec_of(ledger).name
            yield News(
                event=str(news[0]), summary=news[1], number=entry.number, at=entry.at, campaign=name
            )


def _implausible(samples: list[str]) -> tuple[str, str]:
    """The kind and the text of the message that reports implausible values.

    `samples` has the sample id of each value.
    """
    return "implausible_result", (
        f"{counted(len(samples), 'implausible value')} of {listed({*samples})} will not be used "
        "without `confirm` or `correct`; `status` says why"
    )


def _news(entry: LoggedEvent, ledger: Ledger) -> tuple[str, str] | None:
    """The kind and the text of the message for an event, or None if it needs no message.

    A refusal's cause can quote measured values, so it is left out.
    """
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
        return HELD
    return ("finished", entry.summary) if entry.kind == EventKind.CAMPAIGN_FINISHED else None
