"""What each column of a table means. A schema is stored with the file that it describes."""

from dataclasses import dataclass, field
from enum import auto

from alloyloop.domain.text import Term


class Role(Term):
    """What a column of a table is used for."""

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
    """What one column of a table was taken to be, and why."""

    header: str
    role: Role
    reason: str
    """Why it has this role, in words for the user."""
    quantity: str = ""
    """What it gives: an element, a name in the spec, or else a name in the vocabulary."""
    unit: str = ""
    is_read: bool = False
    """False if its cells are only kept with the sample."""


@dataclass(frozen=True)
class Condition:
    """What a row must say in one column, for its value to be the property that the spec means."""

    column: int
    """The column's position, or -1 if an earlier table has no such column."""
    header: str
    """The header as the spec's `where` has it, which may be with another unit than the table's."""
    setting: float | str
    """The value that `where` asks for."""
    unit: str = ""
    """The unit of the table's column."""
    unit_column: int | None = None
    """The position of a column that gives each row's unit."""


@dataclass(frozen=True)
class ColumnReading:
    """How one column gives a property, a deviation or a process variable of the spec."""

    name: str
    """The name in the spec. That of a deviation ends in `_sd`."""
    column: int
    unit: str = ""
    """The unit of the table's column; empty if it states none."""
    wanted_unit: str = ""
    """The unit that values are converted to; empty if the spec states none."""
    unit_column: int | None = None
    """The position of a column that gives each row's unit."""
    is_difference: bool | None = False
    """Whether a value in degrees is a difference of temperatures. None if that is unknown."""
    is_logarithm: bool = False
    is_signed: bool = False
    """Whether -999 may be a true value."""
    replicates: int | None = None
    """In an export, the column that lists the values behind this mean."""
    where: tuple[Condition, ...] = ()
    """The conditions that a row must meet for its value to be this property."""
    levels: tuple[float | str, ...] = ()
    """The levels of a pass/fail result or a rating, worst first."""
    bound_column: int | None = None
    """The column that says which of its values are bounds, such as `run-out`."""


@dataclass(frozen=True)
class Amounts:
    """The element columns of one composition, with their unit and their balance."""

    columns: dict[str, int]
    """The position of each element's column."""
    basis: str = ""
    """Either "at%" or "wt%"; empty if nothing says which."""
    is_headed: bool = False
    """Whether the headers give the basis, as opposed to the spec."""
    whole: float = 100
    """What a whole alloy adds up to: 100 or 1; 0 if the table leaves that open."""
    balance: str | None = None
    """The element that the spec names as the balance."""
    upper: dict[str, int] = field(default_factory=dict)
    """The column of an element's maximum, where its own holds a minimum."""
    in_ppm: tuple[str, ...] = ()
    """The elements whose columns are in ppm."""


@dataclass(frozen=True)
class Formulas:
    """The column of formulas that gives a table's alloys, with the unit of their amounts."""

    column: int
    basis: str = ""
    """The unit of a formula that states none, "at%" or "wt%"; empty if nothing says which."""
    is_headed: bool = False
    """Whether the header gives the basis, as opposed to the spec."""
    in_fractions: bool = False
    """Whether the header or the spec says that amounts are fractions and not percent."""
    may_be_by_weight: bool = False
    """Whether a remark in the table mentions wt%."""
    additions: tuple[Amounts, ...] = ()
    """Columns of single elements, such as oxygen, that count where a formula lacks them."""


@dataclass(frozen=True)
class Schema:
    """How to read a table: the role of each column, and where its alloys and values are.

    Schemas are stored with their files, so the names of all fields here are a stored format.
    """

    columns: tuple[Column, ...]
    targets: tuple[Amounts, ...] = ()
    """The element columns of the target composition: one set, or one in at% and then one in wt%."""
    analysis: Amounts | None = None
    """The element columns of the measured composition."""
    formulas: Formulas | None = None
    properties: tuple[ColumnReading, ...] = ()
    deviations: tuple[ColumnReading, ...] = ()
    variables: tuple[ColumnReading, ...] = ()
    """The numeric process variables."""
    categories: dict[str, int] = field(default_factory=dict)
    """The column of each process variable that has named levels."""
    decimal: str = "?."
    """The table's decimal mark, as `NumberReader` takes it."""

    @property
    def gives_targets(self) -> bool:
        """Whether the table has target compositions, in element columns or as formulas."""
        return bool(self.targets or self.formulas)

    @property
    def kept(self) -> list[int]:
        """The positions of the columns that are not read, whose cells are kept with the sample."""
        return [position for position, column in enumerate(self.columns) if not column.is_read]

    def find(self, role: Role) -> int | None:
        """The position of the first column that is read in this role, or None if there is none."""
        positions = (
            position
            for position, column in enumerate(self.columns)
            if column.role == role and column.is_read
        )
        return next(positions, None)
