"""The fitted models: what they say, and where they admit that they do not know."""

import csv
import shutil
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from scipy.stats import spearmanr

import alloyloop
from alloyloop.adapters.versions import fingerprint
from alloyloop.domain.alloys.elements import SYMBOLS
from alloyloop.domain.alloys.formulas import parse_formula
from alloyloop.domain.knowledge.fitted import descriptions, fitted_models
from alloyloop.domain.knowledge.predictor import TreatedAlloys
from alloyloop.domain.space.candidates import Candidates

MODELS = {model.name: model for model in fitted_models()}
KNOWLEDGE = Path(alloyloop.__file__).with_name("knowledge")
AA6061, AA7075 = "Al-1Mg-0.6Si-0.3Cu-0.2Cr wt%", "Al-5.6Zn-2.5Mg-1.6Cu-0.23Cr wt%"
AISI4140, AISI316 = "Fe-0.4C-0.85Mn-0.25Si-0.95Cr-0.2Mo wt%", "Fe-17Cr-12Ni-2.5Mo-1.5Mn-0.05C wt%"
CORSON = "Cu-3Ni-0.7Si wt%"
T6 = {"solution_treated": 1, "aged": 1, "overaged": 0, "naturally_aged": 0, "annealed": 0}
PEAK = {"ageing_temperature": 450, "ageing_time": 3, "cold_work": 0}


def said(name, *alloys, **settings):
    alloys = [parse_formula(one) if isinstance(one, str) else one for one in alloys]
    made = Candidates.of_alloys(alloys)
    columns = {key: np.zeros(len(alloys)) + value for key, value in settings.items()}
    return MODELS[name].predict(TreatedAlloys(made.elements, made.fractions, columns))


@pytest.mark.parametrize(
    ("name", "formula", "settings", "low", "high"),
    [
        ("high_entropy_hardness", "CoCrFeMnNi", {}, 130, 200),
        ("high_entropy_hardness", "MoNbTaW", {}, 400, 600),
        ("high_entropy_hardness", "AlCoCrFeNi", {}, 400, 600),
        ("high_entropy_yield_strength", "CoCrFeMnNi", {}, 150, 350),
        ("high_entropy_yield_strength", "HfNbTaTiZr", {}, 700, 1150),
        ("high_entropy_yield_strength", "Ni54Cr16Co14Al8Ti5Mo3", {}, 700, 1150),
        ("high_entropy_modulus", "CoCrFeMnNi", {}, 170, 225),
        ("high_entropy_modulus", "HfNbTaTiZr", {}, 70, 115),
        ("high_entropy_modulus", "Ti75Nb25", {}, 50, 85),
        ("high_entropy_modulus", "Ti87Al12Sn1", {}, 105, 130),
        ("high_entropy_modulus", "Ti52Al46Nb2", {}, 145, 190),
        ("high_entropy_modulus", "Ni60Cr15Co10Al9Ti4W2", {}, 185, 225),
        ("high_entropy_modulus", "W", {}, 380, 430),
        ("high_entropy_modulus", "Ni", {}, 185, 215),
        ("aluminium_yield_strength", AA6061, T6, 230, 330),
        ("aluminium_tensile_strength", AA7075, T6, 500, 640),
        ("aluminium_elongation", AA7075, T6, 7, 15),
        ("copper_hardness", CORSON, PEAK, 190, 280),
        ("copper_electrical_conductivity", CORSON, PEAK, 28, 50),
        ("magnesium_yield_strength", "Mg-3Al-1Zn-0.3Mn wt%", {"wrought": 1}, 140, 250),
        ("steel_elongation", AISI316, {}, 35, 70),
        ("tempered_steel_hardness", AISI4140, {"tempering_temperature": 540}, 300, 400),
        ("titanium_tensile_strength", "Ti-6Al-4V wt%", {}, 850, 1150),
        ("invar_thermal_expansion", "Fe-36Ni wt%", {}, 0, 3),
        ("invar_thermal_expansion", AISI316, {}, 15, 17.5),
        ("maraging_yield_strength", "Fe-18Ni-9Co-5Mo-0.7Ti-0.1Al wt%", {}, 1800, 2200),
        ("steel_tensile_strength", "Fe-0.2C-0.5Mn-0.2Si wt%", {}, 400, 530),
        ("aluminium_yield_strength", "Al-7Si-0.35Mg wt%", dict.fromkeys(T6, 0), 70, 120),
        ("copper_elongation", "Cu-30Zn wt%", {"annealed": 1, "cold_work": 0}, 40, 70),
        # The model-labelled rows have none of the next four.
        ("steel_tensile_strength", "Fe-0.15C-0.45Mn wt%", {}, 360, 470),
        ("titanium_tensile_strength", "Ti-0.22O-0.15Fe wt%", {}, 480, 650),
        ("ferromagnet_curie_temperature", "Fe-2Si wt%", {}, 720, 780),
        ("copper_hardness", "Cu-20Zn wt%", {"annealed": 1, "cold_work": 0}, 55, 90),
    ],
)
def test_well_known_alloys_get_their_textbook_values(name, formula, settings, low, high):
    assert low < said(name, formula, **settings).value[0] < high


