"""Which law or fitted model each of a campaign's properties starts from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from alloyloop.domain.alloys.composition import base_of
from alloyloop.domain.arrays import Floats
from alloyloop.domain.errors import Refusal, at, nearest
from alloyloop.domain.expressions.tree import Expression, Symbol, SymbolKind, evaluate, names
from alloyloop.domain.knowledge.fitted import fitted_models
from alloyloop.domain.knowledge.laws import Law, laws
from alloyloop.domain.knowledge.predictor import Answer, Predictor, TreatedAlloys
from alloyloop.domain.quantities.measures import Measure, from_usual_unit, measure_as
from alloyloop.domain.quantities.treatments import SETTINGS
from alloyloop.domain.quantities.units import Conversion
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.space.design_space import DesignSpace
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.known_settings import (
    USUAL_STEPS,
    in_state,
    stated_settings,
    with_implied_settings,
)
from alloyloop.domain.spec.properties import Objective, Property
from alloyloop.domain.text import fold

MIN_KNOWN_SHARE = 0.5
"""The share of a space's alloys that a predictor must cover to apply by default.

It is below 1 because a whole simplex has unknown corners.
"""
_ALIKE_SHARES = 0.15
"""How far a predictor's coverage may fall below the best for it still to compete on error."""
_LAW_HANDICAP = 1.3
"""The factor on a law's error when it is compared with a fitted model.

A model that is fitted on top of a law ranks alloys better, although its stated error is often
larger. The law's error holds only within its own range, and has no margin for another lab.
"""
_SURVEYED = 256
_PREFIX = "literature:"


