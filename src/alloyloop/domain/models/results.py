"""The results of one property, as arrays: values, bounds and levels, under any test condition."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from alloyloop.domain.arrays import Bools, Floats, Ints
from alloyloop.domain.models.conditions import Condition, Conditions, goal_of, stated_condition
from alloyloop.domain.record.curves import on_curves
from alloyloop.domain.record.facts import IMPORTED, Measurement, under_other_conditions
from alloyloop.domain.record.ledger import Record
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.properties import Objective, Property
from alloyloop.domain.text import fold

_RATING = re.compile(r"rating|grade|class|score", re.IGNORECASE)
_TOP_RATING = 10


@dataclass(frozen=True)
class MeasuredValues:
    """The values of one property for each sample. Arrays are (samples,), unless stated."""

    means: Floats
    """The mean of each sample's replicates, or NaN where it was not measured."""
    counts: Floats
    """The number of replicates."""
    variances: Floats
    """The variance of each mean, as far as replicates and reported deviations show it; else 0."""
    reach: Floats
    """The interval that the true value lies in, relative to the mean: (samples, 2).

    (0, 0) is an exact value, (0, ∞) is a run-out, and (-0.5, 0.5) is a level between two others.
    """
    sources: NDArray[np.str_]
    """The batch of each value, or the file of an imported one."""
    scores: tuple[float, ...] = ()
    """The scores of the property's levels, if it has any."""
    melts: NDArray[np.str_] | None = None
    """The melt of each sample, or None unless some melt has two samples."""
    curved: Bools | None = None
    """Whether each sample's melt has had another treatment too. It is None when `melts` is."""

    @classmethod
    def single(cls, values: Floats) -> Self:
        """Readings of these exact values, each measured once."""
        count = len(values)
        return cls(
            values, np.ones(count), np.zeros(count), np.zeros((count, 2)), np.full(count, "")
        )

    @classmethod
    def of(cls, records: Sequence[Record], measured: Property) -> Self:
        """The readings of one property, with a row for each record."""
        name, deviation = measured.name, f"{measured.name}_sd"
        counts, variances = np.zeros((2, len(records)))
        sources = [""] * len(records)
        for row, record in enumerate(records):
            if not (numbers := record.numbers(name)):
                continue
            counts[row], batch = len(numbers), record.sample.batch
            sources[row] = record.usable(name)[0].source if batch == IMPORTED else f"batch {batch}"
            if len(numbers) > 1:
                variances[row] = np.var(numbers, ddof=1)
            if deviation in record.values and (reported := record.numbers(deviation)):
                variances[row] = max(variances[row], np.mean(np.square(reported)))
        means = np.array([record.mean(name) for record in records], dtype=float)
        sides = np.array([record.bound(name) for record in records], dtype=float)
        reach = np.where(sides[:, None] == [-1, 1], [-np.inf, np.inf], 0)
        if scores := measured.scores or _inferred_scores(measured, records):
            edges = level_edges(scores)
            level = np.searchsorted(edges[1:-1], means)
            reach = np.column_stack([edges[level], edges[level + 1]]) - means[:, None]
            variances = 0 * variances
        variances /= np.maximum(counts, 1)
        readings = cls(means, counts, variances, reach, np.array(sources, dtype=str), scores)
        cut = {record.id: record.melt for record in records if record.sample.melt}
        if len({*cut.values()}) == len(cut):
            return readings
        melts = np.array([record.melt for record in records], dtype=str)
        return replace(readings, melts=melts, curved=on_curves(records))

    @property
    def on_curves(self) -> Bools:
        """For each sample, whether its melt also has samples with other treatments."""
        return np.zeros(len(self.means), dtype=bool) if self.curved is None else self.curved

    def melt_numbers(self, rows: Ints | Bools) -> Ints | None:
        """For the samples that `rows` selects, a number from 0 up that identifies each one's melt.

        It is None unless some melt, among all samples, has two samples.
        """
        return None if self.melts is None else np.unique(self.melts[rows], return_inverse=True)[1]

    @property
    def exact(self) -> Bools:
        """Whether each sample has a value that is neither a bound nor a level."""
        return np.isfinite(self.means) & ~self.reach.any(axis=1)

    def take(self, rows: Ints) -> Self:
        """The readings of only the samples at these indices."""
        means, counts, variances = self.means[rows], self.counts[rows], self.variances[rows]
        readings = type(self)(
            means, counts, variances, self.reach[rows], self.sources[rows], self.scores
        )
        if self.melts is None:
            return readings
        return replace(readings, melts=self.melts[rows], curved=self.on_curves[rows])

    def without(self, hidden: Bools) -> Self:
        """The readings with the `hidden` samples marked as not measured."""
        means = np.where(hidden, np.nan, self.means)
        return replace(self, means=means, counts=np.where(hidden, 0, self.counts))


