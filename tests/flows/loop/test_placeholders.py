"""Numbers that stand for no result, and properties that span decades."""

import pytest
from lab_bench import csv_of

RATE = '[[objectives]]\nname = "corrosion_rate"\ngoal = "minimize"\nunit = "mm/y"\n'
GOAL = "[stopping]\ngoal = { corrosion_rate = 0.0001 }\n"


def rate(aluminium):
    return 10 ** (0.5 - aluminium / 15)


def table(*first):
    rows = [
        {"Al": al, "Co": co, "Ni": 100 - al - co} for al in range(5, 50, 7) for co in (10, 27, 41)
    ]
    values = [*first, *(rate(row["Al"]) * (1 + row["Co"] / 200) for row in rows[len(first) :])]
    return csv_of([row | {"corrosion_rate": x} for row, x in zip(rows, values, strict=True)])


def test_minus_999_is_not_measured(make):
    bench = make(tail=GOAL, objectives=RATE)
    bench.load(table(-999, "-9999.0"))
    assert not bench.step().finished and bench.status()["best"][0]["values"]["corrosion_rate"] > 0


def test_minus_999_is_a_value_of_a_property_with_a_sign(make):
    bench = make(objectives='[[objectives]]\nname = "magnetostriction"\ngoal = "minimize"\n')
    bench.load("formula,magnetostriction\nCoNi,-999\n")
    assert bench.status()["best"][0]["values"] == {"magnetostriction": -999}


def test_minus_999_is_a_value_among_other_negative_ones(make):
    bench = make(objectives='[[objectives]]\nname = "stress"\ngoal = "minimize"\n')
    bench.load("formula,stress\nCoNi,-999\nCo2Ni,-870\n")
    assert bench.status()["best"][0]["values"] == {"stress": -999}


def test_a_lone_zero_is_doubted_and_reaches_no_goal(make):
    bench = make(tail=GOAL, objectives=RATE)
    bench.load(table(0))
    assert not bench.step().finished
    assert any("corrosion_rate = 0 is far" in flag for flag in bench.status()["flags"])
    assert "Remake it" in bench.campaign.insights()["answers"]["take"]


def test_a_rate_that_spans_decades_is_predicted_at_its_low_end(make):
    bench = make(objectives=RATE)
    bench.load(table())
    (said,) = (
        one["predictions"]["corrosion_rate"] for one in bench.campaign.predict("Al50Co20Ni30")
    )
    assert said["value"] == pytest.approx(1.1 * rate(50), rel=0.25) and said["low"] > 0


def test_a_sheet_gives_its_units_and_is_read_back(make):
    bench = make(tail='[[process]]\nname = "ageing"\nunit = "h"\nlevels = [1, 4]', objectives=RATE)
    bench.step()
    assert bench.sheet(1)[0]["column_units"] == "ageing in h, corrosion_rate in mm/y"
    assert not bench.answer(1, lambda row: {"corrosion_rate": 0.2}).refused
    assert bench.status()["measured"] == 4 and "column_units" not in bench.campaign.export()


def test_a_best_alloy_beyond_the_bounds_is_flagged(make):
    bench = make(space='elements = ["Al", "Co", "Ni"]\nbounds = { Al = [0, 20] }', objectives=RATE)
    bench.load(table())
    assert any("47 at% Al is outside bounds.Al" in flag for flag in bench.status()["flags"])
