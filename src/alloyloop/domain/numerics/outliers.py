"""Values so far from all others that an error is likelier than a discovery."""

import numpy as np

from alloyloop.domain.arrays import Bools, Floats

# These were chosen by judgement.
MIN_VALUES = 5
"""Among fewer values than this, none is an outlier."""
GAP = 5.0
"""An outlier lies beyond the other values by more than this many times their range."""
_MARGIN = 0.25
"""A winsorized value is put beyond the other values by this share of their range."""
_FACTOR_ON_A_CURVE = 5.0
"""The largest factor by which a treatment is expected to change a value.

A misplaced decimal point changes it by more.
"""


def outliers(values: Floats, winsorized: Floats, on_curves: Bools) -> Bools:
    """Whether each value is an outlier, which means that it differs from its `winsorized` value.

    A value that `on_curves` marks lies on an ageing or tempering curve. It may be the peak or the
    untreated state, so it is an outlier only if the two differ by a factor of `_FACTOR_ON_A_CURVE`
    or more.
    """
    size, others = np.abs(values), np.abs(winsorized)
    explained = (size < _FACTOR_ON_A_CURVE * others) & (others < _FACTOR_ON_A_CURVE * size)
    return (np.abs(winsorized - values) > 0) & ~(on_curves & explained)


def winsorize(values: Floats, gap: float = GAP) -> Floats:
    """The values, with an outlier at either end moved to just beyond the others: (n,) -> (n,).

    An outlier lies beyond the others by more than `gap` times their range. An outlier stays the
    best or worst value. Once another value comes near it, neither is an outlier. A single 0 among
    positive values is an outlier, since it often stands for no result, unless it only begins a
    count such as 0, 1, 2.
    """
    known = np.sort(values[np.isfinite(values)])
    if len(known) >= MIN_VALUES and known[0] == 0 < known[1] != known[2] / 2:
        values = np.where(values == 0, (1 - _MARGIN) * known[1], values)
    known = np.sort(values[np.isfinite(values)])
    if len(known) < MIN_VALUES:
        return values
    low, high = known[0], known[-1]
    if (rest := known[-2] - known[0]) and known[-1] - known[-2] > gap * rest:
        high = known[-2] + _MARGIN * rest
    elif (rest := known[-1] - known[1]) and known[1] - known[0] > gap * rest:
        low = known[1] - _MARGIN * rest
    return np.clip(values, low, high)
