"""Gaussian-process regression with a sum of kernels, fitted by its marginal likelihood.

Equations are those of Rasmussen and Williams (2006), chapters 2 and 5.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import blas
from scipy.optimize import minimize

from alloyloop.domain.arrays import Floats
from alloyloop.domain.numerics.censoring import Sites, gaussian_sites
from alloyloop.domain.numerics.kernels import (
    inverse_root,
    matern,
    matern_with_slope,
    squared_distances,
)
from alloyloop.domain.numerics.mixture import Joint

# These were chosen by judgement.
NOISE_FLOOR = 1e-6
"""The jitter on the diagonal, which keeps the Cholesky factorisation stable."""
_MEAN_VARIANCE = 1.0
"""The prior variance of the constant mean, for standardised values."""
_PRIOR_BOUND = 5
"""Hyperparameters stay within this many standard deviations of their prior's mode."""
_STOPPING = {"maxfun": 40, "ftol": 3e-4, "gtol": 0.03}
"""The options that stop L-BFGS-B early, since every batch refits every model."""
_BLOCK_CELLS = 40_000
"""Predictions are made in blocks of about this many kernel entries, which fit the cache."""
_MIN_BLOCK_ROWS = 96


@dataclass(frozen=True)
class KernelTerm:
    """One kernel of a sum, with the priors of the hyperparameters that are to be fitted.

    A log-normal prior is given as (median, standard deviation of the logarithm).
    """

    columns: slice
    """The columns of the inputs that the kernel sees."""
    variance: tuple[float, float]
    """The log-normal prior of the kernel's variance."""
    length: tuple[float, float] | None = None
    """The log-normal prior of each column's Matérn length scale, or None for a linear kernel."""
    shared: float = 0.0
    """The standard deviation of a log factor that all the length scales share."""
    direction: tuple[Floats, Floats] | None = None
    """The normal prior of the fitted direction: a mean and a deviation for each column."""
    grouped: bool = False
    """Whether the kernel's one column holds group numbers, and each group has an offset."""

    @property
    def lengths(self) -> int:
        """The number of length scales: one for each column, or 0 for a linear kernel."""
        return self.columns.stop - self.columns.start if self.length else 0

    @property
    def size(self) -> int:
        """The number of hyperparameters: the variance, length scales and direction."""
        return 1 + self.lengths * (2 if self.direction else 1)


@dataclass(frozen=True)
class Observations:
    """The training data of a Gaussian process. Each value is exact or an interval."""

    inputs: Floats
    """The inputs of each sample: (samples, inputs). The other arrays are (samples,)."""
    lows: Floats
    """The lower end of each standardised value."""
    highs: Floats
    """The upper end of each standardised value. It equals the lower end if the value is exact."""
    noise_shares: Floats
    """How much of the fitted noise variance each value carries: less for a mean of replicates."""
    known_noise: Floats
    """The variance of each value that is known in advance, and adds to the fitted noise."""


class KernelPart(NamedTuple):
    """One kernel of a sum, with every hyperparameter set."""

    columns: slice
    """The columns of the inputs that the kernel sees."""
    variance: float
    scale: Floats | float
    """The factor on those columns, which is the inverse of the length scales."""
    shape: Callable[[Floats], Floats] | None = None
    """The correlation as a function of squared distance, or None for a linear kernel."""
    direction: Floats | None = None
    """Weights whose sum of the inputs is one more coordinate, so that a ridge can be oblique."""
    grouped: bool = False
    """Whether the one column holds group numbers, and each group has an offset. 0 is no group."""

    def coordinates(self, a: Floats) -> Floats:
        """The scaled inputs on which the kernel acts: (n, inputs) -> (n, coordinates)."""
        x = a[:, self.columns]
        if self.direction is None:
            return x * self.scale
        return np.column_stack([x * self.scale, x @ self.direction])

    def between(self, a: Floats, b: Floats) -> Floats:
        """This kernel's covariance between two sets: (n, inputs), (m, inputs) -> (n, m)."""
        left, right = self.coordinates(a), self.coordinates(b)
        if self.grouped:
            return np.where((left == right.T) & (left > 0), self.variance, 0)
        if self.shape:
            return self.variance * self.shape(squared_distances(left, right))
        return left @ (self.variance * right.T)

    def variances(self, a: Floats) -> Floats | float:
        """This kernel's variance at each row of `a`: (n,), or one number if it is constant."""
        if self.grouped:
            return np.where(a[:, self.columns.start] > 0, self.variance, 0)
        return self.variance * (1 if self.shape else (self.coordinates(a) ** 2).sum(axis=1))


