"""Three campaigns under `serve --every 1s`, while the node and Prefect's server are killed.

One runs on MADSci's own node, one on an HTTP service that answers every fifth submission too late,
and one on sheets. The node and the server are each killed twice. The samples that the node then has
should be flagged and remade. All results are simulated. It runs on Linux only.
"""

import argparse
import csv
import json
import os
import socket
import sqlite3
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import psutil
from commands import header, row

from alloyloop import Campaign

COMMAND = [sys.executable, "-m", "alloyloop"]
SAMPLE_SECONDS, IDLE_SECONDS, REPORTS = 25, 120, 6
SPEC = """name = "{name}"
batch_size = 4
[space]
elements = ["Al", "Co", "Ni"]
step = 2
[[objectives]]
name = "hardness"
goal = "maximize"
[lab]
{lab}"""


def hardness(alloy: dict) -> float:
    return round(
        5 - ((float(alloy["Al"]) - 30) / 40) ** 2 - ((float(alloy["Co"]) - 40) / 50) ** 2, 4
    )


class Service(BaseHTTPRequestHandler):
    """Makes a sample each time that it is asked to, and answers every fifth too late."""

    def do_POST(self) -> None:
        order = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.made.append((order["sample_id"], hardness(order["composition"]), time.time()))
        time.sleep(3 * (len(self.server.made) % 5 == 0))
        self.reply(201, {})

    def do_GET(self) -> None:
        for name, value, since in self.server.made:
            if self.path == f"/samples/{name}":
                done = time.time() > since + 4 * SAMPLE_SECONDS
                return self.reply(
                    200, {"state": "done", "hardness": value} if done else {"state": "queued"}
                )
        return self.reply(404, {})

    def reply(self, status: int, body: dict) -> None:
        with suppress(OSError):
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_: object) -> None:
        pass


