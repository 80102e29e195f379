"""What `insights`, the report and `predict` say of melts and their coupons."""

import json
import re

import numpy as np
import pytest
from aged_coupons import GOAL, PROCESS, SPACE, any_alloy, coupons, hardness
from lab_bench import Bench, csv_of

from alloyloop import Refusal

MOULD = '[[process]]\nname = "mould"\nlevels = ["chill", "sand"]\nof_melt = true\n'
QUENCH = '[melts]\n[[process]]\nname = "quench"\nlevels = ["water", "<b>air"]\n'
ALLOY = {"Al": 98.2, "Mg": 1.0, "Si": 0.8}


def imported(folder, rows, tail=PROCESS, **cells):
    bench = Bench(folder, space=SPACE, objectives=GOAL, tail=tail)
    table = [
        {"melt_id": melt, **{k: round(x, 2) for k, x in alloy.items()}, **treatment, **cells}
        | {"hardness": round(value, 1)}
        for melt, alloy, treatment, value in rows
    ]
    bench.load(csv_of(table))
    return bench


def figures(bench):
    page = bench.campaign.report().read_text(encoding="utf-8").partition('id="melts"')[2]
    scripts = re.findall(r'application/json">(.*?)</script>', page.partition('id="models"')[0])
    return [json.loads(script) for script in scripts]


@pytest.fixture(scope="module")
def aged(tmp_path_factory):
    """Four melts of one alloy. The last is 15 HV harder than the others."""
    rows = coupons(np.random.default_rng(0), [ALLOY] * 4, 10)
    rows = [
        (m, a, t, hardness(a, t) + 15 * (m == "M3") + n % 3) for n, (m, a, t, _) in enumerate(rows)
    ]
    return imported(tmp_path_factory.mktemp("aged") / "c", rows, PROCESS + MOULD, mould="sand")


def test_insights_give_both_kinds_of_scatter_in_the_unit(aged):
    found = aged.campaign.insights()
    scatter = found["properties"]["hardness"]["scatter"]
    assert scatter["melt_to_melt"] == pytest.approx(7.5, rel=0.4) and scatter["repeated_melts"] == 4
    assert re.search(r"HV from coupon to coupon.*HV from melt to melt", found["scatter"])
    assert "too few melts" in found["answers"]["models"]


def test_melt_scatter_is_not_claimed_before_an_alloy_is_melted_twice(tmp_path):
    rng = np.random.default_rng(1)
    bench = imported(tmp_path / "c", coupons(rng, [any_alloy(rng) for _ in range(3)], 5))
    assert "No alloy has been melted twice" in bench.campaign.insights()["scatter"]


def test_the_report_has_each_melts_curves_with_a_line_for_each_temperature(aged):
    found = figures(aged)
    assert [figure["layout"]["xaxis"]["type"] for figure in found] == ["log"] * 4
    named = [trace for trace in found[0]["data"] if trace["name"]]
    assert [trace["name"] for trace in named] == ["150 °C", "175 °C", "200 °C"]
    assert sum(len(trace["x"]) for trace in named) == 10


def test_a_melt_that_varies_only_in_a_category_is_drawn_by_its_names(tmp_path):
    levels = (("water", 110), ("<b>air", 80))
    rows = [(f"M{n}", ALLOY, {"quench": q}, y + n) for n in range(2) for q, y in levels]
    first, _ = figures(imported(tmp_path / "c", rows, QUENCH))
    assert first["layout"]["xaxis"]["ticktext"] == ["water", "&lt;b&gt;air"]


def test_a_melt_or_its_coupon_under_another_treatment_has_that_melts_offset(aged):
    campaign, treatment = aged.campaign, {"ageing": 175, "hours": 8}
    coupon, row = list(aged.samples().items())[-1]
    (melt,) = campaign.predict(row["melt_id"], treatment)
    (new,) = campaign.predict("Al98.2Mg1Si0.8", treatment | {"mould": "sand"})
    assert campaign.predict(coupon, treatment) == [melt] and melt["melt_id"] == row["melt_id"]
    own, fresh = (answer["predictions"]["hardness"] for answer in (melt, new))
    assert own["value"] == pytest.approx(hardness(ALLOY, treatment) + 16, abs=3)
    assert own["value"] > fresh["value"] + 8
    assert own["high"] - own["low"] < (fresh["high"] - fresh["low"]) / 2
    (longer,) = campaign.predict(coupon, {"hours": 64})
    assert longer["treatment"] == {"ageing": float(row["ageing"]), "hours": 64, "mould": "sand"}
    with pytest.raises(Refusal, match="was cast with mould = sand"):
        campaign.predict(coupon, {"mould": "chill"})
