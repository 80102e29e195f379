"""The compositions of a space that names its alloys, so that only treatments are searched."""

import numpy as np
from numpy.random import Generator

from alloyloop.domain.alloys.composition import as_fractions, percent_in
from alloyloop.domain.arrays import Floats, Ints
from alloyloop.domain.space.compositions import CompositionGrid
from alloyloop.domain.space.rules import Rules
from alloyloop.domain.spec.space import SpaceSpec


class FixedAlloys(CompositionGrid):
    """A grid that holds only the compositions named in `[space] alloy`."""

    total = 10**8

    def __init__(self, space: SpaceSpec, rules: Rules) -> None:
        super().__init__(space, rules)
        fractions = as_fractions([alloy.composition for alloy in space.fixed], self._elements)
        amounts = percent_in(fractions, self._elements, space.shown_unit)
        self.listed = self._alloys = self._kept(np.rint(amounts * self.total / 100).astype(int))
        self.low, self.high = self._alloys.min(axis=0), self._alloys.max(axis=0)

    def _scattered(self, count: int, rng: Generator) -> Ints:
        """`count` random draws from the fixed alloys, in integer units: (count, elements)."""
        return self._alloys[rng.integers(len(self._alloys), size=count)]

    def _moved(self, units: Ints, rng: Generator) -> Ints:
        """A random fixed alloy in place of each alloy of `units`: (alloys, elements)."""
        return self._scattered(len(units), rng)

    def _nearest(self, amounts: Floats) -> Ints:
        """For each alloy, the fixed alloy with the least sum of differences, in integer units."""
        gaps = np.abs(amounts[:, None] - self.amounts(self._alloys)).sum(axis=2)
        return self._alloys[gaps.argmin(axis=1)]
