"""Specs with only limits, weights, and a computed cost. All results here are simulated."""

import numpy as np
import pytest
from lab_bench import Bench, spec
from scipy.special import ndtri

from alloyloop import Campaign, Refusal
from alloyloop.domain.expressions.tree import evaluate
from alloyloop.domain.models.computed import sampled
from alloyloop.domain.models.forecast import Forecast
from alloyloop.domain.record.compromise import compromise
from alloyloop.domain.record.ranking import ParetoRanking

PASS_FAIL = 'levels = ["cracked", "sound"]\nmin = "sound"'


def limits(**keys):
    return "".join(f'[[limits]]\nname = "{name}"\n{rest}\n' for name, rest in keys.items())


@pytest.mark.parametrize(
    ("keys", "values", "margin"),
    [
        ({"a": "min = 300", "b": "max = 2"}, {"a": 330, "b": 1.9}, 5),
        ({"a": "min = 300", "b": "max = 2"}, {"a": 270, "b": 1}, -10),
        ({"a": "min = 300\nmax = 320"}, {"a": 315}, 25),
        ({"a": "min = 0\nmax = 4"}, {"a": 1}, 25),
        ({"a": "min = -200"}, {"a": -150}, 25),
        ({"a": 'unit = "°C"\nmax = 0'}, {"a": -27.315}, 10),
        ({"a": "min = 300", "b": "max = 0", "c": PASS_FAIL}, {"a": 330}, 10),
        ({"a": "levels = [1, 2, 3, 4, 5]\nmin = 3"}, {"a": 4}, 25),
        ({"a": "min = 300", "b": 'computed = "Al"\nmax = 20'}, {"a": 330}, 10),
        ({"a": "min = 300", "b": 'computed = "a / 2"\nmax = 200'}, {"a": 380}, 5),
    ],
)
def test_the_margin_is_the_smallest_share_of_a_limit(keys, values, margin):
    formula = spec(objectives=limits(**keys)).computed["margin"]
    found = evaluate(formula, lambda symbol: np.array([values[symbol.name]], float), 1)
    assert found[0] == pytest.approx(margin)


def test_a_spec_needs_an_objective_or_a_measured_limit():
    for goals in ("", limits(a='computed = "Al"\nmax = 20')):
        with pytest.raises(Refusal, match="at least one of"):
            spec(objectives=goals)
    assert spec(objectives=limits(margin="min = 1")).margin == "smallest_margin"


def test_the_forecast_of_a_smallest_margin_fits_the_minimum():
    """The smaller of two standard normals passes x with the chance Φ(-x)²."""
    both = dict.fromkeys("ab", Forecast(np.zeros(1), np.ones(1)))
    found = sampled(lambda x: np.minimum(x["a"], x["b"]), both, np.eye(2))
    assert found.median()[0] == pytest.approx(-ndtri(0.5**0.5), abs=0.12)
    assert found.quantile(ndtri(0.9))[0] == pytest.approx(-ndtri(0.1**0.5), abs=0.12)


def amounts(row):
    return {"a": 100 + float(row["Al"]), "b": 100 + float(row["Co"])}


def test_with_only_limits_the_search_ends_at_the_widest_margin(tmp_path):
    """Of the 228 alloys, 10 meet both limits, and Al55Co45 has the widest margin."""
    goals = limits(a="min = 147", b="min = 137")
    bench = Bench(tmp_path, objectives=goals, tail="[stopping]\ngoal = { margin = 5 }")
    bench.load("formula,a,b\nAl10Co10Ni80,110,110\nAl40Co30Ni30,140,130\nAl20Co60Ni20,120,160\n")
    assert (
        "nearest to meeting every limit is LF-000-00002"
        in (bench.campaign.insights()["answers"]["take"])
    )
    bench.step()
    for batch in (1, 2, 3):
        if not bench.status()["finished_because"]:
            bench.answer(batch, amounts)
    status = bench.status()
    assert "reached the goal" in status["finished_because"]
    assert status["best"][0]["alloy"] == "Al55Co45"
    assert status["best"][0]["values"] == {"margin": pytest.approx(100 * 8 / 147)}


def test_with_only_pass_or_fail_the_picks_pass(tmp_path):
    def build(row):
        return {"build": "sound" if float(row["Al"]) >= 60 else "cracked"}

    bench = Bench(tmp_path, objectives=limits(build=PASS_FAIL), batch_size=8)
    bench.step()
    bench.answer(1, build)
    assert sum(build(row)["build"] == "sound" for row in bench.sheet(2)) >= 6
    (answer,) = bench.campaign.predict("Al90Ni10")
    assert answer["predictions"]["margin"]["high"] <= 0


