"""Reading the ledger and appending events, within one transaction."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, fields
from datetime import UTC, datetime
from functools import cache
from itertools import chain, compress
from operator import attrgetter, countOf
from typing import Any, TypeVar

from sqlalchemy import (
    JSON,
    Column,
    Connection,
    Select,
    String,
    bindparam,
    column,
    exists,
    func,
    select,
)

from alloyloop.domain.errors import Refusal
from alloyloop.domain.record.facts import Fact
from alloyloop.domain.record.ledger import Ledger
from alloyloop.domain.record.states import EventKind
from alloyloop.store.tables import EVENTS, FACT_TABLES, FILES

GENESIS = "0" * 64
AnyFact = TypeVar("AnyFact", bound=Fact)
_MAX_PARAMETERS = 999
"""The most parameters that one statement may have before SQLite 3.32."""
_EMPTY: tuple[object, ...] = ({}, [])
_ROWS_PER_FETCH = 1000
_ROWS_PER_PIECE = 100
_PIECE_LENGTH = 2**16
# A tick runs these many times, and building a query takes longer than running it.
_HEAD = select(EVENTS.c.number, EVENTS.c.hash).order_by(EVENTS.c.number.desc()).limit(1)
_HASH = select(EVENTS.c.hash).where(EVENTS.c.number == bindparam("number"))
_IN_RANGE = {
    kind: table.c.event.between(bindparam("first"), bindparam("last"))
    for kind, table in FACT_TABLES.items()
}
_HAS_FACTS = select(*(exists().where(condition) for condition in _IN_RANGE.values()))


@dataclass(frozen=True)
class LoggedEvent:
    """One event of the log, as it is stored."""

    number: int
    at: str
    """The time in UTC, in ISO 8601."""
    kind: str
    actor: str
    reason: str
    summary: str
    facts: str
    """The rows that the event added, as JSON. `rows` parses them."""
    previous: str
    """The hash of the event before it, or `GENESIS` for the first."""
    hash: str = ""

    def digest(self) -> str:
        """The hash that the event should have: the SHA-256 of the JSON list of its other fields."""
        running = hashlib.sha256()
        for piece in json_pieces([getattr(self, field.name) for field in fields(self)[:-1]]):
            running.update(piece)
        return running.hexdigest()

    def rows(self) -> dict[str, list[dict[str, Any]]]:
        """The rows that the event added, by the name of their table."""
        try:
            return {name: _rows_of(table) for name, table in json.loads(self.facts).items()}
        except (KeyError, ValueError, TypeError, AttributeError):
            raise self._unreadable() from None

    def moment(self) -> datetime:
        """The time of the event, in UTC."""
        try:
            return datetime.fromisoformat(self.at).astimezone(UTC)
        except (ValueError, TypeError):
            raise self._unreadable() from None

    def _unreadable(self) -> Refusal:
        return Refusal(f"Event {self.number} in campaign.db is damaged. Restore it from a backup.")


@dataclass(frozen=True)
class Snapshot:
    """A ledger, with the hash of its last event."""

    ledger: Ledger
    hash: str


def digest(content: bytes) -> str:
    """The SHA-256 of the bytes, in hexadecimal."""
    return hashlib.sha256(content).hexdigest()


def json_pieces(value: object) -> Iterator[bytes]:
    """Yields the bytes of `json.dumps(value)` in pieces, so that no long text is copied whole."""
    if isinstance(value, str) and len(value) > _PIECE_LENGTH:
        yield b'"'
        for start in range(0, len(value), _PIECE_LENGTH):
            yield json.dumps(value[start : start + _PIECE_LENGTH])[1:-1].encode()
        yield b'"'
    elif value and isinstance(value, list):
        for position, item in enumerate(value):
            yield b", " if position else b"["
            yield from json_pieces(item)
        yield b"]"
    elif value and isinstance(value, dict):
        for position, (key, item) in enumerate(value.items()):
            yield (b", " if position else b"{") + json.dumps(key).encode() + b": "
            yield from json_pieces(item)
        yield b"}"
    else:
        yield json.dumps(value, default=repr).encode()


class Journal:
    """Reads and appends to a campaign's event log within one transaction.

    New events are recorded under the name `actor`.
    """

    def __init__(self, connection: Connection, actor: str) -> None:
        self.connection, self._actor = connection, actor

    def head(self) -> tuple[int, str]:
        """The last event's number and hash, or 0 and `GENESIS` for an empty log."""
        last = self.connection.execute(_HEAD).first()
        return (last.number, last.hash) if last else (0, GENESIS)

    def ledger(self, until: int | None = None, known: Snapshot | None = None) -> Ledger:
        """The campaign's state after event `until`, or by default after the last event.

        If `known` is an earlier state of this log, only the events since then are read.
        """
        head = self.head()[0] if until is None else until
        ledger = known.ledger.copy() if known and self._follows(known, head) else Ledger()
        after, ledger.head = ledger.head, head
        present = self.connection.execute(_HAS_FACTS, {"first": after + 1, "last": head}).one()
        try:
            for kind in compress(FACT_TABLES, present):
                ledger.add(self.facts(kind, head, after))
        except (LookupError, ValueError, TypeError, AttributeError) as error:
            raise Refusal(
                f"The tables of campaign.db do not fit together ({error!r}). "
                "`alloyloop verify` finds the place; restore the file from a backup."
            ) from None
        return ledger

    def _follows(self, known: Snapshot, head: int) -> bool:
        """Whether this log, up to event `head`, continues the history of the snapshot."""
        return known.ledger.head <= head and self.hash_of(known.ledger.head) == known.hash

    def hash_of(self, number: int) -> str | None:
        """The hash of this event, or None if the log does not have it."""
        return self.connection.execute(_HASH, {"number": number}).scalar() if number else GENESIS

    def hashes(self) -> dict[int, str]:
        """The hash of every event, by the event's number."""
        rows = self.connection.execute(select(EVENTS.c.number, EVENTS.c.hash))
        return {row.number: row.hash for row in rows}

    def last_hash(self, other_than: Sequence[EventKind]) -> str:
        """The hash of the last event that is of none of these kinds, or else `GENESIS`."""
        query = select(EVENTS.c.hash).where(EVENTS.c.kind.not_in(other_than))
        return self.connection.execute(query.order_by(EVENTS.c.number.desc())).scalar() or GENESIS

    def facts(self, kind: type[AnyFact], until: int, after: int = 0) -> Iterator[AnyFact]:
        """Yields the facts of one kind that events `after` + 1 to `until` added, in order."""
        build: Any = kind
        columns, query = _facts_query(build)
        result = self.connection.execute(query, {"first": after + 1, "last": until})
        for rows in result.partitions(_ROWS_PER_FETCH):
            events, *values = map(_loaded, columns, zip(*rows, strict=True))
            for event, fact in zip(events, map(build, *values), strict=True):
                fact.event = event
                yield fact

    def entries(self, after: int = 0, kinds: Sequence[EventKind] = ()) -> Iterator[LoggedEvent]:
        """The events with a number above `after`, in order.

        If `kinds` is not empty, only events of those kinds are given.
        """
        query = select(EVENTS).where(EVENTS.c.number > after).order_by(EVENTS.c.number)
        query = query.where(EVENTS.c.kind.in_(kinds)) if kinds else query
        return (LoggedEvent(**row) for row in self.connection.execute(query).mappings())

    def append(
        self, kind: EventKind, summary: str, facts: Sequence[Fact], reason: str = ""
    ) -> None:
        """Records one event at the end of the log, and adds its facts to their tables.

        Each fact's `event` is set to the new event's number.
        """
        last, previous = self.head()
        number, by_kind = last + 1, defaultdict(list)
        for fact in facts:
            fact.event = number
            by_kind[type(fact)].append(fact)
        now = datetime.now(UTC).isoformat(timespec="seconds")
        # A command line that is not UTF-8 reaches Python as text that SQLite cannot store.
        actor, reason, summary = (
            words.encode(errors="replace").decode() for words in (self._actor, reason, summary)
        )
        common = {kind: _common(same) for kind, same in by_kind.items()}
        text = _as_json(by_kind, common)
        entry = LoggedEvent(number, now, kind, actor, reason, summary, text, previous)
        self.connection.execute(EVENTS.insert(), asdict(entry) | {"hash": entry.digest()})
        for kind_of_fact in FACT_TABLES:
            if kind_of_fact in by_kind:
                self._insert(by_kind[kind_of_fact], {"event": number, **common[kind_of_fact]})

    def _insert(self, facts: list[Fact], common: dict[str, object]) -> None:
        """Adds facts of one kind to their table, with many rows in each statement for speed."""
        table = FACT_TABLES[type(facts[0])]
        columns = [table.c[field.name] for field in fields(facts[0]) if field.name not in common]
        names = ", ".join(f'"{name}"' for name in (*common, *(target.name for target in columns)))
        head = f'INSERT INTO "{table.name}" ({names}) SELECT {"?, " * len(common)}* FROM'
        row = f"({', '.join('?' for _ in columns)})"
        size = (_MAX_PARAMETERS - len(common)) // len(columns)
        for start in range(0, len(facts), size):
            part = facts[start : start + size]
            rows = zip(*(_stored(target, part) for target in columns), strict=True)
            self.connection.exec_driver_sql(
                f"{head} (VALUES {', '.join([row] * len(part))})",
                tuple(chain(common.values(), *rows)),
            )

    def keep(self, content: bytes) -> str:
        """Stores a file's bytes under their hash, if they are new, and returns the hash."""
        key = digest(content)
        row = {"hash": key, "content": content}
        self.connection.execute(FILES.insert().prefix_with("OR IGNORE"), row)
        return key

    def file_hashes(self) -> set[str]:
        """The hashes of all the stored files."""
        return set(self.connection.execute(select(FILES.c.hash)).scalars())

    def files(self, after: int) -> Iterator[bytes]:
        """The bytes of each stored file, oldest first, without the first `after` files."""
        query = select(FILES.c.content).order_by(column("rowid")).offset(after)
        return iter(self.connection.execute(query).scalars())

    def unended_files(self) -> dict[str, int]:
        """The size of each stored file that does not end with a line break, by its hash."""
        ended = func.substr(FILES.c.content, -1).in_([b"\n", b"\r"])
        query = select(FILES.c.hash, func.length(FILES.c.content)).where(~ended)
        return {row[0]: row[1] for row in self.connection.execute(query)}

    def file(self, key: str) -> bytes:
        """The bytes of the stored file with this hash. A missing or changed file is refused."""
        query = select(FILES.c.content).where(FILES.c.hash == key)
        content = self.connection.execute(query).scalar()
        if not isinstance(content, bytes) or digest(content) != key:
            raise Refusal(f"The file {key[:12]} stored in campaign.db is missing or has changed.")
        return content


