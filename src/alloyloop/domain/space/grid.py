"""A space of every composition on a grid, under every treatment."""

from copy import copy
from dataclasses import replace
from typing import Self

import numpy as np
from numpy.random import Generator

from alloyloop.domain.alloys.composition import fractions_of
from alloyloop.domain.arrays import Floats, Ints
from alloyloop.domain.space.candidates import Candidates, without_inapplicable
from alloyloop.domain.space.compositions import CompositionGrid
from alloyloop.domain.space.design_space import DesignSpace
from alloyloop.domain.space.fixed_alloys import FixedAlloys
from alloyloop.domain.space.rules import empty_space_refusal, violation
from alloyloop.domain.space.simplex import SimplexGrid
from alloyloop.domain.space.solutes import SoluteGrid
from alloyloop.domain.space.treatments import Runs, Treatments
from alloyloop.domain.space.usual import defaults_of
from alloyloop.domain.space.walk import walk
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.space import SpaceSpec

MAX_LISTED = 120_000
"""The most candidates that a grid lists. A larger grid is sampled."""
SAMPLED = 12_000
"""How many candidates are drawn from a grid that is too large to list."""
_PROBE = 256
"""How many candidates are drawn to see whether a space is empty."""
_WALKERS, _WALK_TURNS = 500, 160


