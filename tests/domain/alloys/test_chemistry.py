import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lab_bench import spec

from alloyloop import Refusal
from alloyloop.domain.alloys.composition import formula, from_weights, normalised, weight_percent
from alloyloop.domain.alloys.descriptors import DESCRIPTORS, describe, describe_formulas, quantity
from alloyloop.domain.alloys.elements import SYMBOLS, pair_enthalpies
from alloyloop.domain.alloys.formulas import parse_formula
from alloyloop.domain.alloys.phase_labels import checked_phase_name, phase_name, wanted_phases


@pytest.mark.parametrize(
    ("alloy", "published"),
    [
        ("CoCrFeMnNi", (-4.16, 13.38, 3.27, 0.138, 8.0, 1.783)),
        ("HfNbTaTiZr", (2.72, 13.38, 4.99, 0.118, 4.4, 1.321)),
        ("MoNbTaW", (-6.5, 11.53, 2.31, 0.364, 5.5, 1.422)),
        ("AlCoCrFeNi", (-12.32, 13.38, 5.78, 0.121, 7.2, 1.756)),
        ("CoCrFeNi", (-3.75, 11.53, 0.30, 0.097, 8.25, 1.791)),
    ],
)
def test_descriptors_match_published_values(alloy, published):
    assert describe_formulas([alloy])[0, :6] == pytest.approx(published, rel=0.003, abs=0.004)


def test_the_other_spreads_are_weighted_variances():
    found = dict(zip(DESCRIPTORS, describe_formulas(["Ni3W"])[0], strict=True))
    assert found["period_variance"] == pytest.approx(np.var([4, 4, 4, 6]))
    assert (found["valence_mean"], found["vec"]) == pytest.approx((12.5, 9))


def test_a_pair_without_data_is_named_and_never_zero():
    assert np.isnan(describe_formulas(["AlSe", "AlNi"])[:, 0]).tolist() == [True, False]
    with pytest.raises(Refusal, match="Al-Se"):
        quantity("mixing_enthalpy", np.array([[0.5, 0.5]]), ["Al", "Se"])
    assert pair_enthalpies(["Fe", "U", "Pu"])[0].tolist() == [0, -11, -6]


def test_density_and_cost_follow_mass():
    assert quantity("density", np.eye(2), ["Al", "W"]) == pytest.approx([2.7, 19.3], rel=0.01)
    priced = spec(space='elements = ["Ni", "Al"]\nprices = { Al = 2, Ni = 20 }')
    cost = priced.charge_planner.quantity("cost", np.array([[50.0, 50.0]]))
    assert cost == pytest.approx((26.982 * 2 + 58.693 * 20) / (26.982 + 58.693))


@pytest.mark.parametrize(
    ("written", "amounts"),
    [
        ("Al0.25 Co1 Fe1 Ni1", {"Al": 0.25, "Co": 1, "Fe": 1, "Ni": 1}),
        ("Al₀.₁₅CrCu", {"Al": 0.15, "Cr": 1, "Cu": 1}),
        ("Al0·5CoCu0·1\xa0", {"Al": 0.5, "Co": 1, "Cu": 0.1}),
        ("(CoCrCu)96Nb4", {"Co": 32, "Cr": 32, "Cu": 32, "Nb": 4}),
        ("Ni45(FeCo)40(AlTi)15", {"Ni": 45, "Fe": 20, "Co": 20, "Al": 7.5, "Ti": 7.5}),
        ("Al10 (HfNb)90", {"Al": 10, "Hf": 45, "Nb": 45}),
        ("(FeCo)86-Al7Ti7", {"Fe": 43, "Co": 43, "Al": 7, "Ti": 7}),
        ("(CoCr)100Mo0", {"Co": 1, "Cr": 1}),
        ("Ta_Th", {"Ta": 1, "Th": 1}),
        ("Cu-8 at.% Al", {"Cu": 92, "Al": 8}),
        ("CoCrNi-4 at.-% Al", {"Co": 32, "Cr": 32, "Ni": 32, "Al": 4}),
        ("Al0⋅5\u200bCoNi5", {"Al": 0.5, "Co": 1, "Ni": 5}),
        ("Fe49Mn30Co10Cr10C", {"Fe": 49, "Mn": 30, "Co": 10, "Cr": 10, "C": 1}),
        ("(CoNi)12Al3", {"Co": 6, "Ni": 6, "Al": 3}),
        ("Ti-6Al-4V wt%", {"Ti": 90 / 47.867, "Al": 6 / 26.982, "V": 4 / 50.942}),
    ],
)
def test_formulas_as_people_write_them(written, amounts):
    assert parse_formula(written) == pytest.approx(normalised(amounts), abs=1e-3)


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        ("CoCrFeNiMox", "variable"),
        ("CrMnFeCoNi + 5 wt% TiC", "addition"),
        ("(Al,Ni)CoCrFe", "comma"),
        ("Co–33Cr–9W", "at% or wt%"),
        *[(grade, "rest as balance") for grade in ("CuZn37", "Fe-Ni36", "TiAl6V4", "AlSi7Mg")],
        ("Al10(CoCrFeNi)", "rest as balance"),
        ("CoCrFeNi 5 at% Al", "hyphen"),
        ("CoCrNi-5Al wt%", "balance must be"),
        ("CoXx", '"Xx" is not an element'),
        ("(CoCr", "bracket"),
        ("", "no element"),
    ],
)
def test_an_unclear_formula_is_refused_with_its_cause(written, cause):
    with pytest.raises(Refusal, match=cause):
        parse_formula(written)


