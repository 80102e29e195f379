"""Noise, gaps, goals, limits and treatments, as real campaigns have them."""

import json

import numpy as np
import pytest
from lab_bench import HARDNESS, SPACE, cli, csv_of, ternary

from alloyloop import Refusal

SIMULATED = '[lab]\nkind = "simulated"'
GRID = [
    {"Al": a, "Co": c, "Ni": 100 - a - c} for a in range(2, 99, 20) for c in range(3, 99 - a, 20)
]
PROCESS = """
[[process]]
name = "anneal"
levels = [700, 900, 1100]
[[process]]
name = "route"
levels = ["cast", "forged"]
"""


def hardness(row):
    return ternary(row)["hardness"]


def after(make, measure, name="lab", **options):
    """A campaign that has imported a coarse grid, and proposed its first batch."""
    bench = make(name=name, **({"objectives": HARDNESS} | options))
    bench.load(csv_of([row | measure(row) for row in GRID]))
    assert not bench.step().refused
    return bench


def column(bench, name, batch=1):
    return np.array([float(row[name]) for row in bench.sheet(batch)])


def width(bench, alloy="Al22Co43Ni35"):
    said = bench.campaign.predict([alloy])[0]["predictions"]["hardness"]
    return said["high"] - said["low"]


def test_reported_deviations_add_to_the_fitted_noise_and_zero_removes_none(make):
    scatter = dict(
        zip(map(str, GRID), np.random.default_rng(0).normal(0, 0.3, len(GRID)), strict=True)
    )
    none, zero, large = (
        after(
            make,
            lambda r, sd=sd: {"hardness": hardness(r) + scatter[str(r)], "hardness_sd": sd},
            f"sd{sd}",
        )
        for sd in ("", 0, 1)
    )
    assert width(none) == width(zero) < width(large) and width(zero) > 0.2


def test_a_wild_value_is_flagged_and_does_not_wreck_the_batch(make):
    bench = after(make, lambda row: {"hardness": hardness(row) * (1000 if row == GRID[0] else 1)})
    assert "LF-000-00001: hardness" in bench.status()["flags"][0]
    assert max(map(hardness, bench.sheet())) > 4.8
    assert bench.campaign.predict(["Al60Co20Ni20"])[0]["predictions"]["hardness"][
        "value"
    ] == pytest.approx(4.3, abs=0.6)


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_the_size_of_the_unit_changes_nothing(make, scale):
    plain = after(make, lambda row: {"hardness": hardness(row)}, "plain")
    scaled = after(make, lambda row: {"hardness": hardness(row) * scale})
    assert plain.sheet() == scaled.sheet()


@pytest.mark.parametrize(
    "density",
    [lambda row: 7, lambda row: "", lambda row: 7 + row["Co"] / 999 if row["Al"] < 5 else ""],
)
def test_a_constant_absent_or_patchy_objective_leaves_the_other_to_lead(make, density):
    objectives = HARDNESS + '[[objectives]]\nname = "density"\ngoal = "minimize"'
    bench = after(
        make,
        lambda row: {"hardness": hardness(row), "density": density(row)},
        objectives=objectives,
    )
    assert max(map(hardness, bench.sheet())) > 4.7


def test_a_batch_that_failed_entirely_is_followed_by_another(make):
    bench = make()
    bench.step()
    assert not bench.answer(measure=lambda row: {"status": "failed"}).refused
    assert bench.status()["failed"] == bench.status()["pending"] == 4


def test_data_outside_the_bounds_informs_proposals_inside_them(make):
    bench = after(
        make, lambda row: {"hardness": hardness(row)}, space=f"{SPACE}\nbounds = {{ Al = [0, 10] }}"
    )
    assert column(bench, "Al").max() == 10 and column(bench, "Co")[0] in (35, 40, 45)


@pytest.mark.parametrize("target", ["6.5", "[6.4, 6.6]"])
def test_a_target_is_aimed_at(make, target):
    objectives = f'[[objectives]]\nname = "density"\ngoal = "target"\ntarget = {target}'
    bench = after(make, lambda row: {"density": ternary(row)["density"]}, objectives=objectives)
    assert np.median(np.abs(9 - column(bench, "Al") / 17 - 6.5)) < 0.2


