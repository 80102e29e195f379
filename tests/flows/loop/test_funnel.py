import json

import pytest
from lab_bench import cli, csv_of, follow, rows_of, spec

from alloyloop import Campaign, Refusal
from alloyloop.domain.record import lifecycle
from alloyloop.flows.workspace import Workspace

GOALS = """
[[objectives]]
name = "strength"
goal = "maximize"
estimate = "none"
[[properties]]
name = "hardness"
estimate = "none"
"""
TENSION = '[[tests]]\nname = "tension"\nmeasures = ["strength"]\nper_batch = 2\n'
SIMULATED = '[lab]\nkind = "simulated"\n'


def hardness(row):
    return {"hardness": 200 + 4 * float(row["Al"]) - (float(row["Co"]) - 30) ** 2 / 20}


def to_test(bench):
    return [one["sample_id"] for one in bench.status()["to_test"]]


def run_tests(bench, name):
    rows = rows_of((bench.folder / "outbox" / name).read_text())
    filled = [row | {"strength": 3 * hardness(row)["hardness"], "notes": "ductile"} for row in rows]
    report = bench.drop(csv_of(filled), name)
    assert not report.refused
    return report


@pytest.fixture
def funnel(make):
    def screened(top="", tail=TENSION):
        bench = make(top, tail, objectives=GOALS, batch_size=6)
        bench.step()
        if "approval" in top:
            bench.campaign.approve()
            bench.step()
        assert not bench.answer(1, lambda row: hardness(row) | {"notes": "as cast"}).refused
        return bench

    return screened


def test_screening_settles_a_batch_and_the_hardest_are_tested_first(funnel):
    bench = funnel()
    first = bench.sheet(1)
    assert "strength" not in first[0] and bench.status()["measured"] == 6
    hardest = max(first, key=lambda row: hardness(row)["hardness"])["sample_id"]
    assert len(to_test(bench)) == 2 and to_test(bench)[0] == hardest
    sheet = rows_of((bench.folder / "outbox/tension-002.csv").read_text())
    assert [row["sample_id"] for row in sheet] == to_test(bench)
    assert sheet[0]["strength"] == "" and "status" not in sheet[0]
    mean = lambda rows: sum(hardness(row)["hardness"] for row in rows) / 6  # noqa: E731
    assert mean(bench.sheet(2)) > mean(first) + 50
    assert bench.campaign.explain(bench.sheet(2)[0]["sample_id"])["method"] == "policy: auto"


def test_late_tests_hold_up_nothing_and_the_last_ones_are_awaited(funnel):
    bench = funnel("max_batches = 2")
    assert not bench.answer(2, hardness).finished and len(set(to_test(bench))) == 4
    status = bench.status()
    assert status["state"] == "waiting" and not status["best"] and "4 tests" in status["next"]
    assert not run_tests(bench, "tension-003.csv").finished
    status = bench.status()
    assert len(status["best"]) == 1 and status["promising"]
    assert run_tests(bench, "tension-002.csv").finished
    assert [row["status"] for row in rows_of(bench.campaign.export(table="tests"))] == [
        "measured"
    ] * 4
    assert bench.campaign.verify(strict=True)["replayed"] == 4


def test_a_samples_own_hardness_sharpens_its_strength(funnel):
    bench = funnel()
    run_tests(bench, "tension-002.csv")
    freak = bench.sheet(2)[0]
    bench.drop(
        f"sample_id,hardness\n{freak['sample_id']},{hardness(freak)['hardness'] + 30}", "a.csv"
    )
    own, alloy = bench.campaign.predict([freak["sample_id"], freak["formula"]])
    assert own["sample_id"] == freak["sample_id"] and alloy["sample_id"] is None
    assert own["predictions"]["hardness"]["source"] == "measured"
    strength = own["predictions"]["strength"]
    assert strength["low"] < 3 * (hardness(freak)["hardness"] + 30) < strength["high"]
    assert strength["value"] > alloy["predictions"]["strength"]["value"]
    assert "no sample" in cli("predict", bench.folder, "LF-009-01").stderr


def test_tests_wait_for_approval_and_a_rejected_one_is_replaced(funnel):
    bench = funnel("approval = true")
    first, second = to_test(bench)
    assert bench.status()["state"] == "awaiting_approval"
    assert not [*bench.folder.glob("outbox/tension*")]
    summary = bench.campaign.approve(reject=f"{first}:tension", reason="cracked")
    assert summary == f"6 samples and 1 test approved; rejected: tension of {first}"
    bench.step()
    assert to_test(bench)[0] == second and first not in to_test(bench)
    assert len(to_test(bench)) == 2 and bench.status()["state"] == "awaiting_approval"
    bench.campaign.approve()
    bench.step()
    assert len(rows_of((bench.folder / "outbox/tension-002.csv").read_text())) == 2
    assert bench.campaign.verify(strict=True)["replayed"] == 4


