"""An alloy and its treatment as the numbers that property models learn from."""

from collections.abc import Callable, Sequence
from copy import copy
from itertools import pairwise
from typing import Protocol, Self

import numpy as np
from numpy.typing import NDArray

from alloyloop.domain.arrays import Bools, Floats
from alloyloop.domain.models.kinetics import Kinetics
from alloyloop.domain.models.posterior import MeltIds
from alloyloop.domain.models.settings import Settings
from alloyloop.domain.numerics.kernels import Scaler
from alloyloop.domain.space.candidates import Candidates

Feature = Callable[[Candidates], Floats]
"""A function that gives one number for each of some alloys: (alloys,)."""

_MAX_SQUARE = 8
_PRESENCE_POWER = 0.25
_STEADY = 0.05
"""The relative variation below which an element counts as constant.

It is relative both to the element's largest amount and to its range in the space. Standardising
would magnify the rounding errors of such amounts.
"""

_VARIANCES = slice(6, None, 2)
"""The positions of the descriptors that are variances."""


class InputDomain(Protocol):
    """The alloys that inputs are scaled to: a design space, or a table."""

    @property
    def survey(self) -> Candidates:
        """A fixed sample of the domain's alloys, from which the scale of each input is found."""

    def scaled_amounts(self, alloys: Candidates) -> Floats:
        """Each amount relative to its range in the domain: (alloys, elements)."""


