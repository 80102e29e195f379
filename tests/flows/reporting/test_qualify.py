"""`qualify`, and the search under `scatter`, on a plant whose truth is a plane."""

import numpy as np
import pytest
from lab_bench import csv_of
from scipy.stats import norm

from alloyloop import Refusal, data_sheet_tables
from alloyloop.domain.record.ranking import Cause

SPACE = """
elements = ["Al", "Mg", "Cu"]
unit = "wt%"
balance = "Al"
family = "none"
step = { Mg = 0.05, Cu = 0.05 }
bounds = { Mg = [0.4, 1.6], Cu = [0.1, 0.7] }
prices = { Al = 2, Mg = 30, Cu = 40 }
"""
SCATTER = "scatter = { Mg = 0.05, Cu = 0.02 }"
COST = '[[objectives]]\nname = "cost"\ngoal = "minimize"\ncomputed = "cost"\n'
LIMIT = '[[limits]]\nname = "strength"\nunit = "MPa"\nestimate = "none"\nmin = 300\n'
TEST_SCATTER = 4.0
HEAT_SCATTER = np.sqrt((150 * 0.05) ** 2 + (50 * 0.02) ** 2 + TEST_SCATTER**2)


def strength(mg, cu):
    return 130 + 150 * mg + 50 * cu


def true_pass_rate(amounts, least=300):
    return norm.sf(least, strength(amounts["Mg"], amounts["Cu"]), HEAT_SCATTER)


def heats(count=40, law=strength):
    rng = np.random.default_rng(0)
    amounts = rng.uniform([0.4, 0.1], [1.6, 0.7], (count, 2)).round(3)
    values = law(*amounts.T) + TEST_SCATTER * rng.standard_normal(count)
    return [
        {"id": f"H{n}", "Mg": mg, "Cu": cu, "strength": round(value, 1)}
        for n, ((mg, cu), value) in enumerate(zip(amounts, values, strict=True))
    ]


@pytest.fixture
def plant(make):
    def build(scatter=SCATTER, tail=LIMIT, rows=None, objectives=COST, **options):
        bench = make(space=SPACE + scatter, objectives=objectives, tail=tail, **options)
        if rows != []:
            bench.load(csv_of(rows or heats()))
        return bench

    return build


def test_the_aim_its_pass_rate_and_its_window_agree_with_the_truth(plant):
    bench = plant()
    events, found = bench.kinds(), bench.campaign.qualify(output=bench.folder / "sheet.html")
    assert found["supported"] and bench.kinds() == events
    assert found["pass_rate"] == pytest.approx(true_pass_rate(found["aim"]), abs=0.03)
    assert found["pass_rate"] < found["pass_rate_by_scatter"]
    # Magnesium is the cheaper way to strength, and 1.2 wt% is the least that truly passes.
    assert found["aim"]["Mg"] in (1.2, 1.25) and found["aim"]["Cu"] <= 0.2
    sizes = found["properties"]["strength"]["deviations"]
    assert sizes["melting"] == pytest.approx(7.6, rel=0.1)
    assert sizes["test"] == pytest.approx(TEST_SCATTER, rel=0.3)
    low, high = np.array([found["window"][name] for name in ("Mg", "Cu")]).T
    assert low[0] <= found["aim"]["Mg"] - 0.1 and high[0] > 1.5
    inside = np.random.default_rng(0).uniform(low, high, (4000, 2))
    assert norm.sf(300, strength(*inside.T), TEST_SCATTER).mean() >= 0.95
    aim, corner = found["confirmations"][0], found["confirmations"][-1]
    assert aim["composition"] == found["aim"] and corner["why"] == "the worst corner for strength"
    assert corner["composition"]["Mg"] == pytest.approx(low[0])
    assert "at least 300" in (bench.folder / "sheet.html").read_text()
    assert bench.campaign.qualify(pass_rate=0.6)["aim"]["Mg"] < found["aim"]["Mg"]


def test_a_sample_that_only_just_passed_is_neither_qualified_nor_recommended(plant):
    lucky = {"id": "<b>lucky", "Mg": 1.1, "Cu": 0.1, "strength": 303}
    bench = plant(rows=[*heats(), lucky])
    found = bench.campaign.qualify("<b>lucky", output=bench.folder / "sheet.html")
    assert not found["supported"] and found["window"] == {}
    assert found["pass_rate"] == pytest.approx(true_pass_rate(lucky), abs=0.12)
    low, high = found["pass_rate_interval"]
    assert low < found["pass_rate"] < high < 0.95
    assert "<b>" not in (bench.folder / "sheet.html").read_text()
    insights = bench.campaign.insights()
    taken = bench.samples()[insights["take"]]
    assert true_pass_rate({name: float(taken[f"{name}_wt%"]) for name in ("Mg", "Cu")}) > 0.9
    assert "of its heats are expected" in insights["left_out"][0]["remark"]
    assert str(Cause.SCATTER) in bench.campaign.report().read_text()
    bench.edit(SCATTER, "")
    assert "If it is melted again, only" in bench.campaign.insights()["answers"]["take"]


