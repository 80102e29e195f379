"""Instruments and webhooks, over real HTTP on loopback. The scripted node misbehaves on demand;
the real MADSci node is in test_serving.py."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from lab_bench import HARDNESS

from alloyloop import Refusal
from alloyloop.adapters.labs import madsci

TOKEN = "s3cret-t0ken"
A = "LF-001-01"


class Node(BaseHTTPRequestHandler):
    def answer(self):
        node = self.server
        body = json.loads(self.rfile.read(int(self.headers.get("content-length", 0))) or "null")
        node.requests.append((self.path, body, self.headers.get("authorization")))
        *_, action, verb = ["", *self.path.split("/")]
        faults = node.faults.get(verb)
        fault = faults.pop(0) if faults else None
        reply = None if isinstance(fault, int) else self.act(action, verb, body)
        time.sleep(0.6 * (fault == "late"))
        self.send_response(fault if isinstance(fault, int) else 200)
        self.end_headers()
        self.wfile.write(fault if isinstance(fault, bytes) else json.dumps(reply).encode())

    def act(self, action, verb, body):
        node = self.server
        if not action:
            return {"ready": node.ready, "errored": node.errored}
        if action == "action":
            node.created[name := f"id{len(node.requests)}"] = body["args"]
            return {"action_id": name}
        if verb == "start" and action in node.created:
            arguments = node.created.pop(action)
            node.statuses[action] = node.ending
            node.made += [arguments] * (node.ending != "not_ready")
        status = node.statuses.get(action, "unknown")
        errors = [{"message": f"arc failed for {self.headers.get('authorization')}"}]
        return status if verb == "status" else {"json_result": node.result, "errors": errors}

    do_GET = do_POST = answer

    def log_message(self, *_):
        pass


@pytest.fixture
def node(monkeypatch):
    monkeypatch.setattr("alloyloop.adapters.http.PAUSE_SECONDS", 0)
    monkeypatch.setenv("NODE_TOKEN", TOKEN)
    with ThreadingHTTPServer(("127.0.0.1", 0), Node) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.requests, server.made, server.faults, server.created, server.statuses = (
            [],
            [],
            {},
            {},
            {},
        )
        server.ready, server.ending, server.result = True, "succeeded", {"hardness": 4.5}
        server.errored = False
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def wired(make, node):
    lab = f'[lab]\nkind = "madsci"\nurl = "{node.url}"\ntoken_env = "NODE_TOKEN"\ntimeout = 0.4\n'
    return lambda rest="": make("max_batches = 1", lab + rest, objectives=HARDNESS, batch_size=2)


def test_arguments_and_results_follow_the_mapping(wired, node):
    node.result = [{"indent": {"gpa": 4}}, {"indent": {"gpa": 5}}]
    mapping = 'arguments = { name = "sample_id", al = "Al" }\nconstants = { grams = 5 }\n'
    samples = wired(f'action = "melt"\n{mapping}results = {{ hardness = "indent.gpa" }}').finish()
    assert node.made[0] == {"grams": 5, "name": A, "al": float(samples[A]["Al"])}
    assert samples[A]["hardness_replicates"] == "4 | 5"
    assert ("/action/melt", f"Bearer {TOKEN}") in [
        (path, login) for path, _, login in node.requests
    ]


@pytest.mark.parametrize("verb", ["make_sample", "start", "status", "result"])
@pytest.mark.parametrize("faults", [[429, 503], [500] * 7, ["late"], [b"<html>"]])
def test_whatever_goes_wrong_each_sample_is_made_once(wired, node, verb, faults):
    bench, node.faults[verb] = wired(), list(faults)
    assert any(bench.step().finished for _ in range(6))
    assert [one["sample_id"] for one in node.made] == [A, "LF-001-02"]
    assert bench.samples()[A]["hardness"] == "4.5" and bench.status()["problems"] == []


def test_retries_are_bounded_and_an_outage_is_one_event(wired, node):
    bench, node.faults["status"] = wired(), [503] * 99
    assert all("cannot be reached" in bench.step().refused[0] for _ in range(3))
    assert len(node.requests) == 9 and bench.kinds().count("problem") == 1


def test_a_crash_between_starting_and_recording_does_not_start_again(wired, node, monkeypatch):
    def crashing(self, *given, start=madsci.MadsciLab.start):
        start(self, *given)
        raise KeyboardInterrupt

    bench = wired()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(madsci.MadsciLab, "start", crashing)
        bench.step()
    bench.finish()
    assert sum(path.endswith("/start") for path, _, _ in node.requests) == 2


def test_a_change_of_lab_waits_for_the_samples_that_the_node_has(wired, node):
    bench, node.ending = wired(), "running"
    bench.step()
    bench.edit('kind = "madsci"', 'kind = "folder"')
    for key in ("url", "token_env", "timeout"):
        bench.edit(f"\n{key} =", f"\n# {key} =")
    assert f"while the madsci lab has {A}" in bench.step().refused[0]
    node.statuses = dict.fromkeys(node.statuses, "succeeded")
    bench.step()
    assert bench.samples()[A]["hardness"] == "4.5"
    assert not bench.step().refused and "spec_changed" in bench.kinds()


def test_a_busy_node_gets_its_samples_later(wired, node):
    bench, node.ready = wired(), False
    bench.step()
    assert not node.created
    node.ready, node.ending = True, "not_ready"
    bench.step()
    node.ending = "succeeded"
    assert len(bench.finish()) == len(node.made) == 2


def test_a_node_that_needs_a_reset_is_a_problem_until_it_gets_one(wired, node):
    bench, node.ready, node.errored = wired(), False, True
    assert "its status is errored" in bench.step().refused[0] and not node.created
    node.ready, node.errored = True, False
    assert len(bench.finish()) == len(node.made) == 2 and bench.status()["problems"] == []


def test_a_result_that_the_node_cannot_give_does_not_hold_up_the_others(wired, node):
    bench, node.faults["result"] = wired(), [500] * 3
    bench.step()
    bench.step()
    assert [row["hardness"] for row in bench.samples().values()] == ["", "4.5"]
    assert "answers 500 for its result" in bench.status()["problems"][0]


def test_a_rate_limit_on_a_result_loses_no_sample(wired, node):
    bench, node.faults["result"] = wired(), [429] * 3
    assert any(bench.step().finished for _ in range(3)) and "sample_lost" not in bench.kinds()


@pytest.mark.parametrize(
    ("status", "setting"), [(401, "lab.token_env"), (404, "lab.action"), (422, "lab.arguments")]
)
def test_a_refused_action_names_the_setting_to_check(wired, node, status, setting):
    bench, node.faults["make_sample"] = wired(), [status]
    assert setting in bench.step().refused[0]


@pytest.mark.parametrize("mishap", ["restart", "failed", "unreadable"])
def test_where_a_samples_fate_is_unknown_a_person_decides(wired, node, mishap):
    bench = wired()
    node.ending, node.result = "failed" if mishap == "failed" else "succeeded", {"hardness": "soft"}
    bench.step()
    if mishap == "restart":
        node.statuses.clear()
    bench.step()
    bench.step()
    assert "fate is unknown" in bench.status()["problems"][0] and len(node.made) == 2
    assert bench.kinds().count("sample_lost") == 2
    node.ending, node.result = "succeeded", {"hardness": 3}
    bench.put("inbox/by-hand.csv", "sample_id,hardness\nLF-001-02,6\n")
    bench.campaign.remake(A, reason="the crucible was empty")
    assert [row["hardness"] for row in bench.finish().values()] == ["", "3", "6"]
    assert not any(TOKEN.encode() in path.read_bytes() for path in bench.folder.rglob("*.*"))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("http://", "http://me:pw@", "no login"),
        ("http://", "", "must start with"),
        ("timeout", "timeot", 'mean "timeout"'),
    ],
)
def test_faulty_settings_are_refused(wired, old, new, cause):
    bench = wired()
    bench.edit(old, new)
    with pytest.raises(Refusal, match=cause):
        bench.step()


def test_a_token_pasted_in_place_of_its_variable_is_not_recorded(wired):
    bench = wired()
    bench.step()
    bench.edit("NODE_TOKEN", TOKEN)
    (refusal,) = bench.step().refused
    assert "lab.token_env" in refusal and TOKEN not in refusal
    assert TOKEN.encode() not in (bench.folder / "campaign.db").read_bytes()


def test_another_package_can_add_a_lab(make, tmp_path, monkeypatch):
    (tmp_path / "robot-1.dist-info").mkdir()
    (tmp_path / "robot-1.dist-info/METADATA").write_text("Name: robot\nVersion: 1\n")
    (tmp_path / "robot-1.dist-info/entry_points.txt").write_text(
        "[alloyloop.labs]\nrobot = robot:Robot\n"
    )
    (tmp_path / "robot.py").write_text(
        "from alloyloop.adapters.labs import Outcome\n"
        "class Robot:\n"
        "    def __init__(self, spec, folder): self.value = spec.lab.model_extra['value']\n"
        "    def prepare(self, samples): return {s.id: 'tray' for s in samples}\n"
        "    def start(self, handle, samples): pass\n"
        "    def poll(self, handle, samples):\n"
        "        return [Outcome(s.id, [{'hardness': self.value}]) for s in samples]\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    bench = make("max_batches = 1", '[lab]\nkind = "robot"\nvalue = 7', objectives=HARDNESS)
    assert [row["hardness"] for row in bench.finish().values()] == ["7"] * 4


def test_the_webhook_hears_of_each_thing_once_and_after_an_outage(make, node, monkeypatch):
    monkeypatch.setenv("HOOK", f"{node.url}/{TOKEN}")
    bench = make("max_batches = 1\napproval = true", '[notify]\nwebhook_env = "HOOK"')
    node.faults[TOKEN] = [500] * 3
    assert not bench.step().refused and "webhook was not told" in bench.status()["problems"][0]
    node.requests.clear()
    bench.step()
    bench.campaign.approve()
    bench.step()
    bench.drop("nonsense", "<!channel>.csv")
    bench.answer()
    bench.step()
    told = [body for _, body, _ in node.requests]
    assert [one["event"] for one in told] == [
        "approval_needed",
        "batch_ready",
        "file_refused",
        "finished",
    ]
    assert (
        "<" not in told[2]["text"]
        and TOKEN.encode() not in (bench.folder / "campaign.db").read_bytes()
    )


def test_the_webhook_hears_that_a_remake_needs_approval(make, node, monkeypatch):
    bench = make("approval = true", '[notify]\nwebhook_env = "LAB_HOOK"')
    bench.step()
    assert "webhook_env names is not set" in bench.status()["problems"][0]
    monkeypatch.setenv("LAB_HOOK", f"{node.url}/hook")
    bench.campaign.approve()
    bench.step()
    node.requests.clear()
    bench.campaign.remake(A, reason="spilt")
    bench.step()
    assert [body["event"] for _, body, _ in node.requests] == ["approval_needed"]