class Soak:
    def __init__(self, scratch: Path) -> None:
        self.scratch, self.processes = scratch, []
        self.service = ThreadingHTTPServer(("127.0.0.1", 0), Service)
        self.service.made = []
        threading.Thread(target=self.service.serve_forever, daemon=True).start()
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.ticks: dict[str, str] = {}
        self.written: dict[str, float] = {}
        self.remade: list[str] = []

    def campaign(self, name: str, lab: str = "") -> Campaign:
        (self.scratch / name).mkdir()
        (self.scratch / name / "campaign.toml").write_text(SPEC.format(name=name, lab=lab))
        return Campaign.open(self.scratch / name)

    def launch(self, *words: object) -> psutil.Popen:
        with (self.scratch / f"{words[0]}.log").open("a") as log:
            env = os.environ | {"PREFECT_HOME": str(self.scratch / "prefect")}
            command = [*COMMAND, *map(str, words)]
            self.processes.append(
                psutil.Popen(command, stdout=log, stderr=log, env=env, cwd=self.scratch)
            )
        return self.processes[-1]

    def node(self) -> psutil.Popen:
        return self.launch("example-node", "--port", self.port, "--seconds", SAMPLE_SECONDS)

    def idle(self) -> None:
        names = [f"idle{n}" for n in range(3)]
        for name in names:
            self.campaign(name)
        serve = self.launch("serve", *names)
        while not all((self.scratch / name / "report.html").exists() for name in names):
            time.sleep(1)
        time.sleep(10)
        family = [serve, *serve.children()]
        before = sum(sum(one.cpu_times()[:2]) for one in family)
        time.sleep(IDLE_SECONDS)
        spent = sum(sum(one.cpu_times()[:2]) for one in family) - before
        print(f"Idle, with three campaigns: {spent / IDLE_SECONDS:.1%} of a core", flush=True)
        serve.terminate()
        serve.wait()

    def database(self) -> float:
        """Its size in MB. Notes the ticks so far, since old runs are deleted."""
        path = self.scratch / "prefect/alloyloop-server/prefect.db"
        with closing(sqlite3.connect(path, timeout=60)) as prefect:
            ended = "state_type in ('COMPLETED', 'FAILED', 'CRASHED') and name not like 'idle%'"
            self.ticks |= prefect.execute(f"select id, state_type from flow_run where {ended}")
            query = "select page_count * page_size from pragma_page_count, pragma_page_size"
            return prefect.execute(query).fetchone()[0] / 1e6

    def operate(self, robot: Campaign, wait: float) -> None:
        """What a person does: fill in the sheets, and remake what a dead node had."""
        for sheet in (self.scratch / "bench/outbox").glob("*.csv"):
            answer = self.scratch / "bench/inbox" / sheet.name
            if not answer.exists() and time.time() > sheet.stat().st_mtime + wait:
                values = {
                    r["sample_id"]: hardness(r)
                    for r in csv.DictReader(sheet.read_text("utf-8-sig").splitlines())
                }
                answer.write_text(
                    "sample_id,hardness\n" + "".join(f"{k},{v}\n" for k, v in values.items())
                )
                self.written |= values
        for one in robot.status()["awaited"]:
            if one["stage"] == "lost":
                robot.remake(one["sample_id"], reason="the node lost power")
                self.remade.append(one["sample_id"])

    def run(self, ticks: int) -> None:
        lims = f'kind = "http"\nurl = "http://127.0.0.1:{self.service.server_port}"\ntimeout = 2\n'
        lims += 'submit.path = "/samples"\nresult.path = "/samples/{sample_id}"'
        labs = {
            "robot": f'kind = "madsci"\nurl = "http://127.0.0.1:{self.port}"',
            "lims": lims,
            "bench": "",
        }
        campaigns = {name: self.campaign(name, lab) for name, lab in labs.items()}
        node, serve = self.node(), self.launch("serve", *campaigns, "--every", "1s")
        mishaps, reported = {0.15: "node", 0.35: "server", 0.55: "node", 0.75: "server"}, 0
        start = time.monotonic()
        header("Ticks", "Minutes", "Prefect's database, MB", "`serve`, MiB", "its server, MiB")
        while len(self.ticks) < ticks:
            time.sleep(5)
            assert serve.poll() is None, (self.scratch / "serve.log").read_text()
            size = self.database()
            self.operate(campaigns["robot"], 4 * SAMPLE_SECONDS)
            if len(self.ticks) >= (reported + 1) * ticks / REPORTS:
                memory = (one.memory_info().rss >> 20 for one in (serve, *serve.children()))
                row(len(self.ticks), (time.monotonic() - start) / 60, size, *memory)
                reported += 1
            elif mishaps and len(self.ticks) > min(mishaps) * ticks:
                if mishaps.pop(min(mishaps)) == "server":
                    serve.children()[0].kill()
                else:
                    node.kill()
                    time.sleep(10)
                    node = self.node()
        for name, campaign in campaigns.items():
            spec = self.scratch / name / "campaign.toml"
            spec.write_text(f"max_batches = {campaign.status()['batches']}\n{spec.read_text()}")
        while serve.poll() is None:
            time.sleep(2)
            self.operate(campaigns["robot"], 0)
        print(
            f"\nTicks by state: {dict(Counter(self.ticks.values()))}; mishaps left: {len(mishaps)}"
        )
        self.check(campaigns)

    def check(self, campaigns: dict[str, Campaign]) -> None:
        lines = (self.scratch / "example-node.log").read_text().splitlines()
        made = {
            "robot": [(line.split()[-1], None) for line in lines if line.startswith("making")],
            "lims": [(name, value) for name, value, _ in self.service.made],
            "bench": list(self.written.items()),
        }
        header(
            "Campaign", "Made", "Measured", "Flagged and remade", "Lost or misread", "Made twice"
        )
        faults = 0
        for name, campaign in campaigns.items():
            campaign.verify(strict=True)
            rows = csv.DictReader(campaign.export().splitlines())
            found = {one["sample_id"]: float(one["hardness"]) for one in rows if one["hardness"]}
            remade = [one for one, _ in made[name] if one in self.remade]
            lost = sum(
                one not in found or value not in (None, found[one])
                for one, value in made[name]
                if one not in remade
            )
            twice = len(made[name]) - len(dict(made[name]))
            row(name, len(made[name]), len(found), len(remade), lost, twice)
            faults += lost + twice + campaign.status()["pending"]
        raise SystemExit(1 if faults else 0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ticks", type=int, default=1000, help="of all three together")
    ticks = parser.parse_args().ticks
    with tempfile.TemporaryDirectory() as scratch:
        soak = Soak(Path(scratch))
        try:
            soak.idle()
            soak.run(ticks)
        finally:
            for process in soak.processes:
                with suppress(psutil.NoSuchProcess):
                    process.kill()


if __name__ == "__main__":
    main()
