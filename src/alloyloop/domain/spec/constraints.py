"""Constraints on amounts, treatments and other numbers that are known before a sample is made."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from alloyloop.domain.arrays import Floats
from alloyloop.domain.errors import Refusal, at
from alloyloop.domain.expressions.parser import parse_relations
from alloyloop.domain.expressions.tree import (
    Call,
    Expression,
    Linear,
    Symbol,
    SymbolKind,
    as_linear,
    call,
    difference,
    evaluate,
    symbols,
)
from alloyloop.domain.spec.scope import Scope
from alloyloop.domain.spec.steps import FINEST_STEP

_TOLERANCE = 1e-7
"""How far above 0 rounding may take the expression of a constraint that is met."""
_STRICT = 100 * _TOLERANCE
"""How far below its bound `<` keeps a value."""
_NO_VALUE = 100.0
"""The excess of an alloy for which a formula has no value."""


@dataclass(frozen=True)
class Constraint:
    """One inequality, `expression` ≤ 0, with the `text` that it was written as."""

    text: str
    expression: Expression

    @cached_property
    def symbols(self) -> list[Symbol]:
        """Each symbol in the expression, once."""
        return symbols(self.expression)

    @cached_property
    def kinds(self) -> set[SymbolKind]:
        """The kinds of symbol that the expression has."""
        return {symbol.kind for symbol in self.symbols}

    @cached_property
    def linear(self) -> Linear:
        """The expression's weights and constant if it is linear in the amounts; else empty."""
        weights = as_linear(self.expression) if self.kinds == {SymbolKind.AMOUNT} else None
        return {symbol: weight for symbol, weight in (weights or {}).items() if weight}

    @property
    def constant(self) -> float:
        """The constant term of a linear constraint; 0 for any other."""
        return self.linear.get(None, 0.0)

    @property
    def weights(self) -> Mapping[str, float]:
        """The weight of each element in a linear constraint; empty for any other."""
        return {symbol.name: weight for symbol, weight in self.linear.items() if symbol}

    def names(self, kind: SymbolKind) -> list[str]:
        """The names of the expression's symbols of this kind."""
        return [symbol.name for symbol in self.symbols if symbol.kind is kind]

    def excess(self, values: Callable[[Symbol], Floats], count: int) -> Floats:
        """How far each of `count` candidates is from meeting the constraint, or 0: (count,).

        `values` gives the candidates' values of a symbol. The constraint is met where one of its
        process variables has no value. Anything else that leaves it without a value, such as a
        blank in the pool or a division by zero, breaks it.
        """
        by_symbol = {symbol: values(symbol) for symbol in self.symbols}
        total = evaluate(self.expression, by_symbol.__getitem__, count)
        excess = np.where(np.isnan(total), _NO_VALUE, np.where(total > _TOLERANCE, total, 0))
        for kind, instead in ((SymbolKind.VARIABLE, 0), (SymbolKind.COLUMN, _NO_VALUE)):
            for name in self.names(kind):
                excess[np.isnan(by_symbol[Symbol(kind, name)])] = instead
        return excess


def parse_constraint(text: str, scope: Scope) -> list[Constraint]:
    """A text such as `Al + 2*V <= 30` or `1.2 <= Mg / Si < 2`, parsed into inequalities."""
    with at(f'"{text}"'):
        written, relations = parse_relations(text)
        if not relations:
            raise Refusal("a constraint needs <=, >= or =, as in Al + V <= 30.")
        sides = scope.bound(written)
        return [
            Constraint(text, expression)
            for left, relation, right in zip(sides, relations, sides[1:], strict=False)
            for expression in inequalities(left, relation, right)
        ]


def inequalities(left: Expression, relation: str, right: Expression) -> Iterator[Expression]:
    """The expressions that are all at most 0 where `left relation right` holds.

    A ratio of amounts is multiplied out, and its divisor must then be above 0.
    """
    margin = 0.0 if "=" in relation else _STRICT
    if isinstance(right, float) and (ratio := _ratio(left)):
        left, right = ratio[0], call("*", right, ratio[1])
    elif isinstance(left, float) and (ratio := _ratio(right)):
        left, right = call("*", left, ratio[1]), ratio[0]
    else:
        ratio = None
    if ratio:
        yield difference(FINEST_STEP / 2, ratio[1])
    for sign in {"<": [1.0], ">": [-1.0], "=": [1.0, -1.0]}[relation[0]]:
        gap = difference(left, right)
        # The tolerance is absolute, so a bound far below 1 would be lost in it.
        bounds = [abs(side) for side in (left, right) if isinstance(side, float) and side]
        scale = 1.0 if as_linear(gap) and max(bounds, default=1) > 1e-3 else min([1.0, *bounds])
        yield call("+", call("*", sign / scale, gap), margin)


def has_a_value(name: str, expression: Expression) -> list[Constraint]:
    """A list of one constraint that `expression` is not NaN; empty if the expression is linear.

    A linear expression always has a value. `name` is for the constraint's text.
    """
    if as_linear(expression) is not None:
        return []
    return [Constraint(f"that {name} has a value", Call("*", (0.0, expression)))]


def _ratio(side: Expression) -> tuple[Expression, Expression] | None:
    """The dividend and the divisor of a ratio whose divisor is a sum of amounts; else None.

    Multiplied out, `Mg / Si = 2` is linear, and the search can then solve for it.
    """
    if not (isinstance(side, Call) and side.function == "/"):
        return None
    weights = as_linear(side.arguments[1]) or {None: -1.0}
    is_sum = all(
        key and key.kind is SymbolKind.AMOUNT and weight > 0 for key, weight in weights.items()
    )
    return (side.arguments[0], side.arguments[1]) if is_sum else None