def test_weights_move_the_picks_and_the_choice_and_may_change(tmp_path):
    def trade_off(al, ni):
        angle, size = np.pi / 2 * (10 + al) / 120, 100 - ni / 2
        return {"a": size * np.sin(angle), "b": size * np.cos(angle)}

    goals = "".join(f'[[objectives]]\nname = "{name}"\ngoal = "maximize"\n' for name in "ab")
    bench = Bench(tmp_path, objectives=goals.replace('"a"', '"a"\nweight = 6'))
    alloys = [(al, ni) for al in (10, 25, 45, 65, 80) for ni in (5, 15)]
    rows = ({"Al": al, "Co": 100 - al - ni, "Ni": ni} | trade_off(al, ni) for al, ni in alloys)
    bench.load("Al,Co,Ni,a,b\n" + "".join(",".join(map(str, r.values())) + "\n" for r in rows))

    def chosen():
        return float(bench.samples()[bench.campaign.insights()["take"]]["Al"])

    bench.step()
    assert chosen() >= 65
    assert min(float(row["Al"]) for row in bench.sheet(1)) >= 55
    bench.edit("weight = 6", "weight = 0.15")
    bench.answer(1, lambda row: trade_off(float(row["Al"]), float(row["Ni"])))
    assert chosen() <= 25
    assert max(float(row["Al"]) for row in bench.sheet(2)) <= 45
    assert bench.campaign.verify(workers=1, strict=True)["replayed"] == 2


def test_a_weight_multiplies_the_shortfall_in_logarithms():
    goals = "".join(
        f'[[objectives]]\nname = "{name}"\ngoal = "maximize"\nweight = {weight}\n'
        for name, weight in (("a", 3), ("b", 1))
    )
    ranking = ParetoRanking(spec(objectives=goals), [])
    scores = compromise(ranking, np.array([[200.0, 100], [100, 200]]))
    assert scores == pytest.approx((np.log(2) * np.array([0.5, 1.5])) ** 2, rel=1e-3)


def test_init_asks_for_the_prices_that_it_lacks(tmp_path):
    asked = []
    campaign = Campaign.create(
        tmp_path,
        "Al-Co-Ni",
        minimize="cost",
        limit=["hardness >= 4 GPa", "hardness <= 6"],
        prices={"Al": 2.5},
        ask_prices=lambda missing: asked.extend(missing) or {"Co": 30, "Ni": 17},
    )
    assert asked == ["Co", "Ni"]
    own = campaign._workspace.view()[0]
    assert (own.space.prices, [*own.measured]) == ({"Al": 2.5, "Co": 30, "Ni": 17}, ["hardness"])
    assert (own.limits[0].window, own.limits[0].unit) == ((4, 6), "GPa")


@pytest.mark.parametrize("others", [{"maximize": "hardness"}, {"phases": "FCC"}])
def test_init_invents_no_price(tmp_path, others):
    campaign = Campaign.create(tmp_path, "Al-Ni", minimize="cost", prices={"Al": 2}, **others)
    with pytest.raises(Refusal, match="price per kg for Ni"):
        campaign.status()
    path = tmp_path / "campaign.toml"
    path.write_text(path.read_text().replace("# prices.Ni = ...", "prices.Ni = 17"))
    assert campaign.status()["objectives"][-1]["name"] == "cost"


def test_init_leaves_a_tables_own_cost_measured(tmp_path):
    table = tmp_path / "heats.csv"
    table.write_text("formula,cost\nAl50Ni50,3\nAl20Ni80,5\nAl70Ni30,2\n")
    Campaign.create(tmp_path / "own", minimize="cost", from_file=table)
    assert "computed" not in (tmp_path / "own" / "campaign.toml").read_text()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"limit": "hardness > 4"}, "is no limit"),
        ({"limit": "hardness >= 4,5"}, "is no limit"),
        ({"limit": ["a >= 4 GPa", "a <= 900 HV"]}, "contradicts"),
        ({"limit": "a >= 4", "prices": {"Al": -1}}, "is no price"),
        ({"limit": "a >= 4", "prices": {"Cu": 9}}, "not among the elements"),
        ({"minimize": "cost", "balance": "Al"}, "nothing to measure"),
    ],
)
def test_init_refuses_an_unclear_goal(tmp_path, options, cause):
    with pytest.raises(Refusal, match=cause):
        Campaign.create(tmp_path, "Al-Ni", **options)
    assert not (tmp_path / "campaign.toml").exists()
