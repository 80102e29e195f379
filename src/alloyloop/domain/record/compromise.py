"""The scale on which shortfalls in different objectives are compared, and their weighted sum.

It is logarithmic, so twice the corrosion rate counts as much as half the strength, in any unit.
Near zero, where a ratio means nothing, it turns linear. Missing a target by its tolerance counts
as a factor of two.
"""

import numpy as np

from alloyloop.domain.arrays import Floats
from alloyloop.domain.record.ranking import ParetoRanking
from alloyloop.domain.spec.merits import absolute_zero, weights
from alloyloop.domain.spec.properties import Goal, Objective

# These were chosen by judgement.
_NEGLIGIBLE_OF_TYPICAL, _NEGLIGIBLE_OF_REFERENCE = 0.01, 0.1
"""A value below these shares of the median and of the `reference` is as good as nothing."""
_TOLERANCE = 0.1
"""A target's widest tolerance, as a share of its size."""
_WHOLE_SCALE = 4.0
"""The factor that the distance from a property's worst level to its best counts as."""


def on_common_scale(ranking: ParetoRanking, merits: Floats) -> Floats:
    """The merits on one logarithmic scale, so that different objectives can be compared.

    A merit is an objective's value with the sign that makes larger better. The shape stays (...,
    objectives).
    """
    columns = []
    for column, objective in enumerate(ranking.spec.objectives):
        merit, seen = merits[..., column], ranking.values[ranking.eligible, column]
        if objective.levels:
            columns.append(np.log(_WHOLE_SCALE) * merit / np.ptp(objective.scores))
        elif objective.window:
            columns.append(-np.log1p(-merit / tolerance(objective, objective.window, seen)))
        else:
            zero = (
                absolute_zero(objective)
                if objective.goal == Goal.MAXIMIZE
                else -absolute_zero(objective)
            )
            columns.append(np.arcsinh((merit + zero) / _linear_below(objective, seen)))
    return np.stack(columns, axis=-1)


def compromise(ranking: ParetoRanking, merits: Floats, rivals: Floats | None = None) -> Floats:
    """Each alloy's weighted squared distance from the best merits: (..., objectives) -> (...).

    Less is better. The distance is measured on the common scale, from the best merit in each
    objective among `rivals`, which by default are `merits` themselves.
    """
    table = on_common_scale(ranking, merits)
    ideal = table if rivals is None else on_common_scale(ranking, rivals)
    shortfalls = np.maximum(ideal.reshape(-1, table.shape[-1]).max(axis=0) - table, 0)
    return np.asarray(((weights(ranking.spec.objectives) * shortfalls) ** 2).sum(axis=-1))


def _linear_below(objective: Objective, seen: Floats) -> float:
    """The absolute value below which an objective's scale is linear, and not logarithmic.

    `seen` has the objective's values of the eligible samples: (samples,).
    """
    seen = seen + absolute_zero(objective)
    typical = _typical(seen)
    # No ratio says how far a value is from a best value of zero, or from one of the other sign.
    if (seen < 0).any() or (objective.goal == Goal.MINIMIZE and (seen == 0).any()):
        return typical
    reference = 0 if objective.reference is None else objective.reference + absolute_zero(objective)
    return max(_NEGLIGIBLE_OF_TYPICAL * typical, _NEGLIGIBLE_OF_REFERENCE * abs(reference))


def tolerance(objective: Objective, window: tuple[float, float], seen: Floats) -> float:
    """How far a value may miss an objective's target `window` before it counts as twice as bad.

    It is the smallest of the window's width, the distance to the reference, and a tenth of the size
    of the values. `seen` has the objective's values so far: (samples,).
    """
    (low, high), zero = window, absolute_zero(objective)
    size = max(min(abs(low + zero), abs(high + zero)), _typical(seen + zero))
    widths = [_TOLERANCE * size, high - low]
    if objective.reference is not None:
        widths.append(max(low - objective.reference, objective.reference - high))
    return min(width for width in widths if width > 0)


def _typical(seen: Floats) -> float:
    """The median absolute value of the numbers that are not zero, or 1 if there are none."""
    sizes = np.abs(seen[seen != 0])
    return float(np.median(sizes)) if len(sizes) else 1.0
