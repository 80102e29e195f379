"""Alloys as points with one coordinate for each amount and setting, so that they can be moved."""

from dataclasses import replace

import numpy as np

from alloyloop.domain.alloys.composition import base_of, fractions_of
from alloyloop.domain.arrays import Bools, Floats
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.space.design_space import DesignSpace
from alloyloop.domain.spec.campaign import Spec

_LEAST_SHARE = 0.05
"""A positive setting, such as a time, is not moved below this share of itself."""


class Axes:
    """The coordinates of alloys: one axis for each element and each process variable.

    The elements come first, in alphabetical order and in the space's unit.
    """

    def __init__(self, spec: Spec, space: DesignSpace) -> None:
        self.rules, self._unit = space.rules, spec.space.shown_unit
        self.elements = space.rules.elements
        self.names = [*self.elements, *(variable.name for variable in spec.process)]
        typical = dict(zip(self.elements, self.rules.amounts(space.survey).mean(0), strict=True))
        self.base = spec.space.base or base_of(typical)
        """The element that makes up the rest, if there is one."""
        self.is_element = np.arange(len(self.names)) < len(self.elements)
        self._is_free = np.array(
            [name != self.base for name in self.elements]
            + [variable.numeric for variable in spec.process]
        )

    def points(self, alloys: Candidates) -> Floats:
        """The coordinates of each alloy, with NaN for a setting that it lacks: (alloys, axes)."""
        return np.hstack([self.rules.amounts(alloys), alloys.settings])

    def movable(self, points: Floats) -> Bools:
        """A mask of `points`, true except for the base, a category and a missing setting."""
        return self._is_free & np.isfinite(points)

    def balance(self, points: Floats) -> Bools:
        """A mask of `points`, true for the element that makes up the rest of each alloy.

        That is the base, or else the element with the largest amount.
        """
        if self.base:
            return np.broadcast_to(np.array(self.names) == self.base, points.shape)
        largest = points[..., self.is_element].argmax(axis=-1)
        return np.arange(len(self.names)) == largest[..., None]

    def windowed(self, points: Floats) -> Bools:
        """A mask of `points`, true for the coordinates that get limits in a process window.

        They are those that are `movable`, except the `balance`.
        """
        return self.movable(points) & ~self.balance(points)

    def shifted(self, alloys: Candidates, offsets: Floats) -> Candidates:
        """Each alloy moved by each of its offsets, with only its `balance` making up the rest.

        Shapes: (alloys, offsets, axes) -> alloys × offsets candidates. Unlike in `moved`, the other
        amounts are not scaled.
        """
        rest = offsets[..., self.is_element].sum(axis=-1, keepdims=True)
        return self.moved(alloys, offsets - rest * self.balance(self.points(alloys))[:, None])

    def moved(self, alloys: Candidates, offsets: Floats) -> Candidates:
        """Each alloy moved by each of its offsets, with amounts that still add up to 100.

        Shapes: (alloys, offsets, axes) -> alloys × offsets candidates. The base makes up the rest.
        Without a base, all amounts are scaled.
        """
        points = self.points(alloys)[:, None]
        floor = np.where(points > 0, _LEAST_SHARE * points, -np.inf)
        moved = np.maximum(points + offsets, np.where(self.is_element, 0, floor))
        moved = moved.reshape(-1, len(self.names))
        amounts = moved[:, self.is_element]
        if self.base:
            column = self.elements.index(self.base)
            amounts[:, column] = np.maximum(amounts[:, column] + 100 - amounts.sum(axis=1), 0)
        amounts *= 100 / amounts.sum(axis=1, keepdims=True)
        fractions = fractions_of(amounts, self.elements, self._unit)
        return replace(
            alloys, fractions=fractions, settings=moved[:, ~self.is_element], leeway=None
        )
