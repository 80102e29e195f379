"""Every composition whose at% are multiples of a step: listed if few, sampled if many."""

from math import prod

import numpy as np
from numpy.random import Generator

from alloyloop.domain.arrays import Floats, Ints
from alloyloop.domain.errors import Refusal
from alloyloop.domain.space.candidates import Candidates, level_codes
from alloyloop.domain.space.rules import allowed, doomed, element_counts, emptied, violation
from alloyloop.domain.space.ties import Ties
from alloyloop.domain.spec.campaign import Spec

DEFAULT_STEP = 5.0
MAX_LISTED = 120_000
MAX_ENUMERATED = 12_000_000
"""Cells (alloys × elements) that may be held while constraints are applied."""
SAMPLED = 12_000


class CompositionGrid:
    """Works in whole steps ("units"), so that every alloy adds up to exactly 100 at%."""

    def __init__(self, spec: Spec) -> None:
        self._spec, self._space = spec, spec.space
        self._elements = tuple(sorted(spec.space.elements))
        self._total = round(100 / (spec.space.step or DEFAULT_STEP))
        bounds = np.array([spec.space.bounds.get(name, (0, 100)) for name in self._elements])
        self._low = np.ceil(bounds[:, 0] * self._total / 100 - 1e-9).astype(int)
        self._high = np.floor(bounds[:, 1] * self._total / 100 + 1e-9).astype(int)
        self._check_bounds()
        self._ties = Ties(spec.space)
        self._listed = self._enumerate(prune=False)
        if self._listed is None and spec.space.inequalities:
            self._listed = self._enumerate(prune=True)
        treatments = prod(len(variable.proposable) for variable in spec.process)
        self.listable = self._listed is not None and len(self._listed) * treatments <= MAX_LISTED
        if self._listed is None:
            self._draw(256, np.random.default_rng(0))

    def candidates(self, rng: Generator) -> Candidates:
        if self._listed is None:
            units = self._draw(SAMPLED, rng)
        elif self.listable:
            unset = np.full((len(self._listed), len(self._spec.process)), np.nan)
            return self._as_candidates(self._listed, unset).under_every_treatment()
        else:
            units = self._listed[rng.integers(len(self._listed), size=SAMPLED)]
        return self._as_candidates(units, self._any_settings(len(units), rng)).distinct()

    def around(self, centres: Candidates, rng: Generator) -> Candidates:
        copies = np.repeat(np.arange(len(centres)), SAMPLED // 3 // max(len(centres), 1) + 1)
        units = self._round(centres.fractions[copies])
        for share in (1.0, 0.5, 0.25):
            moves = rng.random(len(units)) < share
            units[moves] = self._moved(units[moves], rng)
        settings, kept = self._any_settings(len(units), rng), centres.settings[copies]
        for column, variable in enumerate(self._spec.process):
            keep = np.isin(kept[:, column], level_codes(variable)) & (rng.random(len(kept)) < 0.7)
            settings[keep, column] = kept[keep, column]
        meets = allowed(self._space, units / self._total)
        return self._as_candidates(units[meets], settings[meets]).distinct()

    def _as_candidates(self, units: Ints, settings: Floats) -> Candidates:
        return Candidates(self._elements, self._spec.process, units / self._total, settings)

    def _any_settings(self, count: int, rng: Generator) -> Floats:
        columns = [rng.choice(level_codes(variable), count) for variable in self._spec.process]
        return np.array(columns).reshape(len(columns), count).T

    def _check_bounds(self) -> None:
        step, (fewest, most) = 100 / self._total, element_counts(self._space)
        for name, (low, high) in self._space.bounds.items():
            if low == 0 < high <= 1 and high < step:
                raise Refusal(
                    f"the bounds of {name} end at {high:g} at%, below the step of {step:g} at%. "
                    "Give them in at%, or use a finer step, or [0, 0] to leave it out."
                )
        cause = None
        if (self._low > self._high).any():
            name = self._elements[int(np.argmax(self._low > self._high))]
            cause = f"the bounds of {name} hold no multiple of the step, {step:g} at%"
        elif self._low.sum() > self._total:
            cause = f"the lower bounds add up to {self._low.sum() * step:g} at%"
        elif np.sort(self._high)[-most:].sum() < self._total:
            cause = f"the upper bounds of {most} elements do not add up to 100 at%"
        elif np.count_nonzero(self._low) > most:
            cause = f"the bounds require more elements than max_elements = {most}"
        elif fewest > min(self._total, int(np.count_nonzero(self._high))):
            cause = f"the step and the bounds leave no room for min_elements = {fewest}"
        if cause:
            raise Refusal(f"the space is empty: {cause}.")

    def _enumerate(self, prune: bool) -> Ints | None:
        """All allowed alloys, built element by element; None if they are too many to hold.

        Pruning by the constraints reaches further, but cannot tell why a space is empty.
        """
        most = element_counts(self._space)[1]
        units = np.zeros((1, 0), dtype=np.int16)
        for column in range(len(self._elements)):
            left = self._total - units.sum(axis=1)
            present = np.count_nonzero(units, axis=1)
            first = np.maximum(self._low[column], left - self._high[column + 1 :].sum())
            last = np.minimum(self._high[column], left - self._low[column + 1 :].sum())
            choices = np.maximum(np.where(present < most, last, 0) - first + 1, 0)
            if choices.sum() * len(self._elements) > MAX_ENUMERATED:
                return None
            parents = np.repeat(np.arange(len(units)), choices)
            amounts = (
                first[parents] + np.arange(len(parents)) - (choices.cumsum() - choices)[parents]
            )
            units = np.column_stack([units[parents], amounts.astype(np.int16)])
            # An alloy that has all its elements but is not yet full leads nowhere.
            units = units[(present[parents] + (amounts > 0) < most) | (amounts == left[parents])]
            if prune:
                units = units[~doomed(self._space, units / self._total)]
        if prune and not len(units):
            return None
        if not len(units):
            raise Refusal(f"the space is empty: no alloy meets the bounds with {most} elements.")
        meets = allowed(self._space, units / self._total)
        if not meets.any():
            raise emptied(self._space, units / self._total)
        return units[meets]

    def _draw(self, count: int, rng: Generator) -> Ints:
        """Allowed alloys with every number of elements, both even and lopsided."""
        fewest, most = element_counts(self._space)
        sizes = rng.integers(fewest, min(most, self._total) + 1, size=(count, 1))
        priority = rng.random((count, len(self._elements))) - (self._low > 0) + (self._high == 0)
        chosen = (priority.argsort(axis=1).argsort(axis=1) < sizes) & (self._high > 0)
        shares = rng.gamma(rng.choice([0.7, 1.5, 6.0], size=(count, 1)), size=chosen.shape)
        shares *= chosen * (self._high - self._low + 1e-9)
        floor = np.maximum(self._low, chosen)
        spare = np.maximum(self._total - floor.sum(axis=1, keepdims=True), 0)
        units = self._round(floor + spare * shares / shares.sum(axis=1, keepdims=True))
        units = self._ties.restored(units, rng)
        good = allowed(self._space, units / self._total)
        if good.mean() >= 0.5:
            return units[good]
        walked = self._walk(units[~good][: max(256, count // 4)], rng)
        units = np.vstack([units[good], walked[allowed(self._space, walked / self._total)]])
        if not len(units):
            raise emptied(self._space, walked / self._total)
        return units

    def _walk(self, units: Ints, rng: Generator) -> Ints:
        """Random moves that never go further from the rules, which finds even a narrow space."""
        distance = violation(self._space, units / self._total)
        for turn in range(1500):
            if turn % 100 == 60 and len(inside := np.flatnonzero(distance == 0)):
                if len(inside) == len(units):
                    break
                # Those that are stuck start again from those that are not, and drift apart.
                units[distance > 0] = units[rng.choice(inside, len(units) - len(inside))]
                distance[:] = 0
            trial = self._moved(units, rng)
            trial = self._moved(trial, rng) if turn % 3 == 0 else trial
            trial_distance = violation(self._space, trial / self._total)
            better = trial_distance <= distance
            units[better], distance[better] = trial[better], trial_distance[better]
        return units

    def _moved(self, units: Ints, rng: Generator) -> Ints:
        """Each alloy with some or all of one element given to another."""
        rows = np.arange(len(units))
        giver = (rng.random(units.shape) * (units > 0)).argmax(axis=1)
        within = (units > 0) * (rng.random((len(units), 1)) < 0.6)
        appeal = rng.random(units.shape) + within - 3 * (self._high == 0)
        appeal[rows, giver] = -9
        held = units[rows, giver]
        amount = np.minimum(np.ceil(held ** rng.uniform(-0.3, 1.25, len(units))), held).astype(int)
        moved = units.copy()
        moved[rows, giver] -= amount
        moved[rows, appeal.argmax(axis=1)] += amount
        return self._ties.restored(moved, rng)

    def _round(self, amounts: Floats) -> Ints:
        """The nearest grid points, by largest remainder."""
        exact = amounts * self._total / amounts.sum(axis=1, keepdims=True)
        units = np.floor(exact + 1e-9).astype(int)
        short = self._total - units.sum(axis=1, keepdims=True)
        return units + ((units - exact).argsort(axis=1, kind="stable").argsort(axis=1) < short)
