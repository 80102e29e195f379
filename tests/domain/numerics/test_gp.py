import numpy as np
import pytest
from scipy.optimize import approx_fprime
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

from alloyloop.domain.numerics.gp import NOISE_FLOOR, GaussianProcess, Kernel, Observations, Term

RNG = np.random.default_rng(0)
X = RNG.normal(size=(25, 3))
DATA = Observations(X, np.sin(X[:, 0]) + X[:, 1] / 2, np.ones(25), RNG.random(25) / 50)
KERNEL = Kernel([Term(slice(0, 3), (1, 1), (1, 1), 0.5), Term(slice(0, 3), (1, 1))], (0.01, 1))
LOGS = np.log([0.7, 1.2, 2.0, 3.0, 0.3, 0.02])


def test_the_posterior_and_evidence_equal_scikit_learns():
    kernel = 0.7 * kernels.Matern([1.2, 2, 3], nu=2.5) + 0.3 * kernels.DotProduct(1e-9) + 1.0
    noise = 0.02 + DATA.known_noise + NOISE_FLOOR
    other = GaussianProcessRegressor(kernel, alpha=noise, optimizer=None).fit(X, DATA.values)
    new = np.random.default_rng(1).normal(size=(9, 3))
    mean, covariance = other.predict(new, return_cov=True)
    ours = GaussianProcess(KERNEL, LOGS, DATA)
    assert np.array(ours.marginals(new)) == pytest.approx(np.array([mean, np.diag(covariance)]))
    assert ours.joint(new)[1] == pytest.approx(covariance)
    evidence = -KERNEL.loss(LOGS, DATA)[0] - 12.5 * np.log(2 * np.pi)
    assert evidence == pytest.approx(other.log_marginal_likelihood_value_)


def test_the_gradient_equals_finite_differences():
    numeric = approx_fprime(LOGS, lambda logs: KERNEL.loss(logs, DATA)[0], 1e-6)
    assert KERNEL.loss(LOGS, DATA)[1] == pytest.approx(numeric, abs=1e-3)


def test_fitting_finds_the_input_that_matters():
    lengths = KERNEL.fit(DATA)[1:4]
    assert lengths.argmin() == 0
