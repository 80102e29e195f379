"""The rows that a log's events stand for, in the newest format.

An event is never rewritten, so it names the columns of its own format. Its rows are carried forward
by the migrations themselves, in a scratch database, so there is no second account of what they do.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, TableClause, column, create_engine, inspect, select, table
from sqlalchemy.exc import StatementError

from alloyloop.domain.errors import Refusal
from alloyloop.store.journal import LoggedEvent
from alloyloop.store.migrations import STEPS, migrate

Row = dict[str, Any]
Rows = dict[str, list[Row]]
"""Lists of rows, by the name of their table."""


def rows_added(entry: LoggedEvent) -> Rows:
    """By table name, the rows that an event added, each with the event's number under `event`."""
    tables = ((name, rows) for name, rows in entry.rows().items() if rows)
    return {name: [{"event": entry.number} | row for row in rows] for name, rows in tables}


def named_files(rows: Rows) -> list[str]:
    """The hashes of the stored files that these rows refer to."""
    named = [key for row in rows.get("specversion", ()) for key in row["files"].values()]
    for name in ("measurement", "intake"):
        named += [row["file"] for row in rows.get(name, ()) if row["file"]]
    return named


def fact_tables(connection: Connection) -> dict[str, TableClause]:
    """The database's fact tables by name, each with all its columns except `position`."""
    inspector, tables = inspect(connection), {}
    for name in inspector.get_table_names():
        kinds = {described["name"]: described["type"] for described in inspector.get_columns(name)}
        if kinds.pop("position", None) is not None and "event" in kinds:
            tables[name] = table(name, *(column(*pair) for pair in kinds.items()))
    return tables


def stored_rows(connection: Connection, source: TableClause) -> list[Row]:
    """All the rows of a fact table, in the order in which they were added."""
    try:
        query = select(source).order_by(column("position"))
        return [dict(row) for row in connection.execute(query).mappings()]
    except (ValueError, TypeError):
        raise Refusal(f'Table "{source.name}" holds a cell that is not JSON.') from None


def derived_rows(events: Sequence[Rows], tables: Mapping[str, TableClause]) -> Rows:
    """By table name, the rows that `tables` should hold after all these events.

    `events` has the rows that each event added, from the first on. Rows of an older format are
    migrated.
    """
    older = max((n for n, rows in enumerate(events, 1) if not _fit(rows, tables)), default=0)
    expected: Rows = defaultdict(list, _migrated(events[:older]) if older else {})
    for added in events[older:]:
        for name, rows in added.items():
            expected[name] += rows
    return expected


def _fit(added: Rows, tables: Mapping[str, TableClause]) -> bool:
    """Whether an event's rows have exactly the columns of these tables."""
    return all(
        name in tables and rows[0].keys() == {*tables[name].c.keys()}
        for name, rows in added.items()
    )


def _migrated(events: Sequence[Rows]) -> Rows:
    """The rows of these events in the newest format, from migrating a scratch database."""
    engine = create_engine("sqlite://")
    try:
        with engine.connect() as scratch:
            version = 0
            tables: dict[str, TableClause] = {}
            for number, added in enumerate(events, 1):
                while not _fit(added, tables):
                    if (version := version + 1) > len(STEPS):
                        raise _misfit(number)
                    migrate(scratch, version)
                    tables = fact_tables(scratch)
                try:
                    for name, rows in added.items():
                        scratch.execute(tables[name].insert(), rows)
                except StatementError:
                    raise _misfit(number) from None
            migrate(scratch)
            return {
                name: stored_rows(scratch, source) for name, source in fact_tables(scratch).items()
            }
    finally:
        engine.dispose()


def _misfit(number: int) -> Refusal:
    """The refusal for an event whose rows fit no stored format."""
    return Refusal(
        f"Event {number} adds rows that fit no format of campaign.db. Restore it from a backup."
    )
