"""Pareto fronts and hypervolume. Larger is better in every column."""

import moocore
import numpy as np

from alloyloop.domain.arrays import Bools, Floats

# These bound the work, and were chosen by judgement.
_MAX_EXACT_POINTS = {6: 300, 7: 100, 8: 50}
"""The largest front whose hypervolume is exact, by the number of objectives.

The hypervolume of a larger front is estimated.
"""
_ESTIMATE_SAMPLES = 2**15


def on_front(points: Floats) -> Bools:
    """Whether each point is non-dominated, ties included: (n, objectives) -> (n,)."""
    if not len(points):
        return np.zeros(0, dtype=bool)
    if points.shape[1] == 1:
        return points[:, 0] == points.max()
    # Not maximise=True, with which moocore can negate an unpickled array in place.
    return np.asarray(moocore.is_nondominated(-points, keep_weakly=True))


def hypervolume(points: Floats, reference: Floats) -> float:
    """The volume above `reference` that some row of `points`, (n, objectives), dominates."""
    gains = (points - reference)[(points > reference).all(axis=1)]
    if not len(gains):
        return 0.0
    if gains.shape[1] == 1:
        return float(gains.max())
    gains, origin = gains[on_front(gains)], np.zeros(gains.shape[1])
    # The exact algorithm is exponential in the objectives; the estimate is deterministic.
    if len(gains) > _MAX_EXACT_POINTS.get(len(origin), np.inf):
        return float(moocore.hv_approx(-gains, ref=origin, nsamples=_ESTIMATE_SAMPLES))
    return float(moocore.hypervolume(-gains, ref=origin))
