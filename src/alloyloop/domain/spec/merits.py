"""Objectives as merits, for which larger is better."""

import numpy as np

from alloyloop.domain.arrays import Floats, Ints
from alloyloop.domain.spec.properties import Goal, Objective, Property
from alloyloop.domain.text import fold

_ABOVE_ABSOLUTE_ZERO = {"°c": 273.15, "degc": 273.15, "°f": 459.67, "degf": 459.67}


def absolute_zero(measured: Property) -> float:
    """What to add to a value to count from absolute zero: 273.15 for °C, 459.67 for °F, else 0.

    A ratio of two temperatures has a meaning only on an absolute scale.
    """
    return _ABOVE_ABSOLUTE_ZERO.get(fold(measured.stated_unit), 0)


def weights(objectives: tuple[Objective, ...]) -> Floats:
    """Each objective's weight, scaled to a mean of 1. One that is not stated counts as 1."""
    stated = np.array([objective.weight or 1.0 for objective in objectives])
    return stated / stated.mean()


def merit(objective: Objective, values: Floats) -> Floats:
    """An objective's values, with the sign that makes larger better.

    For a target, the merit is minus the distance from the target.
    """
    if objective.window:
        low, high = objective.window
        return -np.maximum(np.maximum(low - values, values - high), 0)
    return values if objective.goal == Goal.MAXIMIZE else -values


def bound_merit(objective: Objective, bounds: Ints) -> Ints:
    """For each result, 1 if the true value is better than stated, -1 if it may be worse, else 0.

    `bounds` is 1 for a result such as `>1000`, -1 for one such as `<0.1`, and 0 for an exact one.
    """
    if objective.window:
        return -np.abs(bounds)
    return bounds if objective.goal == Goal.MAXIMIZE else -bounds


def reference_point(
    objectives: tuple[Objective, ...], merits: Floats, margin: float = 0.1
) -> Floats:
    """The hypervolume's reference point, as merits: (samples, objectives) -> (objectives,).

    An objective without a `reference` gets its worst merit, less `margin` times their range.
    """
    point = np.zeros(len(objectives))
    for column, objective in enumerate(objectives):
        seen = merits[np.isfinite(merits[:, column]), column]
        if objective.reference is not None:
            point[column] = merit(objective, np.array(objective.reference))
        elif len(seen):
            point[column] = seen.min() - margin * (np.ptp(seen) or abs(seen[0]) or 1.0)
    return point
