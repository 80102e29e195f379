"""Numbers as people write them, with their deviation and their unit."""

import math
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from alloyloop.domain.errors import Refusal
from alloyloop.domain.quantities.column_rules import ColumnRule
from alloyloop.domain.quantities.units import is_unit
from alloyloop.domain.text import Cell, cell_text

LARGEST = 1e100
"""The largest magnitude that is accepted as a measurement."""
MISSING_VALUE_CODES = (-999, -9999, -99999, -999.9, -999.99)
"""What instruments and compilations write for a missing value."""
NOTHING = {"", "-", "--", "–", "—", "n.d.", "nd", "n/d", "none", "nil"}
"""Ways of writing that there is none, or that none was detected."""
BLANKS = NOTHING | {"n/a", "na", "n.a.", "n.a", "nan", "null", "unknown", "tbd", "?"}
BLANKS |= {"not measured"}
"""Ways of writing that there is no value."""

_PLAIN = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_MARK_OR_GROUP = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")
_ONE_MARK = re.compile(r"[-+]?\d*([.,])\d+([eE][-+]?\d+)?")
_GROUPED = re.compile(r"([-+]?[1-9]\d{0,2}([ '’.,])\d{3}(?:\2\d{3})*)(?:(?!\2)[.,](\d+))?")
_GROUPED_BY_POINTS = re.compile(r"[1-9]\d{0,2}(\.\d{3})+,\d+")
_WITH_UNIT = re.compile(r"([-+.,\d][-+.,'’ \d]*?(?:[eE][-+]?\d+)?(?<=\d)) ?([^-+\d\s.,'’].*)")
_POWER_OF_TEN = re.compile(
    r"(?:(?<=\d) ?[x×*·] ?|^)10(?:\^[({]?([-+−–]?\d+)[)}]?|([⁻⁺]?[⁰¹²³⁴-⁹]+))"
)
_PLUS_MINUS = re.compile(r"±|\+/?-")
_BOUND = re.compile(r"[=＝]?(?:([>＞﹥≥≧⩾])|[<＜﹤≤≦⩽])[=＝]?\s*")
SIGNS = {1: ">", 0: "", -1: "<"}
"""The sign of a bound, by the side on which the true value lies: above, exact or below."""


class UnclearMark(Refusal):
    """The refusal of a number such as `1,234`, whose mark may be decimal or may group thousands.

    One setting settles all such cells, so callers that skip other bad rows do not skip these.
    """


class Number(NamedTuple):
    """A number as a cell gives it, with any standard deviation, unit and sign of a bound."""

    value: float
    spread: float | None = None
    """The standard deviation, if the cell has one after a `±`."""
    unit: str = ""
    bound: str = ""
    """`>` or `<` if the value is only a bound, and empty if it is exact."""


def split_bound(cell: str) -> tuple[str, str]:
    """Returns the sign of a bound and the rest of the cell: `≥ 1000` gives `>` and `1000`.

    The sign is `>`, `<`, or empty if the cell has none. `≥`, `>=` and the full-width signs count as
    `>`, and their opposites as `<`.
    """
    match = _BOUND.match(cell)
    return (">" if match[1] else "<", cell[match.end() :]) if match else ("", cell)


def bound_cell(value: float, sign: str) -> Cell:
    """The cell for a value: the number itself if `sign` is empty, or else text like `>1000`.

    The text reads the same under either decimal mark, so 1.234 is written `>1.2340`.
    """
    if not sign:
        return value
    text = cell_text(value)
    return f"{sign}{text}0" if _MARK_OR_GROUP.fullmatch(text) else f"{sign}{text}"


def side_of(signs: Iterable[str]) -> int:
    """Whether the true mean of some values is above (1) or below (-1) their stated mean, or 0.

    `signs` has each value's `>`, `<` or empty string. With bounds on both sides, or with none,
    the mean counts as exact.
    """
    signs = {*signs}
    if (">" in signs) == ("<" in signs):
        return 0
    return 1 if ">" in signs else -1


def is_blank(cell: Cell) -> bool:
    """Whether the cell is empty, or has a word for a missing value, such as `n/a` or `-`."""
    return isinstance(cell, str) and cell.lower() in BLANKS


def plain_number(cell: Cell) -> float | None:
    """The cell as a float if it is only a number, with no unit, comma or bound; else None.

    A text like `1.250` also gives None, since its point may group thousands.
    """
    if isinstance(cell, str) and (not _PLAIN.fullmatch(cell) or _MARK_OR_GROUP.fullmatch(cell)):
        return None
    return _finite(float(cell), cell)


def decimal_mark(columns: Iterable[set[Cell]], others: Iterable[Cell], semicolons: bool) -> str:
    """The decimal mark of a table: "." or "," if sure, "?." or "?," if likely, "" if unclear.

    The result is for `NumberReader.decimal`. `columns` has the distinct cells of each numeric
    column. If they show no mark and the file is separated by `semicolons`, its `others` cells are
    looked at too.
    """
    columns = list(columns)
    marks = _marks(cell for cells in columns for cell in cells)
    if marks <= {","} and any(
        _GROUPED_BY_POINTS.fullmatch(str(cell)) for cells in columns for cell in cells
    ):
        return ","
    if semicolons and not marks:
        marks = _marks(others)
        # There, 1.250 beside 980 is more likely to mean 1250.
        if not marks and any({"group", "hundreds"} <= set(map(_shape, cells)) for cells in columns):
            return ""
    if len(marks) == 1:
        # People who use decimal commas type points too, so 1.250 stays in doubt.
        return "." if "." in marks else "?,"
    return "" if marks else "?."


