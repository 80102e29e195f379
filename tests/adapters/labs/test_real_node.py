"""Arguments and history, against MADSci's own node on loopback."""

import socket
import subprocess
import sys
import zipfile
from contextlib import contextmanager, suppress

import httpx
import pytest
from lab_bench import HARDNESS, free_port, wait_for

from alloyloop.adapters.labs.madsci import MadsciLab
from alloyloop.adapters.spec_file import parse_spec

NODE = """
import sys, types, zipfile
from pathlib import Path
from madsci.node_module import rest_node_module
from madsci.node_module.helpers import action
from alloyloop.adapters.labs import example_node

class Furnace(example_node.SimulatedNode):
    make_sample = example_node.SimulatedNode.make_sample

    @action
    def anneal(self, sample_id: str, composition: dict, celsius: float = 900) -> dict:
        return {"sample_id": sample_id, "hardness": celsius}

    @action
    def anything(self, sample_id: str, **rest) -> dict:
        return {"hardness": rest["treatment"]["anneal"] + sum(rest["composition"].values())}

    @action
    def bare(self, sample_id: str, composition: dict) -> float:
        return 4.5

    @action
    def table(self, sample_id: str, composition: dict) -> Path:
        Path("hv.csv").write_text("Vickers, 1 kg\\nindent;Hardness\\n1;4,0\\n2;5,0\\n")
        return Path("hv.csv").absolute()

    @action
    def archive(self, sample_id: str, composition: dict) -> Path:
        with zipfile.ZipFile("all.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("top/hv_1.csv", f"sample_id,hardness\\n{sample_id},4\\n")
            archive.writestr("../hv_2.csv", f"sample_id,hardness\\n{sample_id},5\\n")
            archive.writestr("xrd.csv", "angle,counts\\n20,11\\n21,14\\n")
            archive.writestr("indent.png", b"\\x89PNG")
        return Path("all.zip").absolute()

    @action
    def picture(self, sample_id: str, composition: dict) -> Path:
        Path("indent.png").write_bytes(b"\\x89PNG")
        return Path("indent.png").absolute()

    @action(blocking=False)
    def quick(self, sample_id: str, composition: dict) -> float:
        return 1.0

class Limit(rest_node_module.RateLimitMiddleware):
    def __init__(self, app, **usual):
        super().__init__(app, requests_limit=int(sys.argv[0]), time_window=8, exempt_ips=set())

    async def dispatch(self, request, call_next):
        reply = await super().dispatch(request, call_next)
        print("answered", reply.status_code, flush=True)
        return reply

if sys.argv[2:]:
    sys.argv[0], rest_node_module.RateLimitMiddleware = sys.argv[2], Limit
    rest_node_module.time = types.SimpleNamespace(sleep=lambda seconds: None)
example_node.SimulatedNode = Furnace
example_node.serve_node(int(sys.argv[1]), 0)
"""
ANNEAL = '[[process]]\nname = "anneal"\nlevels = [1100]'


@contextmanager
def node(*limit, log=None):
    def listens():
        assert process.poll() is None
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    port = free_port()
    with subprocess.Popen([sys.executable, "-c", NODE, str(port), *limit], stdout=log) as process:
        try:
            wait_for(listens)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()


@pytest.fixture(scope="module")
def url():
    with node() as url:
        yield url


@pytest.fixture
def wired(make, url):
    def wired(name, action, rest=""):
        lab = f'[lab]\nkind = "madsci"\nurl = "{url}"\naction = "{action}"\n{rest}'
        bench = make("max_batches = 1", lab, objectives=HARDNESS, batch_size=1)
        bench.edit("light-fcc", name)
        return bench

    return wired


def hardness(bench):
    def finished():
        report = bench.step()
        assert not report.refused and not bench.status()["problems"]
        return report.finished

    wait_for(finished)
    return [float(row["hardness"]) for row in bench.samples().values()]


def test_an_anneal_that_the_node_would_drop_is_held_until_it_is_mapped(wired):
    bench = wired("held", "anneal", ANNEAL)
    (problem,) = bench.step().refused
    assert 'anneal declares no argument "treatment"' in problem and "celsius" in problem
    assert "samples_prepared" not in bench.kinds()
    mapping = '{ sample_id = "sample_id", composition = "composition", celsius = "anneal" }'
    bench.edit("[[process]]", f"arguments = {mapping}\n[[process]]")
    assert hardness(bench) == [1100]


