"""Compositions in which every element has the same step, as in high-entropy alloys."""

import numpy as np
from numpy.random import Generator

from alloyloop.domain.arrays import Floats, Ints
from alloyloop.domain.errors import Refusal
from alloyloop.domain.space.compositions import MAX_ENUMERATED, CompositionGrid
from alloyloop.domain.space.rules import Rules
from alloyloop.domain.space.ties import FixedRatios
from alloyloop.domain.spec.space import SpaceSpec


class SimplexGrid(CompositionGrid):
    """A grid of compositions in which every element has the same step, which is its unit."""

    def __init__(self, space: SpaceSpec, rules: Rules) -> None:
        super().__init__(space, rules)
        self.total = round(100 / space.steps[space.elements[0]])
        bounds = np.array([space.bounds_of(name) for name in self._elements])
        self.low = np.ceil(bounds[:, 0] * self.total / 100 - 1e-9).astype(int)
        self.high = np.floor(bounds[:, 1] * self.total / 100 + 1e-9).astype(int)
        self._check_steps()
        self._check_room()
        self._ratios = FixedRatios(space, rules)
        self.listed = self._enumerate(prune=False)
        if self.listed is None and rules.on_amounts:
            self.listed = self._enumerate(prune=True)

    def _check_room(self) -> None:
        """Refuses bounds and element counts that no composition can meet together."""
        (fewest, most), cause = self._space.element_counts, None
        if np.sort(self.high)[-most:].sum() < self.total:
            cause = f"the upper bounds of {most} elements do not add up to 100"
        elif np.count_nonzero(self.low) > most:
            cause = f"the bounds require more elements than max_elements = {most}"
        elif fewest > min(self.total, int(np.count_nonzero(self.high))):
            cause = f"the step and the bounds leave no room for min_elements = {fewest}"
        if cause:
            raise Refusal(f"the space is empty: {cause}.")

    def _enumerate(self, prune: bool) -> Ints | None:
        """All allowed compositions in steps, (alloys, elements), or None if they are too many.

        They are built element by element. With `prune`, partial alloys that must break a constraint
        are dropped. That can list a larger grid, but cannot tell why a space is empty.
        """
        most = self._space.element_counts[1]
        units = np.zeros((1, 0), dtype=np.int32)
        for column in range(len(self._elements)):
            left = self.total - units.sum(axis=1)
            present = np.count_nonzero(units, axis=1)
            first = np.maximum(self.low[column], left - self.high[column + 1 :].sum())
            last = np.minimum(self.high[column], left - self.low[column + 1 :].sum())
            choices = np.maximum(np.where(present < most, last, 0) - first + 1, 0)
            if choices.sum() * len(self._elements) > MAX_ENUMERATED:
                return None
            parents = np.repeat(np.arange(len(units)), choices)
            amounts = (
                first[parents] + np.arange(len(parents)) - (choices.cumsum() - choices)[parents]
            )
            units = np.column_stack([units[parents], amounts.astype(np.int32)])
            # An alloy that has all its elements but is not yet full leads nowhere.
            has_room = np.count_nonzero(units, axis=1) < most
            units = units[has_room | (amounts == left[parents])]
            if prune:
                units = units[~self._rules.cannot_be_completed(self.amounts(units))]
        if prune and not len(units):
            return None
        if not len(units):
            raise Refusal(f"the space is empty: no alloy meets the bounds with {most} elements.")
        return self._kept(units)

    def _scattered(self, count: int, rng: Generator) -> Ints:
        """`count` random grid points in steps, with each allowed number of elements among them.

        Some are near equiatomic, and in others a few elements dominate.
        """
        fewest, most = self._space.element_counts
        sizes = rng.integers(fewest, min(most, self.total) + 1, size=(count, 1))
        is_required, is_excluded = self.low > 0, self.high == 0
        # The lowest priorities are chosen, so required elements come first and excluded ones last.
        priority = rng.random((count, len(self._elements))) - is_required + is_excluded
        chosen = (priority.argsort(axis=1).argsort(axis=1) < sizes) & (self.high > 0)
        shares = rng.gamma(rng.choice([0.7, 1.5, 6.0], size=(count, 1)), size=chosen.shape)
        shares *= chosen * (self.high - self.low + 1e-9)
        floor = np.maximum(self.low, chosen)
        spare = np.maximum(self.total - floor.sum(axis=1, keepdims=True), 0)
        units = self._nearest(floor + spare * shares / shares.sum(axis=1, keepdims=True))
        return self._ratios.restored(units, rng)

    def _moved(self, units: Ints, rng: Generator) -> Ints:
        """The grid points, each with some or all of one element given to another element."""
        rows = np.arange(len(units))
        donor = (rng.random(units.shape) * (units > 0)).argmax(axis=1)
        # Most moves go to an element that the alloy already has, and none to an excluded one.
        is_preferred = (units > 0) & (rng.random((len(units), 1)) < 0.6)
        priority = rng.random(units.shape) + is_preferred - np.where(self.high == 0, 3, 0)
        priority[rows, donor] = -9
        held = units[rows, donor]
        amount = np.minimum(np.ceil(held ** rng.uniform(-0.3, 1.25, len(units))), held).astype(int)
        moved = units.copy()
        moved[rows, donor] -= amount
        moved[rows, priority.argmax(axis=1)] += amount
        return self._ratios.restored(moved, rng)

    def _nearest(self, amounts: Floats) -> Ints:
        """The grid point nearest to each alloy, in steps, by the largest remainder method."""
        exact = amounts * self.total / amounts.sum(axis=1, keepdims=True)
        units = np.floor(exact + 1e-9).astype(int)
        short = self.total - units.sum(axis=1, keepdims=True)
        ranks = (units - exact).argsort(axis=1, kind="stable").argsort(axis=1)
        return np.where(ranks < short, units + 1, units)
