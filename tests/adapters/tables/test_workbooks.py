"""Workbooks are read as a person sees them."""

import datetime
import io
import zipfile
from struct import pack

import openpyxl
import pytest
from lab_bench import HARDNESS, spec
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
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


def xls(more=b"", style=0, name="Workbook", texts=b""):
    """The last cell has style 0 (plain), 1 (struck out) or 2 (percent).

    Font 5 is struck out, font 6 is a superscript and font 7 is a subscript.
    """
    start = record(0x809, pack("<HH12x", 0x600, 5))
    start += b"".join(record(0x31, pack("<HH12x", 200, flags)) for flags in (0, 0, 0, 0, 8))
    start += b"".join(record(0x31, pack("<H6xH6x", 200, script)) for script in (1, 2)) + texts
    start += b"".join(record(0xE0, pack("<HH16x", *style)) for style in ((0, 0), (5, 0), (0, 9)))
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


def rich_xlsx(runs):
    fonts = {
        "^": InlineFont(vertAlign="superscript"),
        "_": InlineFont(vertAlign="subscript"),
        "~": InlineFont(strike=True),
    }
    parts = [TextBlock(fonts[run[0]], run[1:]) if run[0] in fonts else run for run in runs]
    return xlsx(Results=[*ROWS[:2], ["b", CellRichText(parts)]])


def rich_ods(runs):
    settings = {
        "^": 'text-position="33% 58%"',
        "_": 'text-position="-33% 58%"',
        "~": 'text-line-through-type="single"',
    }
    styles = "".join(
        f'<style:style style:name="{name}"><style:text-properties style:{setting}/></style:style>'
        for name, setting in settings.items()
    )
    text = "".join(
        f'<text:span text:style-name="{run[0]}">{run[1:]}</text:span>'
        if run[0] in settings
        else run
        for run in runs
    )
    return edited(
        ods(cell='office:value-type="string" TEXT'),
        (b"TEXT/>", f"><text:p>{text}</text:p></table:table-cell>".encode()),
        (b"<office:automatic-styles>", f"<office:automatic-styles>{styles}".encode()),
    )


def rich_xls(runs):
    """The text goes on in a second record, with two bytes for each character in place of one."""
    text, changes = "", b""
    for run in runs:
        changes += pack("<HH", len(text), {"~": 5, "^": 6, "_": 7}.get(run[0], 0))
        text += run.lstrip("^_~")
    first = record(0xFC, pack("<IIHBH", 1, 1, len(text), 0x08, len(runs)) + text[:1].encode())
    rest = record(0x3C, b"\1" + text[1:].encode("utf-16-le") + changes)
    return xls(record(0xFD, pack("<3HI", 2, 1, 0, 0)), texts=first + rest)


@pytest.mark.parametrize("saved", [rich_xlsx, rich_ods, rich_xls])
@pytest.mark.parametrize(
    ("runs", "shown"),
    [
        (["10", "^7"], "10⁷"),
        (["2.5×10", "^-", "^3"], "2.5×10⁻³"),
        (["4 kp/mm", "^2"], "4 kp/mm²"),
        (["800 ", "^o", "C"], "800 °C"),
        (["Al", "_20", "Co", "_80"], "Al20Co80"),
        (["410", "^1"], "410^¹"),
        (["4.10", "^a"], "4.10^a"),
        (["^1", "412"], "^¹412"),
        (["Al90Co10", "^2"], "Al90Co10^²"),
        (["AlCoNi", "^2"], "AlCoNi^²"),
    ],
)
def test_a_superscript_is_a_power_or_stays_apart_from_the_number(saved, runs, shown):
    assert cells(saved(runs))[1] == ["b", shown]


@pytest.mark.parametrize("saved", [rich_xlsx, rich_ods, rich_xls])
def test_text_that_is_partly_struck_out_is_a_question(saved):
    with pytest.raises(Refusal, match=r'row 3, "hardness".*struck out'):
        cells(saved(["~410", " 412"]))


def test_a_header_that_is_struck_out_is_a_question():
    title = CellRichText(["hardness ", TextBlock(InlineFont(strike=True), "(HV)")])
    with pytest.raises(Refusal, match=r"row 1.*struck out"):
        cells(xlsx(Results=[["id", title], *ROWS[1:]]))


def test_a_struck_out_merged_cell_is_a_question_in_each_of_its_rows():
    def strike_and_merge(sheet):
        sheet["A2"].font = Font(strike=True)
        sheet.merge_cells("A2:A3")

    (table,) = campaign_tables(xlsx(strike_and_merge), "f", SPEC)
    assert not table.rows and list(table.faults) == [2, 3]


def test_an_ods_formula_that_gave_empty_text_is_blank_unlike_one_never_calculated():
    content = ods(cell='table:formula="of:=T(1)"')
    assert cells(content)[1] == ["b", "=T(1)"]
    calculated = edited(content, (b'T(1)"/>', b'T(1)"><text:p/></table:table-cell>'))
    assert cells(calculated)[1] == ["b", ""]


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


def test_a_faulty_sheet_of_results_is_never_skipped():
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
def test_only_what_was_never_meant_as_a_table_is_skipped(name, content, passed_over):
    with pytest.raises(Refusal, match=name) as caught:
        campaign_tables(content, name, SPEC)
    assert isinstance(caught.value, NotATable) == passed_over
