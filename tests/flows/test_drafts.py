"""A spec drafted from a lab's table takes that table in, and proposes what that lab could make."""

import os
import subprocess
import tomllib

import pytest
from invented_tables import STYLES
from lab_bench import COMMAND, cli, rows_of
from reference_data import FAMILIES

from alloyloop import Campaign, Refusal

STEELS = "C,Si,Mn,Cr,HV\n0.32,0.25,0.7,0.1,228\n0.41,0.22,0.81,1.05,301\n0.53,0.28,0.66,0.12,270\n"
WT = {"unit": "wt%"}
IRON = {"unit": "wt%", "balance": "Fe"}


@pytest.fixture
def draft(tmp_path):
    """Drafts from a table, imports it, and gives the campaign and its settings."""

    def made(content, maximize="HV", skip=False, **options):
        (table := tmp_path / "table.csv").write_text(content, encoding="utf-8")
        campaign = Campaign.create(tmp_path / "lab", maximize=maximize, from_file=table, **options)
        campaign.import_file(table, skip_bad_rows=skip)
        return campaign, tomllib.loads((tmp_path / "lab/campaign.toml").read_text("utf-8"))

    return made


@pytest.fixture
def styled(draft):
    def made(name):
        style = STYLES[name]
        return draft(style.text(), style.objective, bool(style.bad_rows), **style.options)

    return made


def next_batch(campaign):
    assert not campaign.step().refused
    return rows_of(campaign.export(table="sheet"))


def proposed(spec):
    return {name for name, (_, high) in spec["space"]["bounds"].items() if high}


@pytest.mark.parametrize(
    ("content", "maximize", "expected"),
    [
        ("formula,Elongation\nCoNi,25%\n", [], {"elongation": "25"}),
        ("Al,Ni,Y\n48,52,300\n", ["Y"], {"Al": "48", "y": "300"}),
        ("id,EDS Al,EDS Ni,HV\na,49.5,49.5,400\n", [], {"measured_Al": "50", "hv": "400"}),
        ("Al,Ni,HV,SD\n50,50,400,12\nMeasured by Ada\n", [], {"hv": "400", "hv_sd": "12"}),
        ('formula,HV,"SD, UTS",UTS\nCoNi,400,12,800\n', [], {"hv": "400", "hv_sd": None}),
        ("Alloy,Nominal,HV\nA1,Co3Ni,400\n", [], {"Co": "75", "lab_id": "A1"}),
        ("Fe,Ni,TC,H,HV\n64,36,510,4,140\n", "HV", {"Ni": "36", "TC": "510", "H": "4"}),
        ("Ni,Ti,Status,HV\n50,50,as-cast,300\n", "HV", {"Status": "as-cast", "hv": "300"}),
        ("Co.1,Ni.1,Co,Ni,HV\n49,51,50,50,300\n", "HV", {"Co": "50", "Co.1": "49"}),
    ],
)
def test_the_draft_reads_its_own_table(draft, content, maximize, expected):
    (row,) = rows_of(draft(content, maximize)[0].export())
    assert {name: row.get(name) for name in expected} == expected


