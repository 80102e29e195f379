"""The slope between two quantities, robust to outliers, and whether there is one at all."""

from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from alloyloop.domain.arrays import Floats, Ints
from alloyloop.domain.numerics.groups import design_effect

_DEGREES_OF_FREEDOM = 4
"""The degrees of freedom of the Student distribution of the residuals."""
_SLOPES, _SCATTERS = np.linspace(-3.5, 3.5, 141), np.linspace(-3, 2, 21)
"""The grid of slopes and of log scatters, in standard deviations of their priors."""
_SCATTER_DEVIATION = 1.1
"""The prior standard deviation of the logarithm of the scatter."""
_MAX_PAIRS = 200


class SlopeEstimate(NamedTuple):
    """The prior or the posterior of the slope between two quantities."""

    slope: float
    """The mean of the slope, given that there is one."""
    deviation: float
    """The standard deviation of the slope, given that there is one."""
    scatter: float
    """The scale of the residuals."""
    probability: float
    """The probability that there is a slope."""


def fitted_line(
    x: Floats, y: Floats, prior: SlopeEstimate, groups: Ints | None = None
) -> SlopeEstimate:
    """The posterior of the slope of `y` in `x`, computed on a grid with a free intercept.

    The arrays are (pairs,). Pairs that are alike within their `groups` count as fewer pairs.
    """
    if len(x) < 2:
        return prior
    rows = np.linspace(0, len(x) - 1, min(len(x), _MAX_PAIRS)).astype(int)
    slopes = np.append(prior.slope + prior.deviation * _SLOPES, 0)
    scatters = prior.scatter * np.exp(_SCATTER_DEVIATION * _SCATTERS)
    residuals = y[rows] - np.outer(slopes, x[rows])
    residuals -= np.median(residuals, axis=1, keepdims=True)
    squares = (residuals[:, None] / scatters[:, None]) ** 2
    logs = -(_DEGREES_OF_FREEDOM + 1) / 2 * np.log1p(squares / _DEGREES_OF_FREEDOM).sum(axis=2)
    # Integrating over the intercept gives back one power of the scatter.
    logs -= (len(rows) - 1) * np.log(scatters) + _SCATTERS**2 / 2
    if groups is not None:
        # The errors are those without a slope, so that a few groups cannot prove one.
        effect = design_effect(x[rows], y[rows], groups[rows])
        logs = (logs + _SCATTERS**2 / 2) / effect - _SCATTERS**2 / 2
    sloped = logs[:-1] + (-(_SLOPES**2) / 2 - logsumexp(-(_SLOPES**2) / 2))[:, None]
    evidence = [logsumexp(sloped), logsumexp(logs[-1])]
    weights = softmax(sloped)
    slope = weights.sum(axis=1) @ slopes[:-1]
    return SlopeEstimate(
        float(slope),
        float(np.sqrt(weights.sum(axis=1) @ (slopes[:-1] - slope) ** 2)),
        float(np.exp(weights.sum(axis=0) @ np.log(scatters))),
        float(softmax(evidence + np.log([prior.probability, 1 - prior.probability]))[0]),
    )
