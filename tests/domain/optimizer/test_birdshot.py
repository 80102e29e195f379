import numpy as np
import pytest
from scipy.stats import norm
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF

from alloyloop.domain.numerics.pareto import on_front
from alloyloop.domain.optimizer import birdshot
from alloyloop.domain.spec.merits import reference_point

RNG = np.random.default_rng
ALLOYS = [(5, 10), (10, 60), (20, 30), (35, 5), (40, 45), (55, 20), (70, 15), (15, 80), (85, 5)]


def measure(al, co):
    return {"hardness": 3 + np.sin(al / 20) + co / 100, "density": 6 + al * co / 900 + al / 80}


def textbook_nominee(known, merits, new, length, reference):
    """scikit-learn's Gaussian processes, and two-objective EHVI strip by strip."""
    process = GaussianProcessRegressor(
        RBF(length), alpha=birdshot.NOISE, optimizer=None, normalize_y=True
    )
    means, deviations = process.fit(known, merits).predict(new, return_std=True)

    def improvement(objective, level):
        d = (means[:, objective] - level) / deviations[:, objective]
        return deviations[:, objective] * (d * norm.cdf(d) + norm.pdf(d))

    ehvi, left = 0, reference[0]
    for x, y in sorted(merits[on_front(merits)].tolist()):
        ehvi, left = ehvi + (improvement(0, left) - improvement(0, x)) * improvement(1, y), x
    return np.argmax(ehvi + improvement(0, left) * improvement(1, reference[1]))


def test_each_length_scale_falls_once_in_every_stratum():
    lengths = birdshot.latin_hypercube(60, 4, RNG(0))
    assert (np.arange(60) == np.sort((lengths - 0.05) // (0.9 / 60), axis=0).T).all()


def test_the_batched_ensemble_nominates_what_a_plain_loop_does(fitted):
    models, untried = fitted(ALLOYS, measure)
    lengths, merits = birdshot.latin_hypercube(40, 3, RNG(0)), models.data.ranking.merits
    reference = reference_point(models.spec.objectives, merits)
    known = (models.data.made.fractions, merits, untried.fractions)
    plain = [textbook_nominee(*known, length, reference) for length in lengths]
    assert [s.argmax() for s in birdshot.member_scores(models, untried, lengths)] == plain
    assert len(set(plain)) > 3


def test_too_few_nominees_are_topped_up(fitted, monkeypatch):
    monkeypatch.setattr(birdshot, "MEMBERS", 3)
    choice = birdshot.birdshot_batch(*fitted(ALLOYS, measure), 10, RNG(0))
    assert len(choice.picks.distinct()) == 10 and choice.acquisition.sum() == pytest.approx(1)