def test_with_scatter_the_search_keeps_clear_of_a_limit(plant):
    bench = plant()
    bench.step()
    rates = [
        true_pass_rate({n: float(row[f"{n}_wt%"]) for n in ("Mg", "Cu")}) for row in bench.sheet()
    ]
    assert np.median(rates) > 0.9
    assert bench.campaign.verify(strict=True)["replayed"] == 1


def test_with_scatter_a_plateau_is_preferred_to_a_higher_spike(plant):
    def law(mg, cu):
        return (
            200
            + 110 * np.exp(-(((mg - 0.7) / 0.12) ** 2))
            + 100 * np.exp(-(((mg - 1.35) / 0.35) ** 2))
        )

    rows = [
        {"Mg": mg, "Cu": 0.3, "strength": round(law(mg, 0.3), 1)}
        for mg in np.arange(0.4, 1.61, 0.04).round(2)
    ]
    goal = '[[objectives]]\nname = "strength"\ngoal = "maximize"\nestimate = "none"\n'
    bench = plant(tail="", rows=rows, objectives=goal)

    def taken():
        return float(bench.samples()[bench.campaign.insights()["take"]]["Mg_wt%"])

    assert taken() == pytest.approx(1.35, abs=0.1)
    bench.edit(SCATTER, "")
    assert taken() == pytest.approx(0.7, abs=0.03)


def test_without_a_stated_scatter_the_analyses_give_it(plant):
    bench, rng = plant(scatter="", rows=[], batch_size=30), np.random.default_rng(1)
    bench.step()
    assert "must first be measured" in bench.campaign.qualify()["verdict"]
    results = []
    for row in bench.sheet():
        mg, cu = (
            float(row["Mg_wt%"]) * rng.normal(1, 0.05),
            float(row["Cu_wt%"]) + rng.normal(0, 0.01),
        )
        analysis = {"Al": 100 - mg - cu, "Mg": mg, "Cu": cu}
        results.append(
            {"sample_id": row["sample_id"], "strength": rng.normal(strength(mg, cu), TEST_SCATTER)}
            | {f"measured_{name}_wt%": round(x, 3) for name, x in analysis.items()}
        )
    bench.load(csv_of(results))
    found = bench.campaign.qualify()
    assert found["scatter"] == pytest.approx(
        {"Mg": 0.05 * found["aim"]["Mg"], "Cu": 0.01}, rel=0.35
    )
    assert any("from the analyses of 30 heats" in line for line in found["evidence"])


def test_a_limit_out_of_reach_is_named_with_what_to_make_next(plant):
    found = plant(tail=LIMIT.replace("300", "420")).campaign.qualify()
    assert not found["supported"] and found["pass_rate"] < 0.5
    assert "fail do so on strength" in found["verdict"] and "relax" in found["verdict"]
    assert {one["why"] for one in found["confirmations"]} == {"the search for a better aim"}


def test_a_computed_limit_is_judged_on_each_heat(plant):
    ratio = '[[limits]]\nname = "sum"\ncomputed = "Mg + Cu"\nmax = 1.5\n'
    found = plant(
        tail=LIMIT + ratio,
        rows=[*heats(), heats()[0] | {"id": "A", "Mg": 1.3, "Cu": 0.15, "strength": 333}],
    )
    chances = found.campaign.qualify("A")["chances"]
    assert chances["sum"] == pytest.approx(norm.cdf(0.05 / np.hypot(0.05, 0.02)), abs=0.01)


def test_a_nearby_sample_that_is_past_a_computed_limit_has_failed(plant):
    total = '[[limits]]\nname = "sum"\ncomputed = "Mg + Cu"\nmax = 1.5\n'
    rows = [
        {"id": name, "Mg": mg, "Cu": 0.15, "strength": strength(mg, 0.15)}
        for name, mg in (("within", 1.34), ("on", 1.35), ("past", 1.36))
    ]
    found = plant(tail=LIMIT + total, rows=[*heats(12), *rows]).campaign.qualify("on")
    verdicts = {one["sample_id"]: one["passed"] for one in found["nearby"]}
    assert [verdicts[row["id"]] for row in rows] == [True, True, False]


def test_five_results_support_no_aim_and_no_confirmation_heats(plant):
    found = plant(rows=heats(5)).campaign.qualify()
    assert "at least 6 samples" in found["verdict"] and not found["aim"]
    assert not found["confirmations"]


def test_without_a_window_no_heat_is_spent_on_a_corner(plant):
    near = {"id": "near", "Mg": 1.2, "Cu": 0.1, "strength": 315}
    found = plant(rows=[*heats(8), near]).campaign.qualify("near")
    assert not found["supported"]
    reasons = [one["why"] for one in found["confirmations"]]
    assert reasons == ["the aim", *["the search for a better aim"] * 3]


