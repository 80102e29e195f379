"""Real schedules, on the server that `serve` starts, and a real MADSci node."""

import os
import signal
import sqlite3
import subprocess
from contextlib import ExitStack, closing, suppress

import pytest
from lab_bench import COMMAND, cli, free_port, prefect_servers, wait_for

from alloyloop import Campaign, Refusal
from alloyloop.flows.orchestration.serving import interval
from alloyloop.flows.orchestration.unattended import is_finished, tick_unattended
from alloyloop.flows.workspace import Workspace


@pytest.fixture
def launch(tmp_path):
    """Starts a command in the background, with its output appended to tmp_path/COMMAND.log."""

    def end(process):
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()

    with ExitStack() as stack:

        def launch(*words, env=None):
            log = stack.enter_context((tmp_path / f"{words[0]}.log").open("a"))
            process = subprocess.Popen(
                [*COMMAND, *map(str, words)],
                stdout=log,
                stderr=log,
                start_new_session=True,
                env=os.environ | (env or {}),
            )
            stack.callback(end, process)
            return process

        yield launch


def share_the_server(bench, launch, home):
    """A second `serve` needs the running server's password, and SIGTERM stops it."""
    (port,) = prefect_servers(home).values()
    named = {"PREFECT_API_URL": f"http://127.0.0.1:{port}/api"}
    done = cli("serve", bench.folder, env=named)
    assert done.returncode == 1 and "it answered 401" in done.stderr
    login = {"PREFECT_API_AUTH_STRING": (home / "login").read_text().strip()}
    serve = launch("serve", bench.folder, "--cron", "0 7 1 1 *", env=named | login)
    with closing(sqlite3.connect(home / "prefect.db")) as prefect:
        query = "select 1 from flow_run where parameters like ? and state_type != 'SCHEDULED'"
        wait_for(lambda: prefect.execute(query, [f"%{bench.folder}%"]).fetchall())
    serve.terminate()
    assert serve.wait(90) == 0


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
    share_the_server(make(name="guest"), launch, prefect_home)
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
    log = (tmp_path / "serve.log").read_text()
    assert log.count("ROB-001-01: its fate is unknown") == 1 and "Traceback" not in log


def test_an_unwatched_tick_says_that_approval_is_needed(make):
    (line,) = tick_unattended(Workspace(make("approval = true").folder)).standing
    assert line.startswith("Batch 1 needs approval. Next: alloyloop approve")


def test_a_report_that_cannot_be_drawn_does_not_keep_a_campaign_from_finishing(make, monkeypatch):
    monkeypatch.setattr("alloyloop.flows.reporting.report.write_report", lambda workspace: 1 / 0)
    bench = make("max_batches = 1", '[lab]\nkind = "simulated"')
    workspace = Workspace(bench.folder)
    tick_unattended(workspace)
    report = tick_unattended(workspace)
    assert report.finished and is_finished(workspace)
    assert report.standing == ["The report could not be refreshed: division by zero"]
    bench.edit("max_batches = 1", "max_batches = 2")
    assert is_finished(workspace) is False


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
