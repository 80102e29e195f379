"""A value so far from all others that it is more likely a slip than a discovery."""

import numpy as np

from alloyloop.domain.arrays import Bools, Floats

MIN_VALUES = 5
GAP = 5.0
"""How many times the range of the other values a wild one lies beyond them."""


def winsorize(values: Floats, gap: float = GAP) -> Floats:
    """The values, with a wild one at either end moved to just beyond the others.

    It stays the best or worst; once another value comes near it, neither is wild.
    """
    known = np.sort(values[np.isfinite(values)])
    if len(known) < MIN_VALUES:
        return values
    low, high = known[0], known[-1]
    if (rest := known[-2] - known[0]) and known[-1] - known[-2] > gap * rest:
        high = known[-2] + rest / 4
    elif (rest := known[-1] - known[1]) and known[1] - known[0] > gap * rest:
        low = known[1] - rest / 4
    return np.clip(values, low, high)


def gross_outliers(values: Floats) -> Bools:
    """Wild values that no long tail explains: they are wild as logarithms too, or absurdly so.

    Among values that span orders of magnitude, a wild one may well be the discovery.
    """
    slipped = np.abs(winsorize(values, 20 * GAP) - values) > 0
    if not (values <= 0).any():
        slipped |= np.abs(winsorize(np.log(values), GAP / 3) - np.log(values)) > 0
    return slipped & (np.abs(winsorize(values) - values) > 0)
