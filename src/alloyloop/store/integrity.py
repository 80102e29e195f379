"""Whether the log, the tables and the stored files still agree."""

from itertools import zip_longest

from alloyloop.domain.errors import Refusal
from alloyloop.store.derived import (
    Row,
    Rows,
    derived_rows,
    fact_tables,
    named_files,
    rows_added,
    stored_rows,
)
from alloyloop.store.journal import GENESIS, Journal
from alloyloop.store.tables import FACT_TABLES


def check_record(journal: Journal) -> list[str]:
    """Checks the hash chain, the tables and the stored files, and returns the events' hashes.

    It raises a refusal that describes the first mismatch.
    """
    hashes: list[str] = []
    events: list[Rows] = []
    for number, entry in enumerate(journal.entries(after=-(2**62)), 1):
        if entry.number != number:
            raise Refusal(f"Event {number} is missing: the log goes on with event {entry.number}.")
        if entry.hash != entry.digest():
            raise Refusal(f"Event {number} ({entry.kind}) does not match its hash.")
        if entry.previous != (hashes[-1] if hashes else GENESIS):
            raise Refusal(f"Event {number} does not follow from event {number - 1}.")
        hashes.append(entry.hash)
        events.append(rows_added(entry))
    tables = fact_tables(journal.connection)
    expected = derived_rows(events, tables)
    for name in dict.fromkeys(
        [*(table.name for table in FACT_TABLES.values()), *tables, *expected]
    ):
        stored = stored_rows(journal.connection, tables[name]) if name in tables else []
        for position, (wanted, row) in enumerate(zip_longest(expected[name], stored), 1):
            if wanted != row:
                raise Refusal(f'Table "{name}", row {position}: {_difference(wanted, row)}.')
    for key in dict.fromkeys([*named_files(expected), *sorted(journal.file_hashes())]):
        journal.file(key)
    return hashes


def _difference(wanted: Row | None, stored: Row | None) -> str:
    """A clause that says how a stored row differs from the one that the events give."""
    if not wanted:
        return f"no event added it ({stored!s:.120})"
    about = wanted.get("sample") or wanted.get("id") or "it"
    if not stored:
        return f"it is missing; event {wanted['event']} added it for {about}"
    if unshared := stored.keys() ^ wanted.keys():
        name = min(unshared)
        return f"the column {name} is {'not part of the format' if name in stored else 'missing'}"
    name = next(key for key in stored if stored[key] != wanted[key])
    recorded = f"event {wanted['event']} recorded {wanted[name]!r:.80} for {about}"
    return f"{name} is {stored[name]!r:.80}, but {recorded}"
