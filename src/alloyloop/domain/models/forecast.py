"""The predictive distribution of one property of many candidates, in the property's own unit."""

from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np
from scipy.special import log_ndtr, ndtr

from alloyloop.domain.arrays import Floats, Ints
from alloyloop.domain.numerics.censoring import log_mass, truncated_moments
from alloyloop.domain.spec.properties import Goal, Objective

INTERVAL = 1.6448536269514722
"""Half the width of a 90% interval, in standard deviations."""
RELIABLE = 2.0
"""The number of standard deviations, on one side, within which nearly all heats lie."""
CERTAIN = 1e-6
"""A deviation that stands for zero, since EHVI divides by it."""
IMPOSSIBLE = -1e6
"""A number that stands for the logarithm of zero, so that sums stay finite."""
_MOST_OF_A_RANGE = 0.4
"""The greatest share of a limit's range that is kept free at each end for the scatter of heats."""


@dataclass(frozen=True)
class Warp:
    """The map from a Gaussian latent value z to a property's own unit.

    value = origin + scale (exp(skew z) - 1) / skew. A skew of 0 gives the line origin + scale z.
    """

    origin: float = 0.0
    scale: float = 1.0
    skew: float = 0.0

    def value(self, z: Floats) -> Floats:
        """The values, in the property's unit, of these latent values."""
        return self.origin + self.scale * (np.expm1(self.skew * z) / self.skew if self.skew else z)

    def latent(self, values: Floats) -> Floats:
        """The latent values of these values in the property's unit."""
        u = (values - self.origin) / self.scale
        return np.log(np.maximum(1 + self.skew * u, 1e-300)) / self.skew if self.skew else u

    def slope(self, z: Floats) -> Floats:
        """The derivative of the value with respect to the latent value, at z."""
        return self.scale * np.exp(self.skew * z)


class Merit(Protocol):
    """The distribution of an objective of many candidates, turned so that larger is better."""

    def median(self) -> Floats:
        """The median merit of each candidate: (candidates,)."""

    def excess(self, levels: Floats) -> Floats:
        """The expected improvement E[(merit - level)⁺]: (levels,) -> (candidates, levels)."""

    def log_above(self, levels: Floats) -> Floats:
        """ln P(merit > level): (levels,) -> (candidates, levels)."""


@dataclass(frozen=True)
class Forecast:
    """The predictive distribution of one property: value = warp(z), with z ~ N(mean, deviation²).

    All arrays are (candidates,).
    """

    mean: Floats
    deviation: Floats
    warp: Warp = Warp()
    scatter: Floats | None = None
    """The latent deviation of the heats of each candidate, if alloys are judged by their heats."""

    def take(self, rows: Ints | slice | list[int]) -> Self:
        """The forecast for only the candidates at these indices."""
        scatter = None if self.scatter is None else self.scatter[rows]
        return type(self)(self.mean[rows], self.deviation[rows], self.warp, scatter)

    def join(self, other: "Forecast") -> Self:
        """The forecast for these candidates and then the other's, which must have the same warp."""
        mean = np.append(self.mean, other.mean)
        deviation = np.append(self.deviation, other.deviation)
        if self.scatter is None or other.scatter is None:
            return type(self)(mean, deviation, self.warp)
        return type(self)(mean, deviation, self.warp, np.append(self.scatter, other.scatter))

    def given(self, values: Floats) -> Self:
        """A copy in which each candidate is certain to have its entry of `values`, unless NaN.

        The copy has no `scatter`.
        """
        unknown = np.isnan(values)
        mean = np.where(unknown, self.mean, self.warp.latent(values))
        return type(self)(mean, np.where(unknown, self.deviation, CERTAIN), self.warp)

    def negated(self) -> Self:
        """The forecast of minus the property."""
        warp = Warp(-self.warp.origin, self.warp.scale, -self.warp.skew)
        return type(self)(-self.mean, self.deviation, warp, self.scatter)

    def median(self) -> Floats:
        """Each candidate's median, in the property's unit."""
        return self.warp.value(self.mean)

    def variance(self) -> Floats:
        """Each candidate's variance in the property's unit squared, to first order."""
        return (self.deviation * self.warp.slope(self.mean)) ** 2

    def quantile(self, z: float) -> Floats:
        """Each candidate's quantile at the standard normal score z, in the property's unit."""
        return self.warp.value(self.mean + z * self.deviation)

    def excess(self, levels: Floats) -> Floats:
        """The expected improvement E[(value - level)⁺]: (levels,) -> (candidates, levels).

        Without skew it is scale × σ (d Φ(d) + φ(d)), where d = (μ - latent level) / σ
        (Jones, Schonlau and Welch, 1998). With skew it is a log-normal's partial expectation.
        """
        d, deviation, skew = self._z_scores(levels), self.deviation[:, None], self.warp.skew
        if not skew:
            density = np.exp(-0.5 * d**2) / np.sqrt(2 * np.pi)
            return self.warp.scale * deviation * (d * ndtr(d) + density)
        growth = np.exp(skew * self.mean[:, None] + 0.5 * (skew * deviation) ** 2)
        threshold = 1 + skew * (levels - self.warp.origin) / self.warp.scale
        return self.warp.scale / skew * (growth * ndtr(d + skew * deviation) - threshold * ndtr(d))

    def log_above(self, levels: Floats) -> Floats:
        """ln P(value > level): (levels,) -> (candidates, levels)."""
        return np.maximum(log_ndtr(self._z_scores(levels)), IMPOSSIBLE)

    def log_within(self, lows: Floats, highs: Floats) -> Floats:
        """ln P(low < value < high): (ranges,) -> (candidates, ranges)."""
        return np.fmax(log_mass(-self._z_scores(lows), -self._z_scores(highs)), IMPOSSIBLE)

    def log_reliably_within(self, low: float, high: float) -> Floats:
        """ln P(low < value < high), with room at each end for the scatter of heats: (candidates,).

        That room is `RELIABLE` times `scatter`, and at most `_MOST_OF_A_RANGE` of the latent range.
        """
        if self.scatter is None:
            return self.log_within(np.array([low]), np.array([high]))[:, 0]
        start, end = self.warp.latent(np.array([low, high]))
        # Where the heats scatter too widely for the range, its middle is still the best place.
        margin = np.minimum(RELIABLE * self.scatter, _MOST_OF_A_RANGE * (end - start))
        ends = ((x - self.mean) / self.deviation for x in (start + margin, end - margin))
        return np.fmax(log_mass(*ends), IMPOSSIBLE)

    def standard_moments_within(self, low: float, high: float) -> tuple[Floats, Floats]:
        """The mean and variance of each standardised latent value, given low < value < high.

        That value is (z - `mean`) / `deviation`. Both results are (candidates,).
        """
        a, b = -self._z_scores(np.array([low, high])).T
        return truncated_moments(np.minimum(a, b - 1e-3), b)

    def _z_scores(self, levels: Floats) -> Floats:
        """(latent mean - latent level) / standard deviation, for each: (candidates, levels)."""
        return (self.mean[:, None] - self.warp.latent(levels)) / self.deviation[:, None]