def test_a_rejected_alloy_starts_no_round_of_tests(make):
    bench = make("approval = true", TENSION, objectives=GOALS)
    bench.step()
    bench.campaign.approve(reject="LF-001-01", reason="no cobalt in stock")
    bench.step()
    bench.step()
    assert not Workspace(bench.folder).ledger().rounds


def test_a_person_can_order_and_cancel_and_an_unordered_result_is_welcome(funnel):
    bench = funnel()
    first = to_test(bench)[0]
    own, other = [r["sample_id"] for r in bench.sheet(1) if r["sample_id"] not in to_test(bench)][
        :2
    ]
    assert "--test" in cli("cancel", bench.folder, first, "--reason", "broke").stderr
    cli("cancel", bench.folder, first, "--test", "tension", "--reason", "broke")
    cli("order", bench.folder, "Tension", own, "--reason", "curious")
    bench.drop(f"sample_id,strength\n{other},700\n", "extra.csv")
    assert own in to_test(bench) and first not in to_test(bench)
    assert bench.status()["best"][0]["sample_id"] == other
    assert own in (bench.folder / "outbox/tension-002-2.csv").read_text()
    assert "tension (cancelled), chosen for its" in cli("explain", bench.folder, first).stdout
    pending = bench.sheet(2)[0]["sample_id"]
    for sample, cause in ((own, "already ordered"), (other, "has had"), (pending, "nothing to")):
        with pytest.raises(Refusal, match=cause):
            bench.campaign.order("tension", sample, reason="again")
    bench.answer(2, hardness)
    assert first not in to_test(bench)


def test_a_sample_that_is_ruled_out_gets_no_test(make):
    rules = f'{TENSION}[feasibility]\nprior = "none"\n[[limits]]\nname = "cost"\nmax = 5'
    bench = make(tail=rules, objectives=GOALS, batch_size=4)
    bench.step()
    ids = [row["sample_id"] for row in bench.sheet()]
    rows = ["900,1,sigma,", "800,9,FCC,", "700,1,FCC,failed", "100,1,FCC,"]
    lines = [f"{name},{row}" for name, row in zip(ids, rows, strict=True)]
    bench.drop("\n".join(["sample_id,hardness,cost,phase,status", *lines]))
    assert to_test(bench) == ids[3:]


def test_a_test_with_open_orders_keeps_its_name(funnel):
    bench = funnel()
    bench.edit('name = "tension"', 'name = "pull"')
    assert "must keep its name" in bench.step().refused[0] and len(to_test(bench)) == 2


def test_a_simulated_lab_holds_tests_back_by_their_delay(make):
    bench = make("max_batches = 4", f"{TENSION}delay = 1\n{SIMULATED}", objectives=GOALS)
    tested = []
    while not bench.step().finished:
        tested.append(sum(row["strength"] != "" for row in bench.samples().values()))
    assert tested == [0, 0, 0, 2, 4]
    assert sum(row["strength"] != "" for row in bench.samples().values()) == 8
    (run,) = bench.campaign.backtest(repeats=1, workers=1)["runs"]
    made = [{k: float(row[k]) for k in ("Al", "Co", "Ni")} for row in bench.samples().values()]
    assert [alloy for batch in run["batches"] for alloy in batch] == made
    assert 0 < run["hypervolume"][0] <= run["hypervolume"][-1] <= 1


@pytest.mark.parametrize(
    ("top", "tail", "cause"),
    [
        ("", TENSION.replace('["strength"]', '["strenght"]'), 'Did you mean "strength"'),
        ("", TENSION + TENSION.replace("tension", "again"), "named twice"),
        ("", TENSION.replace('"strength"', '"strength", "hardness"'), "nothing tells which"),
        ("", TENSION.replace("tension", "../x"), "name"),
        ("", TENSION.replace("tension", "Batch"), "already in use"),
        ("", TENSION + 'lab = { action = "pull" }', "kind and url of an instrument"),
        ("", TENSION + 'lab = {}\n[lab]\nkind = "madsci"\nurl = "http://x"', "how the test is run"),
        ("max_pending = 3", "", "below batch_size"),
    ],
)
def test_a_funnel_that_cannot_work_is_refused(top, tail, cause):
    with pytest.raises(Refusal, match=cause):
        spec(top, tail, objectives=GOALS)


def test_the_manuals_refractory_campaign(tmp_path):
    follow("how-to/expensive-tests.md", tmp_path)
    campaign = Campaign.open(tmp_path / "refractory")
    status = json.loads(cli("status", tmp_path / "refractory", "--json").stdout)
    assert status["batches"] == 2 and "REF-001-03" in [one["sample_id"] for one in status["best"]]
    assert {one["test"] for one in status["to_test"]} == {"compression"}
    (answer,) = campaign.predict("REF-001-06")
    assert 400 < answer["predictions"]["hot_strength"]["value"] < 560


