"""Equilibria from real databases, against phase diagrams and against plain pycalphad."""

from functools import cache, partial
from importlib.resources import files

import pytest
from pycalphad import equilibrium, variables

from alloyloop.adapters.calphad import columns
from alloyloop.adapters.calphad.database import ThermodynamicDatabase
from alloyloop.adapters.calphad.equilibrium import EquilibriumSolver
from alloyloop.adapters.calphad.melting import melting_range
from alloyloop.adapters.calphad.phase_names import StablePhase, named
from alloyloop.domain.alloys.composition import from_weights
from alloyloop.domain.alloys.formulas import parse_formula
from alloyloop.domain.alloys.phase_labels import phase_name
from alloyloop.domain.spec.properties import Feasibility

AT_1173_K = {
    "Ni85Cr10Al5": "FCC",
    "Ni77Cr8Al15": "FCC+L12",
    "Ni75Cr1Al24": "L12",
    "Ni50Cr1Al49": "B2",
    "Ni44Cr55Al1": "FCC+BCC",
    "Ni34Cr33Al33": "BCC+B2",
}


@cache
def database(path):
    return ThermodynamicDatabase(path.read_bytes())


@cache
def system(path, elements):
    return EquilibriumSolver(database(path), elements.split("-"))


@pytest.fixture
def mc_ni(data):
    return data / "thermo/mc_ni_v2.034.pycalphad.tdb"


def labels(path):
    solve = system(path, "Ni-Al-Cr").equilibrium
    return {alloy: columns.label(solve(parse_formula(alloy), 1173.0)) for alloy in AT_1173_K}


def test_the_ni_al_cr_section(mc_ni):
    assert labels(mc_ni) == AT_1173_K


def test_order_is_told_from_disorder_where_one_model_holds_both():
    """Dupin's assessment, as pycalphad ships it, has γ and γ′ in L12_FCC, and α and β in B2."""
    assert labels(files("pycalphad.tests.databases") / "alcrni.tdb") == AT_1173_K


def test_fractions_are_those_of_plain_pycalphad(mc_ni):
    parsed = database(mc_ni).parsed
    conditions = {variables.T: 1173, variables.P: 101325, variables.N: 1}
    conditions |= {variables.X("AL"): 0.15, variables.X("CR"): 0.08}
    plain = equilibrium(parsed, ["NI", "AL", "CR", "VA"], list(parsed.phases), conditions)
    ours = system(mc_ni, "Ni-Al-Cr").equilibrium(parse_formula("Ni77Cr8Al15"), 1173.0)
    for name, model in (("FCC", "FCC_A1"), ("L12", "GAMMA_PRIME")):
        theirs = plain.NP.where(plain.Phase == model).sum().item()
        assert columns.fraction(ours, name) == pytest.approx(theirs, abs=2e-5)


@pytest.mark.parametrize(
    ("alloy", "solidus", "within"),
    [
        ("Ni99.8Cr0.1Al0.1", 1728, 2),
        ("Ni45.9Cr54Al0.1", 1618, 5),
        ("Ni51.9Cr0.1Al48", 1911, 20),
    ],
    ids=["nickel", "the Ni-Cr eutectic", "NiAl, at its highest"],
)
def test_known_melting_points(mc_ni, alloy, solidus, within):
    found = melting_range(
        partial(system(mc_ni, "Ni-Al-Cr").equilibrium_in_sweep, parse_formula(alloy))
    )
    assert found[0] == pytest.approx(solidus, abs=within) and 0 <= found[1] - found[0] < 40


def test_traces_of_carbon_and_boron_give_a_carbide_and_a_boride(mc_ni):
    alloy = from_weights({"Ni": 96.9, "Ti": 3, "C": 0.08, "B": 0.02})
    traces = system(mc_ni, "Ni-Ti-C-B")
    phases = traces.equilibrium(alloy, 1173.0)
    assert {"", "carbide", "boride"} <= {phase.family for phase in phases}
    assert columns.label(phases).startswith("FCC+MC+") and columns.fraction(phases, "FCC") > 0.98
    solidus, liquidus = melting_range(partial(traces.equilibrium_in_sweep, alloy))
    assert 1300 < solidus < liquidus - 20 and 1670 < liquidus < 1728


def test_pairs_that_were_never_assessed(mc_ni):
    assert database(mc_ni).has_assessed("Ni", "Zr") and not database(mc_ni).has_assessed("Al", "Zr")


@pytest.mark.parametrize(
    ("model", "hosts", "name"),
    [
        ("FCC_4SL", "AAAA", "FCC"),
        ("FCC_4SL", "ABAA", "L12"),
        ("FCC_4SL", "ABAB", "L10"),
        ("BCC_4SL", "AABB", "B2"),
        ("BCC_4SL", "AAAB", "D03"),
        ("BCC_4SL", "AABD", "L21"),
        ("BCC_4SL", "ABAB", "B32"),
        ("CBCC_A12", "A", "CBCC_A12"),
        ("FCC_4SL", "AABD", "FCC_4SL"),
    ],
)
def test_four_sublattice_models(model, hosts, name):
    metals = [(0.25, {{"A": "FE", "B": "AL", "D": "TI"}[host]: 1.0}) for host in hosts]
    assert named(model, 1.0, [*metals, (3.0, {"VA": 1.0})], {}).name == name


