"""The kernels that the model of a property averages over, and their evidence.

There are three kinds. Kernels drawn from a wide prior suit few or noisy results. One fitted kernel
suits smooth properties. Sparse kernels suit a property that follows a rule of mixtures, or a line
in one descriptor or estimate.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from alloyloop.domain.arrays import Floats
from alloyloop.domain.models.inputs import ModelInputs, width
from alloyloop.domain.models.settings import LogNormal, Settings
from alloyloop.domain.numerics.gp import Covariance, Kernel, KernelPart, KernelTerm, Observations
from alloyloop.domain.numerics.kernels import exponential, matern

_SHAPES = (matern, matern, exponential)
_FEWEST_ON_A_LINE = 6
"""The fewest distinct values for which sparse kernels are tried. Fewer fit some line by chance."""

WeightedKernels = list[tuple[Covariance, float]]
"""Kernels, each with its weight."""


def likely_kernels(
    inputs: ModelInputs,
    data: Observations,
    correlations: Floats,
    laws: Floats,
    most: int,
    settings: Settings,
) -> WeightedKernels:
    """At most `most` kernels with their weights, by systematic resampling from the posterior.

    `correlations` has each prior estimate's expected correlation with the property. `laws` has the
    latent slope in each coordinate of the test conditions that was taken out of the values, and
    that may be wrong.
    """
    if not (len(data.lows) or len(correlations)):
        # With a trend, the corners of the space would be the least known, and so the most sought.
        weights = np.sqrt(np.concatenate(_relevance(inputs, settings)))
        parts = [KernelPart(inputs.standard, 1.0, weights, matern)]
        parts += _melt_offsets(inputs, settings.melt_noise[0])
        return [(Covariance(parts, settings.noise[0]), 1.0)]
    rng = np.random.default_rng(len(data.lows))
    priors = _drawn_kernels(inputs, correlations, rng, settings) + _sparse_kernels(
        inputs, data, settings
    )
    if len(laws):
        trend = KernelPart(inputs.conditions, 1.0, np.hypot(1, settings.law_uncertainty * laws))
        priors = [(kernel.plus(trend), odds) for kernel, odds in priors]
    if data.lows.any():
        with suppress(np.linalg.LinAlgError):
            best = (smooth := _smooth_kernel(inputs, settings)).fit(data)
            occam = settings.curve_occam if inputs.curves else settings.occam
            penalty = smooth.neg_log_prior(best) + occam * np.log(len(data.lows))
            fitted = smooth.covariance(best)
            fitted = fitted.plus(trend) if len(laws) else fitted
            priors.append((fitted, np.exp(-penalty)))
    scored = [
        pair
        for kernel, odds in priors
        for pair in _with_drifts(kernel, np.log(odds), inputs, data, settings)
    ]
    logs = np.array([log for _, log in scored])
    weights = np.exp(settings.tempering * (logs - logs.max()))
    order = np.argsort(-weights, kind="stable")
    picks = np.searchsorted(
        np.cumsum(weights[order]) / weights.sum(), (np.arange(most) + 0.5) / most
    )
    chosen, counts = np.unique(order[picks], return_counts=True)
    return [(scored[n][0], count / most) for n, count in zip(chosen, counts.tolist(), strict=True)]


def warp_evidence(
    inputs: ModelInputs, data: Observations, linear: bool, settings: Settings
) -> float:
    """A score for comparing warps: the best log evidence plus log prior odds of a few kernels.

    The nearly linear kernels of `_sparse_kernels` are among them only if the warp is `linear`.
    """
    smooth = _smooth_kernel(inputs, settings)
    kernels = [(replace(smooth.covariance(smooth.prior_mode), noise=0.05), 1.0)]
    if linear:
        kernels += _sparse_kernels(inputs, data, settings)
    return max(np.log(odds) + kernel.sites(data).log_evidence for kernel, odds in kernels)


def _with_drifts(
    kernel: Covariance,
    log_prior: float,
    inputs: ModelInputs,
    data: Observations,
    settings: Settings,
) -> Iterator[tuple[Covariance, float]]:
    """Pairs (kernel, log posterior): `kernel` itself, then with one more drift term each time.

    A drift term is a constant offset for the values of one batch or file, or for one outlier. The
    likeliest is added next, until its log odds fall below -1. An offset of variance v on the values
    marked by g multiplies the evidence by exp(v (uᵀr)² / 2s) / √s. Here u = W g for the kernel's
    whitener W, r are the whitened residuals, and s = 1 + v uᵀu.
    """
    odds, variance = settings.drift[0], settings.drift[1] ** 2
    free = np.arange(inputs.sources.start, inputs.sources.stop)
    while True:
        sites = kernel.sites(data)
        yield kernel, log_prior + sites.log_evidence
        if not (len(free) and odds):
            return
        marks = sites.whitener @ data.inputs[:, free]
        spread = 1 + variance * (marks**2).sum(axis=0)
        gains = (variance * (sites.residuals @ marks) ** 2 / spread - np.log(spread)) / 2
        # An outlier is the only source with one value, and is as likely as not to be an error.
        priors = np.where(data.inputs[:, free].sum(axis=0) == 1, 0, np.log(odds))
        log_odds = gains + priors
        best = log_odds.argmax()
        if log_odds[best] < -1:
            return
        column, free = int(free[best]), np.delete(free, best)
        kernel = kernel.plus(KernelPart(slice(column, column + 1), variance, 1.0))
        log_prior += priors[best]


def _smooth_kernel(inputs: ModelInputs, settings: Settings) -> Kernel:
    """A sum of Matérn and linear kernels with priors on its hyperparameters, ready to be fitted.

    It has both kinds of term in the composition and in the descriptors, curvature, and a line in
    the estimates. If a melt has had several treatments, it gains a curve that all alloys share, and
    one more coordinate: a fitted sum of all inputs, along which time can trade against temperature.
    """
    count, (trend, deviation) = width(inputs.described), settings.trend
    length = (settings.local_length[0] * np.sqrt(count), settings.local_length[1])
    terms = [
        KernelTerm(inputs.plain, settings.local_variance, settings.local_length, shared=0.4),
        KernelTerm(inputs.described, settings.local_variance, length, shared=0.4),
        KernelTerm(inputs.plain, (2 * trend, deviation)),
        KernelTerm(inputs.squares, (trend, deviation)),
        KernelTerm(inputs.described, (trend / count, deviation)),
    ]
    if width(inputs.estimated):
        terms.append(KernelTerm(inputs.estimated, (trend / 10, 2 * deviation)))
    if inputs.curves:
        terms[0] = replace(terms[0], direction=_curve_direction(inputs, settings))
        length = (settings.local_length[0] * np.sqrt(width(inputs.treatments)), length[1])
        terms.append(KernelTerm(inputs.treatments, settings.shared_curve, length, shared=0.4))
    if width(inputs.melt):
        terms.append(KernelTerm(inputs.melt, settings.melt_noise, grouped=True))
    return Kernel(terms, settings.curve_noise if inputs.curves else settings.fitted_noise)


def _curve_direction(inputs: ModelInputs, settings: Settings) -> tuple[Floats, Floats]:
    """The prior of the weighted sum of inputs along which an ageing or tempering curve runs.

    It is the mean and the standard deviation of the weight of each column in `inputs.plain`. The
    weight of an amount lets a curve's peak move with the composition.
    """
    weight, of_amounts, of_treatments = settings.curve_direction
    amounts, treatments = width(inputs.amounts), np.zeros(width(inputs.treatments))
    treatments[inputs.progress] = weight / np.sqrt(width(inputs.progress) or 1)
    deviations = np.repeat([of_amounts, of_treatments], [amounts, len(treatments)])
    return np.append(np.zeros(amounts), treatments), deviations


def _melt_offsets(inputs: ModelInputs, variance: float) -> list[KernelPart]:
    """A list of the kernel part for the melts' random effects; empty if none has two samples."""
    return [KernelPart(inputs.melt, variance, 1.0, grouped=True)] if width(inputs.melt) else []


