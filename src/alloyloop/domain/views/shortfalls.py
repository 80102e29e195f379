"""How an alloy misses its targets, in words."""

from collections.abc import Iterator

from alloyloop.domain.record.compromise import tolerance
from alloyloop.domain.record.ranking import ParetoRanking


def missed_targets(ranking: ParetoRanking, row: int) -> Iterator[str]:
    """Yields a phrase for each objective in which `ranking.records[row]` misses the target.

    It misses a range by lying outside it, and a single value by more than `tolerance`.
    """
    for column, objective in enumerate(ranking.spec.objectives):
        if not (window := objective.window):
            continue
        (low, high), miss = window, -float(ranking.merits[row, column])
        if low < high:
            target, room = f"{objective.shown(low)} to {objective.amount(high)}", 0.0
        else:
            target = objective.amount(high)
            room = tolerance(objective, window, ranking.values[ranking.eligible, column])
        value, bound = ranking.values[row, column], ranking.bounds[row, column]
        if miss > 0 and (objective.levels or bound):
            shown = objective.amount(value, bound)
            yield f"its {objective.bare_name} is {shown}, and the target is {target}"
        elif miss > room:
            side = "below" if value < low else "above"
            gap = objective.amount(miss)
            yield f"its {objective.bare_name} is {gap} {side} the target of {target}"
