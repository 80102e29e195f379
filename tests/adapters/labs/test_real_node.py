"""Arguments and history, against MADSci's own node on loopback."""

import socket
import subprocess
import sys
from contextlib import suppress

import pytest
from lab_bench import HARDNESS, free_port, wait_for

from alloyloop.adapters.labs.madsci import MadsciLab
from alloyloop.adapters.spec_file import parse_spec

NODE = """
import sys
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

example_node.SimulatedNode = Furnace
example_node.serve_node(int(sys.argv[1]), 0)
"""
ANNEAL = '[[process]]\nname = "anneal"\nlevels = [1100]'


@pytest.fixture(scope="module")
def url():
    def listens():
        assert process.poll() is None
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    port = free_port()
    with subprocess.Popen([sys.executable, "-c", NODE, str(port)]) as process:
        try:
            wait_for(listens)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()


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
        assert not report.refused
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
