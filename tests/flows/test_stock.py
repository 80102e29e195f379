"""[space] stock: no batch takes more of an element than the lab has."""

import pytest
from lab_bench import HARDNESS

from alloyloop import Refusal

SPACE = """
elements = ["Ni", "Cr", "Re"]
unit = "wt%"
balance = "Ni"
family = "none"
step = { Cr = 1, Re = 0.5 }
bounds = { Cr = [4, 20], Re = [0, 6] }
stock = { Re = 10 }
"""
SHEET = "[sheet]\ningot_grams = 100\nexcess = { Re = 2 }\n"
HOURS = '[[process]]\nname = "hours"\nlevels = [1, 2, 4, 8]\n'


def rhenium_helps(row):
    return {"hardness": 300 + 30 * float(row["Re_wt%"]) - (float(row["Cr_wt%"]) - 12) ** 2}


def pending(bench):
    return [row for row in bench.samples().values() if row["status"] == "pending"]


def grams(rows):
    return [float(row["Re_g"] or 0) for row in rows]


@pytest.mark.parametrize(
    "tail",
    [
        '[seeding]\ninclude = ["Ni-10Cr-5Re"]',
        '[optimizer]\npolicy = "random"',
        f"{HOURS}per_batch = 1",
        f"{HOURS}[melts]\nper_batch = 3\ncoupons = 2",
    ],
)
def test_every_batch_is_whole_and_within_the_stock(make, tail):
    bench = make(tail=f"{SHEET}{tail}", space=SPACE, objectives=HARDNESS, batch_size=6)
    bench.step()
    assert not bench.answer(1, rhenium_helps).refused
    seed, second = grams(bench.sheet(1)), grams(bench.sheet(2))
    assert len(seed) == len(second) == 6
    assert 5 < sum(seed) <= 10 and 5 < sum(second) <= 10
    assert sum(x > 0 for x in seed) >= 2
    assert "random" in tail or max(second) > 10 / 3, "the best pick gets more than an even share"


def test_a_top_up_gets_only_what_is_left_and_add_says_when_it_overdraws(make):
    bench = make("approval = true", SHEET, space=SPACE, objectives=HARDNESS, batch_size=6)
    bench.step()
    bench.edit("Re = 10", "Re = 5")
    bench.step()
    leanest = min(pending(bench), key=lambda row: float(row["Re_wt%"]))
    bench.campaign.approve(reject=[leanest["sample_id"]], reason="no")
    bench.step()
    standing = [1.02 * float(row["Re_wt%"]) for row in pending(bench)]
    assert len(standing) == 6 and sum(standing) <= 5
    bench.campaign.add("Ni-7.5Cr-6Re", reason="a hunch")
    assert "takes more Re than stock allows" in bench.campaign.history()[-1]["summary"]


@pytest.mark.parametrize(
    ("bounds", "tail", "cause"),
    [
        (
            "[3, 6]",
            "",
            "allows 10 g of Re, but a batch of 4 ingots of 100 g takes at least 12.24 g",
        ),
        ("[0, 12]", '[seeding]\ninclude = ["Ni-5Cr-11Re"]', "100 g of Ni-5Cr-11Re takes at least"),
    ],
)
def test_a_stock_that_no_batch_can_meet_is_refused(make, bounds, tail, cause):
    bench = make(tail=SHEET + tail, space=SPACE.replace("[0, 6]", bounds), objectives=HARDNESS)
    with pytest.raises(Refusal, match=cause):
        bench.step()


def test_a_batch_is_short_and_says_so_once_the_lean_alloys_are_used_up(make):
    space = SPACE.replace("[4, 20]", "[4, 4]").replace("Re = 10", "Re = 6")
    bench = make(tail=SHEET, space=space, objectives=HARDNESS, batch_size=6)
    bench.step()
    assert sorted(grams(bench.sheet())) == [0, 0.51, 1.02, 1.53, 2.04]
    assert "leaves too little for a whole batch" in str(bench.status())
    assert not bench.step().done
