"""The mean of a Gaussian process, as a sum of kernels around fixed centres."""

from collections.abc import Iterator

import numpy as np

from alloyloop.domain.arrays import Floats

_BLOCK = 128
"""How many points are handled at a time, so that their distances stay in the cache."""


def matern(distances: Floats) -> Floats:
    """The Matérn 3/2 kernel, (1 + d) exp(-d), for distances d that already include the √3."""
    return (1 + distances) * np.exp(-distances)


def kernel_sum(points: Floats, centres: Floats, weights: Floats) -> Floats:
    """The weighted sum of Matérn kernels around the centres, at each point.

    Shapes: (points, inputs), (centres, inputs), (centres,) -> (points,).
    """
    weights = weights.astype(np.float32)
    sums = [
        matern(np.sqrt(np.abs(block))) @ weights
        for block in _squared_distance_blocks(points, centres)
    ]
    return np.concatenate([np.zeros(0), *sums])


def nearest_distance(points: Floats, centres: Floats) -> Floats:
    """The distance from each point to the nearest centre: (points, inputs) -> (points,)."""
    least = [block.min(axis=1) for block in _squared_distance_blocks(points, centres)]
    return np.sqrt(np.abs(np.concatenate([np.zeros(0), *least])))


def _squared_distance_blocks(points: Floats, centres: Floats) -> Iterator[Floats]:
    """The squared distances to the centres, for one block of points at a time: (block, centres)."""
    # With two more columns, one product gives squared distances. Single precision is three
    # times as fast, and keeps four digits.
    right = np.vstack([-2 * centres.T, np.ones(len(centres)), (centres**2).sum(axis=1)])
    right = right.astype(np.float32)
    left = np.ones((len(points), len(right)), np.float32)
    left[:, :-2], left[:, -2] = points, np.einsum("ij,ij->i", points, points)
    for start in range(0, len(points), _BLOCK):
        yield left[start : start + _BLOCK] @ right