@dataclass(frozen=True)
class AppliedPredictor:
    """A shipped predictor, in the unit of one measured property and at its treatments."""

    predictor: Predictor
    measure: Measure
    settings: Mapping[str, Expression]
    """The predictor's settings that the campaign states, as formulas of its process variables."""
    survey: Candidates
    """A sample of the space."""
    model: str
    """The predictor's name, as an `estimate` key would give it."""
    is_chosen: bool = False
    """Whether the lab named this predictor in the spec."""
    needs_its_scale: bool = False
    """Whether the property has a target or stands in a formula, so that ranks are not enough."""
    usual_step: str = ""
    """The step, such as ageing, that a variable called only temperature or time belongs to."""

    @property
    def title(self) -> str:
        """The predictor's name for display."""
        return self.predictor.title

    def material(self, alloys: Candidates) -> TreatedAlloys:
        """The alloys as a predictor's input, with their variables mapped to standard settings."""
        columns = {
            variable.name: alloys.settings[:, n] for n, variable in enumerate(alloys.variables)
        }

        def column(symbol: Symbol) -> Floats:
            return columns.get(symbol.name, np.full(len(alloys), np.nan))

        settings = {
            name: evaluate(formula, column, len(alloys))
            for name, formula in with_implied_settings(self.settings).items()
        }
        return TreatedAlloys(alloys.elements, alloys.fractions, settings)

    def answer(self, alloys: Candidates) -> Answer:
        """The prediction for each alloy with its error, in the property's unit.

        It stays in the predictor's unit if that cannot be converted, and then only ranks the
        alloys.
        """
        raw, convert = self.predictor.predict(self.material(alloys)), self.measure.convert
        if not convert:
            return raw
        line = from_usual_unit(self.predictor.quantity, self.predictor.unit) or Conversion()
        error = np.hypot(raw.error, self.measure.roughness * (1 if raw.in_logs else raw.value))
        moved = np.outer([0, -1, 1], error)
        values = raw.value * np.exp(moved) if raw.in_logs else raw.value + moved
        value, low, high = (convert((row - line.offset) / line.factor) for row in values)
        if in_logs := raw.in_logs and self.measure.is_proportional:
            low, high = np.log(low), np.log(high)
        return Answer(value, np.maximum(np.abs(high - low) / 2, 1e-12), in_logs, raw.known)

    @cached_property
    def surveyed(self) -> Answer:
        """The predictions for `survey`, in the predictor's own unit."""
        return self.predictor.predict(self.material(self.survey))

    @cached_property
    def share(self) -> float:
        """The share of the space that lies within the predictor's range of validity."""
        # Most predictors are for another family, and their predictions would take long to find.
        untreated = TreatedAlloys(self.survey.elements, self.survey.fractions, {})
        if not self.predictor.may_cover(untreated).any():
            return 0.0
        return float(self.surveyed.known.mean())

    @property
    def relative_error(self) -> float:
        """The predictor's median error over the space, as a share of a typical value."""
        return float(np.median(self.surveyed.error)) / (
            1 if self.surveyed.in_logs else self._typical_size
        )

    @cached_property
    def treatment_effects(self) -> Floats:
        """The root-mean-square relative effect of each process variable: (variables,).

        It is the change in the predictions when that variable is shuffled among the alloys.
        """
        order, values = np.random.default_rng(0).permutation(len(self.survey)), self.surveyed.value
        effects, meanings = np.zeros(len(self.survey.variables)), self.meanings
        for column in (
            n for n, variable in enumerate(self.survey.variables) if variable.name in meanings
        ):
            settings = self.survey.settings.copy()
            settings[:, column] = settings[order, column]
            other = self.predictor.predict(self.material(replace(self.survey, settings=settings)))
            gaps = (
                np.log(other.value / values)
                if other.in_logs
                else (other.value - values) / self._typical_size
            )
            effects[column] = np.sqrt(np.mean(gaps**2))
        return effects

    @property
    def _typical_size(self) -> float:
        """The median absolute value of the predictions, with temperatures in kelvin."""
        zero = -273.15 if self.predictor.unit == "°C" else 0
        return float(np.median(np.abs(self.surveyed.value - zero))) or 1.0

    @property
    def meanings(self) -> dict[str, str]:
        """For each recognised process variable, the standard setting that it maps to.

        An example is `ageing_time`. A variable that sets a flag of the material's state maps to
        "state".
        """
        return {
            variable: name if name in SETTINGS else "state"
            for name, formula in stated_settings(self.survey.variables, {}, self.usual_step).items()
            for variable in names(formula, SymbolKind.VARIABLE)
        }

    @property
    def unread(self) -> list[str]:
        """The names of the process variables not in `meanings` that have no `quantity` key."""
        meanings = self.meanings
        return [
            variable.name
            for variable in self.survey.variables
            if variable.name not in meanings and not variable.quantity
        ]

    def under(self, where: Mapping[str, float | str]) -> Self:
        """A copy that predicts at the campaign's treatments and under these test conditions."""
        settings = stated_settings(self.survey.variables, where, self.usual_step)
        if self.measure.state:
            settings = in_state(settings, self.measure.state)
        if self.measure.test_temperature is not None:
            settings["test_temperature"] = self.measure.test_temperature
        return replace(self, settings=settings)


def may_apply(measured: Property) -> bool:
    """Whether a built-in law or model could predict this property, judged by its spec entry alone.

    It could unless `estimate` is "none", or is absent while the property is no known quantity.
    """
    return fold(measured.estimate) != "none" if measured.estimate else bool(measured.measure)


def shipped_predictors() -> list[Predictor]:
    """All built-in predictors: the laws that predict a property, and then the fitted models."""
    return [*(law for law in laws().values() if law.quantity), *fitted_models()]


def applied_knowledge(
    spec: Spec, space: DesignSpace, predictors: Sequence[Predictor] | None = None
) -> dict[str, AppliedPredictor]:
    """By measured property, the law or fitted model to use as its prior estimate, if it has one.

    Of the predictors that cover most of the space, it is the one with the least error. They are the
    shipped ones, unless others are given.
    """
    applied, predictors = {}, shipped_predictors() if predictors is None else predictors
    for name, measured in spec.measured.items():
        with at(f'"{name}": estimate'):
            offered = _eligible_predictors(spec, measured, predictors)
        if not offered:
            continue
        survey = space.survey.sample(_SURVEYED, np.random.default_rng(0))
        options = [_applied(spec, measured, predictor, survey) for predictor in offered]
        most = max(option.share for option in options)
        least = max(most - _ALIKE_SHARES, min(most, MIN_KNOWN_SHARE))
        if measured.estimate or most >= MIN_KNOWN_SHARE:
            applied[name] = _most_accurate([option for option in options if option.share >= least])
    return applied


