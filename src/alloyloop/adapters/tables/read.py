"""Finding the table in a file, as people save it."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import count, islice

from alloyloop.adapters.files import decode_with_remark, not_a_table
from alloyloop.adapters.tables.cells import Table
from alloyloop.adapters.tables.stacked_header import NUMBER, stacked, with_units
from alloyloop.adapters.tables.workbook import is_workbook, read_sheets
from alloyloop.adapters.tables.worksheets import Grid, GridRow, Worksheet
from alloyloop.advice import Place
from alloyloop.domain.errors import Refusal, nearest
from alloyloop.domain.quantities.column_rules import ColumnRule
from alloyloop.domain.results.bad_rows import BadRows
from alloyloop.domain.text import Cell, cell_text, fold

MAX_ROWS = 100_000
MAX_COLUMNS = 2_000
TITLE_ROWS = 50
SEPARATORS = "\t;,|"
_PICTURE_OR_PDF = re.compile(rb"%PDF-|%!PS|\x89PNG|\xff\xd8\xff|GIF8[79]a|II[*+]\0|MM\0[*+]")
_SEPARATOR_LINE = re.compile(r"""(?i)["' ]*sep *= *["']*(\\t|[^\w\r\n"'])[^\w\r\n]*(?=[\r\n])""")
"""The first line that tells Excel the separator, also with quotes, spaces or empty cells."""
_HIDDEN = "it is hidden, so it may or may not count. Show the row if it does, and delete it if not."
_STRUCK = "is struck out, wholly or in part. Delete what does not count, and remove the line."

Familiarity = Callable[[list[str]], int]
"""A function that counts how many of a row's cells are headers that the caller knows."""


def read_table(
    content: bytes,
    name: str,
    familiarity: Familiarity,
    sheet: str | None = None,
    encoding: str | None = None,
) -> Table:
    """The one table in a file. Refuses several, or a row that is hidden, struck out or too long."""
    table, *others = read_tables(content, name, familiarity, lambda _: True, sheet, encoding)
    if others:
        titles = ", ".join([table.sheet, *(other.sheet for other in others)])
        raise Refusal(
            f"several sheets could hold the table ({titles}).",
            ColumnRule("Name one", "sheet", f'"{table.sheet}"'),
            place=Place(name),
        )
    BadRows({(table.sheet, number): fault for number, fault in table.faults.items()}).check()
    return table


def read_tables(
    content: bytes,
    name: str,
    familiarity: Familiarity,
    matters: Callable[[list[str]], bool],
    sheet: str | None = None,
    encoding: str | None = None,
) -> list[Table]:
    """The tables in a text file or a workbook: one for each sheet with a known column header.

    `familiarity` counts the known headers in a row. A sheet that cannot be read is left out, unless
    `matters` is true of its header row or there is no other. Rows that are hidden, struck out or
    too long are among a table's `faults`.
    """
    if _PICTURE_OR_PDF.match(content):
        raise not_a_table(name)
    if not is_workbook(content):
        written, remark = decode_with_remark(content, name, encoding)
        return [replace(_text_table(written, name, familiarity), remark_on_encoding=remark)]
    sheets = read_sheets(content, name)
    filled = [title for title in sheets if sheets[title].grid]
    tables, refusals = [], []
    for title in _sheets_to_read(sheets, name, familiarity, sheet):
        place = f'{name}, sheet "{title}"' if len(filled) > 1 else name
        grid = sheets[title].grid
        try:
            tables.append(replace(_table(place, sheets[title], familiarity), sheet=title))
        except Refusal as refusal:
            if not grid:
                raise
            _, header = grid[_header_row(grid, familiarity)[0]]
            if matters([cell_text(cell) for cell in header]):
                raise
            refusals.append(refusal)
    if not tables:
        raise refusals[0]
    tables = [table for table in tables if not table.faults or matters(table.header)] or tables
    others = tuple(title for title in filled if all(table.sheet != title for table in tables))
    return [replace(table, other_sheets=others) for table in tables]


