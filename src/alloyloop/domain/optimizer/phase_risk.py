"""How much a batch stakes on alloys that may not come out as wanted.

The constants were chosen on the tuning labs of benchmarks/phase_labs.py.
"""

import numpy as np

from alloyloop.domain.arrays import Floats
from alloyloop.domain.numerics.kernels import Scaler, matern, squared_distances
from alloyloop.domain.space.candidates import Candidates

FLOORS = (0.9, 0.75, 0.9, 0.3)
"""In turn, the least phase probability that a pick needs, as a share of the highest on offer. The
largest acquisitions lie just beyond a phase boundary, where weighting alone spends most samples."""
LIMIT_POWER = 0.5
"""For the floors, the probability of the limits counts to this power: a sample past a limit still
tells of every property. Chosen on the first seeds of benchmarks/limits.py."""
_REACH = 0.7
"""The root-mean-square difference, in standard deviations, over which two alloys fail together."""


class Crowding:
    """A risky pick spoils its neighbours: it either fails as they would, or takes their gain."""

    def __init__(self, survey: Candidates, alloys: Candidates) -> None:
        self._scale = Scaler.of(survey.coordinates())
        self._places = self._place(alloys)
        self.log_discount = np.zeros(len(alloys))

    def add(self, picks: Candidates, probability: Floats) -> None:
        shared = matern(squared_distances(self._places, self._place(picks)))
        risk = np.minimum(2 * (1 - probability), 0.99)
        self.log_discount += 2 * np.log1p(-shared * risk).sum(axis=1)

    def _place(self, alloys: Candidates) -> Floats:
        places = self._scale(alloys.coordinates())
        return places / (_REACH * np.sqrt(places.shape[1]))
