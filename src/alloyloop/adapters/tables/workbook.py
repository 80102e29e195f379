"""The cells of an xlsx workbook."""

import re
import warnings
import zipfile
from bisect import bisect
from dataclasses import dataclass, field
from io import BytesIO
from typing import Any

from alloyloop.domain.errors import Refusal
from alloyloop.domain.results.cells import Cell

MOST_UNPACKED = 200 * 2**20
MOST_CELLS = 20_000_000
Grid = list[tuple[int, list[Cell]]]
_MERGED = re.compile(rb'mergeCell ref="([A-Z]{1,3})(\d+):[A-Z]{1,3}(\d+)"')


@dataclass
class Sheet:
    grid: Grid = field(default_factory=list)
    continued: set[tuple[int, int]] = field(default_factory=set)
    """Row and column of each cell that repeats the one above, with which it is merged."""
    hidden: bool = False
    hidden_rows: set[int] = field(default_factory=set)
    struck: dict[int, int] = field(default_factory=dict)


def is_workbook(content: bytes) -> bool:
    return content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))


def read_sheets(content: bytes, name: str, most_rows: int) -> dict[str, Sheet]:
    """Each sheet's rows that are not empty, with their numbers; at most one past `most_rows`."""
    try:
        with zipfile.ZipFile(BytesIO(content)) as archive:
            if sum(part.file_size for part in archive.infolist()) > MOST_UNPACKED:
                raise Refusal(f"{name}: it unpacks to more than {MOST_UNPACKED >> 20} MB.")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            sheets, has_formulas = _read(content, name, most_rows, None)
            return _read(content, name, most_rows, sheets)[0] if has_formulas else sheets
    except Refusal:
        raise
    except Exception as error:  # openpyxl lets many kinds escape from a damaged file
        raise Refusal(f"{name}: it is not a whole xlsx workbook ({error}).") from None


def _read(
    content: bytes, name: str, most_rows: int, formulas: dict[str, Sheet] | None
) -> tuple[dict[str, Sheet], bool]:
    """A first pass gives formulas as text; a second, their saved values where they have any."""
    from openpyxl import load_workbook

    workbook = load_workbook(BytesIO(content), read_only=True, data_only=formulas is not None)
    sheets: dict[str, Sheet] = {}
    has_formulas, budget = False, MOST_CELLS
    for sheet in workbook.worksheets:
        sheet.reset_dimensions()
        written = dict(formulas[sheet.title].grid if formulas else [])
        grid: Grid = []
        for number, row in enumerate(sheet.iter_rows(), 1):
            if (budget := budget - len(row) - 1) < 0:
                raise Refusal(f"{name}: it has more than {MOST_CELLS:,} cells.")
            cells = [_cell(cell) for cell in row]
            has_formulas = has_formulas or any(cell.data_type == "f" for cell in row)
            for column, (cell, formula) in enumerate(
                zip(row, written.get(number, ()), strict=False)
            ):
                if cell.value is None and cell.data_type != "str":
                    cells[column] = formula
            if any(cell != "" for cell in cells):
                grid.append((number, cells))
            if len(grid) > most_rows:
                break
        # Read row by row, as a large workbook has to be, openpyxl does not list merged cells.
        with sheet._get_source() as source:
            sheets[sheet.title] = _filled_down(grid, _MERGED.findall(source.read()))
    return sheets, has_formulas


def _filled_down(grid: Grid, merged: list[tuple[bytes, bytes, bytes]]) -> Sheet:
    """A merged cell counts for each row that it spans."""
    from openpyxl.utils import column_index_from_string

    sheet, rows, numbers = Sheet(grid), dict(grid), [number for number, _ in grid]
    for letters, top, bottom in merged:
        column = column_index_from_string(letters.decode()) - 1
        for value in rows.get(int(top), [])[column : column + 1]:
            for number in numbers[bisect(numbers, int(top)) : bisect(numbers, int(bottom))]:
                rows[number] += [""] * (column + 1 - len(rows[number]))
                rows[number][column] = value
                sheet.continued.add((number, column))
    return sheet


def _cell(cell: Any) -> Cell:
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, bool) or not isinstance(value, int | float):
        return str(getattr(value, "text", value)).strip()
    # A cell that shows 25% holds 0.25; the lab meant what it shows.
    if "%" in re.sub(r'"[^"]*"|\\.', "", cell.number_format):
        return f"{100 * value:.13g}%"
    return float(value)