@dataclass(frozen=True)
class Results:
    """Everything that the model of one property learns from.

    There is a row for each sample under the goal's condition, and then one for each other test.
    """

    alloys: Candidates
    readings: MeasuredValues
    wrong_phase: Bools | None = None
    conditions: Conditions | None = None
    tested_at: Sequence[Condition] = ()
    """The test condition of each row that follows the samples' own."""

    @classmethod
    def of(
        cls,
        spec: Spec,
        name: str,
        samples: Sequence[Record],
        made: Candidates,
        everything: Sequence[Record],
    ) -> Self:
        """The results of one property for the `samples`, whose alloys are `made`.

        Tests under other conditions are taken from all records in `everything`.
        """
        measured = spec.measured[name]
        tests = _other_tests(spec, measured, everything) if measured.where else []
        records, tested_at = [record for record, _ in tests], [condition for _, condition in tests]
        readings = MeasuredValues.of([*samples, *records], measured)
        return cls(
            made.join(Candidates.of(spec, [record.as_made for record in records])),
            readings,
            np.array([r.has_wanted_phase(spec) is False for r in (*samples, *records)], dtype=bool),
            Conditions.of(measured, tested_at, readings.means) if tests else None,
            tested_at,
        )

    @property
    def count(self) -> int:
        """The number of measured values: one for each sample and test condition that has one."""
        return int(np.isfinite(self.readings.means).sum())

    @property
    def heats(self) -> int:
        """The number of distinct (melt, composition) pairs that have a value.

        So a melt's coupons count once, and each point of a library counts. If no melt has two
        samples, it is `count`.
        """
        if self.readings.melts is None:
            return self.count
        has_value = np.isfinite(self.readings.means)
        keys = self.alloys.take(has_value).untreated().keys
        return len({*zip(self.readings.melts[has_value].tolist(), keys.tolist(), strict=True)})

    @property
    def samples(self) -> int:
        """The number of samples, measured or not. Tests under other conditions do not count."""
        return len(self.alloys) - len(self.tested_at)

    def coordinates(self) -> tuple[Floats, Floats]:
        """Each result's test condition as numbers, and the law's slope of ln value in each of them.

        The shapes are (results, coordinates) and (coordinates,). The spec's own condition is all 0.
        """
        if not self.conditions:
            return np.zeros((len(self.alloys), 0)), np.zeros(0)
        table, slopes = self.conditions.coordinates(self.tested_at)
        return np.vstack([np.zeros((self.samples, len(slopes))), table]), slopes

    def without(self, hidden: Bools) -> Self:
        """The results without the values of the `hidden` samples, under any test condition."""
        keys = self.alloys.keys
        others = np.isin(keys[self.samples :], keys[: self.samples][hidden])
        if (melts := self.readings.melts) is not None:
            others |= np.isin(melts[self.samples :], melts[: self.samples][hidden])
        return replace(self, readings=self.readings.without(np.append(hidden, others)))


def level_edges(scores: Sequence[float]) -> Floats:
    """The boundaries halfway between neighbouring scores, from -∞ to ∞: (levels + 1,)."""
    return np.array([-np.inf, *np.convolve(scores, [0.5, 0.5], "valid"), np.inf])


def _inferred_scores(measured: Property, records: Sequence[Record]) -> tuple[float, ...]:
    """The discrete values of a property whose results look like a rating or pass/fail; else empty.

    Such results are coded 0 and 1, or are a rating, grade, class or score in whole numbers up to
    10. An objective has none, since the search must be free to pass the best value so far.
    """
    if measured.stated_unit or isinstance(measured, Objective):
        return ()
    seen = {number for record in records for number in record.numbers(measured.name)}
    is_rating = (
        _RATING.search(measured.name) and len(seen) > 1 and seen <= {*range(_TOP_RATING + 1)}
    )
    if not (seen == {0, 1} or is_rating) or any(r.bound(measured.name) for r in records):
        return ()
    return tuple(map(float, range(int(min(seen)), int(max(seen)) + 1)))


def _other_tests(
    spec: Spec, measured: Property, records: Sequence[Record]
) -> list[tuple[Record, Condition]]:
    """A (record, condition) pair for each sample and each further condition it was tested under.

    The record is a copy that has those values under the property's own name. Properties that share
    a column are one test, so each learns from the others' values too. The condition in
    `measured.where` is included only for a sample that has no value under the property's own name.
    """

    def test_of(tested: Property) -> tuple[str, str]:
        """The column and the unit, which identify the test that measures a property."""
        return fold(tested.column or tested.name), tested.stated_unit

    siblings = [
        name for name, other in spec.measured.items() if test_of(other) == test_of(measured)
    ]
    names = [*(n for n in siblings if n != measured.name), *map(under_other_conditions, siblings)]
    pairs, goal, parsed = [], goal_of(measured), dict[str, Condition | None]()
    for record in records:
        tests: dict[Condition, list[Measurement]] = defaultdict(list)
        for value in (value for name in names for value in record.usable(name)):
            if value.conditions not in parsed:
                parsed[value.conditions] = stated_condition(measured, value.conditions)
            condition = parsed[value.conditions]
            # A value under the goal's condition counts once, as the sample's own.
            if condition and (condition != goal or not record.usable(measured.name)):
                tests[condition].append(value)
        for condition, values in tests.items():
            renamed = record.values | {measured.name: values, f"{measured.name}_sd": []}
            pairs.append((replace(record, values=renamed), condition))
    return pairs
