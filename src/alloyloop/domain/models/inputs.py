"""An alloy and its treatment as the numbers that property models learn from."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Protocol

import numpy as np

from alloyloop.domain.arrays import Bools, Floats
from alloyloop.domain.numerics.kernels import Ranks, Scaler
from alloyloop.domain.space.candidates import Candidates

Feature = Callable[[Candidates], Floats]

# These were chosen on the tuning pools of benchmarks/measured_cases.py.
_RANKED = 0.8
"""How far a treatment counts by its rank. Real tables have 0 for a skipped step, beside 1100 °C."""
_TAIL = 0.7
"""Beyond about this many deviations, an amount or descriptor counts by its logarithm."""
_TREATMENT_SCALE = 0.35
"""A treatment's deviation beside a composition whose variances add up to 1."""
_MAX_SQUARE = 8
_PRESENCE_POWER = 0.25

_SHARED_CURVATURE = 4.0
"""The mean square is an input too, with this weight: near a peak, all inputs curve the same way.
Chosen on simulated peaks like that of benchmarks/superalloy.py."""

_VARIANCES = slice(6, None, 2)
"""The descriptors that are variances."""


class Extent(Protocol):
    """What the inputs are scaled to: a design space, or a table's alloys."""

    @property
    def survey(self) -> Candidates: ...

    def scaled_amounts(self, alloys: Candidates, power: float = 1.0) -> Floats: ...


class Inputs:
    """One table for all kernels. Each attribute that is a slice names some of its columns.

    `roots`, `plain` and `squares` each hold the amounts and treatments. `standard` is `amounts`,
    `treatments`, `described` and `estimated`, in which every column has about the same spread and
    no long tail. `descriptors` keeps the tails.
    """

    def __init__(
        self,
        space: Extent,
        made: Candidates,
        estimates: Sequence[Feature] = (),
        phase: bool = False,
    ) -> None:
        """With `phase`, whether a sample had the wrong phase counts as one more treatment."""
        self._space, self._estimates, self._phase = space, estimates, phase
        seen = space.survey.join(made)
        self._amount_ranks = Ranks(space.scaled_amounts(seen))
        self._treatment_ranks = Ranks(seen.treatment_inputs())
        roots, plain, *others = self._raw(seen)
        self._scalers = [_shared_scale(roots), _shared_scale(plain), *map(Scaler.of, others)]
        ends = np.cumsum([0, *(block.shape[1] for block in self._blocks(made.take([]), None))])
        places = [slice(a, b) for a, b in pairwise(ends.tolist())]
        self.roots, self.plain, self.squares, self.descriptors = places[:4]
        self.amounts, self.treatments, self.described, self.estimated = places[4:]
        self.standard = slice(self.amounts.start, self.estimated.stop)
        self.presence = (seen.fractions > 0).mean(axis=0)
        """The share of the alloys that have each element."""
        self.element_weights = self._scalers[2].spread * self.presence**_PRESENCE_POWER
        """Small for an element that few alloys have, which standardising would blow up."""

    def __call__(self, alloys: Candidates, wrong_phase: Bools | None = None) -> Floats:
        return np.hstack(self._blocks(alloys, wrong_phase))

    def _raw(self, alloys: Candidates) -> list[Floats]:
        estimated = np.array([estimate(alloys) for estimate in self._estimates if len(alloys)])
        estimated = estimated.reshape(len(self._estimates), len(alloys)).T
        # Roots, because going from 0 to 5 at% changes more than going from 30 to 35.
        roots, plain = (self._space.scaled_amounts(alloys, power) for power in (0.5, 1))
        amounts = (roots + plain + self._amount_ranks(plain)) / 3
        treated = alloys.treatment_inputs()
        ranked = _RANKED * self._treatment_ranks(treated) + (1 - _RANKED) * treated
        return [roots, plain, amounts, treated, ranked, even_descriptors(alloys), estimated]

    def _blocks(self, alloys: Candidates, wrong_phase: Bools | None) -> list[Floats]:
        scaled = (scale(x) for scale, x in zip(self._scalers, self._raw(alloys), strict=True))
        roots, plain, amounts, treated, ranked, described, estimated = scaled
        phase = np.zeros((len(alloys), int(self._phase)))
        if wrong_phase is not None:
            phase += wrong_phase[:, None]
        squares = np.hstack([plain * np.sqrt(plain.shape[1]), treated]) ** 2 - 1
        squares = np.minimum(squares, _MAX_SQUARE)
        shared = _SHARED_CURVATURE * squares.mean(axis=1)
        return [
            np.hstack([roots, _TREATMENT_SCALE * ranked, phase]),
            np.hstack([plain, _TREATMENT_SCALE * treated, phase]),
            np.column_stack([squares / np.sqrt(squares.shape[1]), shared]),
            described,
            _TAIL * np.arcsinh(amounts / _TAIL),
            np.hstack([ranked, 2 * phase]),
            _TAIL * np.arcsinh(described / _TAIL),
            estimated,
        ]


def even_descriptors(alloys: Candidates) -> Floats:
    """With roots in place of the variances, since they are more evenly spread."""
    described = alloys.descriptors.copy()
    described[:, _VARIANCES] **= 0.5
    return described


def width(columns: slice) -> int:
    return columns.stop - columns.start


def _shared_scale(table: Floats) -> Scaler:
    """Total variance 1, and only half-way to standardising, which blows up rare elements."""
    own = Scaler.of(table)
    return Scaler(own.centre, np.sqrt(own.spread * own.spread.sum()))
