import numpy as np
import pytest
from scipy.optimize import approx_fprime
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

from alloyloop.domain.numerics.gp import (
    NOISE_FLOOR,
    Covariance,
    GaussianProcess,
    Kernel,
    KernelPart,
    KernelTerm,
    Observations,
)
from alloyloop.domain.numerics.kernels import exponential
from alloyloop.domain.numerics.mixture import Mixture
from alloyloop.domain.numerics.trees import RandomisedTrees

RNG = np.random.default_rng(0)
X = RNG.normal(size=(25, 3))
Y = np.sin(X[:, 0]) + X[:, 1] / 2
DATA = Observations(X, Y, Y, np.ones(25), RNG.random(25) / 50)
KERNEL = Kernel(
    [KernelTerm(slice(0, 3), (1, 1), (1, 1), 0.5), KernelTerm(slice(0, 3), (1, 1))], (0.01, 1)
)
LOGS = np.log([0.7, 1.2, 2.0, 3.0, 0.3, 0.02])


def test_the_posterior_and_evidence_equal_scikit_learns():
    kernel = 0.7 * kernels.Matern([1.2, 2, 3], nu=2.5) + 0.3 * kernels.DotProduct(1e-9) + 1.0
    noise = 0.02 + DATA.known_noise + NOISE_FLOOR
    other = GaussianProcessRegressor(kernel, alpha=noise, optimizer=None).fit(X, Y)
    new = np.random.default_rng(1).normal(size=(9, 3))
    mean, covariance = other.predict(new, return_cov=True)
    ours = GaussianProcess(KERNEL.covariance(LOGS), DATA)
    assert np.array(ours.marginals(new)) == pytest.approx(np.array([mean, np.diag(covariance)]))
    assert ours.joint(new).covariance() == pytest.approx(covariance)
    assert ours.means(new) == pytest.approx(mean)
    assert KERNEL.covariance(LOGS).sites(DATA).log_evidence == pytest.approx(
        -KERNEL.loss(LOGS, DATA)[0]
    )
    evidence = -KERNEL.loss(LOGS, DATA)[0] - 12.5 * np.log(2 * np.pi)
    assert evidence == pytest.approx(other.log_marginal_likelihood_value_)


def test_the_gradient_equals_finite_differences():
    numeric = approx_fprime(LOGS, lambda logs: KERNEL.loss(logs, DATA)[0], 1e-6)
    assert KERNEL.loss(LOGS, DATA)[1] == pytest.approx(numeric, abs=1e-3)


def test_fitting_finds_the_input_that_matters():
    lengths = KERNEL.fit(DATA)[1:4]
    assert lengths.argmin() == 0


ROUGH = Covariance([KernelPart(slice(0, 3), 0.8, 0.5, exponential)], 0.1, np.array([0, 2.0, 0]))
NEW = np.random.default_rng(2).normal(size=(4, 3))


def test_a_rough_kernel_with_a_prior_slope_equals_scikit_learns():
    noise = 0.1 + DATA.known_noise + NOISE_FLOOR
    other = GaussianProcessRegressor(
        0.8 * kernels.Matern(2, nu=0.5) + 1.0, alpha=noise, optimizer=None
    )
    expected = other.fit(X, Y - 2 * X[:, 1]).predict(NEW) + 2 * NEW[:, 1]
    assert GaussianProcess(ROUGH, DATA).means(NEW) == pytest.approx(expected, abs=1e-6)


def test_left_out_errors_equal_refitting_without_each_value():
    errors = []
    for row, rest in enumerate(~np.eye(25, dtype=bool)):
        data = Observations(X[rest], Y[rest], Y[rest], np.ones(24), DATA.known_noise[rest])
        errors.append(Y[row] - GaussianProcess(ROUGH, data).means(X[[row]])[0])
    assert Y - GaussianProcess(ROUGH, DATA).left_out()[0] == pytest.approx(errors, abs=1e-6)


def test_a_mixture_has_the_moments_of_draws_from_its_members():
    members = [GaussianProcess(prior, DATA) for prior in (ROUGH, KERNEL.covariance(LOGS))]
    members.append(RandomisedTrees(X, slice(0, 3), Y, np.ones(25)))
    rng, counts, draws = np.random.default_rng(3), np.array([100_000, 40_000, 60_000]), []
    for member, count in zip(members, counts, strict=True):
        joint = member.joint(NEW)
        draws.append(rng.multivariate_normal(joint.mean, joint.covariance(), count))
    draws, mixture = np.vstack(draws), Mixture(members, counts)
    expected = np.array([draws.mean(axis=0), draws.var(axis=0)])
    assert np.array(mixture.marginals(NEW)) == pytest.approx(expected, rel=0.02, abs=0.005)
    covariance = mixture.joint(NEW).covariance()
    assert covariance == pytest.approx(np.cov(draws.T), rel=0.02, abs=0.005)
