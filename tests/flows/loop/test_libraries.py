"""A wafer or a graded deposit is one sample with many compositions. The data are invented."""

import json
import re

import numpy as np
import openpyxl
import pytest
from lab_bench import HARDNESS, csv_of

from alloyloop import Refusal
from alloyloop.adapters.labs import Outcome
from alloyloop.domain.results import point_matching
from alloyloop.flows.loop.outcomes import record_outcomes

WAFER = "LF-001-01"
ANALYSIS = ("EDS Al", "EDS Co", "EDS Ni")
PHASES = '[feasibility]\nphases = ["FCC"]\nprior = "none"'


def wafer(name=WAFER, without=()):
    rows = [
        {"sample_id": name, "point": 4 * i + j + 1, "x_mm": 10 * i, "y_mm": 10 * j}
        | dict(zip(ANALYSIS, (11 + 6 * i, 21 + 4 * j, 68 - 6 * i - 4 * j), strict=True))
        | {"hardness": 300 + 40 * i + j, "phase": "FCC"}
        for i in range(4)
        for j in range(4)
    ]
    return [{title: x for title, x in row.items() if title not in without} for row in rows]


def points(bench):
    """Each point's measured Al and Co, and its hardness."""
    rows = (row for row in bench.samples().values() if row.get("point_of"))
    return sorted(
        (float(row["measured_Al"]), float(row["measured_Co"]), float(row["hardness"] or 0))
        for row in rows
        if row["status"] != "cancelled"
    )


def expected(rows):
    return sorted((row["EDS Al"], row["EDS Co"], row["hardness"]) for row in rows)


def load(bench, rows, name="wafer.csv", **options):
    options |= {"reason": "revised"} if options.get("supersede") else {}
    return bench.campaign.import_file(bench.put(name, csv_of(rows)), **options)


@pytest.fixture
def lab(make):
    """A campaign that has ordered one sample."""
    bench = make(objectives=HARDNESS, tail=PHASES, batch_size=1)
    bench.step()
    return bench


@pytest.mark.parametrize(
    "tail", ["", '[melts]\nper_batch = 1\n[[process]]\nname = "hours"\nlevels = [1, 2]']
)
def test_the_points_settle_the_ordered_sample_and_take_no_place_in_the_budget(make, tail):
    lab = make(objectives=HARDNESS, tail=f"[stopping]\nmax_samples = 2\n{tail}", batch_size=1)
    lab.step()
    lab.drop(csv_of(wafer()))
    status, samples = lab.status(), lab.samples()
    assert points(lab) == expected(wafer())
    assert (samples[WAFER]["status"], samples[WAFER]["hardness"]) == ("measured", "")
    assert (status["measured"], status["pending"], len(lab.sheet(2))) == (16, 1, 1)
    (best,) = status["best"]
    assert (best["alloy"].partition(",")[0], best["batch"]) == ("Al29Co33Ni38", 1)
    assert "x_mm = 30, y_mm = 30" in lab.campaign.explain(best["sample_id"])["why"]
    assert [step["batch"] for step in status["hypervolume"]] == [1]
    assert lab.campaign.verify()["replayed"] == 2


def test_spots_on_a_button_stay_one_alloy(lab):
    rows = wafer()[:5]
    for row, al in zip(rows, (20, 21, 45, 19, 20), strict=True):
        row |= dict(zip(ANALYSIS, (al, 30, 70 - al), strict=True))
    load(lab, rows)
    (sample,) = lab.samples().values()
    assert float(sample["hardness"]) == pytest.approx(309.2)


@pytest.mark.parametrize("without", [(), ("x_mm", "y_mm"), ("x_mm", "y_mm", "point")])
def test_a_file_may_grow_and_be_read_again(lab, without):
    rows = wafer(without=without)
    for size in (1, 2, 9, 16):
        load(lab, rows[:size])
    assert "no new value" in load(lab, rows[::-1])
    assert points(lab) == expected(rows)
    assert lab.samples()[WAFER]["hardness"] == ""
    lab.campaign.verify()


