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


@dataclass(frozen=True)
class ProbitFit:
    weights: Floats
    whitener: Floats
    log_evidence: float

    @classmethod
    def of(cls, kernel: Floats, mean: Floats, labels: Floats) -> Self:
        signs, count = 2 * labels - 1, len(labels)
        precision, shift = np.full(count, 1e-9), np.zeros(count)
        before = np.full(count, np.inf)
        for _ in range(60):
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
            if np.abs(z - before).max() < 3e-3:
                break
            ratio = np.exp(-0.5 * z**2 - log_ndtr(z)) / np.sqrt(2 * np.pi)
            tilted = cavity + signs * cavity_variance * ratio / width
            tilted_variance = cavity_variance * (
                1 - cavity_variance * ratio * (z + ratio) / width**2
            )
            wanted = np.maximum(1 / tilted_variance - 1 / cavity_variance, 1e-9)
            precision += 0.6 * (wanted - precision)
            shift += 0.6 * (tilted / tilted_variance - cavity / cavity_variance - shift)
            before = z
        sites = (
            np.log(cavity_variance / variance) + cavity**2 / cavity_variance - centre**2 / variance
        )
        evidence = log_ndtr(z).sum() - np.log(np.diag(factor)).sum()
        return cls(weights, whitener, float(evidence + 0.5 * (sites.sum() + shift @ centre)))

    def probability(self, cross: Floats, prior_variance: Floats, mean: Floats) -> Floats:
        """`cross` is the kernel between new alloys and the labelled ones."""
        variance = np.maximum(prior_variance - ((cross @ self.whitener.T) ** 2).sum(axis=1), 0)
        return ndtr((mean + cross @ self.weights) / np.sqrt(1 + variance))
