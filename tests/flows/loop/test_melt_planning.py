"""Batches under [melts]: which melts are cast, and which coupons are cut."""

from collections import Counter

import numpy as np
import pytest
from aged_coupons import GOAL, HOURS, PROCESS, SPACE, TEMPERATURES, hardness
from lab_bench import csv_of, rows_of

from alloyloop.domain.numerics.pareto import hypervolume
from alloyloop.domain.optimizer.ehvi import RAYS, NondominatedPartition
from alloyloop.flows.reporting import replay

COARSE = SPACE.replace("0.05", "0.2")
MOULD = '[[process]]\nname = "mould"\nlevels = ["chill", "sand"]\nof_melt = true\n'


@pytest.fixture
def ageing(make):
    def build(melts="per_batch = 2\ncoupons = 6", runs="", tail="", space=COARSE, size=8, **more):
        process = PROCESS.replace("[melts]", f"[melts]\n{melts}").replace('"°C"', f'"°C"\n{runs}')
        return make(space=space, objectives=GOAL, tail=process + tail, batch_size=size, **more)

    return build


def measured(row):
    numbers = {name: float(row[name]) for name in ("Mg", "Si", "ageing", "hours")}
    return {"hardness": round(hardness(numbers, numbers), 1)}


def batch(bench, number):
    rows = bench.samples().values()
    return [row for row in rows if row["batch"] == str(number) and row["status"] != "cancelled"]


def answer(bench, number, more=lambda row: {}):
    rows = batch(bench, number)
    results = [{"sample_id": row["sample_id"]} | measured(row) | more(row) for row in rows]
    assert not bench.drop(csv_of(results), f"results-{number}.csv").refused


def melts(rows):
    return Counter(row["melt_id"] for row in rows)


def check(bench, sizes, per_batch=2, coupons=6):
    """Every batch is full and keeps the limits, and the record replays."""
    seen, everything = set(), []
    for number, size in enumerate(sizes, 1):
        everything += (rows := batch(bench, number))
        assert len(rows) == size and len(melts(rows).keys() - seen) <= per_batch
        seen |= melts(rows).keys()
    assert max(melts(everything).values()) <= coupons
    assert len({(r["melt_id"], r["Mg"], r["Si"], r.get("mould")) for r in everything}) == len(seen)
    alloys = {(r["Mg"], r["Si"], r.get("mould"), r["ageing"], r["hours"]) for r in everything}
    assert len(alloys) == len(everything)
    assert not bench.campaign.verify(strict=True)["not_replayable_here"]


def test_the_seed_spreads_treatments_within_each_melt(ageing):
    bench = ageing("per_batch = 2", size=16)
    bench.step()
    rows = batch(bench, 1)
    assert list(melts(rows).values()) == [8, 8]
    for melt in melts(rows):
        own = [row for row in rows if row["melt_id"] == melt]
        hours = [float(row["hours"]) for row in own]
        assert len({row["ageing"] for row in own}) == 3 and max(hours) >= 16 * min(hours)


def test_batches_cut_new_and_earlier_melts_within_the_furnace_runs(ageing, monkeypatch):
    bench = ageing(runs="per_batch = 2", tail=MOULD)
    bench.step()
    answer(bench, 1)
    bench.edit("per_batch = 2\ncoupons", "per_batch = 1\ncoupons")
    answer(bench, 2)
    check(bench, [8, 8, 8])
    assert all(len({row["ageing"] for row in batch(bench, n)}) <= 2 for n in (1, 2, 3))
    lines = {r["melt_id"]: bench.campaign.explain(r["sample_id"])["why"] for r in batch(bench, 3)}
    assert "Cut from the new melt LF-003-M1" in lines.pop("LF-003-M1")
    assert lines and all(f"Another coupon of {melt}" in line for melt, line in lines.items())
    # Another build cannot replay them, and checks their limits.
    monkeypatch.setattr(replay, "_difference", lambda *_: "it differs")
    monkeypatch.setattr("alloyloop.flows.reporting.audit.versions", lambda: {"code": "later"})
    assert len(bench.campaign.verify()["not_replayable_here"]) == 3


def test_a_melt_that_failed_or_is_used_up_is_not_cut_again(ageing):
    bench = ageing()
    bench.step()
    failed, spent = melts(rows := batch(bench, 1))
    bench.campaign.mark_used_up(spent)
    bench.load(f"id,status\n{failed},failed\n")
    own = [{"sample_id": r["sample_id"]} | measured(r) for r in rows if r["melt_id"] == spent]
    bench.drop(csv_of(own))
    later = batch(bench, 2)
    assert len(later) == 8 and not melts(later).keys() & {failed, spent}
    chances = {(one["melt_id"], round(one["probability"], 9)) for one in bench.status()["awaited"]}
    assert len(chances) == len(melts(later))
    assert (rows[0]["Mg"], rows[0]["Si"]) not in {(row["Mg"], row["Si"]) for row in later}


