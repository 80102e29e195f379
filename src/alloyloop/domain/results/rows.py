"""A row of results: what a table says about one sample."""

from dataclasses import dataclass, field

from alloyloop.domain.alloys.composition import Candidate, Composition, Treatment
from alloyloop.domain.record.points import Site


@dataclass(slots=True)
class RowValue:
    """One value that a row gives, before it is recorded. `Measurement` explains the fields."""

    property: str
    number: float | None
    text: str
    column: str
    """The header that it stood under."""
    unit: str = ""
    given_unit: str = ""
    conditions: str = ""
    bound: str = ""


@dataclass(slots=True)
class Row:
    """What one row of a table says about one sample."""

    number: int
    """The row's number, as a spreadsheet program shows it."""
    name: str = ""
    """The sample's id or the lab's name for it. Empty if the row gives none."""
    composition: Composition | None = None
    """The target composition in at%, if the row gives one."""
    treatment: Treatment = field(default_factory=dict)
    specimen: str = ""
    values: list[RowValue] = field(default_factory=list)
    leeway: dict[str, float] = field(default_factory=dict)
    """How far rounding may have moved each amount, in at%."""
    if_atomic: Candidate | None = None
    """The alloy that the numbers would be in at%, if only the spec says that they are in wt%."""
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
        """Whether the row gives a measured composition."""
        return any(value.property == "composition" for value in self.values)