def test_points_may_come_one_file_each_and_keep_their_corrections(lab):
    load(lab, wafer()[:1])
    lab.campaign.correct(WAFER, {"hardness": 333}, reason="a typing error")
    for row in wafer()[1:6]:
        load(lab, [row], f"{row['point']}.csv")
    load(lab, wafer()[:7])
    assert points(lab) == [(11, 21, 333), *expected(wafer()[1:7])]


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("lacking", [("point",), ("x_mm", "y_mm")])
def test_the_maps_of_composition_and_hardness_may_come_in_either_order(lab, order, lacking):
    analyses, values = wafer(without=("hardness", "phase")), wafer(without=ANALYSIS + lacking)
    for name, rows in [("eds.csv", analyses), ("indents.csv", values[::-1])][::order]:
        load(lab, rows, name)
    assert points(lab) == expected(wafer())
    assert [row["phase"] for row in lab.samples().values()] == ["", *["FCC"] * 16]
    assert lab.status()["pending"] == 0
    with pytest.raises(Refusal, match="would have no measured composition"):
        lab.campaign.withdraw_file("eds.csv", reason="the wrong wafer")
    lab.campaign.withdraw_file("indents.csv", reason="the wrong wafer")
    assert lab.status()["pending"] == 1


def indents(miss, scale=1, unit="mm"):
    """The wafer's hardness from another instrument, whose stage is off by `miss` mm."""
    return [
        {"sample_id": WAFER, "hardness": row["hardness"]}
        | {f"x_{unit}": scale * (row["x_mm"] + miss), f"y_{unit}": scale * (row["y_mm"] - miss)}
        for row in wafer()
    ]


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("values", [indents(0, 1000, "um"), indents(0.02), indents(0.1, 1e3, "um")])
def test_another_stage_finds_the_points_and_the_export_reads_back(lab, make, values, order):
    files = [(wafer(without=["hardness", "point"]), "eds.csv"), (values, "indents.csv")]
    for rows, name in files[::order]:
        load(lab, rows, name)
    assert points(lab) == expected(wafer())
    assert "no new value" in load(lab, values[::-1], "again.csv")
    exported, fresh = lab.campaign.export(), make(objectives=HARDNESS, tail=PHASES, name="new")
    assert "no new value" in lab.load(exported)
    fresh.load(exported)
    assert points(fresh) == expected(wafer())


def test_indents_around_a_point_are_its_replicates(lab):
    load(lab, wafer(without=["hardness"]))
    load(lab, [*indents(0.05), *(row | {"hardness": 100} for row in indents(-0.05))], "indents.csv")
    assert points(lab) == [(al, co, (x + 100) / 2) for al, co, x in expected(wafer())]


@pytest.mark.parametrize(("spacing", "miss"), [(10, 0.3), (1, 0.06)])
def test_a_value_that_is_too_far_from_its_point_is_refused(lab, spacing, miss):
    shrunk = [row | {x: row[x] * spacing / 10 for x in ("x_mm", "y_mm")} for row in wafer()]
    load(lab, shrunk)
    with pytest.raises(Refusal, match="no composition was measured"):
        load(lab, [{"sample_id": WAFER, "x_mm": miss, "y_mm": 0, "hardness": 300}], "more.csv")


def test_a_position_may_be_stated_in_two_units(lab):
    in_microns = [{"x_um": 1000 * row["x_mm"]} | row for row in wafer(without=["hardness"])]
    load(lab, in_microns)
    load(lab, indents(0), "indents.csv")
    assert points(lab) == expected(wafer())


def test_a_wafer_column_names_the_library_in_its_second_file_too(make):
    lab = make(objectives=HARDNESS)
    load(lab, [{"wafer": "W1"} | row for row in wafer(without=["sample_id", "hardness"])])
    values = wafer(without=["sample_id", *ANALYSIS])
    with pytest.raises(Refusal, match='"W2" is not a sample'):
        load(lab, [{"wafer": "W2"} | row for row in values], "other.csv")
    load(lab, [{"wafer": "W1"} | row for row in values], "indents.csv")
    assert points(lab) == expected(wafer())


