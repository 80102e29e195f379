"""Gaussian-process regression with a sum of kernels, fitted by its marginal likelihood.

Equations are those of Rasmussen and Williams (2006), chapters 2 and 5.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import minimize

from alloyloop.domain.arrays import Floats
from alloyloop.domain.numerics.kernels import matern, matern_with_slope, squared_distances

# These were chosen by judgement.
NOISE_FLOOR = 1e-6
"""The jitter on the diagonal, which keeps the Cholesky factorisation stable."""
_MEAN_VARIANCE = 1.0
"""The prior variance of the constant mean, for standardised values."""
_PRIOR_BOUND = 5
"""Hyperparameters stay within this many standard deviations of their prior."""
_STOPPING = {"maxfun": 40, "ftol": 3e-4, "gtol": 0.03}
"""L-BFGS-B stops early, since every batch refits every model."""
_BLOCK_CELLS, _MIN_BLOCK_ROWS = 40_000, 256
"""Predictions are made in blocks of about this many kernel entries, which fit the cache."""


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
    """(samples, inputs); the other arrays are (samples,)."""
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
        self.prior_mode, self._root = np.log(medians), np.linalg.cholesky(covariance)

    def between(self, logs: Floats, a: Floats, b: Floats) -> Floats:
        """The prior covariance K(a, b): (n, inputs), (m, inputs) -> (n, m)."""
        total = np.full((len(a), len(b)), _MEAN_VARIANCE)
        for term, variance, scale in self._parts(logs):
            left, right = a[:, term.columns] * scale, b[:, term.columns] * scale
            if term.length:
                total += variance * matern(squared_distances(left, right))
            else:
                total += left @ (variance * right.T)
        return total

    def variances(self, logs: Floats, a: Floats) -> Floats:
        """The diagonal of K(a, a): (n, inputs) -> (n,)."""
        total = np.full(len(a), _MEAN_VARIANCE)
        for term, variance, _ in self._parts(logs):
            total += variance * (1 if term.length else (a[:, term.columns] ** 2).sum(axis=1))
        return total

    def fit(self, data: Observations, start: Floats | None = None) -> Floats:
        """The maximum a posteriori hyperparameters, by L-BFGS-B in whitened coordinates."""

        def objective(white: Floats) -> tuple[float, Floats]:
            loss, gradient = self.loss(self.prior_mode + self._root @ white, data)
            return float(loss + white @ white / 2), self._root.T @ gradient + white

        origin = np.linalg.solve(
            self._root, (self.prior_mode if start is None else start) - self.prior_mode
        )
        bounds = [(-_PRIOR_BOUND, _PRIOR_BOUND)] * len(origin)
        best = minimize(objective, origin, jac=True, bounds=bounds, options=dict(_STOPPING))
        if not np.isfinite(best.fun):
            raise np.linalg.LinAlgError("the marginal likelihood is not finite")
        return self.prior_mode + self._root @ best.x

    def loss(self, logs: Floats, data: Observations) -> tuple[float, Floats]:
        """Minus the log marginal likelihood, up to a constant, and its gradient in `logs`.

        L = yᵀ K⁻¹ y / 2 + ln |K| / 2, and ∂L/∂θ = tr((K⁻¹ - α αᵀ) ∂K/∂θ) / 2 with α = K⁻¹ y.
        """
        noise = np.exp(logs[-1]) * data.noise_shares
        total = np.diag(noise + data.known_noise + NOISE_FLOOR) + _MEAN_VARIANCE
        pieces: list[tuple[Floats, Floats, Floats | None]] = []
        for term, variance, scale in self._parts(logs):
            x = data.inputs[:, term.columns] * scale
            if term.length:
                pieces.append((x, *matern_with_slope(squared_distances(x, x), variance)))
            else:
                pieces.append((x, variance * x @ x.T, None))
            total += pieces[-1][1]
        whitener = inverse_root(total)
        white = whitener @ data.values
        weights = whitener.T @ white
        sensitivity = whitener.T @ whitener - np.outer(weights, weights)
        gradient = []
        for x, matrix, slope in pieces:
            gradient.append([np.vdot(sensitivity, matrix) / 2])
            if slope is not None:
                weighted = sensitivity * slope
                gradient.append(
                    5 / 3 * (weighted.sum(axis=1) @ x**2 - (weighted @ x * x).sum(axis=0))
                )
        gradient.append([np.diag(sensitivity) @ noise / 2])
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
    """The posterior: mean K* K⁻¹ y and covariance K** - K* K⁻¹ K*ᵀ, with the noise in K."""

    def __init__(self, kernel: Kernel, logs: Floats, data: Observations) -> None:
        self._kernel, self._logs, self._inputs = kernel, logs, data.inputs
        self.noise = float(np.exp(logs[-1])) + NOISE_FLOOR
        noise = (self.noise - NOISE_FLOOR) * data.noise_shares + data.known_noise + NOISE_FLOOR
        covariance = kernel.between(logs, data.inputs, data.inputs) + np.diag(noise)
        self._whitener = inverse_root(covariance) if len(noise) else covariance
        self._white = self._whitener @ data.values

    def marginals(self, inputs: Floats) -> tuple[Floats, Floats]:
        """Mean and variance of the latent function: (n, inputs) -> (n,), (n,)."""
        mean, variance = np.empty(len(inputs)), self._kernel.variances(self._logs, inputs)
        step = max(_MIN_BLOCK_ROWS, _BLOCK_CELLS // max(len(self._white), 1))
        for start in range(0, len(inputs), step):
            rows = slice(start, start + step)
            cross = self._whitened_cross(inputs[rows])
            mean[rows] = cross @ self._white
            variance[rows] -= (cross**2).sum(axis=1)
        return mean, np.maximum(variance, 1e-12)

    def joint(self, inputs: Floats) -> tuple[Floats, Floats]:
        """Mean and covariance of the latent function: (n, inputs) -> (n,), (n, n)."""
        cross = self._whitened_cross(inputs)
        return cross @ self._white, self._kernel.between(
            self._logs, inputs, inputs
        ) - cross @ cross.T

    def _whitened_cross(self, inputs: Floats) -> Floats:
        return self._kernel.between(self._logs, inputs, self._inputs) @ self._whitener.T
