"""The fit of one property to one family's table: a trend, a Gaussian process and a forest.

The inputs are the root of each atomic fraction, the treatments, ten descriptors of the elements,
and for some models laws such as `CE` or `Mo_eq`. In the Gaussian process, each group of rows has
its own offset, and large groups count less. One set of hyperparameters serves every table.

The fit is repeated five times, each time without a fifth of the groups. What the published rows add
to the law is shrunk to the share that held for those groups, which is at least 0.3. The error comes
from a second such test of the whole fit, with 5% added. In these tests, the laws keep the constants
that were fitted to the whole table.

Research tables lack the lean and soft grades that everybody knows. So the typical values in
`scripts/handbook_grades.txt` join the published rows. They are model-labelled, and were not checked
against a handbook. Each grade is a group of its own, and counts more than a published row. Its
first row also stands for the grade when no treatment is stated. These rows are scored only in a
model that has no published rows.

A treatment that a campaign does not state is taken to be the usual one for such an alloy. The error
then grows towards the one that was measured with no treatment stated.

An alloy is within the range if no input is far beyond the table's, and if it is about as near to
the table as 95% of the held-out alloys were.

Most tables do not name their papers, so other groups are held out:

- An alloy system holds the alloys with the same elements, apart from minor ones. Minor is under 0.3
  wt% for Mg and maraging steels, and under 0.5 to 3 at% for the rest.
- A nominal composition holds the alloys with the same amounts after rounding. The step is 0.25 wt%
  for steels, 1 wt% for Al alloys and 3 wt% for superalloys.
- A region of an alloy system holds the alloys with the same elements, and the same amounts after
  rounding to 20 wt%.
- A grade or an alloy holds the rows with the same name or formula.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from alloyloop.domain.arrays import Bools, Floats, Ints
from alloyloop.domain.knowledge.model_inputs import (
    CONDITIONS,
    EXTRAPOLATED,
    descriptors,
    is_at_room_temperature,
    treatment_inputs,
)
from alloyloop.domain.knowledge.predictor import Answer, TreatedAlloys
from alloyloop.domain.numerics.centres import kernel_sum, nearest_distance
from alloyloop.domain.numerics.forest import Forest

_ROOT_MARGIN = 0.08
"""How far beyond the table an amount is still in range, as a root of an atomic fraction.

It allows 0.6 at% of an element that the table lacks, or 13 at% where the table ends at 8.
"""
_SETTING_MARGIN = 0.25
"""How far beyond the table a setting is still in range, as a share of its range in the table."""
_MOST_EXTRAPOLATED = 3
"""The largest factor by which the error grows outside the range."""


class LawValues(NamedTuple):
    """The values of a model's laws for some alloys, on the scale that the model is fitted on."""

    mean: Floats
    """The value that the model corrects: (alloys,)."""
    inputs: Floats
    """The laws that are inputs of the model: (alloys, laws)."""


@dataclass(frozen=True)
class Layout:
    """The inputs of a fit, and the means to fill in a treatment that is not stated.

    In order, they are the roots of the atomic fractions, the treatments and test conditions, the
    descriptors, and the laws.
    """

    elements: NDArray[np.str_]
    settings: NDArray[np.str_]
    usual: Floats
    """The mean of each root and setting in the table."""
    covariance: Floats
    """The covariance of the roots and settings in the table."""

    def roots(self, material: TreatedAlloys) -> Floats:
        """The square roots of each alloy's atomic fractions: (alloys, elements)."""
        shares = np.equal.outer(np.array(material.elements), self.elements).astype(float)
        return np.sqrt(np.maximum(material.fractions @ shares, 0))

    def stated(self, material: TreatedAlloys) -> Floats:
        """The square roots of each alloy's atomic fractions, and then its treatment inputs.

        An input that is not stated is NaN. The shape is (alloys, elements + settings).
        """
        roots, inputs = self.roots(material), treatment_inputs(material)
        return np.column_stack([roots, *(inputs[name] for name in self.settings.tolist())])

    def inputs(self, material: TreatedAlloys, laws: LawValues) -> Floats:
        """All the inputs of each alloy: (alloys, inputs).

        A treatment that is not stated gets its conditional mean, given the inputs that are.
        """
        table = self.stated(material)
        is_condition = np.isin([*self.elements, *self.settings], CONDITIONS)
        table = np.where(np.isnan(table) & is_condition, self.usual, table)
        missing = np.isnan(table)
        patterns = missing[:, len(self.elements) :] @ 2 ** np.arange(len(self.settings))
        for pattern in np.unique(patterns[patterns > 0]):
            rows = np.flatnonzero(patterns == pattern)
            wanted = missing[rows[0]]
            given = ~wanted & ~is_condition
            slopes = np.linalg.solve(
                self.covariance[np.ix_(given, given)], self.covariance[np.ix_(given, wanted)]
            )
            shifts = (table[np.ix_(rows, given)] - self.usual[given]) @ slopes
            table[np.ix_(rows, wanted)] = self.usual[wanted] + shifts
        return np.hstack([table, descriptors(material), laws.inputs])