@pytest.mark.parametrize(
    ("name", "formula"),
    [
        ("maraging_yield_strength", "Fe-18Cr-2Mo-0.3Ti-0.015C wt%"),
        ("ferromagnet_curie_temperature", AISI316),
        ("soft_magnet_coercivity", "Fe-0.4C-0.2Si wt%"),
    ],
)
def test_a_model_does_not_claim_a_near_alloy_of_another_kind(name, formula):
    assert not said(name, formula).known.any()


def test_a_model_says_how_many_of_its_rows_are_model_labelled():
    assert "815 published rows" in MODELS["steel_yield_strength"].facts()["fitted on"]
    assert "model-labelled" in MODELS["steel_yield_strength"].facts()["fitted on"]
    assert "published" not in MODELS["copper_elongation"].facts()["fitted on"]


def test_every_model_answers_for_any_alloy_with_a_finite_value_and_error():
    for name in MODELS:
        answer = said(name, *SYMBOLS, "Fe99C1", "MgZn")
        assert np.isfinite([answer.value, answer.error]).all() and (answer.error > 0).all(), name
        assert not answer.in_logs or (answer.value > 0).all(), name


def test_every_file_of_arrays_belongs_to_a_model_with_a_source_and_an_error():
    files = {path.stem for path in KNOWLEDGE.glob("models/*.npz")}
    assert files == {name for name, one in descriptions().items() if not one.converts}
    for model in MODELS.values():
        assert all(model.facts()[key] for key in ("source", "licence", "range", "error"))


def test_a_model_follows_the_treatment_and_is_less_sure_without_it():
    hardness = said("copper_hardness", *[CORSON] * 2, **PEAK | {"ageing_time": np.array([0, 3])})
    assert hardness.value[1] > 1.4 * hardness.value[0]
    stated, unstated = (said("aluminium_yield_strength", AA7075, **one) for one in (T6, {}))
    assert unstated.error > 1.3 * stated.error


def test_another_family_and_a_hot_test_are_outside_a_models_range():
    inside = said("aluminium_yield_strength", AA7075)
    assert inside.known.all()
    for outside in (
        said("aluminium_yield_strength", AISI4140),
        said("aluminium_yield_strength", AA7075, test_temperature=300),
    ):
        assert not outside.known.any() and outside.error >= 2 * inside.error


def test_pure_metals_do_not_widen_the_chemistry_that_the_modulus_knows():
    assert not said("high_entropy_modulus", "Fe", "Al", "Cu", "W").known.any()


def test_another_model_makes_another_build(tmp_path):
    copy = shutil.copytree(KNOWLEDGE / "models", tmp_path / "knowledge" / "models")
    before = fingerprint(tmp_path)
    shutil.copy(copy / "high_entropy_modulus.npz", copy / "high_entropy_hardness.npz")
    assert fingerprint(tmp_path) != before


def htmdec(data):
    book = openpyxl.load_workbook(data / "htmdec_campaign.xlsx", data_only=True)
    header, *cells = book.active.values
    rows = [dict(zip(header, row, strict=True)) for row in cells]
    rows = [r for r in rows if r["Processing"] == "Cold Rolled" and r["Yield Strength (MPa)"]]
    return rows, [{n: row[n] for n in SYMBOLS if row.get(n)} for row in rows]


def test_htmdecs_cold_rolled_alloys_are_ranked_by_yield_strength_and_not_by_elongation(data):
    rows, alloys = htmdec(data)
    strengths = said("high_entropy_yield_strength", *alloys).value
    assert spearmanr(strengths, [row["Yield Strength (MPa)"] for row in rows])[0] >= 0.7
    for name in (name for name, model in MODELS.items() if model.quantity == "elongation"):
        assert said(name, *alloys).known.mean() < 0.5, name


def test_the_measured_refractory_alloys_are_ranked_by_hardness(data):
    with (data / "bcc_measured_48.csv").open(encoding="utf-8-sig") as file:
        rows = [row for row in csv.DictReader(file) if row["Alloy"]]
    elements = ("Ti", "V", "Nb", "Mo", "Hf", "Ta", "W")
    alloys = [{n: 100 * float(row[f"Targ_{n}"]) for n in elements} for row in rows]
    hardness = said("high_entropy_hardness", *alloys).value
    assert spearmanr(hardness, [float(row["Hardness (GPa)"]) for row in rows])[0] >= 0.75
