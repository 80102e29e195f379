"""What each column of a table means. A schema is stored with the file that it describes."""

from dataclasses import dataclass, field
from enum import auto

from alloyloop.domain.text import Term


class Role(Term):
    AMOUNT = auto()
    FORMULA = auto()
    PROPERTY = auto()
    DEVIATION = auto()
    UNIT = auto()
    BOUND = auto()
    TREATMENT = auto()
    TEST_CONDITION = "test condition"
    ID = auto()
    MELT = auto()
    SPECIMEN = auto()
    PHASE = auto()
    STATUS = auto()
    NOTES = auto()
    LABEL = auto()
    UNKNOWN = auto()


@dataclass(frozen=True)
class Column:
    header: str
    role: Role
    reason: str
    quantity: str = ""
    """The element, the name in the spec, or else the name in the vocabulary."""
    unit: str = ""
    is_read: bool = False
    """False if its cells are only kept with the sample."""


@dataclass(frozen=True)
class Condition:
    """What a row must say in one column, for its value to be the property that the spec means."""

    column: int
    header: str
    """As the spec has it, which may be with another unit."""
    setting: float | str
    unit: str = ""
    """That of the column."""
    unit_column: int | None = None


@dataclass(frozen=True)
class Reading:
    """How one column gives a property, a deviation or a process variable of the spec."""

    name: str
    column: int
    unit: str = ""
    """That of the column."""
    wanted_unit: str = ""
    unit_column: int | None = None
    is_difference: bool | None = False
    """Whether a value in degrees is a difference of temperatures. None if that is unknown."""
    is_logarithm: bool = False
    is_signed: bool = False
    """Whether -999 may be a true value."""
    replicates: int | None = None
    """In an export, the column that lists the values behind this mean."""
    where: tuple[Condition, ...] = ()
    levels: tuple[float | str, ...] = ()
    """Those of a pass/fail result or a rating, worst first."""
    bound_column: int | None = None
    """The column that says which of its values are bounds, such as `run-out`."""


@dataclass(frozen=True)
class Amounts:
    """The element columns of one composition."""

    columns: dict[str, int]
    basis: str = ""
    """at% or wt%; empty if nothing says which."""
    is_headed: bool = False
    """Whether the headers give the basis, as opposed to the spec."""
    whole: float = 100
    """What a whole alloy adds up to: 100 or 1; 0 if the table leaves that open."""
    balance: str | None = None
    upper: dict[str, int] = field(default_factory=dict)
    """The column of an element's maximum, where its own holds a minimum."""
    in_ppm: tuple[str, ...] = ()


@dataclass(frozen=True)
class Formulas:
    column: int
    basis: str = ""
    is_headed: bool = False
    in_fractions: bool = False
    may_be_by_weight: bool = False
    """Whether a remark in the table mentions wt%."""
    additions: tuple[Amounts, ...] = ()
    """Columns of single elements, such as oxygen, that count where a formula lacks them."""


@dataclass(frozen=True)
class Schema:
    columns: tuple[Column, ...]
    targets: tuple[Amounts, ...] = ()
    """One set, or the same alloy in at% and then in wt%."""
    analysis: Amounts | None = None
    formulas: Formulas | None = None
    properties: tuple[Reading, ...] = ()
    deviations: tuple[Reading, ...] = ()
    variables: tuple[Reading, ...] = ()
    """The numeric process variables."""
    categories: dict[str, int] = field(default_factory=dict)
    """The column of each other process variable."""
    decimal: str = "?."
    """As `NumberReader` takes it."""

    @property
    def gives_targets(self) -> bool:
        return bool(self.targets or self.formulas)

    @property
    def kept(self) -> list[int]:
        """The columns that are not read, and whose cells are kept with the sample."""
        return [position for position, column in enumerate(self.columns) if not column.is_read]

    def find(self, role: Role) -> int | None:
        """The column that is read in this role, like the id or the phase."""
        found = (
            n for n, column in enumerate(self.columns) if column.role == role and column.is_read
        )
        return next(found, None)
