"""A campaign speaks in its space's unit, and what it writes reads back as the same alloy."""

import json
import shutil
import tempfile
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from lab_bench import HARDNESS, Bench, cli, csv_of, rows_of

from alloyloop import Refusal
from alloyloop.domain.alloys.elements import MASS

ELEMENTS = ("Ni", "Cr", "W", "B")
BY_WEIGHT = [f"{name}_wt%" for name in ELEMENTS]
UNITS = ("wt%", "at%")
ROUTES = """
[[process]]
name = "route"
levels = ["cast", "aged"]
[[process]]
name = "ageing"
range = [650, 900]
only_if = { route = ["aged"] }
"""
AGED = {"route": "aged", "ageing": 700}
XLSX = '[sheet]\nformat = "xlsx"\nfeedstock = { NiB = "Ni-15B wt%" }\n'


def space(unit="wt%"):
    return (
        f'unit = "{unit}"\nelements = ["Ni", "Cr", "W", "B"]\nbalance = "Ni"\n'
        "step = { Cr = 2, W = 1.5, B = 0.01 }\nbounds = { Cr = [8, 16], W = [0, 3], B = [0, 0.02] }"
    )


def campaign_in(folder, unit="wt%", tail="", objectives=HARDNESS, **options):
    return Bench(folder, tail=tail, space=space(unit), objectives=objectives, **options)


def converted(amounts, unit, to):
    power = UNITS.index(unit) - UNITS.index(to)
    shares = {name: x * MASS[name] ** power for name, x in amounts.items() if x}
    return {name: 100 * x / sum(shares.values()) for name, x in shares.items()}


def hyphenated(solutes):
    return "-".join(["Ni", *(f"{solutes[name]:g}{name}" for name in ELEMENTS if name in solutes)])


def fill_in(source, target, results):
    """`results` by header, for every row."""
    if source.suffix == ".csv":
        target.write_text(csv_of([row | results for row in rows_of(source.read_text())]))
        return target
    book = openpyxl.load_workbook(source)
    for title, *cells in book.worksheets[0].columns:
        for cell in cells if title.value in results else ():
            cell.value = results[title.value]
    book.save(target)
    return target


solutes = st.fixed_dictionaries(
    {
        "Cr": st.integers(17_000, 40_000),
        "W": st.sampled_from([0, 1]) | st.integers(1, 12_000),
        "B": st.sampled_from([0, 1]) | st.integers(1, 99),
    }
).map(lambda thousandths: {name: x / 1000 for name, x in thousandths.items() if x})


@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize("way", ["sheet.csv", "sheet.xlsx", "export.csv", "export.xlsx", "ask"])
@settings(max_examples=2)
@given(solutes)
@example({"Cr": 17.0, "W": 0.001, "B": 0.001})
def test_what_is_written_reads_back_in_any_campaign(unit, way, solutes):
    amounts = {"Ni": round(100 - sum(solutes.values()), 3)} | solutes
    written = hyphenated(solutes)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        tail = ROUTES + XLSX * way.endswith("xlsx")
        bench = campaign_in(folder / "own", unit, tail, top="max_batches = 1", batch_size=1)
        own = bench.campaign.add(written, AGED, reason="a hunch").sample_id
        bench.step()
        if way == "ask":
            frame = bench.campaign.ask().assign(hardness=4.0)
            bench.campaign.tell(frame.drop(columns="sample_id"))
        elif way.startswith("sheet"):
            (sheet,) = bench.folder.glob("outbox/*")
            path = fill_in(sheet, folder / way, {"hardness": 4})
        else:
            bench.campaign.tell([{"sample_id": own, "hardness": 4}])
            bench.campaign.export(path := folder / way)
        if way != "ask":
            assert not bench.drop(path.read_bytes(), way).refused
        row = bench.samples()[own]
        assert row["hardness"] == "4" and not [one for one in bench.samples() if "-000-" in one]
        suffix = "_wt%" * (unit == "wt%")
        assert {n: float(row[n + suffix]) for n in amounts} == amounts
        for other_unit in UNITS:
            other = campaign_in(folder / other_unit, other_unit, ROUTES)
            other.edit("light-fcc", "other")
            other.campaign.tell(frame) if way == "ask" else other.campaign.import_file(path)
            found = other.campaign.explain(own)
            assert (found["unit"], found["treatment"]) == (other_unit, AGED)
            expected = converted(amounts, unit, other_unit)
            assert found["composition"] == pytest.approx(expected, rel=1e-6, abs=4e-6)


