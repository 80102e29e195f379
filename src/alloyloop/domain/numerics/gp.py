"""Gaussian-process regression with a sum of kernels, fitted by its marginal likelihood."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import minimize

from alloyloop.domain.arrays import Floats
from alloyloop.domain.numerics.kernels import matern, squared_distances

NOISE_FLOOR = 1e-6
_MEAN_VARIANCE = 1.0


@dataclass(frozen=True)
class Term:
    """One kernel of the sum, with log-normal priors given as (median, deviation of the log)."""

    columns: slice
    variance: tuple[float, float]
    length: tuple[float, float] | None = None
    """A Matérn kernel has a length scale for each column; without any, the kernel is linear."""
    shared: float = 0.0
    """The deviation of a log factor that all the length scales share."""

    @property
    def size(self) -> int:
        return 1 + (self.columns.stop - self.columns.start if self.length else 0)


@dataclass(frozen=True)
class Observations:
    inputs: Floats
    values: Floats
    """Standardised."""
    noise_shares: Floats
    """How much of the fitted noise variance each value carries: less for a mean of replicates."""
    known_noise: Floats
    """Variance that adds to the fitted noise."""


class Kernel:
    """Hyperparameters are logs: each term's variance and length scales, and last the noise."""

    def __init__(self, terms: Sequence[Term], noise: tuple[float, float]) -> None:
        self.terms = terms
        self._starts = np.cumsum([0, *(term.size for term in terms)])
        priors = [p for t in terms for p in [t.variance, *[t.length] * (t.size - 1)] if p]
        medians, deviations = np.array([*priors, noise]).T
        covariance = np.diag(deviations**2)
        for term, start in zip(terms, self._starts, strict=False):
            lengths = slice(start + 1, start + term.size)
            covariance[lengths, lengths] += term.shared**2
        self.typical, self._root = np.log(medians), np.linalg.cholesky(covariance)

    def between(self, logs: Floats, a: Floats, b: Floats) -> Floats:
        total = np.full((len(a), len(b)), _MEAN_VARIANCE)
        for term, variance, scale in self._parts(logs):
            left, right = a[:, term.columns] * scale, b[:, term.columns] * scale
            if term.length:
                total += variance * matern(squared_distances(left, right))
            else:
                total += left @ (variance * right.T)
        return total

    def variances(self, logs: Floats, a: Floats) -> Floats:
        total = np.full(len(a), _MEAN_VARIANCE)
        for term, variance, _ in self._parts(logs):
            total += variance * (1 if term.length else (a[:, term.columns] ** 2).sum(axis=1))
        return total

    def fit(self, data: Observations, start: Floats | None = None) -> Floats:
        """The most probable hyperparameters."""

        def objective(white: Floats) -> tuple[float, Floats]:
            loss, gradient = self.loss(self.typical + self._root @ white, data)
            return float(loss + white @ white / 2), self._root.T @ gradient + white

        origin = np.linalg.solve(
            self._root, (self.typical if start is None else start) - self.typical
        )
        bounds, options = [(-5, 5)] * len(origin), {"maxfun": 40, "ftol": 3e-4, "gtol": 0.03}
        best = minimize(objective, origin, jac=True, bounds=bounds, options=options)
        if not np.isfinite(best.fun):
            raise np.linalg.LinAlgError("the marginal likelihood is not finite")
        return self.typical + self._root @ best.x

    def loss(self, logs: Floats, data: Observations) -> tuple[float, Floats]:
        """Minus the log marginal likelihood, up to a constant, and its gradient."""
        noise = np.exp(logs[-1]) * data.noise_shares
        total = np.diag(noise + data.known_noise + NOISE_FLOOR) + _MEAN_VARIANCE
        pieces = []
        for term, variance, scale in self._parts(logs):
            x = data.inputs[:, term.columns] * scale
            if term.length:
                squares = squared_distances(x, x)
                r = np.sqrt(5 * squares)
                decay = variance * np.exp(-r)
                slope = (1 + r) * decay
                pieces.append((x, slope + 5 / 3 * squares * decay, slope))
            else:
                pieces.append((x, variance * x @ x.T, None))
            total += pieces[-1][1]
        whitener = inverse_root(total)
        white = whitener @ data.values
        weights = whitener.T @ white
        pull = whitener.T @ whitener - np.outer(weights, weights)
        gradient = []
        for x, matrix, slope in pieces:
            gradient.append([np.vdot(pull, matrix) / 2])
            if slope is not None:
                weighted = pull * slope
                gradient.append(
                    5 / 3 * (weighted.sum(axis=1) @ x**2 - (weighted @ x * x).sum(axis=0))
                )
        gradient.append([np.diag(pull) @ noise / 2])
        return white @ white / 2 - np.log(np.diag(whitener)).sum(), np.concatenate(gradient)

    def _parts(self, logs: Floats) -> list[tuple[Term, float, Floats | float]]:
        values = np.exp(logs)
        return [
            (term, values[start], 1 / values[start + 1 : start + term.size] if term.length else 1.0)
            for term, start in zip(self.terms, self._starts, strict=False)
        ]


def inverse_root(matrix: Floats) -> Floats:
    """The inverse of the lower Cholesky factor."""
    factor, failed = lapack.dpotrf(matrix, lower=True)
    if failed:
        raise np.linalg.LinAlgError("a covariance matrix is not positive definite")
    return lapack.dtrtri(factor, lower=True)[0]


class GaussianProcess:
    def __init__(self, kernel: Kernel, logs: Floats, data: Observations) -> None:
        self._kernel, self._logs, self._inputs = kernel, logs, data.inputs
        self.noise = float(np.exp(logs[-1])) + NOISE_FLOOR
        noise = (self.noise - NOISE_FLOOR) * data.noise_shares + data.known_noise + NOISE_FLOOR
        covariance = kernel.between(logs, data.inputs, data.inputs) + np.diag(noise)
        self._whitener = inverse_root(covariance) if len(noise) else covariance
        self._white = self._whitener @ data.values

    def marginals(self, inputs: Floats) -> tuple[Floats, Floats]:
        """Mean and variance of the function, without noise."""
        mean, variance = np.empty(len(inputs)), self._kernel.variances(self._logs, inputs)
        step = max(256, 40_000 // max(len(self._white), 1))
        for start in range(0, len(inputs), step):
            rows = slice(start, start + step)
            half = self._half(inputs[rows])
            mean[rows] = half @ self._white
            variance[rows] -= (half**2).sum(axis=1)
        return mean, np.maximum(variance, 1e-12)

    def joint(self, inputs: Floats) -> tuple[Floats, Floats]:
        half = self._half(inputs)
        return half @ self._white, self._kernel.between(self._logs, inputs, inputs) - half @ half.T

    def _half(self, inputs: Floats) -> Floats:
        return self._kernel.between(self._logs, inputs, self._inputs) @ self._whitener.T