@dataclass(frozen=True)
class Closeness:
    """The `Merit` of a target: minus the distance of the value from the range (low, high)."""

    forecast: Forecast
    low: float
    high: float

    def median(self) -> Floats:
        """Minus the distance of each candidate's median from the range."""
        centre = self.forecast.median()
        return -np.maximum(np.maximum(self.low - centre, centre - self.high), 0)

    def excess(self, levels: Floats) -> Floats:
        """The expected improvement E[(merit - level)⁺]: (levels,) -> (candidates, levels)."""
        distance, excess = np.maximum(-levels, 0), self.forecast.excess
        inner = excess(np.array([self.low, self.high])).sum(axis=1, keepdims=True)
        return excess(self.low - distance) + excess(self.high + distance) - inner

    def log_above(self, levels: Floats) -> Floats:
        """ln P(merit > level): (levels,) -> (candidates, levels)."""
        within = self.forecast.log_within(self.low + levels, self.high - levels)
        return np.where(levels < 0, within, IMPOSSIBLE)


@dataclass(frozen=True)
class Capped:
    """A `Merit` that cannot be shown to pass a ceiling, such as the run-out of a test."""

    merit: Merit
    ceiling: float

    def median(self) -> Floats:
        """Each candidate's median merit, up to the ceiling."""
        return np.minimum(self.merit.median(), self.ceiling)

    def excess(self, levels: Floats) -> Floats:
        """E[(min(merit, ceiling) - level)⁺]: (levels,) -> (candidates, levels)."""
        excess = self.merit.excess(np.minimum(np.append(levels, np.inf), self.ceiling))
        return excess[:, :-1] - excess[:, -1:]

    def log_above(self, levels: Floats) -> Floats:
        """ln P(min(merit, ceiling) > level): (levels,) -> (candidates, levels)."""
        return np.where(levels < self.ceiling, self.merit.log_above(levels), IMPOSSIBLE)


def as_merit(objective: Objective, forecast: Forecast, ceiling: float = np.inf) -> Merit:
    """The forecast of an objective, transformed so that larger is better.

    It is negated for a minimum, and is minus the distance from the range for a target. If the
    forecast has `scatter`, it is made worse by `RELIABLE` times that, or wider for a target.
    `ceiling` caps a maximum or a negated minimum.
    """
    shortfall = 0 if forecast.scatter is None else RELIABLE * forecast.scatter
    if objective.window:
        wider = replace(forecast, deviation=np.hypot(forecast.deviation, shortfall / RELIABLE))
        return Closeness(wider, *objective.window)
    merit = forecast if objective.goal == Goal.MAXIMIZE else forecast.negated()
    merit = replace(merit, mean=merit.mean - shortfall)
    return Capped(merit, ceiling) if ceiling < np.inf else merit