@pytest.mark.parametrize(
    ("content", "options", "flag"),
    [
        (STEELS, {}, "--balance Fe, and give --unit"),
        (STEELS, WT, r"--balance Fe\.$"),
        (STEELS, {"balance": "Fe"}, "--unit wt%"),
        ("Cu,Ni,Si,HV\n95,4,1,180\n", {}, "Cu alloys are mostly in wt%. Give --unit"),
        ("Fe,Cr,HV\nbal,12,200\n", {}, "--unit wt%"),
        ("Name,HV\nTi-5Al-3V,340\n", {}, "--unit wt%"),
        (
            "Fe,C,Cr,HV\n97,0.2,0.5,200\n96,0.3,1.5,250\n",
            WT,
            '--balance Fe and name "Fe" with --ignore',
        ),
        ("Grade,Cr,HV\ng0,12,200\ng1,13,210\n", {}, "--balance Fe"),
        ("Ti,Al,Nb+Ta,HV\n94,5.5,0.5,300\n", WT, r'name "Nb\+Ta" with --ignore'),
        ("C,Mn,B,HV\n0.2,1.1,18,300\n0.3,1.2,25,320\n", IRON, r"B \(ppm\)"),
        (STEELS, {"unit": "ppm"}, "--unit at%, wt%"),
    ],
)
def test_an_unknown_unit_or_balance_is_asked_for(draft, tmp_path, content, options, flag):
    with pytest.raises(Refusal, match=flag):
        draft(content, **options)
    assert not (tmp_path / "lab").exists()


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("C,Cr,HV\n0.2,0.5,200\n0.3,1.5,250\n", {"unit": "wt.%", "elements": "Fe,C,Cr"}),
        ("C,Cr,HV\n0.2,0.5,200\n0.3,0.4,250\n", IRON),
        ("C,Cr,HV\n0.002,0.005,200\n0.003,0.015,250\n", IRON | {"unit": "mass fraction"}),
        ("C (wt%),Cr (%),HV\n0.2,0.5,200\n0.3,1.5,250\n", {"balance": "Fe"}),
        ("Fe,C,Cr,HV\n97,0.2,0.5,200\n96,0.3,1.5,250\n", IRON | {"ignore": "Fe"}),
        ("C,Cr,HV,Y,SR\n0.2,0.5,200,40,30\n0.3,1.5,250,50,35\n", IRON),
        ("pc_C,pc_Cr,pc_Mo,HV\n0.2,0.5,0,200\n0.3,1.5,0,250\n", IRON),
        ("Name,HV\nFe-0.2C-0.5Cr wt%,200\nFe-0.3C-1.5Cr wt%,250\n", {}),
    ],
)
def test_one_steel_is_drafted_from_many_layouts(draft, content, options):
    campaign, spec = draft(content, **options)
    row = rows_of(campaign.export())[0]
    assert [float(row[f"{name}_wt%"]) for name in ("Fe", "C", "Cr")] == [99.3, 0.2, 0.5]
    assert (spec["space"]["balance"], proposed(spec)) == ("Fe", {"Fe", "C", "Cr"})


def test_steels_stay_within_the_table_without_its_impurities_and_its_outlier(styled):
    campaign, spec = styled("heat_resistant_steels")
    assert proposed(spec) == {"Fe", "C", "Si", "Mn", "Ni", "Cr", "Mo"} and "feasibility" not in spec
    assert [(one["column"], one["fixed"]) for one in spec["process"]] == [("Temperature (°C)", 27)]
    batch = next_batch(campaign)
    assert len(batch) == 8
    for row in batch:
        assert 0.09 <= float(row["C_wt%"]) <= 0.34 and float(row["Cr_wt%"]) <= 1.3
        assert float(row["Fe_wt%"]) > 95.5


def test_a_superalloy_is_aged_below_its_solution_temperature_and_its_sheet_comes_back(styled):
    campaign, _ = styled("superalloys")
    batch = next_batch(campaign)
    assert all(float(row["ageing_t"]) <= float(row["solution_t"]) - 150 for row in batch)
    assert all(float(row["Al_wt%"]) + float(row["Ti_wt%"]) < 9 for row in batch)
    filled = [row | {"life": 200 + n} for n, row in enumerate(batch)]
    assert "8 new values for 8 samples" in campaign.tell(filled)


def test_two_series_of_one_base_metal_are_not_mixed(styled):
    campaign, spec = styled("magnesium_alloys")
    assert spec["process"][0]["fixed"] == "Extruded" and spec["columns"]["ignore"] == ["Sample"]
    assert len(rows_of(campaign.export())) == 118
    assert not any(float(row["Al_wt%"]) * float(row["Gd_wt%"]) for row in next_batch(campaign))


def test_shape_memory_alloys_keep_their_stoichiometry(styled):
    batch = next_batch(styled("shape_memory_alloys")[0])
    assert all(48.99 < float(row["Ti"]) + float(row["Hf"]) < 50.61 for row in batch)


def test_a_skipped_step_is_learnt_from_and_not_proposed(styled):
    campaign, spec = styled("copper_alloys")
    levels = {one["name"]: one["levels"] for one in spec["process"]}
    assert levels == {
        "cold_rolling": [0, 50, 80],
        "aging_temp": [673, 723, 773],
        "time": [0.5, 2, 8],
    }
    assert len(rows_of(campaign.export())) == 56


