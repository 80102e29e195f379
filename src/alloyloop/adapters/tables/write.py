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
"""In characters: Excel takes a longer drop-down list for a damaged file."""
_WIDEST_COLUMN = 60


@dataclass(frozen=True)
class DropDown:
    choices: Sequence[str]
    warns: bool
    """Of an entry that is not listed. None is ever turned away."""


@dataclass(frozen=True)
class Page:
    """One sheet of a workbook."""

    title: str
    header: Sequence[str]
    rows: Rows
    to_fill: Sequence[str] = ()
    lists: Mapping[str, DropDown] = field(default_factory=dict)
    ends_in_total: bool = False


def as_csv(header: Sequence[str], rows: Rows) -> str:
    output = io.StringIO()
    writer = csv.writer(output, lineterminator="\n")
    writer.writerow(map(_guarded, header))
    writer.writerows([_guarded(row.get(name)) for name in header] for row in rows)
    return output.getvalue()


def write_table(path: Path, header: Sequence[str], rows: Rows) -> None:
    """As a workbook if the name ends in .xlsx, else as CSV."""
    if path.suffix.lower() == ".xlsx":
        write_workbook(path, [Page("samples", header, rows)])
        return
    write_atomically(path, csv_bytes(header, rows))


def csv_bytes(header: Sequence[str], rows: Rows) -> bytes:
    """The content of a CSV file."""
    written = as_csv(header, rows)
    # Excel needs the mark to see UTF-8; plain ASCII is kinder to scripts without it.
    return written.encode("utf-8" if written.isascii() else "utf-8-sig")


def write_workbook(path: Path, pages: Sequence[Page]) -> None:
    from openpyxl import Workbook

    workbook, output = Workbook(write_only=True), io.BytesIO()
    for page in pages:
        sheet = workbook.create_sheet(page.title)
        _lay_out(sheet, page)
        _fill(sheet, page)
    workbook.save(output)
    write_atomically(path, output.getvalue())


def _guarded(value: Any) -> str:
    if not isinstance(value, str):
        return "" if value is None else cell_text(value).lower()
    value = value.replace("\r\n", "\n").replace("\r", "\n")
    return f"'{value}" if value.lstrip()[:1] in ("=", "+", "-", "@") else value


def _lay_out(sheet: Any, page: Page) -> None:
    from openpyxl.utils import get_column_letter
    from openpyxl.worksheet.datavalidation import DataValidation

    sheet.freeze_panes = "B2"
    for column, name in enumerate(page.header, 1):
        entries = [name, *(row.get(name) for row in page.rows[:100])]
        width = max(12 * (name in page.to_fill), *(len(str(entry or "")) for entry in entries))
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
    """One quoted text, of the choices that can stand in it and that stay text once chosen."""
    kept: list[str] = []
    for choice in dict.fromkeys(choices):
        plain = choice.isprintable() and not {*choice} & {*'",'} and _guarded(choice) == choice
        if plain and len(",".join([*kept, choice])) <= _LONGEST_LIST:
            kept.append(choice)
    return f'"{",".join(kept)}"'


def _fill(sheet: Any, page: Page) -> None:
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell
    from openpyxl.styles import Font, PatternFill

    bold, shaded = Font(name="Calibri", size=11, bold=True), PatternFill("solid", "FFFFF8DC")

    def cell(value: Any, stressed: bool, to_fill: bool) -> Any:
        is_text = isinstance(value, str)
        value = (ILLEGAL_CHARACTERS_RE.sub("", value) or None) if is_text else value
        if not (is_text or stressed or to_fill):
            return value
        made = WriteOnlyCell(sheet, value)
        if is_text and value:
            made.data_type = "s"
        if stressed:
            made.font = bold
        if to_fill:
            made.fill = shaded
        return made

    sheet.append([cell(name, True, name in page.to_fill) for name in page.header])
    for number, row in enumerate(page.rows, 1):
        total = page.ends_in_total and number == len(page.rows)
        sheet.append([cell(row.get(name), total, name in page.to_fill) for name in page.header])
