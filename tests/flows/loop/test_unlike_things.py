"""Nothing is merged, withdrawn or concluded that the results do not warrant."""

import io

import openpyxl
import pytest
from lab_bench import HARDNESS, csv_of

from alloyloop import Refusal
from alloyloop.domain.quantities.vocabulary import QuantityKind, quantity_of

A, FIRST = "LF-001-01", "LF-000-00001"
HOT = """[[objectives]]
name = "hot"
goal = "maximize"
column = "YS (MPa)"
where = { "Test temperature (C)" = 1000 }
"""
TESTS = "id,formula,Test temperature (C),YS (MPa)\nb1,AlNi,25,1050\nb1,AlNi,1000.0,550\n"


def book(**sheets):
    workbook, output = openpyxl.Workbook(), io.BytesIO()
    for title, rows in sheets.items():
        sheet = workbook.create_sheet(title)
        for row in rows:
            sheet.append(row)
    workbook.save(output)
    return output.getvalue()


HEADER = ["formula", "hardness"]
SEASONS = {"Spring": [HEADER, ["AlNi", 4], ["AlCo", 5]], "Autumn": [HEADER, ["CoNi", 4]]}


def values(bench, name="hardness"):
    return {row["formula"]: row[name] for row in bench.samples().values() if row[name]}


def test_every_sheet_that_fits_is_read(make):
    bench = make()
    weights = [["sample_id", "formula", "grams"], ["x", "AlNi", 20]]
    message = bench.load(book(**SEASONS, Weights=weights))
    assert values(bench) == {"Al50Ni50": "4", "Al50Co50": "5", "Co50Ni50": "4"}
    assert 'the sheet "Weights"' in message and "no new value" in bench.load(book(**SEASONS))


@pytest.mark.parametrize("supersede", [False, True])
def test_a_second_sheet_does_not_cancel_the_first(make, supersede):
    bench, content = make(tail='[columns]\nsheet = "Spring"'), book(**SEASONS)
    bench.load(content)
    bench.edit("Spring", "Autumn")
    bench.load(content, supersede=supersede)
    assert values(bench) == {"Al50Ni50": "4", "Al50Co50": "5", "Co50Ni50": "4"}


@pytest.mark.parametrize("supersede", [False, True])
def test_sheets_that_conflict_are_refused_together(make, supersede):
    bench = make()
    with pytest.raises(Refusal, match='other value is on the sheet "Spring"'):
        bench.load(book(**SEASONS, Winter=[HEADER, ["AlNi", 9]]), supersede=supersede)
    assert not bench.samples()


def test_a_batch_that_was_proposed_from_a_cut_off_row_says_so(bench):
    whole = csv_of(
        [
            {"id": r["sample_id"], "phase": "FCC", "density": 8, "hardness": 410}
            for r in bench.sheet()
        ]
    )
    bench.drop(whole[:-2])
    assert "Batch 2 was proposed from the cut-off row" in bench.drop(whole).done[0]
    assert "LF-001-04 hardness = 41," in bench.status()["flags"][0]
    assert bench.campaign.explain("LF-002-01")["remarks"] == bench.status()["flags"][:1]


@pytest.mark.parametrize(
    "header",
    [
        *("Test temperature (C)", "Ageing temperature", "Temper", "Stress (MPa)", "T (K)"),
        *("aging_time_h", "Heat treatment", "PROPERTY: Processing method", "Time (h)", "p_cw"),
        *(
            "PROPERTY: Type of test",
            "Strain rate (1/s)",
            "AnnealTemp",
            "Load (kgf)",
            "p_max_heat_C",
            "Max stress (MPa)",
            "Peak ageing time (h)",
            "Heat treatment no.",
            "Rupture test temperature (°C)",
            "Time (days)",
            "Condition",
        ),
    ],
)
def test_rows_under_other_conditions_are_no_replicates(make, header):
    bench = make()
    with pytest.raises(Refusal, match=r"(?s)row 3.*row 2.*\[\[process]].*where.*ignore") as refusal:
        bench.load(f"formula,{header},hardness\nAlNi,400,180\nAlNi,500,250\n")
    assert header in str(refusal.value) and not bench.samples()
    bench.edit("[space]", f'[columns]\nignore = ["{header}"]\n[space]')
    bench.campaign.import_file(bench.folder / "earlier.csv")
    assert [bench.samples()[FIRST][key] for key in ("hardness", header)] == ["215", "400 | 500"]


@pytest.mark.parametrize(
    "header",
    [
        *("Operator", "Date", "Indent no.", "Position", "Yield stress (MPa)", "Solvus (°C)"),
        *("Rupture time (h)", "UTS (MPa)", "Image", "Grain size (µm)", "Tested by"),
        *(
            "Reduction of area (%)",
            "Tensile stress (MPa)",
            "Debye temperature (K)",
            "Aged hardness",
        ),
    ],
)
def test_bookkeeping_and_further_results_are_no_conditions(header):
    assert quantity_of(header).kind in (QuantityKind.LABEL, QuantityKind.PROPERTY)