def test_arguments_reach_an_action_that_takes_any(wired):
    assert hardness(wired("open", "anything", ANNEAL)) == [1200]


def test_a_node_that_echoes_ids_remembers_what_it_made(wired):
    bench = wired("remembered", "anneal")
    lab = MadsciLab(parse_spec((bench.folder / "campaign.toml").read_text()), bench.folder)
    before = lab.sample_ids()
    hardness(bench)
    assert lab.sample_ids() - before == {"REM-001-01"}


def test_the_example_node_makes_the_same_alloy_in_either_unit(wired, tmp_path):
    found = []
    for unit in ("at%", "wt%"):
        bench = wired("units", "make_sample")
        bench.edit("step = 5", f'step = 5\nunit = "{unit}"')
        bench.campaign.add("Ni-30Co-10Al wt%", reason="a hunch")
        found.append(hardness(bench)[0])
        bench.folder.rename(tmp_path / unit)
    assert found[0] == pytest.approx(found[1], rel=1e-4)


@pytest.mark.parametrize("action", ["bare", "table", "archive"])
def test_a_result_may_be_a_number_a_table_or_a_zip(wired, action):
    bench = wired(action, action)
    assert hardness(bench) == [4.5] and bench.campaign.verify(strict=True)
    kept = list(bench.folder.glob("returned/*"))
    assert len(kept) == (action != "bare")
    for path in kept:
        assert zipfile.ZipFile(path).namelist() in (["hv.csv"], ["all.zip"])
        assert path.read_bytes()[:300] in (bench.folder / "campaign.db").read_bytes()


def test_a_bare_number_that_could_be_either_property_waits_for_the_spec(wired):
    bench = wired("either", "bare", '[[limits]]\nname = "density"\nmax = 9')
    wait_for(lambda: bench.step() and bench.status()["problems"])
    assert "bare 4.5, which could be hardness or density" in bench.status()["problems"][0]
    bench.edit("[[limits]]", 'results = { density = "." }\n[[limits]]')
    bench.step()
    assert [(row["hardness"], row["density"]) for row in bench.samples().values()] == [("", "4.5")]


def test_a_file_without_results_is_kept_for_a_person(wired):
    bench = wired("picture", "picture")
    wait_for(lambda: bench.step() and bench.status()["problems"])
    (kept,) = bench.folder.glob("returned/PIC-001-01-*.zip")
    assert "no table in it" in (problem := bench.status()["problems"][0]) and kept.name in problem


def test_a_locked_node_is_a_problem_until_it_is_unlocked(wired, url):
    bench = wired("locked", "bare")
    httpx.post(f"{url}/admin/lock", trust_env=False).raise_for_status()
    try:
        assert "it is locked" in bench.step().refused[0] and bench.status()["problems"]
    finally:
        httpx.post(f"{url}/admin/unlock", trust_env=False)
    assert hardness(bench) == [4.5] and not bench.status()["problems"]


def test_a_batch_of_40_stays_under_the_rate_limit(make, tmp_path):
    """MADSci's own limit of 100 requests, with loopback not exempt, in 8 seconds for its 60."""
    with (tmp_path / "log").open("w") as log, node("100", log=log) as url:
        lab = f'[lab]\nkind = "madsci"\nurl = "{url}"\naction = "quick"'
        bench = make("max_batches = 1", lab, objectives=HARDNESS, batch_size=40)
        assert not bench.step().refused and bench.kinds().count("samples_sent") == 40
        assert hardness(bench) == [1] * 40
    answers = (tmp_path / "log").read_text()
    assert answers.count("answered 200") > 200 and "answered 429" not in answers


def test_the_example_node_is_told_the_melt_and_repeats_it(wired):
    bench = wired("cut-coupons", "make_sample", f"[melts]\n{ANNEAL}")
    (sample,) = bench.finish().values()
    assert (sample["status"], sample["melt_id"]) == ("measured", "CC-001-M1")
