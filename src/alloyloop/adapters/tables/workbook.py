"""Telling which kind of workbook a file is, and reading its sheets."""

import warnings
from collections.abc import Mapping
from io import BytesIO
from typing import Any
from zipfile import ZipFile

from alloyloop.adapters.files import not_a_table
from alloyloop.adapters.tables.batch_workbook import without_weigh_out
from alloyloop.adapters.tables.ods import ods_marks
from alloyloop.adapters.tables.worksheets import (
    Grid,
    Marks,
    Worksheet,
    as_cell,
    check_size,
    marked_sheet,
)
from alloyloop.adapters.tables.xls import PROTECTED, xls_marks
from alloyloop.adapters.tables.xlsx import xlsx_sheets
from alloyloop.domain.errors import Refusal, at

MAX_UNPACKED = 200 * 2**20
_ZIP, _COMPOUND = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


def is_workbook(content: bytes) -> bool:
    """Whether it is in one of the containers that workbooks use, as other documents do too."""
    return content.startswith((_ZIP, _COMPOUND))


def read_sheets(content: bytes, name: str, most_rows: int) -> dict[str, Worksheet]:
    """Each sheet's rows that are not empty, with their numbers; at most one past `most_rows`."""
    try:
        with at(name), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            sheets = (_zipped if content.startswith(_ZIP) else _compound)(content, most_rows)
    except (Refusal, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # A damaged file raises many kinds, and can make calamine panic.
        raise Refusal(
            f"{name}: it is not a whole xlsx, xls or ods workbook ({error}). Save it again."
        ) from None
    if sheets is None:
        raise not_a_table(name)
    return without_weigh_out(sheets)


def _zipped(content: bytes, most_rows: int) -> dict[str, Worksheet] | None:
    with ZipFile(BytesIO(content)) as archive:
        parts = archive.namelist()
        if not any(part.startswith("xl/") for part in parts) and not _is_ods(archive):
            tables = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xls", ".ods")
            is_document = {"[Content_Types].xml", "mimetype"} & {*parts}
            if not is_document and any(part.lower().endswith(tables) for part in parts):
                raise Refusal("it is a zip archive. Unpack it, and give the tables in it.")
            if "Index/Document.iwa" in parts:
                raise Refusal("it is in Apple's own format. Export it as xlsx or CSV.")
            return None
        if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED:
            raise Refusal(f"it unpacks to more than {MAX_UNPACKED >> 20} MB.")
        if "xl/workbook.bin" in parts:
            raise Refusal("it is a binary workbook (xlsb). Save it as xlsx or CSV.")
        if _is_ods(archive):
            return _through_calamine(content, ods_marks(archive), most_rows)
        return xlsx_sheets(content, archive, most_rows)


def _is_ods(archive: ZipFile) -> bool:
    if "mimetype" not in archive.namelist():
        return False
    with archive.open("mimetype") as part:
        return b"opendocument.spreadsheet" in part.read(100)


def _compound(content: bytes, most_rows: int) -> dict[str, Worksheet] | None:
    from olefile import DEFECT_INCORRECT, OleFileIO

    streams = OleFileIO(BytesIO(content), raise_defects=DEFECT_INCORRECT)
    if streams.exists("EncryptedPackage"):
        raise Refusal(PROTECTED)
    if streams.exists("Workbook"):
        marks = xls_marks(streams.openstream("Workbook").read())
        return _through_calamine(content, marks, most_rows)
    if streams.exists("Book"):
        raise Refusal("it is from Excel 95 or before. Save it as xlsx or CSV.")
    return None


def _through_calamine(
    content: bytes, marks: Mapping[str, Marks], most_rows: int
) -> dict[str, Worksheet]:
    """calamine gives the values, and knows nothing of how cells are shown."""
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    # It holds each sheet as a full rectangle, so one stray cell far out could fill the memory.
    check_size(sum(one.height * one.width for one in marks.values()))
    sheets = {}
    with CalamineWorkbook.from_filelike(BytesIO(content)) as workbook:
        for about in (one for one in workbook.sheets_metadata if one.name in marks):
            shown = marks[about.name]
            sheet = workbook.get_sheet_by_name(about.name, load_merged_cells=False)
            grid = _grid(sheet.to_python(False, preserve_errors=True), shown, most_rows)
            hidden = about.visible != SheetVisibleEnum.Visible
            sheets[about.name] = marked_sheet(grid, shown, hidden)
    return sheets


def _grid(rows: list[Any], marks: Marks, most_rows: int) -> Grid:
    from python_calamine import CellError

    for (number, column), shown in marks.replaced.items():
        rows += [[] for _ in range(number - len(rows))]
        rows[number - 1] += [""] * (column + 1 - len(rows[number - 1]))
        rows[number - 1][column] = shown
    grid: Grid = []
    for number, row in enumerate(rows, 1):
        values = (one.value if isinstance(one, CellError) else one for one in row)
        cells = [as_cell(value, (number, c) in marks.percent) for c, value in enumerate(values)]
        if any(cell != "" for cell in cells):
            grid.append((number, cells))
        if len(grid) > most_rows:
            break
    return grid
