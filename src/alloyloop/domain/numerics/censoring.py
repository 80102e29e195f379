"""Expectation propagation for Gaussian values of which only an interval is known.

A run-out, a detection limit, a rating and a phase label are all such intervals. Each is replaced by
a Gaussian site: a pseudo-observation with its own noise. See Rasmussen and Williams (2006), section
3.6. Unlike Laplace's method, this stays confident on separable labels.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr, ndtr

from alloyloop.domain.arrays import Floats
from alloyloop.domain.numerics.kernels import inverse_root

_MAX_SWEEPS = 60
"""The most sweeps of expectation propagation, if the sites do not settle earlier."""
_TOLERANCE = 3e-3
"""The sweeps end when no cavity mean moves by more than this many standard deviations."""
_DAMPING = 0.6
"""The share of each update that is taken. All sites are updated at once, which can oscillate."""
_TINY = 1e-6
"""The least precision of a site, and the least share of a cavity's variance that it leaves."""


class Sites(NamedTuple):
    """Gaussian pseudo-observations that stand for exact values and intervals.

    `whitener` has the shape (values, values), and the other arrays have the shape (values,).
    """

    values: Floats
    """The mean of each site, which for an exact value is that value."""
    variances: Floats
    """The noise variance of each site, which is 0 for an exact value."""
    whitener: Floats
    """The matrix W with Wᵀ W = K⁻¹, where the covariance K includes `variances`."""
    residuals: Floats
    """The whitened residuals, W (values - prior mean)."""
    log_evidence: float
    """The log marginal likelihood, without the factor √(2π) of each exact value."""

    def probability(self, cross: Floats, variance: Floats, mean: Floats) -> Floats:
        """The posterior probability that each new value is above 0: (new,).

        `mean` and `variance` are the prior moments of the new values, each (new,). `cross` is their
        prior covariance with the sites, (new, values).
        """
        half = cross @ self.whitener.T
        return ndtr((mean + half @ self.residuals) / np.sqrt(variance - (half**2).sum(axis=1)))


def gaussian_sites(covariance: Floats, mean: Floats, lows: Floats, highs: Floats) -> Sites:
    """Gaussian pseudo-observations for y ~ N(mean, covariance), given only lows ≤ y ≤ highs.

    They are the sites of expectation propagation. `covariance` is (values, values), and the other
    arrays are (values,). A value whose two ends are equal is exact.
    """
    rows = np.flatnonzero(lows < highs)
    values, variances = lows.copy(), np.zeros(len(mean))
    precision, shift = np.full(len(rows), _TINY), np.zeros(len(rows))
    previous_cavity, correction = np.full(len(rows), np.inf), 0.0
    for _ in range(_MAX_SWEEPS):
        values[rows], variances[rows] = mean[rows] + shift / precision, 1 / precision
        whitener = inverse_root(covariance + np.diag(variances))
        residuals = whitener @ (values - mean)
        if not len(rows):
            break
        # The cavity is the prediction from all other sites (equation 5.12).
        total = 1 / (whitener[:, rows] ** 2).sum(axis=0)
        errors = residuals @ whitener[:, rows] * total
        cavity = shift / precision - errors
        deviation = np.sqrt(np.maximum(total - variances[rows], _TINY**2))
        a, b = ((end[rows] - mean[rows] - cavity) / deviation for end in (lows, highs))
        correction = float((log_mass(a, b) + (errors**2 / total + np.log(total)) / 2).sum())
        if (np.abs(cavity - previous_cavity) < _TOLERANCE * deviation).all():
            break
        tilted_mean, tilted_variance = truncated_moments(a, b)
        new_precision = np.maximum((1 / tilted_variance - 1) / deviation**2, _TINY)
        precision += _DAMPING * (new_precision - precision)
        shift += _DAMPING * (
            new_precision * cavity + tilted_mean / (tilted_variance * deviation) - shift
        )
        previous_cavity = cavity
    evidence = np.log(whitener.diagonal()).sum() - residuals @ residuals / 2 + correction
    return Sites(values, variances, whitener, residuals, float(evidence))


def log_mass(a: Floats, b: Floats) -> Floats:
    """The log probability that a standard normal variable lies between `a` and `b`."""
    # The lower tail keeps its digits, so an interval in the upper one is mirrored.
    small, large = log_ndtr(np.where(a > 0, -b, a)), log_ndtr(np.where(a > 0, -a, b))
    with np.errstate(all="ignore"):
        return large + np.log(-np.expm1(small - large))


def truncated_moments(a: Floats, b: Floats) -> tuple[Floats, Floats]:
    """The mean and the variance of a standard normal variable z, given that a < z < b."""
    # An interval in the far tail is moved inwards, where the densities keep their digits.
    offset = np.maximum(a - 30, 0) + np.minimum(b + 30, 0)
    a, b = np.maximum(a - offset, -1e3), np.minimum(b - offset, 1e3)
    mass = log_mass(a, b)
    at_a, at_b = (np.exp(-(end**2) / 2 - mass) / np.sqrt(2 * np.pi) for end in (a, b))
    mean = at_a - at_b
    return mean + offset, np.clip(1 + a * at_a - b * at_b - mean**2, _TINY, 1)