def test_a_limit_steers_proposals_and_bars_best_alloys(make):
    limit = '[[limits]]\nname = "elongation"\nmin = 15'
    bench = after(
        make, lambda row: {"hardness": row["Al"], "elongation": 40 - row["Al"] / 2}, tail=limit
    )
    assert bench.status()["best"][0]["values"] == {"hardness": 42}
    assert column(bench, "Al")[0] in (45, 50) and "elongation" in bench.sheet()[0]


def test_computed_quantities_cost_no_measurement(make):
    space = f'{SPACE}\nconstraints = ["VEC >= 7", "density <= 8"]'
    space += "\nprices = { Al = 2, Co = 30, Ni = 15 }"
    cost = '[[objectives]]\nname = "price"\ngoal = "minimize"\ncomputed = "cost"'
    bench = make(space=space, objectives=HARDNESS + cost)
    bench.step()
    assert "price" not in bench.sheet()[0]
    bench.answer(measure=lambda row: {"hardness": hardness(row)})
    for batch in (1, 2):
        vec = (
            3 * column(bench, "Al", batch)
            + 9 * column(bench, "Co", batch)
            + 10 * column(bench, "Ni", batch)
        ) / 100
        assert vec.min() >= 7 and column(bench, "Al", batch).min() >= 10
    assert (
        all(2 < float(row["price"]) < 30 for row in bench.samples().values())
        and bench.status()["best"]
    )


def test_eight_objectives(make):
    objectives = "".join(f'[[objectives]]\nname = "p{n}"\ngoal = "maximize"\n' for n in range(8))
    assert len(make("max_batches = 3", SIMULATED, objectives=objectives).finish()) == 12


def test_treatments_are_learnt_and_can_be_fixed(make):
    def measure(row):
        return {
            "hardness": hardness(row)
            + (row["route"].lower() == "forged")
            - abs(float(row["anneal"]) - 900) / 200
        }

    bench = make(tail=PROCESS, objectives=HARDNESS)
    rows = [
        row | {"anneal": (700, 925, 1100)[n % 3], "route": route}
        for n, row in enumerate(GRID)
        for route in ("Cast", "FORGED")
    ]
    bench.load(csv_of([row | measure(row) for row in rows]))
    bench.step()
    assert (bench.sheet()[0]["anneal"], bench.sheet()[0]["route"]) == ("900", "forged") and len(
        bench.samples()
    ) == 34
    bench.edit('"forged"]', '"forged"]\nfixed = "cast"')
    assert not bench.answer(measure=measure).refused and {
        row["route"] for row in bench.sheet(2)
    } == {"cast"}
    cast, forged = (
        bench.campaign.predict(["Al30Co40Ni30"], {"route": r, "anneal": 900})[0]
        for r in ("cast", "forged")
    )
    assert forged["predictions"]["hardness"]["value"] - cast["predictions"]["hardness"][
        "value"
    ] == pytest.approx(1, abs=0.25)
    bench.edit('"cast", "forged"', '"cast"')
    assert "must stay" in bench.step().refused[0]


def test_an_estimate_helps_as_far_as_measurements_bear_it_out(make):
    rng = np.random.default_rng(0)
    pool = [
        {"Al": a, "Co": c, "Ni": 100 - a - c, "guess": rng.normal()}
        for a in range(30)
        for c in range(30)
    ]
    bench = make(
        space=SPACE.replace("step = 5", 'pool = "p.csv"'),
        objectives=HARDNESS + 'estimate = "Guess"',
    )
    bench.put("p.csv", csv_of(pool))
    bench.load(csv_of([row | {"hardness": 5 - 2 * row["guess"]} for row in pool[::70]]))
    bench.step()
    best = min(pool, key=lambda row: row["guess"])
    assert (best["Al"], best["Co"]) in zip(column(bench, "Al"), column(bench, "Co"), strict=True)


def test_an_earlier_campaigns_export_informs_but_is_not_recorded(make):
    earlier = after(make, lambda row: {"hardness": hardness(row)}, "earlier")
    bench = make(tail='[optimizer]\nearlier = "old.csv"', objectives=HARDNESS)
    bench.put("old.csv", earlier.campaign.export())
    corners = [
        {"Al": a, "Co": c, "Ni": 100 - a - c}
        for a, c in ((90, 5), (5, 90), (5, 5), (60, 0), (70, 30))
    ]
    bench.load(csv_of([row | {"hardness": 100 * hardness(row)} for row in corners]))
    bench.step()
    assert max(map(hardness, bench.sheet())) > 4.85 and len(bench.samples()) == 9


