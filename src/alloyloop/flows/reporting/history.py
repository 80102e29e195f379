"""The event log, as auditors read it."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, time
from typing import Any

from alloyloop.adapters.redaction import without_secrets
from alloyloop.domain.errors import Refusal, nearest
from alloyloop.domain.record.ledger import Ledger
from alloyloop.domain.record.states import EventKind
from alloyloop.flows.workspace import Workspace


def history(
    workspace: Workspace,
    sample: str | None = None,
    batch: int | None = None,
    kind: str | None = None,
    since: str | None = None,
    until: str | None = None,
) -> list[dict[str, Any]]:
    if kind and kind not in list(EventKind):
        raise Refusal(f'"{kind}" is not a kind of event.{nearest(kind, EventKind)}')
    first, last = _moment(since, False), _moment(until, True)
    if not workspace.database.path.exists():
        return []
    with workspace.journal() as journal:
        ledger, entries = journal.ledger(), list(journal.entries())
    wanted = ledger.require(sample).id if sample else None
    events = []
    for entry in entries:
        rows, at = entry.rows(), entry.moment()
        for version in rows.get("specversion", ()):
            # Format 1 stored secrets, and its events never change.
            with suppress(Refusal):
                version["text"] = without_secrets(version["text"])
        samples = list(dict.fromkeys(_samples(rows, ledger)))
        batches = sorted({ledger.records[name].sample.batch for name in samples})
        chosen = (
            kind in (None, entry.kind) and wanted in (None, *samples) and batch in (None, *batches)
        )
        if chosen and (first or at) <= at <= (last or at):
            facts = {"samples": samples, "batches": batches, "facts": rows}
            events.append(
                {key: value for key, value in vars(entry).items() if key != "facts"} | facts
            )
    return events


def _samples(rows: dict[str, list[dict[str, Any]]], ledger: Ledger) -> Iterator[str]:
    yield from (row["id"] for row in rows.get("sample", ()))
    yield from (row["sample"] for table in rows.values() for row in table if "sample" in row)
    yield from (
        ledger.measurements[row["measurement"]].sample for row in rows.get("retraction", ())
    )


def _moment(text: str | None, end: bool) -> datetime | None:
    """A bare date stands for the whole of that day; times are UTC unless they say otherwise."""
    if not text:
        return None
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        raise Refusal(f'"{text}" is not a date like 2026-03-31 or 2026-03-31T14:00.') from None
    if end and len(text.strip()) <= len("2026-03-31"):
        moment = datetime.combine(moment, time.max)
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
