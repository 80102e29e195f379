"""Prior knowledge shapes the first batch and the first predictions, and results overrule it."""

import numpy as np
import pytest
from lab_bench import cli, csv_of

from alloyloop import Refusal

SPACE = 'elements = ["Al", "Co", "Ni"]\nstep = 5'
WEAR = '[[objectives]]\nname = "wear_life"\ngoal = "maximize"\n'
EARLIER = '[optimizer]\nearlier = "old.csv"'


def life(row):
    return 9 - ((float(row["Al"]) - 15) ** 2 + (float(row["Co"]) - 70) ** 2) / 1500


def table(scale):
    """Another lab's alloys, some with an element that we do not use."""
    amounts = np.random.default_rng(0).dirichlet([1, 1, 1, 0.1], 60) * 100
    rows = [dict(zip(["Al", "Co", "Ni", "Fe"], row.round(2), strict=True)) for row in amounts]
    return csv_of([row | {"wear_life": 20 + scale * life(row)} for row in rows])


def started(make, scale):
    bench = make(space=SPACE, objectives=WEAR, tail=EARLIER)
    bench.put("old.csv", table(scale))
    return bench


def test_an_earlier_table_on_another_scale_shapes_the_first_batch(make):
    bench = started(make, 3)
    bench.step()
    assert max(map(life, bench.sheet())) > 8.9 and len(bench.samples()) == 4


def test_results_overrule_an_earlier_table_that_is_reversed(make):
    bench = started(make, -1)
    bench.step()
    for batch in (1, 2, 3):
        bench.drop(bench.filled(batch, measure=lambda row: {"wear_life": life(row)}))
    assert max(map(life, bench.sheet(4))) > 8.7


def test_before_any_result_a_prediction_comes_from_the_earlier_table_and_says_so(make):
    bench = started(make, 3)
    (answer,) = bench.campaign.predict("Al15Co70Ni15")
    prediction = answer["predictions"]["wear_life"]
    assert prediction["value"] == pytest.approx(47, abs=1) and prediction["source"] == "old.csv"
    assert "comes from old.csv" in cli("predict", bench.folder, "Al15Co70Ni15").stderr


def test_before_any_result_hardness_comes_from_the_literature_unless_that_is_turned_off(make):
    space = 'elements = ["Al", "Co", "Cr", "Fe", "Ni"]\nbounds = { Al = [0, 25] }\nmin_elements = 4'
    hardness = '[[objectives]]\nname = "hardness"\ngoal = "maximize"\n'
    answers = make(space=space, objectives=hardness).campaign.predict(["CoCrFeNi", "AlCoCrFeNi"])
    soft, hard = (answer["predictions"]["hardness"] for answer in answers)
    assert soft["low"] < 140 < soft["high"] < hard["value"] and hard["low"] < 500 < hard["high"]
    assert soft["source"] == "the hardness model of high-entropy alloys, in HV"
    with pytest.raises(Refusal, match="Predictions need 3"):
        make(name="off", space=space, objectives=hardness + 'estimate = "none"').campaign.predict(
            "CoNi"
        )


@pytest.mark.parametrize(("name", "signed"), [("elongation", False), ("log10_rate", True)])
def test_only_a_property_with_a_sign_gets_a_negative_interval(make, name, signed):
    bench = make(space=SPACE, objectives=WEAR.replace("wear_life", name) + 'estimate = "none"')
    amounts = [(5, 5), (10, 5), (5, 10), (10, 10), (15, 5)]
    rows = [{"Al": a, "Co": c, "Ni": 100 - a - c} for a, c in amounts]
    bench.load(csv_of([row | {name: x} for row, x in zip(rows, [1, 40, 35, 2, 20], strict=True)]))
    (answer,) = bench.campaign.predict("Al30Co60Ni10")
    assert (answer["predictions"][name]["low"] < 0) == signed


def test_the_search_for_strength_keeps_the_first_batch_out_of_the_aluminides(make):
    bench = make(
        space='elements = ["Al", "Co", "Cr", "Fe", "Ni", "V"]',
        objectives='[[objectives]]\nname = "yield strength"\ngoal = "maximize"',
        tail='[feasibility]\nphases = ["FCC"]',
        batch_size=8,
    )
    bench.step()
    assert sum(float(row["Al"]) >= 30 for row in bench.sheet()) <= 1
