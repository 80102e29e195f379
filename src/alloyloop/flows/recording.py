"""Writes a decision into the history, with its summary."""

from alloyloop.domain.errors import Refusal
from alloyloop.domain.record.pending_events import PendingEvent
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.views.event_words import summary_of
from alloyloop.store.journal import Journal


def record(journal: Journal, spec: Spec, event: PendingEvent, reason: str = "") -> int:
    """Appends the event to the journal, and returns its number."""
    journal.append(event.kind, summary_of(spec, event), event.facts, reason)
    return journal.head()[0]


def required(reason: str) -> str:
    """Returns the reason for a decision, and refuses a blank one."""
    if not reason.strip():
        raise Refusal('The history needs to know why: give --reason "...".')
    return reason
