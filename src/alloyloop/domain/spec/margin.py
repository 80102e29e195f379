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
    tested = [one for one in limits if names(values[one.name], Kind.PROPERTY)]
    if not tested:
        raise Refusal("give at least one of [[objectives]], or of [[limits]] on what is measured.")
    graded = [one for one in tested if not one.levels and all(x < inf for *_, x in _ends(one))]
    margins = [
        call("*", sign * (100 / scale if scale < inf else 1.0), difference(values[one.name], end))
        for one in graded or tested
        for end, sign, scale in _ends(one)
    ]
    return call("min", *margins) if len(margins) > 1 else margins[0]


def _ends(limit: Limit) -> Iterator[tuple[float, float, float]]:
    """Each end, the direction in which it is met, and the distance that counts as 100%."""
    low, high = limit.window
    for end, sign in ((low, 1.0), (high, -1.0)):
        if abs(end) < inf and limit.levels:
            yield end, sign, max(limit.scores) - min(limit.scores)
        elif abs(end) < inf:
            yield end, sign, min(abs(end + absolute_zero(limit)) or inf, high - low)
