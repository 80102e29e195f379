"""Finding points in a region that is too narrow for random draws to hit."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np
from numpy.random import Generator

from alloyloop.domain.arrays import Floats, Ints

Points = TypeVar("Points", Floats, Ints)


def walk(
    points: Points,
    moved: Callable[[Points, Generator], Points],
    violation: Callable[[Points], Floats],
    rng: Generator,
    turns: int,
) -> Points:
    """The points after up to `turns` random moves, none of which raises a point's violation.

    `moved` proposes a move for every point. `violation` says how far each point is from meeting the
    rules, and is 0 where it does.
    """
    points, distance = points.copy(), violation(points)
    for turn in range(turns):
        if turn % 100 == 60 and len(inside := np.flatnonzero(distance == 0)):
            if len(inside) == len(points):
                break
            # Those that are stuck start again from those that are not, and drift apart.
            points[distance > 0] = points[rng.choice(inside, len(points) - len(inside))]
            distance[:] = 0
        trial = moved(points, rng)
        trial = moved(trial, rng) if turn % 3 == 0 else trial
        trial_distance = violation(trial)
        better = trial_distance <= distance
        points[better], distance[better] = trial[better], trial_distance[better]
    return points
