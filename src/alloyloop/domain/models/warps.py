"""The warps that a property's values may take: Snelson, Rasmussen and Ghahramani (2004)."""

import numpy as np

from alloyloop.domain.arrays import Floats
from alloyloop.domain.models.forecast import Warp
from alloyloop.domain.models.settings import Settings
from alloyloop.domain.numerics.censoring import truncated_moments


def possible_warps(
    values: Floats, direction: int, signed: bool, censored: bool, settings: Settings
) -> dict[Warp, float]:
    """The transforms that could make `values` Gaussian, each with its negative log prior.

    They are a line, and logarithms for a long tail on either side. Each standardises the values.
    The prior favours little skew, and a tail on the good side: the upper for a `direction` of 1,
    and the lower for -1. Values that are `censored` hide their tail, and are mostly lives and
    rates.
    """
    if not len(values):
        return {Warp(): 0.0}
    if np.ptp(values) <= 1e-12 * abs(values[0]) + 1e-100:
        if censored and values[0] > 0 and not signed:
            return {logarithm(values): 0.0}
        return {Warp(values[0], abs(values[0]) / 10 if abs(values[0]) > 1e-100 else 1.0): 0.0}
    warps = {Warp(values.mean(), values.std()): 0.0}
    if not settings.warps:
        return warps
    penalty, bonus = settings.skew_prior
    cap_if_exact, cap_if_censored = settings.plain_logarithm
    cap = cap_if_censored if censored else cap_if_exact
    for side, extreme in ((1, values.min()), (-1, values.max())):
        poles = [extreme - side * offset * np.ptp(values) for offset in settings.poles]
        # Rates and lives span a decade or more. A quantity that can be negative must span two.
        spans_decades = 0 < side * extreme < np.ptp(values) / (100 if signed else 10)
        if spans_decades or (censored and side * extreme > 0 and not signed):
            poles.append(0.0)
        for pole in poles:
            warp = logarithm(values, pole, side)
            cost = penalty * warp.skew**2 - bonus * direction * warp.skew
            warps[warp] = cost if pole else min(cost, cap)
    return warps


def logarithm(values: Floats, pole: float = 0.0, side: int = 1) -> Warp:
    """The warp whose latent value is the standardised ln |value - pole|.

    `side` is 1 if the values lie above the pole, and -1 if they lie below it.
    """
    logs = np.log(side * (values - pole))
    middle, spread = np.exp(logs.mean()), logs.std() if np.ptp(logs) > 1e-9 else 1.0
    return Warp(pole + side * middle, middle * spread, side * spread)


def restandardised(warp: Warp, lows: Floats, highs: Floats) -> Warp:
    """A warp of the same shape that standardises the values with their censored tails included.

    `lows` and `highs` are latent intervals under `warp`. A normal distribution is fitted to them by
    a few steps of expectation maximisation.
    """
    centre, spread, rows = 0.0, 1.0, lows < highs
    for _ in range(5):
        moved, share = truncated_moments(
            (lows[rows] - centre) / spread, (highs[rows] - centre) / spread
        )
        values = np.append(lows[~rows], centre + spread * moved)
        centre = values.mean()
        spread = np.sqrt(values.var() + spread**2 * share.sum() / len(values))
    middle, spread = np.array(centre), max(spread, 1)
    return Warp(float(warp.value(middle)), float(warp.slope(middle) * spread), warp.skew * spread)
