"""Objectives and limits that are formulas, with the uncertainty of the properties in them."""

from collections.abc import Callable, Mapping
from functools import cache, cached_property

import numpy as np

from alloyloop.domain.arrays import Floats
from alloyloop.domain.expressions.tree import Expression
from alloyloop.domain.models.forecast import CERTAIN, Forecast, Warp
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.space.design_space import DesignSpace

_SMALLEST_SHARE = 1e-3
"""The least value under a logarithmic warp, as a share of a typical value."""
_DRAWS = 64


class Formula:
    """A formula of the spec, bound to a design space and to the pool columns that it names."""

    def __init__(
        self,
        expression: Expression,
        space: DesignSpace,
        columns: Mapping[str, Callable[[Candidates], Floats]],
    ) -> None:
        self._expression, self._space, self._columns = expression, space, columns

    def on(self, alloys: Candidates) -> Callable[[Mapping[str, Floats]], Floats]:
        """A function that evaluates the formula for these alloys, given their measured values.

        It takes one array (alloys,) for each property name, and returns (alloys,).
        """
        return self._space.rules.formula(
            self._expression, alloys, lambda name: self._columns[name](alloys)
        )

    def __call__(self, alloys: Candidates) -> Floats:
        """The values of a formula that uses no measured property: (alloys,).

        Where it has no value, its mean over the space is used.
        """
        values = self.on(alloys)({})
        return np.where(np.isnan(values), self.warp.origin, values)

    @cached_property
    def warp(self) -> Warp:
        """The linear warp that standardises the formula's values over the space.

        It is only for a formula that uses no measured property.
        """
        return _linear_warp(self.on(self._space.survey)({}))

    def exact(self, alloys: Candidates) -> Forecast:
        """The values of a formula that uses no measured property, as a forecast without error."""
        return Forecast(self.warp.latent(self(alloys)), np.full(len(alloys), CERTAIN), self.warp)


def propagated(
    formula: Callable[[Mapping[str, Floats]], Floats],
    forecasts: Mapping[str, Forecast],
    floors: Mapping[str, float],
    correlations: Floats,
    warp: Warp | None = None,
) -> Forecast:
    """The forecast of a formula, by propagating the correlated errors of its properties.

    Let gᵢ be half the change in the formula's latent value when property i goes from one standard
    deviation below its median to one above. Then the variance is Σ gᵢ ρᵢⱼ gⱼ. No property goes
    below its entry in `floors`. Without a `warp`, a linear or a logarithmic one is chosen,
    whichever makes those changes more symmetric.
    """

    def evaluated(moved: str = "", z: float = 0) -> Floats:
        """The formula's values with the property `moved` at z standard deviations from its median.

        The other properties are at their medians.
        """
        properties = {
            name: forecast.quantile(z if name == moved else 0)
            for name, forecast in forecasts.items()
        }
        return formula(
            {name: np.maximum(values, floors[name]) for name, values in properties.items()}
        )

    centre = evaluated()
    ends = np.array([[evaluated(name, -1), evaluated(name, 1)] for name in forecasts])
    warp = warp or _symmetric_warp(centre, ends)
    least = _SMALLEST_SHARE * warp.origin if warp.skew else -np.inf
    mean, sides = (warp.latent(np.maximum(values, least)) for values in (centre, ends))
    slopes = (sides[:, 1] - sides[:, 0]) / 2
    deviation = np.sqrt(np.maximum((slopes * (correlations @ slopes)).sum(axis=0), CERTAIN**2))
    return Forecast(np.nan_to_num(mean), np.nan_to_num(deviation, nan=1), warp)


def sampled(
    formula: Callable[[Mapping[str, Floats]], Floats],
    forecasts: Mapping[str, Forecast],
    correlations: Floats,
    warp: Warp | None = None,
    reported: Mapping[str, Callable[[Floats], Floats]] | None = None,
) -> Forecast:
    """The forecast of a formula that is not smooth, from fixed random draws of its properties.

    An example is the smallest margin to any limit. The forecast has the draws' median. A minimum
    has a long lower tail, which offers no gain, so the standard deviation is fitted only to the
    upper half. `reported` turns each property into what a test would report; it is then fitted to
    all draws.
    """
    draws = []
    for normals in _normals(len(forecasts)) @ np.linalg.cholesky(correlations).T:
        properties = {
            name: forecast.quantile(z)
            for (name, forecast), z in zip(forecasts.items(), normals, strict=True)
        }
        if reported:
            properties = {name: reported[name](values) for name, values in properties.items()}
        draws.append(formula(properties))
    warp = warp or _linear_warp(np.array(draws))
    latent = np.sort(warp.latent(np.array(draws)), axis=0)
    half = len(latent) // 2
    median = latent[half - 1 : half + 1].mean(axis=0)
    fitted = latent if reported else latent[half:]
    spread = np.sqrt(((fitted - median) ** 2).mean(axis=0))
    return Forecast(np.nan_to_num(median), np.maximum(np.nan_to_num(spread, nan=1), CERTAIN), warp)


@cache
def _normals(count: int) -> Floats:
    """Fixed normal draws with exactly zero mean and identity covariance: (draws, count)."""
    half = np.random.default_rng(0).standard_normal((max(_DRAWS // 2, 2 * count), count))
    half = np.linalg.qr(half)[0] * np.sqrt(len(half))
    return np.vstack([half, -half])


def _symmetric_warp(centre: Floats, ends: Floats) -> Warp:
    """The linear or logarithmic warp under which `ends` lie most symmetrically about `centre`.

    `centre` is (alloys,), and `ends` is (properties, 2, alloys).
    """
    values = np.append(centre, ends)
    warps, values = [_linear_warp(values)], values[np.isfinite(values)]
    if len(values) and (values > 0).all() and (spread := np.log(values).std()):
        typical = float(np.exp(np.log(values).mean()))
        warps.append(Warp(typical, typical * spread, spread))

    def asymmetry(warp: Warp) -> float:
        """How unevenly the two `ends` lie about `centre` under this warp, from 0 (evenly) to 1."""
        gaps = warp.latent(ends) - warp.latent(centre)
        return float(np.nansum(np.abs(gaps.sum(axis=1))) / (np.nansum(np.abs(gaps)) or 1))

    return min(warps, key=asymmetry)


def _linear_warp(values: Floats) -> Warp:
    """The linear warp that standardises the finite values."""
    known = values[np.isfinite(values)]
    return Warp(known.mean(), known.std() or 1.0) if len(known) else Warp()
