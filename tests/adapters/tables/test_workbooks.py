"""Workbooks are read as a person sees them."""

import datetime
import io
import zipfile
from struct import pack

import openpyxl
import pytest
from lab_bench import HARDNESS, spec
from openpyxl.styles import Font

from alloyloop import Refusal
from alloyloop.adapters.files import NotATable
from alloyloop.adapters.tables.campaign_tables import campaign_table, campaign_tables
from alloyloop.adapters.tables.rows import read_results

SPEC = spec(objectives=HARDNESS)
ROWS = [["id", "hardness"], ["a", 2.4], ["b", 24]]


def cells(content, campaign=SPEC):
    return [row for _, row in campaign_table(content, "f", campaign).rows]


def xlsx(change=None, **sheets):
    book, output = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for title, rows in (sheets or {"Results": ROWS}).items():
        sheet = book.create_sheet(title)
        sheet.sheet_state = "hidden" if title == "Hidden" else "visible"
        for row in rows:
            sheet.append(row)
    if change:
        change(sheet)
    book.save(output)
    return output.getvalue()


def zipped(parts):
    output = io.BytesIO()
    with zipfile.ZipFile(output, "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return output.getvalue()


def edited(content, *replacements):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    for old, new in replacements:
        parts = {name: part.replace(old, new) for name, part in parts.items()}
    return zipped(parts)


def ods(row="", cell='office:value-type="float" office:value="24"', first=""):
    def said(word, more=""):
        start = f'<table:table-cell office:value-type="string" {more}>'
        return f"{start}<text:p>{word}</text:p></table:table-cell>"

    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text", "style")
    )
    content = (
        f"<office:document-content {spaces}><office:automatic-styles>"
        '<style:style style:name="out"><style:text-properties '
        'style:text-line-through-style="solid"/></style:style></office:automatic-styles>'
        '<office:body><office:spreadsheet><table:table table:name="Results">'
        f"<table:table-row>{said('id')}{said('hardness')}</table:table-row>"
        f"<table:table-row>{said('a', first)}"
        '<table:table-cell office:value-type="float" office:value="2.4"/></table:table-row>'
        f"<table:table-row {row}>{'<table:covered-table-cell/>' if first else said('b')}"
        f"<table:table-cell {cell}/></table:table-row>"
        '<table:table-row table:number-rows-repeated="1048573">'
        '<table:table-cell table:number-columns-repeated="1024"/></table:table-row>'
        "</table:table></office:spreadsheet></office:body></office:document-content>"
    )
    kind = "application/vnd.oasis.opendocument.spreadsheet"
    return zipped({"mimetype": kind, "META-INF/manifest.xml": "<m/>", "content.xml": content})


def record(kind, data=b""):
    return pack("<HH", kind, len(data)) + data


def xls(more=b"", style=0, name="Workbook"):
    """The last cell has style 0 (plain), 1 (struck out) or 2 (percent)."""
    start = record(0x809, pack("<HH12x", 0x600, 5))
    start += b"".join(record(0x31, pack("<HH12x", 200, flags)) for flags in (0, 0, 0, 0, 8))
    start += b"".join(record(0xE0, pack("<HH16x", *one)) for one in ((0, 0), (5, 0), (0, 9)))
    start += record(0x85, pack("<IHBB", len(start) + 17, 0, 1, 0) + b"S") + record(0x0A)
    body = record(0x809, pack("<HH12x", 0x600, 0x10))
    for row, column, word in ((0, 0, b"id"), (0, 1, b"hardness"), (1, 0, b"a"), (2, 0, b"b")):
        body += record(0x204, pack("<4HB", row, column, 0, len(word), 0) + word)
    body += record(0x203, pack("<3Hd", 1, 1, 0, 2.4)) + record(0x203, pack("<3Hd", 2, 1, style, 24))
    stream = (start + body + more + record(0x0A)).ljust(4096, b"\0")

    def entry(title, kind, child, sector, size):
        written = title.encode("utf-16-le")
        return pack(
            "<64sHBB3i36xiQ", written, len(written) + 2, kind, 1, -1, -1, child, sector, size
        )

    header = bytes.fromhex("d0cf11e0a1b11ae1") + pack("<16x5H6x", 0x3E, 3, 0xFFFE, 9, 6)
    header += pack("<10i", 0, 1, 1, 0, 4096, -2, 0, -2, 0, 0)
    following = pack("<10i", -3, -2, *range(3, 10), -2)
    entries = entry("Root Entry", 5, 1, -2, 0) + entry(name, 2, -1, 2, 4096)
    sectors = header.ljust(512, b"\xff") + following.ljust(512, b"\xff")
    return sectors + entries.ljust(512, b"\0") + stream


def hide_last_row(sheet):
    sheet.row_dimensions[3].hidden = True


def filter_out_last_row(sheet):
    sheet.auto_filter.ref = "A1:B3"
    sheet.auto_filter.add_filter_column(0, ["a"])
    hide_last_row(sheet)


def hide_under_an_idle_filter(sheet):
    sheet.auto_filter.ref = "A1:B3"
    hide_last_row(sheet)


def strike_last_value(sheet):
    sheet["B3"].font = Font(strike=True)


HIDDEN_ROW = record(0x208, pack("<H10xI", 2, 0x20))


