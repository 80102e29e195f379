"""A value so far from all others that it is more likely a slip than a discovery."""

import numpy as np

from alloyloop.domain.arrays import Floats

FEWEST = 5
GAP = 5.0
"""How many times the range of the other values a wild one lies beyond them."""


def tamed(values: Floats) -> Floats:
    """The values, with a wild one at either end moved to just beyond the others.

    It stays the best or worst, so its neighbours are tried; if one agrees, neither is wild.
    """
    known = np.sort(values[np.isfinite(values)])
    if len(known) < FEWEST:
        return values
    low, high = known[0], known[-1]
    if (rest := known[-2] - known[0]) and known[-1] - known[-2] > GAP * rest:
        high = known[-2] + rest / 4
    elif (rest := known[-1] - known[1]) and known[1] - known[0] > GAP * rest:
        low = known[1] - rest / 4
    return np.clip(values, low, high)
