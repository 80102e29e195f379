"""The property models and the phase classifier, fitted to the training data."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np

from alloyloop.domain.arrays import Bools, Floats, Ints
from alloyloop.domain.expressions.tree import Expression, SymbolKind, names
from alloyloop.domain.models.auxiliary import AuxiliaryProperty
from alloyloop.domain.models.computed import Formula, propagated, sampled
from alloyloop.domain.models.conditions import Condition
from alloyloop.domain.models.estimates import Estimate, PoolColumn, joint_source, own_estimate
from alloyloop.domain.models.forecast import CERTAIN, INTERVAL, Forecast, Merit, Warp, as_merit
from alloyloop.domain.models.likelihood import PropertyPrior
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
"""The fewest results from which a model is used. With fewer, a batch is a seed. By judgement."""
_PRIOR_SIZE = 600
"""The cost of the phase prior for one alloy, as the number of kernel entries that take as long."""
_ESTIMATE_SHARE_IF_LINKED = 0.4
"""The factor on an estimate's correlation in the model of a link's residuals. By judgement."""
_WITHOUT_ESTIMATES = 0.3
"""The correlation assumed for a formula whose properties are held constant. By judgement."""
_FEWEST_PROBES = 50
"""The fewest values of a formula that can show that it is never negative."""
_FLOOR = 0.02
"""In a formula, the least value of a non-negative property, as a share of its lowest result."""


Scattering = Callable[[Candidates, dict[str, Forecast]], dict[str, Forecast]]
"""A function (aims, forecasts) -> the forecasts with the scatter of the aims' heats added."""


class PriorRanking(NamedTuple):
    """How some alloys are expected to rank in one objective, from prior knowledge alone."""

    merits: Floats
    """The standardised merit of each alloy. Larger is better."""
    correlation: float
    """The expected correlation with the true merits, or 0 if nothing is known."""