class ModelInputs:
    """The encoder that turns alloys into one table of inputs for all kernels.

    These attributes are slices of the table's columns:

    - `plain` has the amounts and treatments for the fitted kernel, and `squares` their squares.
    - `amounts`, `treatments`, `described` (the descriptors) and `estimated` have about the same
      spread in every column. `standard` spans these four.
    - `treatments` includes a wrong phase, and ends with the test `conditions`.
    - `sources` marks the values of each batch or file that may have drifted.
    - `melt` numbers the melts, if some have several samples.
    """

    def __init__(
        self,
        space: InputDomain,
        made: Candidates,
        settings: Settings,
        estimates: Sequence[Feature],
        phase: bool,
        usual_condition: Floats,
        source_names: list[str],
        melts: MeltIds | None = None,
        curves: bool = False,
    ) -> None:
        """Finds the scale of each input from a sample of `space` and from the alloys in `made`.

        `phase` says whether a wrong phase is an input. Test conditions are centred on
        `usual_condition`. `source_names` are the batches, files and outliers that get an indicator
        column. `melts` are those with results, and `curves` says whether any of them had several
        treatments.
        """
        self._space, self._estimates, self._settings = space, estimates, settings
        self._phase, self._usual, self.source_names = int(phase), usual_condition, source_names
        seen = space.survey.join(made)
        self.curves, self._kinetics = curves, Kinetics(seen) if curves else None
        self._has_melts = melts is not None
        self.melt_numbers = _numbered(melts)
        spans = np.ptp(seen.fractions, axis=0) / np.maximum(seen.fractions.max(axis=0), 1e-12)
        self._varies = np.maximum(spans, np.ptp(space.scaled_amounts(seen), axis=0)) > _STEADY
        amounts, *others = self._raw(seen)
        self._scalers = [*map(Scaler.of, [amounts, *others])]
        spread = self._scalers[0].spread
        # Total variance 1, and only half-way to standardising, which magnifies rare elements.
        self._shares = np.sqrt(spread / (spread.sum() or 1))
        ends = np.cumsum([0, *(block.shape[1] for block in self._blocks(made.take([])))])
        slices = [slice(a, b) for a, b in pairwise(ends.tolist())]
        self.plain, self.squares, self.amounts, self.treatments = slices[:4]
        self.described, self.estimated, self.sources, self.melt = slices[4:]
        self.standard = slice(self.amounts.start, self.estimated.stop)
        self.conditions = slice(self.treatments.stop - len(self._usual), self.treatments.stop)
        treated, steps = others[0].shape[1], self._kinetics.count if self._kinetics else 0
        self.progress = slice(treated - steps if steps else 0, treated)
        """The positions, among the treatments, of those that a curve is expected to run along."""
        self.presence = (seen.fractions > 0).mean(axis=0)
        """The share of the alloys that have each element."""
        self.element_weights = spread * self.presence**_PRESENCE_POWER
        """Each element's weight, which is small if few alloys have it."""

    def __call__(
        self,
        alloys: Candidates,
        wrong_phase: Bools | None = None,
        conditions: Floats | None = None,
        sources: NDArray[np.str_] | None = None,
        melts: MeltIds | None = None,
    ) -> Floats:
        """The matrix of numeric model inputs for these alloys: (alloys, inputs).

        `sources` has the batch or file of each alloy. By default the alloys have the wanted phase
        and the test condition in the spec, and belong to no batch, file or melt.
        """
        table = np.hstack(self._blocks(alloys, wrong_phase, conditions))
        if sources is not None:
            table[:, self.sources] = sources[:, None] == np.array(self.source_names, dtype=str)
        if melts is not None and self._has_melts:
            numbers = {**self.melt_numbers}
            table[:, self.melt.start] = [numbers.setdefault(name, len(numbers)) for name in melts]
        return table

    def for_melts(self, melts: MeltIds | None) -> Self:
        """A copy of the encoder that numbers only these melts as known. Any other counts as new."""
        other = copy(self)
        other.melt_numbers = _numbered(melts)
        return other

    def without_offsets(self, table: Floats) -> Floats:
        """A copy of an input matrix with its batch, file and melt columns set to 0.

        Predictions for it include no drift and no random effect of a melt.
        """
        table = table.copy()
        table[:, self.sources] = table[:, self.melt] = 0
        return table

    def _raw(self, alloys: Candidates) -> list[Floats]:
        """The amounts, treatments, descriptors and estimates before standardising: four tables."""
        estimated = np.array([estimate(alloys) for estimate in self._estimates if len(alloys)])
        estimated = estimated.reshape(len(self._estimates), len(alloys)).T
        amounts = self._space.scaled_amounts(alloys) * self._varies
        described = even_descriptors(alloys)
        if not self._varies.any():
            described *= 0
        treated = alloys.treatment_inputs()
        if self._kinetics:
            treated = np.hstack([treated, self._kinetics(alloys)])
        return [amounts, treated, described, estimated]

    def _blocks(
        self, alloys: Candidates, wrong_phase: Bools | None = None, conditions: Floats | None = None
    ) -> list[Floats]:
        """The blocks of columns that make up the table of inputs, in order."""
        scaled = (scale(x) for scale, x in zip(self._scalers, self._raw(alloys), strict=True))
        amounts, treated, described, estimated = scaled
        plain, scale = amounts * self._shares, self._settings.treatment_scale
        phase, tested = (np.zeros((len(alloys), n)) for n in (self._phase, len(self._usual)))
        phase += 0 if wrong_phase is None else wrong_phase[:, None]
        tested += (0 if conditions is None else conditions) - self._usual
        squares = np.hstack([plain * np.sqrt(plain.shape[1]), treated]) ** 2 - 1
        squares = np.minimum(squares, _MAX_SQUARE)
        shared = self._settings.shared_curvature * squares.mean(axis=1)
        return [
            np.hstack([plain, scale * treated, phase, scale * tested]),
            np.column_stack([squares / np.sqrt(squares.shape[1]), shared]),
            self._settings.amount_scale * amounts,
            np.hstack([treated, 2 * phase, tested]),
            self._settings.amount_scale * described,
            estimated,
            np.zeros((len(alloys), len(self.source_names))),
            np.zeros((len(alloys), int(self._has_melts))),
        ]


def _numbered(melts: MeltIds | None) -> dict[str, int]:
    """A number for each distinct melt, from 1 on. The empty id, for no melt, has 0."""
    names = dict.fromkeys(["", *(() if melts is None else melts)])
    return {str(name): number for number, name in enumerate(names)}


def even_descriptors(alloys: Candidates) -> Floats:
    """The alloys' descriptors, with each variance replaced by its square root: (alloys, 15).

    The roots are more evenly spread.
    """
    described = alloys.descriptors.copy()
    described[:, _VARIANCES] **= 0.5
    return described


def width(columns: slice) -> int:
    """The number of columns in a slice."""
    return columns.stop - columns.start
