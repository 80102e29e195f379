"""The tables. Each fact table mirrors one class of `domain.facts`, field for field."""

from typing import Any

from sqlalchemy import JSON, Table
from sqlmodel import Field, SQLModel

from alloyloop.domain.record import facts


class Event(SQLModel, table=True):
    number: int = Field(primary_key=True)
    at: str
    kind: str
    actor: str
    reason: str
    summary: str
    facts: str
    """JSON: the rows that this event added to the fact tables."""
    previous: str
    hash: str


class File(SQLModel, table=True):
    hash: str = Field(primary_key=True)
    content: bytes


class Derived(SQLModel):
    position: int = Field(primary_key=True)
    event: int = Field(foreign_key="event.number")


class SpecVersion(Derived, table=True):
    text: str
    files: dict[str, str] = Field(sa_type=JSON)


class Proposal(Derived, table=True):
    batch: int
    size: int
    method: str
    seed: list[int] = Field(sa_type=JSON)
    versions: dict[str, str] = Field(sa_type=JSON)
    review: dict[str, Any] = Field(sa_type=JSON)


class Sample(Derived, table=True):
    id: str = Field(unique=True)
    batch: int
    composition: dict[str, float] = Field(sa_type=JSON)
    treatment: dict[str, Any] = Field(sa_type=JSON)
    awaited: list[str] = Field(sa_type=JSON)
    reasons: dict[str, Any] = Field(sa_type=JSON)
    remake_of: str | None
    leeway: dict[str, float] = Field(sa_type=JSON)


class Alias(Derived, table=True):
    name: str
    sample: str = Field(foreign_key="sample.id")


class Move(Derived, table=True):
    sample: str = Field(foreign_key="sample.id")
    stage: str
    lab: str
    handle: str
    detail: str


class Measurement(Derived, table=True):
    id: int = Field(unique=True)
    sample: str = Field(foreign_key="sample.id")
    property: str
    number: float | None
    text: str
    unit: str
    specimen: str
    source: str
    file: str | None = Field(foreign_key="file.hash")
    row: int | None
    replaces: bool
    sheet: str


class Retraction(Derived, table=True):
    measurement: int = Field(foreign_key="measurement.id", unique=True)
    cause: str


class Intake(Derived, table=True):
    name: str
    file: str | None = Field(foreign_key="file.hash")
    outcome: str
    message: str
    rules: str
    digest: str
    size: int


class Notice(Derived, table=True):
    topic: str
    message: str


class Closure(Derived, table=True):
    reason: str
    exhausted: bool
    review: dict[str, Any] = Field(sa_type=JSON)


class Retirement(Derived, table=True):
    id: str


class Resumption(Derived, table=True):
    prefix: str
    batches: list[int] = Field(sa_type=JSON)


class Seal(Derived, table=True):
    folder: str
    name: str
    stamp: str


EVENTS, FILES = (SQLModel.metadata.tables[name] for name in ("event", "file"))
FACT_TABLES: dict[type[facts.Fact], Table] = {
    getattr(facts, model.__name__): SQLModel.metadata.tables[model.__name__.lower()]
    for model in Derived.__subclasses__()
}
"""In the order of definition, in which every table follows those that it refers to."""
