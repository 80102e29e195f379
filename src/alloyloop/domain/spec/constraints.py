"""Linear constraints on at% and on computed quantities. They are parsed, never evaluated."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from alloyloop.domain.alloys.descriptors import QUANTITIES, quantity
from alloyloop.domain.arrays import Floats
from alloyloop.domain.errors import Refusal, at, nearest

_RELATION = re.compile(r"(<=|>=|==|=|<|>)")
_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,2})?"
_TERM = re.compile(
    rf"([-+]?) ?(?:({_NUMBER}) ?\*? ?)?(?:([A-Za-z_]+) ?(?:([*/]) ?({_NUMBER}))?)? ?"
)
_SLACK = 1e-7


@dataclass(frozen=True)
class Constraint:
    """Σ weight × name + constant ≤ 0."""

    text: str
    weights: Mapping[str, float]
    constant: float

    def excess(
        self, fractions: Floats, elements: Sequence[str], prices: Mapping[str, float]
    ) -> Floats:
        """How far each alloy is from meeting the constraint; 0 where it does."""
        total = np.full(len(fractions), self.constant)
        for name, weight in self.weights.items():
            if name in QUANTITIES:
                total += weight * quantity(name, fractions, elements, prices)
            else:
                total += weight * 100 * fractions[:, elements.index(name)]
        return np.where(total > _SLACK, total, 0.0)


def parse_constraint(text: str, elements: Sequence[str]) -> list[Constraint]:
    """`Al + 2*V <= 30`, `Co = Ni` or `7.5 <= vec < 9`, as the inequalities it stands for."""
    with at(f'"{text}"'):
        plain = " ".join(text.replace("≤", "<=").replace("≥", ">=").split())
        parts = _RELATION.split(plain)
        if len(parts) < 3:
            raise Refusal("a constraint needs <=, >= or =, as in Al + V <= 30.")
        sides = [_linear(side.strip(), elements) for side in parts[::2]]
        found = []
        for left, relation, right in zip(sides, parts[1::2], sides[1:], strict=False):
            for sign in {"<": [1], ">": [-1], "=": [1, -1]}[relation[0]]:
                weights = {name: sign * (left[name] - right[name]) for name in [*left, *right]}
                constant = weights.pop("", 0.0) + (0 if "=" in relation else 100 * _SLACK)
                weights = {name: weight for name, weight in weights.items() if weight}
                found.append(Constraint(text, weights, constant))
        return found


def _linear(side: str, elements: Sequence[str]) -> dict[str, float]:
    """Weight by name, with the constant under the empty name."""
    names = {name.casefold(): name for name in (*elements, *QUANTITIES)}
    weights: dict[str, float] = defaultdict(float)
    position = 0
    while position < len(side) or not weights:
        term = _TERM.match(side, position)
        if not term or not (term[2] or term[3]) or (position and not term[1]):
            raise Refusal("only sums of numbers and multiples of names can be read.")
        sign, factor, word, operation, operand = term.groups()
        if word and word.casefold() not in names:
            hint = nearest(word, names.values())
            raise Refusal(f'"{word}" is neither in elements nor a computed quantity.{hint}')
        if operation == "/" and not float(operand):
            raise Refusal("it divides by zero.")
        scale = float(operand or 1) ** (-1 if operation == "/" else 1)
        weights[names[word.casefold()] if word else ""] += float(sign + (factor or "1")) * scale
        position = term.end()
    return weights