def test_a_space_too_large_to_list_is_searched(make):
    elements = ["Al", "Co", "Cr", "Cu", "Fe", "Mn", "Ni", "V", "Ti", "Mo", "Nb", "W"]
    space = f'elements = {elements}\nstep = 1\nmax_elements = 5\nconstraints = ["W + Mo <= 37"]'
    objectives = HARDNESS.replace("hardness", "melting")
    samples = (
        make("max_batches = 4", f"{SIMULATED}\nnoise = 0", space, objectives, 6).finish().values()
    )
    table = np.array([[int(row[name]) for name in elements] for row in samples])
    assert (table.sum(axis=1) == 100).all() and len(np.unique(table, axis=0)) == 24
    assert np.count_nonzero(table, axis=1).max() <= 5 and (table[:, 9] + table[:, 11]).max() <= 37
    assert max(float(row["melting"]) for row in samples) > 0.98 * (0.37 * 3695 + 0.63 * 2750)


@pytest.mark.parametrize(
    ("rule", "reason"),
    [
        ("max_samples = 10", "10 samples"),
        ("goal = { hardness = 3 }", "reached the goal"),
        ("stall_batches = 2", "less than 1%"),
    ],
)
def test_stopping_rules(make, rule, reason):
    bench = make(tail=f"{SIMULATED}\nnoise = 0\n[stopping]\n{rule}", objectives=HARDNESS)
    samples, status = bench.finish(), bench.status()
    assert reason in status["finished_because"] and status["expected_gain"] >= 0
    assert len(samples) == 10 or "max_samples" not in rule


def test_predict_from_the_command_line(make):
    bench = after(
        make, lambda row: {"hardness": hardness(row), "phase": "FCC"}, tail="[feasibility]"
    )
    (answer,) = json.loads(cli("predict", bench.folder, "Al31Co38Ni31", "--json").stdout)
    said = answer["predictions"]["hardness"]
    assert said["low"] < 5 < said["high"] < said["low"] + 1 and answer["probability"] > 0.5
    with pytest.raises(Refusal, match="contains Fe"):
        bench.campaign.predict(["FeNi"])


def test_hopes_that_were_not_borne_out_temper_the_expected_gain(make):
    bench = after(make, lambda row: {"hardness": hardness(row)})
    for batch in (1, 2):
        bench.answer(batch, lambda row: {"hardness": 3})
    hoped = bench.campaign.history(kind="batch_proposed")[-1]["facts"]["proposal"][0]["review"][
        "gain"
    ]
    assert 0 < bench.status()["expected_gain"] < hoped


def test_an_imported_alloy_is_not_proposed_again_for_being_rounded(make):
    bench = make(space='elements = ["Al", "Ni"]\nstep = 25', objectives=HARDNESS)
    bench.load("Al (wt%),Ni (wt%),hardness\n31.5,68.5,3\n13.7,86.3,4\n")
    bench.step()
    assert sorted(column(bench, "Al")) == [25, 75]


def test_an_imported_alloy_is_held_back_at_every_level_until_its_own_is_stated(make):
    anneal = '[[process]]\nname = "anneal"\nlevels = [700, 900]'
    bench = make(tail=anneal, space='elements = ["Al", "Ni"]\nstep = 25', objectives=HARDNESS)
    bench.load("formula,hardness\nAlNi,3\n")
    bench.step()
    assert sorted(column(bench, "Al")) == [25, 25, 75, 75]
    assert "anneal is not stated for 1 imported sample" in bench.status()["flags"][0]
    bench.load("formula,anneal,hardness\nAlNi,700,3\n")
    bench.answer(measure=lambda row: {"hardness": 2})
    assert [(row["Al"], row["anneal"]) for row in bench.sheet(2)] == [("50", "900")]
    assert not bench.status()["flags"]