def test_a_map_under_bare_element_headers_is_told_how_to_name_them(lab):
    rows = wafer(without=["hardness", "phase"])
    with pytest.raises(Refusal, match="such as measured_Ni"):
        load(lab, [{title.removeprefix("EDS "): x for title, x in row.items()} for row in rows])


def test_rows_at_one_position_are_replicates(lab):
    load(lab, [*wafer(), wafer()[0] | {"point": 17, "hardness": 310}])
    assert points(lab) == [(11, 21, 305), *expected(wafer()[1:])]


def test_a_spot_number_that_starts_anew_for_each_alloy_is_no_position(lab):
    rows = wafer(without=("point", "x_mm", "y_mm"))
    load(lab, [row | {"spot": spot} for row in rows for spot in (1, 2)])
    assert points(lab) == expected(rows)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"hardness": 400}, "does not say at which point"),
        ({"x_mm": 5, "y_mm": 5, "hardness": 400}, "no composition was measured at x_mm = 5"),
        ({"x_mm": 10, "hardness": 400}, "it could be LF-001-01-P005"),
        ({"point": 3, "hardness": 400}, "LF-001-01-P003 already has 302"),
    ],
)
def test_a_value_that_fits_no_single_point_is_refused(lab, row, cause):
    load(lab, wafer())
    with pytest.raises(Refusal, match=cause):
        load(lab, [{"sample_id": WAFER} | row], "more.csv")
    assert points(lab) == expected(wafer())


def test_a_mean_that_was_given_first_must_be_superseded(lab):
    load(lab, [{"sample_id": WAFER, "hardness": 360}], "sheet.csv")
    with pytest.raises(Refusal, match="belongs to none of its points"):
        load(lab, wafer())
    load(lab, wafer(), supersede=True)
    assert (points(lab), lab.samples()[WAFER]["hardness"]) == (expected(wafer()), "")


@pytest.mark.parametrize("without", [(), ("x_mm", "y_mm", "point")])
def test_a_corrected_analysis_replaces_the_alloy_of_its_point(lab, without):
    rows = wafer(without=without)
    load(lab, rows)
    rows[-1] |= {"EDS Al": 31, "EDS Ni": 36}
    with pytest.raises(Refusal, match="--supersede"):
        load(lab, rows)
    load(lab, rows, supersede=True)
    assert points(lab) == expected(rows)
    assert lab.status()["best"][0]["alloy"] == "Al31Co33Ni36"


def test_withdrawing_the_file_makes_the_sample_awaited_again(lab):
    load(lab, wafer())
    lab.campaign.withdraw_file("wafer.csv", reason="the wrong wafer")
    status = lab.status()
    assert (points(lab), status["pending"], status["best"]) == ([], 1, [])
    other = [row | {"EDS Al": row["EDS Co"], "EDS Co": row["EDS Al"]} for row in wafer()]
    load(lab, other, supersede=True)
    assert points(lab) == expected(other)


def test_a_point_is_corrected_and_remade_but_the_library_takes_no_value(lab):
    load(lab, wafer())
    with pytest.raises(Refusal, match="Name a point"):
        lab.campaign.correct(WAFER, {"hardness": 500}, reason="test")
    lab.campaign.correct(f"{WAFER}-P002", {"hardness": 500}, reason="test")
    remake = lab.campaign.remake(f"{WAFER}-P002", reason="to confirm it").sample_id
    assert [(one["sample_id"], one["alloy"]) for one in lab.status()["awaited"]] == [
        (remake, "Al11Co25Ni64")
    ]


def test_points_outside_the_bounds_are_not_recommended(make):
    space = 'elements = ["Al", "Co", "Ni"]\nstep = 5\nbounds = { Al = [0, 25] }'
    lab = make(objectives=HARDNESS, space=space)
    load(lab, wafer("W1"))
    assert lab.status()["best"][0]["alloy"] == "Al23Co33Ni44"


