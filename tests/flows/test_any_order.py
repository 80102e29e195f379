"""Whatever operators do, in any order: no id changes its alloy, and no value is lost.

Each new operation of the product gets a rule here. ALLOYLOOP_STORIES=500 runs more stories.
"""

import json
import os
import shutil
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from math import ceil

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule
from hypothesis.stateful import run_state_machine_as_test as run_machine
from lab_bench import rows_of
from simulated_patterns import as_text, pattern

from alloyloop import Campaign, Refusal

STORIES = int(os.environ.get("ALLOYLOOP_STORIES", "4"))
SPEC = """name = "{name}"
seed = {seed}
batch_size = {batch_size}
approval = {approval}
{max_pending}
[space]
elements = ["Al", "Co", "Ni"]
step = 2
bounds = {{ Co = [0, {cobalt}] }}
[[objectives]]
name = "{objective}"
goal = "maximize"
column = "hardness"
[[properties]]
name = "strength"
unit = "MPa"
[[tests]]
name = "tension"
measures = ["strength"]
per_batch = 1
[optimizer]
policy = "random"
[seeding]
strategy = "random"
{melts}
[lab]
{lab}
"""
MELTS = """[melts]
per_batch = 1
coupons = 4
[[process]]
name = "hours"
range = [1, 1000]
step = 1
"""
HTTP = """kind = "http"
url = "http://127.0.0.1:{port}"
inbox = "../share"
submit.path = "/samples"
result.path = "/samples/{{sample_id}}"
"""
EDITS = [
    *({"batch_size": size} for size in (1, 2, 3)),
    *({"approval": word} for word in ("true", "false")),
    *({"max_pending": line} for line in ("", "max_pending = 4")),
    *({"cobalt": most} for most in (20, 50, 100)),
    *({"name": name} for name in ("light-fcc", "new-name")),
    *({"objective": name} for name in ("HV", "vickers")),
]
FAULTS = ["", "", "down", "refuses", "loses its answer", "gives null", "says nonsense"]
picks = st.integers(0, 9)


def alloy_of(row):
    return tuple(round(float(row[element]), 4) for element in ("Al", "Co", "Ni"))


def as_written(value):
    """Every third hardness is a bound."""
    return f">{value}" if value and value % 3 == 0 else value


def number_in(row):
    number = int(float(str(row["value"]).lstrip(">")))
    assert row["property"] == "strength" or row["value"] == as_written(number)
    return number


class Lims(BaseHTTPRequestHandler):
    """It makes a sample each time that it is asked, and fails in the way that it is told to."""

    def log_message(self, *_):
        pass

    def answer(self, status, reply):
        body = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_POST(self):
        story, order = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if story.fault == "refuses":
            return self.answer(400, {"error": "the furnace is full"})
        if story.fault != "down":
            story.made.append((order["sample_id"], alloy_of(order["composition"])))
            story.results.setdefault(order["sample_id"], None)
        return self.answer(502 if story.fault in ("down", "loses its answer") else 201, {})

    def do_GET(self):
        story, name = self.server, self.path.rpartition("/")[2]
        if story.fault == "down":
            return self.answer(502, {})
        if name not in story.results:
            return self.answer(404, {})
        value = story.results[name]
        replies = {
            "gives null": {"state": "done", "hardness": None},
            "says nonsense": {"state": "quarantined", "hardness": 0},
        }
        usual = {"state": "done" if value else "running", "hardness": as_written(value or 0)}
        return self.answer(200, {"sample_id": name} | replies.get(story.fault, usual))


