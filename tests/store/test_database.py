import sqlite3
from contextlib import closing

import pytest
from sqlalchemy import JSON, Boolean, Column, Float, Integer, LargeBinary, inspect
from sqlmodel import Field, SQLModel

from alloyloop import Refusal
from alloyloop.store import migrations
from alloyloop.store.database import Database
from alloyloop.store.tables import Stored


def run_sql(path, statement):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(statement).fetchall()


def test_the_migrations_give_every_field_of_every_fact_its_column(tmp_path):
    def kind(column_type):
        return next(
            k
            for k in (Boolean, Integer, Float, JSON, LargeBinary, object)
            if isinstance(column_type, k)
        )

    database = Database(tmp_path / "campaign.db")
    database.create()
    with database.transaction(write=False) as connection:
        found = inspect(connection)
        assert {*found.get_table_names()} == {*Stored.metadata.tables}
        for name, table in Stored.metadata.tables.items():
            migrated = {
                c["name"]: (kind(c["type"]), c["nullable"]) for c in found.get_columns(name)
            }
            assert migrated == {c.name: (kind(c.type), c.nullable) for c in table.c}


def test_a_users_own_tables_may_have_the_names_of_ours(bench):
    for name in ("Sample", "Event"):
        fields = {"__annotations__": {"id": int}, "id": Field(primary_key=True)}
        type(SQLModel)(name, (SQLModel,), fields, table=True)
    assert {*SQLModel.metadata.tables} >= {"sample", "event"} and len(bench.samples()) == 4
    assert "measurement" not in SQLModel.metadata.tables


def foreign(path):
    path.unlink()
    run_sql(path, "create table recipes (name)")


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: path.write_bytes(b""), "is empty"),
        (lambda path: path.write_bytes(b"not a database" * 99), "damaged or not"),
        (lambda path: path.write_bytes(path.read_bytes()[:20_000]), "damaged"),
        (lambda path: run_sql(path, "drop table measurement"), "damaged"),
        (lambda path: run_sql(path, "pragma user_version = 99"), "newer"),
        (foreign, "not an alloyloop database"),
    ],
)
def test_an_unusable_database_is_refused_and_left_untouched(bench, spoil, cause):
    path = bench.folder / "campaign.db"
    spoil(path)
    before = path.read_bytes()
    for verb in (bench.step, bench.status):
        with pytest.raises(Refusal, match=cause):
            verb()
    assert path.read_bytes() == before


def test_a_migration_is_backed_up_first_and_is_atomic(bench, monkeypatch):
    def add_column(operations):
        operations.add_column("sample", Column("mass", Integer))

    def break_off(operations):
        add_column(operations)
        raise RuntimeError("power cut")

    path, version = bench.folder / "campaign.db", len(migrations.STEPS)
    try:
        migrations.STEPS.append(break_off)
        for _ in range(2):
            with pytest.raises(RuntimeError):
                bench.status()
        assert run_sql(path, "pragma user_version") == [(version,)]
        migrations.STEPS.pop()
        bench.campaign.remake("LF-001-01", reason="the older version goes on for a while")
        samples = bench.samples()
        migrations.STEPS.append(add_column)
        assert bench.samples() == samples
        assert run_sql(path, "pragma user_version") == [(version + 1,)]
    finally:
        migrations.STEPS.pop()
    copies = bench.folder.glob("campaign.format-*")
    assert {copy.name: run_sql(copy, "select count(*) from sample") for copy in copies} == {
        f"campaign.format-{version}.db": [(4,)],
        f"campaign.format-{version}.2.db": [(5,)],
    }


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o664, 0o400])
def test_a_backup_and_its_draft_are_no_more_open_than_the_database(bench, monkeypatch, mode):
    def connect(path, *given, real=sqlite3.connect, **options):
        connection = real(path, *given, **options)
        drafts.extend(draft.stat().st_mode & 0o777 for draft in bench.folder.rglob(".*.tmp"))
        return connection

    drafts = []
    (bench.folder / "campaign.db").chmod(mode)
    monkeypatch.setattr(sqlite3, "connect", connect)
    assert bench.campaign.backup().stat().st_mode & 0o777 == mode
    assert {*drafts} == {0o600}


def test_a_database_that_another_program_holds_is_said_to_be_locked(bench, monkeypatch):
    monkeypatch.setattr("alloyloop.store.database.BUSY_SECONDS", 0)
    with closing(sqlite3.connect(bench.folder / "campaign.db")) as other:
        other.execute("begin exclusive")
        with pytest.raises(Refusal, match="locked by another program"):
            bench.status()
