"""What a table's columns hold, read before there is a spec to say so."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from alloyloop.adapters.tables.cells import Faults, Table
from alloyloop.adapters.tables.schema import Column, ColumnReading, Role, Schema
from alloyloop.adapters.tables.typed import read_values
from alloyloop.domain.quantities.headers import parse_header
from alloyloop.domain.quantities.numbers import NumberReader, UnclearMark, is_blank, split_bound
from alloyloop.domain.quantities.units import is_temperature, is_time
from alloyloop.domain.text import cell_text, fold

MOSTLY = 0.8
"""The share of a column's filled cells that must be numbers. The other cells are bad rows."""
_NUMERIC_SETTING = 0.95
_MAX_SPELT = 500

Cells = Mapping[int, float | str]


@dataclass
class ColumnContents:
    """The cells of one column of a table, by row number, as texts, numbers or levels."""

    table: Table
    schema: Schema
    position: int

    @property
    def column(self) -> Column:
        return self.schema.columns[self.position]

    @property
    def title(self) -> str:
        return self.table.title(self.position)

    @property
    def words(self) -> str:
        """The words of the header in lower case, without its unit."""
        return " ".join(parse_header(self.title).words)

    @cached_property
    def texts(self) -> dict[int, str]:
        """The text of each filled cell, by row number."""
        cells = ((number, row[self.position]) for number, row in self.table.rows)
        return {number: cell_text(cell) for number, cell in cells if not is_blank(cell)}

    @property
    def numbers(self) -> dict[int, float]:
        """Each cell's number in `unit`, by row number. Empty if under 80% are numbers."""
        return self._read[0] if len(self._read[0]) >= MOSTLY * len(self.texts) else {}

    @property
    def unit(self) -> str:
        """The unit of `numbers`, from the header or the cells. It may be empty."""
        return self._read[1]

    @property
    def is_numeric(self) -> bool:
        """Whether at least 95% of the filled cells are numbers, and not bounds like `>1000`."""
        return bool(self.texts) and len(self._exact) >= _NUMERIC_SETTING * len(self.texts)

    @cached_property
    def _exact(self) -> dict[int, float]:
        """The numbers by row number, without bounds like `>1000`, which no setting can be."""
        return {n: x for n, x in self.numbers.items() if not split_bound(self.texts.get(n, ""))[0]}

    @cached_property
    def cells(self) -> Cells:
        """The filled cells by row number: numbers if `is_numeric`, and otherwise texts.

        Texts that differ only in case or spacing all get their commonest spelling.
        """
        if self.is_numeric:
            return {row: plain(value) for row, value in self._exact.items()}
        none = {
            n: cell_text(row[self.position])
            for n, row in self.table.rows
            if fold(cell_text(row[self.position])) == "none"
        }
        written = {row: " ".join(text.split()) for row, text in (none | self.texts).items()}
        spellings = Counter(t for t in written.values() if fold(t) and len(t) <= _MAX_SPELT)
        usual = {fold(text): text for text, _ in reversed(spellings.most_common())}
        return {row: usual[fold(text)] for row, text in written.items() if fold(text) in usual}

    @cached_property
    def dimension(self) -> str:
        """What the column measures: "time", "temperature" or an empty string.

        In headers like `QT` and `Qt`, the case of the letter tells them apart.
        """
        if is_time(self.unit) or is_temperature(self.unit):
            return "time" if is_time(self.unit) else "temperature"
        if self.column.quantity in ("time", "temperature"):
            return self.column.quantity
        symbol = re.match(r"([Tt])_\w|[A-Z]{1,2}([Tt])\d?$", self.title)
        return {"t": "time", "T": "temperature"}[symbol[1] or symbol[2]] if symbol else ""

    @cached_property
    def _read(self) -> tuple[dict[int, float], str]:
        """Returns the numbers by row number, and their unit.

        In a column of a treatment or a test condition, an unclear decimal mark is refused.
        """
        known = (reading for reading in self.schema.properties if reading.column == self.position)
        reading = next(known, ColumnReading("", self.position, self.column.unit, is_signed=True))
        may_be_a_result = self.column.role in (Role.PROPERTY, Role.UNKNOWN)
        numbers, faults = NumberReader(self.schema.decimal, may_be_a_result), Faults(self.table)
        values = read_values(self.table, reading, numbers, faults, is_setting=not reading.name)
        is_a_condition = self.column.role in (Role.TREATMENT, Role.TEST_CONDITION)
        for causes in faults.by_row.values():
            if isinstance(fault := causes[self.position], UnclearMark) and is_a_condition:
                raise fault
        pairs = [(n, value) for (n, _), value in zip(self.table.rows, values, strict=True) if value]
        unit = next((value.unit for _, value in pairs), "")
        # 1A and 2A are more likely names than currents.
        if len(unit) == 1 and unit.isalpha() and not (reading.unit or self.column.quantity):
            return {}, ""
        return {number: value.number for number, value in pairs}, unit


def plain(value: float) -> float:
    """A number as a person writes it: 5 and 0.3, not 5.0 and 0.30000000000000004."""
    short = float(f"{value:.10g}")
    return int(short) if short.is_integer() else short


def usual_range(values: Iterable[float], slack: float = 0.25) -> tuple[float, float]:
    """The lowest and the highest value, leaving out outliers.

    An outlier lies beyond the middle 80% of the values by more than their span, or by more than 0.4
    of it if there are 30 values or more. However alike the middle values are, a value within
    `slack` times their size is no outlier.
    """
    ordered = sorted(values)
    cut = max(len(ordered) // 10, 1) if len(ordered) >= 5 else 0
    low, high = ordered[cut], ordered[-1 - cut]
    reach = (high - low) * (1 if len(ordered) < 30 else 0.4)
    floor, ceiling = low - max(reach, slack * abs(low)), high + max(reach, slack * abs(high))
    kept = [value for value in ordered if floor <= value <= ceiling]
    return kept[0], kept[-1]
