import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from lab_bench import SPACE, cli, csv_of, free_port, rows_of, ternary

from alloyloop import Campaign, Refusal
from alloyloop.adapters.problems import build_problem
from alloyloop.adapters.spec_file import parse_spec
from alloyloop.domain.views.normalised_hypervolume import dominance

POOL = [
    {"Al": a, "Co": c, "Ni": 100 - a - c} for a in range(0, 101, 10) for c in range(0, 101 - a, 10)
]


@pytest.fixture
def known(make):
    def known(top="", kind="table", name="lab"):
        bench = make(
            f"max_batches = 3\n{top}",
            f'[lab]\nkind = "{kind}"',
            SPACE.replace("step = 5", 'pool = "p.csv"'),
            name=name,
        )
        bench.put("p.csv", csv_of([row | ternary(row) for row in POOL]))
        return bench

    return known


def picks(result):
    return [run["batches"] for run in result["runs"]]


def test_a_backtest_picks_what_a_folder_campaign_with_that_seed_picks(known):
    tested, live = known("seed = 4"), known("seed = 5", "folder", "live")
    runs = json.loads(cli("backtest", tested.folder, "--repeats", 2, "--json").stdout)["runs"]
    live.step()
    live.answer(1)
    live.answer(2)
    made = [[{e: float(row[e]) for e in POOL[0]} for row in live.sheet(n)] for n in (1, 2, 3)]
    assert runs[1]["seed"] == 5 and runs[1]["batches"] == made != runs[0]["batches"]
    assert (
        len(runs[1]["seconds"]) == 3
        and 0 < runs[1]["hypervolume"][0] < runs[1]["hypervolume"][2] <= 1
    )
    assert {path.name for path in tested.folder.iterdir()} == {"campaign.toml", "p.csv", "inbox"}


def test_an_interrupted_backtest_resumes_and_workers_change_nothing(known, tmp_path):
    campaign, steps = known().campaign, []
    options = {"repeats": 2, "strategies": ["random", "auto"], "output": tmp_path / "a"}

    def interrupt(done, total):
        if done == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        campaign.backtest(**options, workers=1, progress=interrupt)
    resumed = campaign.backtest(**options, workers=1, progress=lambda done, _: steps.append(done))
    assert steps == [3, 4] and Path(resumed["plots"]).exists()
    assert picks(resumed) == picks(
        campaign.backtest(**options | {"output": tmp_path / "b"}, workers=2)
    )


