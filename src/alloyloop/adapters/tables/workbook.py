"""Telling which kind of workbook a file is, and reading its sheets."""

from io import BytesIO
from zipfile import ZipFile

from alloyloop.adapters.files import not_a_table
from alloyloop.adapters.tables.batch_workbook import without_weigh_out
from alloyloop.adapters.tables.ods import ods_marks
from alloyloop.adapters.tables.worksheets import Worksheet, check_size
from alloyloop.adapters.tables.xls import PROTECTED, xls_marks
from alloyloop.adapters.tables.xlsx import xlsx_marks
from alloyloop.advice import Place
from alloyloop.domain.errors import Refusal, at

MAX_UNPACKED = 200 * 2**20
"""The most bytes that a workbook may unpack to."""
_ZIP, _COMPOUND = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


def is_workbook(content: bytes) -> bool:
    """Whether the bytes start as a zip or a compound file, as workbooks and other documents do."""
    return content.startswith((_ZIP, _COMPOUND))


def read_sheets(content: bytes, name: str) -> dict[str, Worksheet]:
    """The sheets of an xlsx, xls or ods workbook, by their names. Refuses any other file.

    The list of masses that alloyloop wrote is left out, unless a column was added to it.
    """
    try:
        with at(name):
            sheets = _zipped(content) if content.startswith(_ZIP) else _compound(content)
            if sheets is not None:
                return without_weigh_out(_with_values(content, sheets))
    except (Refusal, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # A damaged file raises many kinds, and can make calamine panic.
        raise Refusal(
            f"it is not a whole xlsx, xls or ods workbook ({error}). Save it again.",
            place=Place(name),
        ) from None
    raise not_a_table(name)


def _zipped(content: bytes) -> dict[str, Worksheet] | None:
    """The sheets of an xlsx or ods file, with formatting but no values; None for another zip."""
    with ZipFile(BytesIO(content)) as archive:
        parts = archive.namelist()
        is_ods = "mimetype" in parts and b".spreadsheet" in archive.open("mimetype").read(100)
        if is_ods or any(part.startswith("xl/") for part in parts):
            if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED:
                raise Refusal(f"it unpacks to more than {MAX_UNPACKED >> 20} MB.")
            if "xl/workbook.bin" in parts:
                raise Refusal("it is a binary workbook (xlsb). Save it as xlsx or CSV.")
            return ods_marks(archive) if is_ods else xlsx_marks(archive)
    tables = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xls", ".ods")
    is_document = {"[Content_Types].xml", "mimetype"} & {*parts}
    if not is_document and any(part.lower().endswith(tables) for part in parts):
        raise Refusal("it is a zip archive. Unpack it, and give the tables in it.")
    if "Index/Document.iwa" in parts:
        raise Refusal("it is in Apple's own format. Export it as xlsx or CSV.")
    return None


def _compound(content: bytes) -> dict[str, Worksheet] | None:
    """The sheets of an xls file, with formatting but no values; None for another OLE document."""
    from olefile import DEFECT_INCORRECT, OleFileIO

    streams = OleFileIO(BytesIO(content), raise_defects=DEFECT_INCORRECT)
    if streams.exists("EncryptedPackage"):
        raise Refusal(PROTECTED)
    if streams.exists("Workbook"):
        return xls_marks(streams.openstream("Workbook").read())
    if streams.exists("Book"):
        raise Refusal("it is from Excel 95 or before. Save it as xlsx or CSV.")
    return None


def _with_values(content: bytes, sheets: dict[str, Worksheet]) -> dict[str, Worksheet]:
    """The sheets, filled with their values from calamine, which does not read their styles."""
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    # It holds each sheet as a full rectangle, so one stray cell far out could fill the memory.
    check_size(sum(sheet.height * sheet.width for sheet in sheets.values()))
    with CalamineWorkbook.from_filelike(BytesIO(content)) as workbook:
        visibility = {about.name: about.visible for about in workbook.sheets_metadata}
        for title, sheet in sheets.items():
            values = workbook.get_sheet_by_name(title, load_merged_cells=False)
            sheet.fill(values.to_python(False, preserve_errors=True))
            sheet.hidden = visibility[title] != SheetVisibleEnum.Visible
    return sheets
