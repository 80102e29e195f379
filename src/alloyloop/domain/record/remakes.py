"""What all the melts of an alloy say of it.

Its value of a property is the median of its melts, so neither a lucky melt nor a poor one decides.
Whether it can be cast, has the wanted phase and meets a limit is decided by most of its melts.
Coupons of one melt under one treatment count together as one melt.
A bound agrees with any melt that lies beyond it, and then counts as the nearest such melt.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, islice

import numpy as np

from alloyloop.domain.arrays import Bools, Floats, Ints
from alloyloop.domain.record.computed_values import Values
from alloyloop.domain.record.ledger import Record
from alloyloop.domain.record.repeats import repeated_melts
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.merits import merit
from alloyloop.domain.spec.properties import Objective, Property

_BEYOND_SCATTER = 0.25
"""The share of the larger value by which two melts may differ and be averaged. By judgement."""
_MOST_NAMED = 3


def _tightened(numbers: Floats, sides: Ints) -> tuple[Floats, Ints]:
    """One alloy's values and bound sides, with each bound replaced by a result that satisfies it.

    A bound like `>1000` takes the number and side of the nearest result that satisfies it, such as
    1200, if there is one. A side is 1 for `>`, -1 for `<`, or 0. All arrays are (melts,).
    """
    numbers, sides = numbers.copy(), sides.copy()
    # The furthest bound comes first, so that a nearer one can take its new value.
    for melt in sorted(np.flatnonzero(sides), key=lambda melt: -sides[melt] * numbers[melt]):
        gaps = np.where(sides == -sides[melt], 0, sides[melt] * (numbers - numbers[melt]))
        if (gaps > 0).any():
            nearest = np.where(gaps > 0, gaps, np.inf).argmin()
            numbers[melt], sides[melt] = numbers[nearest], sides[nearest]
    return numbers, sides


def _medians(measured: Property, numbers: Floats, sides: Ints, groups: Ints) -> tuple[Floats, Ints]:
    """The numbers and their bound sides, each replaced by the median of its group.

    `groups` has the number of each value's group, and is sorted. All arrays are (values,). For an
    objective, the worse of two middle values is taken if they differ by a level, or by more than
    `_BEYOND_SCATTER` of the larger.
    """
    numbers, sides = numbers.copy(), sides.copy()
    starts, ends = (np.searchsorted(groups, groups, side) for side in ("left", "right"))
    for start, end in {*zip(starts[sides != 0], ends[sides != 0], strict=True)}:
        numbers[start:end], sides[start:end] = _tightened(numbers[start:end], sides[start:end])
    order = np.lexsort([sides, numbers, groups])
    lower, upper = order[(starts + ends - 1) // 2], order[(starts + ends) // 2]
    if isinstance(measured, Objective):
        low, high = numbers[lower], numbers[upper]
        scatter = 0 if measured.levels else _BEYOND_SCATTER * np.maximum(np.abs(low), np.abs(high))
        weaker = np.where(merit(measured, low) < merit(measured, high), lower, upper)
        lower, upper = np.where(high - low > scatter, weaker, [lower, upper])
    return (numbers[lower] + numbers[upper]) / 2, np.sign(sides[lower] + sides[upper])


class RepeatedAlloys:
    """The alloys that were made more than once. Rows are positions in `records`."""

    def __init__(
        self, spec: Spec, records: Sequence[Record], aims: Candidates, sample_values: Values
    ) -> None:
        self._spec, self._records, self._sample_values = spec, records, sample_values
        self._alloys = repeated_melts(spec, records, aims)
        self.rows: Ints = np.fromiter(chain.from_iterable(self._alloys), dtype=int)
        """The rows of all their melts, alloy by alloy. The private arrays follow this order."""
        sizes = np.array([len(rows) for rows in self._alloys], dtype=int)
        self._alloy = np.repeat(np.arange(len(sizes)), sizes)
        self._starts = np.cumsum(sizes) - sizes
        self._places = np.full(len(records), -1)
        self._places[self.rows] = np.arange(len(self.rows))
        self._melts = [records[row] for row in self.rows.tolist()]
        numbers: dict[tuple[int, str], int] = {}
        pairs = zip(self._alloy.tolist(), (record.melt for record in self._melts), strict=True)
        self._heat = np.array([numbers.setdefault(pair, len(numbers)) for pair in pairs], dtype=int)
        """For each of `rows`, a number that the coupons of one melt under one treatment share."""

    def count(self, rows: Iterable[int]) -> int:
        """How many different melts the samples at these indices in `records` are from."""
        return len({self._records[row].melt for row in rows})

    def of(self, row: int) -> list[int]:
        """The indices in `records` of all samples of the alloy of `records[row]`, oldest first."""
        place = self._places[row]
        return [row] if place < 0 else self._alloys[self._alloy[place]]

    def with_value(self, row: int, name: str) -> list[int]:
        """The indices in `of(row)` of the samples that have a value of `name`.

        If the alloy has several samples, those that failed or have a wrong phase are left out.
        """
        feasible = (
            n for n in self.of(row) if self._places[n] < 0 or self._feasible[self._places[n]]
        )
        return [n for n in feasible if np.isfinite(self._sample_values[name][0][n])]

    def shared(self, marked: Bools) -> Bools:
        """For each sample, whether `marked` is True for any sample of its alloy: (samples,)."""
        shared = marked.copy()
        shared[self.rows] = np.bincount(self._alloy, marked[self.rows])[self._alloy] > 0
        return shared

    @cached_property
    def oldest(self) -> Ints:
        """For each sample in `self.rows`, the index in `records` of its alloy's oldest sample."""
        return self.rows[self._starts[self._alloy]]

    def repeats(self, acceptable: Bools) -> Bools:
        """For each sample, whether another sample of its alloy is ranked in its place: (samples,).

        Each alloy is ranked once, by the oldest of its `acceptable` samples whose phase and
        treatment are best known.
        """
        repeats = np.zeros(len(self._records), dtype=bool)
        stated = np.array(
            [len(melt.treatment) if self._spec.process else 0 for melt in self._melts]
        )
        order = np.lexsort([-stated, np.isnan(self._phases), ~acceptable[self.rows], self._alloy])
        repeats[self.rows] = True
        repeats[self.rows[order[self._starts]]] = False
        return repeats

    def pooled(
        self, measured: Property, own_values: Floats, own_bounds: Ints
    ) -> tuple[Floats, Ints]:
        """A property's values and bound sides, with the alloy's median for each feasible sample.

        All arrays are (samples,). If the two middle melts differ in an objective by a level, or by
        more than `_BEYOND_SCATTER` of the larger value, the worse one counts.
        """
        counted = self._feasible & np.isfinite(own_values[self.rows])
        rows, alloys, heats = self.rows[counted], self._alloy[counted], self._heat[counted]
        _, firsts, places = np.unique(heats, return_index=True, return_inverse=True)
        order = np.argsort(heats, kind="stable")
        numbers, sides = own_values[rows], own_bounds[rows]
        numbers[order], sides[order] = _medians(
            measured, numbers[order], sides[order], heats[order]
        )
        numbers, sides = _medians(measured, numbers[firsts], sides[firsts], alloys[firsts])
        values, bounds = own_values.copy(), own_bounds.copy()
        values[rows], bounds[rows] = numbers[places], sides[places]
        return values, bounds

    @cached_property
    def refuted(self) -> Bools:
        """For each sample, whether at least half the melts of its alloy fail the same check.

        The checks are whether it can be cast, has the wanted phase, and meets each limit. Only the
        melts with an answer to that check count.
        """
        refuted = np.zeros(len(self._records), dtype=bool)
        for votes in self._votes:
            # The coupons of a melt share its one vote.
            voters = np.maximum(np.bincount(self._heat, np.isfinite(votes)), 1)[self._heat]
            votes_for, votes_against = (
                np.bincount(self._alloy, (votes == side) / voters) for side in (1, 0)
            )
            refuted[self.rows] |= (
                (votes_against > 0) & (votes_against.round(9) >= votes_for.round(9))
            )[self._alloy]
        return refuted

    def dissent(self, row: int) -> list[str]:
        """Up to three clauses on the checks that melts of the alloy of `records[row]` failed."""
        if self._places[row] < 0:
            return []
        faults = (words for melt in self.of(row) for words in self._faults(self._places[melt]))
        return list(islice(faults, _MOST_NAMED))

    @cached_property
    def disputed(self) -> Bools:
        """For each sample, whether its alloy has several samples and any of them failed a check."""
        disputed = np.zeros(len(self._records), dtype=bool)
        disputed[self.rows] = np.equal(self._votes, 0).any(axis=0)
        return self.shared(disputed)

    def _faults(self, place: int) -> Iterator[str]:
        """Yields a clause for each check (casting, phase, limit) that `self.rows[place]` failed."""
        spec, melt = self._spec, self._melts[place]
        if self._castings[place] == 0:
            yield f"the same alloy failed as {melt.short_name}"
        if self._phases[place] == 0:
            yield f"the same alloy came out {melt.phase(spec)} as {melt.short_name}"
        for limit, votes in zip(spec.tested_limits, self._limits, strict=True):
            if votes[place] == 0:
                numbers, bounds = self._sample_values[limit.name]
                value = limit.amount(numbers[self.rows[place]], bounds[self.rows[place]])
                yield f"the same alloy gave {limit.bare_name} {value} as {melt.short_name}"

    @cached_property
    def _failed(self) -> Bools:
        """Whether each melt has failed, in the order of `rows`."""
        return np.array([m.has_failed for m in self._melts], dtype=bool)

    @cached_property
    def _feasible(self) -> Bools:
        """For each sample in `self.rows`, whether it has results, no failure and no wrong phase."""
        results = self._spec.results
        has_results = np.array([any(map(m.values.get, results)) for m in self._melts], dtype=bool)
        return np.asarray(has_results & ~self._failed & (self._phases != 0))

    @property
    def _votes(self) -> list[Floats]:
        """For each check (casting, phase, each limit), an array over `self.rows` of its outcomes.

        An outcome is 1 if the sample passed, 0 if it failed, and NaN if that is not known.
        """
        return [self._castings, self._phases, *self._limits]

    @cached_property
    def _castings(self) -> Floats:
        """For each sample in `self.rows`, 1 if it is feasible, 0 if it failed, and otherwise NaN.

        A failure is NaN too if a later melt of the alloy is feasible, since a failure is the usual
        reason for a remake.
        """
        places, last_success = np.arange(len(self.rows)), np.full(len(self._alloys), -1)
        np.maximum.at(last_success, self._alloy[self._feasible], places[self._feasible])
        standing = self._failed & (places > last_success[self._alloy])
        return np.select([self._feasible, standing], [1.0, 0.0], np.nan)

    @cached_property
    def _phases(self) -> Floats:
        """For each sample in `self.rows`, 1 for a wanted phase, 0 for another, NaN if unknown."""
        wanted = np.array([melt.has_wanted_phase(self._spec) for melt in self._melts], dtype=float)
        return np.where(self._failed, np.nan, wanted)

    @cached_property
    def _limits(self) -> list[Floats]:
        """For each tested limit, an array over `self.rows`: 1 if met, 0 if broken, else NaN."""
        votes = []
        for limit in self._spec.tested_limits:
            verdicts = limit.verdicts(*self._sample_values[limit.name])[self.rows]
            votes.append(np.where(self._feasible, verdicts, np.nan))
        return votes
