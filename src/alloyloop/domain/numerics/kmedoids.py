"""k-medoids clustering, without a matrix of the distances between all pairs of points."""

import numpy as np
from numpy.random import Generator
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from alloyloop.domain.arrays import Floats, Ints

# These bound the work, and were chosen by judgement.
_MAX_ROUNDS = 100
_BLOCK = 32
"""How many points are tried at once as a new medoid."""
_MAX_TRIED = 256
"""A cluster's new medoid is sought among this many members, those nearest to its mean."""
_SWAP_DISTANCES = 300_000_000
"""The most distances that the swap refinement may compute."""


def kmedoids(
    points: Floats, k: int, rng: Generator, fixed: Floats | None = None, swaps: bool = False
) -> Ints:
    """The indices in `points` of `k` medoids, or of all points if there are no more than `k`.

    They locally minimise the summed distance from each point to its nearest medoid. Shapes:
    (n, inputs) -> (k,). The rows of `fixed` serve as further medoids that cannot move. With
    `swaps`, the result is refined by swapping medoids with other points.
    """
    if k >= len(points):
        return np.arange(len(points))
    to_fixed = np.full(len(points), np.inf)
    if fixed is not None and len(fixed):
        to_fixed = KDTree(fixed).query(points)[0]
    medoids = _alternate(points, _start(points, k, to_fixed, rng), to_fixed)
    return _swap(points, medoids, to_fixed, rng) if swaps and k > 1 else medoids


def _start(points: Floats, k: int, to_fixed: Floats, rng: Generator) -> Ints:
    """The indices in `points` of `k` initial medoids, by greedy k-means++.

    Each medoid is the best of a few draws, weighted by squared distance (Arthur and Vassilvitskii,
    2007). `to_fixed` is each point's distance to the nearest fixed medoid.
    """
    nearest, medoids = to_fixed**2, np.zeros(k, dtype=int)
    free = np.ones(len(points))
    for position in range(k):
        first = np.isinf(nearest[0])
        total = np.cumsum(free if first or not nearest.any() else nearest)
        draws = rng.random(1 if first else 2 + int(np.log(k))) * total[-1]
        trials = np.searchsorted(total, draws, side="right")
        outcomes = np.minimum(cdist(points[trials], points, "sqeuclidean"), nearest)
        best = outcomes.sum(axis=1).argmin()
        medoids[position], nearest, free[trials[best]] = trials[best], outcomes[best], 0
    return medoids


def _alternate(points: Floats, medoids: Ints, to_fixed: Floats) -> Ints:
    """The medoids' indices after assigning points and re-centring clusters, until none moves."""
    for _ in range(_MAX_ROUNDS):
        distance, labels = KDTree(points[medoids]).query(points)
        labels[to_fixed < distance] = len(medoids)
        labels[medoids] = np.arange(len(medoids))
        order = np.argsort(labels, kind="stable")
        edges = np.searchsorted(labels[order], np.arange(len(medoids) + 1))
        before = medoids.copy()
        for cluster, medoid in enumerate(before):
            tried = order[edges[cluster] : edges[cluster + 1]]
            members = points[tried]
            if len(tried) > _MAX_TRIED:
                offsets = ((members - members.mean(axis=0)) ** 2).sum(axis=1)
                tried = tried[np.argsort(offsets, kind="stable")[:_MAX_TRIED]]
            tried = np.concatenate([[medoid], tried])
            medoids[cluster] = tried[cdist(points[tried], members).sum(axis=1).round(10).argmin()]
        if (medoids == before).all():
            break
    return medoids


def _swap(points: Floats, medoids: Ints, to_fixed: Floats, rng: Generator) -> Ints:
    """The medoids' indices after swaps with other points that lower the summed distance.

    A helpful swap is made as soon as it is found, as in FasterPAM (Schubert and Rousseeuw, 2021).
    The swaps end when none helps, or when `_SWAP_DISTANCES` distances have been computed.
    """
    count, k = len(points), len(medoids)
    blocks = np.array_split(rng.permutation(count), max(1, count // _BLOCK))
    nearest_two, labels = KDTree(points[medoids]).query(points, k=2)
    idle = 0
    for turn in range(max(1, _SWAP_DISTANCES // (count * _BLOCK))):
        block = np.setdiff1d(blocks[turn % len(blocks)], medoids)
        first, second = np.minimum(nearest_two, to_fixed[:, None]).T
        distance = cdist(points[block], points)
        kept = np.minimum(distance, first)
        losses = np.minimum(distance, second) - kept
        change = np.array([np.bincount(labels[:, 0], loss, k) for loss in losses]).reshape(-1, k)
        change += (kept - first).sum(axis=1, keepdims=True)
        if change.min(initial=0) < -1e-9:
            entering, leaving = np.unravel_index(change.argmin(), change.shape)
            medoids[leaving], idle = block[entering], 0
            stale = (labels == leaving).any(axis=1) | (distance[entering] < nearest_two[:, 1])
            nearest_two[stale], labels[stale] = KDTree(points[medoids]).query(points[stale], k=2)
        elif (idle := idle + 1) >= len(blocks):
            break
    return medoids
