"""The slope between two quantities, robust to wild values, and whether there is one at all."""

from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from alloyloop.domain.arrays import Floats, Ints
from alloyloop.domain.numerics.groups import design_effect

_FREEDOM = 4
"""Of the residuals' Student distribution."""
_SLOPES, _SCATTERS = np.linspace(-3.5, 3.5, 141), np.linspace(-3, 2, 21)
"""The grid, in prior deviations."""
_SCATTER_DEVIATION = 1.1
"""Of the logarithm."""
_MAX_PAIRS = 200


class Line(NamedTuple):
    slope: float
    deviation: float
    """Of the slope."""
    scatter: float
    """The scale of the residuals."""
    probability: float
    """That there is a slope."""


def fitted_line(x: Floats, y: Floats, prior: Line, groups: Ints | None = None) -> Line:
    """The posterior on a grid, given that there is a slope. The intercept is left free.

    Pairs count as fewer as far as they are alike within their `groups`.
    """
    if len(x) < 2:
        return prior
    rows = np.linspace(0, len(x) - 1, min(len(x), _MAX_PAIRS)).astype(int)
    slopes = np.append(prior.slope + prior.deviation * _SLOPES, 0)
    scatters = prior.scatter * np.exp(_SCATTER_DEVIATION * _SCATTERS)
    residuals = y[rows] - np.outer(slopes, x[rows])
    residuals -= np.median(residuals, axis=1, keepdims=True)
    squares = (residuals[:, None] / scatters[:, None]) ** 2
    logs = -(_FREEDOM + 1) / 2 * np.log1p(squares / _FREEDOM).sum(axis=2)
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
    return Line(
        float(slope),
        float(np.sqrt(weights.sum(axis=1) @ (slopes[:-1] - slope) ** 2)),
        float(np.exp(weights.sum(axis=0) @ np.log(scatters))),
        float(softmax(evidence + np.log([prior.probability, 1 - prior.probability]))[0]),
    )