def _relevance(inputs: ModelInputs, settings: Settings) -> list[Floats]:
    """The prior weight of each input in a kernel's squared distance, as four arrays.

    They are for the amounts, the treatments, the descriptors and the estimates.
    """
    treatments, described = width(inputs.treatments), width(inputs.described)
    of_treatments = np.full(treatments, settings.setting_weight / np.sqrt(treatments or 1))
    if inputs.curves:
        of_treatments[inputs.progress] = settings.curve_weight / (width(inputs.progress) or 1)
    return [
        inputs.element_weights / (inputs.element_weights.sum() or 1),
        of_treatments,
        np.full(described, settings.setting_weight / described),
        np.full(width(inputs.estimated), settings.estimate_weight),
    ]


def _drawn_kernels(
    inputs: ModelInputs, correlations: Floats, rng: Generator, settings: Settings
) -> WeightedKernels:
    """Kernels drawn from the prior, each with its prior probability.

    Each draw sets which inputs matter, the length scale, the roughness, the linear share and the
    noise. If there are prior estimates, every second kernel has them in its mean, and the rest
    ignore them.
    """

    def draw(prior: LogNormal) -> float:
        return float(rng.lognormal(np.log(prior[0]), prior[1]))

    kernels, groups = [], _relevance(inputs, settings)
    for number in range(settings.draws):
        uses_estimates = len(correlations) and number % 2
        relevance = [*groups[:3], groups[3] if uses_estimates else 0 * groups[3]]
        weights = _drawn_weights(relevance, inputs.presence, draw(settings.unevenness), rng)
        odds, share, slopes, prior = draw(settings.trend_odds), 1.0, None, 1.0
        parts = []
        if uses_estimates:
            best, slopes = max(correlations.max(), 1e-3), np.zeros(inputs.standard.stop)
            mix = rng.exponential(size=len(correlations)) * (correlations**2 + 1e-9)
            slopes[inputs.estimated] = draw((best, settings.estimate_slope[0])) * mix / mix.sum()
            share, prior = min(draw((1 - best**2, 0.8)), 1), 2 * settings.trust
            parts.append(KernelPart(inputs.estimated, settings.estimate_slope[1], 1.0))
        elif len(correlations):
            prior = 2 * (1 - settings.trust)
        local, scale = share * draw(settings.variance) / (1 + odds), np.sqrt(weights)
        parts += [
            KernelPart(
                inputs.standard,
                local,
                scale / draw(settings.length),
                _SHAPES[number % len(_SHAPES)],
            ),
            KernelPart(inputs.standard, local * odds, scale),
        ]
        noise = share * min(draw(settings.noise), 1)
        if width(inputs.melt):
            parts += _melt_offsets(inputs, min(draw(settings.melt_noise), 1))
        kernels.append((Covariance(parts, noise, slopes), prior / settings.draws))
    return kernels


