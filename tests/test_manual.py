"""The manual's walk-throughs, run as they are printed, and real labs' sheets."""

import csv
import re
import subprocess
import sys
from pathlib import Path

import openpyxl
import pytest
from lab_bench import DOCS, HARDNESS, cli, follow, rows_of

from alloyloop import Campaign, Refusal


def test_the_first_campaign(tmp_path):
    follow("tutorials/first-campaign.md", tmp_path)
    status = Campaign.open(tmp_path / "light-fcc").status()
    assert [status[key] for key in ("batches", "measured", "failed", "pending")] == [2, 3, 1, 4]
    assert (tmp_path / "light-fcc/report.html").exists() and (tmp_path / "results.xlsx").exists()


def test_the_htmdec_sheet_imports_as_an_independent_reading_has_it(tmp_path, data, followed):
    followed("tutorials/existing-data.md", data / "htmdec_campaign.xlsx")
    header, *rows = openpyxl.load_workbook(
        data / "htmdec_campaign.xlsx", data_only=True
    ).active.values
    theirs = {row[2]: dict(zip(header, row, strict=True)) for row in rows if row[2]}
    samples = rows_of(Campaign.open(tmp_path / "htmdec").export())
    ours, batch = {row["lab_id"]: row for row in samples[:147]}, samples[147:]
    assert list(ours) == list(theirs)
    pairs = {
        "yield_strength": "Yield Strength (MPa)",
        "elongation_sd": "SD, Elong%",
        "Mn": "Mn",
        "SFE_calc": "SFE_calc",
    }
    for name, title in pairs.items():
        assert [float(row[name]) if row[name] else None for row in ours.values()] == [
            row[title] for row in theirs.values()
        ]
    assert [row["phase"] for row in ours.values()] == [
        (row["XRD Phase"] or "").strip() for row in theirs.values()
    ]
    assert [row["working"] for row in ours.values()] == [
        row["Processing"] for row in theirs.values()
    ]
    assert float(ours["AAA01"]["measured_Co"]) == pytest.approx(44.4 / 0.999)
    assert sum(row["status"] == "failed" for row in ours.values()) == 5
    assert len({row["formula"] for row in batch}) == 16 and {row["working"] for row in batch} == {
        "Cold Rolled"
    }
    draft = (tmp_path / "draft/campaign.toml").read_text()
    assert all(
        line in draft for line in ('id = "Alloy Name"', 'sd_column = "SD, YS"', 'phases = ["FCC"]')
    )


def test_the_refractory_sheet_imports_from_its_own_draft(tmp_path, data):
    file = data / "bcc_measured_48.csv"
    campaign = Campaign.create(
        tmp_path / "bcc", maximize=["Hardness (GPa)", "Modulus (GPa)"], from_file=file
    )
    assert (
        campaign.preview(file)["rows"][0]["new_sample"]
        and not (tmp_path / "bcc/campaign.db").exists()
    )
    campaign.import_file(file)
    theirs = [
        row
        for row in csv.DictReader(file.read_text(encoding="utf-8-sig").splitlines())
        if row["Alloy"]
    ]
    ours = rows_of(campaign.export())
    assert len(ours) == 48 and not any(row["phase"] for row in ours)
    for name, title, scale in (
        ("hardness_gpa", "Hardness (GPa)", 1),
        ("modulus_sd", "Modulus stdev (GPa)", 1),
        ("W", "Targ_W", 100),
    ):
        assert [float(row[name]) for row in ours] == pytest.approx(
            [scale * float(row[title]) for row in theirs]
        )
    assert not campaign.step().refused and campaign.status()["pending"] == 8
    spec = tmp_path / "bcc/campaign.toml"
    spec.write_text(spec.read_text().replace('elements = "Targ_{element}"', ""))
    with pytest.raises(Refusal, match="several sets"):
        campaign.import_file(file)


def test_the_notebook_page(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    notebook = {}
    for cell in re.findall(
        r"```python\n(.*?)```", (DOCS / "tutorials/notebooks.md").read_text(), re.DOTALL
    ):
        exec(cell, notebook)
    samples, status = notebook["samples"], notebook["campaign"].status()
    assert (status["state"], status["measured"]) == ("finished", 24)
    assert samples.loc["LF-001-02", "hardness"] == 4.7
    others = samples.drop("LF-001-02")
    assert others["hardness"].tolist() == notebook["measure"](others).tolist()
    assert others["expected"].corr(others["hardness"]) > 0.8


# The Python examples of release 0.2.0's manual, as they were printed.
RELEASED_CAMPAIGN = """
from alloyloop import Campaign

campaign = Campaign.create("light-fcc", ["Al", "Co", "Ni"], maximize=["hardness"])
tick = campaign.step()  # .done and .refused are lists of messages
campaign.import_file("tuesday.csv")
campaign.correct("LF-001-02", {"hardness": 4.7}, reason="typo")
print(campaign.status()["best"])
"""
RELEASED_LAB = '''
from alloyloop.adapters.labs import Outcome


class Robot:
    def __init__(self, spec, folder):
        self.tray = spec.lab.model_extra["tray"]  # your own keys of [lab]

    def prepare(self, samples):
        """A handle for each sample that can go now. Make nothing yet."""
        return {sample.id: f"{self.tray}/{sample.id}" for sample in samples}

    def start(self, handle, samples):
        """Send them. After a crash this is called again, and must not make them twice."""

    def poll(self, handle, samples):
        """What is known by now. Outcome(id, lost="why") asks a person."""
        return [Outcome(sample.id, [{"hardness": 4.1, "phase": "FCC"}]) for sample in samples]
'''
RELEASED_DEPLOYMENT = """
from datetime import timedelta

from alloyloop.flows.orchestration.schedules import deployment
from alloyloop.flows.workspace import Workspace

ticks = deployment(Workspace("/srv/campaigns/light-fcc"), timedelta(minutes=10), cron=None)
ticks.apply(work_pool_name="lab")  # a pool of type "process"
"""


def test_the_released_campaign_example(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("tuesday.csv").write_text("sample_id,hardness,phase\nLF-001-02,47,FCC\n")
    exec(RELEASED_CAMPAIGN, {})
    printed = capsys.readouterr().out
    assert "'sample_id': 'LF-001-02'" in printed and "'values': {'hardness': 4.7}" in printed


def test_the_released_lab_example(tmp_path, make):
    (tmp_path / "my_package.py").write_text(RELEASED_LAB)
    (installed := tmp_path / "my_package-1.dist-info").mkdir()
    (installed / "METADATA").write_text("Name: my_package\nVersion: 1\n")
    (installed / "entry_points.txt").write_text("[alloyloop.labs]\nrobot = my_package:Robot\n")
    bench = make("max_batches = 1", '[lab]\nkind = "robot"\ntray = "A"', objectives=HARDNESS)
    for _ in range(2):
        assert cli("step", bench.folder, env={"PYTHONPATH": str(tmp_path)}).returncode == 0
    assert [row["hardness"] for row in bench.samples().values()] == ["4.1"] * 4


def test_the_released_deployment_example(bench, prefect_home):
    """The campaign's path is the test's, and `apply` prints in place of calling a server."""
    script = (
        "from prefect.deployments.runner import RunnerDeployment\n"
        "RunnerDeployment.apply = lambda self, work_pool_name: print(self.entrypoint)\n"
        + RELEASED_DEPLOYMENT.replace("/srv/campaigns/light-fcc", bench.folder.as_posix())
    )
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert printed.strip() == "alloyloop.flows.orchestration.schedules.tick_campaign"
