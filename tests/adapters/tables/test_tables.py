"""Files as people save them."""

import io
import json
import zipfile

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lab_bench import HARDNESS, SPACE, csv_of, rows_of, spec

from alloyloop import Refusal
from alloyloop.adapters.tables.campaign_tables import campaign_table
from alloyloop.adapters.tables.rows import read_results
from alloyloop.domain.quantities.numbers import MISSING_VALUE_CODES

SPEC = spec(objectives=HARDNESS + 'unit = "GPa"')
CLEAN = "id,Al,Co,Ni,hardness,notes\nm1,12.5,37.5,50,4.1,Größe 5 µm\nm2,0,25,75,-1234.5,\n"
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")


def read(content, campaign=SPEC):
    content = content.encode() if isinstance(content, str) else content
    rows = read_results(campaign_table(content, "f", campaign), campaign)[1]
    return [
        (
            r.name,
            r.composition,
            {v.property: v.text if v.number is None else v.number for v in r.values},
        )
        for r in rows
    ]


def workbook(*sheets, formats=None, merged=()):
    book, output = openpyxl.Workbook(), io.BytesIO()
    for n, rows in enumerate(sheets):
        sheet = book.create_sheet(f"S{n}")
        for row in rows:
            sheet.append(row)
    for cell, form in (formats or {}).items():
        sheet[cell].number_format = form
    for cells in merged:
        sheet.merge_cells(cells)
    book.save(output)
    return output.getvalue()


CELLS = [
    ["id", "Al", "Co", "Ni", "hardness", "notes"],
    ["m1", 12.5, 37.5, 50, 4.1, "Größe 5 µm"],
    ["m2", None, 25, 75, "-1234.5\xa0"],
]


