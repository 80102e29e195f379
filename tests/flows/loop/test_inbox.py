"""The inbox says what it cannot see, stores nothing that it refuses, and is cheap when idle."""

import hashlib
import os
import shutil

import pytest
from lab_bench import cli

from alloyloop import Refusal
from alloyloop.flows.loop import intake

A = "LF-001-01"


@pytest.mark.parametrize("mount_point_stays", [False, True])
def test_an_unmounted_share_is_a_problem_and_is_not_created_again(
    make, tmp_path, mount_point_stays
):
    bench, share = make(tail='[lab]\ninbox = "../share"'), tmp_path / "share"
    bench.step()
    (share / "r.csv").write_text(f"id,hardness\n{A},4\n")
    share.rename(tmp_path / "away")
    if mount_point_stays:
        share.mkdir()
    assert "mount that" in bench.status()["problems"][0] and "mount that" in bench.step().refused[0]
    assert share.exists() == mount_point_stays and not list(share.glob("*"))
    (tmp_path / "away").replace(share)
    assert not bench.step().refused and bench.samples()[A]["hardness"] == "4"
    assert bench.status()["problems"] == []


def test_no_sheet_is_written_under_an_unmounted_outbox(make, tmp_path):
    bench = make(tail='[lab]\noutbox = "../share/out"')
    bench.step()
    shutil.rmtree(tmp_path / "share")
    assert "outbox folder" in bench.step(force=True).refused[0]
    assert not (tmp_path / "share").exists()


def test_a_folder_that_cannot_be_read_is_a_problem(bench, monkeypatch):
    def scandir(path, real=os.scandir):
        if str(path).endswith("xrd"):
            raise PermissionError(13, "Permission denied")
        return real(path)

    (bench.folder / "inbox/xrd").mkdir()
    monkeypatch.setattr(os, "scandir", scandir)
    assert "inbox/xrd cannot be read (Permission denied)" in bench.status()["problems"][0]


@pytest.mark.parametrize(
    "content",
    [
        "hunter2\n",
        "user,password\nada,hunter2\n",
        "Al hunter2\n",
        "id,hunter2\n",
        "id,notes\nhunter2,hi\n",
    ],
)
def test_of_a_refused_file_only_name_size_and_hash_are_kept(bench, content):
    assert bench.drop(content, "passwords.txt").refused
    assert bench.status()["problems"] == bench.step().refused
    (bench.folder / "inbox/passwords.txt").unlink()
    bench.step()
    assert not any(b"hunter2" in p.read_bytes() for p in bench.folder.rglob("*") if p.is_file())
    (kept,) = bench.campaign.history(kind="file_refused")[0]["facts"]["intake"]
    assert (kept["size"], kept["digest"]) == (
        len(content),
        hashlib.sha256(content.encode()).hexdigest(),
    )


def test_pictures_and_the_like_are_skipped(bench):
    size = (bench.folder / "campaign.db").stat().st_size
    for name in ("sem.TIF", "report.pdf", "scan.xyz"):
        bench.put(f"inbox/{name}", b"\x89\0\1\2" + bytes(range(256)) * 999)
    assert cli("step", bench.folder).returncode == 0
    status = bench.status()
    assert (len(status["passed_over"]), status["problems"], status["unread"]) == (3, [], [])
    assert (bench.folder / "campaign.db").stat().st_size == size


def test_a_refused_file_is_read_again_only_when_its_verdict_could_change(bench, monkeypatch):
    bench.drop("id,hardness\nmelt 7,4\n", "early.csv")
    read, real = [], intake.campaign_tables
    monkeypatch.setattr(intake, "campaign_tables", lambda *a: read.append(a[1]) or real(*a))
    assert len(bench.step(force=True).refused) == len(bench.step().refused) == 1 and not read
    assert not bench.drop("id,formula,density\nmelt 7,Al1Ni99,8\n", "names.csv").refused
    assert bench.samples()["LF-000-00001"]["hardness"] == "4"


def test_a_refused_file_leaves_nothing_behind_for_the_next(bench):
    bench.put("inbox/a.csv", f"id,formula,hardness\nm1,Al1Ni99,3\n{A},Al2Ni98,4\n")
    assert len(bench.drop("id,formula,hardness\nm1,Al3Ni97,5\n", "b.csv").refused) == 1
    assert bench.samples()["LF-000-00001"]["formula"] == "Al3Ni97" and bench.campaign.verify()


def test_a_webhooks_address_is_never_recorded(make):
    address = "http://127.0.0.1:9/hooks/T0PSECRET"
    bench = make(tail=f'[notify]\n# was {address}2\nwebhook = "{address}"  # or {address}4')
    bench.load("formula,hardness\nAlNi,3\n")
    bench.edit('SECRET"', 'SECRET3"')
    bench.load("formula,hardness\nAlCo,3\n")
    assert "notify.webhook" in bench.campaign.history(kind="spec_changed")[0]["summary"]
    for path in (bench.folder / "campaign.db", bench.campaign.report()):
        assert b"T0PSECRET" not in path.read_bytes()


def test_an_export_to_the_terminal_has_no_control_codes(bench, tmp_path):
    bench.load(f"id,notes\n{A},a\x1b]0;x\x07\x9bb\n")
    for options in ([], ["--json"], ["--table", "replicates"]):
        assert not {*cli("export", bench.folder, *options).stdout} & {*"\x1b\x07\x9b"}
    bench.campaign.export(tmp_path / "whole.csv")
    assert "\x1b]0;x" in (tmp_path / "whole.csv").read_text()


def test_no_output_overwrites_a_backup_or_a_database(bench, tmp_path):
    backup = bench.campaign.backup(tmp_path / "monday")
    before = backup.read_bytes()
    for verb in (bench.campaign.export, bench.campaign.report):
        with pytest.raises(Refusal, match="database"):
            verb(backup)
    assert backup.read_bytes() == before
