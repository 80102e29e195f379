"""Which samples lead, and how the front has grown.

The samples are narrowed down in steps: `acceptable` ones have good results, `eligible` ones also
keep the spec's rules and have not been refuted, and `contenders` are also within the references.
An alloy that has several melts is judged by all of them, and one of them stands for it.
A bound is ranked by its number. At the same number, one on the good side beats an exact value.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from alloyloop.domain.alloys.composition import as_fractions
from alloyloop.domain.arrays import Bools, Floats, Ints
from alloyloop.domain.numerics.outliers import outliers, winsorize
from alloyloop.domain.numerics.pareto import hypervolume, on_front
from alloyloop.domain.record.computed_values import Values, computed_values
from alloyloop.domain.record.curves import on_curves
from alloyloop.domain.record.incumbent import Baseline, incumbent_rows, recorded_baselines
from alloyloop.domain.record.ledger import Record
from alloyloop.domain.record.remakes import RepeatedAlloys
from alloyloop.domain.record.states import SampleStatus
from alloyloop.domain.space.allowance import RuleCompliance, has_rules
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.space.rules import constrained_columns
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.merits import bound_merit, merit, reference_point
from alloyloop.domain.text import Term

A_REMAKE = "a remake"
"""The `remedy` of an open question that making the alloy again would settle."""


class Cause(Term):
    """Why a sample with good results is not recommended."""

    RULE = "not allowed by the spec"
    REMAKE = "not borne out by another melt"
    SCATTER = "too sensitive to the scatter of heats"
    REFERENCE = "beyond a reference"


@dataclass(frozen=True)
class OpenQuestion:
    """Something that an alloy has still to show before it can be relied on."""

    words: str
    remedy: str
    """What would settle it, like `a remake`."""


@dataclass(frozen=True)
class Fragility:
    """Why the heats of an alloy cannot be relied on, although its sample was good."""

    pass_rate: float
    words: str


@dataclass
class ParetoRanking:
    """The ranking of samples by their recorded results. A `row` is a position in `records`."""

    spec: Spec
    records: list[Record]
    fragile: dict[int, Fragility] = field(default_factory=dict)
    """The samples that are too sensitive to the scatter of heats, by row.

    Only the models can tell, so `status` knows of none.
    """

    @cached_property
    def own_values(self) -> Floats:
        """The objectives' values from each sample alone, or NaN: (samples, objectives).

        Unlike `values`, they leave out the other melts of the sample's alloy.
        """
        return np.column_stack([self.own[objective.name][0] for objective in self.spec.objectives])

    @cached_property
    def own_bounds(self) -> Ints:
        """1 where the truth is above `own_values`, -1 if below, else 0: (samples, objectives)."""
        return self._bounds_in(self.own)

    @cached_property
    def own(self) -> Values:
        """By measured or computed property, the values and bound sides from each sample alone.

        Both arrays are (samples,). A side is 1 for `>`, -1 for `<`, and 0 for an exact value.
        """
        measured = {
            name: (
                np.array([record.mean(name) for record in self.records], float),
                np.array([record.bound(name) for record in self.records], int),
            )
            for name in self.spec.measured
        }
        return measured | computed_values(self.spec, self.records, measured)

    @cached_property
    def _pooled(self) -> Values:
        """Like `own`, but each sample has the median over all the melts of its alloy."""
        spec = self.spec
        tested = [*spec.measured, *spec.derived]
        return self.own | {n: self.melts.pooled(spec.described(n), *self.own[n]) for n in tested}

    def _bounds_in(self, values: Values) -> Ints:
        """The objectives' bound sides (1, -1 or 0) in `values`: (samples, objectives)."""
        return np.column_stack([values[objective.name][1] for objective in self.spec.objectives])

    @cached_property
    def preference(self) -> Floats:
        """A score that breaks ties between equal values, such as run-outs: (samples,).

        The higher is taken. It is zero unless the models set it.
        """
        return np.zeros(len(self.records))

    @cached_property
    def incumbent_rows(self) -> list[int]:
        """The indices in `records` of the samples that are heats of the incumbent."""
        return incumbent_rows(self.spec, self.records)

    @cached_property
    def baselines(self) -> dict[str, Baseline]:
        """By property, the incumbent's measured or computed value. Models may add predictions."""
        return recorded_baselines(self.spec, self.records, self.incumbent_rows, self.own)

    @cached_property
    def melts(self) -> RepeatedAlloys:
        """The alloys that were made more than once, with their melts."""
        return RepeatedAlloys(self.spec, self.records, self._aims, self.own)

    @cached_property
    def _aims(self) -> Candidates:
        """The target composition and the treatment of each sample."""
        compositions = [record.sample.composition for record in self.records]
        treatments = [record.treatment for record in self.records] if self.spec.process else []
        return Candidates.of_lists(self.spec, compositions, treatments, [])

    @cached_property
    def values(self) -> Floats:
        """Each objective's median over the melts of each sample's alloy: (samples, objectives)."""
        return np.column_stack(
            [self._pooled[objective.name][0] for objective in self.spec.objectives]
        )

    @cached_property
    def bounds(self) -> Ints:
        """1 where the true value is above `values`, -1 if below, else 0: (samples, objectives)."""
        return self._bounds_in(self._pooled)

    @cached_property
    def _bound_merits(self) -> Ints:
        """1 where the true value is better than `values`, -1 if it may be worse, and 0 if exact.

        The shape is (samples, objectives).
        """
        pairs = zip(self.spec.objectives, self.bounds.T, strict=True)
        return np.column_stack([bound_merit(objective, column) for objective, column in pairs])

    def value(self, row: int, name: str) -> float | None:
        """The median of a property over the melts of the alloy of `records[row]`.

        If no melt has a value, it is NaN for an objective, and None for any other property.
        """
        for column, objective in enumerate(self.spec.objectives):
            if objective.name == name:
                return float(self.values[row, column])
        melts = self.melts.with_value(row, name)
        return float(self._pooled[name][0][melts[0]]) if melts else None

    def bound(self, row: int, name: str) -> int:
        """1 if the true value is above `value(row, name)`, -1 if below, and 0 if that is exact."""
        for column, objective in enumerate(self.spec.objectives):
            if objective.name == name:
                return int(self.bounds[row, column])
        melts = self.melts.with_value(row, name)
        return int(self._pooled[name][1][melts[0]]) if melts else 0

    @cached_property
    def merits(self) -> Floats:
        """The `values` with the sign that makes larger better: (samples, objectives).

        For a target, the merit is minus the distance from it.
        """
        return self._merits_of(self.values)

    @cached_property
    def acceptable(self) -> Bools:
        """For each sample, whether it is feasible, has every objective and meets tested limits.

        A sample without a phase label can be acceptable. One that lacks a limit's value cannot.
        """
        counts = np.array([self._counts(record) for record in self.records], dtype=bool)
        for limit in self.spec.tested_limits:
            counts &= limit.verdicts(*self.own[limit.name]) == 1
        return counts & np.isfinite(self.own_values).all(axis=1)

    @cached_property
    def allowance(self) -> RuleCompliance:
        """The check of each sample's target composition and treatment against the spec's rules.

        All the melts of an alloy are judged by the target composition of its oldest melt.
        """
        firsts = np.arange(len(self.records))
        firsts[self.melts.rows] = self.melts.oldest
        samples = [self.records[row].sample for row in firsts.tolist()]
        leeways = [sample.leeway or sample.candidate.leeway for sample in samples]
        leeway = 100 * as_fractions(leeways, self._aims.elements) if any(leeways) else None
        aims = replace(self._aims, fractions=self._aims.fractions[firsts], leeway=leeway)
        return RuleCompliance(
            self.spec,
            aims,
            lambda name: np.array([record.listed.get(name) for record in self.records], float),
            imported=np.array([not sample.was_ordered for sample in samples], dtype=bool),
            looked_up=self._looked_up,
        )

    @cached_property
    def allowed(self) -> Bools:
        """For each sample, whether it meets the spec's bounds, constraints and process settings."""
        if not has_rules(self.spec):
            return np.ones(len(self.records), dtype=bool)
        return self.allowance.allowed

    @property
    def refuted(self) -> Bools:
        """For each sample, whether at least half the melts of its alloy fail the same check.

        The checks are the casting, the wanted phase, and each limit. An alloy with only one sample
        is never refuted.
        """
        return self.melts.refuted

    @cached_property
    def repeats(self) -> Bools:
        """For each sample, whether another sample of the same alloy is ranked in its place."""
        return self.melts.repeats(self.acceptable)

    @cached_property
    def eligible(self) -> Bools:
        """For each sample, whether it may be recommended. The search tries to beat these samples.

        It must be `acceptable` and `allowed`, and not `refuted`, `fragile` or one of the `repeats`.
        """
        return self.acceptable & self.allowed & ~self.refuted & ~self.repeats & ~self._is_fragile

    @cached_property
    def _is_fragile(self) -> Bools:
        """Whether each sample is in `fragile`: (samples,)."""
        return np.isin(np.arange(len(self.records)), [*self.fragile])

    @cached_property
    def worst_of_interest(self) -> Floats:
        """Each objective's `reference` as a merit, or -inf if it has none: (objectives,)."""
        return np.array(
            [
                -np.inf
                if objective.reference is None
                else merit(objective, np.array(objective.reference))
                for objective in self.spec.objectives
            ]
        )

    @cached_property
    def of_interest(self) -> Bools:
        """For each sample, whether it is at least as good as every objective's `reference`."""
        return np.asarray((self.merits >= self.worst_of_interest).all(axis=1))

    @cached_property
    def contenders(self) -> Bools:
        """For each sample, whether it is among those from which the Pareto front is taken.

        They are the `eligible` samples, narrowed by `preferred`. If all good samples are fragile,
        it is the one with the highest pass rate.
        """
        if self.fragile and not self.eligible.any():
            steadiest = max(self.fragile, key=lambda row: self.fragile[row].pass_rate)
            return np.arange(len(self.records)) == steadiest
        return self.preferred(self.eligible)

    def preferred(self, counts: Bools) -> Bools:
        """The mask `counts` without the samples that are worse than a `reference`: (samples,).

        If that would leave no sample, `counts` is returned unchanged.
        """
        within = counts & self.of_interest
        return within if within.any() else counts

    @cached_property
    def is_outlier_by_property(self) -> dict[str, Bools]:
        """By measured property, whether each sample's value is an outlier: (samples,).

        A level or a bound is never one. Nor is a value that lies beyond a bound from another melt
        of its alloy.
        """
        by_property, curved = {}, on_curves(self.records)
        for name in self.spec.measured:
            values, bounds = self.own[name]
            far = outliers(values, winsorize(values), curved) & (bounds == 0)
            for row in np.flatnonzero(far).tolist():
                melts = self.melts.of(row)
                agrees = (bounds[melts] * (values[row] - values[melts]) > 0).any()
                far[row] = not (agrees or self.spec.measured[name].levels)
            by_property[name] = far
        return by_property

    @cached_property
    def undoubted(self) -> Bools:
        """For each sample, whether it is `eligible` and has no `doubts`."""
        rows = np.flatnonzero(self.eligible)
        undoubted = self.eligible.copy()
        undoubted[rows] = [not self.doubts(row) for row in rows.tolist()]
        return undoubted

    @cached_property
    def confirmed(self) -> Bools:
        """For each sample, whether it is certain enough to count for a stopping rule.

        It must be `undoubted` and `of_interest`, and no melt of its alloy may have failed a check.
        """
        return self.undoubted & self.of_interest & ~self.melts.disputed

    def doubts(self, row: int) -> list[OpenQuestion]:
        """The reasons not to rely on `records[row]` yet, such as an outlier or no phase label."""
        spec, record = self.spec, self.records[row]
        questions = [
            OpenQuestion(f"{name} is far from all others", A_REMAKE)
            for name in self.is_outlier_by_property
            if self._rests_on_an_outlier(row, name)
        ]
        for column in np.flatnonzero(self._bound_merits[row] < 0).tolist():
            objective = spec.objectives[column]
            shown = objective.amount(self.values[row, column], self.bounds[row, column])
            words = f"its {objective.bare_name} is known only as {shown}, and may be worse"
            questions.append(OpenQuestion(words, f"an exact value of {objective.bare_name}"))
        if spec.feasibility and record.has_wanted_phase(spec) is None:
            questions.append(OpenQuestion("no phase label", "a label of the wanted phase"))
        fixed = {v.name for v in spec.process if v.fixed is not None and len(v.offered) > 1}
        for name in (name for name in record.unstated(spec) if name in fixed):
            questions.append(OpenQuestion(f"{name} not stated", f"a file that states its {name}"))
        if not self._looked_up[row]:
            words = "the next `step` checks it against the constraints on pool columns"
            questions.append(OpenQuestion(words, "the next `step`"))
        return questions

    def _rests_on_an_outlier(self, row: int, name: str) -> bool:
        """Whether the alloy of `records[row]` has an outlier in `name`, among under three melts.

        The median of three or more melts does not depend on one outlier.
        """
        if not self._has_an_outlier_melt[name][row]:
            return False
        rows = self.melts.with_value(row, name)
        return self.melts.count(rows) < 3 and bool(self.is_outlier_by_property[name][rows].any())

    @cached_property
    def _has_an_outlier_melt(self) -> dict[str, Bools]:
        """By property, whether any melt of each sample's alloy is an outlier: (samples,)."""
        return {
            name: self.melts.shared(is_outlier)
            for name, is_outlier in self.is_outlier_by_property.items()
        }

    def objections(self, row: int) -> list[str]:
        """The reasons not to recommend `records[row]`, each as a clause of text.

        They are broken rules, other melts that failed a check, fragility, and missed references.
        """
        objections = [] if self.allowed[row] else self.allowance.breaches(row)
        if self.refuted[row]:
            objections += self.melts.dissent(row)
        if row in self.fragile:
            objections.append(self.fragile[row].words)
        beyond = self.merits[row] < self.worst_of_interest
        for column, objective in enumerate(self.spec.objectives):
            if beyond[column] and objective.reference is not None:
                reference = objective.amount(objective.reference)
                verb = "is not shown to reach" if self.bounds[row, column] else "is beyond"
                objections.append(f"its {objective.bare_name} {verb} the reference of {reference}")
        return objections

    def near_misses(self, row: int) -> list[str]:
        """The rules that an imported `records[row]` meets only thanks to rounding or scatter."""
        return self.allowance.near_misses(row) if has_rules(self.spec) else []

    @cached_property
    def excluded(self) -> dict[Cause, Bools]:
        """By cause, a mask of the acceptable samples that are not `contenders` for that cause.

        A sample is marked only under the first cause that applies, in the order of `Cause`.
        """
        return {
            Cause.RULE: self.acceptable & ~self.allowed,
            Cause.REMAKE: self.acceptable & self.allowed & self.refuted,
            Cause.SCATTER: self._is_fragile & ~self.contenders,
            Cause.REFERENCE: self.eligible & ~self.contenders,
        }

    @cached_property
    def left_out(self) -> dict[Cause, list[int]]:
        """By cause, the indices in `records` of samples that only that cause keeps off `front`."""
        by_cause = {}
        for cause, excluded in self.excluded.items():
            counts = self.contenders | excluded
            if cause != Cause.REFERENCE:
                counts = self.preferred(counts)
            if excluded.any() and (rows := [n for n in self.front_among(counts) if excluded[n]]):
                by_cause[cause] = rows
        return by_cause

    @cached_property
    def lucky(self) -> list[int]:
        """The indices in `records` of samples that only their alloy's median keeps off `front`.

        Their own values would be on the Pareto front. They are sorted by the first objective.
        """
        behind = self.eligible.copy()
        behind[self.front] = False
        counts = self.acceptable & self.melts.shared(behind)
        rows = self.melts.rows[counts[self.melts.rows]]
        own_merits = self._merits_of(self.own_values[rows])
        passes = on_front(np.vstack([own_merits, self.merits[self.front]]))[: len(rows)]
        passes &= (own_merits >= self.worst_of_interest).all(axis=1)
        passes &= (own_merits > self.merits[rows]).any(axis=1)
        return rows[passes][np.argsort(-own_merits[passes, 0], kind="stable")].tolist()

    def _merits_of(self, values: Floats) -> Floats:
        """The values with the sign that makes larger better: (samples, objectives) -> same."""
        pairs = zip(self.spec.objectives, values.T, strict=True)
        return np.column_stack([merit(objective, column) for objective, column in pairs])

    @cached_property
    def _looked_up(self) -> Bools:
        """For each sample, whether its values of the pool columns in constraints are stored."""
        if not (names := {*constrained_columns(self.spec)}):
            return np.ones(len(self.records), dtype=bool)
        return np.array([names <= record.listed.keys() for record in self.records], dtype=bool)

    @cached_property
    def reference(self) -> Floats:
        """The reference point from which the hypervolume is measured, as merits: (objectives,)."""
        # One outlier on the bad side would dwarf all real growth, which then reads as a stall.
        pairs = zip(self.spec.objectives, self.merits[self.allowed].T, strict=True)
        merits = np.column_stack(
            [column if objective.levels else winsorize(column) for objective, column in pairs]
        )
        return reference_point(self.spec.objectives, merits)

    @cached_property
    def front(self) -> list[int]:
        """The indices in `records` of the Pareto front, best in the first objective first."""
        return self.front_among(self.contenders)

    @cached_property
    def whole_front(self) -> list[int]:
        """Like `front`, but with the samples that are worse than a `reference`, for the search."""
        return self.front_among(self.eligible)

    def front_among(self, counts: Bools) -> list[int]:
        """The indices in `records` of the Pareto front of the samples where `counts` is True.

        The best in the first objective comes first.
        """
        rows = np.flatnonzero(counts & ~self.repeats)
        merits, sides = self.merits[rows], self._bound_merits[rows]
        if sides.any():
            ranks = [np.unique(column, return_inverse=True)[1] for column in merits.T]
            merits = 3.0 * np.column_stack(ranks) + sides
        best = on_front(merits)
        return rows[best][np.argsort(-merits[best, 0], kind="stable")].tolist()

    def progress(self, confirmed: bool = False) -> dict[int, float]:
        """By batch, the hypervolume at its end. A batch without results is left out.

        With `confirmed`, only confirmed samples count.
        """
        counts = self.confirmed if confirmed else self.eligible
        batches = np.array([record.sample.batch for record in self.records], dtype=int)
        heard: set[int] = set()
        for record in (record for record in self.records if record.sample.batch not in heard):
            if record.status(self.spec) in (SampleStatus.MEASURED, SampleStatus.FAILED):
                heard.add(record.sample.batch)
        return {
            batch: hypervolume(self.merits[counts & (batches <= batch)], self.reference)
            for batch in sorted(heard)
        }

    def _counts(self, record: Record) -> bool:
        """Whether a sample is feasible and has a result."""
        return record.is_feasible(self.spec) and any(map(record.values.get, self.spec.results))
