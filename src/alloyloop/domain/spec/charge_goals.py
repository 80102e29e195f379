"""What a spec's limits and objectives ask of each charge."""

from collections.abc import Mapping, Sequence

from alloyloop.domain.expressions.tree import Expression, Kind, Symbol, as_linear, names
from alloyloop.domain.spec.constraints import Constraint
from alloyloop.domain.spec.properties import Objective
from alloyloop.domain.spec.yard import Cap

_GOALS = {"co2": "minimize", "recycled_share": "maximize"}


def charge_caps(constraints: Sequence[Constraint]) -> list[Cap]:
    """The constraints and limits that bound the CO₂ or the recycled share alone."""
    return [
        Cap(name, weights[symbol], weights.get(None, 0.0))
        for one in constraints
        for name in _GOALS
        if one.symbols == [symbol := Symbol(Kind.QUANTITY, name)]
        if (weights := as_linear(one.expression))
    ]


def charge_goal(
    objectives: Sequence[Objective],
    computed: Mapping[str, Expression],
    constraints: Sequence[Constraint],
) -> str:
    """`cost`, unless no formula uses it and an objective is the CO₂ or the recycled share."""
    formulas = [*computed.values(), *(one.expression for one in constraints)]
    if any("cost" in names(formula, Kind.QUANTITY) for formula in formulas):
        return "cost"
    goals = (
        name
        for one in objectives
        for name, goal in _GOALS.items()
        if one.goal == goal and computed.get(one.name) == Symbol(Kind.QUANTITY, name)
    )
    return next(goals, "cost")