@dataclass(frozen=True)
class TableFit:
    """A fitted model: a law, plus a trend, plus the average of a Gaussian process and a forest."""

    layout: Layout
    lows: Floats
    """The lowest value of each input in the table."""
    highs: Floats
    """The highest value of each input in the table."""
    origin: Floats
    slopes: Floats
    intercept: float
    scales: Floats
    """The factor of each input in the kernel of the Gaussian process."""
    centres: Floats
    weights: Floats
    features: Ints
    """The `features` array of the forest."""
    numbers: Floats
    """The `numbers` array of the forest."""
    limits: Floats
    """The lowest and the highest prediction, on the scale of the fit."""
    in_logs: bool
    reach: float
    """The largest distance from a centre that is within range, in roots of atomic fractions."""
    rows: int
    """The number of published rows."""
    groups: int
    """The number of groups among the published rows."""
    handbook_rows: int
    """The number of model-labelled rows of common grades."""
    errors: Floats
    """The standard deviation for held-out groups, with their treatments stated and without."""
    rank: float
    """Spearman's coefficient with whole groups held out."""

    @classmethod
    def of(cls, arrays: Mapping[str, Any]) -> Self:
        """The fit built from the arrays of a model's file, named as its fields and its layout's."""
        fields = {name: array if array.ndim else array.item() for name, array in arrays.items()}
        return cls(Layout(*(fields.pop(name) for name in Layout.__annotations__)), **fields)

    def predict(self, material: TreatedAlloys, laws: LawValues) -> Floats:
        """The property, or its logarithm if the fit is `in_logs`: (alloys,)."""
        inputs = self.layout.inputs(material, laws)
        # The trend levels off soon after the table ends.
        margin = _SETTING_MARGIN * (self.highs - self.lows)
        inputs = np.clip(inputs, self.lows - margin, self.highs + margin) - self.origin
        local = kernel_sum(inputs * self.scales, self.centres * self.scales, self.weights)
        local += Forest(self.features, self.numbers).predict(inputs)
        correction = inputs @ self.slopes + local / 2
        return np.clip(laws.mean + self.intercept + correction, *self.limits)

    def may_cover(self, material: TreatedAlloys) -> Bools:
        """Whether each alloy's composition is within `reach` of a training alloy."""
        return self.distances(self.layout.roots(material)) / self.reach <= 1

    def answer(self, material: TreatedAlloys, laws: LawValues) -> Answer:
        """The predicted value of each alloy, its error, and whether it is within the range."""
        table, count = self.layout.stated(material), len(self.layout.elements)
        distances = self.distances(table[:, :count]) / self.reach
        known = (distances <= 1) & self._within(material, table)
        treatments = ~np.isin(self.layout.settings, CONDITIONS)
        unstated = np.isnan(table[:, count:][:, treatments]).sum(axis=1) / max(treatments.sum(), 1)
        # Treatments go together, so the first few that are stated tell the most.
        errors = np.interp(unstated**2, (0, 1), self.errors)
        errors *= np.where(known, 1, np.clip(distances, EXTRAPOLATED, _MOST_EXTRAPOLATED))
        values = self.predict(material, laws)
        return Answer(np.exp(values) if self.in_logs else values, errors, self.in_logs, known)

    def distances(self, roots: Floats) -> Floats:
        """Each alloy's distance from the nearest of the training alloys in `centres`: (alloys,).

        `roots` has the square roots of the atomic fractions, (alloys, elements), and the distance
        is between those. The atoms of elements that the table lacks count too.
        """
        count = len(self.layout.elements)
        nearest = nearest_distance(roots - self.origin[:count], self.centres[:, :count])
        return np.sqrt(nearest**2 + np.maximum(1 - (roots**2).sum(axis=1), 0))

    def _within(self, material: TreatedAlloys, table: Floats) -> Bools:
        """Whether each alloy's inputs are within the ranges of the training data, with a margin.

        `table` has the inputs as `Layout.stated` gives them. A fit without a test temperature holds
        only at room temperature.
        """
        lows, highs = self.lows[: table.shape[1]], self.highs[: table.shape[1]]
        margin = _SETTING_MARGIN * (highs - lows)
        margin[: len(self.layout.elements)] = _ROOT_MARGIN
        within = np.asarray(~((table < lows - margin) | (table > highs + margin)).any(axis=1))
        if "test temperature" in self.layout.settings:
            return within
        return within & is_at_room_temperature(material)

    def facts(self) -> dict[str, str]:
        """Texts for a reader, by heading: the range, inputs, rows, error and rank correlation."""
        spans = zip(self.layout.elements.tolist(), self.lows**2, self.highs**2, strict=False)
        amounts = [
            f"{name} {_percent_range(low, high)}"
            for name, low, high in sorted(spans, key=lambda span: -span[2])
        ]
        settings, condition = self.layout.settings.tolist(), "At room temperature"
        if "test temperature" in settings:
            place = len(amounts) + settings.index("test temperature")
            condition = f"Tested at {self.lows[place]:.0f} to {self.highs[place]:.0f} °C"
        error = self.errors[0]
        counts = {
            f"published rows in {self.groups} groups": self.rows,
            "model-labelled rows of common grades": self.handbook_rows,
        }
        return {
            "range": f"In at%: {', '.join(amounts)}. {condition}",
            "inputs": ", ".join(["composition", *(name.replace("_", " ") for name in settings)]),
            "fitted on": ", and ".join(
                f"{count} {kind}" for kind, count in counts.items() if count
            ),
            "error": f"a factor of {np.exp(error):.2f}" if self.in_logs else f"{error:.3g}",
            "rank correlation": f"{self.rank:.2f}",
        }


def _percent_range(low: float, high: float) -> str:
    """A range of fractions in percent, like `5 to 35`; or `to 35` if it starts below 1%."""
    highest = f"{100 * high:.2g}".replace("1e+02", "100")
    return f"{100 * low:.0f} to {highest}" if low >= 0.01 else f"to {highest}"
