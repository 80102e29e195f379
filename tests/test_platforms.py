"""What can be shown here of Windows and of Intel Macs."""

import ntpath
import os
import sqlite3
import sys
import tomllib
from contextlib import closing
from pathlib import Path, PureWindowsPath

import pytest
from lab_bench import cli
from packaging.requirements import Requirement

from alloyloop import Campaign, Refusal, fit_phase_model, shell_word, spec_path
from alloyloop.store.database import sqlite_uri


def test_sqlite_opens_a_unc_path(tmp_path):
    """Here, //server/share is /server/share, so a UNC path can lead to a real file."""
    (path := tmp_path / "Prüfung #1 100%.db").touch()
    unc = PureWindowsPath(f"/{path}")
    assert unc.drive.startswith("\\\\")
    with pytest.raises(sqlite3.OperationalError, match="authority"):
        sqlite3.connect(unc.as_uri(), uri=True)
    with closing(sqlite3.connect(f"{sqlite_uri(unc)}?mode=rw", uri=True)) as database:
        database.execute("create table a (b)")
    assert path.stat().st_size
    assert sqlite_uri(PureWindowsPath(r"C:\lab\campaign.db")) == "file:///C:/lab/campaign.db"


def test_a_database_that_cannot_be_opened_is_not_called_damaged(bench, monkeypatch):
    monkeypatch.setattr("alloyloop.store.database.sqlite_uri", lambda path: f"file://pc{path}")
    with pytest.raises(Refusal, match="could not be opened") as refusal:
        bench.status()
    assert "backup" not in str(refusal.value)


@pytest.mark.parametrize(
    ("text", "word"),
    [
        (r"C:\lab\light-fcc", r"C:\lab\light-fcc"),
        (r"\\pc\c$\My Lab", r'"\\pc\c$\My Lab"'),
        (r"D:\R&D (old)", r'"D:\R&D (old)"'),
        ("D:\\a b\\", '"D:\\a b\\\\"'),
        ("elongation=5%", '"elongation=5%"'),
        *((text, '"..."') for text in ("phase=$(calc)", 'a" & b', "%PATH%")),
    ],
)
def test_hints_on_windows_suit_its_shells(monkeypatch, text, word):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        found = shell_word(text)
    assert found == word


def test_every_hint_quotes_its_folder(make):
    bench = make(name="my lab")
    for words in (["step"], ["history"], ["explain", "LF-001-01"]):
        hint = cli(words[0], "my lab", *words[1:], cwd=bench.folder.parent).stderr.split("Next")[-1]
        assert "'my lab'" in hint


def test_a_pool_on_another_drive(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("alloyloop.adapters.paths.os", type("nt", (), {"path": ntpath, "sep": "\\"}))
        found = [spec_path(pool, r"C:\lab\a") for pool in (r"C:\lab\p.csv", r"D:\x\p.csv")]
    assert found == ["../p.csv", "D:/x/p.csv"]


def test_a_user_without_a_name_or_a_uid(make, monkeypatch):
    for name in ("ALLOYLOOP_USER", "LOGNAME", "USER", "LNAME", "USERNAME"):
        monkeypatch.delenv(name, raising=False)
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "pwd", None)
        patch.delattr(os, "getuid")
        campaign = Campaign.open(make().folder)
    campaign.step()
    assert campaign.history()[0]["actor"] == "unknown"


@pytest.mark.parametrize(
    ("system", "machine", "count"),
    [("darwin", "x86_64", 0), ("win32", "ARM64", 0), ("darwin", "arm64", 2), ("win32", "AMD64", 2)],
)
def test_jax_is_asked_for_only_where_it_is_built(system, machine, count):
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    wanted = [
        one for one in map(Requirement, project["dependencies"]) if one.name in ("jax", "numpyro")
    ]
    here = {"sys_platform": system, "platform_machine": machine}
    assert sum(one.marker.evaluate(here) for one in wanted) == count


def test_wbic_says_what_it_needs(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "jax", None)
    (tmp_path / "a.csv").write_text("formula,phase\nCuNi,FCC\nNbTi,BCC\nNiAl,B2\nFeTi,B2\n")
    with pytest.raises(Refusal, match="needs jax and numpyro"):
        fit_phase_model(tmp_path / "a.csv", tmp_path / "model.json", wbic=2)