def test_a_compilation_gives_its_main_family_with_the_phases_that_it_has(styled):
    _, spec = styled("high_entropy_alloys")
    assert proposed(spec) == {"Al", "Co", "Cr", "Fe", "Ni", "Mn", "Cu"}
    assert spec["feasibility"]["phases"] == ["FCC"] and spec["columns"]["formula"] == "Composition"


def test_elements_choose_another_family(draft):
    style = STYLES["metallic_glasses"]
    _, spec = draft(style.text(), style.objective, elements="Zr,Cu,Ni,Al")
    assert proposed(spec) == {"Zr", "Cu", "Ni", "Al"} and spec["space"]["bounds"]["Ni"] == [10, 10]


def test_a_condition_that_hardly_repeats_is_the_goals_and_loses_no_row(styled):
    campaign, spec = styled("creep_tests")
    records = campaign._workspace.ledger().records.values()
    lives = [
        v for r in records for name, same in r.values.items() if "rupture" in name for v in same
    ]
    assert spec["objectives"][0]["where"] and (len(records), len(lives)) == (20, 80)


def test_headers_that_differ_only_in_case_are_kept_apart(draft):
    rows = (
        "Cu,Ni,T_age,t_age,HV\n50,50,400,2,180\n50,50,500,2,250\n50,50,500,8,210\n48,52,400,2,190\n"
    )
    campaign, spec = draft(rows)
    assert [one["levels"] for one in spec["process"]] == [[400, 500], [2, 8]]
    assert sorted(row["hv"] for row in rows_of(campaign.export())) == ["180", "190", "210", "250"]
    batch = [row | {"hv": 200} for row in next_batch(campaign)]
    assert campaign.tell(batch).partition(": ")[2].startswith("8 new values")


def series(header, cells, objective="HV"):
    """Eight alloys, each under every one of the `cells`."""
    rows = (
        f"{20 + n},{80 - n},{cell},{200 + 7 * n + 13 * k}"
        for n in range(8)
        for k, cell in enumerate(cells)
    )
    return "\n".join([f"Co (at%),Ni (at%),{header},{objective}", *rows, ""])


@pytest.mark.parametrize(
    ("header", "cells", "objective", "held"),
    [
        ("Time", [1, 10, 100], "HV", [None]),
        ("Time", [1, 10, 100], "Mass gain", [10]),
        ("Anealing temp (C),Anealing time (h)", ["500,1", "600,2"], "Mass gain", [None, None]),
        ("Temperature (C)", [25, 600, 800], "HV", [25]),
        ("X3", [5, 10, 20], "HV", [10]),
        ("Zustand", ["weich", "hart"], "HV", ["weich"]),
    ],
)
def test_an_unknown_setting_is_an_input_and_never_a_filter(draft, header, cells, objective, held):
    campaign, spec = draft(series(header, cells, objective), objective)
    assert [one.get("fixed") for one in spec["process"]] == held
    assert "where" not in spec["objectives"][0]
    assert len(rows_of(campaign.export())) == 8 * len(cells)


def test_a_position_that_the_objective_follows_is_an_input(draft):
    _, spec = draft(series("Position (mm)", [1.5, 5, 9]))
    assert [one["column"] for one in spec["process"]] == ["Position (mm)"]


def test_the_goals_conditions_are_a_combination_that_was_tested(draft):
    tests = [(980, 180), (980, 200), (980, 250), (980, 280), *[(1090, 140)] * 3]
    rows = (f"{20 + n},{80 - n},{t},{s},{100 + n}" for n, (t, s) in enumerate(tests))
    _, spec = draft("\n".join(["Co (at%),Ni (at%),Temperature,Stress,life", *rows]), "life")
    assert tuple(map(spec["objectives"][0]["where"].get, ("Temperature", "Stress"))) in tests


def test_a_word_that_most_rows_have_for_an_amount_means_none(draft):
    rows = (f"0.{n + 1},{'N' if n else 2},{'N' if n > 1 else 1},{300 + n}" for n in range(12))
    campaign, spec = draft("\n".join(["C,Cr,Mo,HV", *rows]), **IRON)
    assert spec["columns"]["blank"] == ["N"]
    assert [row["Cr_wt%"] for row in rows_of(campaign.export())][:2] == ["2", "0"]


