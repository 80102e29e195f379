"""`insights`, on simulated labs whose effects are known."""

import json
import re

import numpy as np
import pytest
from lab_bench import HARDNESS, cli, csv_of

FOUR = 'elements = ["Al", "Co", "Cr", "Ni"]'
Y = '[[objectives]]\nname = "y"\ngoal = "maximize"\nunit = "MPa"\n'
STEEL = """unit = "wt%"
elements = ["Fe", "C", "Cr", "Mo"]
balance = "Fe"
bounds = { C = [0, 0.5], Cr = [0, 12], Mo = [0, 2] }"""
TREATED = """[[process]]
name = "route"
levels = ["cast", "forged"]
[[process]]
name = "tempering"
unit = "°C"
range = [200, 700]
[[process]]
name = "time"
levels = [1, 2, 4, 8, 16, 32]
"""


def load(bench, **columns):
    rows = zip(*columns.values(), strict=True)
    bench.load(csv_of([dict(zip(columns, row, strict=True)) for row in rows]))
    return bench.campaign.insights()


def alloys(count, seed=0):
    amounts = 100 * np.random.default_rng(seed).dirichlet([3, 3, 3, 3], count)
    return dict(zip(("Al", "Co", "Cr", "Ni"), amounts.T, strict=True))


@pytest.mark.parametrize("count", [30, 400])
def test_an_element_comes_in_at_the_expense_of_the_rest_in_proportion(make, count):
    x, slopes = alloys(count), {"Al": 12, "Co": 3, "Cr": 6, "Ni": 1}
    y = sum(slopes[name] * x[name] for name in x)
    noise = np.random.default_rng(1).normal(0, 3, count)
    found = load(make(space=FOUR, objectives=Y), **x, y=y + noise)["properties"]["y"]
    true = {n: slopes[n] - np.mean((y - slopes[n] * x[n]) / (100 - x[n])) for n in x}
    assert found["effects"] == pytest.approx(true, abs=0.4)
    assert found["r2"] > 0.97 and 2 < found["rmse"] < 9 and found["coverage"] > 0.8
    errors = [one["measured"] - one["predicted"]["value"] for one in found["held_out"]]
    assert found["rmse"] == pytest.approx(np.sqrt(np.mean(np.square(errors))))


def test_solutes_and_treatments_of_a_steel(make):
    rng, count = np.random.default_rng(0), 90
    c, cr, mo, heat = ([0.5, 12, 2, 500] * rng.random((count, 4)) + [0, 0, 0, 200]).T
    route, time = (
        rng.choice(["cast", "forged"], count, p=[0.6, 0.4]),
        2 ** rng.integers(6, size=count),
    )
    y = (
        900
        + 600 * c
        - 3 * (cr - 6) ** 2
        - 0.4 * heat
        + 80 * (route == "forged")
        - 20 * np.log2(time)
    )
    found = load(
        make(space=STEEL, objectives=Y, tail=TREATED),
        **{"C": c, "Cr": cr, "Mo": mo, "route": route, "tempering": heat, "time": time},
        y=y + rng.normal(0, 5, count),
    )
    learnt = found["properties"]["y"]
    details = {one["name"]: one for one in learnt["details"]}
    true = {"C": 600, "tempering": -0.4, "route = forged": 80, "time": -20}
    assert {name: learnt["effects"][name] for name in true} == pytest.approx(true, rel=0.1)
    assert "Fe" not in details and found["at_the_expense_of"] == "Fe"
    assert details["Cr"]["peak"] == pytest.approx(6, abs=1) and details["C"]["peak"] is None
    assert abs(details["Mo"]["change"]) < 5 and details["time"]["per"] == "doubling"
    assert re.match(r"\+0.1 wt% C gives \+[56]\d.* MPa", learnt["lessons"][0])
    best = {one["route"]: one["best"][0]["values"]["y"] for one in found["routes"]}
    assert best == pytest.approx({name: y[route == name].max() for name in best}, abs=15)
    assert list(best) == ["cast", "forged"]


