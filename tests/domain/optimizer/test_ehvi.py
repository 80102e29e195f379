import numpy as np
import pytest
from scipy.stats import norm, spearmanr

from alloyloop.domain.models.forecast import Closeness, Forecast, Warp
from alloyloop.domain.numerics.pareto import hypervolume
from alloyloop.domain.optimizer.ehvi import NondominatedPartition


def problem(objectives, candidates=4, front=8):
    rng = np.random.default_rng(objectives)
    points = rng.dirichlet(np.full(objectives, 3), front) ** 0.5
    centres = rng.dirichlet(np.full(objectives, 3), candidates) ** 0.5
    forecasts = [Forecast(c, rng.uniform(0.08, 0.2, candidates)) for c in centres.T]
    return (
        points,
        NondominatedPartition(points, np.zeros(objectives), np.ones(objectives)),
        forecasts,
    )


def test_one_objective_is_expected_improvement():
    partition = NondominatedPartition(np.array([[1.0]]), np.zeros(1), np.ones(1))
    gain = partition.exact_ehvi([Forecast(np.array([0.8]), np.array([0.5]))])
    assert gain == pytest.approx(norm(0.8, 0.5).expect(lambda y: y - 1, lb=1))


@pytest.mark.parametrize("objectives", [2, 3, 4, 8])
def test_the_gain_equals_monte_carlo_over_real_hypervolumes(objectives):
    front, partition, forecasts = problem(objectives, candidates=2, front=6)
    origin, rng = np.zeros(objectives), np.random.default_rng(0)
    base = hypervolume(front, origin)
    for row, gain in enumerate(np.exp(partition.log_ehvi(forecasts))):
        draws = np.array([rng.normal(f.mean[row], f.deviation[row], 3000) for f in forecasts]).T
        gains = [hypervolume(np.vstack([front, draw]), origin) - base for draw in draws]
        assert gain == pytest.approx(np.mean(gains), rel=0.1)


@pytest.mark.parametrize("objectives", [1, 2, 3, 5])
def test_sampled_and_exact_gains_agree(objectives):
    _, partition, forecasts = problem(objectives, candidates=60)
    exact, sampled = partition.exact_ehvi(forecasts), np.exp(partition.log_sampled_ehvi(forecasts))
    assert np.median(np.abs(sampled / exact - 1)) < 0.15
    assert spearmanr(exact, sampled)[0] > 0.95


def test_candidates_whose_ehvi_underflows_are_still_ranked():
    partition = NondominatedPartition(np.ones((1, 2)), np.zeros(2), np.ones(2))
    forecast = Forecast(np.array([0.1, 0.3, 0.2]), np.full(3, 0.01))
    assert not partition.exact_ehvi([forecast] * 2).any()
    assert np.argsort(partition.log_ehvi([forecast] * 2)).tolist() == [0, 2, 1]


@pytest.mark.parametrize("skew", [0, 0.6, -0.6])
def test_skewed_and_targeted_forecasts_equal_sampling(skew):
    forecast = Forecast(np.array([0.3]), np.array([0.8]), Warp(10, 2, skew))
    values = forecast.warp.value(np.random.default_rng(0).normal(0.3, 0.8, 400_000))
    distance = np.maximum(np.maximum(10 - values, values - 11), 0)
    for merit, draws, levels in [
        (forecast, values, [2.0, 9, 12, 20]),
        (forecast.negated(), -values, [-20.0, -11, -2]),
        (Closeness(forecast, 10, 11), -distance, [-3, -0.5, 0]),
    ]:
        beyond = draws[:, None] - levels
        excess = merit.excess(np.array(levels))[0]
        assert excess == pytest.approx(np.maximum(beyond, 0).mean(axis=0), abs=0.01)
        chance = np.exp(merit.log_above(np.array(levels)))[0]
        assert chance == pytest.approx((beyond > 0).mean(axis=0), abs=0.005)
