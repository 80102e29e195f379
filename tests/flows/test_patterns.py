"""From simulated X-ray patterns in the inbox to phase labels that a person accepts."""

import json

import aged_coupons
import pytest
from lab_bench import HARDNESS, Bench, cli
from simulated_patterns import as_text, pattern

from alloyloop import Refusal
from alloyloop.flows.patterns import figure_of_pattern
from alloyloop.flows.workspace import Workspace

FCC, BCC = ("FCC", 1, 3.57), ("BCC", 1, 2.85)
ONE, TWO, THREE, FOUR = (f"LF-001-0{n}" for n in range(1, 5))


def started(folder, phases='["FCC"]'):
    space = 'elements = ["Fe", "Co", "Ni"]\nstep = 10'
    bench = Bench(
        folder, tail=f"[feasibility]\nphases = {phases}", space=space, objectives=HARDNESS
    )
    bench.step()
    return bench


def scan(bench, sample, *phases, name="", **options):
    text = as_text(*pattern(*phases, scan=(30, 105, 0.06), width=0.3, **options))
    assert not bench.drop(text, f"{sample}{name}.xy").refused


def labels(bench):
    return [row["phase"] for row in bench.samples().values()]


def test_a_batch_is_labelled_only_when_a_person_accepts(tmp_path):
    bench = started(tmp_path)
    scan(bench, ONE, FCC)
    scan(bench, TWO, BCC)
    scan(bench, THREE, FCC, ("FCC", 0.1, 4.33))
    bench.drop(f"sample_id,hardness\n{ONE},4\n")
    assert any("alloyloop xrd" in flag and THREE in flag for flag in bench.status()["flags"])
    found = json.loads(cli("xrd", tmp_path, "--batch", 1, "--json").stdout)
    assert [one["suggested"] for one in found["samples"]] == ["FCC", "BCC", None, None]
    assert "only three real" in found["caveat"]
    assert labels(bench) == [""] * 4
    with pytest.raises(Refusal, match="--reason"):
        bench.campaign.accept_phases(batch=1, reason="")

    said = bench.campaign.accept_phases(batch=1, reason="looked at the plots")
    assert f"{THREE} is left as it is: FCC leaves" in said
    assert labels(bench) == ["FCC", "BCC", "", ""]
    assert bench.kinds().count("phases_accepted") == 1
    assert bench.status()["pending"] == 2
    rows = json.loads(bench.campaign.export(table="replicates", as_json=True))
    row = next(row for row in rows if row["property"] == "phase")
    assert f"{ONE}.xy" in row["source"]
    assert "FCC a = 3.57" in row["method"]
    assert "(assumed)" in row["method"]
    bench.campaign.verify()

    workspace = Workspace(tmp_path, "ada")
    spec, ledger, _ = workspace.view()
    figure = figure_of_pattern(workspace, spec, ledger, ledger.attached()[2])
    assert [trace["name"] for trace in figure.traces] == ["", "FCC", "unexplained"]
    assert "Cu Kα is assumed" in figure.caption


def test_a_label_that_exists_stays_and_patterns_must_agree(tmp_path):
    bench = started(tmp_path)
    bench.drop(f"sample_id,phase\n{ONE},BCC\n")
    scan(bench, ONE, FCC)
    scan(bench, TWO, FCC, seed=1)
    scan(bench, TWO, BCC, name=" again")
    with pytest.raises(Refusal, match=r"(?s)differs from its label BCC.*patterns disagree"):
        bench.campaign.accept_phases(ONE, TWO, reason="in a hurry")
    assert labels(bench) == ["BCC", "", "", ""]


def test_withdrawing_a_pattern_takes_its_label_but_not_the_labs_own(tmp_path):
    bench = started(tmp_path)
    scan(bench, ONE, FCC)
    scan(bench, TWO, FCC, seed=1)
    bench.campaign.accept_phases(reason="they look right")
    bench.drop(f"sample_id,phase,hardness\n{TWO},FCC,4\n")
    for sample in ONE, TWO:
        bench.campaign.withdraw_file(f"{sample}.xy", reason="the wrong holder")
    assert labels(bench) == ["", "FCC", "", ""]


def test_a_pattern_that_may_be_another_samples_gives_no_label(tmp_path):
    bench = started(tmp_path)
    scan(bench, ONE, FCC)
    scan(bench, TWO, FCC)
    scan(bench, THREE, FCC, seed=1)
    stray = bench.put(f"{FOUR}.xy", as_text(*pattern(BCC, scan=(30, 105, 0.06), width=0.3)))
    assert f"names {FOUR}, and not {THREE}" in bench.campaign.attach(THREE, stray)
    said = bench.campaign.accept_phases(reason="in a hurry")
    assert f"{TWO} is left as it is: The same file is attached to {ONE}." in said
    assert labels(bench) == ["", "", "FCC", ""]
    shown = " ".join(cli("xrd", tmp_path, THREE).stdout.split())
    assert f"{FOUR}.xy: The file names {FOUR}" in shown and shown.count("Cu Kα is assumed") == 2
    bench.campaign.withdraw_file(f"{THREE}.xy", reason="the label came from this one")
    assert labels(bench) == [""] * 4


def test_the_pattern_of_a_melt_is_no_label_of_its_first_coupon(make):
    bench = make(space=aged_coupons.SPACE, objectives=aged_coupons.GOAL, tail=aged_coupons.PROCESS)
    bench.step()
    first = next(iter(bench.samples().values()))
    scan(bench, first["melt_id"], ("FCC", 1, 4.05))
    with pytest.raises(Refusal, match=f"names the melt {first['melt_id']}"):
        bench.campaign.accept_phases(reason="as cast")
    scan(bench, first["sample_id"], ("FCC", 1, 4.05), seed=1)
    assert f"{first['sample_id']} FCC" in bench.campaign.accept_phases(reason="aged")


def test_the_spec_gives_the_anode_and_weak_ordering_needs_a_person(tmp_path):
    bench = started(tmp_path, '["FCC+L12"]')
    scan(bench, ONE, FCC, anode="Co")
    assert bench.campaign.suggest_phases()["samples"][0]["suggested"] is None
    bench.edit("[feasibility]", '[xrd]\nanode = "co"\n[feasibility]')
    (found,) = bench.campaign.suggest_phases()["samples"]
    assert (found["suggested"], found["can_accept"]) == ("FCC", False)
    assert found["patterns"][0]["wavelength_from"] == "spec"
    assert "may still be the wanted FCC+L12" in found["reason"]