@pytest.mark.parametrize(
    "content",
    [
        SEMICOLONS,
        SEMICOLONS.replace("-1234,5", "−1.234,5").encode("utf-8-sig"),
        "sep=;\n" + SEMICOLONS.replace("1234", "1\xa0234"),
        CLEAN.replace("-1234.5", '"-1,234.5"').replace("\n", "\r\n").encode("cp1252"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace("\n", "\r"),
        "Hardness of Al, Co, Ni alloys\nOperator,Ada\n\n" + CLEAN.replace("\n", ",,\n,,,\n\n"),
        CLEAN.replace(
            "id,Al,Co,Ni,hardness", " Sample ID , AL (at%),co (at%),NI (at%),Hardness\xa0[gpa]"
        ),
        CLEAN.replace("notes\n", "notes\n,at%,at%,at%,GPa,\n"),
        CLEAN.replace("notes\n", "notes\n[-],[at%],[at%],[at%],[GPa],-\n"),
        CLEAN.replace("hardness", "hardness_GPa"),
        CLEAN.replace("hardness", "Hardness / GPa"),
        CLEAN.replace("hardness", "Hardness in GPa"),
        workbook(
            [
                ["id", "Composition", None, None, "hardness", "notes"],
                [None, *CELLS[0][1:4]],
                *CELLS[1:],
            ],
            merged=["A1:A2", "B1:D1", "E1:E2", "F1:F2"],
        ),
        workbook([CELLS[0], [None, *["at%"] * 3, "GPa"], *CELLS[1:]], merged=["A1:A2", "F1:F2"]),
        CLEAN.replace("12.5,37.5,50", "0.125,0.375,0.5").replace("0,25,75", "-,.25,.75"),
        CLEAN.replace(",50,", ",bal.,")
        .replace(",75,", ",Bal,")
        .replace("Al,Co,Ni", "Al at%,Co at%,Ni at%"),
        CLEAN.replace("Al,Co,Ni", "Formula")
        .replace("12.5,37.5,50", "AlCo3Ni4")
        .replace("0,25,75", "CoNi3"),
        CLEAN.replace("4.1", "4.1 GPa").replace("m2", CLEAN.splitlines()[0] + "\nm2"),
        workbook([["About this file"]], [["Title"], [], *CELLS]),
    ],
    ids=lambda content: "",
)
def test_a_file_as_people_save_it_reads_like_the_clean_one(content):
    assert (
        read(content)
        == read(CLEAN)
        == [
            ("m1", {"Al": 12.5, "Co": 37.5, "Ni": 50}, {"hardness": 4.1, "notes": "Größe 5 µm"}),
            ("m2", {"Co": 25, "Ni": 75}, {"hardness": -1234.5}),
        ]
    )


@pytest.mark.parametrize(
    ("cell", "values"),
    [
        ("4.1 ± 0.2", {"hardness": 4.1, "hardness_sd": 0.2}),
        ("4+/-1", {"hardness": 4, "hardness_sd": 1}),
        ("N/A", {}),
        ("-", {}),
        ("0", {"hardness": 0}),
        ("1 001", {"hardness": 1001}),
        ("210 000", {"hardness": 210000}),
    ],
)
def test_deviations_and_blanks(cell, values):
    assert read(f"id,hardness\na,{cell}\n".encode("cp1252"))[0][2] == values


def test_weight_percent_and_a_stated_balance():
    campaign = spec(objectives=HARDNESS, tail='[columns]\nbalance = "Ni"')
    assert read("Al wt%,hardness\n31.4934,4\n", campaign)[0][1] == pytest.approx(
        {"Al": 50, "Ni": 50}, abs=1e-3
    )


@pytest.mark.parametrize(
    "content",
    [
        "Al (w%),Ni (w%),hardness\n31.4934,68.5066,4\n",
        "Al,Ni,hardness\nwt%,wt%,GPa\n31.4934,68.5066,4\n",
        "Composition (weight percent),hardness\nAl31.4934Ni68.5066,4\n",
    ],
)
def test_weight_percent_by_any_name(content):
    assert read(content)[0][1] == pytest.approx({"Al": 50, "Ni": 50}, abs=1e-3)


@pytest.mark.parametrize("note", ["5 mΩ", "±", "Ø 3 °C", "试样"])
def test_utf_8_is_never_taken_for_windows_text(note):
    assert read(f"id,notes\na,{note}\n")[0][2] == {"notes": note}


@pytest.mark.parametrize("alloy", ["Al,Ni,hardness\n50,50", "formula,hardness\nAlNi"])
def test_a_footer_says_nothing_whatever_column_it_is_under(alloy):
    assert read(f"{alloy},4\nMeasured by Ada, \n") == [
        ("", {"Al": 50, "Ni": 50}, {"hardness": 4}),
        ("", None, {}),
    ]


def test_any_column_of_a_file_with_semicolons_can_show_its_decimal_mark():
    assert read("id;hardness;load\na;7,912;0,5\n")[0][2]["hardness"] == 7.912


def test_a_running_number_is_not_taken_for_the_samples_name():
    assert read("ID,Sample,hardness\n1,melt 7,4\n")[0][0] == "melt 7"
    assert read("ID,Sample,hardness\nx,LF-001-01,4\n")[0][0] == "LF-001-01"


def test_a_merged_cell_counts_for_each_sample_that_it_spans_and_once_for_each(make):
    bench = make(tail='[[process]]\nname = "T"\nlevels = [900, 1100]')
    rows = [
        ["id", "formula", "T", "hardness", "density", "phase"],
        ["a", "CoNi", 900, 4, 8.9, "FCC"],
        [None, None, None, 5],
        ["b", "AlNi", None, 6, 5.9],
    ]
    bench.load(workbook(rows, merged=["A2:A3", "B2:B3", "C2:C4", "E2:E3", "F2:F4"]))
    names = ("lab_id", "T", "hardness", "density", "phase")
    assert [[row[name] for name in names] for row in bench.samples().values()] == [
        ["a", "900", "4.5", "8.9", "FCC"],
        ["b", "900", "6", "5.9", "FCC"],
    ]
    assert "density_replicates" not in bench.samples()["LF-000-00001"]


def test_a_percent_cell_is_read_as_it_is_shown():
    campaign = spec(objectives=HARDNESS + 'unit = "%"')
    assert read(workbook([["id", "hardness"], ["a", 0.257]], formats={"B2": "0.0%_)"}), campaign)[
        0
    ][2] == {"hardness": 25.7}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('id,hardness\na,"1,234"\n', "could be 1.234 or 1234"),
        ("id;hardness\na;1.234\nb;4,1\n", "could be 1.234 or 1234"),
        ("id;hardness\na;1.250\nb;980\n", "could be 1.250 or 1250"),
        ("Nominal, in wt%\nAl,Co,Ni,hardness\n10,40,50,4\n", "at% or wt%"),
        ("Al,Co,Ni,hardness\n10,40,50,4\nAll in wt%\n", "at% or wt%"),
        ("Al,Co,Ni,unit,hardness\n10,40,50,wt.%,4\n", "at% or wt%"),
        ("Oxygen below 0.01 wt%\nformula,hardness\nAlCoNi,4\n", "at% or wt%"),
        ("formula,hardness\nCo10Al4Ni,4\n", "before or after"),
        ("formula,hardness\nAl 10Ni wt%,4\n", "before or after"),
        ("formula,hardness\n10Al90Ni,4\n", "should follow its element"),
        ("formula,hardness\nAl10Co40Ni40,4\n", "add up to 90"),
        ("formula (wt%),hardness\nAlCoNi,4\n", "add up to 3"),
        ("id;hardness;load\na;1.250;0,5\n", "could be 1.250 or 1250"),
        ('id,hardness\na,"410,415,420"\n', "several readings"),
        ("id,hardness\na,410 415\n", "several readings"),
        ("id,hardness,notes\na,4,1,\nb,5,2,\n", "more cells than the header"),
        ("id,hardness_HRC\na,40\n", "the unit of hardness is GPa"),
        ("id,hardness_min\na,4\n", "no column holds a result"),
        ("id,specimen,hardness\na,1,4\na,2,6\na,Std. dev.,1.4\n", "row 4.*summary"),
        ("id,hardness,hardness_replicates\na,5,4.1 | 4.3\n", "not the mean"),
        ("Al (ma.%),Co (ma.%),Ni (ma.%),hardness\n10,40,50,4\n", "at% or wt%"),
        ("Al,Co,Ni,B,hardness\n10,40,50,0.5,4\n", "contains B"),
        ("id,phase\na,BCC\nid,hardness,notes\nb,4,x\n", "more cells than the header"),
        ("id,hardness\na,4,1\n", "more cells than the header"),
        ("id,hardness,notes\na,4,\nb,4,1,\n", "more cells than the header"),
        ("id,hardness\na,~0.1\n", "a guess, not a value"),
        ("id,hardness\na,25³\n", "not a number"),
        ("id,hardness\na,412^¹\n", "not a number"),
        ("formula,hardness\nAl20Co80¹,4\n", "cannot be read as a formula"),
        ("id,hardness\na,1_000\n", "not a number"),
        ("id,hardness\na,40 HRC\n", "the unit of hardness is GPa"),
        ("id,hardness\na,4 ± 5%\n", "in one unit"),
        ("id,hardness,Hardness\na,1,2\n", "two columns"),
        ("id,hardness (HRC)\na,40\n", "the unit of hardness is GPa"),
        ("id,hardness,hardness_sd (HRC)\na,4,2\n", "the unit of hardness is GPa"),
        ('id,hardness,notes\na,4,"oops\nb,5,\n', "quotation mark"),
        ("Al,Co,Ni,hardness\n30,30,30,4\n", "adds up to 90"),
        ("Al,Co,Ni,hardness\n30,30,40,4\n1,0,0,4\n", "adds up to 1, not 100"),
        ("Al,Co,Ni,hardness\n0.5,0.2,bal,4\n", "fractions or percent"),
        (workbook([["id", "hardness"], ["a", "#DIV/0!"]]), "spreadsheet error"),
        (workbook([["id", "hardness"], ["a", "=1+1"]]), "formula without a saved value"),
        (workbook(CELLS, CELLS), "several sheets"),
        (workbook(CELLS)[:900], "not a whole xlsx"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\x01", "not a text file|no column"),
        ("id,hardness\n" + "a,1\n" * 100_001, "100,000 rows"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_what_is_ambiguous_is_refused_with_its_cause(content, cause):
    with pytest.raises(Refusal, match=cause):
        read(content)


def test_the_spec_settles_what_is_ambiguous():
    campaign = spec(objectives=HARDNESS, tail='[columns]\ndecimal = ","\nsheet = "s1"')
    assert read(workbook(CELLS, [["id", "hardness"], ["a", "1,234"]]), campaign)[0][2] == {
        "hardness": 1.234
    }


def test_files_past_the_limits_are_refused_unread(bench):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("xl/sheet.xml", bytes(201 << 20))
    with bench.put("inbox/huge.csv", "").open("wb") as huge:
        huge.truncate(51 << 20)
    refused = "".join(bench.drop(packed.getvalue(), "bomb.xlsx").refused)
    assert "limit of 50 MB" in refused and "unpacks to more than 200 MB" in refused


def test_the_first_unit_shown_holds_where_the_spec_gives_none(make):
    bench = make(objectives=HARDNESS)
    bench.load("id,formula,Hardness (GPa)\na,CoNi,4\n")
    for header, cause in (
        ("Hardness (HRC)", "recorded in GPa"),
        ("Hardness (predicted)", "may or may not"),
    ):
        with pytest.raises(Refusal, match=cause):
            bench.load(f"id,formula,{header}\nb,AlNi,400\n")
    bench.load("id,formula,Hardness (MPa)\nb,AlNi,4500\n")
    assert [row["hardness"] for row in bench.samples().values()] == ["4", "4.5"]


@given(
    st.floats(-1e30, 1e30).filter(lambda value: value not in MISSING_VALUE_CODES),
    st.sampled_from([",", ";", "\t"]),
)
def test_any_number_is_read_exactly(value, separator):
    assert read(f"id{separator}hardness\na{separator}{value!r}\n")[0][2] == {"hardness": value}


@given(st.text('ab,;"\n \t4.e-±%', max_size=40))
def test_any_text_is_rows_or_a_refusal(rest):
    try:
        assert read("id,Al,Ni,hardness\n" + rest)
    except Refusal as refusal:
        assert str(refusal).startswith("f")


@pytest.mark.parametrize("note", ["=1+1", "+a", "-b", "@c"])
def test_text_stays_text_and_negative_numbers_stay_numbers(make, note, tmp_path):
    bench, other = make(objectives=HARDNESS), make(objectives=HARDNESS, name="other")
    bench.load(csv_of([{"formula": "CoNi", "hardness": -4.5, "notes": note, "=x": note}]))
    (row,) = rows_of(bench.campaign.export())
    assert (row["hardness"], row["notes"], row["'=x"]) == ("-4.5", f"'{note}", f"'{note}")
    bench.campaign.export(tmp_path / "out.xlsx")
    header, cells = openpyxl.load_workbook(tmp_path / "out.xlsx").active.iter_rows()
    found = {
        title.value: (cell.value, cell.data_type) for title, cell in zip(header, cells, strict=True)
    }
    assert found["hardness"] == (-4.5, "n") and found["notes"] == found["=x"] == (note, "s")
    other.load(bench.campaign.export())
    assert json.loads(other.campaign.export(as_json=True))[0]["notes"] == note


def test_an_xlsx_sheet_reads_back_with_nothing_lost(make):
    bench = make(tail='[sheet]\nformat = "xlsx"', objectives=HARDNESS)
    bench.step()
    book = openpyxl.load_workbook(bench.folder / "outbox/batch-001.xlsx")
    book.active.cell(1, book.active.max_column + 1, "Al_g")
    titles = [cell.value for cell in book.active[1]]
    for row in book.active.iter_rows(min_row=2):
        row[titles.index("hardness")].value, row[titles.index("Al_g")].value = 4.25, 1.111
    book.save(bench.folder / "inbox/filled.xlsx")
    assert not bench.step().refused and bench.samples()["LF-001-04"]["hardness"] == "4.25"
    values = rows_of(bench.campaign.export(table="replicates"))
    assert '"Al_g": "1.111"' in values[1]["value"] and values[0]["source"] == "inbox/filled.xlsx"


def test_the_pareto_set_is_exported(make):
    bench = make()
    bench.load("formula,hardness,density\nCoNi,4,8\nAlNi,5,6\nAlCo,3,5\n")
    assert [row["formula"] for row in rows_of(bench.campaign.export(table="pareto"))] == [
        "Al50Ni50",
        "Al50Co50",
    ]


def test_a_lab_on_nimo_can_switch_and_switch_back(make):
    lines = ["0.1,0.2,0.7,4.0", "0.2,0.2,0.6,", "0.3,0.2,0.5,5.0", "0.4,0.2,0.4,", "0.5,0.2,0.3,"]
    bench = make(space=SPACE.replace("step = 5", 'pool = "candidates.csv"'), objectives=HARDNESS)
    bench.campaign.import_file(
        bench.put("candidates.csv", "\n".join(["Al,Co,Ni,hardness", *lines]))
    )
    bench.load("actions,Al,Co,Ni\n3,0.4,0.2,0.4\n")
    assert not bench.step().done and (bench.status()["measured"], bench.status()["pending"]) == (
        2,
        1,
    )
    bench.drop("Al,Co,Ni,hardness\n0.4,0.2,0.4,6\n")
    candidates = rows_of(bench.campaign.export(table="nimo-candidates"))
    assert [row["hardness"] for row in candidates] == ["4", "", "5", "6", ""]
    proposals = rows_of(bench.campaign.export(table="nimo-proposals"))
    assert {(row["actions"], row["Al"]) for row in proposals} == {("1", "20"), ("4", "50")}
