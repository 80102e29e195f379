"""The property models and the phase classifier, fitted to the training data."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np

from alloyloop.domain.arrays import Bools, Floats, Ints
from alloyloop.domain.expressions.tree import Expression, Kind, names
from alloyloop.domain.models.computed import Formula, propagated, sampled
from alloyloop.domain.models.conditions import Condition
from alloyloop.domain.models.estimates import Estimate, PoolColumn, joint_source, own_estimate
from alloyloop.domain.models.forecast import CERTAIN, INTERVAL, Forecast, Merit, Warp, as_merit
from alloyloop.domain.models.guide import Guide
from alloyloop.domain.models.likelihood import Beliefs
from alloyloop.domain.models.linked import Linked
from alloyloop.domain.models.phase.classifier import Classifier, distinct_outcomes
from alloyloop.domain.models.phase.prior import Prior, with_estimate
from alloyloop.domain.models.posterior import MeltIds, Posterior
from alloyloop.domain.models.problem import Problem
from alloyloop.domain.models.ranges import ValueRange
from alloyloop.domain.models.results import MeasuredValues, Results
from alloyloop.domain.models.surrogate import Drift, LeftOut, Surrogate, fit_surrogate
from alloyloop.domain.models.training_data import TrainingData
from alloyloop.domain.numerics.censoring import truncated_moments
from alloyloop.domain.numerics.kernels import Scaler
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.space.treatments import Runs
from alloyloop.domain.spec.margin import widest_margin
from alloyloop.domain.spec.merits import merit
from alloyloop.domain.spec.properties import Goal

MIN_KNOWN = 3
"""With fewer results, a batch is a seed. Chosen by judgement."""
_PRIOR_SIZE = 600
"""The kernel entries that take as long as the phase prior does for one alloy."""
_BESIDE_A_LINK = 0.4
"""The share of an estimate's correlation that is left for it beside a link. By judgement."""
_WITHOUT_ESTIMATES = 0.3
"""The correlation of a formula with itself, when its properties are held constant. By judgement."""
_FEWEST_PROBES = 50
"""Fewer values of a formula do not show that it keeps its sign."""
_FLOOR = 0.02
"""In a formula, a property that cannot be negative is at least this share of its lowest result."""


Scattering = Callable[[Candidates, dict[str, Forecast]], dict[str, Forecast]]
"""Adds the scatter of their heats to the forecasts for some aims."""


class Promise(NamedTuple):
    merits: Floats
    """Standardised; larger is better."""
    correlation: float
    """With the true merits; 0 if nothing is known."""


