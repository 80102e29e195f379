"""Values so far from all others that an error is likelier than a discovery."""

import numpy as np

from alloyloop.domain.arrays import Bools, Floats

# These were chosen by judgement.
MIN_VALUES = 5
GAP = 5.0
"""An outlier lies beyond the other values by more than this many times their range."""
_MARGIN = 0.25
"""A winsorized value is put this share of that range beyond them."""
_FACTOR_ON_A_CURVE = 5.0
"""No treatment is expected to change a value by more than this; a misplaced decimal point does."""


def outliers(values: Floats, held: Floats, on_curves: Bools) -> Bools:
    """Whether each value is an outlier, given that winsorizing has moved it to `held`.

    A value on an ageing or tempering curve may be its peak, or the untreated state.
    """
    size, others = np.abs(values), np.abs(held)
    explained = (size < _FACTOR_ON_A_CURVE * others) & (others < _FACTOR_ON_A_CURVE * size)
    return (np.abs(held - values) > 0) & ~(on_curves & explained)


def winsorize(values: Floats, gap: float = GAP) -> Floats:
    """The values, with an outlier at either end moved to just beyond the others: (n,) -> (n,).

    It stays the best or worst; once another value comes near it, neither is an outlier. A
    lone 0 among positive values counts as one, since it often stands for no result, unless it only
    begins a count: 0, 1, 2.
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
