"""An instrument's file, split into its keys and values and its tables."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from alloyloop.adapters.instruments.protocol import RawFile
from alloyloop.adapters.tables.workbook import is_workbook, read_sheets
from alloyloop.domain.arrays import Floats
from alloyloop.domain.errors import Refusal
from alloyloop.domain.quantities.headers import parse_header
from alloyloop.domain.quantities.numbers import NumberReader, decimal_mark
from alloyloop.domain.quantities.settings import is_room
from alloyloop.domain.quantities.units import is_unit
from alloyloop.domain.text import cell_text

FIRST_LINES = 200
_FIRST_CHARACTERS = 40_000
_NUMBER = re.compile(r"[-+−<>]? ?(\d{1,3}\s(?=\d{3})|[.,])?\d[\d.,]*([eE][-+]?\d+)?")
_STARTS_WITH_NUMBER = re.compile(r'[\s",;]*[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?(["\t;,|]| +[-\d]|$)')
_SPACED_NUMBERS = re.compile(r"( *(?<!\S)-?\d+([.,]\d+)?([eE][-+]?\d+)?){2,} *")
_KEY_AND_VALUE = re.compile(r"([^:=]*[^\W\d_][^:=]*?)\s*[:=]\s*(.*)")
_VALUE_AND_UNIT = re.compile(r"([-+−<>]? ?[\d.,]*\d(?:[eE][-+]?\d+)?) ?([^\d\s.,].*)")
_SPACED_TITLE = re.compile(r"\S+(?: ?[(\[][^)\]]*[)\]])?")

Line = str | list[str]
"""A line of text that is not yet split, or a row's cells."""


class HeaderEntry(NamedTuple):
    """A key with its value and unit, from the header block of a file.

    In the file, the unit may have stood in the key, in the value or in a cell of its own.
    """

    key: str
    value: str
    unit: str = ""


@dataclass
class Block:
    """One table of an instrument's file, with its titles, units and lines of data."""

    titles: list[str]
    """The column titles as they are written. They are blank if the numbers have no header."""
    units: list[str]
    """The unit of each column, from the row of units or else from the title."""
    sheet: str
    separator: str
    reader: NumberReader
    lines: list[Line] = field(default_factory=list)

    @property
    def header(self) -> list[str]:
        """The column headers, each with its unit in brackets unless it has the unit already."""
        pairs = zip(self.titles, self.units, strict=True)
        return [f"{title} ({unit})" if unit not in title else title for title, unit in pairs]

    @cached_property
    def rows(self) -> list[list[str]]:
        """The lines of data split into cells, padded or cut to one cell for each column."""
        width = len(self.titles)
        return [(_cells(line, self.separator) + [""] * width)[:width] for line in self.lines]

    @cached_property
    def numbers(self) -> Floats:
        """The data as an array (rows, columns), with NaN for each cell that is no number."""
        texts = [line for line in self.lines if isinstance(line, str)]
        if texts and len(texts) == len(self.lines):
            has_commas = self.separator != "," and "." not in self.reader.decimal
            try:
                return np.loadtxt(
                    "\n".join(texts).replace(",", ".").split("\n") if has_commas else texts,
                    delimiter=self.separator.strip(" ") or None,
                    usecols=range(len(self.titles)),
                    quotechar='"',
                    comments=None,
                    ndmin=2,
                )
            except ValueError:
                pass  # Some cells are blank or are text, so each is read by itself.
        values = [[self.reader.value(cell) if cell else None for cell in row] for row in self.rows]
        return np.array(values, dtype=float).reshape(-1, len(self.titles))


@dataclass
class Blocks:
    """The contents of an instrument's file: its keys and values, its tables and its raw lines."""

    entries: list[HeaderEntry] = field(default_factory=list)
    """The keys and values from outside the tables. A line of one cell is a key without a value."""
    tables: list[Block] = field(default_factory=list)
    rows: list[list[str]] = field(default_factory=list)
    """The cells of each sheet's first lines, for layouts that are neither tables nor entries."""
    reader: NumberReader = field(default_factory=NumberReader)
    """The reader of numbers, set to this file's decimal mark."""
    is_whole: bool = True
    """Whether the whole file was read, and not only its first lines."""
    lines: dict[str, Sequence[Line]] = field(default_factory=dict)
    """The lines that are not empty, by the sheet's name. A text file has one sheet, named ""."""
    separator: str = "\t"

    def sheets(self) -> Iterator[list[list[str]]]:
        """Yields each sheet as a list of rows of cells."""
        for lines in self.lines.values():
            rows = (_cells(line, self.separator) for line in lines)
            yield [[cell.replace("\xa0", " ") for cell in row] for row in rows]


