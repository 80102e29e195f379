from dataclasses import replace

import numpy as np
from lab_bench import spec

from alloyloop.domain.alloys.descriptors import entropy
from alloyloop.domain.models.likelihood import PropertyPrior
from alloyloop.domain.models.results import MeasuredValues, Results
from alloyloop.domain.models.settings import Settings
from alloyloop.domain.models.surrogate import fit_surrogate
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.space.pool import Pool

FRACTIONS = np.random.default_rng(0).dirichlet(np.full(6, 0.7), 300)
SPACE = Candidates(("Hf", "Mo", "Nb", "Ta", "Ti", "V"), (), FRACTIONS, np.zeros((300, 0)))
POOL = Pool(spec(space=f"elements = {list(SPACE.elements)}"), SPACE, {})


def fitted(values, variances=0.0, estimates=(), **settings):
    readings = replace(MeasuredValues.single(values), variances=0 * values + variances)
    results = Results(SPACE.take(slice(len(values))), readings)
    return fit_surrogate(POOL, results, PropertyPrior(estimates, 1), Settings(**settings))


def error(truth, count, estimates=(), **settings):
    """The share of the spread that is missed after `count` samples."""
    model = fitted(truth[:count], estimates=[(one, 0.75) for one in estimates], **settings)
    return np.sqrt(np.mean((model.forecast(SPACE).median() - truth) ** 2)) / truth.std()


def column(values):
    known = dict(zip(SPACE.keys.tolist(), values, strict=True))
    return lambda alloys: np.array([known[key] for key in alloys.keys.tolist()])


def test_a_property_that_follows_one_descriptor_is_learnt_from_seven_samples():
    assert error(3 - 2 * entropy(FRACTIONS), 7) < 0.05


def test_an_exact_estimate_is_trusted_at_once_whatever_its_scale_and_sign():
    truth = np.random.default_rng(1).normal(size=300)
    assert error(truth, 7, [column(5 - 40 * truth)]) < 0.05


def test_a_useless_estimate_costs_little():
    truth = np.sin(4 * FRACTIONS[:, 0]) + FRACTIONS[:, 3]
    noises = np.random.default_rng(2).normal(size=(5, 300))
    assert np.mean([error(truth, 16, [column(noise)]) for noise in noises]) < 1.1 * error(truth, 16)


def test_an_estimate_that_is_believed_orders_alloys_from_three_results():
    found = []
    for truth, error in np.random.default_rng(1).normal(size=(7, 2, 300)):
        model = fitted(truth[:3], estimates=[(column(truth + 0.4 * error), 0.9)])
        found.append(np.corrcoef(model.median(SPACE), truth)[0, 1])
    assert np.median(found) > 0.8


def test_an_optimum_in_each_element_is_found_inside_the_space():
    truth = -((FRACTIONS - [0.1, 0.3, 0.1, 0.2, 0.2, 0.1]) ** 2).sum(axis=1)
    assert error(truth, 30) < 0.25


SMOOTH = 10 + np.sin(4 * FRACTIONS[:, 0]) + FRACTIONS[:, 3]


def test_a_misplaced_decimal_point_does_not_spoil_the_model():
    values = SMOOTH[:30].copy()
    values[values.argmin()] *= 10
    missed = fitted(values).forecast(SPACE).median() - SMOOTH
    assert np.sqrt(np.mean(missed**2)) < 0.35 * SMOOTH.std()


def test_a_value_with_a_large_reported_scatter_counts_for_little():
    values, first = SMOOTH[:20] + np.eye(20)[0], SPACE.take([0])
    trusted, scattered = (
        abs(fitted(values, variance * np.eye(20)[0]).forecast(first).median()[0] - SMOOTH[0])
        for variance in (0, 4)
    )
    assert scattered < 0.3 * trusted


def test_a_long_tail_is_modelled_in_logarithms():
    assert fitted(np.exp(3 * (SMOOTH[:40] - 10))).warp.skew > 0.3


def test_nine_measurements_in_ten_fall_in_the_interval():
    inside = []
    for values in SMOOTH + np.random.default_rng(4).normal(0, 0.3, (8, 300)):
        forecast = fitted(values[:100]).forecast(SPACE.take(slice(100, None)), measured=True)
        low, high = forecast.quantile(-1.645), forecast.quantile(1.645)
        inside.append((low < values[100:]) & (values[100:] < high))
    assert 0.85 < np.mean(inside) < 0.95