def guessed(make, header="guess"):
    """A campaign on a pool whose estimates no smooth function of composition foretells."""
    rng = np.random.default_rng(0)
    pool = [
        {"Al": a, "Co": c, "Ni": 100 - a - c, header: rng.normal()}
        for a in range(5, 35)
        for c in range(5, 35)
    ]
    space = SPACE.replace("step = 5", 'pool = "p.csv"')
    bench = make(space=space, objectives=f'{HARDNESS}estimate = "{header}"')
    bench.put("p.csv", csv_of(pool))
    return bench, [row | {"hardness": 5 - 2 * row[header]} for row in pool]


@pytest.mark.parametrize(("header", "drift"), [("guess", 0.4), ("density", 0), ("cost", 0)])
def test_an_estimate_serves_under_any_header_and_for_melts_off_their_target(make, header, drift):
    bench, pool = guessed(make, header)
    shifts = {"Al": -drift, "Co": 0, "Ni": drift}
    melts = [row | {f"measured_{e}": row[e] + x for e, x in shifts.items()} for row in pool[::70]]
    bench.load(csv_of(melts))
    bench.step()
    best = max(pool, key=lambda row: row["hardness"])
    assert (best["Al"], best["Co"]) in zip(column(bench, "Al"), column(bench, "Co"), strict=True)


def test_an_alloy_without_an_estimate_is_predicted_with_less_confidence(make):
    bench, pool = guessed(make)
    bench.load(csv_of(pool[::70]))
    assert width(bench, "Al20Co20Ni60") < 1 and width(bench, "Al20.5Co20Ni59.5") > 2


def test_an_estimate_that_the_pool_leaves_blank_follows_its_neighbours(make):
    pool = [{"Al": a, "Ni": 100 - a, "guess": a if a < 99 else ""} for a in range(1, 100)]
    space = 'elements = ["Al", "Ni"]\npool = "p.csv"'
    bench = make(space=space, objectives=HARDNESS + 'estimate = "guess"', batch_size=1)
    bench.put("p.csv", csv_of(pool))
    bench.load(csv_of([row | {"hardness": row["Al"]} for row in pool[:-1:10]]))
    bench.step()
    assert column(bench, "Al")[0] == 99


@pytest.mark.parametrize(
    "pool",
    [
        "Al,Ni\nNickel-rich alloys,\n25,75\n50,50\n\nIn atomic percent\n",
        "formula\nAlNi\nNi-25 at.% Al\nExported from the database\n",
    ],
)
def test_a_pool_may_have_subheadings_and_footers(make, pool):
    bench = make(space='elements = ["Al", "Ni"]\npool = "p.csv"')
    bench.put("p.csv", pool)
    bench.step()
    assert sorted(column(bench, "Al")) == [25, 50]


@pytest.mark.parametrize(
    ("pool", "cause"),
    [
        ("formula\nAlNi\nAlNi + 5 wt% TiC\n", "row 3"),
        ("Al,Ni\n25,75\nAll values in wt%\n", "at% or wt%"),
    ],
)
def test_prose_in_a_pool_is_not_skipped_if_it_bears_on_the_alloys(make, pool, cause):
    bench = make(space='elements = ["Al", "Ni"]\npool = "p.csv"')
    bench.put("p.csv", pool)
    with pytest.raises(Refusal, match=cause):
        bench.step()


def test_an_outlier_on_the_bad_side_does_not_pass_for_a_stall(make):
    objectives = '[[objectives]]\nname = "density"\ngoal = "minimize"'
    bench = after(
        make,
        lambda row: {"density": 7800 if row == GRID[0] else ternary(row)["density"]},
        objectives=objectives,
        tail="[stopping]\nstall_batches = 1",
    )
    bench.answer(measure=lambda row: {"density": 3})
    assert bench.status()["batches"] == 2


def test_an_included_alloy_is_made_once_and_as_the_pool_lists_it(make):
    tail = f'[seeding]\ninclude = ["AlCoNi"]\n[lab]\nkind = "table"{PROCESS}'
    bench = make(tail=tail, space=SPACE.replace("step = 5", 'pool = "p.csv"'), objectives=HARDNESS)
    rows = "33.3,33.3,33.4,900,forged,3\n50,50,0,700,cast,2\n"
    bench.put("p.csv", f"Al,Co,Ni,anneal,route,hardness\n{rows}")
    made = [(row["Ni"], row["anneal"], row["hardness"]) for row in bench.finish().values()]
    assert made == [("33.4", "900", "3"), ("0", "700", "2")]
