"""Real schedules, on the server that `serve` starts, and a real MADSci node."""

import gc
import os
import re
import signal
import sqlite3
import subprocess
import sys
from contextlib import ExitStack, closing, suppress

import httpx
import pytest
from lab_bench import DOCS, HARDNESS, cli, free_port, prefect_servers, wait_for

from alloyloop import Campaign, Refusal
from alloyloop.flows.orchestration.server import DEFAULTS
from alloyloop.flows.orchestration.serving import interval
from alloyloop.flows.orchestration.unattended import is_finished, tick_unattended
from alloyloop.flows.workspace import Workspace

SIMULATED = '[lab]\nkind = "simulated"'
EAGER = """
from alloyloop.cli import main
from alloyloop.flows.orchestration import unattended
unattended.POLL_SECONDS = unattended.PROBE_SECONDS = 1
main()
"""
"""The command line, with shorter pauses between its looks at the server and the instrument."""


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
                [sys.executable, "-c", EAGER, *map(str, words)],
                stdout=log,
                stderr=log,
                start_new_session=True,
                env=os.environ | (env or {}),
            )
            stack.callback(end, process)
            return process

        yield launch


def ask(home, query):
    with closing(sqlite3.connect(home / "prefect.db", timeout=60)) as prefect:
        return prefect.execute(query).fetchall()


def access(home):
    (port,) = prefect_servers(home).values()
    login = (home / "login").read_text().strip()
    return {"PREFECT_API_URL": f"http://127.0.0.1:{port}/api", "PREFECT_API_AUTH_STRING": login}


def client(home):
    url, login = access(home).values()
    return httpx.Client(base_url=url, auth=tuple(login.split(":")), trust_env=False, timeout=60)


def pause(bench, home):
    ((key,),) = ask(home, f"select id from deployment where parameters like '%{bench.folder}%'")
    with client(home) as api:
        # The server answers 503 while a tick is writing to its database.
        wait_for(lambda: api.post(f"/deployments/{key}/pause_deployment").is_success)


def share_the_server(bench, launch, home):
    """A second `serve` needs the running server's password, and SIGTERM stops it."""
    (port,) = prefect_servers(home).values()
    named = {"PREFECT_API_URL": f"http://127.0.0.1:{port}/api"}
    done = cli("serve", bench.folder, env=named)
    assert done.returncode == 1 and "it answered 401" in done.stderr
    settings = "".join(f'{name} = "{value}"\n' for name, value in access(home).items())
    profiles = bench.put("profiles.toml", f'active = "lab"\n[profiles.lab]\n{settings}')
    cron = ["--cron", "0 7 1 1 *", "--timezone", "asia/tokyo"]
    serve = launch("serve", bench.folder, *cron, env={"PREFECT_PROFILES_PATH": str(profiles)})
    runs = f"select 1 from flow_run where parameters like '%{bench.folder}%'"
    wait_for(lambda: ask(home, f"{runs} and state_type != 'SCHEDULED'"))
    assert ask(home, "select 1 from deployment_schedule where schedule like '%Asia/Tokyo%'")
    assert len(prefect_servers(home)) == 1
    serve.terminate()
    assert serve.wait(240) == 0


def deploy_to_a_pool(bench, home, folder):
    """The manual's prefect.yaml, on a real worker. A finished campaign goes on when told to."""
    page = (DOCS / "how-to/unattended.md").read_text()
    spec, commands = re.search(r"```yaml\n(.*?)```\s+```sh\n(.*?)```", page, re.DOTALL).groups()
    (folder / "prefect.yaml").write_text(
        spec.replace("/srv/campaigns/light-fcc", str(bench.folder))
    )
    *setup, worker = (line.split()[1:] for line in commands.splitlines())
    # Prefect's commands and the worker's children would spend much time collecting garbage.
    (site := folder / "site").mkdir()
    (site / "sitecustomize.py").write_text(
        "import atexit, gc; gc.set_threshold(200_000); atexit.register(gc.freeze)"
    )
    path = os.pathsep.join(filter(None, [str(site), os.environ.get("PYTHONPATH")]))
    env = os.environ | DEFAULTS | access(home) | {"PYTHONPATH": path}

    def prefect(*words):
        subprocess.run([sys.executable, "-m", "prefect", *words], env=env, cwd=folder, check=True)

    for words in setup:
        prefect(*words)
    bench.finish()
    query = (
        "select state_type from flow_run where parameters like '%pooled%' and not auto_scheduled"
    )
    for count in (1, 2):
        prefect("deployment", "run", "alloyloop-tick/light-fcc")
        prefect(*worker, "--run-once")
        assert ask(home, query) == [("COMPLETED",)] * count and bench.status()["batches"] == count
        assert ask(home, "select paused from deployment where name = 'light-fcc'") == [(0,)]
        bench.edit(f"max_batches = {count}", f"max_batches = {count + 1}")


