"""Real Prefect servers, started by the product itself."""

import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import httpx
from lab_bench import COMMAND, cli, free_port, prefect_servers, wait_for
from reference_data import DENSITY, ELEMENTS, FCC, HEAT_CAPACITY

from alloyloop.adapters.files import write_atomically
from alloyloop.flows.workspace import Workspace


def answers(url):
    try:
        return httpx.post(url, json={}, trust_env=False)
    except httpx.TransportError:
        return None


def test_fcc2_runs_on_the_table_lab_and_prefect_records_it(make, data, prefect_home):
    objectives = "".join(
        f'[[objectives]]\nname = "{name}"\ncolumn = "{column}"\ngoal = "maximize"\n'
        for name, column in (("density", DENSITY), ("capacity", HEAT_CAPACITY))
    )
    space = f'elements = {list(ELEMENTS[FCC])}\npool = "{data / FCC}"'
    bench = make(
        "max_batches = 6", f'[lab]\nkind = "table"\npath = "{data / FCC}"', space, objectives, 20
    )
    done = cli("run", bench.folder)
    assert done.returncode == 0 and bench.status()["measured"] == 120
    with closing(sqlite3.connect(prefect_home / "prefect.db")) as prefect:
        query = "select id, state_name from flow_run where name = 'light-fcc' order by created desc"
        run, state = prefect.execute(query).fetchone()
        query = "select name from task_run where flow_run_id = ? and state_name = 'Completed'"
        tasks = [name.split("-")[0] for (name,) in prefect.execute(query, [run])]
    assert state == "Completed" and not prefect_servers(prefect_home)
    assert {*tasks} == {"collect", "decide", "learn", "propose", "dispatch"}
    assert tasks.count("dispatch") == 7 and "alloyloop's own server" in done.stderr


def test_the_server_needs_a_password_and_ends_with_a_killed_run(make, prefect_home, tmp_path):
    """The script also changes its directory, and the run must still find its campaign."""
    bench = make()
    script = "import os, alloyloop; c = alloyloop.Campaign.open('lab'); os.chdir('lab'); c.run()"
    with subprocess.Popen(
        [sys.executable, "-c", script], cwd=tmp_path, stderr=subprocess.PIPE, text=True
    ) as run:
        try:
            wait_for((bench.folder / "outbox/batch-001.csv").exists)
            (port,) = prefect_servers(prefect_home).values()
            assert answers(f"http://127.0.0.1:{port}/api/flow_runs/filter").status_code == 401
            assert answers(f"http://127.0.0.2:{port}/api/flow_runs/filter") is None
            bench.put("inbox/bad.csv", "nothing here")
            bench.put("inbox/r.csv", bench.filled())
            wait_for((bench.folder / "outbox/batch-002.csv").exists)
        finally:
            run.kill()
        assert "Traceback" not in run.communicate(timeout=60)[1]
    wait_for(lambda: not prefect_servers(prefect_home))


def test_a_run_outlasts_a_moved_folder_and_a_spoilt_database_until_ctrl_c(
    make, prefect_home, tmp_path
):
    bench, log = make(), tmp_path / "run.log"
    database = bench.folder / "campaign.db"
    with log.open("w") as out, subprocess.Popen([*COMMAND, "run", bench.folder], stderr=out) as run:
        try:
            # The first tick's last write. From then on, the lock keeps a change between ticks.
            wait_for((bench.folder / ".prefect-told").exists)
            results, whole = bench.filled(), database.read_bytes()
            with Workspace(bench.folder).lock:
                bench.folder.rename(tmp_path / "away")
            wait_for(lambda: "is gone" in " ".join(log.read_text().split()) or run.poll())
            (tmp_path / "away/campaign.db").write_text("spoilt")
            (tmp_path / "away").rename(bench.folder)
            wait_for(lambda: "is damaged" in " ".join(log.read_text().split()) or run.poll())
            write_atomically(database, whole)
            bench.put("inbox/r.csv", results)
            wait_for(lambda: (bench.folder / "outbox/batch-002.csv").exists() or run.poll())
            assert run.poll() is None
        finally:
            run.send_signal(signal.SIGINT)
        run.wait(60)
    assert "Traceback" not in log.read_text()
    wait_for(lambda: not prefect_servers(prefect_home))


def test_our_server_uses_no_database_that_the_users_settings_name(make, prefect_home, tmp_path):
    """Every source of settings names a database of its own, and PREFECT_HOME holds one too."""
    names = ["environment", "alias", "lower_case", "name", "dotenv", "toml", "pyproject", "profile"]
    theirs = {name: tmp_path / f"{name}.db" for name in names}
    theirs["home"] = prefect_home.parent / "prefect.db"
    prefect_home.parent.mkdir(exist_ok=True)
    for path in theirs.values():
        with closing(sqlite3.connect(path)) as database:
            database.execute("create table their_runs (name)")
    before = {path: path.read_bytes() for path in theirs.values()}
    url = {name: f"sqlite+aiosqlite:///{path}" for name, path in theirs.items()}
    files = {
        ".env": f"PREFECT_SERVER_DATABASE_CONNECTION_URL={url['dotenv']}",
        "prefect.toml": f'[server.database]\nconnection_url = "{url["toml"]}"',
        "pyproject.toml": f'[tool.prefect.server.database]\nconnection_url = "{url["pyproject"]}"',
        "profiles.toml": 'active = "lab"\n[profiles.lab]\n'
        f'PREFECT_API_DATABASE_CONNECTION_URL = "{url["profile"]}"',
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    env = {
        "PREFECT_API_DATABASE_CONNECTION_URL": url["environment"],
        "PREFECT_SERVER_DATABASE_CONNECTION_URL": url["alias"],
        "prefect_server_database_connection_url": url["lower_case"],
        "PREFECT_API_DATABASE_DRIVER": "sqlite+aiosqlite",
        "PREFECT_API_DATABASE_NAME": str(theirs["name"]),
        "PREFECT_PROFILES_PATH": str(tmp_path / "profiles.toml"),
    }
    bench = make("max_batches = 1", '[lab]\nkind = "simulated"')
    assert cli("serve", bench.folder, "--every", "2s", env=env, cwd=tmp_path).returncode == 0
    assert {path: path.read_bytes() for path in before} == before
    with closing(sqlite3.connect(prefect_home / "prefect.db")) as ours:
        query = "select 1 from flow_run where parameters like ? and state_type = 'COMPLETED'"
        assert ours.execute(query, [f"%{bench.folder}%"]).fetchall()


def test_a_named_server_that_is_down_is_a_plain_message(make):
    done = cli("run", make().folder, env={"PREFECT_API_URL": f"http://127.0.0.1:{free_port()}/api"})
    assert done.returncode == 1 and "No Prefect server answers" in done.stderr
