"""A workbook's sheet, whatever the format: its cells, and the marks that change their meaning."""

import datetime
import re
from bisect import bisect
from dataclasses import dataclass, field

from alloyloop.domain.errors import Refusal
from alloyloop.domain.text import Cell

MAX_CELLS = 20_000_000
Grid = list[tuple[int, list[Cell]]]
Place = tuple[int, int]
"""A row's number as a spreadsheet shows it, and a column's position from 0."""


@dataclass
class Marks:
    hidden_rows: set[int] = field(default_factory=set)
    filtered: list[range] = field(default_factory=list)
    """The rows under each filter that is switched on."""
    merged: list[tuple[Place, int]] = field(default_factory=list)
    """The first cell and the last row of each merged range."""
    struck: set[Place] = field(default_factory=set)
    percent: set[Place] = field(default_factory=set)
    replaced: dict[Place, str] = field(default_factory=dict)
    """The text of cells that have no saved value: failed or uncalculated formulas, bare text."""
    height: int = 0
    width: int = 0

    def reach(self, row: int, column: int) -> None:
        """Notes a cell that holds something."""
        self.height, self.width = max(self.height, row), max(self.width, column + 1)


@dataclass
class Worksheet:
    grid: Grid
    hidden: bool
    hidden_rows: set[int]
    """Rows that were hidden by hand. Those that a filter hides are data."""
    struck: set[Place]
    continued: set[Place]
    """Each cell that repeats the one above, with which it is merged."""


def marked_sheet(grid: Grid, marks: Marks, hidden: bool) -> Worksheet:
    """A merged cell counts for each row that it spans."""
    rows, numbers, continued = dict(grid), [number for number, _ in grid], set()
    for (top, column), bottom in marks.merged:
        for value in rows.get(top, [])[column : column + 1]:
            for number in numbers[bisect(numbers, top) : bisect(numbers, bottom)]:
                rows[number] += [""] * (column + 1 - len(rows[number]))
                rows[number][column] = value
                continued.add((number, column))
    by_hand = {n for n in marks.hidden_rows if not any(n in span for span in marks.filtered)}
    return Worksheet(grid, hidden, by_hand, marks.struck, continued)


def as_cell(value: object, percent: bool) -> Cell:
    if value is None:
        return ""
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    if isinstance(value, bool) or not isinstance(value, int | float):
        return str(value).strip()
    # A cell that shows 25% holds 0.25; the lab meant what it shows.
    return f"{100 * value:.13g}%" if percent else float(value)


def shows_percent(number_format: str) -> bool:
    return "%" in re.sub(r'"[^"]*"|\\.', "", number_format)


def check_size(cells: int) -> None:
    if cells > MAX_CELLS:
        raise Refusal(f"it has more than {MAX_CELLS:,} cells. Delete stray cells, or split it.")