def test_a_mean_stands_beside_the_cells_of_all_its_rows(bench):
    bench.load(f"id,specimen,operator,hardness\n{A},a,Ada,4\n")
    bench.load(f"id,specimen,operator,hardness\n{A},b,Bo,5\n")
    assert [bench.samples()[A][key] for key in ("hardness", "operator")] == ["4.5", "Ada | Bo"]


def test_conditions_are_compared_across_files_and_for_each_property(bench):
    bench.load(f"id,specimen,Test temp,hardness\n{A},a,25,4\n")
    bench.load(f"id,specimen,Test temp,density\n{A},a,25,8\n")
    with pytest.raises(Refusal, match="600 here, but 25"):
        bench.load(f"id,specimen,Test temp,density\n{A},b,600,7\n")
    bench.load("id,Test temp,Temper,hardness,density\nLF-001-02,25,T6,4,\nLF-001-02,600,T6,,7\n")
    with pytest.raises(Refusal, match="T4 here, but T6"):
        bench.load("id,Temper,phase\nLF-001-02,T4,FCC\n")


def test_where_picks_the_rows_of_each_property(make):
    cold = HOT.replace("hot", "cold").replace("1000", "25")
    bench, other = (make(objectives=HOT + cold, name=name) for name in "ab")
    bench.load(TESTS)
    other.load(bench.campaign.export())
    for row in (bench.samples()[FIRST], other.samples()[FIRST]):
        assert (row["hot"], row["cold"]) == ("550", "1050")
    with pytest.raises(Refusal, match="exactly one column must be headed"):
        bench.load("formula,YS (MPa)\nAlCo,700\n")
    bench.step()
    assert not bench.answer(measure=lambda row: {"hot": 500, "cold": 900}).refused


def test_a_value_that_where_rules_out_is_kept_beside_its_condition(make):
    bench = make(objectives=HOT)
    bench.load(TESTS)
    row = bench.samples()[FIRST]
    assert (row["hot"], row["Test temperature (C)"]) == ("550", "1000.0")
    assert row["YS (MPa) at Test temperature (C) 25"] == "1050"
    bench.step()
    assert bench.sheet()[0]["Test temperature (C)"] == "1000"
    bench.edit("1000", "800")
    assert "which where would rule out" in bench.step().refused[0]


def test_where_on_a_treatment_leaves_the_other_material_out(make):
    bench = make(objectives=HARDNESS + 'where = { Processing = "cast" }')
    bench.load("formula,Processing,phase,hardness\nAlNi,CAST,B2,4\nAlNi,powder,FCC,6\n")
    assert [(row["hardness"], row["phase"]) for row in bench.samples().values()] == [("4", "B2")]


@pytest.mark.parametrize(
    ("ordered", "row", "same"),
    [
        ("Ni80Co20", "Al,Co,Ni\n0.015,20,79.985", False),
        ("Ni80Co20", "Al,Co,Ni\n0.0002,20,79.9998", False),
        ("Al0.02Co20Ni79.98", "Al,Co,Ni\n0.01,20,79.99", False),
        ("Al1Co20Ni79", "Al,Co,Ni\n1.05,20,78.95", False),
        ("AlNi", "Al,Ni\n49.9,50.1", False),
        ("AlCoNi", "Al,Co,Ni\n33.3,33.3,33.4", True),
        ("AlCoNi", "Al,Co,Ni\n0.333,0.333,0.334", True),
        ("AlCoNi", "formula\nAl33.3Co33.3Ni33.4", True),
        ("Al10Co40Ni50", "Al wt%,Co wt%,Ni wt%\n4.9,42.4,52.8", True),
        ("Al10Co40Ni50", "formula\nNi-4.9Al-42.4Co wt%", True),
        ("Al10Co40Ni50", "Al wt%,Co wt%,Ni wt%\n4.91,42.38,52.71", False),
    ],
)
def test_one_rule_says_whether_a_row_is_an_alloy(make, ordered, row, same):
    header, cells = row.split("\n")
    include = f'[seeding]\ninclude = ["{ordered}"]'
    out, fresh = (make(tail=include, batch_size=1, name=name) for name in "ab")
    out.step()
    if not same:
        with pytest.raises(Refusal, match="this row says"):
            out.load(f"id,{header},hardness\n{A},{cells},9\n")
    for bench in (out, fresh):
        bench.load(f"{header},hardness\n{cells},9\n")
    fresh.step()
    assert (out.samples()[A]["hardness"] == "9") == same
    assert (fresh.sheet()[0]["formula"] != out.sheet()[0]["formula"]) == same


@pytest.mark.parametrize("alloy", ["formula,hardness\nNi80Al20", "Al,Ni,hardness\n20,80"])
def test_our_own_numbers_are_not_read_as_the_labs_weight_percent(make, alloy):
    bench = make(tail='[seeding]\ninclude = ["Ni80Al20"]\n[columns]\nunit = "wt%"', batch_size=1)
    bench.step()
    with pytest.raises(Refusal, match=f"in at% this is {A}"):
        bench.load(f"{alloy},9\n")
    bench.load("id," + alloy.replace("\n", f"\n{A},") + ",9\n")
    assert values(bench) == {"Al20Ni80": "9"}


