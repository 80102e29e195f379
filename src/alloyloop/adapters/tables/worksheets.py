"""A workbook's sheet, whatever the format: its cells, and the marks that change their meaning."""

import datetime
import re
from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, NamedTuple

from alloyloop.domain.errors import Refusal
from alloyloop.domain.text import Cell

MAX_CELLS = 20_000_000
_SUPERSCRIPTS = str.maketrans("0123456789+-−–", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻")
_POWER = re.compile(r"((?<![\w.,])10|[xX]10|\b[a-zµμ]+) ?\^[⁰¹²³⁴-⁹⁺]+$|\^⁻[⁰¹²³⁴-⁹]+$")
"""A power of ten or of a unit, at the end of a text in which a caret starts each superscript."""

GridRow = tuple[int, list[Cell]]
"""A row's number as a spreadsheet shows it, and its cells."""
Grid = list[GridRow]
CellPosition = tuple[int, int]
"""A row's number as a spreadsheet shows it, and a column's position from 0."""


class Style(NamedTuple):
    """The parts of a cell's formatting that change what it means."""

    struck: bool = False
    superscript: bool = False
    percent: bool = False


Run = tuple[str, Style | None]
"""A part of a cell's text, with its style unless it has that of the cell."""


@dataclass
class Worksheet:
    """One sheet of a workbook: its cells, and marks such as hidden, merged and struck out.

    The reader of each format notes the marks, and `fill` then takes the values.
    """

    grid: Grid = field(default_factory=list)
    """The rows that are not empty."""
    hidden: bool = False
    hidden_rows: set[int] = field(default_factory=set)
    """Rows that were hidden by hand. Those that a filter hides are data."""
    merged: list[tuple[CellPosition, int]] = field(default_factory=list)
    """The first cell and the last row of each merged range."""
    continued: set[CellPosition] = field(default_factory=set)
    """Each cell that repeats the one above, with which it is merged."""
    struck: set[CellPosition] = field(default_factory=set)
    percent: set[CellPosition] = field(default_factory=set)
    replaced: dict[CellPosition, str] = field(default_factory=dict)
    """The text of cells whose saved value is missing, or is not what they show."""
    height: int = 0
    width: int = 0

    def note(self, position: CellPosition, style: Style, runs: Sequence[Run] = ()) -> None:
        """Records the style of a filled cell. `runs` are the parts of its text, with styles."""
        self.height, self.width = max(self.height, position[0]), max(self.width, position[1] + 1)
        styles = [run_style or style for text, run_style in runs if text.strip()]
        if style.struck or any(part.struck for part in styles):
            self.struck.add(position)
        if style.percent:
            self.percent.add(position)
        if len({part.superscript for part in styles}) > 1:
            self.replaced[position] = _with_superscripts([run for run in runs if run[0]], style)

    def fill(self, rows: list[list[Any]]) -> None:
        """Sets `grid` from the sheet's values, repeating a merged cell in each row it spans."""
        for (number, column), shown in self.replaced.items():
            rows += [[] for _ in range(number - len(rows))]
            rows[number - 1] += [""] * (column + 1 - len(rows[number - 1]))
            rows[number - 1][column] = shown
        for number, row in enumerate(rows, 1):
            cells = [
                _cell(value, (number, column) in self.percent) for column, value in enumerate(row)
            ]
            if any(cell != "" for cell in cells):
                self.grid.append((number, cells))
        filled, numbers = dict(self.grid), [number for number, _ in self.grid]
        for (top, column), bottom in self.merged:
            for value in filled.get(top, [])[column : column + 1]:
                for number in numbers[bisect(numbers, top) : bisect(numbers, bottom)]:
                    filled[number] += [""] * (column + 1 - len(filled[number]))
                    filled[number][column] = value
                    self.continued.add((number, column))
                    if (top, column) in self.struck:
                        self.struck.add((number, column))

    def struck_columns(self, number: int, cells: list[Cell]) -> list[int]:
        """The positions of the cells that are wholly or partly struck out in the row `number`."""
        return [
            column
            for column, cell in enumerate(cells)
            if cell != "" and (number, column) in self.struck
        ]


def _with_superscripts(runs: Sequence[Run], style: Style) -> str:
    """The text of a cell's runs, with superscripts as characters, as in 10⁷ or mm².

    A caret keeps a superscript that is no power from joining a number, as in 412^¹.
    """
    shown = ""
    for is_raised, parts in groupby(runs, lambda run: (run[1] or style).superscript):
        text = "".join(part for part, _ in parts)
        if is_raised and (mark := text.strip().translate(_SUPERSCRIPTS)):
            is_power = _POWER.search(f"{shown[-20:]}^{mark}")
            text = text.replace(text.strip(), mark if is_power else f"^{mark}")
        shown += text
    return re.sub(r"\^[o⁰°º](?= ?[CF]\b)", "°", shown)


def _cell(value: object, percent: bool) -> Cell:
    """A value from calamine as a cell: a float, or text for a date, an error or a percentage."""
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    if isinstance(value, bool) or not isinstance(value, int | float):
        # An error such as #DIV/0! has its text as `value`.
        return str(getattr(value, "value", value)).strip()
    # A cell that shows 25% holds 0.25; the lab meant what it shows.
    return f"{100 * value:.13g}%" if percent else float(value)


def shows_percent(number: int, formats: dict[int, str]) -> bool:
    """Whether Excel's number format with this id shows percent, as the built-in 9 and 10 do."""
    code = formats.get(number, "%" if number in (9, 10) else "")
    return "%" in re.sub(r'"[^"]*"|[\\_*].', "", code)


def check_size(cells: int) -> None:
    """Refuses a workbook that spans more than `MAX_CELLS` cells."""
    if cells > MAX_CELLS:
        raise Refusal(f"it has more than {MAX_CELLS:,} cells. Delete stray cells, or split it.")
