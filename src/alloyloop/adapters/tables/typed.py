"""A table's cells as alloys, values and settings, in the units that its schema asks for."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from typing import NamedTuple

import numpy as np

from alloyloop.adapters.tables.amounts import (
    MEASURED_SLACK,
    TARGET_SLACK,
    as_alloy,
    formula_if_atomic,
    read_amounts,
    read_formulas,
)
from alloyloop.adapters.tables.cells import Faults, Table
from alloyloop.adapters.tables.run_outs import marked_bound
from alloyloop.adapters.tables.schema import ColumnReading, Condition, Role, Schema
from alloyloop.domain.alloys.composition import Candidate, from_weights, largest_gap, normalised
from alloyloop.domain.arrays import Bools
from alloyloop.domain.errors import Refusal, at
from alloyloop.domain.quantities.headers import parse_header
from alloyloop.domain.quantities.levels import Scale, levels_line, sense
from alloyloop.domain.quantities.numbers import (
    MISSING_VALUE_CODES,
    NumberReader,
    UnclearMark,
    is_blank,
    not_a_number,
    plain_number,
)
from alloyloop.domain.quantities.settings import is_room, setting_of
from alloyloop.domain.quantities.units import (
    Conversion,
    conversion,
    is_temperature,
    is_unit,
    same_unit,
)
from alloyloop.domain.quantities.vocabulary import USUAL_ROOM
from alloyloop.domain.record.conditions import SEVERAL
from alloyloop.domain.text import Cell, cell_text

_SUMMARY = r"mean|average|avg|median|totals?|sum|(std?|standard)(dev(iation)?|err(or)?)"
_UNIT_MISMATCH = 0.6
"""By how many at% the at% and the wt% columns of one row may differ through rounding."""


class CellValue(NamedTuple):
    """The number in one cell, after conversion to the wanted unit."""

    number: float
    spread: float | None
    """The standard deviation, if the cell has one after a `±`."""
    unit: str
    given_unit: str = ""
    """The unit that the cell was given in, if it was converted from that."""
    bound: str = ""
    """`>` or `<` if the number is only a bound, and empty if it is exact."""


@dataclass
class TypedTable:
    """A table whose cells were read as alloys and values. Each list has an entry for each row."""

    table: Table
    schema: Schema
    faults: Faults
    targets: list[Candidate | None]
    """Each row's target composition; None if it has none."""
    analyses: list[dict[str, float]]
    """Each row's measured amounts, in the table's unit; empty if it has none."""
    amounts: list[dict[str, float]]
    """Each row's target amounts, in the table's unit; empty unless element columns give them."""
    values: dict[str, list[CellValue | None]] = field(default_factory=dict)
    """Each row's value, by the name of a property, a deviation or a numeric variable."""
    met: dict[Condition, Bools] = field(default_factory=dict)
    """For each condition of a `where`, whether each row meets it."""
    stated: dict[Condition, list[str]] = field(default_factory=dict)
    """What each row says of a condition, with a decimal point, and any unit but the spec's."""

    def as_made(self, row: int) -> dict[str, float]:
        """A row's composition in at%: its analysis, or else its target; empty if it has neither."""
        if self.schema.analysis and (amounts := self.analyses[row]):
            return (from_weights if self.schema.analysis.basis == "wt%" else normalised)(amounts)
        return target.composition if (target := self.targets[row]) else {}

    def target_if_atomic(self, row: int) -> Candidate | None:
        """The alloy that a row would be if its amounts were at%, though they were read as wt%.

        It is None unless wt% comes from the spec alone, and not from the headers. The numbers may
        have been copied from a sheet in at%, which the caller checks.
        """
        source = self.schema.formulas or self.schema.targets[0]
        if source.basis != "wt%" or source.is_headed or len(self.schema.targets) > 1:
            return None
        if self.schema.formulas:
            return formula_if_atomic(
                cell_text(self.table.rows[row][1][self.schema.formulas.column])
            )
        return as_alloy(self.amounts[row], self.schema.targets[0].whole, by_weight=False)


