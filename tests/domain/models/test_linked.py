import numpy as np
import pytest
from lab_bench import spec
from scipy import stats

from alloyloop.adapters.problems import build_problem
from alloyloop.domain.models.fitted import FittedModels
from alloyloop.domain.models.known_links import known_link
from alloyloop.domain.models.linked import Linked
from alloyloop.domain.models.training_data import TrainingData
from alloyloop.domain.numerics.line import SlopeEstimate, fitted_line
from alloyloop.domain.record.facts import Measurement, Sample
from alloyloop.domain.record.ledger import Ledger
from alloyloop.domain.spec.properties import Property

RNG = np.random.default_rng(0)
CHEAP = RNG.normal(300, 50, 40)
"""Nothing in the composition predicts it."""


def fitted(expensive, tested, cheap=CHEAP, names=("strength", "hardness")):
    goals = f'[[objectives]]\nname = "{names[0]}"\ngoal = "maximize"\nestimate = "none"\n'
    asked = spec(objectives=f'{goals}[[properties]]\nname = "{names[1]}"\nestimate = "none"')
    problem, ledger = build_problem(asked, {}), Ledger()
    alloys = problem.space.candidates(None).sample(len(cheap), np.random.default_rng(0))
    for n in range(len(cheap)):
        ledger.add([Sample(f"S-001-{n:02}", 1, alloys.candidate(n).composition, {})])
        values = {names[1]: cheap[n]} | ({names[0]: expensive[n]} if n in tested else {})
        for name, value in values.items():
            ledger.add([Measurement(len(ledger.measurements), f"S-001-{n:02}", name, value, "")])
    return FittedModels(problem, TrainingData.of(asked, ledger)).models[names[0]]


def predicted(model):
    return model.forecast_of_samples(np.arange(40)).median()


def test_the_line_agrees_with_least_squares_and_ignores_an_outlying_pair():
    x = np.linspace(0, 1, 30)
    y = 2 * x + np.random.default_rng(1).normal(0, 0.1, 30)
    plain, prior = stats.linregress(x, y), SlopeEstimate(0, 2, 0.3, 0.25)
    line = fitted_line(x, y, prior)
    assert line.slope == pytest.approx(plain.slope, abs=plain.stderr) and line.probability > 0.99
    assert line.deviation == pytest.approx(plain.stderr, rel=0.35)
    y[-1] = -20
    assert fitted_line(x, y, prior).slope == pytest.approx(2, abs=0.15)


def test_one_test_is_enough_for_a_known_link():
    assert predicted(fitted(3 * CHEAP, [0])) == pytest.approx(3 * CHEAP, rel=0.02)


@pytest.mark.parametrize("names", [("strength", "hardness"), ("life", "colour")])
def test_the_data_decide_a_links_slope_and_sign(names):
    expensive = 2000 - 4 * CHEAP
    errors = predicted(fitted(expensive, range(15), names=names)) - expensive
    assert np.sqrt(np.mean(errors**2)) < 0.35 * expensive.std()


def test_an_unrelated_property_is_not_linked():
    noise = np.random.default_rng(2).normal(900, 100, 40)
    assert not isinstance(fitted(noise, range(15), names=("life", "colour")), Linked)


def test_beside_a_known_link_an_unrelated_screened_property_is_not_presumed_to_matter():
    goals = '[[objectives]]\nname = "strength"\ngoal = "maximize"\nestimate = "none"\n'
    goals += '[[properties]]\nname = "hardness"\nestimate = "none"\n'
    goals += '[[properties]]\nname = "colour"\n'
    asked = spec(objectives=f'{goals}[[tests]]\nname = "t"\nmeasures = ["strength"]\nper_batch = 2')
    problem, ledger = build_problem(asked, {}), Ledger()
    alloys = problem.space.candidates(None).sample(12, np.random.default_rng(0))
    for n in range(12):
        ledger.add([Sample(f"S-001-{n:02}", 1, alloys.candidate(n).composition, {})])
        values = {"hardness": CHEAP[n], "colour": CHEAP[n + 20]}
        for name, value in (values | ({"strength": 3 * CHEAP[n]} if n < 2 else {})).items():
            ledger.add([Measurement(len(ledger.measurements), f"S-001-{n:02}", name, value, "")])
    model = FittedModels(problem, TrainingData.of(asked, ledger)).models["strength"]
    assert [link.auxiliary.property.name for link in model.links] == ["hardness"]


def test_a_few_pairs_seldom_make_a_link_by_chance():
    draws = np.random.default_rng(3).normal(900, 100, (30, 40))
    models = [fitted(noise, range(6), names=("life", "colour")) for noise in draws]
    assert not any(isinstance(model, Linked) for model in models)


def test_outliers_are_in_doubt_until_one_is_tested():
    cheap = np.append(CHEAP[:38], [800, 820])
    rough = 3 * CHEAP + np.random.default_rng(5).normal(0, 70, 40)
    untested = fitted(rough, range(12), cheap).forecast_of_samples(np.array([39]))
    assert untested.quantile(-1.5) < 1000 and untested.quantile(1.5) > 2000
    mistakes = predicted(fitted(3 * CHEAP, [*range(12), 38], cheap))
    assert mistakes[39] == pytest.approx(900, abs=300)
    real = predicted(fitted(3 * cheap, [*range(12), 38], cheap))
    assert real[39] == pytest.approx(3 * 820, rel=0.05)


@pytest.mark.parametrize("names", [("strength", "hardness"), ("y", "x")])
def test_an_extreme_value_is_believed_where_every_pair_lies_on_the_line(names):
    cheap = np.append(CHEAP[:39], 800)
    strength = 3 * cheap + np.random.default_rng(6).normal(0, 15, 40)
    assert predicted(fitted(strength, range(12), cheap, names))[39] == pytest.approx(2400, rel=0.05)


def test_a_long_tail_does_not_bend_a_straight_link():
    cheap = 100 * np.exp(np.random.default_rng(7).normal(0, 0.7, 40))
    errors = predicted(fitted(3 * cheap + 50, range(12), cheap, ("y", "x"))) - 3 * cheap - 50
    assert np.abs(errors).max() < 0.1 * 3 * cheap.std()


def test_the_joint_distribution_has_the_forecasts_moments():
    model = fitted(3 * CHEAP + RNG.normal(0, 20, 40), range(12))
    alloys = model.links[0].auxiliary.model.results.alloys.take(slice(5))
    joint, forecast = model.joint(alloys), model.forecast(alloys)
    assert joint.mean == pytest.approx(forecast.mean)
    assert joint.covariance().diagonal() == pytest.approx(forecast.deviation**2)
    of_samples = model.joint_of_samples(np.arange(5))
    assert of_samples.covariance().diagonal() == pytest.approx(of_samples.variance)


@pytest.mark.parametrize(
    ("one", "other", "sign"),
    [
        ("y_yield_MPa", "HV0.5", 1),
        ("UTS (MPa)", "Rp0.2", 1),
        ("elongation", "Vickers hardness", -1),
        ("UTS/YS", "hardness", 0),
        ("creep life", "hardness", 0),
    ],
)
def test_known_links_are_found_by_name(one, other, sign):
    link = known_link(Property(name=one), Property(name=other))
    assert (np.sign(link.exponent) if link else 0) == sign