@pytest.mark.parametrize("unit", UNITS)
@settings(max_examples=10)
@given(solutes)
@example({"Cr": 17.0, "W": 0.001, "B": 0.001})
def test_a_formula_alone_finds_its_sample_and_needs_its_unit_elsewhere(unit, solutes):
    written = hyphenated(solutes)
    with tempfile.TemporaryDirectory() as scratch:
        bench = campaign_in(Path(scratch, "own"), unit)
        own = bench.campaign.add(written, reason="a hunch").sample_id
        formula = bench.samples()[own]["formula"]
        assert formula == written or unit == "at%"
        bench.load(f"formula,hardness\n{formula},4\n")
        assert {name: row["hardness"] for name, row in bench.samples().items()} == {own: "4"}
        other = campaign_in(Path(scratch, "other"), to := UNITS[unit == "wt%"])
        other.load(f"id,formula ({unit}),hardness\nA,{formula},4\n")
        expected = converted(bench.campaign.explain(own)["composition"], unit, to)
        found = other.campaign.explain("A")["composition"]
        assert found == pytest.approx(expected, rel=1e-6, abs=4e-6)


def test_the_columns_of_a_sheet_in_each_unit(tmp_path):
    grams, blanks = [f"{name}_g" for name in ELEMENTS], ["hardness", "status", "notes", "formula"]
    for unit, first, last in (("wt%", BY_WEIGHT, []), ("at%", ELEMENTS, BY_WEIGHT)):
        bench = campaign_in(tmp_path / unit, unit, "[sheet]\ningot_grams = 1000")
        bench.step()
        assert [*bench.sheet()[0]] == ["sample_id", *first, *blanks, *grams, *last, "batch_totals"]
        assert bench.answer(measure=lambda row: {"hardness": 4}).done[0].endswith("4 samples")
        assert [*bench.samples()["LF-001-01"]] == [
            *("sample_id", "batch", "status", *first),
            *("hardness", "phase", "notes", "formula", "pareto"),
        ]


def test_the_workbook_has_its_blanks_first_and_its_weigh_out_apart(tmp_path):
    objectives = f'{HARDNESS}unit = "HV"\n'
    phases = '[feasibility]\nphases = ["FCC+L12"]\nprior = "none"\nlabels = { "=g" = "FCC" }\n'
    named = '[columns]\nsheet = "Results"'
    bench = campaign_in(tmp_path / "lab", tail=XLSX + phases + named, objectives=objectives)
    bench.step()
    bench.campaign.export(again := tmp_path / "again.xlsx", "sheet")
    sheet = bench.folder / "outbox/batch-001.xlsx"
    book, copy = map(openpyxl.load_workbook, (sheet, again))
    assert [list(one.values) for one in book] == [list(one.values) for one in copy]
    results, weigh_out = book
    blanks = ("hardness (HV)", "phase", "status", "notes")
    assert next(results.values) == ("sample_id", *blanks, *BY_WEIGHT, "formula")
    lists = {str(rule.sqref): rule for rule in results.data_validations.dataValidation}
    assert lists["D2:D5"].formula1 == '"done,failed,cancelled"'
    assert lists["C2:C5"].formula1.startswith('"FCC+L12,FCC,')
    assert not lists["C2:C5"].showErrorMessage
    header, *rows, total = weigh_out.values
    weighed = [n for n, title in enumerate(header) if title.endswith("_g")]
    assert [header[n] for n in weighed] == ["Ni_g", "Cr_g", "W_g", "NiB_g"] and total[0] == "total"
    assert [total[n] for n in weighed] == pytest.approx([sum(r[n] for r in rows) for n in weighed])
    assert sum(total[n] for n in weighed) == pytest.approx(80, abs=1e-3)
    filled = {"hardness (HV)": 400, "phase": "FCC+L12", "status": "done"}
    fill_in(sheet, bench.folder / "inbox/batch-001.xlsx", filled)
    assert not bench.step().refused and bench.status()["measured"] == 4