def test_a_furnace_list_with_a_changed_time_is_refused(ageing):
    bench = ageing()
    bench.step()
    rows = rows_of((bench.folder / "outbox" / "furnace-list-001.csv").read_text("utf-8-sig"))
    assert not bench.drop(csv_of(rows), "as sent.csv").refused
    rows[-1]["withdraw_after"] = "7.5 h"
    (refusal,) = bench.drop(csv_of(rows), "changed.csv").refused
    assert f'{rows[-1]["sample_id"]} has "7.5 h" under withdraw_after' in refusal


def test_rejections_edits_and_reproposals_keep_the_limits(ageing):
    bench = ageing(top="approval = true")
    bench.step()
    bench.campaign.repropose(reason="another look")
    bench.edit("per_batch = 2\ncoupons = 6", "per_batch = 1\ncoupons = 9")
    bench.step()
    check(bench, [8], per_batch=1, coupons=9)
    bench.campaign.approve(reject=[batch(bench, 1)[0]["sample_id"]], reason="the furnace is busy")
    bench.step()
    check(bench, [8], per_batch=1, coupons=9)


def test_adding_melts_to_the_spec_replans_a_batch_that_has_not_gone_out(make):
    plain = PROCESS.replace("[melts]", "# melts")
    bench = make("approval = true", plain, COARSE, GOAL, 8)
    bench.step()
    bench.edit("# melts", "[melts]")
    bench.step()
    check(bench, [8])


def test_overlapping_batches_count_the_coupons_that_are_out(ageing):
    bench = ageing(top="max_pending = 16")
    bench.step()
    answer(bench, 1)
    check(bench, [8, 8, 8])


def test_a_pool_offers_only_the_coupons_that_it_lists(ageing):
    listed = [
        {"Al": 99.2 - mg, "Mg": mg, "Si": 0.8, "ageing": heat, "hours": hours}
        for n, mg in enumerate((0.4, 0.6, 0.8, 1.0, 1.2))
        for heat in TEMPERATURES[:2]
        for hours in HOURS[n % 2 :: 2]
    ]
    bench = ageing(space='elements = ["Al", "Mg", "Si"]\npool = "pool.csv"')
    bench.put("pool.csv", csv_of(listed))
    bench.step()
    answer(bench, 1)
    check(bench, [8, 8])
    offered = {(row["Mg"], row["ageing"], row["hours"]) for row in listed}
    for row in bench.samples().values():
        assert tuple(float(row[name]) for name in ("Mg", "ageing", "hours")) in offered


def test_coupons_are_planned_beside_phases_limits_and_expensive_tests(ageing):
    tail = """
[feasibility]
phases = ["FCC"]
[[limits]]
name = "elongation"
min = 8
[[tests]]
name = "tensile"
measures = ["elongation"]
per_batch = 3
"""
    bench = ageing(tail=tail)
    bench.step()
    answer(bench, 1, lambda row: {"phase": "FCC" if float(row["hours"]) < 32 else "FCC+sigma"})
    check(bench, [8, 8])
    assert "tests_ordered" in bench.kinds()


@pytest.mark.parametrize("policy", ["auto", "random"])
def test_ask_and_tell_name_the_melts_and_cast_a_named_alloy(ageing, policy):
    tail = f'[optimizer]\npolicy = "{policy}"\n[seeding]\ninclude = ["Al98.4Mg1Si0.6"]\n'
    campaign = (bench := ageing(tail=tail)).campaign
    asked = campaign.ask()
    assert asked.melt_id.nunique() == 2 and ((asked.Mg == 1) & (asked.Si == 0.6)).sum() == 4
    campaign.tell([{"sample_id": r["sample_id"]} | measured(r) for r in batch(bench, 1)])
    assert len(campaign.ask()) == 8
    check(bench, [8, 8])


def test_the_drawn_gain_of_a_set_is_what_it_adds_to_the_hypervolume():
    front, added, zero = (
        np.array([[0.8, 0.3], [0.4, 0.7]]),
        np.array([[1, 0.5], [0.6, 0.9]]),
        np.zeros(2),
    )
    gains = NondominatedPartition(front, zero, np.ones(2)).drawn_gains(np.tile(added, (RAYS, 1, 1)))
    exact = hypervolume(np.vstack([front, added]), zero) - hypervolume(front, zero)
    assert gains.max(axis=1).mean() == pytest.approx(exact, rel=0.02)
