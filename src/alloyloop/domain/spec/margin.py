"""The objective of a spec that has only limits: the smallest margin to any of them, in percent.

The docstring of `Limit` defines the margin.
"""

from collections.abc import Iterator, Mapping, Sequence
from math import inf

from alloyloop.domain.errors import Refusal
from alloyloop.domain.expressions.tree import (
    Expression,
    Symbol,
    SymbolKind,
    call,
    difference,
    names,
)
from alloyloop.domain.spec.merits import absolute_zero
from alloyloop.domain.spec.properties import Goal, Limit, Objective


class Margin(Objective):
    """The implied objective of a spec with only limits. `margin_formula` gives its formula."""

    goal: Goal = Goal.MAXIMIZE
    unit: str | None = "%"
    computed: str | None = "the smallest margin to a limit"


def margin_formula(limits: Sequence[Limit], computed: Mapping[str, Expression]) -> Expression:
    """The formula of the smallest margin to a limit, in percent.

    `computed` has the formulas of the computed limits. A limit that needs no measurement is a
    constraint, and has no margin.
    """
    values = {
        limit.name: computed.get(limit.name, Symbol(SymbolKind.PROPERTY, limit.name))
        for limit in limits
    }
    margins = [
        call("*", slope, difference(values[limit.name], end))
        for limit in _deciding(
            [limit for limit in limits if names(values[limit.name], SymbolKind.PROPERTY)]
        )
        for end, slope in _ends(limit)
    ]
    return call("min", *margins) if len(margins) > 1 else margins[0]


def widest_margin(tested: Sequence[Limit]) -> float:
    """The largest margin in percent that any alloy could have to these limits; may be infinite.

    It is the margin of the best level, or of the middle of a two-sided limit.
    """
    widest = inf
    for limit in _deciding(tested):
        ends = list(_ends(limit))
        if limit.levels:
            best_level = max(min(slope * (x - end) for end, slope in ends) for x in limit.scores)
            widest = min(widest, best_level)
        elif len(ends) == 2:
            (low, rise), (high, fall) = ends
            widest = min(widest, (high - low) / (1 / rise - 1 / fall))
    return widest


def _deciding(tested: Sequence[Limit]) -> Sequence[Limit]:
    """The limits that enter the margin: all but those on levels and those with a lone end at 0.

    If that leaves none, all of them enter it. An empty list is refused.
    """
    if not tested:
        raise Refusal("give at least one of [[objectives]], or of [[limits]] on what is measured.")
    graded = [limit for limit in tested if not limit.levels and min(_scales(limit).values()) < inf]
    return graded or tested


def _ends(limit: Limit) -> Iterator[tuple[float, float]]:
    """Yields (end, slope) for a limit's min and max, where margin = slope × (value - end)."""
    scales = _scales(limit)
    for end, sign in ((limit.min, 1.0), (limit.max, -1.0)):
        if end is not None:
            yield end, sign * (100 / scales[end] if scales[end] < inf else 1)


def _scales(limit: Limit) -> dict[float, float]:
    """By a limit's min and max, the distance from that end that is a margin of 100%.

    It is infinite for a lone end at 0.
    """
    ends, (low, high) = [end for end in (limit.min, limit.max) if end is not None], limit.window
    if limit.levels:
        return dict.fromkeys(ends, max(limit.scores) - min(limit.scores))
    return {end: min(abs(end + absolute_zero(limit)) or inf, high - low) for end in ends}
