"""What a spec's limits and objectives ask of each charge."""

from collections.abc import Mapping, Sequence

from alloyloop.domain.expressions.tree import Expression, Symbol, SymbolKind, as_linear, names
from alloyloop.domain.spec.charges import Cap
from alloyloop.domain.spec.constraints import Constraint
from alloyloop.domain.spec.properties import Objective

_GOALS = {"co2": "minimize", "recycled_share": "maximize"}
"""The direction in which each quantity of a charge, other than its cost, is better."""


def charge_caps(constraints: Sequence[Constraint]) -> list[Cap]:
    """The linear constraints on only `co2` or only `recycled_share`, each as a `Cap`."""
    return [
        Cap(name, weights[symbol], weights.get(None, 0.0))
        for constraint in constraints
        for name in _GOALS
        if constraint.symbols == [symbol := Symbol(SymbolKind.QUANTITY, name)]
        if (weights := as_linear(constraint.expression))
    ]


def charge_goal(
    objectives: Sequence[Objective],
    computed: Mapping[str, Expression],
    constraints: Sequence[Constraint],
) -> str:
    """The quantity that a charge is optimised for: "cost", "co2" or "recycled_share".

    It is the cost, unless no formula uses the cost and an objective is one of the other two.
    """
    formulas = [*computed.values(), *(entry.expression for entry in constraints)]
    if any("cost" in names(formula, SymbolKind.QUANTITY) for formula in formulas):
        return "cost"
    goals = (
        name
        for entry in objectives
        for name, goal in _GOALS.items()
        if entry.goal == goal and computed.get(entry.name) == Symbol(SymbolKind.QUANTITY, name)
    )
    return next(goals, "cost")