@pytest.mark.parametrize(
    "content",
    [
        xls(),
        ods(),
        edited(ods(), (b'office:value-type="string"', b"")),
        xlsx(filter_out_last_row),
        xls(HIDDEN_ROW + record(0x9B)),
        ods(row='table:visibility="filter"'),
        xlsx(Hidden=[["id", "hardness", "phase"], ["x", 0, "FCC"]], Results=ROWS),
    ],
    ids=lambda content: "",
)
def test_every_format_reads_alike_and_filtered_rows_are_data(content):
    assert cells(content) == ROWS[1:]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (xlsx(hide_last_row), "hidden"),
        (xlsx(hide_under_an_idle_filter), "hidden"),
        (xls(HIDDEN_ROW), "hidden"),
        (ods(row='table:visibility="collapse"'), "hidden"),
        (xlsx(strike_last_value), "struck out"),
        (xls(style=1), "struck out"),
        (ods(cell='table:style-name="out" office:value-type="float" office:value="1"'), "struck"),
    ],
    ids=lambda content: "",
)
def test_a_row_that_was_hidden_or_struck_out_is_refused_by_its_number(content, cause):
    with pytest.raises(Refusal, match=f"row 3.*{cause}"):
        cells(content)


def test_percent_and_merged_cells_in_xls_and_ods():
    assert cells(xls(style=2))[1] == ["b", "2400%"]
    assert cells(ods(cell='office:value-type="percentage" office:value="0.25"'))[1] == ["b", "25%"]
    for content in (
        xls(record(0xE5, pack("<5H", 1, 1, 2, 0, 0))),
        ods(first='table:number-rows-spanned="2"'),
    ):
        assert cells(content) == [["a", 2.4], ["a", 24]]


def test_an_error_in_an_xls_is_not_a_blank():
    assert cells(xls(record(0x205, pack("<3HBB", 2, 1, 0, 7, 1))))[1] == ["b", "#DIV/0!"]


def test_the_zero_of_a_formula_that_was_never_calculated_is_no_value():
    content = xlsx(Results=[ROWS[0], ["a", "=1-1"]])
    stale = edited(content, (b"<v />", b"<v>0</v>"), (b"<v></v>", b"<v>0</v>"))
    assert cells(stale) == [["a", "=1-1"]]
    assert cells(edited(stale, (b'fullCalcOnLoad="1"', b""))) == [["a", 0]]


def test_a_date_has_no_time_unless_it_was_given_one():
    rows = [[datetime.date(2026, 3, 1), 1], [datetime.datetime(2026, 3, 2, 9, 30), 2]]
    names = [row[0] for row in cells(xlsx(Results=[ROWS[0], *rows]))]
    assert names == ["2026-03-01", "2026-03-02 09:30:00"]


def test_a_hidden_sheet_is_read_only_by_name():
    content = xlsx(About=[["Nothing here"]], Hidden=ROWS)
    assert cells(content) == []
    assert cells(content, spec(objectives=HARDNESS, tail='[columns]\nsheet = "hidden"')) == ROWS[1:]


def test_every_sheet_that_fits_is_read_and_an_odd_one_beside_them_is_listed():
    def strike(sheet):
        sheet.parent["Melts"]["B2"].font = Font(strike=True)

    odd = [["id", "Al", "Ni"], ["a", 50, 50]]
    content = xlsx(strike, About=[["Notes on this"]], Mon=ROWS, Hidden=ROWS, Melts=odd, Tue=ROWS)
    monday, tuesday = campaign_tables(content, "f", SPEC)
    assert (monday.sheet, tuesday.name) == ("Mon", 'f, sheet "Tue"')
    assert monday.other_sheets == ("About", "Hidden", "Melts")
    assert [table.name for table in campaign_tables(xlsx(), "f", SPEC)] == ["f"]


def test_a_faulty_sheet_of_results_is_never_passed_over():
    with pytest.raises(Refusal, match='sheet "Tue", row 3'):
        for table in campaign_tables(xlsx(strike_last_value, Mon=ROWS, Tue=ROWS), "f", SPEC):
            read_results(table, SPEC)


def test_a_stray_cell_far_out_is_refused_before_it_fills_the_memory():
    far = 'office:value-type="float" office:value="1" table:number-columns-repeated="16000"'
    with pytest.raises(Refusal, match="20,000,000 cells"):
        cells(ods(row='table:number-rows-repeated="900000"', cell=far))


@pytest.mark.parametrize(
    ("name", "content", "passed_over"),
    [
        ("a.png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", True),
        ("a.pdf", b"%PDF-1.4\n1 0 obj\n", True),
        ("a.raw", bytes(range(256)), True),
        ("a.docx", zipped({"[Content_Types].xml": "", "word/embeddings/a.xlsx": ""}), True),
        ("a.doc", xls(name="WordDocument"), True),
        ("a.csv", bytes(range(256)), False),
        ("a.zip", zipped({"a.csv": "id,hardness\n"}), False),
        ("cut", xlsx()[:900], False),
        ("cut", xls()[:1200], False),
        ("locked", xls(name="EncryptedPackage"), False),
        ("a.txt", "id,notes\na,割れなし、良好\n".encode("shift_jis"), False),
        ("a.txt", "id,hardness\na,4\n".encode("utf-16-le"), False),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_only_what_was_never_meant_as_a_table_is_passed_over(name, content, passed_over):
    with pytest.raises(Refusal, match=name) as caught:
        campaign_tables(content, name, SPEC)
    assert isinstance(caught.value, NotATable) == passed_over
