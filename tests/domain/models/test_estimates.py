from types import SimpleNamespace

import numpy as np
import pytest
from lab_bench import spec
from scipy.stats import spearmanr

from alloyloop.adapters.problems import build_problem
from alloyloop.domain.models.estimates import PoolColumn
from alloyloop.domain.models.fitted import FittedModels
from alloyloop.domain.models.training_data import TrainingData
from alloyloop.domain.record.ledger import Ledger
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.space.pool import Pool


def alloys(fractions):
    return Candidates(("Al", "Co", "Ni"), (), np.array(fractions), np.zeros((len(fractions), 0)))


def trend(some):
    return 100 + 50 * some.fractions[:, 0] - 20 * some.fractions[:, 1]


LISTED = alloys([[a / 10, c / 10, (10 - a - c) / 10] for a in range(1, 6) for c in range(1, 5)])
VALUES = trend(LISTED) + np.random.default_rng(0).normal(0, 0.3, len(LISTED))
NOTHING = LISTED.take([])


def estimate(values=VALUES, targets=NOTHING, made=NOTHING):
    pool = Pool(spec(), LISTED, {"guess": values})
    return PoolColumn(pool, "guess", SimpleNamespace(targets=targets, made=made))


def test_a_listed_alloy_has_the_pools_own_value():
    assert (estimate()(LISTED) == VALUES).all()


def test_a_sample_that_came_out_off_target_keeps_its_targets_estimate():
    made = alloys([[0.16, 0.12, 0.72]])
    assert estimate(targets=LISTED.take([0]), made=made)(made).tolist() == [VALUES[0]]


def test_an_unlisted_alloy_and_a_gap_are_predicted_from_the_rest():
    gapped = np.where(np.arange(len(LISTED)) == 2, np.nan, VALUES)
    asked = alloys([[0.45, 0.15, 0.4]]).join(LISTED.take([2]))
    assert estimate(gapped)(asked) == pytest.approx(trend(asked), abs=1)


def test_a_formula_gets_an_estimate_that_spans_decades_and_not_its_logarithm():
    objective = '[[objectives]]\nname = "merit"\ngoal = "maximize"\ncomputed = "life / (1 + Co)"'
    life = '[[properties]]\nname = "life"\nestimate = "exp(Al / 5 - 20)"'
    stated = spec(objectives=objective, tail=life)
    problem = build_problem(stated, {})
    models = FittedModels(problem, TrainingData.of(stated, Ledger()))
    (ranking,) = models.prior_rankings(LISTED)
    al, co, _ = 100 * LISTED.fractions.T
    assert spearmanr(ranking.merits, np.exp(al / 5) / (1 + co)).statistic == pytest.approx(1)
