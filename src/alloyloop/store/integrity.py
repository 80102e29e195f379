"""Whether the log, the tables and the stored files still agree."""

from collections import defaultdict
from itertools import zip_longest
from typing import Any

from sqlalchemy import select

from alloyloop.domain.errors import Refusal
from alloyloop.store.journal import GENESIS, Journal
from alloyloop.store.tables import FACT_TABLES, FILES


def check_record(journal: Journal) -> list[str]:
    """Every event's hash, in order; or a refusal that names the first difference."""
    hashes: list[str] = []
    expected: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for number, entry in enumerate(journal.entries(after=-(2**62)), 1):
        if entry.number != number:
            raise Refusal(f"Event {number} is missing: the log goes on with event {entry.number}.")
        if entry.hash != entry.digest():
            raise Refusal(f"Event {number} ({entry.kind}) does not match its hash.")
        if entry.previous != (hashes[-1] if hashes else GENESIS):
            raise Refusal(f"Event {number} does not follow from event {number - 1}.")
        hashes.append(entry.hash)
        for name, rows in entry.rows().items():
            expected[name] += [{"event": number} | row for row in rows]
    for table in FACT_TABLES.values():
        columns = [column for column in table.c if column.name != "position"]
        try:
            found = (
                journal.connection.execute(select(*columns).order_by(table.c.position))
                .mappings()
                .all()
            )
        except ValueError:
            raise Refusal(f'Table "{table.name}" holds a cell that is not JSON.') from None
        for position, (wanted, row) in enumerate(zip_longest(expected[table.name], found), 1):
            if wanted != (row := dict(row) if row else None):
                raise Refusal(f'Table "{table.name}", row {position}: {_difference(wanted, row)}.')
    named = [key for row in expected["specversion"] for key in row["files"].values()]
    named += [row["file"] for row in expected["measurement"] + expected["intake"] if row["file"]]
    for key in dict.fromkeys([*named, *journal.connection.execute(select(FILES.c.hash)).scalars()]):
        journal.file(key)
    return hashes


def _difference(wanted: dict[str, Any] | None, found: dict[str, Any] | None) -> str:
    if not wanted:
        return f"no event added it ({found!s:.120})"
    about = wanted.get("sample") or wanted.get("id") or "it"
    if not found:
        return f"it is missing; event {wanted['event']} added it for {about}"
    name = next(key for key in found if found[key] != wanted.get(key))
    recorded = f"event {wanted['event']} recorded {wanted.get(name)!r:.80} for {about}"
    return f"{name} is {found[name]!r:.80}, but {recorded}"
