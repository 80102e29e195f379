"""Which law or fitted model a property starts from, in what unit and at what treatment."""

import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pytest
from lab_bench import HARDNESS, cli, spec

from alloyloop import Campaign, Refusal
from alloyloop.adapters import knowledge_summary as summary
from alloyloop.adapters.problems import build_problem
from alloyloop.domain.knowledge.grades import grades
from alloyloop.domain.knowledge.laws import laws
from alloyloop.domain.knowledge.predictor import Answer, TreatedAlloys
from alloyloop.domain.models.shipped_knowledge import applied_knowledge, shipped_predictors
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.space.grid import GridSpace

CANTOR = 'elements = ["Co", "Cr", "Fe", "Mn", "Ni"]\nstep = 20'
STEEL = """elements = ["Fe", "C", "Mn", "Cr"]
unit = "wt%"
balance = "Fe"
step = { C = 0.1, Mn = 0.5, Cr = 0.5 }
bounds = { C = [0.2, 0.6], Mn = [0.5, 1.5], Cr = [0, 1.5] }"""
AL = """elements = ["Al", "Mg", "Si"]
unit = "wt%"
balance = "Al"
step = 0.2
bounds = { Mg = [0.4, 1.2], Si = [0.4, 1.2] }"""
AISI_4140 = "Fe-0.4C-0.85Mn-0.95Cr"


def objective(name, keys=""):
    return f'[[objectives]]\nname = "{name}"\ngoal = "maximize"\n{keys}\n'


def variable(name, levels, keys=""):
    return f'[[process]]\nname = "{name}"\nlevels = {levels}\n{keys}\n'


def literature(name="hardness", keys="", space=CANTOR, tail=""):
    written = spec(space=space, objectives=objective(name, keys), tail=tail)
    return build_problem(written, {}).literature


@dataclass
class Guess:
    """A predictor of hardness that knows the alloys with up to so much carbon, in at%."""

    name: str
    error: float
    most_carbon: float = 100
    slope: float = 0
    title, quantity, unit = "a guess", "hardness", "HV"

    def may_cover(self, material):
        return np.ones(len(material.fractions), dtype=bool)

    def predict(self, material):
        carbon = 100 * material.fractions[:, material.elements.index("C")]
        value = 300 + 50 * carbon + self.slope * material.settings.get("tempering_temperature", 0)
        return Answer(value, np.full(len(value), self.error), True, carbon <= self.most_carbon)


def chosen(*predictors, tail=""):
    written = spec(space=STEEL, objectives=HARDNESS, tail=tail)
    found = applied_knowledge(written, GridSpace(written), predictors)
    return found["hardness"].predictor.name if found else None


def test_the_predictor_that_covers_the_space_wins_and_then_the_most_exact():
    assert chosen(Guess("narrow", 0.05, 2), Guess("rough", 0.3), Guess("fair", 0.2)) == "fair"
    assert chosen(Guess("narrow", 0.05, 2)) == "narrow"
    assert chosen(Guess("too narrow", 0.05, 1.5)) is None


def test_a_predictor_that_is_blind_to_the_treatment_loses_to_one_that_is_not():
    both = Guess("blind", 0.15), Guess("seeing", 0.2, slope=-0.5)
    assert chosen(*both) == "blind"
    assert chosen(*both, tail=variable("temper (°C)", [200, 600])) == "seeing"


def settings(tail, keys="", space=AL):
    """By name, the settings of one alloy under each treatment."""
    applied = literature("density", f'estimate = "density_mix"\n{keys}', space, tail)["density"]
    alloys = applied.survey
    alloys = alloys.take(np.unique(np.nan_to_num(alloys.settings), axis=0, return_index=True)[1])
    stated = applied.material(alloys).settings
    return {name: [None if x != x else round(x, 2) for x in row] for name, row in stated.items()}


def test_treatments_are_converted_and_a_zero_is_a_skipped_step():
    assert settings(variable("p_age_K", [0, 448.15]) + variable("p_age_min", [90])) == {
        "ageing_temperature": [25, 175],
        "ageing_time": [0, 1.5],
        "aged": [0, 1],
    }


def test_a_variable_that_does_not_apply_is_a_skipped_step():
    route = variable("route", ["A", "B"])
    found = settings(route + variable("ageing_time", [8], 'only_if = { route = "B" }'))
    assert found == {"ageing_time": [0, 8], "aged": [0, 1]}


def test_a_bare_temperature_and_time_are_of_the_familys_one_usual_treatment():
    pair = variable("temperature", [175]) + variable("time", [8])
    assert settings(pair) == {"ageing_temperature": [175], "ageing_time": [8], "aged": [1]}
    assert settings(variable("ageing", [175]) + variable("hours", [8])) == settings(pair)
    assert settings(pair, space=STEEL) == {}