@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize("ending", ["csv", "xlsx"])
def test_a_lost_batch_is_replayed_or_else_noticed_by_its_sheet(tmp_path, unit, ending):
    bench = campaign_in(tmp_path / "lab", unit, ROUTES + XLSX.replace("xlsx", ending))
    bench.step()
    backup = bench.campaign.backup()
    bench.step(force=True)
    before = bench.samples()
    shutil.copy(backup, bench.folder / "campaign.db")
    assert bench.status()["state"] == "held"
    assert bench.campaign.resume(reason="the disk failed") == "resumed: 3 events replayed"
    assert not bench.step().refused and bench.samples() == before
    shutil.copy(backup, bench.folder / "campaign.db")
    (bench.folder / "campaign.events.jsonl").unlink()
    assert "4 ids retired" in bench.campaign.resume(reason="the disk failed again")


@pytest.fixture
def measured(tmp_path):
    """Its first row is an analysis that adds up to 99.7, with a third of the boron."""
    bench = campaign_in(tmp_path / "lab", tail=ROUTES)
    bench.load(
        "id,formula,route,ageing,hardness,measured_Ni,measured_Cr,measured_W,measured_B\n"
        "A,Ni-14Cr-1.5W-0.02B,aged,700,5,84.1,14.1,1.493,0.007\n"
        "B,Ni-10Cr-0.01B,cast,,3,90.2,9.8,0,0\nC,Ni-12Cr-3W,aged,800,4,,,,\nD,Ni-8Cr,cast,,2,,,,\n"
    )
    return bench


def test_an_analysis_is_exported_flagged_and_read_back_by_weight(measured):
    first, second = list(measured.samples().values())[:2]
    assert float(first["measured_Cr_wt%"]) == pytest.approx(14.1 / 0.997)
    assert second["measured_Cr_wt%"] == "9.8" and not {"Cr", "measured_Cr"} & {*first}
    (flag,) = measured.status()["flags"]
    assert flag.endswith("A: the melt is off its target, with 0.00702 wt% B for 0.02.")
    assert "no new value" in measured.load(measured.campaign.export())
    assert json.loads(measured.campaign.export(as_json=True))[0]["unit"] == "wt%"


def test_a_trace_that_came_in_at_percent_is_not_rounded_to_another_alloy(tmp_path):
    bench = campaign_in(tmp_path / "lab")
    bench.load("id,formula,hardness\nA,Ni-0.001B at%,4\n")
    assert bench.campaign.explain("A")["composition"]["B"] == 0.000184
    assert "no new value" in bench.load(bench.campaign.export())


def test_our_weigh_out_is_skipped_in_silence_unless_it_was_added_to(tmp_path):
    bench = campaign_in(tmp_path / "lab", tail=XLSX)
    bench.step()
    path = fill_in(bench.folder / "outbox/batch-001.xlsx", tmp_path / "r.xlsx", {"hardness": 4})
    assert bench.campaign.import_file(path) == "r.xlsx: 4 new values for 4 samples"
    pooled = Bench(
        tmp_path / "pooled", space='elements = ["Ni", "Cr", "W", "B"]\npool = "../r.xlsx"'
    )
    assert not pooled.step().refused
    book = openpyxl.load_workbook(path)
    book["weigh-out"].cell(1, book["weigh-out"].max_column + 1, "crucible")
    book.save(path)
    assert 'the sheet "weigh-out"' in bench.campaign.import_file(path)


def test_a_dry_run_shows_an_at_percent_file_by_weight(measured):
    rows = "Ni_at%,W_at%,measured_Ni_at%,measured_W_at%,hardness\n90,10,90,10,1\n"
    (row,) = measured.campaign.preview(measured.put("r.csv", rows))["rows"]
    assert (row["alloy"][:7], row["unit"]) == ("Ni-25.8", "wt%")
    assert json.loads(row["values"]["composition"])["W"] == pytest.approx(25.8, abs=0.05)