@given(st.dictionaries(st.sampled_from(SYMBOLS), st.integers(1, 99), min_size=1, max_size=8))
def test_compositions_survive_formulas_and_weights(amounts):
    alloy = normalised(amounts)
    assert parse_formula(formula(alloy)) == pytest.approx(alloy, abs=0.005)
    assert from_weights(weight_percent(alloy)) == pytest.approx(alloy, abs=0.001)


@given(st.text("AlCoNi()0.5-%wt ,x", max_size=14))
def test_any_text_is_an_alloy_or_a_refusal(written):
    try:
        assert sum(parse_formula(written).values()) == pytest.approx(100, abs=1e-3)
    except Refusal as refusal:
        assert "cannot be read as a formula" in str(refusal)


def test_phase_labels():
    assert {phase_name(w) for w in ("FCC", "fcc", "A1", "FCC_SS", "single-phase FCC")} == {"FCC"}
    others = "FCC+σ|FCC + FCC|BCC/B2|BCC+Sec.|multi-phase|B2|L12|D022|C15 Laves|mu|IM|glass"
    assert not {phase_name(word) for word in others.split("|")} & {"FCC", "BCC", "HCP", None}
    assert (phase_name("FCC1/FCC2"), phase_name("FCC, carbides")) == ("FCC+FCC", "FCC+carbide")
    assert phase_name("FCC+σ") == phase_name("sigma + fcc")
    assert {phase_name(word) for word in ("", "N/A", "unknown")} == {None}
    assert phase_name("gamma", {"Gamma": "fcc"}) == "FCC"
    assert (phase_name("FCC, single phase"), phase_name("not measured")) == ("FCC", None)
    for unclear in ("gamma", "FCC, dendritic", "pending, XRD down", "FCC +", "+ FCC"):
        with pytest.raises(Refusal, match="labels ="):
            phase_name(unclear)


def test_indium_before_a_unit_is_not_the_word_in():
    assert parse_formula("AuIn at%") == {"Au": 50, "In": 50}
    for unit in ("wt%", "in wt%", "(In wt%)"):
        assert parse_formula(f"Sn-52In {unit}") == parse_formula("In-48Sn wt%")


GRADES = {
    "Sn3.0Ag0.5Cu": "Sn-3Ag-0.5Cu",
    "Sn0.7Cu": "Sn-0.7Cu",
    "SnAg3Cu0.5": "Sn-3Ag-0.5Cu",
    "AlMg3": "Al-3Mg",
    "Mg3Al1Zn": "Mg-3Al-1Zn",
    "AlSi7Mg0.3": "Al-7Si-0.3Mg",
    "ZnAl4Cu1": "Zn-4Al-1Cu",
    "CuBe2": "Cu-2Be",
    "CuZn37": "Cu-37Zn",
    "Ti6Al4V": "Ti-6Al-4V",
    "TiAl6V4": "Ti-6Al-4V",
    "Zr2.5Nb": "Zr-2.5Nb",
    "Fe2.25Cr1Mo": "Fe-2.25Cr-1Mo",
}