class GridSpace(DesignSpace):
    """A design space of every allowed composition on a grid, under every allowed treatment."""

    def __init__(self, spec: Spec) -> None:
        if defaults := defaults_of(spec, sampled):
            spec = defaults.applied_to(spec)
        super().__init__(spec)
        self._grid = grid = self._compositions(spec.space)
        low, high = grid.amounts(grid.low), grid.amounts(grid.high)
        self._low = np.maximum(low, 100 - (high.sum() - high))
        self._high = np.minimum(high, 100 - (low.sum() - low))
        self._set_treatments(Treatments(spec.process, self.rules))
        rng, count = np.random.default_rng(0), SAMPLED if self.rules.on_both else _PROBE
        probe = self._joined(grid.draw(count, rng), None, rng)
        if not len(self._allowed(probe)) and not len(self.candidates(rng)):
            raise empty_space_refusal(self.rules.of_both(probe))

    def _compositions(self, space: SpaceSpec) -> CompositionGrid:
        """The kind of grid that suits the space: fixed alloys, solutes in a base, or a simplex."""
        if space.alloy:
            return FixedAlloys(space, self.rules)
        if space.base and (
            self._spec.charge_planner.restricts or self._spec.charge_planner.is_priced
        ):
            # Each listed alloy takes a charge, and more than these would be sampled anyway.
            return SoluteGrid(space, self.rules, most_listed=MAX_LISTED * len(space.elements))
        return (SoluteGrid if space.base else SimplexGrid)(space, self.rules)

    def candidates(self, rng: Generator) -> Candidates:
        """All candidates of the grid if it is `listable`, and otherwise a wide random sample."""
        units, settings = self._grid.listed, self._treatments.listed
        if not self.listable or units is None or settings is None:
            drawn = self._joined(self._grid.draw(SAMPLED, rng), None, rng)
            if len(allowed := self._allowed(drawn)) < min(_WALKERS, len(drawn)):
                allowed = allowed.join(self._allowed(self._walked(drawn, rng)))
            return allowed.distinct()
        repeated = np.repeat(units, len(settings), axis=0)
        return self._allowed(self._joined(repeated, np.tile(settings, (len(units), 1)), rng))

    def neighbours(self, centres: Candidates, rng: Generator) -> Candidates:
        """Distinct allowed candidates that are a few random moves away from the centres."""
        copies = np.repeat(np.arange(len(centres)), SAMPLED // 3 // max(len(centres), 1) + 1)
        units, meets = self._grid.near(self.rules.amounts(centres)[copies], rng)
        settings = self._treatments.near(centres.settings[copies][meets], rng)
        return self._allowed(self._joined(units[meets], settings, rng)).distinct()

    def coupons(
        self, melts: Candidates, most: int, rng: Generator, near: Candidates | None = None
    ) -> Candidates:
        """A candidate for each melt and allowed treatment, up to `most` for each melt."""
        treatments = self._treatments.for_coupons(most, rng, near.settings if near else None)
        alloys = melts.take(np.repeat(np.arange(len(melts)), len(treatments)))
        tiled = np.tile(treatments, (len(melts), 1))
        settings = np.where(np.isnan(tiled), alloys.settings, tiled)
        alloys = replace(alloys, settings=without_inapplicable(alloys.variables, settings))
        meets = violation(self.rules.of_settings(alloys.settings), len(alloys)) == 0
        return self._allowed(alloys.take(meets & alloys.within(self._treatments.runs))).distinct()

    def within(self, runs: Runs) -> Self:
        """A copy of the space that offers only the settings in `runs`."""
        part = copy(self)
        part._set_treatments(Treatments(self._spec.process, self.rules, runs))
        return part

    def _walked(self, drawn: Candidates, rng: Generator) -> Candidates:
        """The `_WALKERS` candidates that break the rules least, after a random walk towards them.

        Some may still break a rule. This finds candidates where constraints that mix amounts with
        treatments are tight.
        """
        count = len(drawn.elements)

        def alloys(points: Floats) -> Candidates:
            return replace(drawn, fractions=points[:, :count], settings=points[:, count:])

        def distance(points: Floats) -> Floats:
            return violation(self.rules.of(alloys(points)), len(points))

        def moved(points: Floats, rng: Generator) -> Floats:
            units, _ = self._grid.near(self.rules.amounts(alloys(points)), rng)
            near = self._joined(units, self._treatments.moved(points[:, count:], rng), rng)
            return np.hstack([near.fractions, near.settings])

        points = np.hstack([drawn.fractions, drawn.settings])
        nearest = points[np.argsort(distance(points), kind="stable")[:_WALKERS]]
        return alloys(walk(nearest, moved, distance, rng, _WALK_TURNS))

    def _set_treatments(self, treatments: Treatments) -> None:
        """Sets the treatments on offer, and whether the space can then be listed."""
        self._treatments, units, settings = treatments, self._grid.listed, treatments.listed
        self.listable = (
            units is not None and settings is not None and len(units) * len(settings) <= MAX_LISTED
        )

    def _joined(self, units: Ints, settings: Floats | None, rng: Generator) -> Candidates:
        """Candidates that pair each grid point in `units` with the treatment at its index.

        If `settings` is None, each gets a random allowed treatment.
        """
        elements, unit = self.rules.elements, self._spec.space.shown_unit
        fractions = fractions_of(self._grid.amounts(units), elements, unit)
        settings = self._treatments.draw(len(units), rng) if settings is None else settings
        return Candidates(elements, self._spec.process, fractions, settings)

    def _allowed(self, alloys: Candidates) -> Candidates:
        """The alloys that meet each constraint that mixes amounts with treatments."""
        if not self.rules.on_both:
            return alloys
        return alloys.take(violation(self.rules.of_both(alloys), len(alloys)) == 0)


class _Unlisted(GridSpace):
    """A grid that lists few compositions, and so is quick to build when only a sample is needed."""

    def _compositions(self, space: SpaceSpec) -> CompositionGrid:
        """The grid of compositions. A solute grid is listed only up to `MAX_LISTED` cells."""
        if space.base and not space.alloy:
            return SoluteGrid(space, self.rules, most_listed=MAX_LISTED)
        return super()._compositions(space)


def sampled(spec: Spec) -> Candidates:
    """The candidates of the spec's grid, or a sample if they are many, the same on every call."""
    return _Unlisted(spec).candidates(np.random.default_rng(0))
