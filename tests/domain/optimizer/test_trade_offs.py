import numpy as np
import pytest
from lab_bench import HARDNESS, csv_of
from scipy import stats

from alloyloop.domain.models.fitted import FittedModels
from alloyloop.domain.models.forecast import Forecast, Warp
from alloyloop.domain.models.training_data import TrainingData
from alloyloop.domain.optimizer.trade_offs import TradeOffs
from alloyloop.flows.workspace import Workspace

LIMIT = '[[limits]]\nname = "toughness"\nmin = 10\n'


@pytest.mark.parametrize(("low", "high"), [(9, np.inf), (-np.inf, 4), (5, 8), (15, np.inf)])
def test_moments_within_a_range_agree_with_scipy(low, high):
    forecast = Forecast(np.array([0.5]), np.array([1.5]), Warp(6, 2))
    expected = stats.truncnorm((low - 7) / 3, (high - 7) / 3).stats()
    assert np.ravel(forecast.standard_moments_within(low, high)) == pytest.approx(
        expected, abs=1e-4
    )


@pytest.fixture
def traded(make):
    """Whatever makes a sample harder makes it less tough, and composition tells only half."""
    bench, rng = (
        make(tail=LIMIT, objectives=HARDNESS + 'estimate = "none"\n'),
        np.random.default_rng(0),
    )
    rows = [
        {"Al": al, "Co": co, "Ni": 100 - al - co}
        for al in range(5, 50, 8)
        for co in (9, 21, 33, 44)
    ]
    for row in rows:
        row["hardness"] = 200 + 4 * row["Al"] + rng.normal(0, 30)
        row["toughness"] = 25 - row["hardness"] / 20
    bench.load(csv_of(rows))
    return bench


def test_an_alloy_that_keeps_a_doubtful_limit_is_expected_to_be_softer(traded):
    problem, ledger = Workspace(traded.folder).current_problem()
    models = FittedModels(problem, TrainingData.of(problem.spec, ledger))
    plain = models.forecasts(models.survey)
    given, chance = (
        TradeOffs(models).within_limits(plain),
        np.exp(sum(models.log_within_limits(plain))),
    )
    shifts = (given["hardness"].mean - plain["hardness"].mean) / plain["hardness"].deviation
    assert (shifts[chance < 0.5] < -0.6).all() and (np.abs(shifts[chance > 0.999]) < 0.01).all()
    assert (chance < 0.5).any() and (chance > 0.999).any()


def test_most_of_a_batch_is_expected_within_the_limit_and_the_risk_is_told(traded):
    traded.step()
    awaited = traded.status()["awaited"]
    assert sum(sample["predictions"]["toughness"]["value"] > 10 for sample in awaited) >= 3
    assert any("(its limit is 10)" in sample["why"] for sample in awaited)