def test_predict_and_the_terminal_speak_wt_percent(measured):
    for asked in ("Ni-14Cr-0.02B", {"Cr": 14, "B": 0.02}):
        (answer,) = measured.campaign.predict([asked], AGED)
        assert (answer["formula"], answer["unit"]) == ("Ni-14Cr-0.02B", "wt%")
        assert answer["composition"] == {"B": 0.02, "Cr": 14, "Ni": 85.98}
    printed = cli("predict", measured.folder, "Ni-14Cr").stdout
    header, _, cast, aged = [line.split() for line in printed.strip().splitlines()[1:5]]
    assert header[:4] == ["alloy", "(wt%)", "route", "ageing"]
    assert (cast[1], aged[1:3]) == ("cast", ["aged", "650"])
    assert "alloy (wt%)" in cli("status", measured.folder).stdout


def test_add_asks_only_for_the_variables_that_apply(measured):
    for treatment, cause in (
        ({}, "--set route="),
        ({"route": "aged"}, "--set ageing="),
        ({"route": "cast", "ageing": 700}, "ageing does not apply to this route"),
    ):
        with pytest.raises(Refusal, match=cause):
            measured.campaign.add("Ni-9Cr", treatment, reason="a hunch")
    assert "Ni-9Cr, route cast" in measured.campaign.add("Ni-9Cr", {"route": "cast"}, reason="x")


def test_the_report_spreads_a_dilute_space_over_its_map(measured):
    page = measured.campaign.report().read_text()
    assert "alloy (wt%)" in page and "<td>Ni-14Cr-1.5W-0.02B</td>" in page
    scripts = page.split('<script type="application/json">')[1:]
    figures = [json.loads(script.partition("</script>")[0]) for script in scripts]
    traces = {trace["name"]: trace for figure in figures for trace in figure["data"]}
    assert min(np.ptp(traces["candidates"][axis]) for axis in "xy") > 0.7
    assert all(text.startswith("Ni-") for text in traces["candidates"]["text"])
    assert (traces["B"]["x"], traces["Cr"]["y"][1]) == ([0.02, 0.01], 9.8)
    assert not [figure for figure in figures if "at%" in json.dumps(figure)]


def test_nimos_files_are_by_weight_and_have_no_blank_descriptor(measured):
    rows = rows_of(measured.campaign.export(table="nimo-candidates"))
    assert [*rows[0]] == [*BY_WEIGHT, "route", "ageing", "hardness"]
    assert {row["B_wt%"] for row in rows} == {"0", "0.01", "0.02"}
    assert {row["ageing"] for row in rows if row["route"] == "0"} == {"0"}


@pytest.mark.parametrize(("unit", "tail"), [("wt%", ""), ("at%", '[columns]\nunit = "wt%"')])
def test_a_downselected_pool_holds_alloys_of_the_space(tmp_path, unit, tail):
    bench = campaign_in(tmp_path / "lab", unit, ROUTES + tail)
    bench.campaign.downselect(12, pool := bench.folder / "pool.csv")
    assert [*rows_of(pool.read_text())[0]] == [*(f"{n}_{unit}" for n in ELEMENTS), *AGED]
    bench.edit("step = { Cr = 2, W = 1.5, B = 0.01 }", 'pool = "pool.csv"')
    assert not bench.step().refused
    amounts = [bench.campaign.explain(name)["composition"]["Cr"] for name in bench.samples()]
    assert len(amounts) == 4 and {*amounts} <= {8, 10, 12, 14, 16}


def test_a_backtest_lists_its_samples_by_weight(tmp_path):
    bench = campaign_in(tmp_path / "lab", tail='[lab]\nkind = "simulated"')
    result = bench.campaign.backtest(repeats=1, batches=1, workers=1)
    assert result["unit"] == "wt%"
    assert {one["Cr"] for one in result["runs"][0]["batches"][0]} <= {8, 10, 12, 14, 16}