@dataclass(frozen=True)
class NumberReader:
    """Reads cells as numbers, given what is known of their table's decimal mark.

    It takes `1 234,5`, `1.2E-3`, `1.2×10^-3`, `4.1 ± 0.2` and `4.1 GPa`.
    """

    decimal: str = "?."
    """The table's decimal mark, which matters only for a number such as `1,234` or `1.234`.

    With `.` or `,`, the other mark groups thousands. With `?.` or `?,`, that mark is decimal, and
    such a number with the other mark is refused. If it is empty, both forms are refused.
    """
    takes_bounds: bool = False
    """Whether `>1000` is read. Only a result can be a bound."""

    def number(self, cell: Cell) -> Number | None:
        """The value, standard deviation, unit and bound in a cell like `4.1 ± 0.2 GPa`.

        The result is None for a blank. Refuses a cell that is no number. The unit is any text after
        the number, and is not checked.
        """
        if (plain := plain_number(cell)) is not None:
            return Number(plain)
        cell = str(cell)
        if is_blank(cell):
            return None
        bound = split_bound(cell)[0]
        if bound and not self.takes_bounds:
            raise Refusal(f'"{cell[:60]}" is a bound, and only a result can be one. Give a number.')
        values, units = zip(*(self._part(part, cell) for part in _parts(cell)), strict=True)
        if len(values) > 2 or len({*units} - {""}) > 1:
            raise Refusal(f'"{cell}" should be a value ± its standard deviation, in one unit.')
        if bound and len(values) > 1:
            raise Refusal(f'"{cell}" is a bound, which has no standard deviation.')
        return Number(values[0], values[1] if len(values) > 1 else None, max(units), bound)

    def _part(self, part: str, cell: str) -> tuple[float, str]:
        """Returns the number and the unit on one side of a `±`. `cell` is quoted in a refusal."""
        unit = ""
        if not _PLAIN.fullmatch(part) and (match := _WITH_UNIT.fullmatch(part)):
            part, unit = match[1], match[2]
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
        if not _PLAIN.fullmatch(part):
            raise not_a_number(cell)
        return _finite(float(part), cell), unit

    def _is_decimal(self, mark: str, part: str) -> bool:
        """Whether the mark in a number like `1,234` is decimal. Raises `UnclearMark` if unknown."""
        if self.decimal in (".", ",", f"?{mark}"):
            return mark in self.decimal
        raise UnclearMark(
            f'"{part}" could be {part.replace(mark, ".")} or {part.replace(mark, "")}. Write it '
            "without a thousands separator.",
            ColumnRule("Or name the decimal mark", "decimal", '"," or "."'),
        )

    def value(self, cell: Cell) -> float | None:
        """The cell's number if it is one, with or without a known unit; otherwise None."""
        try:
            number = self.number(cell)
        except Refusal:
            return None
        return number.value if number and (not number.unit or is_unit(number.unit)) else None


def not_a_number(cell: str) -> Refusal:
    """The refusal for a cell that is no number, with advice that suits what it holds instead."""
    cause = "is not a number. Give a number, or leave it blank if it was not measured."
    if cell[0] in "~≈":
        cause = "is a guess, not a value. Give the number itself, and say so in the notes."
    elif cell[0] == "#":
        cause = "is a spreadsheet error. Fix the formula, or leave it blank."
    elif cell[0] == "=":
        cause = "is a formula without a saved value. Open the file in a spreadsheet and save it."
    elif re.fullmatch(r"[-+]?(inf(inity)?|∞)", cell.lower()):
        cause = "is infinite, which no measurement is."
    return Refusal(f'"{cell[:60]}" {cause}')


def _marks(cells: Iterable[Cell]) -> set[str]:
    """The marks, of `.` and `,`, that some cell uses in a way that can only be decimal."""
    marks: set[str] = set()
    for cell in cells:
        if isinstance(cell, str) and (
            ("." in cell and "." not in marks) or ("," in cell and "," not in marks)
        ):
            for part in (piece for piece in _parts(cell) if not _MARK_OR_GROUP.fullmatch(piece)):
                marks.update(match[1] for match in [_ONE_MARK.fullmatch(part)] if match)
    return marks


def _shape(cell: Cell) -> str:
    """Returns "group" for a cell like `1.250`, "hundreds" for 101 to 999, and otherwise ""."""
    if _MARK_OR_GROUP.fullmatch(text := split_bound(cell_text(cell))[1]):
        return "group"
    return "hundreds" if re.fullmatch(r"(?!100)[1-9]\d\d", text) else ""


def _parts(cell: str) -> list[str]:
    """The texts on each side of a cell's `±`, without a bound's sign, and with `×10^3` as `e3`."""

    def exponent(match: re.Match[str]) -> str:
        power = unicodedata.normalize("NFKC", match[1] or match[2])
        return f"e{power}" if match.start() else f"1e{power}"

    if len(cell) > 100:
        return [""]
    cell = _POWER_OF_TEN.sub(exponent, split_bound(cell)[1])
    plain = cell if cell.isascii() else "".join(map(_plain, cell))
    return [part.strip() for part in _PLUS_MINUS.split(plain)]


def _plain(character: str) -> str:
    """The usual form of a character such as a full-width digit or a minus sign."""
    if character == "º" or (character.isdigit() and not character.isdecimal()):
        return character  # or 25³ would turn into 253
    return "-" if character in "−–" else unicodedata.normalize("NFKC", character)


def _finite(value: float, cell: Cell) -> float:
    """Returns the value, and refuses its cell if it is infinite or larger than `LARGEST`."""
    if not math.isfinite(value) or abs(value) > LARGEST:
        raise Refusal(f'"{cell}" is infinite, or too large to be a measurement.')
    return float(value)