def blocks_of(file: RawFile, whole: bool = False) -> Blocks:
    """The file split into key-value entries and tables: its first lines or, with `whole`, all.

    Without `whole`, at most `FIRST_LINES` lines of a text file are read. A binary file that is no
    workbook gives nothing. The result is cached on the file, so that all formats share the work.
    """
    cached: dict[bool, Blocks] = vars(file).setdefault("blocks", {})
    if False not in cached:
        cached[False] = _split(file, whole=False)
    if whole and True not in cached:
        cached[True] = cached[False] if cached[False].is_whole else _split(file, whole=True)
    return cached[whole]


def _split(file: RawFile, whole: bool) -> Blocks:
    """Splits the file's first `FIRST_LINES` lines, or all, into key-value entries and tables."""
    sheets: dict[str, Sequence[Line]]
    blocks, separator = Blocks(), "\t"
    if is_workbook(file.content):
        sheets = _workbook_sheets(file)
    else:
        text = file.text if whole else file.text[:_FIRST_CHARACTERS]
        lines = [line for line in text.splitlines() if line.strip(' \t;,"')]
        blocks.is_whole = whole or (len(text) == len(file.text) and len(lines) <= FIRST_LINES)
        separator = _separator(lines[:FIRST_LINES])
        sheets = {"": lines if blocks.is_whole else lines[:-1][:FIRST_LINES]}
    blocks.lines, blocks.separator = sheets, separator
    blocks.rows = [
        _cells(line, separator)
        for sheet_lines in sheets.values()
        for line in sheet_lines[:FIRST_LINES]
    ]
    cells = [cell for row in blocks.rows[:60] + blocks.rows[-20:] for cell in row[:20]]
    values = [_entry(cell, []).value for cell in cells if not _NUMBER.fullmatch(cell)]
    values += [match[1] for cell in cells if (match := _VALUE_AND_UNIT.fullmatch(cell))]
    mark = decimal_mark([{*values, *cells}], (), separator == ";")
    blocks.reader = NumberReader(file.spec.columns.decimal or mark)
    for sheet, content in sheets.items():
        _add_sheet(blocks, content, sheet, separator)
    return blocks


def _workbook_sheets(file: RawFile) -> dict[str, Sequence[Line]]:
    """The rows of each visible sheet of a workbook, by the sheet's name.

    The result is empty if a cell is struck out or a row is hidden. The reader of ordinary result
    files then explains the fault.
    """
    try:
        sheets = {
            title: sheet
            for title, sheet in read_sheets(file.content, file.name).items()
            if not sheet.hidden
        }
    except Refusal:
        return {}
    if any(sheet.struck or sheet.hidden_rows for sheet in sheets.values()):
        return {}
    return {
        title: [[cell_text(cell).strip() for cell in cells] for _, cells in sheet.grid]
        for title, sheet in sheets.items()
    }


def _separator(lines: list[str]) -> str:
    """The character that separates the cells of these lines. A space stands for runs of spaces."""
    if lines and all(map(_SPACED_NUMBERS.fullmatch, lines[-2:])):
        return " "
    counts = {mark: sum(mark in line for line in lines) for mark in "\t;|,"}
    best = max("\t;|", key=counts.__getitem__)
    if counts[best] > counts[","] / 2 and counts[best] > len(lines) / 10:
        return best
    # A comma between digits is a decimal mark, if it is in the value of a `key: value` line.
    split = [line for line in lines if "," in line and not re.search(r"[:=] *-?\d+,\d", line)]
    spaced = sum(bool(re.search(r"\d\s+-?\d|\S  +\S", line)) for line in lines)
    return "," if split and len(split) >= spaced else " "


def _cells(line: Line, separator: str) -> list[str]:
    """The stripped cells of one line."""
    if not isinstance(line, str):
        return line
    if separator == " ":
        words = line.split()
        is_data = 2 * sum(bool(_NUMBER.fullmatch(word)) for word in words) > len(words)
        return words if is_data else re.split(r"\s{2,}|\t", line.strip())
    if '"' not in line:
        return [cell.strip() for cell in line.split(separator)]
    cells = next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def _add_sheet(blocks: Blocks, lines: Sequence[Line], sheet: str, separator: str) -> None:
    """Adds the tables and the key-value entries of one sheet to `blocks`."""
    table, position = None, 0
    while position < len(lines):
        line = lines[position]
        if table and isinstance(line, str) and _STARTS_WITH_NUMBER.match(line):
            table.lines.append(line)
            position += 1
            continue
        cells = _cells(line, separator)
        if table and _continues(table, cells):
            table.lines.append(line)
        elif start := _table_start(
            [_cells(row, separator) for row in lines[position : position + 3]]
        ):
            titles, units, height = start
            table = Block(titles, units, sheet, separator, blocks.reader)
            table.lines.append(lines[position + height])
            blocks.tables.append(table)
            position += height
        elif any(cells):
            table = None
            blocks.entries += _entries([cell for cell in cells if cell])
        position += 1


