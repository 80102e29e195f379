"""A row of results: what a table says about one sample."""

from dataclasses import dataclass, field

from alloyloop.domain.alloys.composition import Candidate, Composition, Treatment
from alloyloop.domain.record.points import Site


@dataclass(slots=True)
class Value:
    property: str
    number: float | None
    text: str
    column: str
    unit: str = ""
    given_unit: str = ""
    conditions: str = ""
    bound: str = ""


@dataclass(slots=True)
class Row:
    number: int
    name: str = ""
    composition: Composition | None = None
    treatment: Treatment = field(default_factory=dict)
    specimen: str = ""
    values: list[Value] = field(default_factory=list)
    leeway: dict[str, float] = field(default_factory=dict)
    if_atomic: Candidate | None = None
    """What the numbers are in at%, if only the spec says that they are wt%."""
    blank: frozenset[str] = frozenset()
    """The process variables that have a column, and nothing in it."""
    ruled_out: bool = False
    """Whether `where` has set one of its values aside."""
    conditions: dict[str, str] = field(default_factory=dict)
    """By header, its cells in the columns that replicates must agree in."""
    site: Site | None = None
    """Where on its sample it was measured. It is set only where the sample has other rows."""
    apart: tuple[str, ...] = ()
    """Its cells in the columns that `separate` lists."""
    heat: str = ""
    """Under [melts], the id of its melt or the lab's name for it."""
    lab_heat: str = ""
    """The lab's name for its melt, if the table has that beside our `melt_id`."""

    @property
    def has_analysis(self) -> bool:
        return any(value.property == "composition" for value in self.values)