@pytest.mark.parametrize(("grade", "meant"), GRADES.items())
def test_a_grade_is_read_only_in_weight_percent(grade, meant):
    assert parse_formula(f"{grade} wt%") == parse_formula(f"{meant} wt%")
    for written in (grade, f"{grade} at%"):
        with pytest.raises(Refusal, match=f'"{meant} wt%"'):
            parse_formula(written)


@pytest.mark.parametrize(
    "grade", ["CuNi2Si", "AlZn5.5MgCu", "AlMgSi1", "AlCu4PbMgMn", "CuCr1Zr", "Sn0.7CuNi", "AlMgSi"]
)
def test_a_grade_that_leaves_an_amount_open_is_never_read(grade):
    for written in (grade, f"{grade} wt%"):
        with pytest.raises(Refusal, match="grade"):
            parse_formula(written)


@pytest.mark.parametrize(
    "written",
    [
        *("Ni3Al", "TiAl", "TiAl3", "Fe2Nb", "NbCr2", "Mg2Si", "Al2Cu", "Cu6Sn5", "Ti2AlNb"),
        *("Al0.3CoCrFeNi", "Al2CoCrFeNi", "CoCrFeNiMo0.2", "AlCoCrFeNi2.1", "AlCuCrFeNi2"),
        *("Al0.5CuFeNi", "AlMo0.5NbTa0.5TiZr", "FeCr0.5NiMn", "TiNbZr0.5", "Al1Mg3", "(CoCrNi)"),
    ],
)
def test_compounds_and_multi_principal_alloys_are_ratios(written):
    assert parse_formula(written) == parse_formula(written, ratios=True)


@pytest.mark.parametrize("written", ["Al0.12(CoCrFeNi)", "(CoCrNi)Al0.3", "Ni3(AlTi)"])
def test_a_group_without_an_amount_is_refused(written):
    with pytest.raises(Refusal, match="bracket has no amount"):
        parse_formula(written)


def test_a_format_1_record_keeps_its_ratios():
    assert parse_formula("AlMg3", ratios=True) == {"Al": 25, "Mg": 75}
    assert parse_formula("Al0.5(CoNi)", ratios=True) == {"Al": 20, "Co": 40, "Ni": 40}


def test_labels_apply_to_each_part_of_a_mixture():
    labels = {"γ": "FCC", "γ'": "L12"}
    assert {phase_name(word, labels) for word in ("γ+γ'", "γ′ / γ", "FCC + γ’")} == {"FCC+L12"}


def test_labels_explain_a_wanted_phase_and_never_rewrite_one():
    assert wanted_phases(["gamma"], {"gamma": "FCC"}) == {"FCC"}
    assert wanted_phases(["FCC+L12", "B2"], {"FCC+L12": "other", "B2": "BCC"}) == {"FCC+L12", "B2"}
    assert wanted_phases(["FCC+γ'"], {"FCC": "BCC", "γ'": "L12"}) == {"FCC+L12"}


def test_unknown_words_are_refused_where_they_could_be_the_wanted_mixture():
    for label, wanted in (("α+β", "BCC+HCP"), ("BCC+HCP", "α+β")):
        with pytest.raises(Refusal, match="labels ="):
            checked_phase_name(label, {}, {wanted})
    assert checked_phase_name("α+β", {}, {"FCC"}) == phase_name("α+β") == "α+β"
    assert checked_phase_name("FCC+σ", {}, {"FCC+L12"}) == "FCC+sigma"


def test_elements_of_one_period_have_exactly_no_variance_of_it():
    fractions = np.random.default_rng(0).dirichlet(np.ones(4), 500)
    described = describe(fractions, ["Co", "Cr", "Fe", "Ni"])
    assert not described[:, DESCRIPTORS.index("period_variance")].any()
    one_ppm = describe(np.array([[1 - 1e-6, 1e-6]]), ["Fe", "Mo"])
    assert one_ppm[0, DESCRIPTORS.index("period_variance")] == pytest.approx(1e-6, rel=1e-3)
