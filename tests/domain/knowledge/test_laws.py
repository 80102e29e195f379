"""The shipped laws: what they say of well-known alloys, and in a spec's formulas."""

import tomllib

import numpy as np
import pytest
from lab_bench import DOCS, spec

from alloyloop import Refusal
from alloyloop.domain.alloys.elements import SYMBOLS
from alloyloop.domain.alloys.formulas import parse_formula
from alloyloop.domain.knowledge.laws import laws
from alloyloop.domain.knowledge.predictor import TreatedAlloys
from alloyloop.domain.quantities.measures import KINDS, measure_of
from alloyloop.domain.quantities.treatments import FLAGS, SETTINGS, meaning_of
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.space.rules import Rules

AISI_4140 = "Fe-0.4C-0.85Mn-0.25Si-0.95Cr-0.2Mo wt%"
AA6061 = "Al-1Mg-0.6Si-0.28Cu-0.2Cr-0.3Fe wt%"
PLAIN = "Fe-0.45C-0.7Mn-0.25Si wt%"
STEEL = 'elements = ["Fe", "C", "Mn"]\nunit = "wt%"\nbalance = "Fe"\nbounds = { C = [0.1, 0.8] }'


def answer(law, formula, **settings):
    alloy = Candidates.of_alloys([parse_formula(formula)])
    stated = {name: np.array([float(value)]) for name, value in settings.items()}
    said = laws()[law].predict(TreatedAlloys(alloy.elements, alloy.fractions, stated))
    return said._replace(value=said.value[0], error=said.error[0], known=said.known[0])


@pytest.mark.parametrize(
    ("law", "formula", "settings", "low", "high"),
    [
        ("CE", AISI_4140, {}, 0.771, 0.772),
        ("PREN", "Fe-22Cr-5Ni-3Mo-0.17N wt%", {}, 34.6, 34.7),
        ("Ms", AISI_4140, {}, 310, 345),
        ("Ms_high_alloy", "Fe-18Ni-8Co-5Mo-0.4Ti wt%", {}, 170, 240),
        ("Ac3", AISI_4140, {}, 770, 810),
        ("HV_tempered", AISI_4140, {"tempering_temperature": 205}, 540, 620),
        ("UTS_tempered", AISI_4140, {"tempering_temperature": 650}, 800, 1000),
        ("HV_cooled", AISI_4140, {"cooling_rate": 50}, 590, 700),
        ("HV_cooled", PLAIN, {"cooling_rate": 0.3}, 170, 220),
        (
            "HV_cooled_tempered",
            PLAIN,
            {"cooling_rate": 0.3, "tempering_temperature": 200},
            170,
            220,
        ),
        ("HV_tool", "Fe-0.39C-5.2Cr-1.3Mo-1V-1Si wt%", {"tempering_temperature": 550}, 520, 610),
        ("HV_tool", "Fe-0.3C-13Cr wt%", {"tempering_temperature": 650}, 230, 290),
        ("YS_austenite", "Fe-0.05C-18Cr-9Ni-1.5Mn-0.5Si-0.05N wt%", {}, 205, 290),
        ("IACS_Al", "Al-5.6Zn-2.5Mg-1.6Cu-0.23Cr wt%", {"annealed": 1, "ageing_time": 0}, 40, 47),
        ("YS_Al", AA6061, {}, 225, 300),
        ("YS_Al", AA6061, {"annealed": 1}, 45, 90),
        ("UTS_Al", "Al-5.6Zn-2.5Mg-1.6Cu-0.23Cr wt%", {}, 510, 600),
        ("IACS_Al", AA6061, {}, 40, 47),
        ("IACS_Cu", "Cu-1Cr-0.1Zr wt%", {"ageing_temperature": 480, "ageing_time": 4}, 70, 88),
        ("IACS_Cu", "Cu-30Zn wt%", {}, 25, 30),
        ("HV_Cu", "Cu-3Ni-0.65Si-0.15Mg wt%", {}, 180, 250),
        ("YS_Mg", "Mg-3Al-1Zn wt%", {"wrought": 1}, 150, 220),
        ("density_mix", "Ti-6Al-4V-0.15O wt%", {}, 4.39, 4.48),
        ("density_mix", "Fe-28Mn-9Al-1C wt%", {}, 6.6, 6.95),
        ("E_dilute", "Fe-18Cr-9Ni wt%", {}, 190, 210),
        ("CTE_mix", "Fe-18Cr-9Ni-1.5Mn wt%", {}, 15, 18),
        ("CTE_Invar", "Fe-36Ni wt%", {}, 0.5, 2),
        ("CTE_Invar", "Fe-29Ni-17Co wt%", {}, 4.5, 6.5),
        ("Js", "Fe-35Co wt%", {}, 2.3, 2.5),
        ("Js", "Ni-20Fe wt%", {}, 0.95, 1.15),
        ("solvus", "Ni-6.5Cr-9Co-0.6Mo-6W-6.5Ta-3Re-5.6Al-1Ti wt%", {}, 1240, 1320),
        ("Ms_NiTi", "Ni51Ti49", {}, -80, -20),
    ],
)
def test_well_known_alloys_get_their_textbook_values(law, formula, settings, low, high):
    said = answer(law, formula, **settings)
    assert said.known and low < said.value < high


