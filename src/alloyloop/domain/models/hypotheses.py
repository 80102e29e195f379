"""What a property may be like: the kernels that are averaged over, and their evidence."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from alloyloop.domain.arrays import Floats
from alloyloop.domain.models.inputs import Inputs, width
from alloyloop.domain.models.settings import LogNormal, Settings
from alloyloop.domain.numerics.gp import Covariance, Kernel, Observations, Part, Term
from alloyloop.domain.numerics.kernels import exponential, matern

_SHAPES = (matern, matern, exponential)
_FEWEST_ON_A_LINE = 6
"""Fewer distinct values than this lie on some line by chance."""

Weighted = list[tuple[Covariance, float]]
"""Kernels with their probabilities."""


def likely_kernels(
    inputs: Inputs,
    data: Observations,
    correlations: Floats,
    laws: Floats,
    most: int,
    settings: Settings,
) -> Weighted:
    """At most `most` kernels, by systematic resampling from the posterior.

    `correlations` are those expected of the estimates. `laws` has the latent slope in each
    coordinate of the test conditions that was taken out of the values, and may be wrong.
    """
    if not (len(data.lows) or len(correlations)):
        # With a trend, the corners of the space would be the least known, and so the most sought.
        weights = np.sqrt(np.concatenate(_relevance(inputs, settings)))
        parts = [Part(inputs.standard, 1.0, weights, matern)]
        parts += _melt_offsets(inputs, settings.melt_noise[0])
        return [(Covariance(parts, settings.noise[0]), 1.0)]
    rng = np.random.default_rng(len(data.lows))
    priors = _drawn(inputs, correlations, rng, settings) + _sparse(inputs, data, settings)
    if len(laws):
        trend = Part(inputs.conditions, 1.0, np.hypot(1, settings.law_doubt * laws))
        priors = [(one.plus(trend), odds) for one, odds in priors]
    if data.lows.any():
        with suppress(np.linalg.LinAlgError):
            best = (smooth := _smooth(inputs, settings)).fit(data)
            occam = settings.curve_occam if inputs.curves else settings.occam
            price = smooth.neg_log_prior(best) + occam * np.log(len(data.lows))
            fitted = smooth.covariance(best)
            fitted = fitted.plus(trend) if len(laws) else fitted
            priors.append((fitted, np.exp(-price)))
    scored = [
        pair
        for one, odds in priors
        for pair in _with_drifts(one, np.log(odds), inputs, data, settings)
    ]
    logs = np.array([log for _, log in scored])
    weights = np.exp(settings.tempering * (logs - logs.max()))
    order = np.argsort(-weights, kind="stable")
    places = np.searchsorted(
        np.cumsum(weights[order]) / weights.sum(), (np.arange(most) + 0.5) / most
    )
    chosen, counts = np.unique(order[places], return_counts=True)
    return [(scored[n][0], count / most) for n, count in zip(chosen, counts.tolist(), strict=True)]


def warp_evidence(inputs: Inputs, data: Observations, linear: bool, settings: Settings) -> float:
    """The log evidence of a few typical kernels. Sparse ones count only under a `linear` warp."""
    smooth = _smooth(inputs, settings)
    kernels = [(replace(smooth.covariance(smooth.prior_mode), noise=0.05), 1.0)]
    kernels += _sparse(inputs, data, settings) if linear else []
    return max(np.log(odds) + one.sites(data).log_evidence for one, odds in kernels)


def _with_drifts(
    kernel: Covariance, log_prior: float, inputs: Inputs, data: Observations, settings: Settings
) -> Iterator[tuple[Covariance, float]]:
    """The kernel with its log posterior, and then with an offset for each source that needs one.

    An offset of variance v on the values marked by g multiplies the evidence by
    exp(v (uᵀr)² / 2s) / √s, where u = W g, r are the whitened residuals, and s = 1 + v uᵀu.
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
        if (gains + priors)[best := (gains + priors).argmax()] < -1:
            return
        column, free = int(free[best]), np.delete(free, best)
        kernel = kernel.plus(Part(slice(column, column + 1), variance, 1.0))
        log_prior += priors[best]


def _smooth(inputs: Inputs, settings: Settings) -> Kernel:
    """For fitting: composition, descriptors and estimates each give a trend and a local part."""
    count, (trend, deviation) = width(inputs.described), settings.trend
    length = (settings.local_length[0] * np.sqrt(count), settings.local_length[1])
    terms = [
        Term(inputs.plain, settings.local_variance, settings.local_length, shared=0.4),
        Term(inputs.described, settings.local_variance, length, shared=0.4),
        Term(inputs.plain, (2 * trend, deviation)),
        Term(inputs.squares, (trend, deviation)),
        Term(inputs.described, (trend / count, deviation)),
    ]
    if width(inputs.estimated):
        terms.append(Term(inputs.estimated, (trend / 10, 2 * deviation)))
    if inputs.curves:
        terms[0] = replace(terms[0], direction=_curve_direction(inputs, settings))
        length = (settings.local_length[0] * np.sqrt(width(inputs.treatments)), length[1])
        terms.append(Term(inputs.treatments, settings.shared_curve, length, shared=0.4))
    if width(inputs.melt):
        terms.append(Term(inputs.melt, settings.melt_noise, grouped=True))
    return Kernel(terms, settings.curve_noise if inputs.curves else settings.fitted_noise)


