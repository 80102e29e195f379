import numpy as np

from alloyloop.domain.alloys.descriptors import entropy
from alloyloop.domain.models.surrogate import Surrogate, _unexplained
from alloyloop.domain.models.training_data import MeasuredValues
from alloyloop.domain.space.candidates import Candidates

FRACTIONS = np.random.default_rng(0).dirichlet(np.full(6, 0.7), 300)
SPACE = Candidates(("Hf", "Mo", "Nb", "Ta", "Ti", "V"), (), FRACTIONS, np.zeros((300, 0)))


def error(truth, count, estimates=()):
    """The share of the spread that is missed after `count` samples."""
    readings = MeasuredValues(truth[:count], np.ones(count), np.zeros(count))
    made = SPACE.take(slice(count))
    model = Surrogate(SPACE, made, readings, np.zeros(count, dtype=bool), estimates, 1)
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


def test_a_line_is_judged_by_leaving_each_sample_out():
    x, y = np.random.default_rng(3).normal(size=(2, 8))
    x[0], y[0] = 60, 60
    others = ~np.eye(8, dtype=bool)
    misses = [y[n] - np.polyval(np.polyfit(x[m], y[m], 1), x[n]) for n, m in enumerate(others)]
    assert np.corrcoef(x, y)[0, 1] > 0.99
    assert np.allclose(_unexplained(x[:, None], y), np.mean(np.square(misses)) / y.var())
    assert _unexplained(x[:, None], y) > 0.1
