"""Bringing a database up to a copy of its events, with the same times, names and hashes."""

from dataclasses import asdict, dataclass, field

from alloyloop.domain.text import counted
from alloyloop.store.derived import derived_rows, fact_tables, named_files, rows_added
from alloyloop.store.event_copy import EVENT_COPY, EventCopy
from alloyloop.store.journal import Journal, LoggedEvent, digest
from alloyloop.store.tables import EVENTS, FACT_TABLES


@dataclass
class Difference:
    """What a copy of the events has, and a database lacks."""

    following: list[LoggedEvent] = field(default_factory=list)
    """The events that continue from the database's last one, and so can be replayed."""
    files: dict[str, bytes] = field(default_factory=dict)
    """The stored files that the database lacks, by hash."""
    unreplayable: list[LoggedEvent] = field(default_factory=list)
    """The events that cannot be replayed, because the histories differ or a line is damaged."""
    damaged_lines: int = 0
    """The number of lines of the copy that cannot be read, or do not match their hash."""


def describe_gap(journal: Journal, copy: EventCopy) -> tuple[str, str]:
    """Two texts: what the database lacks of the event copy, and what `resume` will do about it."""
    (last, head), extent = journal.head(), copy.extent()
    if not extent:
        return (
            f"The end of {EVENT_COPY} is damaged, so campaign.db may lack events.",
            "To replay those that can be read, and start a new copy",
        )
    if last < extent.events and (
        not last or any(entry.previous == head for entry in copy.entries())
    ):
        return (
            f"campaign.db lacks the last {counted(extent.events - last, 'event')} in "
            f"{EVENT_COPY}, so it may have been restored from a backup.",
            "To replay what it lacks",
        )
    return (
        f"campaign.db and {EVENT_COPY} hold different histories, so the database may come from "
        "another folder. If that is a mistake, put the right one back.",
        "To go on with this one, and list what it lacks",
    )


def difference(journal: Journal, copy: EventCopy) -> Difference:
    """What the copy has and the database lacks. Each event is checked against its hash."""
    missing, hashes, stored = Difference(), journal.hashes(), journal.file_hashes()
    head = journal.head()[1]
    for content in copy.contents():
        if content is None:
            missing.damaged_lines += 1
        elif isinstance(content, bytes):
            if (key := digest(content)) not in stored:
                stored.add(key)
                missing.files[key] = content
        elif hashes.get(content.number) == content.hash:
            continue
        elif content.previous == head and stored.issuperset(named_files(rows_added(content))):
            missing.following.append(content)
            head = content.hash
        else:
            missing.unreplayable.append(content)
    return missing


def catch_up(journal: Journal, missing: Difference) -> None:
    """Adds the events in `missing.following` to the database, with their files and table rows.

    Events of an older format get the rows that the migrations give.
    """
    if not missing.following:
        return
    last, connection = journal.head()[0], journal.connection
    for content in missing.files.values():
        journal.keep(content)
    connection.execute(EVENTS.insert(), [asdict(entry) for entry in missing.following])
    tables = fact_tables(connection)
    rows = derived_rows([rows_added(entry) for entry in journal.entries()], tables)
    for name in (table.name for table in FACT_TABLES.values()):
        if new := [row for row in rows[name] if row["event"] > last]:
            connection.execute(tables[name].insert(), new)