def test_a_bare_step_is_a_temperature_only_if_its_levels_are_those_of_a_furnace():
    assert settings(variable("tempering", [25, 600]))["tempering_temperature"] == [25, 600]
    assert settings(variable("temper_T", [600]))["tempering_temperature"] == [600]
    assert settings(variable("ageing", [30, 60, 120])) == {}


def test_quantity_says_what_a_variable_is():
    said = variable("oven", [350], 'unit = "°F"\nquantity = "ageing_temperature"')
    assert settings(said)["ageing_temperature"] == [176.67]
    assert settings(variable("ageing_time", [8], 'quantity = "none"')) == {}


def test_where_gives_the_test_condition():
    where = 'where = { "T (K)" = 1073.15, "Stress (ksi)" = 10, Condition = "as-cast" }'
    found = settings(variable("other", [1]), where)
    assert [found[name] for name in ("test_temperature", "stress", "cast")] == [[800], [68.95], [1]]


@pytest.mark.parametrize(
    ("name", "keys", "tail", "applies"),
    [
        ("YS", "", "", True),
        ("YS at 800 °C", "", "", False),
        ("YS", 'where = { "Test temperature (C)" = 1000 }', "", False),
        ("YS", 'where = { "Temperature of test (K)" = 1073 }', "", False),
        ("YS", 'where = { "Test temperature (C)" = 25 }', "", True),
        ("YS", 'where = { "T (K)" = 298 }', "", True),
        ("YS", 'where = { "Annealing temperature (C)" = 1000 }', "", True),
        ("YS", "", variable("test_temperature", [600, 800]), False),
    ],
)
def test_a_hot_test_gets_no_model_of_room_temperature(name, keys, tail, applies):
    assert bool(literature(name, keys, tail=tail)) == applies


@pytest.mark.parametrize("nickel", [[0, 0.5], [5, 6], [9, 12]])
def test_a_soft_stainless_steel_is_not_taken_for_a_maraging_steel(nickel):
    chromium = [22, 24] if nickel == [5, 6] else [17, 19]
    space = f"""elements = ["Fe", "C", "Cr", "Ni"]\nunit = "wt%"\nbalance = "Fe"
    bounds = {{ C = [0.02, 0.06], Cr = {chromium}, Ni = {nickel} }}"""
    assert np.median(literature("YS", space=space)["YS"].surveyed.value) < 650


def test_a_limit_gets_a_predictor_as_an_objective_does():
    limited = spec(
        space=STEEL, objectives=objective("wear"), tail='[[limits]]\nname = "Ms"\nmin = 300'
    )
    assert list(build_problem(limited, {}).literature) == ["Ms"]


def test_estimate_names_a_predictor_or_turns_it_off():
    assert not literature(keys='estimate = "None"')
    assert (
        literature("wear", 'estimate = "literature:hardness"')["wear"].model
        == "literature:hardness"
    )
    for written in ("Bs", "literature:Bs"):
        assert literature("x", f'estimate = "{written}"', STEEL)["x"].predictor is laws()["Bs"]
    with pytest.raises(Refusal, match='Did you mean "yield_strength"'):
        literature(keys='estimate = "literature:yield_strenght"')


def test_a_law_of_another_property_only_ranks():
    written = spec(space=STEEL, objectives=objective("hardness", 'estimate = "Ms"'))
    (estimate,) = build_problem(written, {}).outside_estimates["hardness"]
    assert estimate.forecast is None and estimate.correlation > 0


def test_a_pool_column_takes_the_predictors_place():
    space = 'elements = ["Co", "Cr", "Ni"]\npool = "pool.csv"'
    pool = {"pool": b"Co,Cr,Ni,guess\n30,30,40,1\n35,25,40,2\n"}
    assert build_problem(spec(space=space, objectives=HARDNESS), pool).literature
    own = spec(space=space, objectives=objective("hardness", 'estimate = "guess"'))
    assert not build_problem(own, pool).literature


def test_a_law_that_is_nearly_exact_is_trusted_as_such():
    refractory = 'elements = ["Ti", "Nb", "W"]\nstep = 10'
    problem = build_problem(spec(space=refractory, objectives=objective("density")), {})
    assert problem.outside_estimates["density"][0].correlation > 0.98


