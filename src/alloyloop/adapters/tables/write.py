"""Tables for spreadsheets, in which text stays text and numbers stay numbers."""

import csv
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from alloyloop.adapters.files import write_atomically
from alloyloop.domain.text import cell_text

Rows = Sequence[Mapping[str, Any]]

_LONGEST_LIST = 255
"""The most characters in a drop-down list. Excel takes a longer one for a damaged file."""
_WIDEST_COLUMN = 60


@dataclass(frozen=True)
class DropDown:
    """The list of choices that a spreadsheet offers in each cell of a column."""

    choices: Sequence[str]
    warns: bool
    """Whether an entry that is not listed gets a warning. No entry is ever rejected."""


@dataclass(frozen=True)
class WorkbookPage:
    """One sheet of a workbook that is to be written."""

    title: str
    header: Sequence[str]
    rows: Rows
    to_fill: Sequence[str] = ()
    """The headers of the columns that the lab fills in, which are shaded."""
    lists: Mapping[str, DropDown] = field(default_factory=dict)
    """The drop-down lists, by the header of their column."""
    ends_in_total: bool = False
    """Whether the last row is a total, which is bold."""


def as_csv(header: Sequence[str], rows: Rows) -> str:
    """The rows as CSV text, in which no spreadsheet will run a cell as a formula."""
    output = io.StringIO()
    writer = csv.writer(output, lineterminator="\n")
    writer.writerow(map(_guarded, header))
    writer.writerows([_guarded(row.get(name)) for name in header] for row in rows)
    return output.getvalue()


def write_table(path: Path, header: Sequence[str], rows: Rows) -> None:
    """Writes the rows as a workbook if the path ends in .xlsx, and otherwise as CSV."""
    if path.suffix.lower() == ".xlsx":
        write_workbook(path, [WorkbookPage("samples", header, rows)])
        return
    write_atomically(path, csv_bytes(header, rows))


def csv_bytes(header: Sequence[str], rows: Rows) -> bytes:
    """The rows as a CSV file in UTF-8, with a byte order mark unless it is all ASCII."""
    written = as_csv(header, rows)
    # Excel needs the mark to see UTF-8; scripts read plain ASCII more easily without it.
    return written.encode("utf-8" if written.isascii() else "utf-8-sig")


def write_workbook(path: Path, pages: Sequence[WorkbookPage]) -> None:
    """Writes an xlsx file with one sheet for each page, atomically."""
    from openpyxl import Workbook

    workbook, output = Workbook(write_only=True), io.BytesIO()
    for page in pages:
        sheet = workbook.create_sheet(page.title)
        _lay_out(sheet, page)
        _fill(sheet, page)
    workbook.save(output)
    write_atomically(path, output.getvalue())


def _guarded(value: Any) -> str:
    """A value as CSV text, with an apostrophe before text that starts with `=`, `+`, `-` or `@`.

    The apostrophe keeps a spreadsheet from running it as a formula. The reader removes it again.
    """
    if not isinstance(value, str):
        return "" if value is None else cell_text(value).lower()
    value = value.replace("\r\n", "\n").replace("\r", "\n")
    return f"'{value}" if value.lstrip()[:1] in ("=", "+", "-", "@") else value


def _lay_out(sheet: Any, page: WorkbookPage) -> None:
    """Sets an openpyxl sheet's frozen panes, column widths and drop-down lists."""
    from openpyxl.utils import get_column_letter
    from openpyxl.worksheet.datavalidation import DataValidation

    sheet.freeze_panes = "B2"
    for column, name in enumerate(page.header, 1):
        entries = [name, *(row.get(name) for row in page.rows[:100])]
        width = max(len(str(entry or "")) for entry in entries)
        if name in page.to_fill:
            width = max(width, 12)
        letter = get_column_letter(column)
        sheet.column_dimensions[letter].width = min(width, _WIDEST_COLUMN) + 3
        if drop_down := page.lists.get(name):
            rule = DataValidation(
                "list",
                _list_formula(drop_down.choices),
                allow_blank=True,
                showErrorMessage=drop_down.warns,
                errorStyle="warning",
            )
            rule.add(f"{letter}2:{letter}{len(page.rows) + 1}")
            sheet.data_validations.append(rule)


def _list_formula(choices: Sequence[str]) -> str:
    """Excel's formula for a drop-down list: the choices in one quoted text, joined by commas.

    Choices that cannot stand in it, or would not stay text once chosen, are left out.
    """
    kept: list[str] = []
    for choice in dict.fromkeys(choices):
        plain = choice.isprintable() and not {*choice} & {*'",'} and _guarded(choice) == choice
        if plain and len(",".join([*kept, choice])) <= _LONGEST_LIST:
            kept.append(choice)
    return f'"{",".join(kept)}"'


def _fill(sheet: Any, page: WorkbookPage) -> None:
    """Appends the page's header and rows to an openpyxl sheet, keeping all text as text."""
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell
    from openpyxl.styles import Font, PatternFill

    bold, shaded = Font(name="Calibri", size=11, bold=True), PatternFill("solid", "FFFFF8DC")

    def cell(value: Any, is_bold: bool, to_fill: bool) -> Any:
        is_text = isinstance(value, str)
        value = (ILLEGAL_CHARACTERS_RE.sub("", value) or None) if is_text else value
        if not (is_text or is_bold or to_fill):
            return value
        styled = WriteOnlyCell(sheet, value)
        if is_text and value:
            styled.data_type = "s"
        if is_bold:
            styled.font = bold
        if to_fill:
            styled.fill = shaded
        return styled

    sheet.append([cell(name, True, name in page.to_fill) for name in page.header])
    for number, row in enumerate(page.rows, 1):
        total = page.ends_in_total and number == len(page.rows)
        sheet.append([cell(row.get(name), total, name in page.to_fill) for name in page.header])