def _count_numbers(cells: list[str]) -> int:
    return sum(bool(_NUMBER.fullmatch(cell)) for cell in cells)


def _is_entry(cells: list[str]) -> bool:
    """Whether the row is a key with one value, and perhaps a unit."""
    key, *rest = [cell for cell in cells if cell] or [""]
    values = [cell for cell in rest if not _unit_in(cell)]
    return key.endswith((":", "=")) or (not _NUMBER.fullmatch(key) and len(values) <= 1)


def _continues(table: Block, cells: list[str]) -> bool:
    """Whether these cells are one more row of the table."""
    is_as_wide = len(cells) >= len(table.titles) and not any(cells[len(table.titles) :])
    is_like_first = _is_entry(_cells(table.lines[0], table.separator)) and is_as_wide
    return bool(_count_numbers(cells)) and (is_like_first or not _is_entry(cells))


def _table_start(rows: list[list[str]]) -> tuple[list[str], list[str], int] | None:
    """Returns (headers, units, number of header rows) if a table starts at `rows[0]`; else None."""
    titles, *below = rows
    filled = [cell for cell in titles if cell]
    if len(filled) > 1 and _count_numbers(filled) == len(filled):
        blank = [""] * (max(n for n, cell in enumerate(titles) if cell) + 1)
        return blank, blank, 0
    if not below or _count_numbers(titles):
        return None
    has_units = len(below) > 1 and not _count_numbers(below[0])
    units, data = (below[0], below[1]) if has_units else ([], below[0])
    if len(titles) < len(data):
        titles, units = (_respaced(cells, len(data)) for cells in (titles, units))
    written = [unit for unit in units if unit.strip("-[]() ")]
    if has_units and 2 * sum(bool(_unit_in(unit)) for unit in written) <= len(written):
        return None
    width = max((n + 1 for n, title in enumerate(titles) if title), default=0)
    pairs = list(zip_longest(titles[:width], units[:width], fillvalue=""))
    units = [unit.strip("-[]() ") or parse_header(title).unit for title, unit in pairs]
    if sum(map(bool, titles)) < 2 or not _count_numbers(data) or any(data[width + 1 :]):
        return None
    # Over `Fe, 70`, only a unit tells a header from one more key with its value.
    if _is_entry(data) and not (any(units[1:]) or any(map(_unit_in, titles[1:]))):
        return None
    if _is_entry(data) and (titles[0].endswith(":") or any(map(_unit_in, data[1:]))):
        return None
    return titles[:width], units, 2 if has_units else 1


def _respaced(cells: list[str], width: int) -> list[str]:
    """The cells split again at single spaces if that gives `width` cells, or else as they are."""
    words = _SPACED_TITLE.findall(" ".join(cells).lstrip("# "))
    return words if len(words) == width else cells


def _unit_in(cell: str) -> str:
    """The unit that a cell consists of, without its brackets, or an empty string."""
    bare = re.sub(r"^[(\[] ?(.*?) ?[)\]]$", r"\1", cell)
    return bare if 0 < len(bare) < 20 and not _NUMBER.fullmatch(bare) and is_unit(bare) else ""


def _entries(cells: list[str]) -> list[HeaderEntry]:
    """The key-value entries in one line. Each later cell that ends in a colon starts a new one."""
    starts = [n for n, cell in enumerate(cells) if n and cell.endswith(":") and cell != ":"]
    spans = zip([0, *starts], [*starts, len(cells)], strict=True)
    return [_entry(cells[start], cells[start + 1 : end]) for start, end in spans]


def _entry(key: str, rest: list[str]) -> HeaderEntry:
    """The key, value and unit parsed from the cell `key` and the cells after it, `rest`."""
    rest = [cell for cell in rest if cell not in (":", "=")]
    if all(map(_unit_in, rest)) and (match := _KEY_AND_VALUE.fullmatch(key[:500])):
        key, rest = match[1], [*filter(None, [match[2]]), *rest]
    key, unit = key.strip("#:= "), ""
    if len(rest) > 1 and _unit_in(rest[0]):
        unit, rest = _unit_in(rest[0]), rest[1:]
    elif len(rest) > 1 and _NUMBER.fullmatch(rest[0]) and not _NUMBER.fullmatch(rest[1]):
        unit, rest = rest[1].strip("[]"), [rest[0], *rest[2:]]
    elif len(rest) == 2 and (is_room(rest[0]) or rest[0][0].isdigit()) and _unit_in(rest[1]):
        unit, rest = _unit_in(rest[1]), rest[:1]
    value = " | ".join(rest)
    if not unit and (match := _VALUE_AND_UNIT.fullmatch(value)) and _unit_in(match[2]):
        value, unit = match[1], _unit_in(match[2])
    if (header := parse_header(key)).unit and _NUMBER.match(value):
        key, unit = header.stem, unit or header.unit
    return HeaderEntry(key, value, unit)