@dataclass(frozen=True)
class Covariance:
    """A Gaussian-process prior with every hyperparameter set."""

    parts: Sequence[KernelPart]
    noise: float
    """The fitted noise variance of one measurement."""
    slopes: Floats | None = None
    """The slope of the prior mean in each of the first inputs, or None for a mean of 0."""

    @property
    def group_variance(self) -> float:
        """The variance of the random effect that all observations of one group share."""
        return float(sum(part.variance for part in self.parts if part.grouped))

    def plus(self, *parts: KernelPart) -> Self:
        """A copy of the prior with these kernels added to its sum."""
        return replace(self, parts=[*self.parts, *parts])

    def mean(self, a: Floats) -> Floats:
        """The prior mean at each row: (n, inputs) -> (n,)."""
        return np.zeros(len(a)) if self.slopes is None else a[:, : len(self.slopes)] @ self.slopes

    def between(self, a: Floats, b: Floats) -> Floats:
        """The prior covariance K(a, b): (n, inputs), (m, inputs) -> (n, m)."""
        total = np.full((len(a), len(b)), _MEAN_VARIANCE)
        for part in self.parts:
            total += part.between(a, b)
        return total

    def variances(self, a: Floats) -> Floats:
        """The prior variance at each row, without noise: (n, inputs) -> (n,)."""
        total = np.full(len(a), _MEAN_VARIANCE)
        for part in self.parts:
            total += part.variances(a)
        return total

    def sites(self, data: Observations) -> Sites:
        """The data as Gaussian pseudo-observations under this prior, with their log evidence.

        An exact value stays as it is, and an interval is approximated by expectation propagation.
        """
        total = self.between(data.inputs, data.inputs)
        total.flat[:: len(total) + 1] += (
            self.noise * data.noise_shares + data.known_noise + NOISE_FLOOR
        )
        return gaussian_sites(total, self.mean(data.inputs), data.lows, data.highs)


class Kernel:
    """A sum of kernels whose hyperparameters are to be fitted, with their joint prior.

    The vector of hyperparameters, `logs`, holds for each term its log variance, its log length
    scales and its direction, which is not a logarithm. The log noise variance comes last.
    """

    def __init__(self, terms: Sequence[KernelTerm], noise: tuple[float, float]) -> None:
        self.terms = terms
        self._starts = np.cumsum([0, *(term.size for term in terms)])
        priors = []
        for term in terms:
            priors += [prior for prior in [term.variance, *[term.length] * term.lengths] if prior]
            if term.direction:
                priors += zip(np.exp(term.direction[0]), term.direction[1], strict=True)
        medians, deviations = np.array([*priors, noise]).T
        covariance = np.diag(deviations**2)
        for term, start in zip(terms, self._starts, strict=False):
            lengths = slice(start + 1, start + 1 + term.lengths)
            covariance[lengths, lengths] += term.shared**2
        self.prior_mode, self._root = np.log(medians), np.linalg.cholesky(covariance)

    def covariance(self, logs: Floats) -> Covariance:
        """The Gaussian-process prior that has these hyperparameters."""
        values = np.exp(logs)
        parts = [
            KernelPart(
                term.columns,
                values[start],
                1 / values[start + 1 : start + 1 + term.lengths] if term.length else 1.0,
                matern if term.length else None,
                logs[start + 1 + term.lengths : start + term.size] if term.direction else None,
                term.grouped,
            )
            for term, start in zip(self.terms, self._starts, strict=False)
        ]
        return Covariance(parts, values[-1])

    def neg_log_prior(self, logs: Floats) -> float:
        """The negative log prior density of these hyperparameters, up to a constant."""
        return float((np.linalg.solve(self._root, logs - self.prior_mode) ** 2).sum() / 2)

    def fit(self, data: Observations) -> Floats:
        """The maximum a posteriori hyperparameters, by L-BFGS-B in whitened coordinates.

        During the fit, each interval keeps the Gaussian site that it has at the mode of the prior.
        """
        sites = self.covariance(self.prior_mode).sites(data)
        noise = data.known_noise + sites.variances
        data = replace(data, lows=sites.values, highs=sites.values, known_noise=noise)

        def objective(white: Floats) -> tuple[float, Floats]:
            loss, gradient = self.loss(self.prior_mode + self._root @ white, data)
            return float(loss + white @ white / 2), self._root.T @ gradient + white

        origin = np.zeros(len(self.prior_mode))
        bounds = [(-_PRIOR_BOUND, _PRIOR_BOUND)] * len(origin)
        best = minimize(objective, origin, jac=True, bounds=bounds, options=dict(_STOPPING))
        if not np.isfinite(best.fun):
            raise np.linalg.LinAlgError("the marginal likelihood is not finite")
        return self.prior_mode + self._root @ best.x

    def loss(self, logs: Floats, data: Observations) -> tuple[float, Floats]:
        """Minus the log marginal likelihood of exact values, and its gradient in `logs`.

        L = yᵀ K⁻¹ y / 2 + ln |K| / 2, and ∂L/∂θ = tr((K⁻¹ - α αᵀ) ∂K/∂θ) / 2 with α = K⁻¹ y.
        """
        noise = np.exp(logs[-1]) * data.noise_shares
        total = np.diag(noise + data.known_noise + NOISE_FLOOR) + _MEAN_VARIANCE
        pieces: list[tuple[Floats, Floats, Floats | None]] = []
        for part in (parts := self.covariance(logs).parts):
            x = part.coordinates(data.inputs)
            if part.grouped:
                pieces.append((x, part.between(data.inputs, data.inputs), None))
            elif part.shape:
                pieces.append((x, *matern_with_slope(squared_distances(x, x), part.variance)))
            else:
                pieces.append((x, part.variance * x @ x.T, None))
            total += pieces[-1][1]
        whitener = inverse_root(total)
        white = whitener @ data.lows
        weights = whitener.T @ white
        sensitivity = whitener.T @ whitener - np.outer(weights, weights)
        gradient = []
        for part, (x, matrix, slope) in zip(parts, pieces, strict=True):
            gradient.append([np.vdot(sensitivity, matrix) / 2])
            if slope is None:
                continue
            weighted = sensitivity * slope
            sums, products = weighted.sum(axis=1), weighted @ x
            of_lengths = 5 / 3 * (sums @ x**2 - (products * x).sum(axis=0))
            if part.direction is None:
                gradient.append(of_lengths)
            else:
                of_direction = products[:, -1] - sums * x[:, -1]
                gradient += [of_lengths[:-1], 5 / 3 * of_direction @ data.inputs[:, part.columns]]
        gradient.append([np.diag(sensitivity) @ noise / 2])
        return white @ white / 2 - np.log(np.diag(whitener)).sum(), np.concatenate(gradient)