@pytest.mark.parametrize(
    ("model", "sites", "name"),
    [
        ("H_L21", (0.5, 0.5, 1), "L21"),
        ("FE3AL_D03", (3, 1), "D03"),
        ("NIAL", (1, 1), "B2"),
        ("GAMMA_PRIME", (0.75, 0.25), "L12"),
        ("ALM_D019", (3, 1), "D019"),
        ("CRPT3_L12", (1,), "L12"),
        ("A2_B2", (1,), "BCC"),
        ("HCP_ZN", (1,), "HCP"),
        ("SIGMA_D8B", (10, 4, 16), "sigma"),
        ("DIAMOND_FCC_A4", (1,), None),
        ("FCC_C1", (1, 2), None),
        ("DHCP_A3", (1,), None),
        ("MG17AL12_BCC", (1, 1), None),
        ("TI_B2", (1, 2), None),
        ("MU_AL4MN", (4, 1), None),
    ],
)
def test_a_phase_keeps_its_own_name_unless_it_is_surely_one_of_ours(model, sites, name):
    metals = [(count, {host: 1.0}) for count, host in zip(sites, ("AL", "TI", "NI"), strict=False)]
    assert named(model, 1.0, metals, {}).name == (name or model)


@pytest.mark.parametrize(
    ("oxygen", "kelvin", "label"),
    [
        (5, 900, "HCP"),
        (20, 1173, "HCP"),
        (30, 1500, "HCP"),
        (52, 1700, "oxide"),
        (20, 2500, "liquid"),
    ],
)
def test_alpha_titanium_is_hcp_however_much_oxygen_it_dissolves(oxygen, kelvin, label):
    """This database rejects LIQUID by default, and its liquid is the ionic phase ION."""
    titanium = system(files("pycalphad.tests.databases") / "TiO-17Yan.tdb", "Ti-O")
    phases = titanium.equilibrium({"Ti": 100 - oxygen, "O": oxygen}, float(kelvin))
    assert columns.label(phases) == label


@pytest.mark.parametrize(
    ("model", "atoms", "name", "family"),
    [
        ("HCP_A3", {"Ti": 0.8, "N": 0.2}, "HCP", ""),
        ("HCP_A3", {"Zr": 0.6, "Nb": 0.1, "O": 0.2, "N": 0.09, "C": 0.01}, "HCP", ""),
        ("BCC_A2", {"Ti": 0.6, "H": 0.4}, "BCC", ""),
        ("BCC_A2", {"V": 0.83, "O": 0.17}, "BCC", ""),
        ("FCC_A1", {"Fe": 0.92, "C": 0.08}, "FCC", ""),
        ("FCC_A1", {"Ti": 0.7, "N": 0.3}, "nitride", "nitride"),
        ("FCC_A1", {"Ti": 0.6, "C": 0.4}, "MC", "carbide"),
        ("HCP_A3", {"Cr": 0.6, "Ti": 0.08, "N": 0.32}, "nitride", "nitride"),
        ("HCP_A3", {"Fe": 0.8, "N": 0.2}, "nitride", "nitride"),
        ("HCP_A3", {"Ti": 0.4, "Mo": 0.28, "C": 0.32}, "M2C", "carbide"),
    ],
)
def test_a_solution_is_told_from_a_compound_on_the_same_model(model, atoms, name, family):
    sublattices = [(1.0, {"TI": 1.0}), (0.5, {"C": 0.2, "N": 0.2, "O": 0.2, "VA": 0.4})]
    assert named(model, 1.0, sublattices, atoms) == StablePhase(name, 1.0, family)


def test_m6c_is_a_carbide_although_it_has_little_carbon():
    sublattices = [(3.0, {"NI": 1.0}), (3.0, {"MO": 1.0}), (1.0, {"C": 1.0})]
    assert (
        named("M6C", 1.0, sublattices, {"Ni": 3 / 7, "Mo": 3 / 7, "C": 1 / 7}).family == "carbide"
    )


def test_every_label_can_be_read_back():
    for phases, read in (
        ([StablePhase("NI5HF", 1)], "other"),
        ([StablePhase("TIB2", 1, "boride")], "boride"),
        ([StablePhase("liquid", 1)], "liquid"),
        (
            [StablePhase("R_phase", 0.1), StablePhase("L12", 0.5), StablePhase("FCC", 0.4)],
            "FCC+L12+rphase",
        ),
    ):
        assert phase_name(columns.label(phases)) == read


@pytest.mark.parametrize(
    ("wanted", "share"),
    [
        (["FCC"], 0.5),
        (["γ+γ′"], 0.8),
        (["FCC+B2"], 0),
        (["FCC+B2", "L12"], 0.3),
        (["FCC+L12+carbide"], 0.85),
        (["FCC+L12+MC"], 0.82),
        (["FCC+FCC"], 0.65),
    ],
)
def test_the_wanted_fraction(wanted, share):
    phases = [StablePhase("FCC", 0.15), StablePhase("FCC", 0.5), StablePhase("L12", 0.3)]
    phases += [StablePhase("MC", 0.02, "carbide"), StablePhase("M23C6", 0.03, "carbide")]
    assert columns.wanted_fraction(phases, Feasibility(phases=wanted)) == share
