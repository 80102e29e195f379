"""The sheets of an xlsx workbook, read row by row so that a large one stays small in memory."""

import posixpath
import re
from collections.abc import Iterator
from functools import cache
from io import BytesIO
from typing import Any
from xml.etree.ElementTree import fromstring
from zipfile import ZipFile

from alloyloop.adapters.tables.worksheets import (
    Grid,
    Marks,
    Worksheet,
    as_cell,
    check_size,
    marked_sheet,
    shows_percent,
)

_BOOK = "xl/workbook.xml"
_MERGED = re.compile(rb"""mergeCell ref=["']([A-Z]{1,3})(\d+):[A-Z]{1,3}(\d+)""")
_HIDDEN_ROW = re.compile(rb"""<(?:\w+:)?row( [^<>]*?\bhidden=["'](?:1|true)[^<>]*)""")
_FILTER = re.compile(
    rb"""<(?:\w+:)?autoFilter [^<>]*?\bref=["'][A-Z]+(\d+):[A-Z]+(\d+)[^<>]*>"""
    rb"\s*<(?:\w+:)?filterColumn[^<>]*[^/]>"
)
_is_percent = cache(shows_percent)


def xlsx_sheets(content: bytes, archive: ZipFile, most_rows: int) -> dict[str, Worksheet]:
    from openpyxl import load_workbook

    book, links = fromstring(archive.read(_BOOK)), dict(_links(archive, _BOOK))
    parts = {
        sheet.attrib["name"]: links[link]
        for sheet in book.iterfind("{*}sheets/{*}sheet")
        for key, link in sheet.attrib.items()
        if key.endswith("}id")
    }
    # Libraries that cannot calculate save 0 for each formula, and ask for this to be done.
    stale = any(one.get("fullCalcOnLoad") in ("1", "true") for one in book.iterfind("{*}calcPr"))
    saved, sheets, count = None, {}, 0
    for sheet in load_workbook(BytesIO(content), read_only=True).worksheets:
        marks = _marks(archive, parts[sheet.title])
        grid, formulas, count = _grid(sheet, marks, most_rows, count)
        if formulas:
            saved = saved or load_workbook(BytesIO(content), read_only=True, data_only=True)
            _take_saved_values(saved[sheet.title], grid, formulas, stale)
            # A sheet that was cut short stays too long, so that it is refused.
            if len(grid) <= most_rows:
                grid = [row for row in grid if any(cell != "" for cell in row[1])]
        sheets[sheet.title] = marked_sheet(grid, marks, sheet.sheet_state != "visible")
    return sheets


def _grid(
    sheet: Any, marks: Marks, most_rows: int, count: int
) -> tuple[Grid, dict[int, list[int]], int]:
    """The cells with formulas as text, those formulas' columns by row, and the cells so far."""
    grid: Grid = []
    formulas: dict[int, list[int]] = {}
    sheet.reset_dimensions()
    for number, row in enumerate(sheet.iter_rows(), 1):
        check_size(count := count + len(row) + 1)
        cells = [_cell(cell) for cell in row]
        for column, cell in enumerate(row):
            if cell.data_type == "f":
                formulas.setdefault(number, []).append(column)
            if cells[column] != "" and cell.font.strike:
                marks.struck.add((number, column))
        if any(cell != "" for cell in cells):
            grid.append((number, cells))
        if len(grid) > most_rows:
            break
    return grid, formulas, count


def _take_saved_values(sheet: Any, grid: Grid, formulas: dict[int, list[int]], stale: bool) -> None:
    """A formula with no saved value stays as text, which is refused where a number is needed."""
    rows = dict(grid)
    sheet.reset_dimensions()
    for number, row in enumerate(sheet.iter_rows(max_row=max(formulas)), 1):
        for column in formulas.get(number, ()):
            cell = row[column]
            missing = cell.value is None and cell.data_type != "str"
            if not (missing or (stale and cell.value == 0)):
                rows[number][column] = _cell(cell)


def _cell(cell: Any) -> str | float:
    value = cell.value
    percent = isinstance(value, int | float) and _is_percent(cell.number_format)
    return as_cell(getattr(value, "text", value), percent)


def _marks(archive: ZipFile, part: str) -> Marks:
    """What openpyxl does not list when it reads row by row."""
    from openpyxl.utils import column_index_from_string

    marks, xml = Marks(), archive.read(part)
    for letters, top, bottom in _MERGED.findall(xml):
        column = column_index_from_string(letters.decode()) - 1
        marks.merged.append(((int(top), column), int(bottom)))
    for attributes in _HIDDEN_ROW.findall(xml) if b"hidden=" in xml else ():
        marks.hidden_rows.update(map(int, re.findall(rb"""\sr=["'](\d+)""", attributes)))
    if marks.hidden_rows:
        tables = [archive.read(path) for _, path in _links(archive, part) if "/tables/" in path]
        for top, bottom in (span for one in (xml, *tables) for span in _FILTER.findall(one)):
            marks.filtered.append(range(int(top) + 1, int(bottom) + 1))
    return marks


def _links(archive: ZipFile, part: str) -> Iterator[tuple[str, str]]:
    """The id and path of each part that `part` refers to."""
    folder, name = posixpath.split(part)
    if (listing := f"{folder}/_rels/{name}.rels") in archive.namelist():
        for link in fromstring(archive.read(listing)):
            if link.get("TargetMode") != "External":
                path = posixpath.normpath(posixpath.join(folder, link.attrib["Target"]))
                yield link.attrib["Id"], path.lstrip("/")
