"""The tables. Each kind of fact has one, with a column for each of its fields.

Keys and constraints are the database's own business, and are set by the migrations.
"""

from dataclasses import fields
from enum import Enum
from types import NoneType, UnionType
from typing import Any, get_args, get_origin, is_typeddict

import sqlalchemy
from sqlalchemy import JSON, Boolean, Column, Float, Integer, String, Table
from sqlalchemy.orm import registry
from sqlmodel import Field, SQLModel

from alloyloop.domain.record.facts import FACT_KINDS, Fact

_COLUMN_TYPES = {str: String, int: Integer, float: Float, bool: Boolean, dict: JSON, list: JSON}


class Stored(SQLModel, registry=registry()):
    """The base of the tables. It has its own registry, so a user's tables may have any name."""


class EventRow(Stored, table=True):
    """A row of the table `event`: one event of the hash-chained log."""

    __tablename__ = "event"

    number: int = Field(primary_key=True)
    at: str
    kind: str
    actor: str
    reason: str
    summary: str
    facts: str
    """The rows that this event added to the fact tables, as JSON."""
    previous: str
    hash: str


class File(Stored, table=True):
    """A row of the table `file`: the bytes of a stored file, under their SHA-256."""

    hash: str = Field(primary_key=True)
    content: bytes


def _fact_table(kind: type[Fact]) -> Table:
    """The table for one kind of fact, which is named after its class."""
    columns = (_column(field.name, field.type) for field in fields(kind))
    position = Column("position", Integer, primary_key=True)
    return Table(kind.__name__.lower(), Stored.metadata, position, *columns)


def _column(name: str, hint: Any) -> Column[Any]:
    """The column for a field with this type hint. It may be NULL only if the hint allows None."""
    options = get_args(hint) if isinstance(hint, UnionType) else (hint,)
    if is_typeddict(hint):
        return Column(name, JSON, nullable=False)
    held = get_origin(options[0]) or options[0]
    if issubclass(held, Enum):
        words = sqlalchemy.Enum(held, native_enum=False, values_callable=lambda e: [*map(str, e)])
        return Column(name, words, nullable=False)
    return Column(name, _COLUMN_TYPES[held], nullable=NoneType in options)


EVENTS, FILES = (Stored.metadata.tables[name] for name in ("event", "file"))
FACT_TABLES = {kind: _fact_table(kind) for kind in FACT_KINDS}
