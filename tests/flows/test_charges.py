"""Charges from scrap and primary metal: what they cost, and which alloys they allow."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from lab_bench import HARDNESS, csv_of, spec

from alloyloop import Refusal
from alloyloop.domain.numerics.programme import programme

BENCHMARK = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "charges.py"))
FAMILIES, RandomYard, compare = (BENCHMARK[name] for name in ("FAMILIES", "RandomYard", "compare"))
SPACE = """
unit = "wt%"
elements = ["Al", "Mg", "Fe"]
balance = "Al"
family = "none"
step = 0.05
bounds = { Mg = [0.4, 1.2], Fe = [0, 0.8] }
prices = { Mg = 4 }
co2 = { Mg = 25 }
"""
YARD = """
[sheet]
ingot_grams = 1000
pure = ["Mg"]
[sheet.feedstock.scrap]
alloy = "Al-0.6Mg-0.6Fe-0.04Pb"
price = 1
co2 = 0.5
[sheet.feedstock.primary]
alloy = "Al-0.1Fe"
price = 3
co2 = 9
"""
GOALS = HARDNESS + "".join(
    f'[[objectives]]\nname = "{name}"\ngoal = "{goal}imize"\ncomputed = "{name}"\n'
    for name, goal in (("cost", "min"), ("co2", "min"), ("recycled_share", "max"))
)


def by_hand(mg, fe):
    """Three materials and three elements leave no choice. Lead counts as aluminium."""
    contents = [[0.6, 0, 100], [0.6, 0.1, 0], [100, 100, 100]]
    kg = np.linalg.solve(contents, [mg, fe, 100])
    return {"cost": kg @ [1, 3, 4], "co2": kg @ [0.5, 9, 25], "recycled_share": kg[0]}


@pytest.mark.parametrize("base", FAMILIES)
def test_charges_from_a_random_yard_are_those_of_highs(base):
    rng = np.random.default_rng(7)
    found = compare(RandomYard.drawn(base, rng), 40, rng)
    assert found["chargeable"] > 10 and not found["disputed"]
    assert found["quantities"] < 1e-8 and found["balance"] < 1e-4


def test_a_charge_does_not_depend_on_what_else_was_charged():
    rng = np.random.default_rng(1)
    drawn = RandomYard.drawn("Al", rng)
    yard = spec(space=drawn.spec_text().partition("[space]")[2], objectives="").charge_planner
    amounts = np.array([[aim[n] for n in yard.elements] for aim in map(drawn.aim, [rng] * 600)])
    together = yard.charges(amounts).shares
    programme.cache_clear()
    for row in (599, 300, 3):
        assert (yard.charges(amounts[[row]]).shares[0] == together[row]).all()


def test_a_campaign_proposes_what_can_be_charged_and_costs_each_sample_by_its_aim(make):
    bench = make(tail=YARD, space=SPACE, objectives=GOALS)
    bench.step()
    analysed = [
        {"sample_id": row["sample_id"], "hardness": 80 + n, "measured_Mg_wt%": row["Mg_wt%"]}
        | {"measured_Fe_wt%": float(row["Fe_wt%"]) + 0.02}
        for n, row in enumerate(bench.sheet())
    ]
    assert not bench.drop(csv_of(analysed)).refused
    samples = bench.samples()
    for row in bench.sheet(1) + bench.sheet(2):
        expected = by_hand(float(row["Mg_wt%"]), float(row["Fe_wt%"]))
        share = expected["recycled_share"]
        assert float(row["scrap_g"]) == pytest.approx(1000 * share, abs=1e-3)
        assert row["tramp_elements"] == f"Pb {0.04 * share:.3g} wt%"
        (predicted,) = bench.campaign.predict(row["sample_id"])
        for name, value in expected.items():
            assert float(samples[row["sample_id"]][name]) == pytest.approx(value)
            assert predicted["predictions"][name]["value"] == pytest.approx(value, rel=1e-3)
    assert not bench.drop(bench.filled(2, lambda _: {"hardness": 90}), "2.csv").refused
    assert "the feedstock brings too much Fe" in bench.campaign.add("Al-1Mg", reason="pure")


def test_an_alloy_that_cannot_be_charged_costs_what_the_nearest_one_does():
    yard = spec(tail=YARD, space=SPACE).charge_planner
    amounts = np.array([[98.95, 0.05, 1], [98.901, 0.099, 1]])
    assert yard.charges(amounts).distance.tolist() == pytest.approx([0.049, 0], abs=1e-4)
    assert yard.quantity("cost", amounts) == pytest.approx([3.01, 3.01], abs=1e-4)


def test_an_imported_heat_counts_only_if_it_is_near_an_alloy_that_can_be_charged(make):
    bench = make(tail=YARD, space=SPACE, objectives=HARDNESS)
    bench.load("formula,hardness\nAl-1Mg-0.75Fe,99\nAl-1Mg-0.62Fe,90\nAl-1Mg-0.3Fe,80\n")
    status = bench.status()
    assert [one["sample_id"] for one in status["best"]] == [[*bench.samples()][1]]
    assert "the feedstock brings too little Fe" in str(status["flags"])


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("Fe = [0, 0.8]", "Fe = [0, 0.05]", "feedstock, which brings too much Fe. Change the"),
        ('["Mg"]', '["Mg"]\nmax_tramp = { Al = 1 }', "another element must be the balance"),
        ("Fe = [0, 0.8]", "Fe = [0.7, 0.8]", "which brings too little Fe"),
        ('["Mg"]', '["Mn"]', "pure names Mn, which is not in elements"),
        ('pure = ["Mg"]', "", "per kg for Al, Fe in .* Or list those at hand"),
        ("price = 3", "", 'give feedstock "primary" its price'),
        ("co2 = { Mg = 25 }", "", r"co2 needs .* for Mg in \[space\] co2"),
        ("price = 1", "price = 1\nrecycled = false", "needs a .* feedstock with recycled = true"),
        ("price = 1", "price = 1\nmax_share = 60", "max_share: input should be less than or"),
        ("0.04Pb", "4Pb", "contains Pb, and 4 wt% is more than a trace"),
    ],
)
def test_a_yard_that_cannot_serve_the_spec_is_refused(make, old, new, cause):
    bench = make(tail=YARD, space=SPACE, objectives=GOALS)
    bench.edit(old, new)
    with pytest.raises(Refusal, match=cause):
        bench.step()


def test_an_element_whose_aim_is_zero_may_be_carried_up_to_its_max_tramp(make):
    tail = YARD.replace('["Mg"]', '["Mg"]\nmax_tramp = { Fe = 0.3, Pb = 0.01 }')
    bench = make(tail=tail, space=SPACE.replace("[0, 0.8]", "[0, 0]"), objectives=GOALS)
    bench.step()
    for row in bench.sheet():
        assert row["scrap_g"] == "250" and row["tramp_elements"].endswith(" + Pb 0.01 wt%")
        assert row["tramp_elements"].startswith("Fe 0.22")


def test_a_pool_offers_only_its_alloys_that_can_be_charged(make):
    space = SPACE.replace("step = 0.05", 'pool = "pool.csv"')
    bench = make(tail=YARD, space=space, objectives=GOALS)
    bench.put("pool.csv", "formula\nAl-1Mg\nAl-1Mg-0.3Fe\nAl-1Mg-0.7Fe\nAl-0.5Mg-0.2Fe\n")
    bench.step()
    assert {row["formula"] for row in bench.sheet()} == {"Al-1Mg-0.3Fe", "Al-0.5Mg-0.2Fe"}
    found = {row["formula"]: float(row["co2"]) for row in bench.samples().values()}
    assert found["Al-1Mg-0.3Fe"] == pytest.approx(by_hand(1, 0.3)["co2"])


@pytest.mark.parametrize(
    ("goal", "share"),
    [
        ("", 0),
        ('[[limits]]\nname = "co2"\ncomputed = "co2"\nmax = 5', 0.5),
        ('[[limits]]\nname = "share"\ncomputed = "100 * recycled_share"\nmin = 30', 0.3),
        ('[[objectives]]\nname = "co2"\ncomputed = "co2"\ngoal = "minimize"', 0.99),
    ],
)
def test_a_limit_or_objective_buys_as_much_of_an_expensive_scrap_as_it_needs(make, goal, share):
    tail = """