class FittedModels:
    """All models of a campaign for one state of its record. Each is fitted on first use."""

    def __init__(self, problem: Problem, data: TrainingData, estimates: bool = True) -> None:
        """Stores the problem and the data, and fits nothing yet.

        `estimates` says whether the formulas in the spec's `estimate` keys are used.
        """
        self.problem, self.spec, self.data = problem.in_units(data.units), problem.spec, data
        self.settings = problem.settings
        self.space = problem.space
        """The candidates that may be proposed: the problem's space, or a part of it."""
        self._with_estimates = estimates
        self._first_fits: dict[tuple[str, bool], Surrogate] = {}
        """The first model fitted for each (property, whether it is of a link's residuals)."""
        self._templates: Mapping[tuple[str, bool], Surrogate] = {}
        """Models whose inputs, warp and kernels are reused, with the keys of `_first_fits`."""
        self._melt: str | Sequence[str] = ""
        self._scattering: Scattering | None = None

    def without(self, hidden: Bools, keep_kernels: bool) -> Self:
        """The models as they would be if the `hidden` samples had no measured property.

        With `keep_kernels`, they reuse the present warps and kernels, which is much faster.
        """
        results = {name: values.without(hidden) for name, values in self.data.results.items()}
        other = type(self)(self.problem, replace(self.data, results=results))
        other.estimates = self.estimates
        if keep_kernels:
            _ = self.models
            other._templates = self._first_fits
        return other

    def without_estimates(self) -> Self:
        """New models that learn the properties from the results alone, with no prior estimates.

        They share the classifier of these models.
        """
        other = type(self)(self.problem, self.data)
        other.space, other.classifier = self.space, self.classifier
        other.estimates = {name: [] for name in self.estimates}
        if self._scattering:
            return other.scattered(self._scattering, self.windows, self.data)
        return other

    def scattered(
        self, scattering: Scattering, windows: dict[str, tuple[float, float]], data: TrainingData
    ) -> Self:
        """A copy whose forecasts pass through `scattering`, which adds the heat-to-heat scatter.

        `windows` replaces the range (low, high) that each limit allows. `data` replaces the
        training data, from which it differs only in its ranking.
        """
        other = copy(self)
        other._scattering, other.windows, other.data = scattering, windows, data
        return other

    @property
    def has_scatter(self) -> bool:
        """Whether the forecasts include the scatter of heats."""
        return self._scattering is not None

    def under(self, conditions: Mapping[str, Condition]) -> Self:
        """A copy that predicts each property in `conditions` under the test condition given there.

        Those properties are predicted without links to other properties.
        """
        if not conditions:
            return self
        other = copy(self)
        moved = {
            name: self._unlinked[name].under(condition) for name, condition in conditions.items()
        }
        other.models = self.models | moved
        other.objective_and_limit_models = {
            name: other.models[name] for name in self.objective_and_limit_models
        }
        return other

    def of_melt(self, melt: str | Sequence[str]) -> Self:
        """A copy whose `expected` method predicts coupons of this melt, with its random effect.

        `melt` is one melt's id, or one id for each alloy that will be asked about.
        """
        if not melt:
            return self
        _ = self.models
        self.fit()
        other = copy(self)
        other._melt = melt
        return other

    def within(self, runs: Runs) -> Self:
        """A copy whose `space` has only the settings that `runs` lists for each variable."""
        part = copy(self)
        part.space = self.space.within(runs)
        return part

    def beside(self, chosen: Candidates, melts: MeltIds | None = None) -> Self:
        """A copy whose training data count the `chosen` alloys as tried and awaiting results.

        It is for choosing the rest of a batch that already has them. `melts` has the melt id of
        each. Without it, each is a melt of its own.
        """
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
        """The alloys that have not been ordered or imported yet.

        An imported alloy may be rounded, and matches any level of a variable that it leaves
        unstated.
        """
        alloys = alloys.without(self.data.tried)
        return alloys.take(self.problem.space.find(alloys, self.data.imported) < 0)

    @property
    def survey(self) -> Candidates:
        """A fixed sample of the whole design space."""
        return self.problem.space.survey

    @cached_property
    def classifier(self) -> Classifier | None:
        """The classifier of whether an alloy can be made and has a wanted phase, or None.

        It is None if no sample has failed, and the spec wants no phase or there is neither a prior
        nor a label for it.
        """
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
        """The alloys as inputs of the classifier, without their coupons' treatments if irrelevant.

        Those are removed under [melts] if the spec wants no phase, since only a casting can then
        fail.
        """
        return alloys.as_melts() if self.spec.melts and not self.spec.feasibility else alloys

    @cached_property
    def estimates(self) -> dict[str, list[Estimate]]:
        """By measured property, the sources of knowledge other than the campaign's results."""
        formulas = self.spec.own_estimates if self._with_estimates else {}
        estimates = {}
        for name, measured in self.spec.measured.items():
            estimates[name] = [*self.problem.outside_estimates[name]]
            if name in formulas:
                formula = self._formula(formulas[name])
                estimates[name].append(own_estimate(measured, formula, self.survey))
        return estimates

    @cached_property
    def models(self) -> dict[str, Posterior]:
        """By measured property, its model, with other properties as inputs where that helps."""
        return {name: self._linked(name) or self._unlinked[name] for name in self.spec.measured}

    @cached_property
    def objective_and_limit_models(self) -> dict[str, Posterior]:
        """The models of the properties that the objectives and limits depend on."""
        return {name: self.models[name] for name in self.spec.objective_and_limit_properties}

    @property
    def size(self) -> int:
        """The work of predicting one alloy, as the number of kernel entries that take as long."""
        size = sum(model.size for model in self.objective_and_limit_models.values())
        size += sum(
            estimate.size
            for name in self.objective_and_limit_models
            for estimate in self.estimates[name]
        )
        return size + _PRIOR_SIZE if self.problem.prior else size

    def fit(self) -> None:
        """Fits the classifier and the models of the objectives and limits now, not on first use."""
        _ = self.classifier, self.objective_and_limit_models, self._derived_warps

    def probability(self, alloys: Candidates) -> Floats:
        """The probability that each alloy can be made and has a wanted phase: (alloys,).

        It is 1 without a classifier.
        """
        if not self.classifier:
            return np.ones(len(alloys))
        return self.classifier.probability(self._as_classified(alloys))

    def probability_of_samples(self, rows: Ints) -> Floats:
        """For the samples `data.made[rows]`, the probability of being made with a wanted phase.

        It is 0 or 1 where the outcome is already known.
        """
        shown = self.data.feasible[rows]
        return np.where(np.isnan(shown), self.probability(self.data.made.take(rows)), shown)

    def forecasts(self, alloys: Candidates, measured: bool = False) -> dict[str, Forecast]:
        """By name, the forecast of each objective and limit, and of the properties that they use.

        It is of the true value or, with `measured`, of what a lab would report.
        """
        forecasts = {
            name: model.forecast(alloys, measured)
            for name, model in self.objective_and_limit_models.items()
        }
        return self._with_formulas(alloys, forecasts)

    def forecasts_of_samples(self, rows: Ints) -> dict[str, Forecast]:
        """The result of `forecasts` for the existing samples at these indices of `data.made`.

        Each sample's own melt and other measured properties are taken into account.
        """
        forecasts = {
            name: model.forecast_of_samples(rows)
            for name, model in self.objective_and_limit_models.items()
        }
        return self._with_formulas(self.data.made.take(rows), forecasts)

    def _with_formulas(
        self, alloys: Candidates, forecasts: dict[str, Forecast]
    ) -> dict[str, Forecast]:
        """`forecasts` with the forecast of each computed objective and limit added, by name.

        If `has_scatter`, they include the scatter of heats.
        """
        forecasts = forecasts | self.computed(alloys) | self.derived(alloys, forecasts)
        return self._scattering(alloys, forecasts) if self._scattering else forecasts

    def expected(
        self, name: str, alloys: Candidates, rows: Ints | None = None
    ) -> tuple[Forecast, Estimate | None] | None:
        """The forecast of what the lab would report for `name`, and the prior estimate behind it.

        A prior estimate is used while the lab has too few results. For the campaign's own model,
        the second item is None. The whole result is None if there is neither a result nor an
        estimate that can forecast. If the alloys are existing samples, `rows` has their indices in
        `data.made`.
        """
        if name in self.spec.computed:
            return self._expected_of_a_formula(name, alloys, rows)
        model = self.models[name]
        sources = [estimate for estimate in self.estimates[name] if estimate.forecast]
        best = max(sources, key=lambda source: (source.chosen, source.correlation), default=None)
        if not self.is_informed(name) and best and best.forecast:
            return best.forecast(alloys), best
        if not self.data.results[name].count:
            return None
        if rows is None:
            melts = np.full(len(alloys), self._melt) if self._melt else None
            return model.forecast(alloys, measured=True, melts=melts), None
        return model.forecast_of_samples(rows, measured=True), None

    def is_informed(self, name: str) -> bool:
        """Whether a property has enough results for its own model to be used.

        That takes `MIN_KNOWN` results, or one if the model is linked to other properties.
        """
        fewest = 1 if isinstance(self.models[name], Linked) else MIN_KNOWN
        return self.data.results[name].count >= fewest

    def with_interval(self, name: str, forecast: Forecast) -> Floats:
        """The median and the low and high ends of the forecast's 90% interval: (3, alloys).

        They are limited to the values that `name` can have, and become level scores if it has
        levels.
        """
        half_width = np.where(forecast.deviation > CERTAIN, INTERVAL * forecast.deviation, 0)
        ends = forecast.warp.value(forecast.mean + np.outer([0, -1, 1], half_width))
        if name in self.ranges:
            return self.ranges[name].as_reported(ends)
        if name == self.spec.margin:
            return np.minimum(ends, widest_margin(self.spec.tested_limits))
        return np.maximum(ends, 0) if name in self._never_negative else ends

    @cached_property
    def _never_negative(self) -> set[str]:
        """The names of the formulas of measured properties that cannot be negative."""
        formulas = set()
        for name, used in self.spec.derived.items():
            values = self.problem.probed(self.spec.computed[name])
            is_proven = np.isfinite(values).sum() >= _FEWEST_PROBES and not (values < 0).any()
            if is_proven and all(self.ranges[used_name].low >= 0 for used_name in used):
                formulas.add(name)
        return formulas

    def computed(self, alloys: Candidates) -> dict[str, Forecast]:
        """The objectives and limits that need no measurement, as forecasts without uncertainty."""
        exact = (name for name in self.formulas if name not in self.spec.derived)
        return {name: self.formulas[name].exact(alloys) for name in exact}

    def derived(self, alloys: Candidates, given: Mapping[str, Forecast]) -> dict[str, Forecast]:
        """The forecasts of the objectives and limits that are formulas of `given` properties."""
        return {
            name: self._propagated(name, alloys, given, warp)
            for name, warp in self._derived_warps.items()
        }

    @cached_property
    def formulas(self) -> dict[str, Formula]:
        """The formula of each computed objective and limit, by name."""
        return {name: self._formula(expression) for name, expression in self.spec.computed.items()}

    def error_correlations(self, shrinkage: float) -> Floats:
        """The correlation matrix of the models' leave-one-out errors: (properties, properties).

        The properties are those of `objective_and_limit_models`, in order. The matrix is shrunk
        towards the identity: a correlation from `shrinkage` pairs counts half.
        """
        products = self._errors @ self._errors.T + shrinkage * np.eye(len(self._errors))
        return products / np.sqrt(np.outer(products.diagonal(), products.diagonal()))

    @cached_property
    def _errors(self) -> Floats:
        """The standardised leave-one-out errors, or 0 without a result: (properties, samples)."""
        errors = np.zeros((len(self.objective_and_limit_models), len(self.data.made)))
        for row, name in zip(errors, self.objective_and_limit_models, strict=True):
            rows, forecast = self.left_out(name)
            readings = self.data.readings[name].take(rows)
            ends = forecast.warp.latent(readings.means[:, None] + readings.reach)
            low, high = np.clip((ends.T - forecast.mean) / forecast.deviation, -3, 3)
            # The error of a bound or a level is its mean within the interval.
            row[rows] = np.where(low < high, truncated_moments(low, high + 1e-3)[0], low)
        return errors

    def plain(self, name: str) -> Posterior:
        """The model of the property `name` that uses no other measured property as an input."""
        return self._unlinked[name]

    def left_out(self, name: str) -> LeftOut:
        """The leave-one-out forecasts of a property, made without any link to other properties."""
        return self._unlinked[name].left_out

    def direction(self, name: str) -> int:
        """1 if a property is to be maximised, -1 if it is to be minimised, and otherwise 0."""
        goals = {objective.name: objective.goal for objective in self.spec.objectives}
        return {Goal.MAXIMIZE: 1, Goal.MINIMIZE: -1}.get(goals.get(name, Goal.TARGET), 0)

    @cached_property
    def ranges(self) -> dict[str, ValueRange]:
        """By measured property, the values that it can have and that its test can show."""
        ranges = {}
        for name, measured in self.spec.measured.items():
            earlier = [table.values[name] for table in self.problem.earlier if name in table.values]
            shown = measured.in_unit(self.data.units.get(name, measured.stated_unit))
            ranges[name] = ValueRange.of(shown, self.data.results[name], earlier)
        return ranges

    @cached_property
    def ceilings(self) -> Floats:
        """For each objective, the best value that a test can report, signed so larger is better.

        The shape is (objectives,). It is 0 for a target range, and infinity where there is no such
        value.
        """
        ceilings = []
        for objective in self.spec.objectives:
            if objective.window:
                ceilings.append(0.0)
            elif objective.computed:
                ceilings.append(np.inf)
            else:
                ceilings.append(self.ranges[objective.name].ceiling(self.direction(objective.name)))
        return np.array(ceilings)

    def drifts(self, name: str) -> list[Drift]:
        """The batches and imported files whose values of `name` are systematically high or low."""
        return self._unlinked[name].drifts

    def drifted(self, name: str) -> Bools:
        """For each sample, whether its value of `name` is from a batch or file in `drifts`."""
        return np.isin(
            self.data.readings[name].sources, [drift.source for drift in self.drifts(name)]
        )

    def prior_rankings(self, alloys: Candidates) -> list[PriorRanking]:
        """For each objective, standardised scores of these alloys from prior estimates alone.

        Larger is better. Each ranking has its expected correlation with the true values.
        """
        rankings = []
        for objective in self.spec.objectives:
            if objective.computed:
                estimates = [self._estimate_of_a_formula(objective.name)]
            else:
                estimates = self.estimates[objective.name]
            parts = []
            for estimate in estimates:
                values = estimate.values(alloys)
                low, high = objective.window or (-np.inf, np.inf)
                # A target that an estimate never reaches is most likely on another scale.
                if objective.computed or (values.min() <= high and low <= values.max()):
                    parts.append((estimate.correlation, merit(objective, values)))
            total = sum(
                (r**2 * _standardised(values) for r, values in parts), np.zeros(len(alloys))
            )
            rankings.append(
                PriorRanking(_standardised(total), max((r for r, _ in parts), default=0.0))
            )
        return rankings

    def merits(self, forecasts: Mapping[str, Forecast], capped: bool = False) -> list[Merit]:
        """For each objective in order, its forecast transformed so that larger is better.

        With `capped`, none exceeds its entry in `ceilings`.
        """
        pairs = zip(self.spec.objectives, self.ceilings.tolist(), strict=True)
        return [
            as_merit(objective, forecasts[objective.name], ceiling if capped else np.inf)
            for objective, ceiling in pairs
        ]

    @cached_property
    def windows(self) -> dict[str, tuple[float, float]]:
        """By limit, the range (low, high) that it allows, for the limits that the search uses.

        A limit is left out while its model does not know the property's scale, since its
        probability would then only favour the least known alloys.
        """
        windows = {}
        for limit in self.spec.tested_limits:
            if all(map(self.is_informed, self.spec.derived.get(limit.name, [limit.name]))):
                value_range = self.ranges.get(limit.name)
                windows[limit.name] = (
                    value_range.window(*limit.window) if value_range else limit.window
                )
        return windows

    def log_within_limits(self, forecasts: Mapping[str, Forecast]) -> list[Floats]:
        """For each limit in `windows`, ln P(the property is within it): (candidates,)."""
        return [forecasts[name].log_reliably_within(*ends) for name, ends in self.windows.items()]

    def _formula(self, expression: Expression) -> Formula:
        """The expression as a `Formula`, whose pool columns are predicted for unlisted alloys."""
        space, titles = self.problem.space, names(expression, SymbolKind.COLUMN)
        return Formula(
            expression, space, {title: PoolColumn(space, title, self.data) for title in titles}
        )

    @cached_property
    def _derived_warps(self) -> dict[str, Warp]:
        """By formula of measured properties, the transform under which its forecast is Gaussian.

        It is chosen once, over the whole space.
        """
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
        """The forecast of the formula `name`, from the `given` forecasts of the properties in it.

        `searching` matters only for the spec's margin to its limits. If it is false, as for a
        forecast that a person reads, each property is first turned into what a test would report.
        """
        used, floors = self.spec.derived[name], {}
        for term in used:
            lowest = np.fmin.reduce(self.data.readings[term].means, initial=np.inf)
            floors[term] = self.ranges[term].low + (_FLOOR * lowest if lowest < np.inf else 0)
        rows = [self.spec.objective_and_limit_properties.index(term) for term in used]
        correlations = self.error_correlations(self.settings.trade_offs)[np.ix_(rows, rows)]
        forecasts = {term: given[term] for term in used}
        formula = self.formulas[name].on(alloys)
        if name == self.spec.margin:
            # The search sees how far within its level an alloy is, and a reader sees the level.
            reported = None if searching else {n: self.ranges[n].as_reported for n in used}
            return sampled(formula, forecasts, correlations, warp, reported)
        return propagated(formula, forecasts, floors, correlations, warp)

    def _expected_of_a_formula(
        self, name: str, alloys: Candidates, rows: Ints | None
    ) -> tuple[Forecast, Estimate | None] | None:
        """The result of `expected` for a computed objective or limit.

        It is None if a property in the formula cannot be predicted.
        """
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
        """The prior estimate of the formula `name`, from the best estimate of each property in it.

        A property that has no estimate is held at 1.
        """
        formula, best = self.formulas[name], {}
        if name not in self.spec.derived:
            return Estimate(name, formula, 1.0)
        for used in self.spec.derived[name]:
            constant = Estimate(used, lambda alloys: np.ones(len(alloys)), _WITHOUT_ESTIMATES)
            best[used] = max(
                self.estimates[used], key=lambda source: source.correlation, default=constant
            )

        def values(alloys: Candidates) -> Floats:
            results = formula.on(alloys)(
                {used: estimate.stated(alloys) for used, estimate in best.items()}
            )
            known = results[np.isfinite(results)]
            return np.where(np.isnan(results), known.mean() if len(known) else 0, results)

        return Estimate(name, values, min(estimate.correlation for estimate in best.values()))

    @cached_property
    def _unlinked(self) -> dict[str, Surrogate]:
        """The model of each measured property without any link to another."""
        return {name: self._fitted(name) for name in self.spec.measured}

    @cached_property
    def _auxiliaries(self) -> list[AuxiliaryProperty]:
        """Each measured property with its model and readings, as a predictor of the others."""
        return [
            AuxiliaryProperty(
                measured,
                self._unlinked[name],
                self.data.readings[name],
                partial(self._fitted, name),
                self.settings,
                self.settings.outlier_is_error,
            )
            for name, measured in self.spec.measured.items()
        ]

    def _fitted(
        self, name: str, readings: MeasuredValues | None = None, warp: Warp | None = None
    ) -> Surrogate:
        """A model of a property, fitted to its results or to the given `readings`.

        A `warp` is given if the readings are the residuals of a regression on other properties. The
        prior estimates then get less weight.
        """
        data = self.data
        results = Results(data.made, readings, data.wrong_phase) if readings else data.results[name]
        share = _ESTIMATE_SHARE_IF_LINKED if warp else 1
        estimates = [
            (estimate.values, share * estimate.correlation) for estimate in self.estimates[name]
        ]
        prior = PropertyPrior(
            estimates, self.direction(name), self.spec.measured[name].signed, warp
        )
        key = (name, bool(warp))
        like = self._templates.get(key) if warp or not readings else None
        model = fit_surrogate(self.problem.space, results, prior, self.settings, like)
        self._first_fits.setdefault(key, model)
        return model

    def _linked(self, name: str) -> Linked | None:
        """The model of `name` as a regression on other measured properties; None if none helps."""
        readings = self.data.readings[name]
        lacking = np.isnan(readings.means)
        auxiliaries = [other for other in self._auxiliaries if other.readings.exact[lacking].any()]
        # A property's own tests under other conditions tell more than a line in another property.
        if not auxiliaries or self.data.results[name].conditions:
            return None
        return Linked.of(
            self.spec.measured[name],
            readings,
            self._unlinked[name],
            auxiliaries,
            fit=partial(self._fitted, name),
            screened=name not in self.spec.awaited,
        )


def _standardised(values: Floats) -> Floats:
    """The values scaled to a mean of 0 and a standard deviation of 1, or all 0 if constant."""
    return Scaler.of(values[:, None])(values[:, None])[:, 0]
