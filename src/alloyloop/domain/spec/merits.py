"""Objectives as merits, for which larger is better."""

import numpy as np

from alloyloop.domain.arrays import Floats, Ints
from alloyloop.domain.spec.properties import Goal, Objective, Property
from alloyloop.domain.text import fold

_ABOVE_ABSOLUTE_ZERO = {"°c": 273.15, "degc": 273.15, "°f": 459.67, "degf": 459.67}


def absolute_zero(one: Property) -> float:
    """How far the zero of its unit is above absolute zero, from which alone a ratio has meaning."""
    return _ABOVE_ABSOLUTE_ZERO.get(fold(one.stated_unit), 0)


def weights(objectives: tuple[Objective, ...]) -> Floats:
    """Each objective's weight, scaled to a mean of 1. One that is not stated counts as 1."""
    stated = np.array([one.weight or 1.0 for one in objectives])
    return stated / stated.mean()


def merit(objective: Objective, values: Floats) -> Floats:
    """Values turned so that larger is better; for a target, minus the distance from it."""
    if objective.window:
        low, high = objective.window
        return -np.maximum(np.maximum(low - values, values - high), 0)
    return values if objective.goal == Goal.MAXIMIZE else -values


def bound_merit(objective: Objective, bounds: Ints) -> Ints:
    """1 for a bound whose true value is better than its number, -1 if it may be worse, else 0."""
    if objective.window:
        return -np.abs(bounds)
    return bounds if objective.goal == Goal.MAXIMIZE else -bounds


def reference_point(
    objectives: tuple[Objective, ...], merits: Floats, margin: float = 0.1
) -> Floats:
    """The spec's references; where it has none, `margin` ranges below the worst merit seen."""
    point = np.zeros(len(objectives))
    for column, objective in enumerate(objectives):
        seen = merits[np.isfinite(merits[:, column]), column]
        if objective.reference is not None:
            point[column] = merit(objective, np.array(objective.reference))
        elif len(seen):
            point[column] = seen.min() - margin * (np.ptp(seen) or abs(seen[0]) or 1.0)
    return point
