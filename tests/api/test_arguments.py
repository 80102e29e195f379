import datetime
import pickle
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from alloyloop import Campaign, Refusal, fit_phase_model, predict_phases, serve

ANNEAL = '[[process]]\nname = "anneal"\nlevels = [700, 900]'
SIMULATED = '[lab]\nkind = "simulated"'


def test_predict_takes_an_alloy_in_any_form(bench):
    bench.answer()
    predict = bench.campaign.predict
    (expected,) = predict(["Co40Ni60"])
    row = {"Al": np.nan, "Co": 40, "Ni": 60}
    for alloy in (
        "Co40Ni60",
        {"Co": 0.4, "Ni": 0.6},
        [row],
        pd.DataFrame([row]),
        pd.Series(row),
        pd.DataFrame({"formula": ["Co40Ni60"]}),
        pd.Series(["Co40Ni60"]),
    ):
        assert predict(alloy) == [expected]
    for alloy, cause in (
        (pd.DataFrame([row, {"Co": 40, "Ni": 40}]), "row 3: the composition adds up to 80"),
        (pd.DataFrame([row, {}]), "row 3: it gives no composition"),
        ({"Fe": 40, "Ni": 60}, "contains Fe"),
        (pd.DataFrame({"x": [1]}), 'no column is headed "formula"'),
        ([40, 60], "40 is not an alloy"),
    ):
        with pytest.raises(Refusal, match=cause):
            predict(alloy)


def test_predict_reads_treatments_and_units_as_a_file_has_them(make):
    bench = make(tail=f'{ANNEAL}\n[columns]\nunit = "wt%"')
    bench.step()
    bench.answer()
    campaign = bench.campaign
    frame = pd.DataFrame({"Al": [10, 10], "Ni": [90, 90], "anneal": [900, None]})
    answers = campaign.predict(frame)
    assert [one["treatment"]["anneal"] for one in answers] == [900, 700, 900]
    assert answers[0]["composition"]["Al"] == pytest.approx(19.47, abs=0.01)
    with pytest.raises(Refusal, match="its row gives anneal = 900"):
        campaign.predict(frame, {"anneal": 700})
    for ours in (campaign.table(), campaign.ask()):
        found = [one["composition"].get("Al", 0) for one in campaign.predict(ours)]
        assert found == ours["Al"].tolist()


def test_create_takes_lone_strings_and_a_seed(tmp_path):
    options = {"minimize": "density", "phases": "FCC", "batch_size": np.int64(4), "seed": 3}
    Campaign.create(tmp_path, "Al, Co-Ni", "hardness", **options)
    spec = tomllib.loads((tmp_path / "campaign.toml").read_text())
    assert spec["space"]["elements"] == ["Al", "Co", "Ni"]
    assert [one["name"] for one in spec["objectives"]] == ["hardness", "density"]
    assert (spec["feasibility"]["phases"], spec["seed"], spec["batch_size"]) == (["FCC"], 3, 4)


def test_decisions_take_one_name_or_a_list_and_give_new_ids(bench):
    campaign = bench.campaign
    campaign.tell({"sample_id": "LF-001-01", "hardness": 4})
    assert campaign.correct("LF-001-01", withdraw="hardness", reason="x").endswith("withdrawn")
    cancelled = campaign.cancel(["LF-001-02", "LF-001-03"], reason="x")
    assert cancelled == "cancelled: LF-001-02, LF-001-03"
    added = pickle.loads(pickle.dumps(campaign.add("Al11Ni89", reason="x")))
    assert (added, added.sample_id) == ("LF-001-05 is Al11Ni89, in batch 1", "LF-001-05")
    assert campaign.remake("LF-001-04", reason="x").sample_id == "LF-001-04-R1"
    assert campaign.history(since=datetime.date(2000, 1, 1)) == campaign.history()
    assert campaign.history(until=datetime.date(2000, 1, 1)) == []


def test_a_campaign_stays_put_when_the_directory_changes(make, tmp_path, monkeypatch):
    folder, elsewhere = make(tail=SIMULATED).folder, tmp_path / "elsewhere"
    elsewhere.mkdir()
    monkeypatch.chdir(tmp_path)
    campaign = Campaign.open("lab")
    assert campaign.status()["next"] == "alloyloop step lab"
    monkeypatch.chdir(elsewhere)
    assert campaign.status()["next"] == f"alloyloop step {folder}"
    campaign.step()
    assert campaign.report() == folder / "report.html"
    assert campaign.backup().parent == folder / "backups"
    options = {"repeats": 1, "strategies": "random", "workers": 1}
    backtest = campaign.backtest(policies="random", batches=1, **options)
    assert [(run["strategy"], run["policy"]) for run in backtest["runs"]] == [("random", "random")]
    seeds = campaign.compare_seeds(**options)
    assert list(seeds["strategies"]) == ["random"]
    assert {Path(one["plots"]).parents[1] for one in (backtest, seeds)} == {tmp_path}
    assert not list(elsewhere.iterdir())


def test_the_phase_model_takes_one_file_one_formula_or_a_frame(tmp_path):
    frame = pd.DataFrame({"Al": range(5, 65, 5), "Co": 20}).assign(Ni=lambda f: 80 - f["Al"])
    frame["phase"] = np.where(frame["Al"] < 30, "FCC", "FCC+B2")
    frame.to_csv(table := tmp_path / "alloys.csv", index=False)
    fit = fit_phase_model(str(table), tmp_path / "m.json", anchors="CoNi", max_descriptors=1)
    assert (fit["alloys"], fit["anchors"]) == (12, ["CoNi"])
    answers = predict_phases(frame, model=fit["model"])
    assert answers == predict_phases(file=table, model=fit["model"])
    assert answers[0]["probability"] > 0.5 > answers[-1]["probability"]
    (alone,) = predict_phases("Al5Co20Ni75", model=fit["model"])
    assert alone["probability"] == pytest.approx(answers[0]["probability"])
    with pytest.raises(Refusal, match="files: give a path"):
        fit_phase_model(frame)


def test_serve_takes_one_folder(tmp_path):
    said = []
    assert not serve(str(tmp_path), say=said.append)
    assert [line.partition(" is not served")[0] for line in said] == [str(tmp_path)]