def test_with_max_pending_a_batch_goes_out_whenever_it_fits(make):
    bench = make("max_pending = 10\nmax_batches = 4")
    bench.step()
    assert bench.status()["pending"] == 8
    lines = bench.filled(2).splitlines()
    bench.drop("\n".join(lines[:2]), "a.csv")
    assert bench.status()["batches"] == 2
    bench.drop("\n".join(lines[:4]), "b.csv")
    assert (bench.status()["batches"], bench.status()["pending"]) == (3, 9)
    for batch in (1, 2, 3):
        assert not bench.answer(batch).finished
    assert bench.answer(4).finished
    assert len({row["formula"] for row in bench.samples().values()}) == 16
    assert bench.campaign.verify(strict=True)["replayed"] == 4


def test_overlapping_batches_can_stall(make):
    bench = make("max_pending = 8", "[stopping]\nstall_batches = 1")
    bench.step()
    flat = lambda row: {"hardness": 5, "density": 8}  # noqa: E731
    finished = [bench.answer(batch, flat).finished for batch in (1, 2, 3, 4)]
    assert finished == [False, False, False, True] and bench.status()["batches"] == 4


def test_force_takes_a_size(bench):
    assert cli("step", bench.folder, "--force", 2).returncode == 0
    assert len(bench.sheet(2)) == 2 and bench.step().done == []
    assert bench.campaign.verify(strict=True)["replayed"] == 2
    assert "1 to 500" in cli("step", bench.folder, "--force", 0).stderr


def test_a_remake_gets_its_originals_test_and_may_put_it_in_doubt(funnel):
    bench = funnel("max_batches = 1")
    assert run_tests(bench, "tension-002.csv").finished
    (best,) = bench.status()["best"]
    twin = bench.campaign.remake(best["sample_id"], reason="confirm the leader").sample_id
    bench.step()
    assert not bench.drop(f"sample_id,hardness\n{twin},100\n", "twin.csv").finished
    assert to_test(bench) == [twin]
    assert bench.drop(f"sample_id,strength\n{twin},300\n", "weak.csv").finished
    (doubted,) = bench.status()["left_out"]
    assert doubted["remark"] == f"the same alloy gave strength 300 as {twin}"
    assert doubted["sample_id"] == best["sample_id"] != bench.status()["best"][0]["sample_id"]
    assert bench.campaign.verify(strict=True)


def test_batches_that_are_screened_together_each_have_their_round(make):
    bench = make("max_pending = 8\nmax_batches = 2", TENSION, objectives=GOALS)
    bench.step()
    bench.put("inbox/1.csv", bench.filled(1, hardness))
    bench.answer(2, hardness)
    assert [one["round"] for one in bench.status()["to_test"]] == [2, 2, 3, 3]


def test_the_sheet_for_a_test_has_the_labs_own_names(make):
    bench = make(tail=TENSION, objectives=GOALS)
    bench.load("id,Al,Co,Ni,hardness\nB7,10,40,50,210\nB8,20,40,40,290\nB9,5,5,90,120\n")
    bench.step()
    rows = rows_of((bench.folder / "outbox/tension-001.csv").read_text())
    assert rows[0]["lab_id"] == bench.status()["to_test"][0]["lab_id"] == "B8"
    run_tests(bench, "tension-001.csv")
    assert not to_test(bench) and bench.status()["best"][0]["lab_id"] == "B8"


@pytest.mark.parametrize(
    ("status", "advice"), [("cancelled", '--test "tension"'), ("failed", "--withdraw status")]
)
def test_a_status_that_may_be_meant_for_the_test_is_flagged(funnel, status, advice):
    bench = funnel()
    bench.drop(f"sample_id,status\n{to_test(bench)[0]},{status}\n")
    assert [advice in flag for flag in bench.status()["flags"]] == [True]


def test_a_campaign_that_ends_untested_suggests_a_test(funnel):
    bench = funnel("max_batches = 1")
    cli("cancel", bench.folder, *to_test(bench), "--test", "tension", "--reason", "they broke")
    assert bench.step().finished and "alloyloop order" in bench.status()["next"]


def test_the_remake_of_a_remake_is_tested_although_the_goal_is_reached(funnel):
    bench = funnel(tail=TENSION + "[stopping]\ngoal = { strength = 100 }\n")
    run_tests(bench, "tension-002.csv")
    assert bench.answer(2, hardness).finished
    first = bench.campaign.remake(
        bench.status()["best"][0]["sample_id"], reason="confirm"
    ).sample_id
    bench.drop(f"sample_id,status\n{first},failed\n", "first.csv")
    second = bench.campaign.remake(first, reason="it cracked").sample_id
    bench.drop(f"sample_id,hardness\n{second},300\n", "second.csv")
    assert to_test(bench) == [second]


def test_a_remake_that_has_shown_nothing_is_owed_no_test(funnel):
    bench = funnel("max_batches = 1")
    run_tests(bench, "tension-002.csv")
    bench.campaign.remake(bench.status()["best"][0]["sample_id"], reason="confirm")
    bench.edit('["strength"]', '["strength", "hardness"]')
    bench.edit("[[tests]]", '[[properties]]\nname = "density"\n[[tests]]')
    spec, ledger, fault = Workspace(bench.folder).view()
    assert not fault and not lifecycle.tests_due(spec, ledger)