def read(table: Table, schema: Schema, slack: float = TARGET_SLACK) -> TypedTable:
    """Parses every cell as the schema says. An unreadable one is None, with its cause in `faults`.

    A target must add up to within `slack` percent. A column whose unit does not convert is refused.
    """
    faults, numbers, count = Faults(table), NumberReader(schema.decimal), len(table.rows)
    typed = TypedTable(table, schema, faults, [None] * count, [{}] * count, [{}] * count)
    if schema.formulas:
        typed.targets = read_formulas(table, schema.formulas, numbers, faults)
    for shares in schema.targets:
        typed.amounts = read_amounts(table, shares, numbers, slack, faults)
        for row, amounts in enumerate(typed.amounts):
            alloy = as_alloy(amounts, shares.whole, shares.basis == "wt%") if amounts else None
            in_at_percent = typed.targets[row]
            if (
                alloy
                and in_at_percent
                and largest_gap(alloy.composition, in_at_percent.composition) > _UNIT_MISMATCH
            ):
                faults.note(row, None, Refusal("its at% and wt% are different alloys."))
            typed.targets[row] = in_at_percent or alloy
    if schema.analysis:
        typed.analyses = read_amounts(table, schema.analysis, numbers, MEASURED_SLACK, faults, True)
    for row in _summaries(table, schema, faults):
        typed.targets[row], typed.analyses[row] = None, {}
    for reading in (*schema.properties, *schema.deviations, *schema.variables):
        is_setting = reading in schema.variables
        # A bare deviation is in the unit that its row's value was given in.
        is_bare = reading in schema.deviations and not reading.unit and reading.unit_column is None
        means = typed.values.get(reading.name.removesuffix("_sd"), []) if is_bare else []
        units = [mean.given_unit if mean else "" for mean in means]
        reader = replace(numbers, takes_bounds=reading in schema.properties)
        typed.values[reading.name] = read_values(table, reading, reader, faults, is_setting, units)
        for condition in reading.where:
            typed.met[condition] = rows_meeting(table, schema, condition, faults)
            typed.stated[condition] = _rows_stating(table, schema, condition)
    return typed


def read_values(
    table: Table,
    reading: ColumnReading,
    numbers: NumberReader,
    faults: Faults,
    is_setting: bool = False,
    units: Sequence[str] = (),
) -> list[CellValue | None]:
    """The value of each row in one column; None for a blank, or for a fault, which is noted.

    Values are converted to `reading.wanted_unit`, or else to the column's unit, or else to the most
    common unit of its cells. `is_setting` says that the column is a process variable. `units` has
    each row's unit, if the caller knows them.
    """
    title, cells = table.header[reading.column], table.column(reading.column)
    if reading.levels:
        return _read_levels(table, reading, faults)
    with at(table.header_place(title)):
        _conversion(reading, reading.unit, reading.wanted_unit, title)
    units = units or _row_units(table, reading.unit_column)
    pairs, parsed = list(zip(cells, units, strict=True)), dict[tuple[Cell, str], CellValue | None]()
    failed: dict[tuple[Cell, str], Refusal] = {}
    for pair in dict.fromkeys(pairs):
        try:
            parsed[pair] = _as_given(*pair, reading, numbers, is_setting)
        except Refusal as refusal:
            failed[pair] = refusal
            if numbers.takes_bounds and not is_setting:
                failed[pair] = _needs_levels(pair[0], reading, title) or refusal
    unit_counts = Counter(value.unit for value in parsed.values() if value and value.unit)
    wanted = (
        reading.wanted_unit
        or reading.unit
        or max(unit_counts, key=lambda unit: unit_counts[unit], default="")
    )
    for pair, value in parsed.items():
        try:
            if value and value.unit != wanted:
                parsed[pair] = _converted(value, pair[0], reading, wanted, is_setting)
        except Refusal as refusal:
            parsed[pair], failed[pair] = None, refusal
    for row, pair in enumerate(pairs if failed else ()):
        if pair in failed:
            faults.note(row, reading.column, failed[pair])
    return _with_marks(table, reading, [parsed.get(pair) for pair in pairs], faults)


def _read_levels(table: Table, reading: ColumnReading, faults: Faults) -> list[CellValue | None]:
    """Each row's rating or pass/fail result as its numeric score; None for a blank or a fault.

    NIMO's files hold only numbers, so they give the scores themselves.
    """
    scale, title = Scale(reading.levels), table.header[reading.column]
    values: dict[Cell, CellValue] = {}
    for cell in dict.fromkeys(cells := table.column(reading.column)):
        try:
            number = NumberReader(".").value(cell) if table.has_means else None
            if (score := number if number in scale.scores else scale.read(cell, title)) is not None:
                values[cell] = CellValue(score, None, reading.wanted_unit)
        except Refusal as refusal:
            for row in table.rows_with(reading.column, cell):
                faults.note(row, reading.column, refusal)
    return [values.get(cell) for cell in cells]


