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
"""In percent: the scale of an element that the space holds fixed, but imported alloys vary."""
_ALIKE_SPANS = 10.0
"""Elements whose ranges are within this factor can be compared as they are."""
_SURVEYED = 2000


class DesignSpace(ABC):
    """It alone gives candidates and neighbours, encodes them, and says which are the same."""

    listable: bool
    """Whether `candidates` gives every candidate there is."""
    columns: Mapping[str, Floats] = {}
    """The pool's columns that the spec names."""
    _stock: tuple[Floats, Floats] | None = None
    _low: Floats
    _high: Floats
    """Of each element's amount, in the space's unit."""

    def __init__(self, spec: Spec) -> None:
        self._spec, self.rules = spec, Rules(spec)

    @property
    def searched(self) -> Spec:
        """The spec, with the bounds and rules that a grid takes from its family."""
        return self._spec

    @abstractmethod
    def candidates(self, rng: Generator) -> Candidates:
        """All candidates, or a wide sample of them."""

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
        """The same space for a batch that has these grams `left`, and `most` for one new alloy."""
        part = copy(self)
        part._stock = left, most
        return part

    def in_stock(self, alloys: Candidates, together: bool = False) -> Candidates:
        """Those that could each be cast from the stock, or the first that could be `together`."""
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
        """Amounts and then treatments, each from 0 to 1 over its range in the space, so that boron
        counts as much as chromium: (candidates, inputs)."""
        return np.hstack([self.scaled_amounts(alloys), alloys.treatment_inputs()])

    def scaled_amounts(self, alloys: Candidates) -> Floats:
        """Each amount, from 0 to 1 over its range: (candidates, elements)."""
        low, high = self._low, np.where(self._high > self._low, self._high, self._low + _FIXED_SPAN)
        return (self.rules.amounts(alloys) - low) / (high - low)

    def paper_coordinates(self, alloys: Candidates) -> Floats:
        """Atomic fractions, as Hastings et al. use; but `encode` where they would hide a solute."""
        spans = (self._high - self._low)[self._high > self._low]
        alike = len(spans) and spans.max() <= _ALIKE_SPANS * spans.min()
        return alloys.coordinates() if alike and not self._spec.space.base else self.encode(alloys)

    def find(self, alloys: Candidates, among: Candidates) -> Ints:
        """For each alloy, the row of `among` that is the same, or -1.

        Rounding is allowed for, and a variable that a row leaves unstated matches every level.
        """
        return alloys.positions_in(among, self._spec.space)

    def column(self, name: str, alloys: Candidates) -> Floats:
        """A pool column's value for each alloy; NaN for those that no pool lists."""
        return np.full(len(alloys), np.nan)

    def as_listed(self, alloys: Candidates) -> Candidates:
        """Each alloy as the pool rounds and treats it, if a pool has it."""
        return alloys