def _sheets_to_read(
    sheets: dict[str, Worksheet], name: str, familiarity: Familiarity, wanted: str | None
) -> list[str]:
    """The names of the sheets to read: `wanted`, or else the visible ones with known headers.

    If no sheet has a known header, it is the first visible sheet.
    """
    for title in sheets:
        if wanted and fold(title) == fold(wanted):
            return [title]
    shown = {title: sheet for title, sheet in sheets.items() if sheet.grid and not sheet.hidden}
    if wanted and len(shown) > 1:
        raise Refusal(f'it has no sheet "{wanted}".{nearest(wanted, sheets)}', place=Place(name))
    if not shown and (hidden := [title for title, sheet in sheets.items() if sheet.grid]):
        raise Refusal(
            "only hidden sheets hold anything.",
            ColumnRule("Show the right one, or name it", "sheet", f'"{hidden[0]}"'),
            place=Place(name),
        )
    if not shown:
        raise Refusal("it is empty.", place=Place(name))
    scores = {title: _header_row(sheet.grid, familiarity)[1] for title, sheet in shown.items()}
    enough = min(2, max(scores.values()))
    titles = [title for title, score in scores.items() if score >= enough]
    return titles if enough else titles[:1]


def _text_table(written: str, name: str, familiarity: Familiarity) -> Table:
    """The table in CSV text, split at the separator that gives the most known column headers."""
    stated = ""
    if line := _SEPARATOR_LINE.match(written):
        stated, written = line[1].lower().replace("\\t", "\t"), written[line.end() :]

    def fit(separator: str) -> tuple[int, bool, int, int]:
        """A sort key for a separator: (known headers, is on a `sep=` line, rows split, width).

        Known headers count only if the separator splits the header row, with its quotes in place.
        """
        misquoted: list[int] = []
        start = list(islice(_records(written[:500_000], separator, misquoted), TITLE_ROWS))
        widths = {
            number: len(cells)
            for number, cells in start
            if len(cells) > 1 and number not in misquoted
        }
        position, score = _header_row(start, familiarity)
        score = score if score and start[position][0] in widths else 0
        return score, separator == stated, len(widths), max(widths.values(), default=0)

    separator, misquoted = max(SEPARATORS + stated, key=fit), list[int]()
    grid = list(islice(_records(written, separator, misquoted), MAX_ROWS + TITLE_ROWS + 1))
    header_row = grid[_header_row(grid, familiarity)[0]][0] if grid else 0
    if in_table := [number for number in misquoted if number >= header_row]:
        raise Refusal(
            "a quotation mark is out of place, or a cell is too long. Put quotes around the whole "
            "cell, and double those inside it.",
            place=Place(name, in_table[0]),
        )
    return _table(name, Worksheet(grid), familiarity, separator)


def _records(written: str, separator: str, misquoted: list[int]) -> Iterator[GridRow]:
    """Yields (row number, cells) for each row of CSV text that is not empty.

    A line that is not valid CSV is read loosely, since it may be a title, and its number is added
    to `misquoted`. The reading ends once there are more than `TITLE_ROWS` such lines.
    """
    lines = io.StringIO(written, newline="")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    # Cells repeat, and equal ones can be one object.
    shared = dict[str, str]().setdefault
    for number in count(1):
        start = lines.tell()
        if start == len(written) or len(misquoted) > TITLE_ROWS:
            return
        try:
            record = next(reader)
        except csv.Error:
            misquoted.append(number)
            lines.seek(start)
            record = next(csv.reader([lines.readline()[:10_000]], delimiter=separator))
        if any(cells := list(map(str.strip, record))):
            # An apostrophe keeps a spreadsheet from running text as a formula.
            if "'" in "".join(cells):
                cells = [
                    cell[1:] if cell.startswith(("'=", "'+", "'-", "'@")) else cell
                    for cell in cells
                ]
            yield number, list(map(shared, cells, cells))


def _header_row(grid: Grid, familiarity: Familiarity) -> tuple[int, int]:
    """Returns the index in `grid` of the header row, and how many known headers that row has."""
    texts = ([cell_text(cell) for cell in cells[:MAX_COLUMNS]] for _, cells in grid[:TITLE_ROWS])
    if not any(scores := list(map(familiarity, texts))):
        return 0, 0
    # A title can look like a header, but has no data under it. Of two tables, the first is
    # taken, so that the second is refused and not skipped.
    best = scores.index(max(scores))
    likely = (
        row
        for row in range(best)
        if scores[row] >= 2 and _is_data_for(grid[row + 1][1], grid[row][1])
    )
    first = next(likely, best)
    return first, scores[first]


def _is_data_for(cells: list[Cell], header: list[Cell]) -> bool:
    """Whether a row looks like data under this header: it has a number, or the same blanks."""
    same_shape = [cell != "" for cell in cells] == [cell != "" for cell in header]
    return same_shape or any(NUMBER.fullmatch(cell_text(cell)) for cell in cells)


