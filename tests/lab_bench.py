"""A campaign folder, handled as an operator would."""

import csv
import io
import os
import re
import shlex
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import fork_server

from alloyloop import Campaign
from alloyloop.adapters.spec_file import parse_spec

SPACE = 'elements = ["Al", "Co", "Ni"]\nstep = 5'
OBJECTIVES = """
[[objectives]]
name = "hardness"
goal = "maximize"
[[objectives]]
name = "density"
goal = "minimize"
"""
HARDNESS = '[[objectives]]\nname = "hardness"\ngoal = "maximize"\n'
DOCS = Path(__file__).parents[1] / "docs"
COMMAND = [sys.executable, "-m", "alloyloop"]


def spec_text(top="", tail="", space=SPACE, objectives=OBJECTIVES, batch_size=4):
    head = f'name = "light-fcc"\nbatch_size = {batch_size}\n{top}'
    return f"{head}\n[space]\n{space}\n{objectives}\n{tail}\n"


def spec(*args, **options):
    return parse_spec(spec_text(*args, **options))


def cli(*words, env=None, cwd=None, timeout=400, command=None):
    """Runs a command in a process of its own. That is a new interpreter if `command` names one,
    or if there is an `env`, which Python or a library may read as it starts."""
    words = [*map(str, words)]
    if command or env or sys.platform != "linux":
        done = subprocess.run(
            [*(command or COMMAND), *words],
            capture_output=True,
            text=True,
            timeout=timeout,
            cwd=cwd,
            env=os.environ | (env or {}),
        )
    else:
        done = fork_server.run(words, cwd, timeout)
    assert "Traceback" not in done.stderr, done.stderr
    return done


def follow(page, folder, command=None):
    """Runs each `sh` block, and saves each other block under the last path named before it."""
    pieces = re.split(r"```(\w+)\n(.*?)```", (DOCS / page).read_text(), flags=re.DOTALL)
    for prose, language, block in zip(pieces[::3], pieces[1::3], pieces[2::3], strict=False):
        if language != "sh":
            path = folder / re.findall(r"`([\w/.-]+)`:", prose)[-1]
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(block)
        for line in block.splitlines() if language == "sh" else ():
            done = cli(*shlex.split(line)[1:], cwd=folder, command=command)
            assert done.returncode == 0, f"{line}\n{done.stderr}"


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


def csv_of(rows):
    output = io.StringIO()
    writer = csv.DictWriter(output, list(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return output.getvalue()


def ternary(row):
    al, co = float(row["Al"]), float(row["Co"])
    return {"hardness": 5 - ((al - 30) / 40) ** 2 - ((co - 40) / 50) ** 2, "density": 9 - al / 17}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def prefect_servers(home):
    """The port of each running server that uses this home, by its process id."""
    ports = {}
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            words = (process / "cmdline").read_text().split("\0")
            if "server_process" in "".join(words) and str(home) in "".join(words):
                ports[int(process.name)] = int(words[-2])
    return ports


def wait_for(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.1)
    return found


def outlast_the_client(handler):
    """Holds up a request's handler until the client has timed out and hung up."""
    with suppress(OSError):
        handler.connection.recv(1)


class Bench:
    def __init__(self, folder, *args, **options):
        self.folder = folder
        (folder / "inbox").mkdir(parents=True)
        (folder / "campaign.toml").write_text(spec_text(*args, **options))

    @property
    def campaign(self):
        return Campaign.open(self.folder, "ada")

    def step(self, **options):
        return self.campaign.step(**options)

    def status(self):
        return self.campaign.status()

    def edit(self, old, new):
        path = self.folder / "campaign.toml"
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new, 1))

    def put(self, name, content):
        path = self.folder / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def drop(self, content, name="results.csv"):
        self.put(f"inbox/{name}", content)
        return self.step()

    def load(self, content, **options):
        return self.campaign.import_file(self.put("earlier.csv", content), **options)

    def sheet(self, batch=1):
        return rows_of((self.folder / "outbox" / f"batch-{batch:03}.csv").read_text())

    def filled(self, batch=1, measure=ternary):
        phase = {"phase": "FCC"} if "phase" in self.sheet(batch)[0] else {}
        return csv_of([row | phase | measure(row) for row in self.sheet(batch)])

    def answer(self, batch=1, measure=ternary):
        return self.drop(self.filled(batch, measure), f"batch-{batch}.csv")

    def samples(self):
        return {row["sample_id"]: row for row in rows_of(self.campaign.export())}

    def kinds(self):
        return [event["kind"] for event in self.campaign.history()]

    def finish(self):
        for _ in range(100):
            report = self.step()
            assert not report.refused
            if report.finished:
                return self.samples()
        raise AssertionError("the campaign did not finish")
