"""The five answers that an HTTP service can give to a request for a sample's result."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Unknown:
    """The service has nothing under the sample's id."""

    status: int | None = None
    """The HTTP status, 404 or 410. It is None for an empty reply."""


@dataclass(frozen=True)
class UnderWay:
    """The service has the sample, and no values that may be read yet."""

    is_identified: bool = True
    """Whether the reply is certainly about this sample, and not only about its job's number."""


@dataclass(frozen=True)
class Finished:
    """The service gives values, or says that it has finished."""

    rows: list[dict[str, Any]] = field(default_factory=list)
    """One row for each replicate, with the headers of a result file as its keys."""
    file: tuple[str, bytes] | None = None
    """The name and bytes of a reply that is a file."""
    has_values: bool = True
    """Whether any awaited result, or a status of the alloy, is filled in."""
    provisional: bool = False
    """Whether the reply has no state, so that further values may follow."""
    echoed: frozenset[str] = frozenset()
    """Which of "composition", "treatment" and "melt" the reply repeats correctly."""


@dataclass(frozen=True)
class Failed:
    """The service says that its work failed. That says nothing about the alloy."""

    cause: str


@dataclass(frozen=True)
class Unrecognised:
    """The reply fits neither the defaults nor the spec, so nothing is read from it."""

    cause: str
    has_values: bool = False
    """Whether the reply holds values of results, although they may not be read."""


Answer = Unknown | UnderWay | Finished | Failed | Unrecognised