def _needs_levels(cell: Cell, reading: ColumnReading, title: str) -> Refusal | None:
    """The refusal for a word like `pass` or `no` in a column of numbers; None for other cells."""
    if not (cell_text(cell)[:1].isalpha() and (answer := sense(cell))):
        return None
    return Refusal(
        f'"{cell}" is not a number. If {reading.name} is a pass/fail result, add this line to it '
        f"in campaign.toml, with the worse level first: {levels_line(answer, title)}"
    )


def _with_marks(
    table: Table, reading: ColumnReading, values: list[CellValue | None], faults: Faults
) -> list[CellValue | None]:
    """`values`, with `bound` set in each row that `reading.bound_column` marks, as for a run-out.

    A value whose mark is unclear or contradicts it becomes None, and is noted in `faults`.
    """
    if (column := reading.bound_column) is None:
        return values
    for row, (value, mark) in enumerate(zip(values, table.column(column), strict=True)):
        try:
            if value and (bound := marked_bound(table.title(column), mark)):
                if value.bound not in ("", bound):
                    raise Refusal(f'it contradicts "{mark}" under "{table.title(column)}".')
                values[row] = value._replace(bound=bound)
        except Refusal as refusal:
            values[row] = None
            faults.note(row, reading.column, refusal)
    return values


def is_convertible(reading: ColumnReading) -> bool:
    """Whether the column's own unit can be converted to the wanted one."""
    try:
        return bool(_conversion(reading, reading.unit, reading.wanted_unit, reading.name))
    except Refusal:
        return False


def rows_meeting(table: Table, schema: Schema, condition: Condition, faults: Faults) -> Bools:
    """For each row, whether it has the setting that the condition asks for, in any unit."""
    if condition.column < 0:
        return np.zeros(len(table.rows), dtype=bool)
    title, unit = table.header[condition.column], condition.unit
    wanted = setting_of(condition.setting, condition.header, "", ".")

    def meets(cell: Cell, row_unit: str, decimal: str) -> bool:
        return setting_of(cell, title, row_unit or unit, decimal).agrees_with(wanted)

    units = _row_units(table, condition.unit_column)
    pairs, known = list(zip(table.column(condition.column), units, strict=True)), {}
    for cell, row_unit in dict.fromkeys(pairs):
        # An export shows the conditions of all a sample's rows, or none for our own sheets.
        parts = cell_text(cell).split(SEVERAL) if table.is_export else [cell]
        try:
            met = any(meets(part, row_unit, schema.decimal) for part in parts)
        except UnclearMark as unclear:
            # 1,000 is a thousand if that is what is asked for. Only as 1 would it be in doubt.
            readings = [setting_of(cell, title, row_unit or unit, mark) for mark in ".,"]
            low, high = sorted(readings, key=lambda setting: abs(float(setting.value)))
            met = high.agrees_with(wanted)
            for row in table.rows_with(condition.column, cell) if low.agrees_with(wanted) else ():
                faults.note(row, condition.column, unclear)
        known[cell, row_unit] = met or (table.is_export and cell == "")
    return np.array([known[pair] for pair in pairs], dtype=bool)


def _rows_stating(table: Table, schema: Schema, condition: Condition) -> list[str]:
    """Each row's cell in the condition's column as text, with its unit if not the spec's."""
    if condition.column < 0:
        return [""] * len(table.rows)
    title = table.header[condition.column]

    @cache
    def as_text(cell: Cell, unit: str) -> str:
        with suppress(UnclearMark):
            setting = setting_of(cell, title, unit or condition.unit, schema.decimal)
            if not isinstance(setting.value, str):
                unit = "" if setting.unit == parse_header(condition.header).unit else setting.unit
                return f"{setting.value:.12g} {unit}".strip()
        return cell_text(cell)

    return [
        *map(
            as_text,
            table.column(condition.column),
            _row_units(table, condition.unit_column),
        )
    ]


def _row_units(table: Table, unit_column: int | None) -> list[str]:
    """Each row's unit from a column of units; all are empty if there is no such column.

    A blank takes the column's unit if it has only one, and is `?` if it has several.
    """
    if unit_column is None:
        return [""] * len(table.rows)
    units = ["" if is_blank(cell) else cell_text(cell) for cell in table.column(unit_column)]
    stated = {*units} - {""}
    for_blanks = "?" if len(stated) > 1 else "".join(stated)
    return [unit or for_blanks for unit in units]


