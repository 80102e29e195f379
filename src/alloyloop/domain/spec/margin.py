"""The objective of a spec that has only limits: the smallest margin to any of them, in percent.

It is negative for an alloy that misses a limit. A margin is a share of the limit's own value or,
if that is smaller, of the width of a two-sided limit. Levels and a lone limit at zero have no such
share, so they only have to be met. They give the margin only if no other limit does.
"""

from collections.abc import Iterator, Mapping, Sequence
from math import inf

from alloyloop.domain.errors import Refusal
from alloyloop.domain.expressions.tree import Expression, Kind, Symbol, call, difference, names
from alloyloop.domain.spec.merits import absolute_zero
from alloyloop.domain.spec.properties import Goal, Limit, Objective


class Margin(Objective):
    """Its formula is `margin_formula`."""

    goal: Goal = Goal.MAXIMIZE
    unit: str | None = "%"
    computed: str | None = "the smallest margin to a limit"


def margin_formula(limits: Sequence[Limit], computed: Mapping[str, Expression]) -> Expression:
    """`computed` has the formulas of limits. Those that need no measurement are constraints."""
    values = {one.name: computed.get(one.name, Symbol(Kind.PROPERTY, one.name)) for one in limits}
    margins = [
        call("*", slope, difference(values[one.name], end))
        for one in _deciding([one for one in limits if names(values[one.name], Kind.PROPERTY)])
        for end, slope in _ends(one)
    ]
    return call("min", *margins) if len(margins) > 1 else margins[0]


def widest_margin(tested: Sequence[Limit]) -> float:
    """The most that a result can show: that of the best level, or of the middle of a range."""
    widest = inf
    for limit in _deciding(tested):
        ends = list(_ends(limit))
        if limit.levels:
            own = max(min(slope * (x - end) for end, slope in ends) for x in limit.scores)
            widest = min(widest, own)
        elif len(ends) == 2:
            (low, rise), (high, fall) = ends
            widest = min(widest, (high - low) / (1 / rise - 1 / fall))
    return widest


def _deciding(tested: Sequence[Limit]) -> Sequence[Limit]:
    if not tested:
        raise Refusal("give at least one of [[objectives]], or of [[limits]] on what is measured.")
    graded = [one for one in tested if not one.levels and min(_scales(one).values()) < inf]
    return graded or tested


def _ends(limit: Limit) -> Iterator[tuple[float, float]]:
    """Each end, and the margin for each unit above it."""
    scales = _scales(limit)
    for end, sign in ((limit.min, 1.0), (limit.max, -1.0)):
        if end is not None:
            yield end, sign * (100 / scales[end] if scales[end] < inf else 1)


def _scales(limit: Limit) -> dict[float, float]:
    """By end, the distance from it that counts as 100%. It is infinite if there is none."""
    ends, (low, high) = [end for end in (limit.min, limit.max) if end is not None], limit.window
    if limit.levels:
        return dict.fromkeys(ends, max(limit.scores) - min(limit.scores))
    return {end: min(abs(end + absolute_zero(limit)) or inf, high - low) for end in ends}