def in_recorded_units(
    spec: Spec, literature: Mapping[str, AppliedPredictor], units: Mapping[str, str]
) -> dict[str, AppliedPredictor]:
    """The predictors of `literature`, converted to the `units` in which results were recorded.

    A unit can show that the property is another one: a density in % is no mass density. Its
    predictor is then dropped, or only ranks the alloys if the lab has named it.
    """
    updated = dict(literature)
    for name in (name for name in units if name in literature):
        applied, shown = literature[name], spec.measured[name].in_unit(units[name])
        quantity, measure = applied.predictor.quantity, shown.measure
        if not (measure and measure.quantity == quantity):
            if not applied.is_chosen:
                del updated[name]
                continue
            measure = measure_as(quantity, shown.name, units[name])
        if applied.measure.convert and measure.unit != applied.measure.unit:
            updated[name] = replace(applied, measure=measure)
    return updated


def _most_accurate(options: Sequence[AppliedPredictor]) -> AppliedPredictor:
    """The predictor with the least relative error, counting treatment effects that it misses.

    A law's own error is multiplied by `_LAW_HANDICAP`.
    """
    if len(options) == 1:
        return options[0]
    largest = np.max([option.treatment_effects for option in options], axis=0)
    missed = (np.linalg.norm(largest - option.treatment_effects) for option in options)
    handicaps = [_LAW_HANDICAP if isinstance(option.predictor, Law) else 1 for option in options]
    errors = np.hypot(
        np.multiply([option.relative_error for option in options], handicaps), [*missed]
    )
    return options[int(errors.argmin())]


def _eligible_predictors(
    spec: Spec, measured: Property, predictors: Sequence[Predictor]
) -> list[Predictor]:
    """The predictors that a property's `estimate` key asks for, or without one all that predict it.

    A name after `literature:` that matches none is refused.
    """
    if measured.name in spec.named_laws:
        return [spec.named_laws[measured.name]]
    if not measured.estimate:
        return [
            predictor
            for predictor in predictors
            if measured.measure and predictor.quantity == measured.measure.quantity
        ]
    if not (written := fold(measured.estimate)).startswith(_PREFIX):
        return []
    wanted = written.removeprefix(_PREFIX).replace("-", "")
    if named := [
        predictor
        for predictor in predictors
        if wanted in (fold(predictor.quantity), fold(predictor.name))
    ]:
        return named
    hint = nearest(
        wanted, {text for predictor in predictors for text in (predictor.quantity, predictor.name)}
    )
    raise Refusal(f'there is no law or fitted model "{wanted}".{hint}')


def _applied(
    spec: Spec, measured: Property, predictor: Predictor, survey: Candidates
) -> AppliedPredictor:
    """The predictor set up for this property's unit, process variables and test conditions."""
    measure = measured.measure
    if not measure or measure.quantity != predictor.quantity:
        # The lab has named a predictor for what has another name, or is another property.
        only_ranks = bool(measure or measured.levels)
        measure = measure_as(predictor.quantity, measured.name, measured.stated_unit)
        if only_ranks:
            measure = replace(measure, convert=None)
    typical = dict(zip(survey.elements, 100 * survey.fractions.mean(axis=0), strict=True))
    is_creep = predictor.quantity == "creep_life"
    step = "test" if is_creep else USUAL_STEPS.get(base_of(typical) or "", "")
    has_target = isinstance(measured, Objective) and bool(measured.window)
    in_a_formula = any(measured.name in used for used in spec.derived.values())
    model = measured.estimate or _PREFIX + predictor.quantity
    chosen = bool(measured.estimate)
    needs_its_scale = has_target or in_a_formula
    applied = AppliedPredictor(predictor, measure, {}, survey, model, chosen, needs_its_scale, step)
    applied = applied.under(measured.where)
    if is_creep and not {"test_temperature", "stress"} <= {*applied.settings}:
        # A life means nothing without its test, but the alloys rank much alike in any test.
        return replace(applied, measure=replace(measure, convert=None))
    return applied
