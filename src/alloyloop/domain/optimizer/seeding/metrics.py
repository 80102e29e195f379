"""How widely a seed is spread."""

import numpy as np
from scipy.spatial import ConvexHull, QhullError
from scipy.spatial.distance import cdist

from alloyloop.domain.arrays import Floats, Ints

MAX_HULL_DIMENSIONS = 4
"""The most objectives for which hulls are computed, since their cost grows steeply."""


def output_spread(points: Floats, seed: Ints) -> dict[str, float]:
    """By name, measures of how widely the results of a first batch spread (Hastings et al., 2025).

    `bounding_box` is the product of the ranges that the seed covers. `centroid_distance` is its
    mean distance from its centroid, and `hull` is the volume of its convex hull. For
    `cluster_hull`, each alloy joins the nearest seed alloy, and the volumes of those clusters'
    hulls are averaged.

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
    """By name, measures of how widely the compositions of a first batch spread.

    They are its number of distinct sets of elements, and its mean distance from its centroid in
    atomic fractions and in `descriptors`, which must be standardised.
    """
    return {
        "subsystems": len({row.tobytes() for row in fractions > 0}),
        "composition_spread": centroid_distance(fractions),
        "descriptor_spread": centroid_distance(descriptors),
    }


def centroid_distance(points: Floats) -> float:
    """The mean Euclidean distance of the rows from their mean."""
    return float(np.linalg.norm(points - points.mean(axis=0), axis=1).mean())


def hull_volume(points: Floats) -> float:
    """The length, area or volume of the points' convex hull, or 0 if they enclose none."""
    if len(points) <= points.shape[1]:
        return 0.0
    if points.shape[1] == 1:
        return float(np.ptp(points))
    try:
        return float(ConvexHull(points).volume)
    except QhullError:
        return 0.0