def _sparse_kernels(inputs: ModelInputs, data: Observations, settings: Settings) -> WeightedKernels:
    """Nearly linear kernels with their prior odds; none below `_FEWEST_ON_A_LINE` distinct values.

    One is a rule of mixtures, and the others are a line in one descriptor or estimate. Draws from
    the prior seldom come near them.
    """
    if len(np.unique(data.lows[data.lows == data.highs])) < _FEWEST_ON_A_LINE:
        return []
    if inputs.curves and len(np.unique(data.inputs[:, inputs.melt])) < _FEWEST_ON_A_LINE:
        return []
    weights, left = np.concatenate(_relevance(inputs, settings)), settings.beside_a_line
    rest = KernelPart(inputs.standard, left, np.sqrt(weights / weights.sum()) / 2, matern)
    columns = np.r_[inputs.described, inputs.estimated].tolist()
    lines = [(slice(n, n + 1), settings.line_odds / len(columns)) for n in columns]
    lines.append((inputs.plain, settings.mixtures_odds))
    others = [rest, *_melt_offsets(inputs, left / 20)]
    return [
        (Covariance([KernelPart(line, 1.0, 1.0), *others], left / 20), odds)
        for line, odds in lines
        if odds
    ]


def _drawn_weights(groups: list[Floats], presence: Floats, uneven: float, rng: Generator) -> Floats:
    """Random weights, adding up to 1, for the inputs whose prior weights are in `groups`.

    The weights within a group rise and fall together, and so do those of the elements that are rare
    by `presence`. `uneven` is the standard deviation of the logarithm of each input's own factor.
    """
    elements = groups[0] * np.maximum(presence, 1e-9) ** rng.uniform(-1, 1)
    groups = [elements / (elements.sum() or 1), *groups[1:]]
    weights = np.concatenate([group * rng.lognormal() for group in groups])
    weights *= rng.lognormal(0, uneven, len(weights))
    return weights / weights.sum()
