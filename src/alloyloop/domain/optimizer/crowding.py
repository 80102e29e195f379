"""The term of the acquisition that keeps the picks of a batch apart."""

import numpy as np
from scipy.spatial.distance import cdist

from alloyloop.domain.arrays import Floats
from alloyloop.domain.models.fitted import FittedModels
from alloyloop.domain.space.candidates import Candidates

_MAX_COMPARED = 300
"""The usual distance between neighbours is taken from this many of the latest samples."""
_CROWDED = -3.0
"""The log discount for an alloy near a pick."""
_TIE = 1e-3
"""The log discount for each unit of distance from the nearest pick.

It breaks ties among alloys whose gain is too small to compute.
"""


class Crowding:
    """The distances from some candidates to the picks so far, and the discount for being close.

    Each input counts by its range in the space.
    """

    def __init__(self, models: FittedModels, alloys: Candidates) -> None:
        self._encode, settings = models.problem.space.encode, models.settings
        self._points, self._gaps = self._encode(alloys), np.full(len(alloys), 1e3)
        self.unresolved = np.zeros(len(alloys), dtype=bool)
        """Whether each candidate is so close to a pick that the lab could not tell them apart."""
        # While the samples lie far apart, the models cannot rank alloys that are much closer.
        made = self._encode(models.data.made.take(slice(-_MAX_COMPARED, None)))
        apart = np.sort(cdist(made, made), axis=1)[:, 1:2]
        self._spacing = settings.spacing * np.median(apart) if apart.size else 0.0
        self._resolution = settings.resolution - 1e-6

    def add(self, picks: Candidates) -> None:
        """Counts these alloys as picks, from which later picks should keep their distance."""
        points = self._encode(picks)
        self.unresolved |= (cdist(self._points, points, "chebyshev") < self._resolution).any(axis=1)
        self._gaps = np.minimum(self._gaps, cdist(self._points, points).min(axis=1, initial=np.inf))

    @property
    def log_discount(self) -> Floats:
        """The penalty on each candidate's log acquisition for lying close to a pick: (candidates,).

        It is `_CROWDED` within a share of the usual distance between samples, plus a small term
        that breaks ties.
        """
        return np.where(self._gaps < self._spacing, _CROWDED, 0) - _TIE * self._gaps