@pytest.mark.parametrize("header", ["sample_id", "wafer"])
def test_earlier_libraries_are_imported_under_their_own_names(make, header):
    lab = make(objectives=HARDNESS)
    rows = [{header: name} | row for name in ("W1", "W2") for row in wafer(without=["sample_id"])]
    assert "32 points added to the libraries" in load(lab, rows)
    assert "no new value" in load(lab, rows[::-1])
    assert [row["lab_id"] for row in lab.samples().values() if row["lab_id"]] == ["W1", "W2"]


def test_an_export_reads_back_as_the_same_library(lab, make):
    load(lab, [*wafer(), wafer()[0] | {"hardness": 310}])
    exported, fresh = lab.campaign.export(), make(objectives=HARDNESS, tail=PHASES, name="new")
    assert "no new value" in lab.load(exported)
    fresh.load(exported)
    assert points(fresh) == points(lab)
    assert len(fresh.samples()) == 17


def test_a_file_that_an_earlier_release_averaged_stays_so_until_it_is_superseded(lab, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(point_matching.PointMatcher, "split", lambda *_: None)
        load(lab, wafer())
    assert "no new value" in load(lab, wafer())
    assert [row["hardness"] for row in lab.samples().values()] == ["361.5"]
    load(lab, wafer(), supersede=True)
    assert points(lab) == expected(wafer())
    assert [row["phase"] for row in lab.samples().values()] == ["", *["FCC"] * 16]
    lab.campaign.verify()


def test_an_instrument_is_asked_until_it_has_finished_its_library(lab):
    workspace, stages = lab.campaign._workspace, []
    for size in (9, 9, 16):
        last = workspace.ledger().records[WAFER].moves[-1]
        record_outcomes(workspace, [(Outcome(WAFER, wafer()[:size], provisional=size < 16), last)])
        stages.append(workspace.ledger().records[WAFER].stage)
    assert stages == ["sent", "sent", "returned"]
    assert lab.kinds().count("results_recorded") == 2
    assert [point.melt for point in workspace.ledger().records[WAFER].points] == [WAFER] * 16
    assert points(lab) == expected(wafer())


def test_a_workbook_may_have_the_values_and_the_analyses_on_two_sheets(lab):
    book = openpyxl.Workbook()
    for title, without in (("indents", ANALYSIS), ("EDS", ("hardness", "phase"))):
        sheet, rows = book.create_sheet(title), wafer(without=without)
        for cells in (rows[0], *(row.values() for row in rows)):
            sheet.append(list(cells))
    book.save(path := lab.folder / "wafer.xlsx")
    lab.campaign.import_file(path)
    assert "no new value" in lab.campaign.import_file(path)
    assert points(lab) == expected(wafer())
    lab.campaign.verify()


def test_a_library_may_be_told(lab):
    lab.campaign.tell(wafer())
    assert points(lab) == expected(wafer())


def test_explain_says_where_the_results_of_a_library_are(lab):
    load(lab, wafer())
    (remark,) = lab.campaign.explain(WAFER)["remarks"]
    assert f"16 points, {WAFER}-P001 to {WAFER}-P016" in remark
    assert lab.campaign.explain(f"{WAFER}-P002")["method"] == "library point"


def test_one_wafer_shows_the_effects_but_gives_no_score_for_a_new_melt(lab):
    load(lab, wafer())
    found = lab.campaign.insights()
    hardness = found["properties"]["hardness"]
    assert hardness["r2"] is None
    assert "Within a library: predicted well" in hardness["verdict"]
    assert hardness["effects"]["Al"] > 0
    assert "x_mm = 30, y_mm = 30" in found["answers"]["take"].splitlines()[0]


def test_an_annealed_library_gets_no_curves_and_a_lone_curve_names_its_temperature(make):
    process = '[[process]]\nname = "{}"\nlevels = {}\n'.format
    tail = f"[melts]\nper_batch = 1\n{process('hours', [1, 2, 4])}{process('oven', [400, 600])}"
    lab = make(objectives=HARDNESS, tail=tail, batch_size=1)
    lab.step()
    for hours in (1, 2):
        load(lab, [row | {"hours": hours, "oven": 400} for row in wafer()], f"{hours}.csv")
    heat = {"heat": "H1", "Al": 20, "Co": 20, "Ni": 60, "oven": 600}
    load(lab, [heat | {"hours": x, "hardness": 350 + x} for x in (1, 2, 4)], "heat.csv")
    (melt,) = lab.campaign.insights()["properties"]["hardness"]["melt_curves"]
    assert (melt["melt_id"], melt["lines"][0]["treatment"]) == ("H1", {"oven": 600})


def test_wafers_that_differ_only_by_an_offset_show_no_effect(make):
    lab, rng = make(objectives=HARDNESS), np.random.default_rng(0)
    for name, level, shift in ("W1", 300, 0), ("W2", 600, 25):
        rows = [
            row
            | {"EDS Co": row["EDS Co"] + shift, "EDS Ni": row["EDS Ni"] - shift}
            | {"hardness": round(rng.normal(level, 10))}
            for row in wafer(name)
        ]
        load(lab, rows, f"{name}.csv")
    hardness = lab.campaign.insights()["properties"]["hardness"]
    assert "Within a library: its model is no better than the mean" in hardness["verdict"]
    assert not hardness["effects"]


def test_a_segregated_button_that_was_taken_for_a_library_can_be_given_again(lab):
    rows = wafer(without=["point", "x_mm", "y_mm"])[::5]
    load(lab, rows)
    lab.campaign.withdraw_file("wafer.csv", reason="these are dendrites")
    analyses = [row | {"hardness": ""} for row in rows]
    load(lab, analyses + [row | dict.fromkeys(ANALYSIS, "") for row in rows], "button.csv")
    assert points(lab) == []
    assert float(lab.samples()[WAFER]["hardness"]) == 361.5


def test_the_report_maps_each_property_the_phase_and_each_element(lab):
    load(lab, wafer())
    section = lab.campaign.report().read_text().partition('id="libraries"')[2].partition("<h2")[0]
    titles = re.findall(r"<h3>(.*?) <button", section)
    assert titles == ["hardness", "Phase", "Al (at%)", "Co (at%)", "Ni (at%)"]
    shown = json.loads(re.findall(r'json">(.*?)</script>', section)[0])["data"][-1]
    assert [*zip(shown["x"], shown["y"], shown["marker"]["color"], strict=True)] == [
        (row["x_mm"], row["y_mm"], row["hardness"]) for row in wafer()
    ]


def test_a_row_that_was_cut_off_leaves_no_point_behind(lab):
    rows = [{k: x for k, x in row.items() if k != "y_mm"} | row for row in wafer()]
    whole = csv_of(rows)
    lab.load(whole[: -len("0\n")])
    lab.load(whole)
    assert points(lab) == expected(rows)


def test_a_test_that_is_ordered_for_a_library_is_answered_by_its_points(make):
    tests = '[[tests]]\nname = "weighing"\nmeasures = ["density"]\nper_batch = 1'
    lab = make(tail=tests, batch_size=1)
    lab.step()
    load(lab, wafer())
    lab.campaign.order("weighing", [WAFER, f"{WAFER}-P002"], reason="test")
    assert len(lab.status()["to_test"]) == 2
    load(lab, [{"sample_id": WAFER, "x_mm": 0, "y_mm": 10, "density": 7.5}], "density.csv")
    assert lab.status()["to_test"] == []
    assert lab.samples()[f"{WAFER}-P002"]["density"] == "7.5"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"x_mm": ""}, 'row 2: "x_mm" is blank'),
        ({"x_mm": "#REF!"}, 'row 2: "x_mm" is #REF!'),
        ({"x_mm": 30}, "row 2: 2 rows are at .* differ by more than analysis scatter"),
    ],
)
def test_a_position_that_is_broken_or_taken_is_refused(lab, change, cause):
    with pytest.raises(Refusal, match=cause):
        load(lab, [wafer()[0] | change, *wafer()[1:]])
    assert list(lab.samples()) == [WAFER]
