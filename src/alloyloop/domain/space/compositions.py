"""The compositions of a grid: listed if they are few, and sampled if they are many."""

from abc import ABC, abstractmethod

import numpy as np
from numpy.random import Generator

from alloyloop.domain.arrays import Bools, Floats, Ints
from alloyloop.domain.errors import Refusal
from alloyloop.domain.space.rules import Rules, empty_space_refusal, violation
from alloyloop.domain.space.walk import walk
from alloyloop.domain.spec.space import SpaceSpec

MAX_ENUMERATED = 12_000_000
"""The most cells (alloys × elements) that may be held while constraints are applied."""
_WALK_TURNS = 1500
_MIN_WALKERS = 256


class CompositionGrid(ABC):
    """The compositions that a space's steps, bounds and constraints allow.

    Amounts are whole numbers, called units, so that they are exact and add up to exactly 100%.
    """

    total: int
    """The number of units in a whole alloy."""
    low: Ints
    """The lower bound of each element, in units: (elements,)."""
    high: Ints
    """The upper bound of each element, in units: (elements,)."""
    listed: Ints | None
    """Every allowed composition in units, (alloys, elements), or None if they are too many."""

    def __init__(self, space: SpaceSpec, rules: Rules) -> None:
        self._space, self._rules, self._elements = space, rules, rules.elements

    def amounts(self, units: Ints) -> Floats:
        """Amounts in the grid's integer units, converted to at% or wt% as the space uses."""
        return 100.0 * units / self.total

    def draw(self, count: int, rng: Generator) -> Ints:
        """Up to `count` random allowed compositions, in integer units: (alloys, elements).

        They come from all over the grid. There is at least one, or else the space is refused as
        empty.
        """
        if self.listed is not None:
            return self.listed[rng.integers(len(self.listed), size=count)]
        units = self._scattered(count, rng)
        good = self._allowed(units)
        if good.mean() >= 0.5:
            return units[good]
        walkers = units[~good][: max(_MIN_WALKERS, count // 4)]
        walked = walk(walkers, self._moved, self._violation, rng, _WALK_TURNS)
        units = np.vstack([units[good], walked[self._allowed(walked)]])
        if not len(units):
            raise empty_space_refusal(self._rules.of_amounts(self.amounts(walked)))
        return units

    def near(self, amounts: Floats, rng: Generator) -> tuple[Ints, Bools]:
        """Each alloy's nearest grid point after 0 to 3 random moves, and whether it is allowed.

        `amounts` is in percent, and the points are in integer units. Both are (alloys, elements).
        """
        units = self._nearest(amounts)
        for share in (0.85, 0.5, 0.25):
            moves = rng.random(len(units)) < share
            units[moves] = self._moved(units[moves], rng)
        return units, self._allowed(units)

    @abstractmethod
    def _scattered(self, count: int, rng: Generator) -> Ints:
        """`count` random grid points in integer units, which may break the rules."""

    @abstractmethod
    def _moved(self, units: Ints, rng: Generator) -> Ints:
        """Each grid point after one random move, which need not keep the rules."""

    @abstractmethod
    def _nearest(self, amounts: Floats) -> Ints:
        """The grid point nearest to each alloy.

        `amounts` is in percent, and the result is in integer units. Both are (alloys, elements).
        """

    def _violation(self, units: Ints) -> Floats:
        """How far each grid point is from meeting all rules on amounts, or 0 if it does."""
        return violation(self._rules.of_amounts(self.amounts(units)), len(units))

    def _allowed(self, units: Ints) -> Bools:
        """Whether each grid point meets all rules on amounts."""
        return self._violation(units) == 0

    def _kept(self, units: Ints) -> Ints:
        """The grid points in `units` that meet all rules on amounts.

        `units` must be the whole grid, since the space is refused as empty if none does.
        """
        if not (meets := self._allowed(units)).any():
            raise empty_space_refusal(self._rules.of_amounts(self.amounts(units)))
        return units[meets]

    def _check_steps(self) -> None:
        """Refuses bounds that hold no multiple of their step, or whose lows pass 100%."""
        unit = self._space.shown_unit
        for name, step in self._space.steps.items():
            low, high = self._space.bounds_of(name)
            if low == 0 < high <= 1 and high < step:
                raise Refusal(
                    f"the bounds of {name} end at {high:g} {unit}, below the step of {step:g}. "
                    f"Give them in {unit}, or use a finer step, or [0, 0] to leave it out."
                )
            if self.low[self._elements.index(name)] > self.high[self._elements.index(name)]:
                raise Refusal(
                    f"the space is empty: the bounds of {name} hold no multiple of the step, "
                    f"{step:g} {unit}."
                )
        if self.low.sum() > self.total:
            total = self.amounts(self.low).sum()
            raise Refusal(f"the space is empty: the lower bounds add up to {total:g} {unit}.")
