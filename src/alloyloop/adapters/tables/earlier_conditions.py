"""The conditions in another lab's rows: which rows count, and what else sets them apart."""

import re
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from alloyloop.adapters.tables.cells import NumberReader, Table, UnclearMark
from alloyloop.adapters.tables.earlier_headers import converted, is_test_temperature, title_of
from alloyloop.domain.arrays import Bools, Floats
from alloyloop.domain.errors import Refusal
from alloyloop.domain.record.conditions import setting_key
from alloyloop.domain.text import Cell, cell_text, fold

MAX_CATEGORIES = 12
"""Of one column, the commonest get an input each."""
_ROOM = (10.0, 40.0)
"""°C"""
_ROOM_WORDS = {"rt", "r.t.", "room", "roomtemp", "roomtemperature", "ambient"}
_SAME_TEMPERATURE = 5.0
"""°C. A lab that works in kelvin tests at 1270 or 1273 K for 1000 °C."""
_NUMERIC_SHARE = 0.8
"""A column holds numbers if this share of its filled cells do."""


class Conditions:
    """Each result has one entry for each row of the table."""

    def __init__(self, table: Table, decimal: str | None) -> None:
        self._table, self._decimal = table, decimal

    def cells(self, column: int) -> list[Cell]:
        return [cells[column] for _, cells in self._table.rows]

    def keys(self, column: int) -> list[str | float]:
        """Its cells in the form in which they are compared; empty if blank."""
        cells = self.cells(column)
        known = {cell: setting_key(cell) for cell in set(cells)}
        return [known[cell] for cell in cells]

    def numbers(self, column: int, unit: str = "") -> Floats:
        """In `unit`, if the header shows another. NaN for a cell that is no number."""
        reader = NumberReader(self._table, [column], self._decimal)
        shown = title_of(self._table.header[column]).unit

        def number(cell: Cell) -> float:
            plain = re.sub(r"[°º]", "", cell) if isinstance(cell, str) else cell
            try:
                value = reader.number(plain, shown or unit)
            except UnclearMark as doubt:
                row = self._table.rows[self.cells(column).index(cell)][0]
                raise UnclearMark(f"{self._table.place(row, column)}: {doubt}") from None
            except Refusal:
                return np.nan
            return np.nan if value is None else converted(value, shown, unit)

        return self._each(column, number)

    def celsius(self, column: int) -> Floats:
        """Test temperatures, with 25 for any that is the room's or blank."""
        unit = self._temperature_unit(column)
        numbers = self.numbers(column, unit)

        def written(cell: Cell) -> float:
            return _celsius(cell, unit)

        known = {x: _celsius(x, unit) for x in set(numbers[np.isfinite(numbers)].tolist())}
        read = np.array([known.get(x, np.nan) for x in numbers.tolist()], dtype=float)
        return np.where(np.isnan(read), self._each(column, written), read)

    def at_room_temperature(self, column: int) -> Bools:
        return self.celsius(column) == 25

    def meeting(self, column: int, header: str, setting: float | str) -> Bools:
        """The rows that say `setting`, which is in the unit of our `header`."""
        unit = title_of(header).unit
        if is_test_temperature(header) or is_test_temperature(self._table.header[column]):
            wanted = _celsius(setting, unit or self._temperature_unit(column))
            if np.isfinite(wanted):
                return np.abs(self.celsius(column) - wanted) <= _SAME_TEMPERATURE
        key = setting_key(setting)
        if isinstance(key, str) or not unit:
            return np.array([one == key for one in self.keys(column)], dtype=bool)
        # A temperature in whole kelvin is 0.15 off a whole °C.
        slack = 0.5 * (title_of(header).dimension == "temperature")
        return np.isclose(self.numbers(column, unit), key, rtol=1e-6, atol=slack)

    def commonest(self, column: int, among: Bools) -> Bools:
        keys = self.keys(column)
        counts = Counter(key for key, counts in zip(keys, among, strict=True) if counts)
        usual = max(counts, key=lambda key: counts[key], default="")
        return np.array([key == usual for key in keys], dtype=bool)

    def inputs(self, column: int, rows: Bools, known: Sequence[str] = ()) -> dict[str, Floats]:
        """Of these rows, as a number or one-hot; nothing if they agree. `known` categories have
        inputs elsewhere."""
        header = self._table.header[column]
        keys = [key for key, taken in zip(self.keys(column), rows, strict=True) if taken]
        counts = Counter(key for key in keys if key != "")
        numbers = (self.celsius if is_test_temperature(header) else self.numbers)(column)[rows]
        stated = numbers[np.isfinite(numbers)]
        if not known and len(stated) >= _NUMERIC_SHARE * counts.total():
            return {header: numbers} if len(np.unique(stated)) > 1 else {}
        blank = np.array([key == "" for key in keys], dtype=bool)
        listed = set(map(setting_key, known))
        levels = [level for level, _ in counts.most_common() if level not in listed]
        return {
            f"{header}: {cell_text(level)}": np.where(blank, np.nan, [k == level for k in keys])
            for level in levels[: MAX_CATEGORIES * (len(counts) > 1)]
        }

    def _each(self, column: int, read: Callable[[Cell], float]) -> Floats:
        cells = self.cells(column)
        known = {cell: read(cell) for cell in dict.fromkeys(cells)}
        return np.array([known[cell] for cell in cells], dtype=float)

    def _temperature_unit(self, column: int) -> str:
        """Without one in the header, 293 or 298 in place of 20 or 25 shows kelvin."""
        if unit := title_of(self._table.header[column]).unit:
            return unit
        numbers = self.numbers(column)
        kelvin = ((numbers > 290) & (numbers < 299)).any() and not (numbers <= _ROOM[1]).any()
        return "K" if kelvin else "C"


def is_room_temperature(header: str, setting: float | str) -> bool:
    """Whether a `where` asks for what a table with no test temperatures is taken to hold."""
    units = title_of(header).unit or "CK"
    return is_test_temperature(header) and any(_celsius(setting, unit) == 25 for unit in units)


def _celsius(cell: Cell, unit: str) -> float:
    if isinstance(cell, str):
        if setting_key(cell) == "" or fold(cell) in _ROOM_WORDS:
            return 25.0
        if not (match := re.fullmatch(r"(-?\d+(?:\.\d+)?)[°º]?([ckf]?)", fold(cell))):
            return np.nan
        cell, unit = float(match[1]), match[2] or unit
    degrees = converted(cell, unit, "C")
    return 25.0 if _ROOM[0] <= degrees <= _ROOM[1] else degrees