class GaussianProcess:
    """The posterior of a Gaussian process, given its prior and the observations.

    The mean is K* K⁻¹ y and the covariance is K** - K* K⁻¹ K*ᵀ, with the noise included in K.
    """

    def __init__(self, prior: Covariance, data: Observations) -> None:
        self._prior, self._inputs = prior, data.inputs
        self.noise = float(prior.noise) + NOISE_FLOOR
        self.group_variance = prior.group_variance
        self._sites = prior.sites(data)
        self._whitener, self._white = self._sites.whitener, self._sites.residuals

    def means(self, inputs: Floats) -> Floats:
        """The posterior mean of the latent function: (n, inputs) -> (n,)."""
        mean, weights = self._prior.mean(inputs), self._white @ self._whitener
        for rows in self._blocks(len(inputs)):
            mean[rows] += self._prior.between(inputs[rows], self._inputs) @ weights
        return mean

    def marginals(self, inputs: Floats) -> tuple[Floats, Floats]:
        """The posterior mean and variance of the latent function: (n, inputs) -> (n,), (n,)."""
        mean, variance = self._prior.mean(inputs), self._prior.variances(inputs)
        for rows in self._blocks(len(inputs)):
            cross = self._whitened_cross(inputs[rows])
            mean[rows] += cross @ self._white
            variance[rows] -= np.einsum("ij,ij->i", cross, cross)
        return mean, np.maximum(variance, 1e-12)

    def joint(self, inputs: Floats) -> Joint:
        """The joint posterior of the latent function at the rows of `inputs`, (n, inputs)."""
        cross = self._whitened_cross(inputs)

        return Joint(
            self._prior.mean(inputs) + cross @ self._white,
            self._prior.variances(inputs) - np.einsum("ij,ij->i", cross, cross),
            lambda rows: self._prior.between(inputs[rows], inputs) - cross[rows] @ cross.T,
        )

    def left_out(self) -> tuple[Floats, Floats]:
        """The leave-one-out mean and variance of each observation (equation 5.12)."""
        variances = 1 / (self._whitener**2).sum(axis=0)
        means = self._sites.values - self._white @ self._whitener * variances
        return means, np.maximum(variances - self._sites.variances, NOISE_FLOOR)

    def _blocks(self, count: int) -> list[slice]:
        """Slices that divide `count` rows into blocks that fit the processor's cache."""
        step = max(_MIN_BLOCK_ROWS, _BLOCK_CELLS // max(len(self._white), 1))
        return [slice(start, start + step) for start in range(0, count, step)]

    def _whitened_cross(self, inputs: Floats) -> Floats:
        """The whitened covariance with the observations, K* Wᵀ: (n, inputs) -> (n, samples)."""
        cross = self._prior.between(inputs, self._inputs)
        # The whitener is triangular, which halves the work.
        return (
            blas.dtrmm(1, self._whitener, cross.T, lower=1, overwrite_b=1).T
            if cross.size
            else cross
        )