def test_a_dask_cluster_gives_the_same_picks(known, tmp_path, prefect_home):
    from distributed import LocalCluster

    bench = known()
    options = {"n_workers": 1, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", **options) as cluster:
        done = cli(
            "backtest",
            bench.folder,
            "--repeats",
            2,
            "--json",
            "--scheduler",
            cluster.scheduler_address,
        )
        assert cluster.scheduler.n_tasks >= 2
    assert picks(json.loads(done.stdout)) == picks(
        bench.campaign.backtest(repeats=2, workers=1, output=tmp_path / "b")
    )


def test_an_unreachable_scheduler_is_a_plain_message(known, monkeypatch):
    monkeypatch.setattr("alloyloop.flows.orchestration.cluster.CONNECT_SECONDS", 0.5)
    with pytest.raises(Refusal, match="No Dask scheduler"):
        known().campaign.backtest(scheduler=f"tcp://127.0.0.1:{free_port()}")


def test_dominance_counts_the_runs_beaten():
    assert dominance(np.array([[1, 5], [3, 2]]), np.array([[2, 2], [0, 4]])).tolist() == [
        [0.5, 1],
        [1, 0],
    ]


def test_seeds_are_compared_on_what_is_known(known):
    found = known().campaign.compare_seeds(repeats=5, workers=1)["strategies"]
    first = known(name="b").campaign.backtest(repeats=5, batches=1, workers=1)["runs"]
    assert found["auto"]["hypervolume"]["values"] == [run["hypervolume"][0] for run in first]
    blind = known(kind="folder", name="c").campaign.compare_seeds(repeats=2, workers=1)[
        "strategies"
    ]
    assert "ideal" in found and "ideal" not in blind
    assert {*blind["random"]} == {"subsystems", "composition_spread", "descriptor_spread"}


@pytest.mark.parametrize(
    "settings",
    [
        '[seeding]\ninclude = ["AlCoNi"]',
        '[seeding]\ninclude = ["AlCoNi", "Al3Ni", "CoNi", "Al1Ni9"]',
        '[feasibility]\nphases = ["FCC"]\nmin_probability = 0.6',
    ],
)
def test_compared_seeds_are_the_campaigns_own(make, settings):
    campaign = make(tail=f'[lab]\nkind = "simulated"\n{settings}').campaign
    options = {"repeats": 3, "strategies": ["random"], "workers": 1}
    found = campaign.compare_seeds(**options)["strategies"]["random"]
    runs = campaign.backtest(batches=1, **options)["runs"]
    seeds = np.array([[[*alloy.values()] for alloy in run["batches"][0]] for run in runs]) / 100
    spreads = np.linalg.norm(seeds - seeds.mean(axis=1, keepdims=True), axis=2).mean(axis=1)
    assert found["composition_spread"]["values"] == pytest.approx(spreads)
    assert found["hypervolume"]["values"] == pytest.approx([r["hypervolume"][0] for r in runs])


def test_an_empty_table_is_never_answered_by_the_simulation(make):
    bench = make(tail='[lab]\nkind = "table"\npath = "known.csv"')
    bench.put("known.csv", "")
    with pytest.raises(Refusal, match=r"known\.csv: it is empty"):
        bench.campaign.backtest(repeats=1)


def test_a_reference_that_no_candidate_beats_is_refused(known):
    bench = known()
    bench.edit('name = "hardness"', 'name = "hardness"\nreference = 1e6')
    with pytest.raises(Refusal, match="beats every objective's reference"):
        bench.campaign.backtest(repeats=1)


def test_a_downselected_pool_keeps_the_features_in_use(known):
    bench = known("[seeding]\nfeatures = { cost_index = 1 }", "folder")
    bench.put("p.csv", csv_of([row | {"cost_index": 3 * row["Co"]} for row in POOL]))
    bench.campaign.downselect(5, bench.folder / "small.csv")
    rows = rows_of((bench.folder / "small.csv").read_text())
    assert [float(row["cost_index"]) / 3 for row in rows] == [float(row["Co"]) for row in rows]


def test_a_downselected_pool_can_be_used(make):
    bench = make()
    bench.campaign.downselect(30, bench.folder / "pool.csv")
    pool = {tuple(row.values()) for row in rows_of((bench.folder / "pool.csv").read_text())}
    bench.edit("step = 5", 'pool = "pool.csv"')
    bench.step()
    assert len(pool) == 30 and {(r["Al"], r["Co"], r["Ni"]) for r in bench.sheet()} <= pool


def test_bad_requests_are_refused(known, make):
    bench = known()
    unknown = make(tail="[seeding]\nfeatures = { vek = 1 }", name="b")
    for request, cause in [
        (lambda: bench.campaign.compare_seeds(size=67), "there are 66"),
        (lambda: bench.campaign.downselect(67, "never.csv"), "from 66"),
        (lambda: bench.campaign.downselect(5, bench.folder / "p.csv"), "belongs to the campaign"),
        (lambda: bench.campaign.backtest(policies=["birdshoot"]), 'mean "birdshot"'),
        (lambda: bench.campaign.backtest(output=bench.folder / "x"), "inside the campaign"),
        (lambda: make(name="c").campaign.backtest(), "needs known results"),
        (unknown.step, 'mean "vec"'),
    ]:
        with pytest.raises(Refusal, match=cause):
            request()


@pytest.mark.parametrize(
    "name", ["density", "HRC", "Hardness (HB)", "resistivity", "Yield strength (ksi)"]
)
def test_workers_can_be_sent_a_campaign_with_shipped_knowledge(tmp_path, name):
    Campaign.create(tmp_path, like="4140", maximize=name)
    spec = parse_spec((tmp_path / "campaign.toml").read_text("utf-8"))
    problem = build_problem(spec, {})
    alloys = problem.space.survey.take(slice(3))
    sent = pickle.loads(pickle.dumps(problem))
    assert sent.literature.keys() == problem.literature.keys()
    assert pickle.loads(pickle.dumps(spec.objectives[0].measure)).unit
    for key, applied in problem.literature.items():
        assert (sent.literature[key].answer(alloys)[0] == applied.answer(alloys)[0]).all()


def test_seeds_are_compared_by_workers_when_a_law_applies(tmp_path):
    campaign = Campaign.create(tmp_path, "Al-Co-Ni", minimize="density", lab="simulated")
    options = {"repeats": 4, "strategies": ["random", "auto"]}
    alone = campaign.compare_seeds(**options, workers=1)["strategies"]
    assert campaign.compare_seeds(**options, workers=2)["strategies"] == alone