[sheet]
ingot_grams = 1000
pure = ["Mg"]
[sheet.feedstock]
primary = { alloy = "Al", price = 2, co2 = 9 }
scrap = { alloy = "Al-0.01Pb", price = 3, co2 = 1 }
"""
    space = SPACE.replace("[0, 0.8]", "[0, 0]").replace("Mg = 25", "Mg = 9")
    bench = make(tail=goal + tail, space=space, objectives=HARDNESS)
    bench.step()
    shares = [float(row["scrap_g"]) / 1000 for row in bench.sheet()]
    assert shares == pytest.approx([share] * 4, abs=0.006)


def test_tramps_that_only_the_scrap_brings_leave_more_than_its_own_composition(make):
    space = SPACE.replace('"Fe"]', '"Fe", "Zn"]').replace(
        "[0, 0.8]", "[0.15, 0.7], Zn = [0.05, 0.4]"
    )
    tail = YARD.replace("0.04Pb", "0.25Zn")
    bench = make(tail=tail, space=space, objectives=HARDNESS)
    bench.step()
    rows = bench.sheet()
    assert len({row["formula"] for row in rows}) == 4 and len({row["Zn_wt%"] for row in rows}) > 1
    for row in rows:
        scrap, primary = float(row["scrap_g"]) / 1000, float(row["primary_g"]) / 1000
        assert 0.6 * scrap + 0.1 * primary == pytest.approx(float(row["Fe_wt%"]), abs=0.01)
        assert 0.25 * scrap == pytest.approx(float(row["Zn_wt%"]), abs=0.01)
        assert row["tramp_elements"].endswith(f"Zn {0.25 * scrap:.3g} wt%")


def test_a_grade_that_omits_iron_is_charged_from_primary_metal(make):
    space = SPACE.replace("[0, 0.8]", "[0.15, 0.8]")
    bench = make(tail=YARD + '[incumbent]\nalloy = "Al-1Mg"', space=space, objectives=GOALS)
    bench.step()
    row = bench.sheet()[0]
    assert float(row["primary_g"]) == pytest.approx(990, abs=1) and row["scrap_g"] == "0"
    assert row["tramp_elements"].startswith("Fe 0.099")
    assert bench.status()["problems"] == []
