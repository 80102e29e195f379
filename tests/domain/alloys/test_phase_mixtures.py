"""A mixture as the wanted phase, in the words of specs and of labs."""

import re
import tomllib

import pytest
from lab_bench import HARDNESS

from alloyloop import Refusal
from alloyloop.domain.alloys.phase_labels import checked_phase_name, phase_name, wanted_phases

SPELLINGS = {
    "FCC+L12": "L12 + FCC|γ+γ′|γ′+γ|γ/γ'|γ-γ’|gamma + gamma prime|Gamma/Gamma'|gamma-gamma prime|"
    "gamma and gamma-prime|FCC+L1₂|fcc + L1_2|FCC + L1$_{2}$|FCC_A1+FCC_L12|fcc + ordered fcc|"
    "FCC+γ′|γ (FCC) + γ′ (L12)|γ matrix + γ′ precipitates|two-phase γ+γ′|FCC_A1+GAMMA_PRIME",
    "B2+FCC": "FCC+B2|B2/FCC|fcc, b2|FCC + ordered BCC|FCC+B2 eutectic|A1 + BCC_B2",
    "D022+FCC": "γ+γ″|γ/γ''|γ + γ\"|gamma + gamma double prime|FCC+DO22",
    "D022+FCC+L12": "γ+γ′+γ″|γ''/γ'/γ",
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_each_spelling_means_the_same_in_a_spec_and_in_a_file(name):
    for written in SPELLINGS[name].split("|"):
        assert wanted_phases([written], {}) == {name}, written
        assert checked_phase_name(written, {}, {name}) == name, written


@pytest.mark.parametrize(
    ("label", "wanted"),
    [
        ("γ", "FCC"),
        ("gamma", "FCC"),
        ("FCC-L12", "FCC+L12"),
        ("BCC B2", "BCC+B2"),
        ("γ+γ′+MC+M23C6", "FCC+L12+carbide"),
        ("γ+γ′+carbides", "FCC+L12+MC"),
    ],
)
def test_two_readings_are_refused_with_a_line_that_settles_them(label, wanted):
    with pytest.raises(Refusal) as refusal:
        checked_phase_name(label, {}, wanted_phases([wanted], {}))
    labels = tomllib.loads(re.search(r"labels = \{.*?\}", str(refusal.value))[0])["labels"]
    names = wanted_phases([wanted], labels)
    assert checked_phase_name(label, labels, names) in names


@pytest.mark.parametrize("label", ["γ+B2", "γ+L12", "ordered fcc", "FCC_L12+FCC_L12#2"])
def test_what_another_alloy_family_reads_otherwise_is_not_guessed(label):
    with pytest.raises(Refusal, match="labels ="):
        checked_phase_name(label, {}, {"FCC+L12", "B2+FCC"})


@pytest.mark.parametrize("label", ["γ+γ′+carbide", "γ+γ′+MC", "γ+γ′+σ", "γ′", "FCC_L12", "FCC"])
def test_a_phase_more_or_fewer_is_not_the_wanted_mixture(label):
    assert checked_phase_name(label, {}, {"FCC+L12"}) not in ("FCC+L12", None)


def test_named_carbides_are_told_apart():
    assert checked_phase_name("FCC+M23C6", {}, {"FCC+MC"}) == "FCC+M23C6"


@pytest.mark.parametrize(
    "labels",
    [{"γ": "FCC", "γ'": "L12"}, {"γ+γ'": "FCC"}, {"γ+γ'": "multi-phase"}, {"γ'": "nitride"}],
)
def test_a_specs_own_meaning_of_gamma_prime_holds_for_its_phases_and_its_files(labels):
    (name,) = wanted_phases(["γ+γ'"], labels)
    assert name == phase_name("γ+γ'", labels) and {*labels.values()} <= {*name.split("+")}


@pytest.mark.parametrize("wanted", ["FCC+L12", "γ′ + γ"])
def test_the_best_alloy_is_the_best_of_the_wanted_mixture(make, wanted):
    space = 'elements = ["Ni", "Cr", "Al"]'
    bench = make(tail=f'[feasibility]\nphases = ["{wanted}"]', space=space, objectives=HARDNESS)
    bench.load(
        "formula,phase,hardness\nNi76Cr12Al12,L12 + FCC,900\nNi76Cr10Al14,γ+γ',990\n"
        "Ni79Cr17Al4,FCC,1100\nNi70Cr16Al14,γ+γ′+carbide,1200\n"
    )
    assert bench.status()["best"][0]["values"] == {"hardness": 990}
