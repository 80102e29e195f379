"""Fitting a family's range of an element to the constraints and the step of a spec."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from math import ceil, floor

from alloyloop.domain.errors import Refusal
from alloyloop.domain.expressions.parser import parse_relations
from alloyloop.domain.expressions.tree import Symbol
from alloyloop.domain.knowledge.families import Range

_ABOVE_LEAST = 1.5
"""An element with only a lower limit is taken to go up to this multiple of it."""


def ranges_in(constraints: Sequence[str], elements: Collection[str]) -> dict[str, Range]:
    """The ranges that constraints such as `Cr >= 12` give to single elements."""
    lows: dict[str, float] = {}
    highs: dict[str, float] = {}
    for lesser, greater in (pair for text in constraints for pair in _ordered(text)):
        if isinstance(lesser, Symbol) and isinstance(greater, float):
            highs[lesser.name] = min(max(greater, 0), 100)
        elif isinstance(greater, Symbol) and isinstance(lesser, float) and 0 < lesser < 100:
            lows[greater.name] = lesser
    return {
        name: (lows.get(name, 0), highs.get(name, min(_ABOVE_LEAST * lows.get(name, 0), 100)))
        for name in elements
        if name in lows or name in highs
    }


def merged_range(usual: Range, constrained: Range | None) -> Range:
    """An element's usual range, adapted to the range that the spec's constraints give it.

    An upper limit alone replaces the usual one. With a lower limit, the range starts there and ends
    at the higher of the two upper ends.
    """
    if not constrained:
        return usual
    low, high = constrained
    if not low:
        return usual[0] if usual[0] < high else 0, high
    return low, max(high, usual[1]) if low < high else low


def around_steps(ends: Range, step: float) -> Range:
    """The range, rounded outwards to multiples of `step` if it holds fewer than two of them."""
    low, high = (round(end / step, 9) for end in ends)
    if floor(high) > ceil(low) or not high:
        return ends
    return round(floor(low) * step, 9), min(round(ceil(high) * step, 9), 100)


def _ordered(text: str) -> Iterator[tuple[object, object]]:
    """Yields (lesser side, greater side) for each comparison in a constraint's text.

    An equality gives both orders. A faulty text gives no pairs, since it is refused elsewhere.
    """
    with suppress(Refusal):
        sides, relations = parse_relations(text)
        for left, relation, right in zip(sides, relations, sides[1:], strict=False):
            if relation[0] != ">":
                yield left, right
            if relation[0] != "<":
                yield right, left
