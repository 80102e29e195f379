"""What an HTTP service can say of a sample."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Unknown:
    """The service has nothing under the sample's id."""

    status: int | None = None
    """404 or 410; None for an empty reply."""


@dataclass(frozen=True)
class UnderWay:
    """The service has the sample, and no values that may be read yet."""

    is_identified: bool = True
    """False if the reply is to a job's number, and might be about another sample."""


@dataclass(frozen=True)
class Finished:
    """The service gives values, or says that it has finished."""

    rows: list[dict[str, Any]] = field(default_factory=list)
    file: tuple[str, bytes] | None = None
    has_values: bool = True
    provisional: bool = False
    """Whether the reply has no state, so that further values may follow."""
    echoed: frozenset[str] = frozenset()
    """Which of composition and treatment the reply repeats correctly."""


@dataclass(frozen=True)
class Failed:
    """The service says that its work failed. That says nothing about the alloy."""

    cause: str


@dataclass(frozen=True)
class Misfit:
    """The reply fits neither the defaults nor the spec, so nothing is read from it."""

    cause: str
    has_values: bool = False


Answer = Unknown | UnderWay | Finished | Failed | Misfit
