"""Linear constraints on amounts, treatments and other numbers. They are parsed, never run."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from alloyloop.domain.alloys.descriptors import QUANTITIES
from alloyloop.domain.arrays import Floats
from alloyloop.domain.errors import Refusal, at, nearest
from alloyloop.domain.spec.process import Variable
from alloyloop.domain.text import fold

_QUOTED = r""""[^"]+"|'[^']+'"""
_RELATION = re.compile(rf"{_QUOTED}|(<=|>=|==|=|<|>)")
_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,2})?"
_NAME = rf"(?i:count) ?\([^()]*\)|[^\W\d]\w*|{_QUOTED}"
_TERM = re.compile(rf"([-+]?) ?(?:({_NUMBER}) ?\*? ?)?(?:({_NAME}) ?(?:([*/]) ?({_NUMBER}))?)? ?")
_SLACK = 1e-7
_STRICT = 100 * _SLACK
"""How far below its bound `<` keeps a sum."""


class Kind(Enum):
    AMOUNT = auto()
    PRESENCE = auto()
    """1 if the alloy has the element, for `count`."""
    QUANTITY = auto()
    VARIABLE = auto()
    COLUMN = auto()


class Symbol(NamedTuple):
    kind: Kind
    name: str


@dataclass(frozen=True)
class Constraint:
    """Σ weight × symbol + constant ≤ 0."""

    text: str
    weights: Mapping[Symbol, float]
    constant: float

    @property
    def kinds(self) -> set[Kind]:
        return {symbol.kind for symbol in self.weights}

    def names(self, kind: Kind) -> dict[str, float]:
        return {one.name: weight for one, weight in self.weights.items() if one.kind is kind}

    def excess(self, values: Callable[[Symbol], Floats], count: int) -> Floats:
        """How far each candidate is from meeting it; 0 where it does.

        It does not bind where one of its variables has no value. A blank in the pool fails it.
        """
        total, blank = np.full(count, self.constant), np.zeros(count, dtype=bool)
        for symbol, weight in self.weights.items():
            total += weight * (found := values(symbol))
            blank |= np.isnan(found) & (symbol.kind is Kind.COLUMN)
        return np.where(total > _SLACK, total, blank)


def parse_constraint(
    text: str, elements: Sequence[str], variables: Sequence[Variable] = ()
) -> list[Constraint]:
    """`Al + 2*V <= 30`, `count(Nb, Ta) <= 1` or `7.5 <= vec < 9`, as its inequalities."""
    with at(f'"{text}"'):
        plain = " ".join(text.replace("≤", "<=").replace("≥", ">=").replace("−", "-").split())
        relations = [match for match in _RELATION.finditer(plain) if match[1]]
        if not relations:
            raise Refusal("a constraint needs <=, >= or =, as in Al + V <= 30.")
        edges = [0, *(edge for match in relations for edge in match.span()), len(plain)]
        written = (
            plain[start:end].strip() for start, end in zip(edges[::2], edges[1::2], strict=True)
        )
        sides = [_linear(side, elements, variables) for side in written]
        found = []
        for left, match, right in zip(sides, relations, sides[1:], strict=False):
            for sign in {"<": [1], ">": [-1], "=": [1, -1]}[match[1][0]]:
                gaps = {key: sign * (left[key] - right[key]) for key in [*left, *right]}
                constant = gaps.get(None, 0.0) + (0 if "=" in match[1] else _STRICT)
                weights = {symbol: weight for symbol, weight in gaps.items() if symbol and weight}
                found.append(Constraint(text, weights, constant))
        return found


def _linear(
    side: str, elements: Sequence[str], variables: Sequence[Variable]
) -> dict[Symbol | None, float]:
    """Weight by symbol, with the constant under None."""
    weights: dict[Symbol | None, float] = defaultdict(float)
    position = 0
    while position < len(side) or not weights:
        term = _TERM.match(side, position)
        if not term or not (term[2] or term[3]) or (position and not term[1]):
            raise Refusal("only sums of numbers and multiples of names can be read.")
        sign, factor, word, operation, operand = term.groups()
        if operation == "/" and not float(operand):
            raise Refusal("it divides by zero.")
        scale = float(operand or 1) ** (-1 if operation == "/" else 1)
        for symbol in _symbols(word, elements, variables) if word else [None]:
            weights[symbol] += float(sign + (factor or "1")) * scale
        position = term.end()
    return weights


def _symbols(word: str, elements: Sequence[str], variables: Sequence[Variable]) -> list[Symbol]:
    by_key = {name.casefold(): name for name in elements}
    if word.endswith(")") and word[0] not in "\"'":
        counted = re.findall(r"[^\s,+]+", word[word.index("(") + 1 : -1])
        if foreign := [name for name in counted or [""] if name.casefold() not in by_key]:
            raise Refusal(f'count takes elements of the space, and "{foreign[0]}" is none.')
        return [
            Symbol(Kind.PRESENCE, by_key[name])
            for name in dict.fromkeys(map(str.casefold, counted))
        ]
    quoted, name = word[0] in "\"'", word.strip("\"'")
    if not quoted and (key := name.casefold()) in by_key:
        return [Symbol(Kind.AMOUNT, by_key[key])]
    if not quoted and name.casefold() in QUANTITIES:
        return [Symbol(Kind.QUANTITY, name.casefold())]
    for variable in variables:
        if fold(name) in (fold(variable.name), fold(variable.column or "")):
            if not variable.numeric:
                raise Refusal(f"{variable.name} has words as levels. Use only_if to depend on it.")
            return [Symbol(Kind.VARIABLE, variable.name)]
    if quoted:
        return [Symbol(Kind.COLUMN, name)]
    hint = nearest(name, [*elements, *(variable.name for variable in variables), *QUANTITIES])
    raise Refusal(
        f'"{name}" is neither in elements nor a process variable or a computed quantity.{hint} '
        "A column of the pool goes in quotes."
    )