@cache
def _columns(kind: type) -> list[str]:
    """The names of the fields of a kind of fact, without `event`."""
    return [field.name for field in fields(kind) if field.name != "event"]


@cache
def _facts_query(kind: type) -> tuple[list[Column[Any]], Select[Any]]:
    """The table columns of a kind of fact, and the query that selects them for a range of events.

    The query has the parameters `first` and `last`.
    """
    table = FACT_TABLES[kind]
    columns = [table.c[name] for name in ("event", *_columns(kind))]
    query = select(*map(_unparsed, columns)).where(_IN_RANGE[kind]).order_by(table.c.position)
    return columns, query


def _common(facts: list[Fact]) -> dict[str, object]:
    """By field name, the text values that are equal in all these facts, like their file's hash.

    The event's JSON holds these once, and not in every row. It is empty for a list of at most
    `_ROWS_PER_PIECE` facts.
    """
    if len(facts) <= _ROWS_PER_PIECE:
        return {}
    table, shared = FACT_TABLES[type(facts[0])], dict[str, object]()
    # The event's number and one more column always stay in the rows.
    for name in [field.name for field in fields(facts[0])][2:]:
        first = getattr(facts[0], name)
        is_text = type(first) is str and not isinstance(table.c[name].type, JSON)
        if is_text and countOf(map(attrgetter(name), facts), first) == len(facts):
            shared[name] = first
    return shared


