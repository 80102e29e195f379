from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.stats import multivariate_normal

from alloyloop.domain.numerics.gp import (
    Covariance,
    GaussianProcess,
    Kernel,
    KernelPart,
    KernelTerm,
    Observations,
)
from alloyloop.domain.numerics.groups import design_effect, spread_over_groups
from alloyloop.domain.numerics.kernels import matern
from alloyloop.domain.numerics.line import SlopeEstimate, fitted_line

RNG = np.random.default_rng(0)
GROUPS = np.repeat([1, 2, 3, 4], 6)
X, Y = np.column_stack([RNG.normal(size=(24, 2)), GROUPS]), RNG.normal(size=24)
DATA = Observations(X, Y, Y, np.ones(24), np.zeros(24))


def test_a_grouped_part_is_the_same_as_one_column_for_each_group():
    def one_hot(table):
        return np.column_stack([table[:, :2], table[:, 2:] == np.arange(1, 7)])

    smooth = KernelPart(slice(0, 2), 1.0, 0.7, matern)
    ours = Covariance([smooth, KernelPart(slice(2, 3), 0.4, 1.0, grouped=True)], 0.1)
    plain = Covariance([smooth, KernelPart(slice(2, 8), 0.4, 1.0)], 0.1)
    new = np.column_stack([X[:7, 1::-1], [0, 0, 1, 4, 5, 5, 6]])
    found = GaussianProcess(ours, DATA).joint(new)
    expected = GaussianProcess(plain, replace(DATA, inputs=one_hot(X))).joint(one_hot(new))
    assert found.mean == pytest.approx(expected.mean)
    assert found.variance == pytest.approx(expected.variance)
    assert found.covariance() == pytest.approx(expected.covariance())


def test_the_evidence_of_a_direction_and_of_groups_agrees_with_scipy():
    direction = np.array([1.0, -0.5]), np.ones(2)
    terms = [
        KernelTerm(slice(0, 2), (1, 1), (1, 1), 0.4, direction),
        KernelTerm(slice(2, 3), (0.3, 1), grouped=True),
    ]
    kernel = Kernel(terms, (0.2, 1))

    def loss(logs):
        prior = kernel.covariance(logs)
        total = prior.between(X, X) + (prior.noise + 1e-6) * np.eye(24)
        return -multivariate_normal(cov=total).logpdf(Y) - 12 * np.log(2 * np.pi)

    value, gradient = kernel.loss(kernel.prior_mode, DATA)
    assert value == pytest.approx(loss(kernel.prior_mode))
    assert gradient == pytest.approx(approx_fprime(kernel.prior_mode, loss), abs=1e-4)


def test_the_design_effect_is_how_much_more_a_slope_varies():
    rng, groups = np.random.default_rng(1), np.repeat(np.arange(30), 8)
    x, errors = rng.normal(size=(2, 600, 30))[..., groups] + rng.normal(size=(2, 600, 240))
    slopes = (x * errors).sum(axis=1) / (x**2).sum(axis=1)
    effects = [design_effect(*pair, groups) for pair in zip(x[:50], errors, strict=False)]
    assert np.mean(effects) == pytest.approx(240 * slopes.var(), rel=0.15)


def test_three_melts_do_not_prove_a_link_however_many_coupons_they_have():
    groups, rng, prior = (
        np.repeat([0, 1, 2], 12),
        np.random.default_rng(2),
        SlopeEstimate(0, 1, 0.6, 0.25),
    )
    x, y = np.array([[0, 1, 2], [0, 1.4, 1.8]])[:, groups] + rng.normal(0, 0.05, (2, 36))
    assert fitted_line(x, y, prior, groups).probability < 0.9 < fitted_line(x, y, prior).probability


def test_a_large_group_does_not_crowd_out_small_ones():
    groups = np.random.default_rng(3).permutation(np.r_[np.zeros(3000, int), 1:21])
    kept = spread_over_groups(groups, 150)
    assert len({*kept}) == 150 and {*groups[kept]} == {*range(21)}
