"""Tables as they were saved, and the numbers in their cells."""

import math
import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from alloyloop.domain.errors import Refusal
from alloyloop.domain.text import BLANKS, Cell, cell_text, is_unit, same_unit

LARGEST = 1e100

_PLAIN = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_MARK_OR_GROUP = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")
_ONE_MARK = re.compile(r"[-+]?\d*([.,])\d+([eE][-+]?\d+)?")
_GROUPED = re.compile(r"([-+]?[1-9]\d{0,2}([ '’.,])\d{3}(?:\2\d{3})*)(?:(?!\2)[.,](\d+))?")
_WITH_UNIT = re.compile(r"(.*?\d) ?([^\d\s.,'’].*)")
_PROSE = re.compile(r"(?=.*[^\W\d_A-Z]{2}).*\s")
_POWER_OF_TEN = re.compile(r"(?<=\d) ?[x×*·] ?10(?:\^[({]?([-+−–]?\d+)[)}]?|([⁻⁺]?[⁰¹²³⁴-⁹]+))")
_PLUS_MINUS = re.compile(r"±|\+/?-")
GAP_CODES = (-999, -9999, -99999, -999.9, -999.99)
"""What instruments and compilations write for a missing value."""


class UnclearMark(Refusal):
    """A number with two readings. One setting settles all such cells, so none is passed over."""


@dataclass
class Table:
    name: str
    header: list[str]
    rows: list[tuple[int, list[Cell]]]
    """Each row with its number as a spreadsheet shows it, and one cell for each header."""
    remarks: str = ""
    """What stands above the header, and any lines of prose among the rows."""
    separator: str = ""
    other_sheets: tuple[str, ...] = ()
    continued: frozenset[tuple[int, int]] = frozenset()
    """Row and column of each cell that repeats the one above, with which it is merged."""
    sheet: str = ""
    """The name of the workbook's sheet; empty for text."""
    remark_on_encoding: str = ""
    """Whole sentences on the encoding, if it had to be assumed."""
    faults: dict[int, Refusal] = field(default_factory=dict)
    """By number, the rows that are not among `rows` because their cells are in doubt."""
    has_means: bool = False
    """Whether it is known to give one value for all the replicates of a sample."""

    def place(self, row: int, column: int | None = None) -> str:
        return f"{self.name}, row {row}" + ("" if column is None else f', "{self.header[column]}"')


@contextmanager
def noting_encoding(table: Table) -> Iterator[None]:
    """Adds the remark on the encoding to any refusal raised inside, which it may explain."""
    try:
        yield
    except Refusal as refusal:
        raise type(refusal)(f"{refusal} {table.remark_on_encoding}".rstrip()) from None


def is_blank(cell: Cell) -> bool:
    return isinstance(cell, str) and cell.lower() in BLANKS


def prose_rows(table: Table) -> dict[int, str]:
    """By number, the rows with only prose in the first column, like footers and subheadings."""
    first = next(column for column, title in enumerate(table.header) if title)
    return {
        number: cell_text(cells[first])
        for number, cells in table.rows
        if cells.count("") == len(cells) - 1 and _PROSE.match(cell_text(cells[first]))
    }


def with_remarks_aside(table: Table) -> Table:
    """Blanks the rows of prose."""
    prose = prose_rows(table)
    rows: list[tuple[int, list[Cell]]] = [
        (number, [""] * len(cells) if number in prose else cells) for number, cells in table.rows
    ]
    return replace(table, rows=rows, remarks=" ".join([table.remarks, *prose.values()]))


