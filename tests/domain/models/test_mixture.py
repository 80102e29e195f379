import numpy as np
import pytest
from scipy.special import expit, logsumexp
from scipy.stats import multivariate_normal

from alloyloop.domain.models.phase import mixture
from alloyloop.domain.numerics.laplace import logistic_fits

ANCHORS = np.array([np.ones(15), -np.ones(15)])


def planted(count=600):
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(count, 15))
    first = inputs[:, [2, 7]].sum(axis=1) > 0
    signal = np.where(first, inputs[:, [2, 7]] @ [2, -1.5], inputs[:, [2, 7]] @ [-1.5, 1])
    return inputs, signal, 1.0 * (rng.random(count) < expit(signal))


def test_a_planted_subset_and_its_weights_are_found():
    inputs, _, labels = planted()
    fits = mixture.fit_subsets(inputs, labels, ANCHORS)
    assert len(fits) == 4943 and fits[0].subset == (2, 7)
    assert fits[0].mean[:4] == pytest.approx([2, -1.5, -1.5, 1], abs=0.45)
    assert np.flatnonzero(mixture.inclusion(fits, 15) > 0.5).tolist() == [2, 7]
    simple = mixture.fit_subsets(inputs, labels, ANCHORS, "simple", most=2)
    assert simple[0].neg_log_evidence > fits[0].neg_log_evidence + 20


@pytest.mark.parametrize("kind", ["mixed", "hierarchical"])
def test_laplace_evidence_equals_importance_sampling(kind):
    inputs, _, labels = planted(200)
    fit = mixture.fit_subsets(inputs, labels, ANCHORS, kind, most=2)[0]
    design = mixture.designs(inputs, ANCHORS, np.array([fit.subset]))[0]
    guide = multivariate_normal(fit.mean, 1.3 * fit.covariance, seed=0)
    draws = guide.rvs(20_000)
    likelihood = (draws @ design) @ labels - np.logaddexp(0, draws @ design).sum(axis=1)
    prior = multivariate_normal(cov=mixture.prior_covariance(kind, 2, len(fit.subset)))
    evidence = logsumexp(likelihood + prior.logpdf(draws) - guide.logpdf(draws)) - np.log(20_000)
    assert fit.neg_log_evidence == pytest.approx(-evidence, abs=0.1)


def test_regression_evidence_is_the_gaussian_density():
    inputs, signal, _ = planted(120)
    values = signal / signal.std() + np.random.default_rng(1).normal(0, 0.3, 120)
    fit = mixture.fit_subsets(inputs, values, ANCHORS, most=2, regression=True)[0]
    design = mixture.designs(inputs, ANCHORS, np.array([fit.subset]))[0]
    density = multivariate_normal(cov=design.T @ design + fit.noise * np.eye(120)).logpdf(values)
    assert fit.subset == (2, 7) and fit.neg_log_evidence == pytest.approx(-density)
    assert fit.noise == pytest.approx(0.09, rel=0.3)


@pytest.mark.parametrize("offset", [0.0, -6.0])
def test_one_class_separable_labels_and_an_empty_group_stay_finite(offset):
    inputs = np.abs(planted(30)[0])
    for labels in (np.ones(30), 1.0 * (inputs[:, 0] > 0.7)):
        fits = mixture.fit_subsets(inputs, labels, ANCHORS, most=2, offset=offset, scale=3)
        assert all(
            0 < fit.neg_log_evidence < 200 and np.isfinite(fit.covariance).all() for fit in fits
        )


def test_the_mode_is_found_under_a_confident_and_wrong_offset():
    rng = np.random.default_rng(0)
    design, labels = (
        rng.normal(size=(300, 4, 30)) * rng.choice([1, 6], (300, 1, 30)),
        1.0 * (rng.random(30) < 0.5),
    )
    offset = 6 * rng.choice([-1, 1], 30)
    modes = logistic_fits(design, labels, 9 * np.eye(4), offset)[1]
    residuals = labels - expit(np.einsum("mp,mpn->mn", modes, design) + offset)
    assert np.einsum("mpn,mn->mp", design, residuals) == pytest.approx(modes / 9, abs=0.01)
