"""Formulas in a campaign: as constraints, objectives, limits and estimates."""

import numpy as np
import pytest
from lab_bench import DOCS, HARDNESS, SPACE, csv_of, rows_of

from alloyloop import Refusal
from alloyloop.domain.alloys.composition import from_weights, weight_percent
from alloyloop.domain.models.computed import propagated
from alloyloop.domain.models.forecast import INTERVAL, Forecast, Warp

ALLOYS = [(al, co) for al in (5, 15, 25, 35, 45) for co in (5, 20, 35, 50)]
WIDE = """elements = ["Al", "Mg", "Si", "Cu", "Zn", "Mn"]
unit = "wt%"
balance = "Al"
step = 0.01
bounds = { Mg = [0, 2], Si = [0, 2], Cu = [0, 1], Zn = [0, 1], Mn = [0, 1] }
"""
PRINTING = "".join(
    f'[[process]]\nname = "{name}"\nrange = {ends}\n'
    for name, ends in [
        ("power", [100, 400]),
        ("speed", [400, 2000]),
        ("hatch", [0.05, 0.15]),
        ("layer", [0.02, 0.06]),
    ]
)
SPECIFIC = """
[[objectives]]
name = "specific"
goal = "maximize"
computed = "stress / density"
[[properties]]
name = "stress"
"""
RATIO = """
[[limits]]
name = "ratio"
computed = "proof / hardness"
max = 0.8
[[properties]]
name = "proof"
"""


def first_batch(make, space, constraints, tail="", size=8):
    space = f"{space}\nconstraints = {constraints}"
    bench = make(space=space, objectives=HARDNESS, tail=tail, batch_size=size)
    bench.step()
    rows = bench.status()["awaited"]
    assert len(rows) == size
    told = [bench.campaign.explain(row["sample_id"]) for row in rows]
    return [dict.fromkeys(["Mg", "Si", "Cu"], 0) | t["composition"] | t["treatment"] for t in told]


def table(measure):
    return csv_of([{"Al": a, "Co": c, "Ni": 100 - a - c} | measure(a, c) for a, c in ALLOYS])


@pytest.mark.parametrize(
    ("constraint", "formula", "low", "high"),
    [
        ("1.2 <= Mg / Si <= 1.8", lambda x: x["Mg"] / x["Si"], 1.2, 1.8),
        ("Mg / Si = 2", lambda x: x["Mg"] / x["Si"], 2, 2),
        ("0.499 <= Mg*Si*Cu^2 <= 0.501", lambda x: x["Mg"] * x["Si"] * x["Cu"] ** 2, 0.499, 0.501),
        (
            "59.999 <= power / (speed*hatch*layer) <= 60.001",
            lambda x: x["power"] / (x["speed"] * x["hatch"] * x["layer"]),
            59.999,
            60.001,
        ),
        (
            "0.29999 <= Mg * Si * power / speed <= 0.30001",
            lambda x: x["Mg"] * x["Si"] * x["power"] / x["speed"],
            0.29999,
            0.30001,
        ),
    ],
)
def test_a_narrow_region_fills_a_batch(make, constraint, formula, low, high):
    for alloy in first_batch(make, WIDE, [constraint], PRINTING * ("power" in constraint)):
        assert low - 1e-5 <= formula(alloy) <= high + 1e-5


def test_an_empty_region_names_the_constraint_to_relax(make):
    with pytest.raises(Refusal, match=r'no alloy in it meets "Mg \* Si >= 5"\. Relax it'):
        first_batch(make, WIDE, ["Cu <= 0.9", "Mg * Si >= 5"])


@pytest.mark.parametrize("unit", ["wt%", "at%"])
def test_a_law_keeps_its_own_unit_and_absent_elements_count_as_nothing(make, unit):
    space = f'elements = ["Fe", "C", "Mn", "Cr"]\nunit = "{unit}"\nbalance = "Fe"\n'
    space += "bounds = { C = [0.1, 1], Mn = [0.3, 2], Cr = [0, 2] }"
    printed = "wt(C) + wt(Mn)/6 + (wt(Cr) + wt(Mo))/5 >= 0.42"
    printed = printed if unit == "at%" else "C + Mn/6 + (Cr + Mo + V)/5 + (Ni + Cu)/15 >= 0.42"
    for alloy in first_batch(make, space, ["CE <= 0.45", printed]):
        alloy = {name: x for name, x in alloy.items() if x}
        x = weight_percent(alloy if unit == "at%" else from_weights(alloy))
        assert 0.4199 <= x["C"] + x["Mn"] / 6 + x.get("Cr", 0) / 5 <= 0.4501


def test_a_computed_objective_takes_named_formulas_and_skipped_steps(make):
    objectives = HARDNESS + '[[objectives]]\nname = "bill"\ngoal = "minimize"\n'
    objectives += 'computed = "co2 + 10*hours"'
    tail = '[formulas]\nco2 = "8.6*Al + 2*Co"\n[[process]]\nname = "route"\n'
    tail += 'levels = ["cast", "aged"]\n[[process]]\nname = "hours"\nlevels = [1, 4]\n'
    bench = make(objectives=objectives, tail=tail + 'only_if = { route = "aged" }')
    bench.step()
    bench.answer()
    rows = list(bench.samples().values())
    assert {row["route"] for row in rows} == {"cast", "aged"}
    for row in rows:
        bill = 8.6 * float(row["Al"]) + 2 * float(row["Co"]) + 10 * float(row["hours"] or 0)
        assert float(row["bill"]) == pytest.approx(bill)


