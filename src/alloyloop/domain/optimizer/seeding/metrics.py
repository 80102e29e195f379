"""How widely a seed is spread."""

import numpy as np
from scipy.spatial import ConvexHull, QhullError
from scipy.spatial.distance import cdist

from alloyloop.domain.arrays import Floats, Ints

MAX_HULL_DIMENSIONS = 4
"""A convex hull's cost grows steeply with the dimensions. Chosen by judgement."""


def output_spread(points: Floats, seed: Ints) -> dict[str, float]:
    """The measures of Hastings et al. (2025), which docs/methods.md defines.

    `points` is (alloys, objectives), scaled to [0, 1], and `seed` holds rows of it. Alloys with an
    unknown output are left out.
    """
    known = np.isfinite(points.sum(axis=1))
    chosen, points = points[seed[known[seed]]], points[known]
    if not len(chosen):
        chosen = points[:1]
    spread = {
        "bounding_box": float(np.ptp(chosen, axis=0).prod()),
        "centroid_distance": centroid_distance(chosen),
    }
    if points.shape[1] <= MAX_HULL_DIMENSIONS:
        nearest = cdist(points, chosen).argmin(axis=1)
        hulls = [hull_volume(points[nearest == member]) for member in range(len(chosen))]
        spread |= {"hull": hull_volume(chosen), "cluster_hull": float(np.mean(hulls))}
    return spread


def input_spread(fractions: Floats, descriptors: Floats) -> dict[str, float]:
    """What can be known before anything is measured. Descriptors are standardised."""
    return {
        "subsystems": len({row.tobytes() for row in fractions > 0}),
        "composition_spread": centroid_distance(fractions),
        "descriptor_spread": centroid_distance(descriptors),
    }


def centroid_distance(points: Floats) -> float:
    """The mean Euclidean distance of the rows from their mean."""
    return float(np.linalg.norm(points - points.mean(axis=0), axis=1).mean())


def hull_volume(points: Floats) -> float:
    """Length, area or volume; 0 for points that are too few or too flat to enclose any."""
    if len(points) <= points.shape[1]:
        return 0.0
    if points.shape[1] == 1:
        return float(np.ptp(points))
    try:
        return float(ConvexHull(points).volume)
    except QhullError:
        return 0.0
