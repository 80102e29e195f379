"""What a property may be like, before any value is known: the kernels that are averaged over.

Priors are log-normal, as (median, deviation of the log), for standardised values. Those of the
drawn kernels were chosen on the tuning pools of benchmarks/measured_cases.py, where regret hardly
moves with any one of them. The others were chosen by judgement.
"""

import numpy as np
from numpy.random import Generator

from alloyloop.domain.arrays import Floats
from alloyloop.domain.models.inputs import Inputs, width
from alloyloop.domain.numerics.gp import Covariance, Kernel, Part, Term
from alloyloop.domain.numerics.kernels import exponential, matern

_SMOOTH_NOISE = (0.005, 2.0)
_LOCAL_VARIANCE, _LOCAL_LENGTH = (0.4, 1.0), (1.3, 0.7)
_SHARED_LENGTH_DEVIATION = 0.4
_COMPOSITION_TREND, _DESCRIPTOR_TREND = (0.2, 1.5), (0.1, 1.5)
_CURVATURE = (0.1, 1.5)
"""Most additions and treatments have an optimum. Without it, picks go from corner to corner."""
_ESTIMATE_TREND = (0.01, 3.0)
_ESTIMATE_VARIANCE, _ESTIMATE_LENGTH = (0.001, 2.0), (2.0, 0.5)

DRAWS = 96
_VARIANCE, _LENGTH, _NOISE = (1.0, 0.5), (1.0, 0.6), (0.03, 1.3)
_TREND_ODDS = (0.4, 1.5)
"""The linear part's variance over the local part's."""
_UNEVENNESS = (1.0, 0.4)
"""The deviation of the log of an input's weight."""
_SHAPES = (matern, matern, exponential)
_TREATMENT_WEIGHT, _DESCRIPTOR_WEIGHT, _ESTIMATE_WEIGHT = 0.3, 0.3, 0.05
"""Beside 1 for all the elements. That of the treatments grows with the root of their number."""
_TRUST = 0.7
"""The prior probability that the estimates hold for this lab."""
_SLOPE_DEVIATION, _REST_DEVIATION, _SLOPE_VARIANCE = 0.4, 0.8, 0.05
_SPARSE, _BESIDE_A_LINE = 0.1, 0.003
"""The prior odds that a line nearly settles the property, and the variance that it leaves."""
_FEWEST_ON_A_LINE = 6
"""Fewer distinct values than this lie on some line by chance."""

Weighted = list[tuple[Covariance, float]]
"""Kernels with their prior probabilities."""


def smooth_kernel(inputs: Inputs) -> Kernel:
    """For fitting: composition, descriptors and estimates each give a trend and a local part."""
    count = width(inputs.described)
    length = (_LOCAL_LENGTH[0] * np.sqrt(count), _LOCAL_LENGTH[1])
    terms = [
        Term(inputs.roots, _LOCAL_VARIANCE, _LOCAL_LENGTH, _SHARED_LENGTH_DEVIATION),
        Term(inputs.described, _LOCAL_VARIANCE, length, _SHARED_LENGTH_DEVIATION),
        Term(inputs.plain, _COMPOSITION_TREND),
        Term(inputs.squares, _CURVATURE),
        Term(inputs.described, (_DESCRIPTOR_TREND[0] / count, _DESCRIPTOR_TREND[1])),
    ]
    if width(inputs.estimated):
        terms += [
            Term(inputs.estimated, _ESTIMATE_TREND),
            Term(inputs.estimated, _ESTIMATE_VARIANCE, _ESTIMATE_LENGTH),
        ]
    return Kernel(terms, _SMOOTH_NOISE)


def _relevance(inputs: Inputs) -> list[Floats]:
    """How much each of the standard inputs is expected to matter, by group."""
    treatments, described = width(inputs.treatments), width(inputs.described)
    return [
        inputs.element_weights / (inputs.element_weights.sum() or 1),
        np.full(treatments, _TREATMENT_WEIGHT / np.sqrt(treatments or 1)),
        np.full(described, _DESCRIPTOR_WEIGHT / described),
        np.full(width(inputs.estimated), _ESTIMATE_WEIGHT),
    ]


def drawn_kernels(inputs: Inputs, correlations: Floats, rng: Generator) -> Weighted:
    """Draws of which inputs matter, over what length, how linearly and with how much noise.

    Given estimates, with these correlations, every other kernel starts from them.
    """

    def drawn(prior: tuple[float, float]) -> float:
        return float(rng.lognormal(np.log(prior[0]), prior[1]))

    found, groups = [], _relevance(inputs)
    for number in range(DRAWS):
        weights = _drawn_weights(groups, inputs.presence, drawn(_UNEVENNESS), rng)
        odds, share, slopes, prior = drawn(_TREND_ODDS), 1.0, None, 1.0
        parts = []
        if len(correlations) and number % 2:
            best, slopes = max(correlations.max(), 1e-3), np.zeros(inputs.standard.stop)
            mix = rng.exponential(size=len(correlations)) * (correlations**2 + 1e-9)
            slopes[inputs.estimated] = drawn((best, _SLOPE_DEVIATION)) * mix / mix.sum()
            share, prior = min(drawn((1 - best**2, _REST_DEVIATION)), 1), 2 * _TRUST
            parts.append(Part(inputs.estimated, _SLOPE_VARIANCE, 1.0))
        elif len(correlations):
            prior = 2 * (1 - _TRUST)
        local, scale = share * drawn(_VARIANCE) / (1 + odds), np.sqrt(weights)
        parts += [
            Part(inputs.standard, local, scale / drawn(_LENGTH), _SHAPES[number % len(_SHAPES)]),
            Part(inputs.standard, local * odds, scale),
        ]
        found.append((Covariance(parts, share * min(drawn(_NOISE), 1), slopes), prior / DRAWS))
    return found


def sparse_kernels(inputs: Inputs, values: Floats) -> Weighted:
    """The end of the same prior that random draws seldom reach: a rule of mixtures, or a line in
    one descriptor or estimate."""
    if len(np.unique(values)) < _FEWEST_ON_A_LINE:
        return []
    weights = np.concatenate(_relevance(inputs))
    rest = Part(inputs.standard, _BESIDE_A_LINE, np.sqrt(weights / weights.sum()) / 2, matern)
    columns = np.r_[inputs.descriptors, inputs.estimated].tolist()
    lines = [(slice(n, n + 1), _SPARSE / len(columns)) for n in columns] + [(inputs.plain, _SPARSE)]
    return [
        (Covariance([Part(line, 1.0, 1.0), rest], _BESIDE_A_LINE / 20), prior)
        for line, prior in lines
    ]


def _drawn_weights(groups: list[Floats], presence: Floats, uneven: float, rng: Generator) -> Floats:
    """They add up to 1. Groups rise and fall together, and so do the rare elements."""
    elements = groups[0] * np.maximum(presence, 1e-9) ** rng.uniform(-1, 1)
    groups = [elements / (elements.sum() or 1), *groups[1:]]
    weights = np.concatenate([group * rng.lognormal() for group in groups])
    weights *= rng.lognormal(0, uneven, len(weights))
    return weights / weights.sum()
