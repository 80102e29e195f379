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
        """The spec, with the bounds and rules that a grid takes from its family."""
        return self._spec

    @abstractmethod
    def candidates(self, rng: Generator) -> Candidates:
        """All candidates of the space if it is `listable`, and otherwise a wide random sample."""

    @abstractmethod
    def neighbours(self, centres: Candidates, rng: Generator) -> Candidates:
        """Candidates near these, for searching a space that cannot be listed."""

    @abstractmethod
    def coupons(
        self, melts: Candidates, most: int, rng: Generator, near: Candidates | None = None
    ) -> Candidates:
        """Each melt under the treatments that it may have, or under up to `most` of them.

        `melts` are as `Candidates.as_melts` gives them. A space that samples its treatments takes
        them from around those of `near`, if that is given.
        """

    @abstractmethod
    def within(self, runs: Runs) -> Self:
        """The part of the space that has these settings. It encodes as the whole does."""

    def with_stock(self, left: Floats, most: Floats) -> Self:
        """A copy of the space for a batch with limited grams of each stocked element.

        The batch has `left` in all, and one new alloy may take `most`.
        """
        part = copy(self)
        part._stock = left, most
        return part

    def in_stock(self, alloys: Candidates, together: bool = False) -> Candidates:
        """The alloys that can be cast from the stock, each on its own.

        With `together`, they are the first alloys, as many as can all be cast.
        """
        if self._stock is None:
            return alloys
        (left, most), grams = self._stock, grams_of(self._spec, alloys)
        spare = left - grams.cumsum(axis=0) if together else most - grams
        return alloys.take(np.flatnonzero((spare >= -SLACK).all(axis=1)))

    @cached_property
    def survey(self) -> Candidates:
        """A fixed sample of the candidates, for scales and maps."""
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
        """For each alloy, the row of `among` that is the same alloy, or -1.

        Rounding is allowed for, and a variable that a row leaves unstated matches every level.
        """
        return alloys.positions_in(among, self._spec.space)

    def column(self, name: str, alloys: Candidates) -> Floats:
        """A pool column's value for each alloy; NaN for those that no pool lists."""
        return np.full(len(alloys), np.nan)

    def as_listed(self, alloys: Candidates) -> Candidates:
        """The alloys, each replaced by the pool's nearest row of that alloy if there is one."""
        return alloys
