"""Gaussian-process classification by expectation propagation.

Rasmussen and Williams (2006), section 3.6, with all sites updated at once. Unlike Laplace's
method it stays confident on separable labels, which a sharp phase boundary gives.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.special import log_ndtr, ndtr

from alloyloop.domain.arrays import Floats

# These were chosen by judgement.
_MAX_SWEEPS = 60
_TOLERANCE = 3e-3
"""The sweeps end when no site's standardised cavity mean moves by more than this."""
_DAMPING = 0.6
"""The share of each update that is taken. Undamped parallel updates can oscillate."""


@dataclass(frozen=True)
class ProbitFit:
    weights: Floats
    whitener: Floats
    log_evidence: float

    @classmethod
    def of(cls, kernel: Floats, mean: Floats, labels: Floats) -> Self:
        """Fits P(y = 1) = Φ(f) for f ~ N(mean, kernel). The kernel is (n, n), the rest (n,)."""
        signs, count = 2 * labels - 1, len(labels)
        precision, shift = np.full(count, 1e-9), np.zeros(count)
        before = np.full(count, np.inf)
        for _ in range(_MAX_SWEEPS):
            root = np.sqrt(precision)
            factor = cholesky(np.eye(count) + root[:, None] * kernel * root, lower=True)
            whitener = solve_triangular(factor, np.diag(root), lower=True)
            half = whitener @ kernel
            weights = shift - whitener.T @ (half @ shift)
            centre, variance = kernel @ weights, np.diag(kernel) - (half**2).sum(axis=0)
            cavity_variance = 1 / (1 / variance - precision)
            cavity = cavity_variance * (centre / variance - shift)
            width = np.sqrt(1 + cavity_variance)
            z = signs * (cavity + mean) / width
            if np.abs(z - before).max() < _TOLERANCE:
                break
            ratio = np.exp(-0.5 * z**2 - log_ndtr(z)) / np.sqrt(2 * np.pi)
            tilted = cavity + signs * cavity_variance * ratio / width
            tilted_variance = cavity_variance * (
                1 - cavity_variance * ratio * (z + ratio) / width**2
            )
            wanted = np.maximum(1 / tilted_variance - 1 / cavity_variance, 1e-9)
            precision += _DAMPING * (wanted - precision)
            shift += _DAMPING * (tilted / tilted_variance - cavity / cavity_variance - shift)
            before = z
        sites = (
            np.log(cavity_variance / variance) + cavity**2 / cavity_variance - centre**2 / variance
        )
        evidence = log_ndtr(z).sum() - np.log(np.diag(factor)).sum()
        return cls(weights, whitener, float(evidence + 0.5 * (sites.sum() + shift @ centre)))

    def probability(self, cross: Floats, prior_variance: Floats, mean: Floats) -> Floats:
        """Φ(μ / √(1 + σ²)) at m new points. `cross` is their kernel to the labelled, (m, n)."""
        variance = np.maximum(prior_variance - ((cross @ self.whitener.T) ** 2).sum(axis=1), 0)
        return ndtr((mean + cross @ self.weights) / np.sqrt(1 + variance))
