"""When two compositions are the same alloy: the one rule, for result files and for the space.

They are if they have the same elements, and each amount agrees as far as its digits were given.
"""

from collections.abc import Mapping
from functools import lru_cache

import numpy as np

from alloyloop.domain.alloys.composition import Composition, weight_percent
from alloyloop.domain.arrays import Bools, Floats

FINEST = 1e-3
"""The relative difference in an amount that is too small to tell two alloys apart.

Tables of atomic masses differ by up to half of it. It still separates Ni50.1Ti49.9 from NiTi.
"""
_MADE_TO_ADD_UP = 1.2
"""The factor on rounding errors for totals made exact: 33.3, 33.3 and 33.4 are equiatomic."""
_STEP_SHARE = 0.4
"""The largest leeway as a share of the grid's step, so that no alloy matches its neighbour."""


def leeway(composition: Composition, percent: Mapping[str, float]) -> dict[str, float]:
    """How far rounding may have moved each element's amount, in at%.

    `percent` has the numbers as they were written, in wt% or at%. With x the atomic fractions and r
    each number's relative rounding error,

    δx_i = x_i ((1 - x_i) r_i + Σ_{j≠i} x_j r_j).
    """
    errors = {name: _half_digit(percent[name]) / percent[name] for name in composition}
    mean = sum(x * errors[name] for name, x in composition.items()) / 100
    return {
        name: _three_digits(_MADE_TO_ADD_UP * x * (mean + (1 - x / 50) * errors[name]))
        for name, x in composition.items()
    }


def formula_leeway(composition: Composition) -> dict[str, float]:
    """How far rounding may have moved each amount of an alloy given as a formula, in at%.

    The digits are counted in at% and in wt%, since the formula may have been written in either.
    Ratios have many digits in both, and so count as exact.
    """
    by_weight = {name: round(x, 4) or x for name, x in weight_percent(composition).items()}
    leeways = [leeway(composition, written) for written in (composition, composition | by_weight)]
    return {name: max(in_one_unit[name] for in_one_unit in leeways) for name in composition}


def usual_leeway(composition: Composition) -> dict[str, float]:
    """The assumed rounding error of each amount in at%: 2% of the amount, and at most 0.1.

    It is for campaigns that were stored in format 1, which does not say how many digits were given.
    """
    return {name: min(0.1, 0.02 * x) for name, x in composition.items()}


def same_alloys(a: Floats, b: Floats, leeways: Floats, steps: Floats | None = None) -> Bools:
    """Whether `a` and `b` have the same elements, in amounts that agree within `leeways`.

    The tolerance is at least `FINEST` of the amount, but at most `_STEP_SHARE` of the grid's
    `steps`. All are in at%: (..., elements) -> (...).
    """
    allowed = np.maximum(leeways, FINEST * np.maximum(a, b))
    allowed = allowed if steps is None else np.minimum(allowed, _STEP_SHARE * steps)
    return ((np.abs(a - b) <= allowed) & ((a > 0) == (b > 0))).all(axis=-1)


@lru_cache(maxsize=2**14)
def _three_digits(amount: float) -> float:
    return float(f"{amount:.3g}")


@lru_cache(maxsize=2**14)
def _half_digit(amount: float) -> float:
    """Half a unit of the last digit that a number was written with.

    Spreadsheets drop trailing zeros, so it is taken to have at least two digits and one decimal.
    """
    mantissa, _, exponent = f"{amount:.9e}".partition("e")
    digits = max(len(mantissa.rstrip("0")) - 1, 2)
    return 0.5 * 10.0 ** min(int(exponent) + 1 - digits, -1)
