"""Compositions of a base metal and solutes, each with a step of its own."""

from math import prod

import numpy as np
from numpy.random import Generator

from alloyloop.domain.arrays import Floats, Ints
from alloyloop.domain.space.compositions import MAX_ENUMERATED, CompositionGrid
from alloyloop.domain.space.rules import Rules
from alloyloop.domain.spec.space import SpaceSpec

_UNITS_IN_A_PERCENT = 10**6


class SoluteGrid(CompositionGrid):
    """A grid of solutes in a base metal. Each solute has its own step, and the base is the rest."""

    total = 100 * _UNITS_IN_A_PERCENT

    def __init__(self, space: SpaceSpec, rules: Rules, most_listed: int = MAX_ENUMERATED) -> None:
        super().__init__(space, rules)
        self._base = self._elements.index(str(space.base))
        steps = np.array([space.steps.get(name, 0) for name in self._elements])
        self._steps = np.maximum(np.rint(steps * _UNITS_IN_A_PERCENT), 1).astype(int)
        bounds = np.array([space.bounds_of(name) for name in self._elements])
        low, high = np.rint(bounds.T * _UNITS_IN_A_PERCENT).astype(int)
        # Both bounds are rounded inwards, to multiples of the step.
        self.low = -(-low // self._steps) * self._steps
        self.high = high // self._steps * self._steps
        self._check_steps()
        self._levels = (self.high - self.low) // self._steps + 1
        self._levels[self._base] = 1
        self._equalities = rules.equalities()
        few = prod(self._levels.tolist()) * len(self._elements) <= most_listed
        self.listed = self._kept(self._every_point()) if few else None

    def _every_point(self) -> Ints:
        """Every combination of the solutes' levels, allowed or not: (points, elements) of units."""
        indices = np.arange(prod(self._levels.tolist()))[:, None]
        strides = np.cumprod(self._levels) // self._levels
        return self._balanced(self.low + indices // strides % self._levels * self._steps)

    def _balanced(self, units: Ints) -> Ints:
        """Sets each grid point's base to 100% less its solutes, in place, and returns `units`."""
        units[:, self._base] = 0
        units[:, self._base] = self.total - units.sum(axis=1)
        return units

    def _nearest(self, amounts: Floats) -> Ints:
        """Each alloy with its solutes rounded to their steps and clipped to their bounds.

        `amounts` is in percent, and the result is in integer units. Both are (alloys, elements).
        """
        units = np.rint(amounts * _UNITS_IN_A_PERCENT / self._steps).astype(int) * self._steps
        return self._balanced(np.clip(units, self.low, self.high))

    def _scattered(self, count: int, rng: Generator) -> Ints:
        """`count` random grid points in integer units, uniform within the bounds of each solute.

        Every allowed number of elements occurs, and larger numbers occur more often.
        """
        fewest, most = self._space.element_counts
        required = (self.low > 0) | (np.arange(len(self.low)) == self._base)
        sizes = rng.integers(min(max(fewest, required.sum()), most), most + 1, size=(count, 2))
        sizes = sizes.max(axis=1, keepdims=True)
        excluded = self.high == 0
        # The lowest priorities are chosen, so required elements come first and excluded ones last.
        priority = rng.random((count, len(self.low))) - required + excluded
        chosen = (priority.argsort(axis=1).argsort(axis=1) < sizes) & (self._levels > 1)
        floor = self.low + np.where(chosen & ~required, self._steps, 0)
        extra = chosen * rng.uniform(-0.5, (self.high - floor) / self._steps + 0.5) * self._steps
        extra = np.maximum(extra, 0)
        # Where the solutes would leave too little of the base, they shrink together.
        room = np.maximum(self.total - floor.sum(axis=1, keepdims=True), 0)
        wanted = np.maximum(extra.sum(axis=1, keepdims=True), 1)
        extra *= np.where(wanted > room, room / wanted * rng.uniform(0.3, 1, (count, 1)), 1)
        return self._with_equalities(self._nearest((floor + extra) / _UNITS_IN_A_PERCENT), rng)

    def _moved(self, units: Ints, rng: Generator) -> Ints:
        """The grid points, each with one solute moved up or down by one step or by many.

        At times another solute is also removed.
        """
        rows, moved = np.arange(len(units)), units.copy()
        can_vary = self._levels > 1
        solute, other = (rng.random((2, *units.shape)) + can_vary).argmax(axis=2)
        size = np.ceil(self._levels[solute] ** rng.uniform(-0.2, 1, len(units))).astype(int)
        moved[rows, solute] += rng.choice([-1, 1], len(units)) * size * self._steps[solute]
        swapped = (rng.random(len(units)) < 0.15) & (self.low[other] == 0)
        moved[rows[swapped], other[swapped]] = 0
        return self._with_equalities(self._balanced(np.clip(moved, self.low, self.high)), rng)

    def _with_equalities(self, units: Ints, rng: Generator) -> Ints:
        """The grid points, with one random solute adjusted to meet each equality constraint.

        The result is rounded to the grid again. Random points would almost never meet an equality
        otherwise.
        """
        for equality in self._equalities:
            weights = self._rules.weights_of(equality)
            slopes = np.where(self._levels > 1, weights - weights[self._base], 0)
            if slopes.any():
                amounts = self.amounts(units)
                solved = rng.choice(np.flatnonzero(slopes), len(units))
                gaps = amounts @ weights + equality.constant
                amounts[np.arange(len(units)), solved] -= gaps / slopes[solved]
                units = self._nearest(amounts)
        return units
