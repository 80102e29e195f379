"""The steps from one stored format to the next. A released step is never edited.

`verify` runs the steps again on the rows of old events, and tells an event's format by its columns.
So a step may add, rename and drop tables and columns, and fill a new column from the fact tables.
It never rewrites a column that stays, and never uses a dropped name again.
"""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from sqlalchemy import JSON, Boolean, Column, Connection, Float, ForeignKey, Integer, LargeBinary
from sqlalchemy import String as Text

if TYPE_CHECKING:
    from alembic.operations import Operations

APPLICATION_ID = 0x416C4C70


def _format_1(operations: "Operations") -> None:
    """Creates the event log, the stored files, and the tables of specs, samples and results."""

    def column(name: str, kind: Any, refers: str = "", **options: bool) -> Column[Any]:
        keys = [ForeignKey(refers)] if refers else []
        return Column(name, kind, *keys, **({"nullable": False} | options))  # type: ignore[arg-type]

    def texts(*names: str) -> list[Column[Any]]:
        return [column(name, Text) for name in names]

    def documents(*names: str) -> list[Column[Any]]:
        return [column(name, JSON) for name in names]

    def derived(name: str, *columns: Column[Any]) -> None:
        position = column("position", Integer, primary_key=True)
        operations.create_table(name, position, column("event", Integer, "event.number"), *columns)

    operations.create_table(
        "event",
        column("number", Integer, primary_key=True),
        *texts("at", "kind", "actor", "reason", "summary", "facts", "previous", "hash"),
    )
    operations.create_table(
        "file", column("hash", Text, primary_key=True), column("content", LargeBinary)
    )
    derived("specversion", *texts("text"), *documents("files"))
    derived(
        "proposal",
        column("batch", Integer),
        column("size", Integer),
        *texts("method"),
        *documents("seed", "versions", "review"),
    )
    derived(
        "sample",
        column("id", Text, unique=True),
        column("batch", Integer),
        *documents("composition", "treatment", "awaited", "reasons"),
        column("remake_of", Text, nullable=True),
    )
    derived("alias", *texts("name"), column("sample", Text, "sample.id"))
    derived("move", column("sample", Text, "sample.id"), *texts("stage", "lab", "handle", "detail"))
    derived(
        "measurement",
        column("id", Integer, unique=True),
        column("sample", Text, "sample.id"),
        *texts("property"),
        column("number", Float, nullable=True),
        *texts("text", "unit", "specimen", "source"),
        column("file", Text, "file.hash", nullable=True),
        column("row", Integer, nullable=True),
        column("replaces", Boolean),
    )
    derived("retraction", column("measurement", Integer, "measurement.id", unique=True))
    derived(
        "intake",
        *texts("name"),
        column("file", Text, "file.hash", nullable=True),
        *texts("outcome", "message", "rules"),
    )
    derived("notice", *texts("topic", "message"))
    derived("closure", *texts("reason"), column("exhausted", Boolean), *documents("review"))


def _format_2(operations: "Operations") -> None:
    """Adds the tables of retired ids, resumptions, pool values, seals and ordered tests."""
    for table, name, kind, default in (
        ("sample", "leeway", JSON, "{}"),
        ("measurement", "sheet", Text, ""),
        ("retraction", "cause", Text, ""),
        ("intake", "digest", Text, ""),
        ("intake", "size", Integer, "0"),
    ):
        operations.add_column(table, Column(name, kind, nullable=False, server_default=default))
    for table, columns in (
        ("retirement", {"id": Text}),
        ("resumption", {"prefix": Text, "batches": JSON}),
        ("poolvalue", {"sample": Text, "name": Text, "number": Float}),
        ("seal", {"folder": Text, "name": Text, "stamp": Text}),
        ("round", {"number": Integer, "sizes": JSON, "versions": JSON, "review": JSON}),
        (
            "orderedtest",
            {"number": Integer, "sample": Text, "test": Text, "round": Integer, "reasons": JSON},
        ),
        (
            "ordermove",
            {"number": Integer}
            | dict.fromkeys(("sample", "stage", "lab", "handle", "detail"), Text),
        ),
    ):
        _create_fact_table(operations, table, columns)


def _format_3(operations: "Operations") -> None:
    """Adds melts, attachments, notes, stored schemas, and the conditions and bounds of values."""
    _create_fact_table(operations, "sighting", {"id": Text, "source": Text})
    _create_fact_table(operations, "request", {"sample": Text, "awaited": JSON})
    _create_fact_table(operations, "withholding", {"measurement": Integer, "cause": Text})
    _create_fact_table(operations, "confirmation", {"measurement": Integer})
    _create_fact_table(operations, "meltstock", {"melt": Text, "used_up": Boolean})
    _create_fact_table(operations, "meltname", {"name": Text, "melt": Text})
    _create_fact_table(
        operations,
        "attachment",
        {"sample": Text, "name": Text, "digest": Text, "size": Integer, "kind": Text}
        | {"remarks": JSON, "specimen": Text, "rules": Text, "withdrawn": Boolean}
        | {"methods": JSON},
    )
    _create_fact_table(operations, "note", {"sample": Text, "text": Text})
    for table, name, kind, default in (
        ("specversion", "schemas", JSON, "{}"),
        ("intake", "schemas", JSON, "{}"),
        ("measurement", "given_unit", Text, ""),
        ("measurement", "conditions", Text, ""),
        ("measurement", "bound", Text, ""),
        ("measurement", "method", Text, ""),
        ("sample", "melt", Text, ""),
        ("sample", "place", JSON, "{}"),
    ):
        operations.add_column(table, Column(name, kind, nullable=False, server_default=default))


def _create_fact_table(operations: "Operations", table: str, columns: Mapping[str, Any]) -> None:
    """Creates a table with `position`, `event` and these columns. Only floats may be NULL."""
    operations.create_table(
        table,
        Column("position", Integer, primary_key=True),
        Column("event", Integer, ForeignKey("event.number"), nullable=False),
        *(Column(name, kind, nullable=kind is Float) for name, kind in columns.items()),
    )


STEPS: list[Callable[["Operations"], None]] = [_format_1, _format_2, _format_3]
"""The migrations in order: `STEPS[n]` leads to format n + 1, which is the `user_version`."""


def migrate(connection: Connection, version: int | None = None) -> None:
    """Brings the database to a format, by default the newest, inside the caller's transaction."""
    from alembic.migration import MigrationContext
    from alembic.operations import Operations

    current = connection.exec_driver_sql("PRAGMA user_version").scalar_one()
    for step in STEPS[current:version]:
        step(Operations(MigrationContext.configure(connection)))
    connection.exec_driver_sql(f"PRAGMA application_id = {APPLICATION_ID}")
    connection.exec_driver_sql(f"PRAGMA user_version = {version or len(STEPS)}")
