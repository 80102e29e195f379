"""[incumbent]: the alloy to beat. All results here are simulated."""

import pytest
from lab_bench import Bench, spec

from alloyloop import Refusal
from alloyloop.domain.record.incumbent import Baseline
from alloyloop.domain.spec.properties import Property
from alloyloop.domain.views.incumbent import relative
from alloyloop.flows.reporting.proposal_checks import space_faults

SPACE = """unit = "wt%"
elements = ["Al", "Mg", "Si", "Cu", "Cr"]
balance = "Al"
step = 0.1
bounds = { Mg = [0.3, 0.8], Si = [0.4, 1.2], Cu = [0, 0.3], Cr = [0, 0] }
prices = { Al = 2, Mg = 4, Si = 3, Cu = 10, Cr = 10 }"""
GOALS = """
[[objectives]]
name = "score"
goal = "maximize"
[[objectives]]
name = "cost"
goal = "minimize"
computed = "cost"
[[process]]
name = "ageing"
unit = "°C"
levels = [160, 180, 200]
"""
INCUMBENT = '[incumbent]\nalloy = "AA6061"\nset = { ageing = 175 }\n'
OTHERS = "Al-0.5Mg-0.5Si,160,220\nAl-0.8Mg-1Si,180,300\nAl-0.6Mg-0.8Si,200,240\n"


def bench_of(folder, tail=INCUMBENT, goals=GOALS):
    return Bench(folder, tail=tail, space=SPACE, objectives=goals)


@pytest.mark.parametrize("more", ["", "per_batch = 1\n", "[melts]\nper_batch = 2\ncoupons = 4\n"])
def test_it_is_made_first_and_once_although_it_breaks_the_rules(tmp_path, more):
    bench = bench_of(tmp_path, goals=GOALS + more)
    bench.step()
    first = bench.sheet()[0]
    assert [float(first[key]) for key in ("Mg_wt%", "Cr_wt%", "ageing")] == [1.0, 0.2, 175]
    assert bench.campaign.explain("LF-001-01")["method"] == "the incumbent"
    ledger = bench.campaign._workspace.ledger()
    picks = [record.sample for record in ledger.batch(1)]
    assert len(picks) == 4
    assert not list(space_faults(spec(tail=INCUMBENT, space=SPACE, objectives=GOALS), picks, None))
    bench.answer(measure=lambda row: {"score": 250 if row["ageing"] == "175" else 280})
    assert not any(row["ageing"] == "175" for row in bench.sheet(2))
    status = bench.status()
    assert status["incumbent"]["samples"] == ["LF-001-01"]
    assert {one["vs_incumbent"]["score"]["shown"] for one in status["best"]} == {"+12%"}


def test_it_gets_the_expensive_test_although_it_cannot_be_taken(tmp_path):
    funnel = '[[properties]]\nname = "cheap"\n[[tests]]\nname = "pull"\nmeasures = ["score"]\n'
    bench = bench_of(tmp_path, f"{funnel}per_batch = 1\n{INCUMBENT}")
    bench.step()
    bench.answer(measure=lambda row: {"cheap": 10 - float(row["Mg_wt%"])})
    (order,) = bench.status()["to_test"]
    assert (order["sample_id"], order["method"]) == ("LF-001-01", "chosen as the incumbent")


def test_imported_heats_count_if_they_had_its_treatment(tmp_path):
    bench = bench_of(tmp_path)
    heats = "AA6061,175,240\n6061,175,250\n6061,175,260\n6061,200,100\n"
    bench.load(f"formula,ageing,score\n{heats}{OTHERS}")
    bench.step()
    assert not any(float(row["Cr_wt%"]) for row in bench.sheet())
    campaign, incumbent = bench.campaign, bench.status()["incumbent"]
    assert incumbent["values"]["score"] == 250
    # Al-1Mg-0.6Si-0.28Cu-0.2Cr, by hand.
    assert incumbent["values"]["cost"] == pytest.approx(2 + 0.02 + 0.006 + 0.0224 + 0.016, abs=2e-3)
    assert incumbent["sources"] == {"score": "measured", "cost": "computed"}
    found = campaign.insights()
    assert "score 300 (+20%)" in found["answers"]["take"]
    assert campaign.explain(found["take"])["vs_incumbent"]["score"]["ratio"] == 1.2
    (answer,) = campaign.predict("Al-0.7Mg-0.9Si", {"ageing": 180})
    gap = answer["predictions"]["score"]["value"] - 250
    assert answer["vs_incumbent"]["score"]["difference"] == pytest.approx(gap)
    page = campaign.report().read_text()
    assert "300 (+20%)" in page
    assert page.count("star-open") >= 2


def test_analysed_heats_count_by_the_name_of_their_grade(tmp_path):
    bench = bench_of(tmp_path)
    bench.load(
        "id,grade,Mg,Si,Cu,Cr,ageing,score\n"
        "K1,AA6061,0.97,0.63,0.25,0.18,175,280\n"
        "K2,6061,1.04,0.58,0.3,0.21,175,290\n"
        "K3,trial,1.02,0.61,0.3,0.2,175,100\n"
        "K4,6061,2.5,0.2,0,0.2,175,100\n"
    )
    assert bench.status()["incumbent"]["values"]["score"] == 285


def test_without_results_it_is_predicted_and_says_so(tmp_path):
    bench = bench_of(tmp_path)
    bench.load(f"formula,ageing,score\n{OTHERS}")
    assert "no result yet for score" in bench.status()["incumbent"]["words"]
    incumbent = bench.campaign.insights()["incumbent"]
    assert incumbent["sources"] == {"score": "predicted", "cost": "computed"}
    assert "(predicted)" in incumbent["words"]


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ('alloy = "Al-1Mg"', "set = { ageing = ... }"),
        ('alloy = "Al-1Mg"\nset = { aging = 175 }', "ageing"),
        ('alloy = "Al-1Mg"\nset = { ageing = "175 C" }', "as a number"),
        ('alloy = "AA7075"', "lacks Zn"),
    ],
)
def test_an_unclear_one_is_refused(keys, cause):
    with pytest.raises(Refusal, match=r"\[incumbent\]") as refusal:
        spec(tail=f"[incumbent]\n{keys}", space=SPACE, objectives=GOALS)
    assert cause in str(refusal.value)


@pytest.mark.parametrize(
    ("keys", "value", "baseline", "words"),
    [
        ({"unit": "MPa"}, (280, 0), (250, 0), "+12%"),
        ({"unit": "MPa"}, (250, 0), (250, 0), "same"),
        ({"unit": "%"}, (10, 0), (12, 0), "−2 points"),
        ({"unit": "°C"}, (60, 0), (30, 0), "+30 °C"),
        ({"unit": "mm"}, (2, 0), (0, 0), "+2 mm"),
        ({"unit": "h"}, (1000, 1), (500, 0), ">+100%"),
        ({"unit": "h"}, (500, 0), (1000, 1), "<−50%"),
        ({"unit": "h"}, (1000, 1), (1000, 1), ""),
        ({"levels": ["cracked", "sound"]}, (1, 0), (0, 0), "+1 level"),
    ],
)
def test_a_value_is_worded_as_its_scale_allows(keys, value, baseline, words):
    one = Property(name="result", **keys)
    assert relative(one, value[0], Baseline(*baseline, "measured"), value[1]) == words