def test_a_formula_of_a_result_is_ranked_predicted_and_improved(make):
    def stress(al, co):
        return 900 - 0.3 * (al - 20) ** 2 - 0.2 * (co - 30) ** 2

    bench = make(objectives=SPECIFIC + '[[limits]]\nname = "rho"\ncomputed = "density"\nmax = 9')
    bench.load(table(lambda al, co: {"stress": stress(al, co) + (al * co) % 7}))
    (said,) = bench.campaign.predict(["Al27Co28Ni45"])
    said, density = said["predictions"], said["predictions"]["rho"]["value"]
    for end in ("value", "low", "high"):
        assert said["specific"][end] == pytest.approx(said["stress"][end] / density, rel=0.002)
    assert said["specific"]["low"] < said["specific"]["high"]
    best = bench.status()["best"][0]
    row = bench.samples()[best["sample_id"]]
    assert best["values"]["specific"] == pytest.approx(float(row["stress"]) / best["limits"]["rho"])
    bench.step()
    assert "specific" not in bench.sheet()[0]
    bench.answer(1, lambda row: {"stress": stress(float(row["Al"]), float(row["Co"]))})
    assert bench.status()["best"][0]["values"]["specific"] > best["values"]["specific"]
    assert bench.campaign.verify()["replayed"] == 2
    assert bench.campaign.insights()["answers"]["take"] and bench.campaign.report()


def test_propagation_agrees_with_monte_carlo():
    given = {
        "a": Forecast(np.array([0.5]), np.array([0.6]), Warp(600, 100)),
        "b": Forecast(np.array([0.0]), np.array([0.5]), Warp(900, 270, 0.3)),
    }
    correlations = np.array([[1, 0.6], [0.6, 1]])
    z = np.random.default_rng(0).multivariate_normal([0, 0], correlations, 100_000).T
    a, b = (one.quantile(own) for one, own in zip(given.values(), z, strict=True))
    found = propagated(lambda x: x["a"] / x["b"], given, {"a": 0, "b": 0}, correlations)
    ends = [found.quantile(z)[0] for z in (-INTERVAL, 0, INTERVAL)]
    assert ends == pytest.approx(np.quantile(a / b, [0.05, 0.5, 0.95]), rel=0.015)


def test_a_limit_on_a_ratio_of_results_rules_out_samples_and_steers_picks(make):
    def results(al, co):
        return {"hardness": 300 + 5 * al + co, "proof": (300 + 5 * al + co) * (0.52 + al / 100)}

    bench = make(objectives=HARDNESS + RATIO)
    bench.load(table(results))
    (best,) = bench.status()["best"]
    assert best["values"] == {"hardness": 475} and best["limits"]["ratio"] == pytest.approx(0.77)
    bench.step()
    assert np.median([float(row["Al"]) for row in bench.sheet()]) <= 30


def test_a_formula_of_a_bound_is_a_bound(make):
    bench = make(objectives=SPECIFIC.replace("stress / density", "1000 / stress"))
    bench.edit("maximize", "minimize")
    bench.load("Al,Co,Ni,stress\n10,10,80,>500\n20,10,70,400\n")
    (best,) = bench.status()["best"]
    assert best["shown"] == {"specific": "<2"}


def test_a_limit_that_needs_no_measurement_binds_the_seed(make):
    bench = make(objectives=HARDNESS + '[[limits]]\nname = "d"\ncomputed = "Al * Co"\nmax = 200')
    bench.step()
    assert all(float(row["Al"]) * float(row["Co"]) <= 200 for row in bench.sheet())


def test_a_rule_of_thumb_shapes_the_seed(make):
    bench = make(objectives=HARDNESS + 'estimate = "10^(0.3*Al - 0.2*Co)"', batch_size=8)
    bench.step()
    assert sum(float(row["Al"]) - float(row["Co"]) >= 75 for row in bench.sheet()) >= 2


@pytest.mark.parametrize(
    ("computed", "expected"),
    [
        ("Price/kg", 7),
        ("CE", 5),
        ("'CE' * 2 + Al", 20),
        ("yield_loss * Al", 30),
        ("Co / Al", 2),
        ("Al", 10),
        ("hardness / yield_loss", 100),
    ],
)
def test_a_pools_own_column_comes_before_a_formula(make, computed, expected):
    objectives = f'{HARDNESS}[[objectives]]\nname = "x"\ngoal = "minimize"\ncomputed = "{computed}"'
    bench = make(space=SPACE.replace("step = 5", 'pool = "pool.csv"'), objectives=objectives)
    bench.put("pool.csv", "Al,Co,Ni,Price/kg,CE,yield_loss\n10,20,70,7,5,3\n20,20,60,8,6,4\n")
    bench.step()
    bench.answer(1, lambda row: {"hardness": 300})
    (row,) = (row for row in rows_of(bench.campaign.export()) if row["Al"] == "10")
    assert float(row["x"]) == pytest.approx(expected)


def test_the_manuals_example_gives_a_batch(make):
    bench = make()
    bench.put(
        "campaign.toml",
        (DOCS / "reference/formulas.md").read_text().split("```")[1].removeprefix("toml"),
    )
    bench.step()
    for row in bench.samples().values():
        assert 3 <= round(float(row["Mn_wt%"]) / float(row["C_wt%"]), 4) <= 12
    assert len(bench.sheet()) == 8 and "tensile_strength" in str(list(bench.sheet()[0]))
