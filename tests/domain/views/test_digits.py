"""A prediction, a gain or an effect has no more digits than its uncertainty supports."""

import pytest
from lab_bench import HARDNESS

from alloyloop import interval
from alloyloop.domain.text import change_with_margin, estimate, estimated_change
from alloyloop.domain.views.outlook import outlook, worthwhile


@pytest.mark.parametrize(
    ("value", "low", "high", "words"),
    [
        (1071.3, 918.4, 1223.1, "1070 (920 to 1220)"),
        (256.71, 240.8, 272.6, "257 (241 to 273)"),
        (7.6612, 7.5, 7.82, "7.66 (7.50 to 7.82)"),
        (-0.4, -210, 205, "0 (-210 to 200)"),
        (1432, 31, 30512, "1000 (30 to 31000)"),
        (2.31e-8, 1.12e-8, 4.94e-8, "2.3e-08 (1.1e-08 to 4.9e-08)"),
        (812.3456, 812.3455, 812.3457, "812.3"),
        (2.5087, 2.5087, 2.5087, "2.509"),
    ],
)
def test_an_interval_is_rounded_by_its_width(value, low, high, words):
    assert interval({"value": value, "low": low, "high": high}) == words


def test_gains_and_effects_follow_the_same_rule():
    assert [estimate(gain, gain) for gain in (76.2, 13.4, 0.0312)] == ["80", "13", "0.03"]
    assert [estimated_change(gap, 90) for gap in (184.6, -53, 3)] == ["+180", "−50", ""]
    assert change_with_margin(12.34, 5.2) == "+12 ± 5"
    assert change_with_margin(-0.00604, 0.00182) == "−0.0060 ± 0.0018"
    assert change_with_margin(0.2, 8) == "0 ± 8"


def test_a_negligible_gain_is_not_offered(make):
    bench = make(objectives=HARDNESS)
    bench.load("Al,Ni,hardness\n10,90,2.509\n")
    spec, ledger, _ = bench.campaign._workspace.view()
    prospect = {
        "chance": 0.8,
        "leader": next(iter(ledger.records)),
        "values": {"hardness": 2.509},
        "objective": "hardness",
        "gain": 8e-6,
        "newcomers": 1.0,
        "advance": 0.05,
    }
    words = outlook(spec, ledger, prospect, "Another batch has")
    assert words.endswith("of 2.509, but by less than 0.1%. Little is left to gain.")
    assert not worthwhile(prospect) and worthwhile(prospect | {"gain": 0.1})