class FittedModels:
    """Models are fitted on first use."""

    def __init__(self, problem: Problem, data: TrainingData, estimates: bool = True) -> None:
        """`estimates` says whether the lab's own estimates are used."""
        self.problem, self.spec, self.data = problem.in_units(data.units), problem.spec, data
        self.settings = problem.settings
        self.space = problem.space
        """What may be proposed: the problem's space, or a part of it."""
        self._with_estimates = estimates
        self._first_fits: dict[tuple[str, bool], Surrogate] = {}
        """By property, and whether the model is of what a link leaves."""
        self._patterns: Mapping[tuple[str, bool], Surrogate] = {}
        self._melt: str | Sequence[str] = ""
        self._scattering: Scattering | None = None

    def without(self, hidden: Bools, keep_kernels: bool) -> Self:
        """The models as they would be if these samples had no measured property."""
        results = {name: one.without(hidden) for name, one in self.data.results.items()}
        other = type(self)(self.problem, replace(self.data, results=results))
        other.estimates = self.estimates
        if keep_kernels:
            _ = self.models
            other._patterns = self._first_fits
        return other

    def unaided(self) -> Self:
        """The models as they would be without any estimate of a property."""
        other = type(self)(self.problem, self.data)
        other.space, other.classifier = self.space, self.classifier
        other.estimates = {name: [] for name in self.estimates}
        if self._scattering:
            return other.scattered(self._scattering, self.windows, self.data)
        return other

    def scattered(
        self, scattering: Scattering, windows: dict[str, tuple[float, float]], data: TrainingData
    ) -> Self:
        """The same models, for judging alloys by their heats. `data` differs in its ranking."""
        other = copy(self)
        other._scattering, other.windows, other.data = scattering, windows, data
        return other

    @property
    def has_scatter(self) -> bool:
        """Whether the forecasts include the scatter of heats."""
        return self._scattering is not None

    def under(self, conditions: Mapping[str, Condition]) -> Self:
        """The same models, with these properties predicted under other test conditions."""
        if not conditions:
            return self
        other = copy(self)
        moved = {name: self._plain[name].under(one) for name, one in conditions.items()}
        other.models = self.models | moved
        other.decisive = {name: other.models[name] for name in self.decisive}
        return other

    def of_melt(self, melt: str | Sequence[str]) -> Self:
        """The same models, whose `expected` values are those of coupons from this melt, or from
        these melts, one for each alloy."""
        if not melt:
            return self
        _ = self.models
        self.fit()
        other = copy(self)
        other._melt = melt
        return other

    def within(self, runs: Runs) -> Self:
        """The same models, for the part of the space that has these settings."""
        part = copy(self)
        part.space = self.space.within(runs)
        return part

    def beside(self, chosen: Candidates, melts: MeltIds | None = None) -> Self:
        """The same models, for a batch that already has these alloys, each by default a melt."""
        part, data = copy(self), self.data
        if melts is None:
            melts = [f"chosen {len(data.pending) + row}" for row in range(len(chosen))]
        part.data = replace(
            data,
            pending=data.pending.join(chosen),
            pending_melts=np.append(data.pending_melts, np.array(melts, dtype=str)),
            tried=data.tried.join(chosen),
        )
        return part

    def untried(self, alloys: Candidates) -> Candidates:
        """An imported alloy may be rounded, and may have had any level that it leaves unstated."""
        alloys = alloys.without(self.data.tried)
        return alloys.take(self.problem.space.find(alloys, self.data.imported) < 0)

    @property
    def survey(self) -> Candidates:
        return self.problem.space.survey

    @cached_property
    def classifier(self) -> Classifier | None:
        """None if phase is ignored and nothing has failed."""
        labels, made = self.data.feasible, self.data.made
        known, rules, space = np.isfinite(labels), self.spec.feasibility, self.problem.space
        prior: Prior | None = self.problem.prior
        if rules and rules.estimate:
            best = float(np.nanmax(space.columns[rules.estimate]))
            prior = with_estimate(prior, PoolColumn(space, rules.estimate, self.data), best)
        if not ((labels == 0).any() or (rules and (prior or known.any()))):
            return None
        demixing = self.problem.prior.demixing if self.problem.prior else None
        survey, made = self._as_classified(self.survey), self._as_classified(made)
        rows, melts = np.flatnonzero(known), self.data.melt_numbers
        if melts is None:
            return Classifier(survey, made.take(rows), labels[rows], prior, demixing)
        # A casting fails or succeeds once, and before any treatment. A phase is each coupon's own.
        cast = rows[(labels[rows] == 0) & ~self.data.wrong_phase[rows]] if rules else rows
        once = cast[distinct_outcomes(made.take(cast), labels[cast], melts[cast])]
        rows = np.union1d(np.setdiff1d(rows, cast), once)
        return Classifier(survey, made.take(rows), labels[rows], prior, demixing, melts[rows])

    def _as_classified(self, alloys: Candidates) -> Candidates:
        """Where only castings can fail, the treatment of a coupon plays no part."""
        return alloys.as_melts() if self.spec.melts and not self.spec.feasibility else alloys

    @cached_property
    def estimates(self) -> dict[str, list[Estimate]]:
        """What is known of each measured property besides the campaign's own results."""
        found, own = {}, self.spec.own_estimates if self._with_estimates else {}
        for name, one in self.spec.measured.items():
            found[name] = [*self.problem.outside_estimates[name]]
            if name in own:
                found[name].append(own_estimate(one, self._formula(own[name]), self.survey))
        return found

    @cached_property
    def models(self) -> dict[str, Posterior]:
        """Of each measured property: linked to others, where they tell of samples that lack it."""
        return {name: self._linked(name) or self._plain[name] for name in self.spec.measured}

    @cached_property
    def decisive(self) -> dict[str, Posterior]:
        """The models of the properties that the objectives and limits depend on."""
        return {name: self.models[name] for name in self.spec.decisive}

    @property
    def size(self) -> int:
        """The kernel entries that predicting one alloy takes."""
        own = sum(model.size for model in self.decisive.values())
        told = sum(one.size for name in self.decisive for one in self.estimates[name])
        return own + told + _PRIOR_SIZE * bool(self.problem.prior)

    def fit(self) -> None:
        """Fits now what would be fitted on first use."""
        _ = self.classifier, self.decisive, self._derived_warps

    def probability(self, alloys: Candidates) -> Floats:
        """Of each alloy coming out as wanted; 1 without a classifier."""
        if not self.classifier:
            return np.ones(len(alloys))
        return self.classifier.probability(self._as_classified(alloys))

    def probability_of_samples(self, rows: Ints) -> Floats:
        """Likewise, but 0 or 1 for a sample that has shown it."""
        shown = self.data.feasible[rows]
        return np.where(np.isnan(shown), self.probability(self.data.made.take(rows)), shown)

    def forecasts(self, alloys: Candidates, measured: bool = False) -> dict[str, Forecast]:
        """Of the objectives and limits."""
        found = {name: one.forecast(alloys, measured) for name, one in self.decisive.items()}
        return self._completed(alloys, found)

    def forecasts_of_samples(self, rows: Ints) -> dict[str, Forecast]:
        """Likewise, for rows of the training data, each with what it has shown itself."""
        found = {name: one.forecast_of_samples(rows) for name, one in self.decisive.items()}
        return self._completed(self.data.made.take(rows), found)

    def _completed(self, alloys: Candidates, found: dict[str, Forecast]) -> dict[str, Forecast]:
        found = found | self.computed(alloys) | self.derived(alloys, found)
        return self._scattering(alloys, found) if self._scattering else found

    def expected(
        self, name: str, alloys: Candidates, rows: Ints | None = None
    ) -> tuple[Forecast, Estimate | None] | None:
        """What the lab would report, and the source that stands in while it has few results.

        `rows` says that the alloys are these rows of the training data.
        """
        if name in self.spec.computed:
            return self._expected_of_a_formula(name, alloys, rows)
        model = self.models[name]
        told = [one for one in self.estimates[name] if one.forecast]
        best = max(told, key=lambda one: (one.chosen, one.correlation), default=None)
        if not self.is_informed(name) and best and best.forecast:
            return best.forecast(alloys), best
        if not self.data.results[name].count:
            return None
        if rows is None:
            melts = np.full(len(alloys), self._melt) if self._melt else None
            return model.forecast(alloys, measured=True, melts=melts), None
        return model.forecast_of_samples(rows, measured=True), None

    def is_informed(self, name: str) -> bool:
        """Whether a property has enough results for its own model to be believed."""
        fewest = 1 if isinstance(self.models[name], Linked) else MIN_KNOWN
        return self.data.results[name].count >= fewest

    def with_interval(self, name: str, forecast: Forecast) -> Floats:
        """The median, and the ends of the 90% interval: (3, alloys)."""
        reach = np.where(forecast.deviation > CERTAIN, INTERVAL * forecast.deviation, 0)
        ends = forecast.warp.value(forecast.mean + np.outer([0, -1, 1], reach))
        if name in self.ranges:
            return self.ranges[name].as_reported(ends)
        if name == self.spec.margin:
            return np.minimum(ends, widest_margin(self.spec.tested_limits))
        return np.maximum(ends, 0) if name in self._never_negative else ends

    @cached_property
    def _never_negative(self) -> set[str]:
        """The formulas of measured properties that cannot be negative, such as their ratios."""
        found = set()
        for name, used in self.spec.derived.items():
            values = self.problem.probed(self.spec.computed[name])
            is_proven = np.isfinite(values).sum() >= _FEWEST_PROBES and not (values < 0).any()
            if is_proven and all(self.ranges[one].low >= 0 for one in used):
                found.add(name)
        return found

    def computed(self, alloys: Candidates) -> dict[str, Forecast]:
        """The objectives and limits that need no measurement, as forecasts without uncertainty."""
        exact = (name for name in self.formulas if name not in self.spec.derived)
        return {name: self.formulas[name].exact(alloys) for name in exact}

    def derived(self, alloys: Candidates, given: Mapping[str, Forecast]) -> dict[str, Forecast]:
        """The objectives and limits that are formulas of the properties with these forecasts."""
        return {n: self._propagated(n, alloys, given, w) for n, w in self._derived_warps.items()}

    @cached_property
    def formulas(self) -> dict[str, Formula]:
        """Of the computed objectives and limits."""
        return {name: self._formula(one) for name, one in self.spec.computed.items()}

    def error_correlations(self, shrinkage: float) -> Floats:
        """Between the left-out errors of `decisive`. One counts half with `shrinkage` pairs."""
        products = self._errors @ self._errors.T + shrinkage * np.eye(len(self._errors))
        return products / np.sqrt(np.outer(products.diagonal(), products.diagonal()))

    @cached_property
    def _errors(self) -> Floats:
        """The standardised left-out errors, or 0 without a result: (decisive, samples)."""
        errors = np.zeros((len(self.decisive), len(self.data.made)))
        for row, name in zip(errors, self.decisive, strict=True):
            rows, forecast = self.left_out(name)
            readings = self.data.readings[name].take(rows)
            ends = forecast.warp.latent(readings.means[:, None] + readings.reach)
            low, high = np.clip((ends.T - forecast.mean) / forecast.deviation, -3, 3)
            # The error of a bound or a level is its mean within the interval.
            row[rows] = np.where(low < high, truncated_moments(low, high + 1e-3)[0], low)
        return errors

    def plain(self, name: str) -> Posterior:
        """The model of a property without any link to another."""
        return self._plain[name]

    def left_out(self, name: str) -> LeftOut:
        """From composition, treatment and the other coupons of its melt alone."""
        return self._plain[name].left_out

    def direction(self, name: str) -> int:
        """1 if more of a property is better, -1 if less is, and else 0."""
        goals = {objective.name: objective.goal for objective in self.spec.objectives}
        return {Goal.MAXIMIZE: 1, Goal.MINIMIZE: -1}.get(goals.get(name, Goal.TARGET), 0)

    @cached_property
    def ranges(self) -> dict[str, ValueRange]:
        """The values that each measured property can have."""
        found = {}
        for name, one in self.spec.measured.items():
            earlier = [table.values[name] for table in self.problem.earlier if name in table.values]
            shown = one.in_unit(self.data.units.get(name, one.stated_unit))
            found[name] = ValueRange.of(shown, self.data.results[name], earlier)
        return found

    @cached_property
    def ceilings(self) -> Floats:
        """For each objective, the highest merit that a result can show: (objectives,)."""
        return np.array(
            [
                0.0
                if one.window
                else np.inf
                if one.computed
                else self.ranges[one.name].ceiling(self.direction(one.name))
                for one in self.spec.objectives
            ]
        )

    def drifts(self, name: str) -> list[Drift]:
        """The batches and files in which a property reads high or low."""
        return self._plain[name].drifts

    def drifted(self, name: str) -> Bools:
        """Whether each sample's value of a property is from one of `drifts`."""
        return np.isin(self.data.readings[name].sources, [one.source for one in self.drifts(name)])

    def promises(self, alloys: Candidates) -> list[Promise]:
        """For each objective, how the alloys are expected to rank before any result."""
        found = []
        for objective in self.spec.objectives:
            if objective.computed:
                known = [self._estimate_of_a_formula(objective.name)]
            else:
                known = self.estimates[objective.name]
            parts = []
            for estimate in known:
                values = estimate.values(alloys)
                low, high = objective.window or (-np.inf, np.inf)
                # A target that an estimate never reaches is most likely on another scale.
                if objective.computed or (values.min() <= high and low <= values.max()):
                    parts.append((estimate.correlation, merit(objective, values)))
            total = sum((r**2 * _standard(values) for r, values in parts), np.zeros(len(alloys)))
            found.append(Promise(_standard(total), max((r for r, _ in parts), default=0.0)))
        return found

    def merits(self, forecasts: Mapping[str, Forecast], capped: bool = False) -> list[Merit]:
        """With `capped`, no merit passes its ceiling."""
        pairs = zip(self.spec.objectives, self.ceilings.tolist(), strict=True)
        return [as_merit(one, forecasts[one.name], top if capped else np.inf) for one, top in pairs]

    @cached_property
    def windows(self) -> dict[str, tuple[float, float]]:
        """The range that each limit allows. A limit is left out while its model does not know the
        property's scale, since its chance would then only favour the least known alloys."""
        found = {}
        for one in self.spec.tested_limits:
            if all(map(self.is_informed, self.spec.derived.get(one.name, [one.name]))):
                possible = self.ranges.get(one.name)
                found[one.name] = possible.window(*one.window) if possible else one.window
        return found

    def log_within_limits(self, forecasts: Mapping[str, Forecast]) -> list[Floats]:
        """For each of `windows`, ln P(the property is within it): (candidates,)."""
        return [forecasts[name].log_reliably_within(*ends) for name, ends in self.windows.items()]

    def _formula(self, expression: Expression) -> Formula:
        """A pool column is modelled for the samples that the pool does not list."""
        space, titles = self.problem.space, names(expression, Kind.COLUMN)
        return Formula(expression, space, {t: PoolColumn(space, t, self.data) for t in titles})

    @cached_property
    def _derived_warps(self) -> dict[str, Warp]:
        used = {name for properties in self.spec.derived.values() for name in properties}
        given = {name: self.models[name].forecast(self.survey) for name in used}
        return {n: self._propagated(n, self.survey, given).warp for n in self.spec.derived}

    def _propagated(
        self,
        name: str,
        alloys: Candidates,
        given: Mapping[str, Forecast],
        warp: Warp | None = None,
        searching: bool = True,
    ) -> Forecast:
        used, floors = self.spec.derived[name], {}
        for one in used:
            lowest = np.fmin.reduce(self.data.readings[one].means, initial=np.inf)
            floors[one] = self.ranges[one].low + (_FLOOR * lowest if lowest < np.inf else 0)
        rows = [self.spec.decisive.index(one) for one in used]
        correlations = self.error_correlations(self.settings.trade_offs)[np.ix_(rows, rows)]
        forecasts = {one: given[one] for one in used}
        formula = self.formulas[name].on(alloys)
        if name == self.spec.margin:
            # The search sees how far within its level an alloy is, and a reader sees the level.
            shown = None if searching else {n: self.ranges[n].as_reported for n in used}
            return sampled(formula, forecasts, correlations, warp, shown)
        return propagated(formula, forecasts, floors, correlations, warp)

    def _expected_of_a_formula(
        self, name: str, alloys: Candidates, rows: Ints | None
    ) -> tuple[Forecast, Estimate | None] | None:
        if name not in self.spec.derived:
            return self.formulas[name].exact(alloys), None
        given, sources = {}, {}
        for used in self.spec.derived[name]:
            if not (expected := self.expected(used, alloys, rows)):
                return None
            given[used], source = expected
            if source:
                sources[used] = source
            if rows is not None:
                given[used] = given[used].given(self.data.readings[used].means[rows])
        return self._propagated(name, alloys, given, searching=False), joint_source(sources)

    def _estimate_of_a_formula(self, name: str) -> Estimate:
        """With the best estimate of each property in it, or a constant."""
        formula, best = self.formulas[name], {}
        if name not in self.spec.derived:
            return Estimate(name, formula, 1.0)
        for used in self.spec.derived[name]:
            constant = Estimate(used, lambda alloys: np.ones(len(alloys)), _WITHOUT_ESTIMATES)
            best[used] = max(self.estimates[used], key=lambda e: e.correlation, default=constant)

        def values(alloys: Candidates) -> Floats:
            found = formula.on(alloys)({used: one.values(alloys) for used, one in best.items()})
            known = found[np.isfinite(found)]
            return np.where(np.isnan(found), known.mean() if len(known) else 0, found)

        return Estimate(name, values, min(one.correlation for one in best.values()))

    @cached_property
    def _plain(self) -> dict[str, Surrogate]:
        return {name: self._fitted(name) for name in self.spec.measured}

    @cached_property
    def _guides(self) -> list[Guide]:
        return [
            Guide(
                one,
                self._plain[name],
                self.data.readings[name],
                partial(self._fitted, name),
                self.settings,
                self.settings.wariness,
            )
            for name, one in self.spec.measured.items()
        ]

    def _fitted(
        self, name: str, readings: MeasuredValues | None = None, warp: Warp | None = None
    ) -> Surrogate:
        """With a `warp`, `readings` are what a link leaves, of which estimates tell less."""
        data = self.data
        results = Results(data.made, readings, data.wrong_phase) if readings else data.results[name]
        share = _BESIDE_A_LINK if warp else 1
        estimates = [(one.values, share * one.correlation) for one in self.estimates[name]]
        beliefs = Beliefs(estimates, self.direction(name), self.spec.measured[name].signed, warp)
        key = (name, bool(warp))
        like = self._patterns.get(key) if warp or not readings else None
        model = fit_surrogate(self.problem.space, results, beliefs, self.settings, like)
        self._first_fits.setdefault(key, model)
        return model

    def _linked(self, name: str) -> Linked | None:
        readings = self.data.readings[name]
        lacking = np.isnan(readings.means)
        guides = [one for one in self._guides if one.readings.exact[lacking].any()]
        # A property's own tests under other conditions tell more than a line in another property.
        if not guides or self.data.results[name].conditions:
            return None
        one, fit = self.spec.measured[name], partial(self._fitted, name)
        return Linked.of(
            one, readings, self._plain[name], guides, fit, name not in self.spec.awaited
        )


def _standard(values: Floats) -> Floats:
    return Scaler.of(values[:, None])(values[:, None])[:, 0]
