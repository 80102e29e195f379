"""What a campaign may propose: a grid of compositions or a pool of alloys, under treatments."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from copy import copy
from functools import cached_property
from typing import Self

import numpy as np
from numpy.random import Generator

from alloyloop.domain.arrays import Floats, Ints
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.space.rules import Rules
from alloyloop.domain.space.stock import SLACK, grams_of
from alloyloop.domain.space.treatments import Runs
from alloyloop.domain.spec.campaign import Spec

_FIXED_SPAN = 10.0
"""The range in percent that scales an element that is fixed, but varies in imported alloys."""
_ALIKE_SPANS = 10.0
"""Elements whose ranges are within this factor of each other are compared without scaling."""
_SURVEYED = 2000
"""The number of candidates in a space's `survey`."""


class DesignSpace(ABC):
    """The alloys and treatments that a campaign may propose.

    It alone gives candidates and neighbours, encodes them, and says which are the same.
    """

    listable: bool
    """Whether `candidates` gives every candidate there is."""
    columns: Mapping[str, Floats] = {}
    """The values of the pool's columns that the spec names, by their titles."""
    _stock: tuple[Floats, Floats] | None = None
    """The grams of each stocked element that are left, and the most that one alloy may take."""
    _low: Floats
    """The lowest amount of each element, in the space's unit."""
    _high: Floats
    """The highest amount of each element, in the space's unit."""

    def __init__(self, spec: Spec) -> None:
        self._spec, self.rules = spec, Rules(spec)

    @property
    def searched(self) -> Spec:
        """The spec, which for a grid includes its family's default bounds and rules."""
        return self._spec

    @abstractmethod
    def candidates(self, rng: Generator) -> Candidates:
        """All candidates of the space if it is `listable`, and otherwise a wide random sample."""

    @abstractmethod
    def neighbours(self, centres: Candidates, rng: Generator) -> Candidates:
        """Candidates that differ a little from the centres, to search a space too large to list."""

    @abstractmethod
    def coupons(
        self, melts: Candidates, most: int, rng: Generator, near: Candidates | None = None
    ) -> Candidates:
        """A candidate for each melt and allowed treatment, up to `most` for each melt.

        `melts` are as `Candidates.as_melts` gives them. A space that samples its treatments draws
        them close to the treatments of `near`, if that is given.
        """

    @abstractmethod
    def within(self, runs: Runs) -> Self:
        """A copy of the space with only the settings in `runs`, which lists them by variable name.

        Its `encode` keeps the scales of the whole space.
        """

    def with_stock(self, left: Floats, most: Floats) -> Self:
        """A copy of the space whose `in_stock` applies these limits in grams.

        `left` is for the whole batch, and `most` for one new alloy. Both are (stocked elements,).
        """
        part = copy(self)
        part._stock = left, most
        return part

    def in_stock(self, alloys: Candidates, together: bool = False) -> Candidates:
        """The alloys whose ingot needs no more of any stocked element than one alloy may take.

        With `together`, it is instead the longest run of alloys from the start whose total is
        within the grams that are left. Without `with_stock`, all alloys are returned.
        """
        if self._stock is None:
            return alloys
        (left, most), grams = self._stock, grams_of(self._spec, alloys)
        spare = left - grams.cumsum(axis=0) if together else most - grams
        return alloys.take(np.flatnonzero((spare >= -SLACK).all(axis=1)))

    @cached_property
    def survey(self) -> Candidates:
        """Up to `_SURVEYED` random candidates, drawn with a fixed seed, for scales and maps."""
        rng = np.random.default_rng(0)
        return self.candidates(rng).sample(_SURVEYED, rng)

    def encode(self, alloys: Candidates) -> Floats:
        """The amounts and treatments, each scaled to its range: (candidates, inputs).

        Each runs from 0 to 1 in the space, so that boron counts as much as chromium.
        """
        return np.hstack([self.scaled_amounts(alloys), alloys.treatment_inputs()])

    def scaled_amounts(self, alloys: Candidates) -> Floats:
        """The amounts, each scaled from 0 to 1 over its range: (candidates, elements)."""
        low, high = self._low, np.where(self._high > self._low, self._high, self._low + _FIXED_SPAN)
        return (self.rules.amounts(alloys) - low) / (high - low)

    def paper_coordinates(self, alloys: Candidates) -> Floats:
        """The atomic fractions and treatments, as in Hastings et al.: (candidates, inputs).

        With a balance or with very unequal ranges, fractions would hide a solute, so the result is
        that of `encode`.
        """
        spans = (self._high - self._low)[self._high > self._low]
        alike = len(spans) and spans.max() <= _ALIKE_SPANS * spans.min()
        return alloys.coordinates() if alike and not self._spec.space.base else self.encode(alloys)

    def find(self, alloys: Candidates, among: Candidates) -> Ints:
        """For each alloy, the index in `among` of the same alloy and treatment, or -1.

        Rounding is allowed for. A variable that one of `among` leaves unstated matches every level.
        """
        return alloys.positions_in(among, self._spec.space)

    def column(self, name: str, alloys: Candidates) -> Floats:
        """A pool column's value for each alloy; NaN for those that no pool lists."""
        return np.full(len(alloys), np.nan)

    def as_listed(self, alloys: Candidates) -> Candidates:
        """The alloys, each replaced by the pool's candidate of the same composition, if any.

        A space without a pool returns them unchanged.
        """
        return alloys