def test_a_schedule_takes_a_dropped_file_while_another_campaign_is_broken(
    make, launch, prefect_home, tmp_path
):
    good, broken, short = (
        make(name="good"),
        make(name="broken"),
        make("max_batches = 1", '[lab]\nkind = "simulated"', name="short"),
    )
    short.finish()
    serve = launch("serve", broken.folder, good.folder, short.folder, "--every", "4s")
    # It breaks once `serve` has read it, while the server is still starting.
    wait_for(lambda: "Starting a Prefect server" in (tmp_path / "serve.log").read_text())
    broken.put("campaign.db", "spoilt")
    wait_for(lambda: serve.poll() is not None or (good.folder / "outbox/batch-001.csv").exists())
    assert serve.poll() is None
    good.put("inbox/r.csv", good.filled())
    wait_for((good.folder / "outbox/batch-002.csv").exists)
    keys = "select distinct key from artifact where key like 'alloyloop-light-fcc-%'"
    wait_for(lambda: len(ask(prefect_home, keys)) > 1)
    paused = "select paused from deployment where parameters like '%{}%'"
    wait_for(lambda: ask(prefect_home, paused.format(short.folder)) == [(1,)])
    assert ask(prefect_home, paused.format(good.folder)) == [(0,)]
    good.edit("[space]", "oops =\n[space]")
    wait_for(lambda: "nothing is proposed" in (tmp_path / "serve.log").read_text())
    with Workspace(good.folder).lock:  # between ticks
        good.folder.rename(tmp_path / "away")
    wait_for(lambda: "There is no campaign.toml" in (tmp_path / "serve.log").read_text())
    assert not good.folder.exists()
    named = "select 1 from flow_run where name like 'light-fcc at 2%' and auto_scheduled"
    wait_for(lambda: ask(prefect_home, named))
    short.edit("max_batches = 1", "max_batches = 2")
    wait_for(lambda: short.status()["measured"] > 4)
    # What follows needs only the server, and would be slowed by these campaigns' ticks.
    for bench in (good, broken):
        pause(bench, prefect_home)
    share_the_server(make(name="guest"), launch, prefect_home)
    assert 'named by your Prefect settings (profile "lab")' in (tmp_path / "serve.log").read_text()
    deploy_to_a_pool(make("max_batches = 1", SIMULATED, name="pooled"), prefect_home, tmp_path)
    os.killpg(serve.pid, signal.SIGINT)
    serve.wait(240)
    log = (tmp_path / "serve.log").read_text()
    assert (
        "damaged" in log
        and "Prefect's UI: http://127.0.0.1" in log
        and not prefect_servers(prefect_home)
    )
    assert "Traceback" not in log


def test_the_instrument_walk_through_survives_two_kills(launch, prefect_home, tmp_path):
    """docs/how-to/unattended.md, step by step."""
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
    wait_for(lambda: "making" in node_log.read_text())
    node.kill()
    launch("example-node", "--port", port)
    wait_for(lambda: "fate is unknown" in (tmp_path / "serve.log").read_text())
    assert any("fate is unknown" in problem for problem in campaign.status()["problems"])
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


