"""Pareto fronts and hypervolume. Larger is better in every column."""

import moocore
import numpy as np

from alloyloop.domain.arrays import Bools, Floats


def on_front(points: Floats) -> Bools:
    if not len(points):
        return np.zeros(0, dtype=bool)
    if points.shape[1] == 1:
        return points[:, 0] == points.max()
    # Not maximise=True, with which moocore can negate an unpickled array in place.
    return np.asarray(moocore.is_nondominated(-points, keep_weakly=True))


def hypervolume(points: Floats, reference: Floats) -> float:
    gains = (points - reference)[(points > reference).all(axis=1)]
    if not len(gains):
        return 0.0
    if gains.shape[1] == 1:
        return float(gains.max())
    gains, origin = gains[on_front(gains)], np.zeros(gains.shape[1])
    # The exact algorithm is exponential in the objectives; the estimate is deterministic.
    if len(gains) > {6: 300, 7: 100, 8: 50}.get(len(origin), np.inf):
        return float(moocore.hv_approx(-gains, ref=origin, nsamples=2**15))
    return float(moocore.hypervolume(-gains, ref=origin))
