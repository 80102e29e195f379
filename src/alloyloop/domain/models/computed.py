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
"""In logarithms, no value counts as less than this share of a typical one."""
_DRAWS = 64


class Formula:
    """A formula on a space's alloys. `columns` gives each pool column that it names."""

    def __init__(
        self,
        expression: Expression,
        space: DesignSpace,
        columns: Mapping[str, Callable[[Candidates], Floats]],
    ) -> None:
        self._expression, self._space, self._columns = expression, space, columns

    def on(self, alloys: Candidates) -> Callable[[Mapping[str, Floats]], Floats]:
        """Its values for these alloys, as a function of their measured properties."""
        return self._space.rules.formula(
            self._expression, alloys, lambda name: self._columns[name](alloys)
        )

    def __call__(self, alloys: Candidates) -> Floats:
        """For a formula without measured properties. A typical value stands in for none."""
        values = self.on(alloys)({})
        return np.where(np.isnan(values), self.warp.origin, values)

    @cached_property
    def warp(self) -> Warp:
        """For a formula without measured properties, its mean and spread over the space."""
        return _line(self.on(self._space.survey)({}))

    def exact(self, alloys: Candidates) -> Forecast:
        return Forecast(self.warp.latent(self(alloys)), np.full(len(alloys), CERTAIN), self.warp)


def propagated(
    formula: Callable[[Mapping[str, Floats]], Floats],
    forecasts: Mapping[str, Forecast],
    floors: Mapping[str, float],
    correlations: Floats,
    warp: Warp | None = None,
) -> Forecast:
    """The forecast of a formula, from those of its properties and the correlations of their errors.

    With gᵢ as half the change in the formula's latent value when property i goes from one deviation
    below its median to one above, the variance is Σ gᵢ ρᵢⱼ gⱼ. No property goes below its floor.
    Without a `warp`, it is the line or the logarithm, whichever makes those changes more symmetric.
    """

    def at(moved: str = "", z: float = 0) -> Floats:
        given = {name: one.quantile(z if name == moved else 0) for name, one in forecasts.items()}
        return formula({name: np.maximum(values, floors[name]) for name, values in given.items()})

    centre = at()
    ends = np.array([[at(name, -1), at(name, 1)] for name in forecasts])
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
    """As `propagated`, from fixed draws, for a formula with corners such as the smallest margin.

    It has their median. A minimum has a long lower tail, which promises no gain, so the deviation
    fits the upper half. With each property as it is `reported`, for a reader, it fits both.
    """
    draws = []
    for normals in _normals(len(forecasts)) @ np.linalg.cholesky(correlations).T:
        given = {n: one.quantile(z) for (n, one), z in zip(forecasts.items(), normals, strict=True)}
        draws.append(formula({n: reported[n](x) for n, x in given.items()} if reported else given))
    warp = warp or _line(np.array(draws))
    latent = np.sort(warp.latent(np.array(draws)), axis=0)
    half = len(latent) // 2
    median = latent[half - 1 : half + 1].mean(axis=0)
    spread = np.sqrt(((latent[0 if reported else half :] - median) ** 2).mean(axis=0))
    return Forecast(np.nan_to_num(median), np.maximum(np.nan_to_num(spread, nan=1), CERTAIN), warp)


@cache
def _normals(count: int) -> Floats:
    """Draws whose means are exactly 0, and whose covariance is the identity: (draws, count)."""
    half = np.random.default_rng(0).standard_normal((max(_DRAWS // 2, 2 * count), count))
    half = np.linalg.qr(half)[0] * np.sqrt(len(half))
    return np.vstack([half, -half])


def _symmetric_warp(centre: Floats, ends: Floats) -> Warp:
    """`ends` is (properties, 2, alloys)."""
    values = np.append(centre, ends)
    warps, values = [_line(values)], values[np.isfinite(values)]
    if len(values) and (values > 0).all() and (spread := np.log(values).std()):
        typical = float(np.exp(np.log(values).mean()))
        warps.append(Warp(typical, typical * spread, spread))

    def lopsidedness(warp: Warp) -> float:
        gaps = warp.latent(ends) - warp.latent(centre)
        return float(np.nansum(np.abs(gaps.sum(axis=1))) / (np.nansum(np.abs(gaps)) or 1))

    return min(warps, key=lopsidedness)


def _line(values: Floats) -> Warp:
    known = values[np.isfinite(values)]
    return Warp(known.mean(), known.std() or 1.0) if len(known) else Warp()