class NumberReader:
    """Reads numbers under the decimal mark that a table's numeric columns show."""

    def __init__(self, table: Table, columns: Iterable[int], decimal: str | None) -> None:
        self._stated = decimal
        self._shown: set[str] = set()
        self._doubted = False
        for column in columns:
            cells = {cells[column] for _, cells in table.rows}
            self._look_for_marks(cells)
            # In a file with semicolons, 1.250 beside 980 is likelier a thousand and a quarter.
            if table.separator == ";" and {"group", "hundreds"} <= set(map(_shape, cells)):
                self._doubted = True
        if table.separator == ";" and not self._shown:
            self._look_for_marks({cell for _, cells in table.rows for cell in cells})

    def _look_for_marks(self, cells: set[Cell]) -> None:
        for mark in {".", ","} - self._shown:
            marked = (cell for cell in cells if isinstance(cell, str) and mark in cell)
            parts = (part for cell in marked for part in _parts(cell) if mark in part)
            if any(_ONE_MARK.fullmatch(p) and not _MARK_OR_GROUP.fullmatch(p) for p in parts):
                self._shown.add(mark)

    def number(self, cell: Cell, unit: str = "") -> float | None:
        value, spread = self.with_spread(cell, unit)
        if spread is not None:
            raise Refusal(f'"{cell}" should be one number.')
        return value

    def with_spread(self, cell: Cell, unit: str = "") -> tuple[float | None, float | None]:
        """`4.1 ± 0.2` as both numbers. A unit may follow, if it is the expected one."""
        if not isinstance(cell, str):
            return _finite(cell, cell), None
        if is_blank(cell):
            return None, None
        if _PLAIN.fullmatch(cell) and not _MARK_OR_GROUP.fullmatch(cell):
            return _finite(float(cell), cell), None
        parts = _parts(cell)
        if len(parts) > 2 or (len(parts) == 2 and parts[1].endswith("%") and unit != "%"):
            raise Refusal(f'"{cell}" should be a value ± its standard deviation, in one unit.')
        numbers = [self._one(part, unit, cell) for part in parts]
        return numbers[0], numbers[1] if len(numbers) > 1 else None

    def _one(self, part: str, unit: str, cell: str) -> float:
        if match := _MARK_OR_GROUP.fullmatch(part):
            part = part.replace(match[1], "." if self._is_decimal(match[1], part) else "")
        elif _ONE_MARK.fullmatch(part):
            part = part.replace(",", ".")
        elif match := _GROUPED.fullmatch(part):
            groups = [abs(int(group)) for group in match[1].split(match[2])]
            alike = min(groups) >= 100 and max(groups) < 1.25 * min(groups)
            if alike and match[2] in " ," and not match[3]:
                raise Refusal(
                    f'"{cell}" could be one number or several readings. Write a number without '
                    "thousands separators, and each reading in a row of its own."
                )
            part = f"{match[1].replace(match[2], '')}.{match[3] or 0}"
        if _PLAIN.fullmatch(part):
            return _finite(float(part), cell)
        if (match := _WITH_UNIT.fullmatch(part)) and part[0] not in "<>≤≥~":
            if unit and same_unit(match[2], unit):
                return self._one(match[1], "", cell)
            if is_unit(match[2]):
                unset = f'campaign.toml gives it no unit. Set unit = "{match[2]}" there'
                fix = f"it should be in {unit}" if unit else unset
                raise Refusal(f'"{cell}" is in {match[2]}, and {fix}.')
        raise Refusal(f'"{cell[:60]}" {_why_not(cell)}')

    def _is_decimal(self, mark: str, part: str) -> bool:
        if self._stated:
            return mark == self._stated
        if self._shown == {mark} or (mark == "." and not (self._shown or self._doubted)):
            return True
        raise UnclearMark(
            f'"{part}" could be {part.replace(mark, ".")} or {part.replace(mark, "")}. Write it '
            'without a thousands separator, or set decimal = "," or "." under [columns].'
        )


def unit_in(cell: Cell) -> str:
    """`4.1 GPa` -> `GPa`."""
    match = _WITH_UNIT.fullmatch(cell_text(cell).rpartition("±")[2])
    return match[2] if match and is_unit(match[2]) and not _PLAIN.fullmatch(cell_text(cell)) else ""


def _shape(cell: Cell) -> str:
    if _MARK_OR_GROUP.fullmatch(cell_text(cell)):
        return "group"
    return "hundreds" if re.fullmatch(r"(?!100)[1-9]\d\d", cell_text(cell)) else ""


def _parts(cell: str) -> list[str]:
    if len(cell) > 100:
        return [""]
    cell = _POWER_OF_TEN.sub(lambda m: "e" + unicodedata.normalize("NFKC", m[1] or m[2]), cell)
    plain = cell if cell.isascii() else "".join(map(_plain, cell))
    return [part.strip() for part in _PLUS_MINUS.split(plain)] if cell else []


def _plain(character: str) -> str:
    if character.isdigit() and not character.isdecimal():  # or 10³ would turn into 103
        return character
    return "-" if character in "−–" else unicodedata.normalize("NFKC", character)


def _finite(value: float, cell: Cell) -> float:
    if not math.isfinite(value) or abs(value) > LARGEST:
        raise Refusal(f'"{cell}" is infinite, or too large to be a measurement.')
    return float(value)


def _why_not(cell: str) -> str:
    if cell[0] in "<>≤≥~":
        return (
            "is a limit or a guess, not a value. Give the number itself, as for a run-out or a "
            "detection limit, and say so in the notes. A blank would count as not measured."
        )
    if cell[0] == "#":
        return "is a spreadsheet error. Mend the formula, or leave it blank."
    if cell[0] == "=":
        return "is a formula without a saved value. Open the file in a spreadsheet and save it."
    if re.fullmatch(r"[-+]?(inf(inity)?|∞)", cell.lower()):
        return "is infinite, which no measurement is."
    return "is not a number. Give a number, or leave it blank if it was not measured."
