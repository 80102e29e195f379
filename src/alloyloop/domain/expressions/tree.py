"""A formula as a tree, and its value for many alloys at once."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property, reduce
from math import inf, isfinite
from typing import Any, NamedTuple

import numpy as np

from alloyloop.domain.arrays import Floats
from alloyloop.domain.errors import Refusal

MAX_SIZE, MAX_DEPTH = 5000, 60
"""The most terms and the most levels of a tree, with its named formulas and laws written out."""


class SymbolKind(Enum):
    """What a symbol stands for."""

    NAME = auto()
    """A bare word as it was written, before a scope gives it a meaning."""
    QUOTED = auto()
    """A name in quotes as it was written, before a scope gives it a meaning."""
    AMOUNT = auto()
    """An element's amount in the space's unit."""
    CONVERTED = auto()
    """An amount in wt% for a space in at%, or in at% for a space in wt%."""
    PRESENCE = auto()
    """1 if the alloy has the element, for `count`."""
    QUANTITY = auto()
    """A computed quantity, such as the density or the cost."""
    VARIABLE = auto()
    """A numeric process variable."""
    COLUMN = auto()
    """A column of the pool."""
    PROPERTY = auto()
    """A measured property."""


class Symbol(NamedTuple):
    """A name in a formula, and the kind of thing that it stands for."""

    kind: SymbolKind
    name: str


@dataclass(frozen=True)
class Call:
    """An operator or a function, with its arguments."""

    function: str
    arguments: tuple["Expression", ...]

    def __post_init__(self) -> None:
        if self.size > MAX_SIZE or self.depth > MAX_DEPTH:
            raise Refusal(
                f"it is too large. A formula may have {MAX_SIZE:,} terms and {MAX_DEPTH} levels, "
                "with those of the formulas that it names."
            )

    @cached_property
    def size(self) -> int:
        """The number of calls, symbols and numbers in this tree."""
        return 1 + sum(
            argument.size if isinstance(argument, Call) else 1 for argument in self.arguments
        )

    @cached_property
    def depth(self) -> int:
        """The number of levels of calls in this tree."""
        return 1 + max(
            (argument.depth for argument in self.arguments if isinstance(argument, Call)), default=0
        )


Expression = float | Symbol | Call
Linear = dict[Symbol | None, float]
"""The weight of each symbol in a sum, with the constant under None."""


class Function(NamedTuple):
    """A function on arrays, with the fewest and the most arguments that it takes."""

    apply: Callable[..., Any]
    fewest: int = 1
    most: float = 1


def _of_many(pairwise: Callable[[Any, Any], Any], fewest: int = 1) -> Function:
    """A function of any number of arguments, which applies `pairwise` from left to right."""
    return Function(lambda *values: reduce(pairwise, values), fewest, inf)


def _comparison(holds: Callable[[Any, Any], Any]) -> Function:
    """A comparison that gives 1 or 0, or NaN if either side is NaN."""
    return Function(lambda a, b: np.where(np.isnan(a) | np.isnan(b), np.nan, holds(a, b)), 2, 2)


FUNCTIONS = {
    "sqrt": Function(np.sqrt),
    "exp": Function(np.exp),
    "ln": Function(np.log),
    "log10": Function(np.log10),
    "log2": Function(np.log2),
    "abs": Function(np.abs),
    "sin": Function(np.sin),
    "cos": Function(np.cos),
    "tan": Function(np.tan),
    "tanh": Function(np.tanh),
    "pow": Function(np.power, 2, 2),
    "min": _of_many(np.minimum, 2),
    "max": _of_many(np.maximum, 2),
    "clip": Function(np.clip, 3, 3),
    "if": Function(lambda test, a, b: np.where(np.isnan(test), np.nan, np.where(test, a, b)), 3, 3),
}
OR_ELSE, ANY = "or else", "any"
"""Two operations that skip NaN: the first argument that has a value, and the largest one."""
_OPERATIONS = FUNCTIONS | {
    OR_ELSE: Function(lambda value, instead: np.where(np.isnan(value), instead, value), 2, 2),
    ANY: _of_many(np.fmax),
    "+": _of_many(np.add),
    "*": _of_many(np.multiply),
    "/": Function(np.divide, 2, 2),
    "<": _comparison(np.less),
    "<=": _comparison(np.less_equal),
    ">": _comparison(np.greater),
    ">=": _comparison(np.greater_equal),
    "=": _comparison(np.isclose),
}


def call(function: str, *arguments: Expression) -> Expression:
    """A node that applies the function to the arguments, or its value if they are all numbers."""
    if function == "/" and arguments[1] == 0:
        raise Refusal("it divides by zero.")
    node = Call(function, arguments)
    if all(isinstance(argument, float) for argument in arguments):
        with np.errstate(all="ignore"):
            value = float(_OPERATIONS[function].apply(*arguments))
        # ln(0) may still have a meaning inside max or exp.
        return value if isfinite(value) else node
    return node


def difference(left: Expression, right: Expression) -> Expression:
    """The expression `left - right`."""
    return call("+", left, call("*", -1.0, right))


def evaluate(expression: Expression, values: Callable[[Symbol], Floats], count: int) -> Floats:
    """The expression's value for each of `count` alloys, or NaN where it has none: (count,).

    `values` gives the alloys' values of a symbol.
    """
    by_symbol = {symbol: values(symbol) for symbol in symbols(expression)}

    def value(part: Expression) -> Any:
        if isinstance(part, Call):
            return _OPERATIONS[part.function].apply(*map(value, part.arguments))
        return by_symbol[part] if isinstance(part, Symbol) else part

    with np.errstate(all="ignore"):
        result = value(expression) + np.zeros(count)
    return np.where(np.isfinite(result), result, np.nan)


def symbols(expression: Expression, kind: SymbolKind | None = None) -> list[Symbol]:
    """Each symbol of the expression once, in written order. With `kind`, only that kind."""
    return [symbol for symbol in dict.fromkeys(_leaves(expression)) if kind in (None, symbol.kind)]


def names(expression: Expression, kind: SymbolKind) -> list[str]:
    """The names of the expression's symbols of one kind, each once."""
    return [symbol.name for symbol in symbols(expression, kind)]


def _leaves(expression: Expression) -> Iterator[Symbol]:
    if isinstance(expression, Symbol):
        yield expression
    elif isinstance(expression, Call):
        for argument in expression.arguments:
            yield from _leaves(argument)


def as_linear(expression: Expression) -> Linear | None:
    """The weight of each symbol and the constant, if the expression is linear; otherwise None."""
    if isinstance(expression, Symbol):
        return {expression: 1.0}
    if not isinstance(expression, Call):
        return {None: expression}
    function, arguments = expression.function, expression.arguments
    numbers = [argument for argument in arguments if isinstance(argument, float)]
    if function == "+":
        scale, terms = 1.0, list(arguments)
    elif function == "*" and len(numbers) == len(arguments) - 1:
        scale = float(np.prod(numbers))
        terms = [argument for argument in arguments if not isinstance(argument, float)]
    elif function == "/" and isinstance(arguments[1], float):
        scale, terms = 1 / arguments[1], [arguments[0]]
    else:
        return None
    total: Linear = defaultdict(float)
    for term in terms:
        if (weights := as_linear(term)) is None:
            return None
        for symbol, weight in weights.items():
            total[symbol] += scale * weight
    return dict(total)
