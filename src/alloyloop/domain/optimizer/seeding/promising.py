"""The alloys that do best across campaigns simulated from what is already known.

Each objective is drawn as its estimate plus a smooth error, and alloys are picked one by one to
raise the mean hypervolume. That is proportional to E_λ[max_y min_j (y_j / λ_j)^m] over random
directions λ, for m objectives (Golovin and Zhang, 2020), so one ray a campaign is enough.
"""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator
from scipy.special import ndtri

from alloyloop.domain.arrays import Floats, Ints
from alloyloop.domain.models.fitted import PriorRanking

_CAMPAIGNS = 256
_FOURIER_FEATURES = 96


def most_promising(
    points: Floats,
    rankings: Sequence[PriorRanking],
    probability: Floats,
    size: int,
    rng: Generator,
    frequency: float,
) -> Ints:
    """The indices in `points` of `size` alloys, chosen greedily for their expected hypervolume.

    Each objective is drawn many times, as its entry in `rankings` plus a smooth error. `points` is
    (alloys, coordinates). Its first `len(probability)` alloys are open to choice, and `probability`
    has their chance of the wanted phase. The others are already taken. Errors are sums of random
    Fourier features, whose inverse length scale is `frequency`.
    """
    count = len(probability)
    frequencies = rng.normal(0, frequency, (points.shape[1], _FOURIER_FEATURES))
    features = np.cos(points @ frequencies + rng.uniform(0, 2 * np.pi, _FOURIER_FEATURES))

    def error() -> Floats:
        weights = rng.normal(0, np.sqrt(2 / _FOURIER_FEATURES), (_CAMPAIGNS, _FOURIER_FEATURES))
        return weights @ features.T

    reach = np.full((_CAMPAIGNS, len(points)), np.inf)
    for merits, correlation in rankings:
        drawn = correlation * merits + np.sqrt(1 - correlation**2) * error()
        drawn -= drawn.min(axis=1, keepdims=True)
        ray = np.abs(rng.normal(size=(_CAMPAIGNS, 1))) * drawn.max(axis=1, keepdims=True)
        reach = np.minimum(reach, drawn / (ray + 1e-9))
    utility = (reach / (reach.max(axis=1, keepdims=True) + 1e-9)) ** len(rankings)
    best = utility[:, count:].max(axis=1, initial=0, keepdims=True)
    # An alloy that comes out wrong adds nothing in that campaign. Neighbours fail together.
    has_wanted_phase = error()[:, :count] < ndtri(probability / probability.max())
    utility = utility[:, :count] * has_wanted_phase
    picks = np.zeros(size, dtype=int)
    for position in range(size):
        totals = np.maximum(utility, best).sum(axis=0)
        totals[probability == 0] = -1
        totals[picks[:position]] = -2
        picks[position] = totals.argmax()
        best = np.maximum(best, utility[:, picks[[position]]])
    return picks
