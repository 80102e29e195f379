"""What a table's columns hold, before any spec says so."""

import re
from collections.abc import Iterable
from contextlib import suppress

from alloyloop.adapters.tables.cells import NumberReader, Table, is_blank, unit_in
from alloyloop.domain.errors import Refusal
from alloyloop.domain.text import cell_text

MOSTLY = 0.8
"""The share of its filled cells that make a column numeric; the others are bad rows."""


def texts(table: Table, column: int) -> dict[int, str]:
    """Its filled cells, by row."""
    return {n: cell_text(cells[column]) for n, cells in table.rows if not is_blank(cells[column])}


def numbers(table: Table, column: int) -> dict[int, float]:
    """Its numbers, by row; none if it is a column of words."""
    reader, unit = NumberReader(table, [column], None), unit_in_cells(table, column)
    found = {}
    for row, cells in table.rows:
        with suppress(Refusal):
            if (value := reader.with_spread(cells[column], unit)[0]) is not None:
                found[row] = value
    return found if len(found) >= MOSTLY * len(texts(table, column)) else {}


def unit_in_cells(table: Table, column: int) -> str:
    """Only a sign or several letters: 1A and 2A are more likely names than currents."""
    cells = set(texts(table, column).values())
    units = sorted(unit for unit in map(unit_in, cells) if unit == "%" or len(unit) > 1)
    return max(dict.fromkeys(units), key=units.count) if 2 * len(units) >= len(cells) > 0 else ""


def words_of(title: str) -> str:
    """`AgingTemp_1 (°C)` -> `aging temp 1 c`."""
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", title.replace("℃", " C"))
    return " ".join(re.findall(r"[^\W\d_]+|\d+", spaced.lower()))


def without_category(title: str) -> str:
    """Some tables put one in front, as in `PROPERTY: Microstructure`."""
    return title.rpartition(": ")[2]


def plain(value: float) -> float:
    """As a person writes it: 5 and 0.3, not 5.0 and 0.30000000000000004."""
    short = float(f"{value:.10g}")
    return int(short) if short.is_integer() else short


def usual_range(values: Iterable[float], slack: float = 0.25) -> tuple[float, float]:
    """The lowest and the highest, without strays: those far beyond the middle four fifths.

    However alike the others are, a value within `slack` times their size is no stray.
    """
    ordered = sorted(values)
    cut = max(len(ordered) // 10, len(ordered) >= 5)
    low, high = ordered[cut], ordered[-1 - cut]
    reach = (high - low) * (1 if len(ordered) < 30 else 0.4)
    floor, ceiling = low - max(reach, slack * abs(low)), high + max(reach, slack * abs(high))
    kept = [value for value in ordered if floor <= value <= ceiling]
    return kept[0], kept[-1]