def test_without_a_balance_the_window_holds_its_corners_and_its_heats_pass(make):
    def law(al, co):
        return 200 + 4 * al + co

    rng = np.random.default_rng(0)
    rows = [
        {"Al": al, "Co": co, "Ni": 100 - al - co, "strength": law(al, co) + rng.normal(0, 2)}
        | {"phase": "FCC"}
        for al, co in rng.integers([10, 25], [36, 46], (30, 2)).tolist()
    ]
    space = """elements = ["Al", "Co", "Ni"]
family = "none"
step = 1
bounds = { Al = [10, 35], Co = [25, 45] }
scatter = { Al = 0.5 }"""
    bench = make(space=space, objectives="", tail=LIMIT + '[feasibility]\nphases = ["FCC"]')
    bench.load(csv_of(rows))
    found = bench.campaign.qualify()
    window, aim = found["window"], found["aim"]
    assert found["balance"] == max(aim, key=aim.get) and len(found["confirmations"]) > 1
    for heat in found["confirmations"]:
        assert all(window[n][0] <= x <= window[n][1] for n, x in heat["composition"].items())
    drawn = {name: rng.uniform(*window[name], 2000) for name in aim if name != found["balance"]}
    drawn[found["balance"]] = 100 - sum(drawn.values())
    assert (law(drawn["Al"], drawn["Co"]) > 300).mean() >= 0.95
    assert data_sheet_tables(found)["Expected properties"][-1]["property"] == "phase"


def test_a_fixed_alloy_gets_limits_only_for_its_settings(make):
    process = '[[process]]\nname = "power"\nrange = [100, 300]\nstep = 10\n'
    bench = make(space='alloy = "IN718"', objectives="", tail=LIMIT + process)
    bench.load(csv_of([{"power": x, "strength": 100 + x + x % 3} for x in range(100, 301, 20)]))
    tables = data_sheet_tables(bench.campaign.qualify())
    assert not any(row["min"] for row in tables["Composition (wt%)"])
    assert 195 <= float(tables["Treatment"][0]["min"]) <= 225


def test_confirmation_heats_that_overdraw_the_stock_say_so(plant):
    bench = plant(SCATTER + "\nstock = { Mg = 0.3 }", batch_size=1)
    assert "more Mg than stock allows" in bench.campaign.qualify(order=True, reason="x")["ordered"]


def test_confirmation_heats_are_new_melts_with_their_tests_and_are_ordered_once(plant):
    tail = f"""{LIMIT}[[properties]]
name = "hardness"
[[process]]
name = "hours"
levels = [8]
[[tests]]
name = "tensile"
measures = ["strength"]
per_batch = 1
[melts]
per_batch = 1
"""
    bench = plant(tail=tail, rows=[row | {"hours": 8} for row in heats()], batch_size=1)
    found = bench.campaign.qualify(order=True, reason="to quote it")
    with pytest.raises(Refusal, match="still awaited"):
        bench.campaign.qualify(order=True, reason="again")
    bench.step()
    rows = bench.sheet()
    assert len({row["melt_id"] for row in rows}) == len(rows) == len(found["confirmations"]) > 1
    assert f"qualify {bench.folder} {rows[0]['sample_id']}" in found["next"]
    bench.drop(csv_of([{"sample_id": row["sample_id"], "hardness": 100} for row in rows]))
    assert {row["sample_id"] for row in rows} <= {t["sample_id"] for t in bench.status()["to_test"]}


def test_remake_orders_several_repeats_in_one_event(bench):
    bench.step()
    bench.answer()
    message = bench.campaign.remake("LF-001-02", count=3, reason="for the scatter")
    assert message.sample_ids == [f"LF-001-02-R{n}" for n in (1, 2, 3)]
    assert bench.kinds().count("sample_remade") == 1
    assert {bench.samples()[name]["status"] for name in message.sample_ids} == {"pending"}
    with pytest.raises(Refusal, match="already being remade"):
        bench.campaign.remake("LF-001-02", count=2, reason="twice")
    with pytest.raises(Refusal, match="from 1 to 50"):
        bench.campaign.remake("LF-001-03", count=0, reason="none")


@pytest.mark.parametrize(
    ("scatter", "options", "words"),
    [
        (SCATTER, {"pass_rate": 95}, "a share from 0.5"),
        (SCATTER, {"order": True}, "--reason"),
        ("scatter = { Zn = 0.1 }", {}, '"Zn" is neither in elements'),
        ("scatter = { Al = 0.1 }", {}, "Al is the balance"),
        ("scatter = { Mg = 4 }", {}, "not a share"),
    ],
)
def test_what_cannot_be_meant_is_refused(plant, scatter, options, words):
    with pytest.raises(Refusal, match=words):
        plant(scatter, rows=[]).campaign.qualify(**options)


def test_a_spec_without_limits_has_nothing_to_qualify(make):
    with pytest.raises(Refusal, match=r"under \[\[limits\]\]"):
        make().campaign.qualify()