def test_where_names_the_goal_and_the_other_tests_are_recorded_with_their_conditions(draft):
    campaign, spec = draft(series("Test temperature (C)", ["RT", 600, 800]))
    assert spec["objectives"][0]["where"] == {"Test temperature (C)": 25}
    values = rows_of(campaign.export(table="replicates"))
    assert sum("800" in row["conditions"] for row in values) == 8
    assert len([row for row in values if row["property"].startswith("hv")]) == 24
    assert [row["hv"] for row in rows_of(campaign.export())][:2] == ["200", "207"]


def test_an_unknown_result_after_the_objective_is_no_input(draft):
    _, spec = draft(series("HV", [300, 310, 320], "Springback"))
    assert "process" not in spec and spec["columns"]["separate"] == ["Springback"]


@pytest.mark.parametrize(
    ("option", "section", "expected"),
    [
        ("process", "process", [{"name": "x3", "column": "X3", "levels": [5, 10]}]),
        ("ignore", "columns", {"ignore": ["X3"]}),
    ],
)
def test_an_option_settles_a_doubtful_column(draft, option, section, expected):
    assert draft(series("X3", [5, 10]), **{option: "x3"})[1][section] == expected


def test_one_typing_error_costs_one_row_and_not_an_element(draft):
    rows = "Cr,Co,HV\n9.5,5,300\n145,6,310\n11.5,7,320\n12.5,8,330\n"
    campaign, _ = draft(rows, skip=True, unit="wt%", balance="Ni")
    assert [row["Cr_wt%"] for row in rows_of(campaign.export())] == ["9.5", "11.5", "12.5"]


def test_the_base_is_that_of_most_alloys(draft):
    rows = "Cr,Fe,Sn,Zr,HV\n17,83,,,200\n18,82,,,210\n19,81,,,220\n20,,,,230\n,,1.5,bal,180\n"
    campaign, spec = draft(rows, unit="wt%")
    assert spec["space"]["balance"] == "Fe"
    assert [row["Fe_wt%"] for row in rows_of(campaign.export())][-2:] == ["80", "0"]


def test_init_says_how_it_read_each_column_and_names_the_options(tmp_path):
    (table := tmp_path / "t.csv").write_text(series("X3", [5, 10]) + "50,40,5,300\n")
    done = cli("init", tmp_path / "lab", "--from", table, "--maximize", "HV")
    assert "it varies like a setting" in done.stdout and "--process X3" in done.stdout
    assert "17 in the table; 16 to record; 16 for hv" in done.stdout
    assert "adds up to 90" in done.stdout and "--skip-bad-rows" in done.stderr


@pytest.mark.skipif(os.name == "nt", reason="needs a pseudo-terminal")
def test_at_a_terminal_init_asks_about_a_doubtful_column(tmp_path):
    (table := tmp_path / "t.csv").write_text(series("X3", [5, 10]))
    keyboard, terminal = os.openpty()
    os.write(keyboard, b"c\n")
    words = [*COMMAND, "init", tmp_path / "lab", "--from", table, "--maximize", "HV"]
    subprocess.run(words, stdin=terminal, stderr=terminal, stdout=subprocess.DEVNULL, timeout=120)
    assert b"X3 (now: process variable" in os.read(keyboard, 10_000)
    os.close(keyboard), os.close(terminal)
    spec = tomllib.loads((tmp_path / "lab/campaign.toml").read_text())
    assert spec["objectives"][0]["where"] == {"X3": 10}


@pytest.mark.parametrize("name", FAMILIES)
def test_nine_rows_in_ten_of_a_published_table_can_be_taken(data, tmp_path, name):
    reports = []
    table = data / "families" / name
    Campaign.create(tmp_path / "lab", from_file=table, review=reports.append, **FAMILIES[name])
    (report,) = reports
    assert report["recorded"] >= 9 * report["unreadable"] and report["recorded"] > 100


def test_a_plain_spec_takes_a_unit_and_a_balance(tmp_path):
    Campaign.create(tmp_path, "Cr,C", "HV", unit="mass fraction", balance="fe")
    spec = tomllib.loads((tmp_path / "campaign.toml").read_text())
    assert spec["space"].pop("bounds").keys() == spec["space"].pop("step").keys() == {"Cr", "C"}
    assert spec["space"] == {"elements": ["Fe", "Cr", "C"], "unit": "wt%", "balance": "Fe"}
    assert spec["columns"] == {"unit": "mass fraction"}
