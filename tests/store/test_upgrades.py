"""A campaign that release 0.1.0 wrote, through today's migrations and through made-up ones."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from sqlalchemy import JSON, Column, Float

from alloyloop import Campaign, Refusal
from alloyloop.flows.workspace import Workspace
from alloyloop.store import migrations
from alloyloop.store.integrity import check_record

FORMAT_1 = Path(__file__).parents[1] / "stored" / "format-1"
HEAD = (FORMAT_1 / "head.txt").read_text().strip()


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(FORMAT_1, tmp_path / "old")


@pytest.fixture
def add_step():
    released = len(migrations.STEPS)
    yield migrations.STEPS.append
    del migrations.STEPS[released:]


def run_sql(folder, statement, name="campaign.db"):
    with closing(sqlite3.connect(folder / name)) as connection, connection:
        return connection.execute(statement).fetchall()


def checked(folder):
    with Workspace(folder).journal() as journal:
        return check_record(journal)


def go_on(folder):
    """Adds rows to tables that have changed since format 1."""
    campaign = Campaign.open(folder)
    campaign.correct("melt 1", {"hardness": 2.3}, reason="measured again")
    campaign.remake("SC-002-02", reason="spilt")
    return campaign


def test_old_events_and_noted_heads_outlast_a_migration(folder):
    (folder / "campaign.db").chmod(0o600)
    events = run_sql(folder, "select * from event")
    found = go_on(folder).verify(HEAD)
    assert found["given_head_is_event"] == len(events) < found["events"]
    assert run_sql(folder, "pragma user_version") == [(len(migrations.STEPS),)]
    assert run_sql(folder, "select * from event")[: len(events)] == events
    assert run_sql(folder, "select * from event", "campaign.format-1.db") == events
    assert (folder / "campaign.format-1.db").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("statement", "finding"),
    [
        ("update sample set leeway = '{\"Al\": 5}' where position = 2", "row 2: leeway is {'Al'"),
        ("update retraction set cause = 'cut off'", "row 1: cause is 'cut off'"),
        ("update intake set size = 1", "row 1: size is 1"),
        ("update measurement set number = 9 where id = 1", "row 1: number is 9.0"),
        ("alter table alias add column note text", "the column note is not part of the format"),
        ("alter table intake drop column size", "the column size is missing"),
        ("drop table alias", '"alias", row 1: it is missing'),
    ],
)
def test_tampering_with_an_old_row_is_found(folder, statement, finding):
    assert checked(folder)[-1] == HEAD
    run_sql(folder, statement)
    with pytest.raises(Refusal, match=finding):
        Campaign.open(folder).verify()


def test_events_of_two_older_formats_verify_after_a_further_step(folder, add_step):
    head = go_on(folder).verify()["head"]
    add_step(lambda it: it.add_column("sample", Column("tags", JSON, server_default="[]")))
    campaign = Campaign.open(folder)
    campaign.remake("SC-002-03", reason="spilt")
    assert campaign.verify(head)["head"] != head
    run_sql(folder, "update sample set tags = '[1]' where position = 1")
    with pytest.raises(Refusal, match=r"tags is \[1\], but event \d+ recorded \[\]"):
        campaign.verify()


@pytest.mark.parametrize(
    ("statement", "finding"),
    [
        ("update measurement set value = 9 where id = 1", "value is 9.0"),
        ("update measurement set doubled = 9 where id = 1", "doubled is 9.0"),
        ("update nickname set name = 'melt 2'", "name is 'melt 2'"),
    ],
)
def test_a_step_may_rename_drop_and_fill(folder, add_step, statement, finding):
    def reshape(operations):
        with operations.batch_alter_table("measurement") as table:
            table.alter_column("number", new_column_name="value")
            table.drop_column("specimen")
            table.add_column(Column("doubled", Float))
        operations.execute("update measurement set doubled = 2 * value")
        operations.rename_table("alias", "nickname")
        operations.drop_table("closure")

    head = go_on(folder).verify()["head"]
    add_step(reshape)
    assert checked(folder)[-1] == head
    run_sql(folder, statement)
    with pytest.raises(Refusal, match=finding):
        checked(folder)