def test_predict_works_before_any_result_and_says_where_it_is_unsure(make):
    campaign = make(space=STEEL, objectives=objective("Ms", 'unit = "K"')).campaign
    usual, far = (one["predictions"]["Ms"] for one in campaign.predict([AISI_4140, "Fe-0.4C-15Cr"]))
    assert usual["value"] == pytest.approx(608, abs=5) and "extrapolated" not in usual
    assert usual["high"] - usual["low"] == pytest.approx(2 * 1.645 * laws()["Ms"].error, 1e-3)
    assert far["extrapolated"] and far["high"] - far["low"] > 200


def test_predict_follows_the_treatment_on_the_campaigns_scale(make):
    tempering = variable("temper", [478, 923], 'unit = "K"')
    campaign = make(space=STEEL, objectives=objective("HRC"), tail=tempering).campaign
    low, high = (one["predictions"]["HRC"]["value"] for one in campaign.predict([AISI_4140]))
    assert 50 < low < 57 and 18 < high < 28


def test_what_is_measured_as_quenched_does_not_follow_the_tempering(make):
    both = objective("as-quenched hardness") + objective("tempered hardness")
    bench = make(space=STEEL, objectives=both, tail=variable("tempering", [600]))
    quenched, tempered = bench.campaign.predict(AISI_4140)[0]["predictions"].values()
    assert quenched["value"] > 600 and tempered["value"] < 350


def test_a_variable_that_is_not_understood_is_named(make):
    bench = make(space=STEEL, objectives=HARDNESS, tail=variable("oven", [200, 600]))
    source = bench.campaign.predict(AISI_4140)[0]["predictions"]["hardness"]["source"]
    assert source.endswith("without regard to oven")
    assert "do not know oven" in " ".join(cli("status", bench.folder).stdout.split())


def test_a_creep_life_follows_the_test_that_is_asked_about_and_needs_one(make):
    space = """elements = ["Ni", "Cr", "Al", "W"]\nunit = "wt%"\nbalance = "Ni"\nstep = 1
    bounds = { Cr = [6, 10], Al = [5, 6], W = [4, 8] }"""
    where = 'estimate = "creep_Ni"\nwhere = { "T (°C)" = 900, "Stress (MPa)" = 300, Rig = 1 }'
    campaign = make(space=space, objectives=objective("creep_life", where)).campaign

    def life(**asked):
        (answer,) = campaign.predict("Ni-8Cr-5Al-6W", asked)
        return answer["predictions"]["creep_life"]["value"]

    assert life(**{"T (°C)": 950}) < life() / 3 < life() * 3 < life(**{"Stress (MPa)": 150})
    with pytest.raises(Refusal, match="No result tells how creep_life changes"):
        life(Rig=2)
    assert literature("creep_life", space=space)["creep_life"].measure.convert is None


def test_status_says_what_is_in_use_without_scipy_or_pint(make):
    ageing = variable("oven", [420, 470], 'unit = "K"\nquantity = "ageing_temperature"')
    folder = make(space=AL, objectives=objective("conductivity (MS/m)"), tail=ageing).folder
    Campaign.open(folder).step()
    code = (
        f"import sys; from alloyloop import Campaign; s = Campaign.open({str(folder)!r}).status(); "
        "assert s['literature'][0]['model'] == 'literature:electrical_conductivity'; "
        "assert not {'scipy', 'sklearn', 'pint'} & {*sys.modules}"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
    shown = " ".join(cli("status", folder).stdout.split())
    assert "starts from Matthiessen's rule for Al alloys (IACS_Al)" in shown
    assert "take oven as the ageing temperature" in shown


def test_status_surveys_a_slow_space_once(make, tmp_path, monkeypatch):
    monkeypatch.setattr(summary, "user_cache_path", lambda name: tmp_path / "cache")
    monkeypatch.setattr(summary, "_SLOW_SECONDS", -1)
    campaign = Campaign.open(make(space=CANTOR).folder)
    first = campaign.status()["literature"]
    monkeypatch.setattr(summary, "GridSpace", None)
    assert first and campaign.status()["literature"] == first


def test_a_model_that_corrects_a_law_is_preferred_to_it():
    ageing = variable("ageing_temperature", [160, 180]) + variable("ageing_time", [1, 8])
    (applied,) = literature("tensile_strength", space=AL, tail=ageing).values()
    assert applied.predictor.name == "aluminium_tensile_strength"
    assert applied.treatment_effects.min() > 0.02


def test_the_quick_look_rules_out_no_alloy_that_a_predictor_knows():
    alloys = Candidates.of_alloys([grade.composition for grade in grades().values()])
    material, ruled_out = TreatedAlloys(alloys.elements, alloys.fractions, {}), []
    for predictor in shipped_predictors():
        possible = predictor.may_cover(material)
        assert possible[predictor.predict(material).known].all(), predictor.name
        ruled_out.append(1 - possible.mean())
    assert np.mean(ruled_out) > 0.5
