"""The event log, as auditors read it."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, time
from typing import cast

from alloyloop.adapters.redaction import without_secrets
from alloyloop.domain.errors import Refusal, nearest
from alloyloop.domain.record.ledger import Ledger
from alloyloop.domain.record.states import EventKind
from alloyloop.domain.views.audit_fields import Event, EventHeading, FactRows
from alloyloop.flows.workspace import Workspace


def history(
    workspace: Workspace,
    sample: str | None = None,
    batch: int | None = None,
    kind: str | None = None,
    since: str | date | None = None,
    until: str | date | None = None,
) -> list[Event]:
    """The events that match every given filter, oldest first.

    `sample` may also name a melt. Times are in UTC unless they say otherwise, and a bare date
    stands for the whole of that day.
    """
    if kind and kind not in list(EventKind):
        raise Refusal(f'"{kind}" is not a kind of event.{nearest(kind, EventKind)}')
    first, last = _moment(since, False), _moment(until, True)
    if not workspace.database.path.exists():
        return []
    with workspace.journal() as journal:
        ledger, entries = journal.ledger(), list(journal.entries())
    melt = ledger.melt_named(sample) if sample and not ledger.named(sample) else None
    wanted = {record.id for record in ledger.melts.get(melt or "", ())}
    if sample and not wanted:
        wanted = {ledger.require(sample).id}
    events: list[Event] = []
    for entry in entries:
        rows, at = entry.rows(), entry.moment()
        for version in rows.get("specversion", ()):
            # Format 1 stored secrets, and its events never change.
            with suppress(Refusal):
                version["text"] = without_secrets(version["text"])
        samples = list(dict.fromkeys(_samples(rows, ledger)))
        batches = sorted({ledger.records[name].sample.batch for name in samples})
        chosen = (
            kind in (None, entry.kind)
            and (not wanted or wanted & {*samples})
            and batch in (None, *batches)
        )
        if chosen and (first or at) <= at <= (last or at):
            events.append(
                {
                    "number": entry.number,
                    "at": entry.at,
                    "kind": entry.kind,
                    "actor": entry.actor,
                    "reason": entry.reason,
                    "summary": entry.summary,
                    "previous": entry.previous,
                    "hash": entry.hash,
                    "samples": samples,
                    "batches": batches,
                    "facts": rows,
                }
            )
    return events


def heading(event: Event) -> EventHeading:
    """The event without its facts."""
    return cast(EventHeading, {key: value for key, value in event.items() if key != "facts"})


def _samples(rows: FactRows, ledger: Ledger) -> Iterator[str]:
    """Yields the id of each sample that one event's stored facts refer to, maybe repeatedly."""
    yield from (str(row["id"]) for row in rows.get("sample", ()))
    yield from (str(row["sample"]) for table in rows.values() for row in table if row.get("sample"))
    for row in rows.get("meltstock", ()):
        yield from (record.id for record in ledger.coupons_of(str(row["melt"])))
    for row in (*rows.get("retraction", ()), *rows.get("confirmation", ())):
        yield ledger.measurements[cast(int, row["measurement"])].sample


def _moment(given: str | date | None, end: bool) -> datetime | None:
    """Parses a date or an ISO text into a time, which is in UTC unless the text has a zone.

    A bare date gives the start of its day or, with `end`, the end. No text gives None.
    """
    if not given:
        return None
    text = str(given)
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        raise Refusal(f'"{text}" is not a date like 2026-03-31 or 2026-03-31T14:00.') from None
    if end and len(text.strip()) <= len("2026-03-31"):
        moment = datetime.combine(moment, time.max)
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