def test_the_best_alloy_is_the_best_under_the_fixed_treatment(make):
    process = '[[process]]\nname = "T"\nlevels = [1100]\nfixed = 1100'
    bench = make(tail=process + "\n[stopping]\ngoal = { hardness = 999 }", objectives=HARDNESS)
    bench.load("formula,T,hardness\nAlNi,1100,310\nAlCo,1100,150\nAlCo,900,5200\n")
    assert [best["values"] for best in bench.status()["best"]] == [{"hardness": 310}]
    assert not bench.step().finished


def test_the_goal_needs_a_phase_label(make):
    bench = make(tail="[feasibility]\n[stopping]\ngoal = { hardness = 5 }", objectives=HARDNESS)
    bench.load("formula,hardness\nCoNi,6\n")
    assert (bench.status()["state"], bench.status()["best"][0]["remark"]) == (
        "new",
        "no phase label",
    )
    bench.load("formula,phase\nCoNi,FCC\n")
    assert (bench.status()["state"], bench.status()["best"][0]["remark"]) == ("finished", "")


def test_a_wild_value_reaches_the_goal_only_when_another_bears_it_out(make):
    bench = make(tail="[stopping]\ngoal = { hardness = 50 }", objectives=HARDNESS)
    bench.load("Al,Ni,hardness\n1,99,4\n2,98,5\n3,97,4.5\n4,96,4.2\n5,95,410\n")
    assert bench.status()["state"] == "new" and "far from" in bench.status()["best"][0]["remark"]
    bench.load("Al,Ni,hardness\n6,94,400\n")
    assert bench.status()["state"] == "finished"


def test_batches_that_are_done_but_untested_are_no_failures(make):
    bench = make(tail="[stopping]\nstall_batches = 2")
    bench.step()
    bench.answer()
    for batch in (2, 3):
        bench.answer(batch, lambda row: {"status": "done"})
    status = bench.status()
    (proposal,) = bench.campaign.history(kind="batch_proposed")[-1]["facts"]["proposal"]
    assert (status["batches"], status["expected_gain"]) == (4, proposal["review"]["gain"])


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Test temperature (C)\n25", "Test temp. (°C)\n800"),
        ("Test temperature (C)\n800", "Test temperature (K)\n800"),
        ("Heat treatment\n1100C 1h | 700C 8h", "Heat treatment\nas cast"),
    ],
)
def test_conditions_are_compared_however_they_are_spelt(bench, first, second):
    bench.load("id,specimen,hardness," + first.replace("\n", f"\n{A},a,9,"))
    with pytest.raises(Refusal, match="no replicates"):
        bench.load("id,specimen,hardness," + second.replace("\n", f"\n{A},b,1,"))


@pytest.mark.parametrize("order", [1, -1])
def test_a_blank_treatment_is_not_the_stated_one(make, order):
    bench = make(tail='[[process]]\nname = "anneal"\nlevels = [700, 900]')
    content = "formula,anneal,hardness\n" + "".join(["AlNi,700,9\n", "AlNi,,1\n"][::order])
    bench.load(content)
    assert {(r["anneal"], r["hardness"]) for r in bench.samples().values()} == {
        ("700", "9"),
        ("", "1"),
    }
    assert "no new value" in bench.load(content + "\n")


def test_an_import_with_other_digits_is_the_same_alloy(make):
    bench = make()
    bench.load("formula,hardness\nAlCoNi,4\n")
    bench.load("Al,Co,Ni,density\n33.3,33.3,33.4,7\n")
    assert [(row["hardness"], row["density"]) for row in bench.samples().values()] == [("4", "7")]


def test_where_loses_nothing_that_is_said_of_our_samples(make):
    bench = make(objectives=HARDNESS + 'where = { Temper = "T6" }')
    bench.step()
    with pytest.raises(Refusal, match='"Temper": it is blank'):
        bench.load(f"id,Temper,hardness\n{A},,200\n")
    message = bench.load(f"id,Temper,hardness,status\n{A},T4,200,\nLF-001-02,,,failed\n")
    first, second, *_ = bench.samples().values()
    assert (first["hardness at Temper T4"], second["status"]) == ("200", "failed")
    assert "1 row under other conditions than where asks" in message


def test_a_row_without_an_id_keeps_its_other_test_with_the_sample(make):
    bench = make(objectives=HOT)
    bench.load(TESTS.replace("id,", "").replace("b1,", ""))
    assert bench.samples()[FIRST]["YS (MPa) at Test temperature (C) 25"] == "1050"


def test_a_mean_does_not_stand_beside_a_condition_that_one_row_states(bench):
    bench.load(f"id,specimen,hardness\n{A},a,9\n")
    with pytest.raises(Refusal, match="800 here, but blank"):
        bench.load(f"id,specimen,Test temp,hardness\n{A},b,800,1\n")
    bench.load(f"id,specimen,Test temp,hardness\n{A},b,22,8\n")
    assert bench.samples()[A]["Test temp"] == "22 | not stated"