def _rows_of(table: dict[str, Any]) -> list[dict[str, Any]]:
    """The rows of one table of an event's JSON, each with all its columns, shared ones included."""
    blank = dict.fromkeys(table["columns"]) | table.get("common", {})
    names = [name for name in table["columns"] if name not in table.get("common", {})]
    return [blank | dict(zip(names, row, strict=True)) for row in table["rows"]]


def _as_json(by_kind: dict[type, list[Fact]], common: dict[type, dict[str, object]]) -> str:
    """The text of an event's `facts`: for each table, its columns and the rows that are added."""
    # JSON refuses NaN and NumPy integers, which SQLite would store as NULL and as blobs.
    encode = json.JSONEncoder(allow_nan=False, check_circular=False, separators=(",", ":")).encode
    text = bytearray(b"{")
    for position, (kind, facts) in enumerate(by_kind.items()):
        names, table = _columns(kind), FACT_TABLES[kind].name
        head = f'"{table}":{{"columns":{encode(names)},'
        head += f'"common":{encode(common[kind])},' if common[kind] else ""
        text += f'{"," if position else ""}{head}"rows":['.encode()
        names = [name for name in names if name not in common[kind]]
        # Encoding a few rows at a time is twice as fast as encoding all at once.
        for start in range(0, len(facts), _ROWS_PER_PIECE):
            part = facts[start : start + _ROWS_PER_PIECE]
            rows = zip(*(map(attrgetter(name), part) for name in names), strict=True)
            text += f"{',' if start else ''}{encode(list(rows))[1:-1]}".encode()
        text += b"]}"
    text += b"}"
    return text.decode()


def _stored(target: Column[Any], facts: list[Fact]) -> Iterable[object]:
    """Each fact's value for the column `target`, as text if it is a JSON column."""
    values = map(attrgetter(target.name), facts)
    if not isinstance(target.type, JSON):
        return values
    # Most are empty, and the encoder is slow to start.
    return [str(value) if value in _EMPTY else json.dumps(value) for value in values]


def _unparsed(source: Column[Any]) -> Any:
    """The expression that selects a column: a JSON column as its text, and any other as it is."""
    return func.coalesce(source, "null", type_=String) if isinstance(source.type, JSON) else source


def _loaded(source: Column[Any], cells: tuple[Any, ...]) -> Iterable[Any]:
    """The Python values of one column's cells.

    JSON is parsed in one call, and equal texts share one object.
    """
    if isinstance(source.type, JSON):
        if len(values := json.loads(f"[{','.join(cells)}]")) != len(cells):
            raise ValueError(f"{source} holds a cell that is not JSON")
        return values
    if isinstance(source.type, String):
        return map(dict[str, str]().setdefault, cells, cells)
    return cells