def _as_given(
    cell: Cell, row_unit: str, reading: ColumnReading, numbers: NumberReader, is_setting: bool
) -> CellValue | None:
    """A cell's value in the unit that it was given in; None for a blank or a code such as -999.

    Refuses a cell that is no number, or whose unit contradicts that of its row or its column.
    """
    if (
        (plain := plain_number(cell)) is not None
        and plain not in MISSING_VALUE_CODES
        and not row_unit
    ):
        return CellValue(plain, None, reading.unit)
    if is_setting and is_room(cell):
        unit = reading.wanted_unit or reading.unit
        return CellValue(USUAL_ROOM, None, "°C" if unit else "")
    if not (number := numbers.number(cell)):
        return None
    if number.value in MISSING_VALUE_CODES and not (
        reading.is_signed or is_setting or number.bound
    ):
        return None
    known = (reading.unit, reading.wanted_unit, row_unit)
    if number.unit and not (
        is_unit(number.unit) or any(same_unit(number.unit, other) for other in known)
    ):
        raise not_a_number(str(cell))
    if is_setting and number.spread is not None:
        raise Refusal(f'"{cell}" should be one number.')
    if (
        number.spread is not None
        and number.unit == "%"
        and not any(other and same_unit(other, "%") for other in known)
    ):
        raise Refusal(f'"{cell}" should be a value ± its standard deviation, in one unit.')
    unit = number.unit or row_unit or reading.unit
    if unit == "?":
        raise Refusal("its unit is blank, and other rows have several. Fill it in.")
    if row_unit and not all(same_unit(other, unit) for other in (row_unit, reading.unit) if other):
        raise Refusal(f'"{cell_text(cell)}" has two units, {unit} and {reading.unit or row_unit}.')
    return CellValue(number.value, number.spread, unit, bound=number.bound)


def _converted(
    value: CellValue, cell: Cell, reading: ColumnReading, wanted: str, is_setting: bool
) -> CellValue:
    """The value in the `wanted` unit. Refuses `cell` if its unit does not convert.

    A converted furnace temperature is rounded, and one of 0 stays 0.
    """
    if not value.unit or same_unit(value.unit, wanted):
        return value._replace(unit=wanted)
    convert = _conversion(reading, value.unit, wanted, cell_text(cell))
    number = convert(value.number)
    if is_setting and is_temperature(wanted):
        # 1073 K is a furnace set to 800 °C. Tables write 0 for a step that was skipped.
        digits = 0 if value.number.is_integer() else 1
        number = round(number, digits) + 0.0 if value.number else 0.0
    spread = None if value.spread is None else Conversion(abs(convert.factor))(value.spread)
    return CellValue(number, spread, wanted, "" if is_room(cell) else value.unit, value.bound)


def _conversion(reading: ColumnReading, unit: str, wanted: str, subject: str) -> Conversion:
    """The conversion of a column's values from `unit` to `wanted`. Refuses an unsafe one.

    It is unsafe for a logarithm, and for a temperature that may be a difference of two. Units that
    do not convert are refused too. `subject` is the header or the cell that the refusal quotes.
    """
    convert = conversion(unit, wanted, bool(reading.is_difference))
    name = reading.name.removesuffix("_sd")
    mismatch = f'"{subject}" is in {unit}, but the unit of {name} is {wanted}'
    if convert is None:
        raise Refusal(f"{mismatch}, and neither converts to the other.")
    if convert != Conversion() and reading.is_logarithm:
        raise Refusal(f"{mismatch}, and a logarithm is not converted. Give it in {wanted}.")
    if convert.offset and reading.is_difference is None:
        raise Refusal(
            f"{mismatch}, and its name does not say whether it is a temperature or a difference of "
            f"two. Give it in {wanted}."
        )
    return convert


def _summaries(table: Table, schema: Schema, faults: Faults) -> Iterator[int]:
    """Yields the index of each row that is named like `Total` or `Mean`, and notes it as a fault.

    In a column of ids, melts or specimens, `Min`, `Max` and `SD` count too.
    """
    patterns = {0: _SUMMARY} if schema.kept[:1] == [0] else {}
    for position in map(schema.find, (Role.ID, Role.MELT, Role.SPECIMEN)):
        if position is not None:
            patterns[position] = f"{_SUMMARY}|min|max|sd|std?"
    for position, pattern in patterns.items():
        words = {
            cell
            for cell in table.column(position)
            if isinstance(cell, str) and cell[:1] in "aAmMsStT"
        }
        for cell in (
            word for word in words if re.fullmatch(pattern, re.sub(r"[\s.:]", "", word.lower()))
        ):
            cause = f'"{cell}" looks like a summary, not a measurement. Delete that row.'
            for row in table.rows_with(position, cell):
                faults.by_row.pop(row, None)
                faults.note(row, None, Refusal(cause))
                yield row