class Story(RuleBasedStateMachine):
    """Every value is a number of its own, so that it shows which alloy it was measured on."""

    def __init__(self, root, lims, has_melts):
        super().__init__()
        self.root, self.lims, self.turn = root, lims, 100
        self.folder, self.other_folders, self.backups = root / "0", [], []
        self.alloys, self.out, self.tests_out, self.values = {}, [], [], {}
        self.corrected, self.answered, self.may_lack_values = set(), set(), False
        lab = HTTP.format(port=lims.server_port) if lims else ""
        self.keys = {"name": "light-fcc", "batch_size": 2, "cobalt": 100, "lab": lab}
        self.keys |= {"objective": "HV", "melts": MELTS if has_melts else ""}
        self.melts, self.weighed = {}, []
        if lims:
            lims.fault, lims.made, lims.results = "", [], {}
        self.folder.mkdir()

    @initialize(approval=st.sampled_from(["true", "false"]), full=st.booleans())
    def begin(self, approval, full):
        self.edit({"approval": approval, "max_pending": "max_pending = 4" if full else ""})
        self.step(False)
        self.back_up()
        self.approve(False)

    @property
    def campaign(self):
        return Campaign.open(self.folder, "ada")

    def number(self):
        self.turn += 1
        return self.turn

    def drop(self, text):
        inbox = self.root / "share" if self.lims else self.folder / "inbox"
        (inbox / f"{self.number()}.csv").write_text(text)

    def tick(self, folder, work):
        """Runs something that may send, and holds what went out to the rules."""
        campaign = Campaign.open(folder, "ada")
        with suppress(Refusal):
            work(campaign)
        made, tested = [], []
        for sheet in folder.glob("outbox/weigh-out-*.csv"):
            names = [row["melt_id"] for row in rows_of(sheet.read_text())]
            self.weighed += [name for name in names if name != "total"]
            assert len({*self.weighed}) == len(self.weighed), "a melt was weighed out twice"
        for sheet in [*folder.glob("outbox/weigh-out-*.csv"), *folder.glob("outbox/*-list-*.csv")]:
            sheet.unlink()
        for sheet in folder.glob("outbox/*.csv"):
            rows = [(row["sample_id"], alloy_of(row)) for row in rows_of(sheet.read_text())]
            (made if sheet.name.startswith("batch") else tested).extend(rows)
            sheet.rename(self.root / f"printed-{self.number()}")
        while self.lims and self.lims.made:
            made.append(self.lims.made.pop())
        if not (made or tested):
            return
        text, history = (folder / "campaign.toml").read_text(), campaign.history()
        moves = [move for event in history for move in event["facts"].get("move", ())]
        approved = {move["sample"] for move in moves if move["stage"] == "approved"}
        prepared = [event["samples"] for event in history if event["kind"] == "samples_prepared"]
        for name, alloy in made:
            assert name not in self.out, f"{name} was made twice"
            assert alloy[1] <= int(text.split("Co = [0, ")[1].split("]")[0]), "it is forbidden"
            assert name in approved or "approval = false" in text, f"{name} was not approved"
            assert any(name in samples for samples in prepared), f"{name} is not on record"
            self.out.append(name)
        for name, _ in tested:
            assert name not in self.tests_out or self.may_lack_values, f"{name} was tested twice"
            self.tests_out.append(name)
        self.note(made + tested)

    def note(self, pairs):
        for name, alloy in pairs:
            assert self.alloys.setdefault(name, alloy) == alloy, f"{name} changed its alloy"

    def live_values(self, *names):
        rows = json.loads(self.campaign.export(table="replicates", as_json=True))
        return [row for row in rows if row["property"] in names and not row["retracted"]]

    def recorded(self):
        alloys = {row["sample_id"]: alloy_of(row) for row in rows_of(self.campaign.export())}
        live = self.live_values("HV", "vickers", "strength")
        return [(number_in(row), row["sample_id"], alloys[row["sample_id"]]) for row in live]

    @rule(force=st.booleans())
    def step(self, force):
        self.tick(self.folder, lambda campaign: campaign.step(force=force))

    @rule(reject=st.booleans())
    def approve(self, reject):
        def work(campaign):
            waiting = [one for one in campaign.status()["awaited"] if one["stage"] == "proposed"]
            rejected = [one["sample_id"] for one in waiting[:1] if reject]
            campaign.approve(reject=rejected, reason="looked at")
            campaign.step()

        self.tick(self.folder, work)

    @rule()
    def repropose(self):
        self.tick(self.folder, lambda campaign: campaign.repropose())

    @rule()
    def add(self):
        with suppress(Refusal):
            treatment = {"hours": 1} if self.keys["melts"] else {}
            self.campaign.add(f"Al{self.number() / 100}Ni99", treatment, reason="a hunch")

    @precondition(lambda self: self.keys["melts"] and self.out)
    @rule(pick=picks, action=st.sampled_from(["cut", "recut", "remelt", "use up", "restock"]))
    def decide_on_a_melt(self, pick, action):
        name, campaign = self.out[pick % len(self.out)], self.campaign
        with suppress(Refusal):
            if action == "cut":
                campaign.add(name, {"hours": self.number()}, reason="its ageing curve")
            elif action == "use up":
                campaign.mark_used_up(name)
            elif action == "restock":
                campaign.mark_in_stock(name)
            else:
                is_new, count = action == "remelt", 1 + pick % 2
                campaign.remake(name, reason="to be sure", new_melt=is_new, count=count)

    @precondition(lambda self: self.keys["melts"] and self.out)
    @rule(pick=picks)
    def drop_a_coupon_that_nobody_ordered(self, pick):
        name = self.out[pick % len(self.out)]
        self.values[value := self.number()] = self.alloys[name]
        self.drop(f"melt_id,hours,hardness\n{self.melts[name]},{value}.5,{as_written(value)}\n")

    @rule(count=st.integers(1, 4))
    def screen(self, count):
        for name in [name for name in self.out if name not in self.answered][:count]:
            self.values[value := self.number()] = self.alloys[name]
            self.answered.add(name)
            if self.lims:
                self.lims.results[name] = value
            else:
                self.drop(f"id,hardness\n{name},{as_written(value)}\n")
        self.step(False)

    @precondition(lambda self: self.answered)
    @rule(pick=picks)
    def order_a_test(self, pick):
        with suppress(Refusal):
            name = sorted(self.answered)[pick % len(self.answered)]
            self.campaign.order("tension", name, reason="the customer asks")

    @precondition(lambda self: self.tests_out)
    @rule(pick=picks, in_gpa=st.booleans())
    def drop_a_test_result(self, pick, in_gpa):
        name = self.tests_out[pick % len(self.tests_out)]
        self.values[value := self.number()] = self.alloys[name]
        given = f"{value / 1000},GPa" if in_gpa else f"{value},MPa"
        self.drop(f"id,specimen,strength,unit\n{name},s{value},{given}\n")

    @rule()
    def drop_an_alloy_of_the_labs_own(self):
        value = self.number()
        self.values[value] = alloy = (value / 16, 1.0, 99 - value / 16)
        self.drop(f"Al,Co,Ni,hardness\n{','.join(map(str, (*alloy, as_written(value))))}\n")

    @rule(pick=picks, by_file=st.booleans())
    def correct(self, pick, by_file):
        if not (rows := self.live_values("HV", "vickers")):
            return
        row, new = rows[pick % len(rows)], self.number()
        cell = as_written(new)
        (path := self.root / "revised.csv").write_text(f"id,hardness\n{row['sample_id']},{cell}\n")
        with suppress(Refusal):
            if by_file:
                self.campaign.import_file(path, supersede=True, reason="revised")
            else:
                self.campaign.correct(row["sample_id"], {"hardness": cell}, reason="a slip")
            self.values[new] = self.values[old := number_in(row)]
            self.corrected.add(old)

    @precondition(lambda self: self.alloys)
    @rule(pick=st.integers(0, 99))
    def accept_a_phase(self, pick):
        sample = sorted(self.alloys)[pick % len(self.alloys)]
        scan = pattern(("FCC", 1, 3.75), scan=(30, 90, 0.1), width=0.4)
        (path := self.root / "scan.xy").write_text(as_text(*scan))
        with suppress(Refusal):
            self.campaign.attach(sample, path)
            self.campaign.accept_phases(sample, reason="it looks right")

    @rule(change=st.sampled_from(EDITS))
    def edit(self, change):
        self.keys |= change
        (self.folder / "campaign.toml").write_text(SPEC.format(seed=self.number(), **self.keys))

    @precondition(lambda self: (self.folder / "campaign.db").exists())
    @rule()
    def back_up(self):
        backup = self.campaign.backup(self.root / f"{self.number()}.db")
        self.backups.append(backup)

    @rule(pick=picks)
    def restore(self, pick):
        (self.folder / "campaign.db").unlink(missing_ok=True)
        if pick and self.backups:
            shutil.copy(self.backups[pick % len(self.backups)], self.folder / "campaign.db")

    @rule()
    def rename(self):
        self.folder = self.folder.rename(self.root / f"moved-{self.number()}")

    @rule()
    def copy(self):
        """A lab of people leaves the old folder alone. A schedule may still tick a service's."""
        self.other_folders += [self.folder] if self.lims else []
        self.folder = shutil.copytree(self.folder, self.root / f"copy-{self.number()}")

    @precondition(lambda self: self.other_folders)
    @rule(pick=picks, go_back=st.booleans())
    def use_another_copy(self, pick, go_back):
        place = pick % len(self.other_folders)
        self.tick(self.other_folders[place], lambda campaign: campaign.step())
        if go_back:
            self.folder, self.other_folders[place] = self.other_folders[place], self.folder
            self.backups = []

    @precondition(lambda self: self.lims)
    @rule(fault=st.sampled_from(FAULTS))
    def the_lab_changes(self, fault):
        self.lims.fault = fault
        self.step(False)

    @rule()
    def resume(self):
        if self.campaign.status()["state"] == "held":
            said = self.campaign.resume(reason="looked into it")
            # Only a folder that has been moved out of reach can keep events to itself.
            self.may_lack_values |= "new ids start with" in said or "could not be replayed" in said
            assert self.other_folders or not self.may_lack_values, said

    @invariant()
    def every_value_is_on_its_own_alloy(self):
        samples = rows_of(self.campaign.export())
        self.note((row["sample_id"], alloy_of(row)) for row in samples)
        assert all(self.values[value] == alloy for value, _, alloy in self.recorded())
        for row in samples:
            if melt := row.get("melt_id"):
                assert self.melts.setdefault(row["sample_id"], melt) == melt, "it changed its melt"
                self.note([(melt, alloy_of(row))])
            assert row["status"] != "measured" or row.get("HV") or row.get("vickers"), row

    @invariant()
    def at_most_one_copy_may_send(self):
        copies = [Campaign.open(folder) for folder in (self.folder, *self.other_folders)]
        assert sum(not campaign.missing_events() for campaign in copies) <= 1

    def teardown(self):
        if "approval" not in self.keys:
            return
        self.resume()
        if "cannot be renamed" in "".join(self.campaign.status()["problems"]):
            self.edit({"objective": "HV" if self.live_values("HV") else "vickers"})
        if self.lims:
            self.lims.fault = ""
        for _ in range(2):
            self.step(False)
        self.every_value_is_on_its_own_alloy()
        if not self.may_lack_values:
            assert sorted(value for value, _, _ in self.recorded()) == sorted(
                self.values.keys() - self.corrected
            )
            status = self.campaign.status()
            waiting = {
                one["sample_id"][:-3] for one in status["awaited"] if one["stage"] == "proposed"
            }
            unsent = [one["sample_id"] for one in status["awaited"] if one["stage"] == "approved"]
            assert all(name[:-3] in waiting for name in unsent), "approved, but not sent"
        assert self.campaign.verify(strict=True)


@pytest.fixture
def lims(monkeypatch):
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    with ThreadingHTTPServer(("127.0.0.1", 0), Lims) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("lab", ["folder", "http", "melts"])
def test_no_id_changes_its_alloy_and_no_value_is_lost(tmp_path_factory, request, lab):
    service = request.getfixturevalue("lims") if lab == "http" else None
    options = settings(
        max_examples=ceil(STORIES / 4) if lab == "melts" else STORIES,
        stateful_step_count=30,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    run_machine(
        lambda: Story(tmp_path_factory.mktemp("story"), service, lab == "melts"), settings=options
    )