@pytest.mark.parametrize("count", [12, 40])
def test_replicates_do_not_vouch_for_each_other(make, count):
    """Each alloy has a random value of its own, thrice, with slightly different analyses."""
    rng = np.random.default_rng(2)
    x = {
        name: np.repeat(one, 3) + rng.normal(0, 0.05, 3 * count)
        for name, one in alloys(count).items()
    }
    y = np.repeat(rng.normal(500, 50, count), 3) + rng.normal(0, 1, 3 * count)
    found = load(make(space=FOUR, objectives=Y), id=[f"m{n}" for n in range(len(y))], **x, y=y)
    learnt = found["properties"]["y"]
    assert len(learnt["held_out"]) == 3 * count and learnt["r2"] < 0.15
    assert learnt["effects"] == {} and found["effect_table"] == []
    assert "no better than the mean" in learnt["verdict"]


def test_an_outlier_and_wrong_phases_do_not_hide_a_good_model(make):
    x = alloys(30)
    y, phase = 10 * x["Al"], ["FCC"] * 27 + ["sigma"] * 3
    y[0], y[27:] = 1e6, 5
    bench = make(space=FOUR, objectives=Y, tail='[feasibility]\nphases = ["FCC"]\nprior = "none"')
    found = load(bench, **x, y=y, phase=phase)
    assert found["properties"]["y"]["r2"] > 0.8 and len(found["properties"]["y"]["held_out"]) == 26
    assert "Remake it" in found["answers"]["take"]


def test_a_lucky_leader_is_marked_until_it_is_measured_again(make):
    x, bench = alloys(40), make(space=FOUR, objectives=Y)
    y = 300 + 5 * x["Al"] + np.random.default_rng(0).normal(0, 4, 40)
    y[x["Al"].argmax()] += 25
    y[lucky := int(np.argsort(y)[20])] = y.max() + 40
    (leader,) = load(bench, id=[f"m{n}" for n in range(40)], **x, y=y)["leaders"]
    assert leader["lab_id"] == f"m{lucky}" and "single value" in leader["noisy"]
    again = bench.campaign.remake(leader["sample_id"], reason="confirm").sample_id
    bench.campaign.tell([{"sample_id": again, "y": y[lucky] - 1}])
    assert bench.campaign.insights()["leaders"][0]["noisy"] is None


def test_a_leader_that_the_trend_bears_out_is_not_marked(make):
    x = alloys(40)
    (leader,) = load(make(space=FOUR, objectives=Y), **x, y=300 + 5 * x["Al"])["leaders"]
    assert leader["noisy"] is None


@pytest.mark.parametrize("count", [0, 1, 4])
def test_too_few_results_give_no_scores(make, count):
    bench = make(space=FOUR, objectives=Y)
    found = load(bench, **alloys(count), y=range(count)) if count else bench.campaign.insights()
    learnt = found["properties"]["y"]
    assert [learnt[key] for key in ("r2", "rmse", "coverage", "effects")] == [None, None, None, {}]
    assert all(found["answers"].values()) and json.dumps(found, allow_nan=False)


