"""Real schedules, on the server that `serve` starts, and a real MADSci node."""

import os
import signal
import sqlite3
import subprocess
from contextlib import ExitStack, closing, suppress

import pytest
from lab_bench import COMMAND, cli, free_port, prefect_servers, wait_for

from alloyloop import Campaign, Refusal
from alloyloop.flows.serving import interval


@pytest.fixture
def launch(tmp_path):
    """Starts a command in the background, with its output appended to tmp_path/COMMAND.log."""

    def end(process):
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()

    with ExitStack() as stack:

        def launch(*words):
            log = stack.enter_context((tmp_path / f"{words[0]}.log").open("a"))
            process = subprocess.Popen(
                [*COMMAND, *map(str, words)], stdout=log, stderr=log, start_new_session=True
            )
            stack.callback(end, process)
            return process

        yield launch


def test_a_schedule_takes_a_dropped_file_while_another_campaign_is_broken(
    make, launch, prefect_home, tmp_path
):
    good, broken, short = (
        make(name="good"),
        make(name="broken"),
        make("max_batches = 1", '[lab]\nkind = "simulated"', name="short"),
    )
    short.finish()
    serve = launch("serve", broken.folder, good.folder, short.folder, "--every", "15s")
    wait_for(lambda: "Serving" in (tmp_path / "serve.log").read_text())
    broken.put("campaign.db", "spoilt")
    wait_for((good.folder / "outbox/batch-001.csv").exists)
    good.put("inbox/r.csv", good.filled())
    wait_for((good.folder / "outbox/batch-002.csv").exists)
    with closing(sqlite3.connect(prefect_home / "prefect.db")) as prefect:
        query = "select paused from deployment where parameters like ?"
        paused = [prefect.execute(query, [f"%{b.folder}%"]).fetchone()[0] for b in (good, short)]
        assert paused == [0, 1]
        assert prefect.execute(
            "select 1 from flow_run where name like 'light-fcc at 2%' and auto_scheduled"
        ).fetchone()
        assert prefect.execute("select 1 from artifact where data like '%pending%'").fetchone()
    os.killpg(serve.pid, signal.SIGINT)
    serve.wait(90)
    log = (tmp_path / "serve.log").read_text()
    assert (
        "damaged" in log
        and "Prefect's UI: http://127.0.0.1" in log
        and not prefect_servers(prefect_home)
    )
    assert "Traceback" not in log


def test_the_instrument_walk_through_survives_two_kills(launch, prefect_home, tmp_path):
    """docs/unattended.md, step by step."""
    folder, port = tmp_path / "robot", free_port()
    cli(
        "init",
        folder,
        "--elements",
        "Al,Co,Ni",
        "--maximize",
        "hardness",
        "--batch-size",
        2,
        "--max-batches",
        2,
    )
    spec = folder / "campaign.toml"
    spec.write_text(
        spec.read_text().replace(
            'kind = "folder"', f'kind = "madsci"\nurl = "http://127.0.0.1:{port}"'
        )
    )
    campaign, node_log = Campaign.open(folder), tmp_path / "example-node.log"
    node = launch("example-node", "--port", port, "--seconds", 600)
    serve = launch("serve", folder, "--every", "8s")
    wait_for(lambda: campaign.history(kind="samples_sent"))
    node.kill()
    launch("example-node", "--port", port)
    wait_for(lambda: any("fate is unknown" in problem for problem in campaign.status()["problems"]))
    (server,) = prefect_servers(prefect_home)
    os.kill(server, signal.SIGKILL)
    assert cli("remake", folder, "ROB-001-01", "--reason", "the node lost power").returncode == 0
    assert serve.wait(400) == 0 and campaign.status()["measured"] == 4
    made = [
        line.split()[-1] for line in node_log.read_text().splitlines() if line.startswith("making")
    ]
    assert sorted(made) == ["ROB-001-01", "ROB-001-01-R1", "ROB-001-02", "ROB-002-01", "ROB-002-02"]
    assert cli("verify", folder).returncode == 0


def test_intervals():
    assert [interval(text).total_seconds() for text in ("30s", "10m", "1.5 hours", "2 min")] == [
        30,
        600,
        5400,
        120,
    ]
    for text in ("10", "0s", "5ms", "soon"):
        with pytest.raises(Refusal, match="not an interval"):
            interval(text)