def _table(name: str, sheet: Worksheet, familiarity: Familiarity, separator: str = "") -> Table:
    """The table in one sheet, with its header found and completed by any row of units.

    Rows that are hidden, struck out or too long go to its `faults`. Repeats of the header are
    dropped. Refuses a sheet that is empty or too large.
    """
    if not (grid := sheet.grid):
        raise Refusal("it is empty.", place=Place(name))
    first = _header_row(grid, familiarity)[0]
    position, header = _titles(grid, first)
    titles, body, named = grid[position][1], grid[position + 1 :], len(header)
    # Notes may stand to the right of the titles, but no line of text is longer than the header's.
    reach = max((_filled_length(cells) for _, cells in body if len(cells) > named), default=0)
    header += [""] * (min(reach, len(titles) if separator else MAX_COLUMNS) - named)
    if len(body) > MAX_ROWS or len(grid) > MAX_ROWS + TITLE_ROWS:
        raise Refusal(
            f"it has more than the limit of {MAX_ROWS:,} rows. Split it.", place=Place(name)
        )
    if (width := len(header)) > MAX_COLUMNS or width * len(body) > 200 * MAX_ROWS:
        raise Refusal(f"it has too many columns ({width:,}).", place=Place(name))
    if body and (completed := with_units(header, body[0][1], [row[1] for row in body[1:200]])):
        header, body = completed, body[1:]
    remarks = " ".join(cell_text(cell) for _, cells in grid[:position] for cell in cells)
    table = Table(name, header, [], remarks, separator, continued=frozenset(sheet.continued))
    for number, cells in grid[first : len(grid) - len(body)]:
        if sheet.struck_columns(number, cells):
            raise Refusal(f"a header {_STRUCK}", place=table.place(number))
    # Where every row has a cell too many, that is a trailing comma, unless notes would be numbers.
    ragged = len({len(cells) for _, cells in body}) > 1 or fold(header[named - 1]) == "notes"
    for number, cells in body:
        is_longer = ragged and len(cells) > len(titles)
        is_split = (
            separator == "," and len(cells) > named and _has_split_number(cells, named, is_longer)
        )
        if is_split or (len(cells) > width and _filled_length(cells) > width):
            table.faults[number] = Refusal(
                "it has more cells than the header has names. Name every column, and put quotes "
                "around text or numbers that contain the separator.",
                place=table.place(number),
            )
        elif cells[:width] == titles[:width]:
            continue
        elif number in sheet.hidden_rows:
            table.faults[number] = Refusal(_HIDDEN, place=table.place(number))
        elif sheet.struck and (struck := sheet.struck_columns(number, cells)):
            table.faults[number] = Refusal(f"it {_STRUCK}", place=table.place(number, struck[0]))
        else:
            table.rows.append((number, cells[:width] + [""] * (width - len(cells))))
    return table


def _titles(grid: Grid, position: int) -> tuple[int, list[str]]:
    """Returns the index in `grid` of the header's last row, and the header of each column.

    `position` is the index of the row that was found as the header. A header of two rows, or with
    its units above it, is joined into one text for each column. Blanks at the end are dropped.
    """
    header = [" ".join(cell_text(cell).split()) for cell in grid[position][1]]
    for last in (row for row in (position + 1, position) if 0 < row < len(grid)):
        data = [cells for _, cells in grid[last + 1 : last + 6]]
        if joined := stacked(grid[last - 1][1], grid[last][1], data):
            position, header = last, joined
            break
    else:
        # Some instruments write the units above the titles.
        above = grid[position - 1][1]
        data = [cells for _, cells in grid[position + 1 : position + 6]]
        if position and len(above) > 1 and _filled_length(above) <= len(header):
            header = with_units(header, above, data) or header
    return position, header[: _filled_length(header)]


def _filled_length(cells: Sequence[Cell]) -> int:
    """How many cells there are up to the last that is not blank."""
    return next((end for end in range(len(cells), 0, -1) if cells[end - 1] != ""), 0)


def _has_split_number(cells: list[Cell], named: int, is_longer: bool) -> bool:
    """Whether a row is too long and ends in two integers, as after an unquoted decimal comma.

    `named` is the number of headers. `is_longer` says that the row is known to be too long.
    """
    texts = [cell_text(cell) for cell in cells[: named + 1] if cell != ""]
    has_points = any(re.fullmatch(r"-?[\d,]*\.\d+", cell_text(cell)) for cell in cells)
    is_shifted = is_longer or (cells[named] != "" and not has_points)
    return is_shifted and all(text.isdigit() for text in texts[-2:])