def test_an_alloy_ages_to_a_peak_that_comes_sooner_and_lower_when_it_is_hotter():
    hours = [0, 0.1, 1, 10, 100, 1000]
    usual, hot = (
        [answer("YS_Al", AA6061, ageing_temperature=heat, ageing_time=t).value for t in hours]
        for heat in (175, 250)
    )
    assert (hours[np.argmax(usual)], hours[np.argmax(hot)]) == (10, 0.1) and max(hot) < max(usual)


@pytest.mark.parametrize(
    ("law", "formula", "settings"),
    [
        ("Ms", "Fe-18Cr-9Ni-0.05C wt%", {}),
        ("Ms", "Fe-0.4C-4Cu wt%", {}),
        ("Ms", "Ni-0.3C wt%", {}),
        ("UTS_tempered", AISI_4140, {}),
        ("YS_maraging", "Fe-17Cr-12Ni-2.5Mo-1.5Mn wt%", {}),
        ("YS_austenite", "Fe-0.02C-22Cr-5.5Ni-3Mo-0.17N wt%", {}),
        ("YS_austenite", "Fe-0.05C-18Cr-10Ni-1.5Mn wt%", {"annealing_temperature": 700}),
        ("E_mix", "NiTi", {}),
        ("HV_Al", AA6061, {"test_temperature": 300}),
        ("HV_Al", AA6061, {"ageing_temperature": 450}),
    ],
)
def test_outside_its_range_a_law_is_unsure(law, formula, settings):
    said = answer(law, formula, **settings)
    assert not said.known and said.error > 2 * laws()[law].error


@pytest.mark.parametrize(
    "law", [law for law in laws().values() if law.quantity], ids=lambda w: w.name
)
def test_every_predictor_answers_for_any_alloy_and_tells_its_facts(law):
    said = law.predict(TreatedAlloys(SYMBOLS, np.eye(len(SYMBOLS)), {}))
    assert np.isfinite(said.value).all() and (said.error > 0).all()
    assert law.unit == KINDS[law.quantity].unit and law.checked
    assert {"source", "range", "error", "inputs"} <= law.facts().keys()


def test_every_law_gives_the_same_in_a_formula_of_a_full_campaign():
    elements = ["Fe", "Al", "C", "Cu", "Mg", "Ni", "Si", "Ti", "Zn", "Cr", "Sc", "Co"]
    values = {name: 400 if unit == "°C" else 2 for name, unit in SETTINGS.items()}
    values |= dict.fromkeys(FLAGS, 1)
    tail = "".join(f'[[process]]\nname = "{n}"\nlevels = [0, {x}]\n' for n, x in values.items())
    full = spec(space=f'elements = {elements}\nunit = "wt%"\nbalance = "Fe"', tail=tail)
    fractions = np.random.default_rng(0).dirichlet(np.ones(len(elements)), 3)
    settings = np.tile(np.array([*values.values()], dtype=float), (3, 1))
    alloys = Candidates(tuple(sorted(elements)), full.process, fractions, settings)
    material = TreatedAlloys(alloys.elements, fractions, dict(zip(values, settings.T, strict=True)))
    for law in laws().values():
        found = Rules(full).formula(full.scope.formula(law.name), alloys, None)({})
        assert found == pytest.approx(law.values(material), rel=1e-4), law.name


def test_a_law_that_needs_a_treatment_is_refused_without_it():
    with pytest.raises(Refusal, match="UTS_tempered needs the tempering temperature"):
        spec(space=f'{STEEL}\nconstraints = ["UTS_tempered > 900"]')


def test_the_parts_of_a_law_are_its_own():
    with pytest.raises(Refusal, match='"quenched" is neither'):
        spec(space=f'{STEEL}\nconstraints = ["quenched > 500"]')
    own = spec(top='[formulas]\ninterstitials = "9"', space=STEEL)
    assert own.scope.formula("density_mix") == spec(space=STEEL).scope.formula("density_mix")


def test_the_manual_lists_every_law_property_and_treatment():
    page = (DOCS / "reference/laws.md").read_text(encoding="utf-8")
    assert [name for name in (*laws(), *KINDS, *SETTINGS, *FLAGS) if f"`{name}`" not in page] == []


def test_the_names_and_units_that_the_manual_shows_are_recognised():
    shown = tomllib.loads((DOCS.parent / "scripts/reference/vocabulary.toml").read_text("utf-8"))
    for quantity, entry in shown["properties"].items():
        unit = KINDS[quantity].unit
        readings = [measure_of(name) for name in entry["names"]]
        readings += [measure_of(name, unit) for name in entry.get("with_unit", ())]
        readings += [measure_of(entry["names"][0], other) for other in entry.get("units", ())]
        for measure in readings:
            assert measure and measure.convert, quantity
            assert measure.quantity == quantity or measure.is_indirect
    for setting, entry in shown["treatments"].items():
        meanings = [meaning_of(name) for name in entry["names"]]
        meanings += [meaning_of(setting, unit) for unit in shown["units"][SETTINGS[setting]]]
        assert all(meaning and meaning.name == setting for meaning in meanings), setting


def test_andrews_ac3_is_unsure_of_a_hot_work_steel():
    assert answer("Ac3", AISI_4140).known
    assert not answer("Ac3", "Fe-0.39C-5.2Cr-1.3Mo-1V-1Si wt%").known
