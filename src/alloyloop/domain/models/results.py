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
    """One property of each sample. Arrays are (samples,), unless it says otherwise."""

    means: Floats
    """NaN where it was not measured."""
    counts: Floats
    variances: Floats
    """Of the mean, as far as replicates and reported deviations show it; else 0."""
    reach: Floats
    """(samples, 2): where the true value lies, relative to the mean. (0, 0) is an exact value,
    (0, ∞) a run-out, and (-0.5, 0.5) a level between two others."""
    sources: NDArray[np.str_]
    """The batch, or the file of an imported value."""
    scores: tuple[float, ...] = ()
    """Of its levels, if it has any."""
    melts: NDArray[np.str_] | None = None
    """None unless some melt has two samples."""
    curved: Bools | None = None
    """With `melts`: whether the sample's melt has had another treatment too."""

    @classmethod
    def single(cls, values: Floats) -> Self:
        """Exact values, each measured once."""
        count = len(values)
        return cls(
            values, np.ones(count), np.zeros(count), np.zeros((count, 2)), np.full(count, "")
        )

    @classmethod
    def of(cls, records: Sequence[Record], measured: Property) -> Self:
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
        if scores := measured.scores or _evident_scores(measured, records):
            edges = level_edges(scores)
            level = np.searchsorted(edges[1:-1], means)
            reach, variances = (
                np.column_stack([edges[level], edges[level + 1]]) - means[:, None],
                0 * variances,
            )
        variances /= np.maximum(counts, 1)
        found = cls(means, counts, variances, reach, np.array(sources, dtype=str), scores)
        cut = {record.id: record.melt for record in records if record.sample.melt}
        if len({*cut.values()}) == len(cut):
            return found
        melts = np.array([record.melt for record in records], dtype=str)
        return replace(found, melts=melts, curved=on_curves(records))

    @property
    def on_curves(self) -> Bools:
        return np.zeros(len(self.means), dtype=bool) if self.curved is None else self.curved

    def melt_numbers(self, rows: Ints | Bools) -> Ints | None:
        """A number for the melt of each of these rows; None unless some melt has two samples."""
        return None if self.melts is None else np.unique(self.melts[rows], return_inverse=True)[1]

    @property
    def exact(self) -> Bools:
        return np.isfinite(self.means) & ~self.reach.any(axis=1)

    def take(self, rows: Ints) -> Self:
        means, counts, variances = self.means[rows], self.counts[rows], self.variances[rows]
        found = type(self)(
            means, counts, variances, self.reach[rows], self.sources[rows], self.scores
        )
        if self.melts is None:
            return found
        return replace(found, melts=self.melts[rows], curved=self.on_curves[rows])

    def without(self, hidden: Bools) -> Self:
        means = np.where(hidden, np.nan, self.means)
        return replace(self, means=means, counts=np.where(hidden, 0, self.counts))


@dataclass(frozen=True)
class Results:
    """All that one property's model learns from: a row for each sample under the goal's condition,
    and then a row for each test under another."""

    alloys: Candidates
    readings: MeasuredValues
    wrong_phase: Bools | None = None
    conditions: Conditions | None = None
    tested_at: Sequence[Condition] = ()
    """The conditions of the last rows."""

    @classmethod
    def of(
        cls,
        spec: Spec,
        name: str,
        samples: Sequence[Record],
        made: Candidates,
        everything: Sequence[Record],
    ) -> Self:
        """`samples` were made as `made`. Tests under other conditions may be of any record."""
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
        return int(np.isfinite(self.readings.means).sum())

    @property
    def heats(self) -> int:
        """As `count`, but the coupons of a melt count once. Each point of a library counts."""
        if self.readings.melts is None:
            return self.count
        has = np.isfinite(self.readings.means)
        keys = self.alloys.take(has).untreated().keys
        return len({*zip(self.readings.melts[has].tolist(), keys.tolist(), strict=True)})

    @property
    def samples(self) -> int:
        """The number of rows under the goal's condition, with a value or without."""
        return len(self.alloys) - len(self.tested_at)

    def coordinates(self) -> tuple[Floats, Floats]:
        """Each row's condition, (rows, coordinates); and the law's slope in each coordinate."""
        if not self.conditions:
            return np.zeros((len(self.alloys), 0)), np.zeros(0)
        table, slopes = self.conditions.coordinates(self.tested_at)
        return np.vstack([np.zeros((self.samples, len(slopes))), table]), slopes

    def without(self, hidden: Bools) -> Self:
        """Without the values of these samples, under any condition."""
        keys = self.alloys.keys
        others = np.isin(keys[self.samples :], keys[: self.samples][hidden])
        if (melts := self.readings.melts) is not None:
            others |= np.isin(melts[self.samples :], melts[: self.samples][hidden])
        return replace(self, readings=self.readings.without(np.append(hidden, others)))


def level_edges(scores: Sequence[float]) -> Floats:
    """The ends of each level's interval, halfway to its neighbours: (levels + 1,)."""
    return np.array([-np.inf, *np.convolve(scores, [0.5, 0.5], "valid"), np.inf])


def _evident_scores(measured: Property, records: Sequence[Record]) -> tuple[float, ...]:
    """Levels that the spec does not declare: results coded 0 and 1, or a rating in whole numbers.

    An objective has none, since the search must be free to pass the best value so far."""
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
    """For each sample and other condition, a record that has those values under the plain name.

    Properties that share a column are one test, so each learns from the others' values too."""

    def test_of(one: Property) -> tuple[str, str]:
        return fold(one.column or one.name), one.stated_unit

    siblings = [name for name, one in spec.measured.items() if test_of(one) == test_of(measured)]
    names = [*(n for n in siblings if n != measured.name), *map(under_other_conditions, siblings)]
    found, goal, parsed = [], goal_of(measured), dict[str, Condition | None]()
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
            found.append(
                (
                    replace(
                        record,
                        values=record.values | {measured.name: values, f"{measured.name}_sd": []},
                    ),
                    condition,
                )
            )
    return found