def test_every_pick_has_its_sentence_from_the_record(make):
    bench = make("approval = true", objectives=HARDNESS + 'unit = "HV"')
    al, co = np.array([(a, c) for a in (0, 5, 10, 15) for c in (20, 40, 60)]).T
    names = [f"m{n}" for n in range(12)]
    load(bench, id=names, Al=al, Co=co, Ni=100 - al - co, hardness=200 + 9 * al + co / 2)
    shown = cli("step", bench.folder, "--verbose").stdout
    picks = bench.status()["awaited"]
    for pick in picks:
        told = bench.campaign.explain(pick["sample_id"])
        own, nearest = told["composition"], told["nearest"]
        gaps = np.array([own.get("Al", 0) - al, own.get("Co", 0) - co])
        distances = np.linalg.norm([*gaps, gaps.sum(axis=0)], axis=0)
        row = names.index(bench.campaign.explain(nearest["sample_id"])["lab_ids"][0])
        assert distances[row] == pytest.approx(distances.min())
        assert nearest["amounts"]["Al"] == own["Al"] - al[row]
        assert nearest["values"] == {"hardness": 200 + 9 * al[row] + co[row] / 2}
        assert f": m{row} with +" in told["why"] and "Outside all data (Al above 15" in told["why"]
        assert re.search(
            r"sample: hardness [\d.]+ HV \(\+[\d.]+\)\. .* chance of beating", told["why"]
        )
        assert told["why"] == pick["why"] and told["why"] in shown
    assert not cli("approve", bench.folder).stdout, "the batch is not printed again"
    bench.answer(1, lambda row: {"hardness": 100})
    assert picks[0]["why"] in cli("explain", bench.folder, picks[0]["sample_id"]).stdout
    assert "should have beaten a leader, and 0 did" in bench.status()["track_record"][-1]
    assert bench.campaign.verify(strict=True)["replayed"] == 2


def test_the_outlook_tells_an_open_slope_from_a_peak_that_is_found(make):
    al, co = np.array([(a, c) for a in range(0, 50, 5) for c in range(10, 55, 10)]).T
    x = {"Al": al, "Co": co, "Ni": 100 - al - co}
    slope = load(make(name="slope", objectives=Y), **x, y=400 + 8 * al)
    assert slope["prospect"]["chance"] > 0.8 and slope["prospect"]["values"] == {"y": 760}
    assert re.search(r"y of 760 MPa, by about \d+ MPa. Going on", slope["answers"]["go_on"])
    peak = load(make(name="peak", objectives=Y), **x, y=5000 - (al - 20) ** 2 - (co - 30) ** 2)
    assert peak["prospect"]["chance"] < 0.25 and "Little is left" in peak["answers"]["go_on"]


def test_the_command_prints_the_answers_and_records_nothing(make):
    bench, x = make(space=FOUR, objectives=Y), alloys(20)
    found, head = load(bench, **x, y=5 * x["Al"]), bench.status()["head"]
    shown = cli("insights", bench.folder).stdout
    assert found["answers"]["take"] in shown and "+1 at% Al" in shown
    printed = json.loads(cli("insights", bench.folder, "--json").stdout)
    assert printed["properties"]["y"]["effects"] == pytest.approx(
        found["properties"]["y"]["effects"]
    )
    assert bench.status()["head"] == head


def test_an_impurity_and_an_old_route_do_not_mislead(make):
    rng = np.random.default_rng(0)
    c, cr, mo = ([0.5, 12, 2] * rng.random((30, 3))).T
    route = np.where(np.arange(30) < 8, "forged", "cast")
    space = STEEL.replace('"Mo"]', '"Mo", "P"]').replace("Mo = [0, 2]", "Mo = [0, 2], P = [0, 0]")
    tail = '[[process]]\nname = "route"\nlevels = ["cast", "forged"]\nfixed = "cast"'
    bench = make(space=space, objectives=Y, tail=tail)
    y = 500 + 400 * c + 600 * (route == "forged")
    found = load(bench, C=c, Cr=cr, Mo=mo, P=rng.uniform(0.01, 0.02, 30), route=route, y=y)
    assert found["leaders"][0]["values"]["y"] == pytest.approx(y[8:].max())
    assert "is left out: [[process]] does not offer route = forged" in found["answers"]["take"]
    assert found["left_out"][0]["values"]["y"] == pytest.approx(y.max())
    assert found["answers"]["effects"].startswith("y: +0.1 wt% C gives")
    bench.step()
    assert not [one for one in bench.status()["awaited"] if "P below" in one["why"]]