def test_a_dead_node_fails_the_run_and_a_busy_one_is_fed_between_ticks(make, launch, prefect_home):
    port = free_port()
    lab = f'[lab]\nkind = "madsci"\nurl = "http://127.0.0.1:{port}"'
    bench = make("max_batches = 1", lab, objectives=HARDNESS, batch_size=3)
    serve = launch("serve", bench.folder, "--cron", "0 7 1 1 *")
    bench.put("inbox/bad.csv", "formula,hardness\nAl50Ni50,987.654x\n")
    wait_for(lambda: (bench.folder / "report.html").exists())
    runs = f"select id from flow_run where parameters like '%{bench.folder}%'"
    wait_for(lambda: ask(prefect_home, f"{runs} and state_type = 'FAILED'"))
    logged = f"select 1 from log where flow_run_id in ({runs}) and level = 40 and message like"
    wait_for(lambda: ask(prefect_home, f"{logged} '127.0.0.1 cannot be reached%'"))
    launch("example-node", "--port", port, "--seconds", 2)
    wait_for(lambda: bench.kinds().count("samples_sent") == 3)
    told = {
        (f"alloyloop.{one}",) for one in ("lab_down", "lab_back", "batch_ready", "file_refused")
    }
    wait_for(lambda: told <= {*ask(prefect_home, "select event from events")})
    serve.terminate()
    assert serve.wait(240) == 0
    values = [row["hardness"] for row in bench.samples().values() if len(row["hardness"]) > 4]
    with closing(sqlite3.connect(prefect_home / "prefect.db")) as prefect:
        texts = "".join(
            re.sub(r"[\d-]{10}[ T][\d:.]+|,[\d.e-]+(?=[,)])", "", x) for x in prefect.iterdump()
        )
    assert values and not [one for one in ("987.654", *values) if one in texts]


def record_runs_of_another_flow(home):
    """Returns their ids, and the kinds of data that the server deletes by their age."""
    with client(home) as api:

        def create(path, **fields):
            # The server answers 503 while a tick is writing to its database.
            return wait_for(lambda: api.post(path, json=fields).json().get("id"), 60)

        flow = create("/flows/", name="their-flow")
        deployment = create("/deployments/", name="theirs", flow_id=flow)
        run = {"flow_id": flow, "deployment_id": deployment, "state": {"type": "COMPLETED"}}
        ids = {(create("/flow_runs/", **run),) for _ in range(3)}
        settings = api.get("/admin/settings").json()
    return ids, settings["server"]["services"]["db_vacuum"]["enabled"]


def test_only_the_latest_runs_are_kept_and_other_flows_keep_all(make, prefect_home, tmp_path):
    bench = make()
    script = (
        "import alloyloop, sys; from alloyloop.flows.orchestration.server import prefect_api; "
        "prefect_api(); from alloyloop.flows.orchestration import schedules; "
        "schedules.KEPT_RUNS = 2; alloyloop.serve(sys.argv[1], '1s')"
    )
    runs, seen = f"select id from flow_run where parameters like '%{bench.folder}%'", set()
    with subprocess.Popen([sys.executable, "-c", script, bench.folder]) as serve:
        try:
            wait_for((bench.folder / "report.html").exists)
            theirs, vacuumed = record_runs_of_another_flow(prefect_home)
            ended = f"{runs} and state_type = 'COMPLETED'"
            wait_for(lambda: seen.update(ask(prefect_home, ended)) or len(seen) > 5)
        finally:
            serve.terminate()
    assert len(ask(prefect_home, ended)) == 2
    assert theirs <= {*ask(prefect_home, "select id from flow_run")}
    assert sorted(vacuumed) == ["events", "orphans"]
    assert not ask(prefect_home, f"select 1 from task_run where flow_run_id in ({runs})")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--cron", "0 7 * * *", "--timezone", "Europe/Berlim"], "Europe/Berlin"),
        (["--timezone", "UTC"], "cron"),
    ],
)
def test_a_faulty_time_zone_is_refused_at_once(make, options, cause):
    done = cli("serve", make().folder, *options)
    assert done.returncode == 1 and cause in done.stderr and "Starting" not in done.stderr


def test_an_unwatched_tick_keeps_no_model_in_memory(make):
    def models():
        return sum(type(one).__name__ == "FittedModels" for one in gc.get_objects())

    workspace = Workspace(make(tail=SIMULATED).folder)
    gc.collect()
    before = models()
    gc.disable()
    try:
        assert all(tick_unattended(workspace).done for _ in range(2)) and models() == before
    finally:
        gc.enable()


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