def _curve_direction(inputs: Inputs, settings: Settings) -> tuple[Floats, Floats]:
    """The prior of the direction among the `plain` inputs. An amount's weight moves the peak."""
    weight, of_amounts, of_treatments = settings.curve_direction
    amounts, treatments = width(inputs.amounts), np.zeros(width(inputs.treatments))
    treatments[inputs.progress] = weight / np.sqrt(width(inputs.progress) or 1)
    deviations = np.repeat([of_amounts, of_treatments], [amounts, len(treatments)])
    return np.append(np.zeros(amounts), treatments), deviations


def _melt_offsets(inputs: Inputs, variance: float) -> list[Part]:
    return [Part(inputs.melt, variance, 1.0, grouped=True)] if width(inputs.melt) else []


def _relevance(inputs: Inputs, settings: Settings) -> list[Floats]:
    """How much each of the standard inputs is expected to matter, by group."""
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


def _drawn(inputs: Inputs, correlations: Floats, rng: Generator, settings: Settings) -> Weighted:
    """Draws of which inputs matter, over what length, how linearly and with how much noise.

    Given estimates, every other kernel starts from them, and the rest never see them.
    """

    def drawn(prior: LogNormal) -> float:
        return float(rng.lognormal(np.log(prior[0]), prior[1]))

    found, groups = [], _relevance(inputs, settings)
    for number in range(settings.draws):
        aided = len(correlations) and number % 2
        relevance = [*groups[:3], groups[3] if aided else 0 * groups[3]]
        weights = _drawn_weights(relevance, inputs.presence, drawn(settings.unevenness), rng)
        odds, share, slopes, prior = drawn(settings.trend_odds), 1.0, None, 1.0
        parts = []
        if aided:
            best, slopes = max(correlations.max(), 1e-3), np.zeros(inputs.standard.stop)
            mix = rng.exponential(size=len(correlations)) * (correlations**2 + 1e-9)
            slopes[inputs.estimated] = drawn((best, settings.estimate_slope[0])) * mix / mix.sum()
            share, prior = min(drawn((1 - best**2, 0.8)), 1), 2 * settings.trust
            parts.append(Part(inputs.estimated, settings.estimate_slope[1], 1.0))
        elif len(correlations):
            prior = 2 * (1 - settings.trust)
        local, scale = share * drawn(settings.variance) / (1 + odds), np.sqrt(weights)
        parts += [
            Part(
                inputs.standard,
                local,
                scale / drawn(settings.length),
                _SHAPES[number % len(_SHAPES)],
            ),
            Part(inputs.standard, local * odds, scale),
        ]
        noise = share * min(drawn(settings.noise), 1)
        if width(inputs.melt):
            parts += _melt_offsets(inputs, min(drawn(settings.melt_noise), 1))
        found.append((Covariance(parts, noise, slopes), prior / settings.draws))
    return found


def _sparse(inputs: Inputs, data: Observations, settings: Settings) -> Weighted:
    """A rule of mixtures, and a line in each descriptor or estimate. Draws seldom reach them."""
    if len(np.unique(data.lows[data.lows == data.highs])) < _FEWEST_ON_A_LINE:
        return []
    if inputs.curves and len(np.unique(data.inputs[:, inputs.melt])) < _FEWEST_ON_A_LINE:
        return []
    weights, left = np.concatenate(_relevance(inputs, settings)), settings.beside_a_line
    rest = Part(inputs.standard, left, np.sqrt(weights / weights.sum()) / 2, matern)
    columns = np.r_[inputs.described, inputs.estimated].tolist()
    lines = [(slice(n, n + 1), settings.line_odds / len(columns)) for n in columns]
    lines.append((inputs.plain, settings.mixtures_odds))
    others = [rest, *_melt_offsets(inputs, left / 20)]
    return [
        (Covariance([Part(line, 1.0, 1.0), *others], left / 20), odds)
        for line, odds in lines
        if odds
    ]


def _drawn_weights(groups: list[Floats], presence: Floats, uneven: float, rng: Generator) -> Floats:
    """They add up to 1. Groups rise and fall together, and so do the rare elements."""
    elements = groups[0] * np.maximum(presence, 1e-9) ** rng.uniform(-1, 1)
    groups = [elements / (elements.sum() or 1), *groups[1:]]
    weights = np.concatenate([group * rng.lognormal() for group in groups])
    weights *= rng.lognormal(0, uneven, len(weights))
    return weights / weights.sum()
