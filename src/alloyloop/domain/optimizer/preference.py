"""The part of the front that the weights of the objectives favour."""

import numpy as np

from alloyloop.domain.arrays import Floats
from alloyloop.domain.record.compromise import compromise
from alloyloop.domain.record.ranking import ParetoRanking
from alloyloop.domain.spec.merits import weights

_REACH = 0.15
"""The share of its span that a pick may give up in an objective of weight 1. By judgement."""


def favoured_reference(
    ranking: ParetoRanking, points: Floats, reference: Floats, spans: Floats
) -> Floats:
    """The hypervolume's reference point, raised to just below the best of `points` by the weights.

    `points` is (alloys, objectives), and larger is better. Hypervolume then grows only around the
    alloy that would be recommended, and most easily by giving up the objectives of lower weight.
    Without weights, the reference stays as it is.
    """
    objectives = ranking.spec.objectives
    if (
        len(objectives) < 2
        or not len(points)
        or not any(objective.weight for objective in objectives)
    ):
        return reference
    within = points[(points >= ranking.worst_of_interest).all(axis=1)]
    if not len(within):
        return reference
    best = within[compromise(ranking, within).argmin()]
    return np.asarray(np.maximum(reference, best - _REACH * spans / weights(objectives)))
