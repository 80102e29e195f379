"""ALLOYLOOP_KILLS=100 ALLOYLOOP_BATCHES=3 ALLOYLOOP_IDLE_TICKS=10000 runs these at full length."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from alloyloop import Campaign

KILLS = os.environ.get("ALLOYLOOP_KILLS", "4")
BATCHES = int(os.environ.get("ALLOYLOOP_BATCHES", "2"))
"""The first is chosen without results and the second from them. Later ones repeat its stages."""


def inject(name, *arguments):
    script = Path(__file__).with_name("fault_injection.py")
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch).chmod(0o755)
        command = [sys.executable, script, name, scratch, *map(str, arguments)]
        env = os.environ | {"PYTHONPATH": str(script.parents[2])}
        done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=3000)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_after_any_kill_the_campaign_equals_an_undisturbed_one():
    assert inject("kills", "simulated", KILLS, BATCHES).startswith(f"{5 * BATCHES + 5} boundaries")


def test_after_any_kill_the_same_sheets_are_written_and_the_same_tests_ordered():
    assert inject("kills", "folder", KILLS, BATCHES, 1).startswith(f"{8 * BATCHES + 8} boundaries")


def test_32_processes_on_a_fresh_folder_lose_and_double_nothing():
    assert inject("crowd") == "1 batch\n"


def test_a_full_disk_or_read_only_folder_is_reported_and_loses_nothing():
    full, read_only = inject("hostile_disk").splitlines()
    assert "free space" in full and "Permission denied" in read_only


def test_idle_ticks_write_nothing_even_while_a_file_is_refused(bench):
    bench.drop("nonsense")
    campaign, before = bench.campaign, (bench.folder / "campaign.db").read_bytes()
    for _ in range(int(os.environ.get("ALLOYLOOP_IDLE_TICKS", "100"))):
        assert not campaign.step().done
    assert (bench.folder / "campaign.db").read_bytes() == before


def test_a_sheet_that_is_handed_in_unfilled_changes_nothing(bench):
    sheet = bench.folder / "outbox/batch-001.csv"
    sheet.rename(bench.folder / "inbox/mine.csv")
    assert not bench.step().refused and not sheet.exists() and bench.status()["pending"] == 4


def test_a_file_that_a_spreadsheet_holds_is_tried_again(bench, monkeypatch):
    def held(path, read=Path.read_bytes):
        if path.name == "results.csv":
            raise PermissionError(13, "in use by another process")
        return read(path)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "read_bytes", held)
        assert "in use by another process" in bench.drop(bench.filled()).refused[0]
    assert not bench.step().refused and bench.status()["measured"] == 4


def test_an_outbox_that_cannot_be_written_delays_the_same_batch(make):
    bench = make()
    blocker = bench.put("outbox", "a file in the folder's place")
    assert "could not be read or written" in bench.step().refused[0]
    blocker.unlink()
    assert not bench.step().refused and [row["sample_id"] for row in bench.sheet()] == [
        *bench.samples()
    ]


def test_a_moved_folder_goes_on(bench, tmp_path):
    bench.put("inbox/r.csv", bench.filled())
    moved = Campaign.open(bench.folder.rename(tmp_path / "else where #1?"))
    assert not moved.step().refused and moved.verify()["replayed"] == 2
