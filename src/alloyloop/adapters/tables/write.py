"""Tables for spreadsheets, in which text stays text and numbers stay numbers."""

import csv
import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from alloyloop.adapters.files import write_atomically
from alloyloop.domain.text import cell_text

Rows = Sequence[Mapping[str, Any]]


def as_csv(header: Sequence[str], rows: Rows) -> str:
    output = io.StringIO()
    writer = csv.writer(output, lineterminator="\n")
    writer.writerow(map(_guarded, header))
    writer.writerows([_guarded(row.get(name)) for name in header] for row in rows)
    return output.getvalue()


def _as_file(header: Sequence[str], rows: Rows, workbook: bool) -> bytes:
    if workbook:
        return _as_workbook(header, rows)
    written = as_csv(header, rows)
    # Excel needs the mark to see UTF-8; plain ASCII is kinder to scripts without it.
    return written.encode("utf-8" if written.isascii() else "utf-8-sig")


def write_table(path: Path, header: Sequence[str], rows: Rows) -> None:
    """As a workbook if the name ends in .xlsx, else as CSV."""
    write_atomically(path, _as_file(header, rows, path.suffix.lower() == ".xlsx"))


def _guarded(value: Any) -> str:
    if not isinstance(value, str):
        return "" if value is None else cell_text(value).lower()
    value = value.replace("\r\n", "\n").replace("\r", "\n")
    return f"'{value}" if value.lstrip()[:1] in ("=", "+", "-", "@") else value


def _as_workbook(header: Sequence[str], rows: Rows) -> bytes:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell
    from openpyxl.utils import get_column_letter

    workbook = Workbook(write_only=True)
    sheet = workbook.create_sheet("samples")
    sheet.freeze_panes = "B2"
    for column, name in enumerate(header, 1):
        width = max(len(str(entry or "")) for entry in [name, *(r.get(name) for r in rows[:100])])
        sheet.column_dimensions[get_column_letter(column)].width = min(width, 40) + 3

    def cell(value: Any) -> Any:
        if not isinstance(value, str) or not value:
            return None if value == "" else value
        made = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("", value))
        made.data_type = "s"
        return made

    sheet.append([cell(name) for name in header])
    for row in rows:
        sheet.append([cell(row.get(name)) for name in header])
    output = io.BytesIO()
    workbook.save(output)
    return output.getvalue()
