"""Prior knowledge of a property: the lab's own estimate, an earlier table or a shipped model."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from alloyloop.domain.arrays import Bools, Floats
from alloyloop.domain.knowledge.high_entropy import TRACE, is_near
from alloyloop.domain.models.computed import Formula
from alloyloop.domain.models.earlier import EarlierTable
from alloyloop.domain.models.forecast import Forecast, Warp
from alloyloop.domain.models.likelihood import MAX_FITTED, PropertyPrior
from alloyloop.domain.models.results import MeasuredValues, Results
from alloyloop.domain.models.settings import Settings
from alloyloop.domain.models.shipped_knowledge import AppliedPredictor
from alloyloop.domain.models.surrogate import Surrogate, fit_surrogate
from alloyloop.domain.models.training_data import TrainingData
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.space.design_space import DesignSpace
from alloyloop.domain.spec.process import Variable
from alloyloop.domain.spec.properties import Objective, Property

_OWN_CORRELATION = 0.75
"""The correlation assumed for the lab's own estimate, which states no error. By judgement."""
_DECADES = 1000
"""The ratio of the largest to the smallest estimate above which its logarithm is used."""
_MAX_CORRELATION = 0.9
"""The greatest correlation of an earlier table, since labs differ."""
_MAX_SHIPPED_CORRELATION = 0.99
"""The greatest correlation of a law or fitted model, whose error includes the labs' differences."""
_SHARED_ERROR = 0.8
"""The power to which a shipped predictor's correlation is raised.

Similar alloys share part of an error, and that part does not change their ranks. Among 40
neighbours from held-out papers, an expected 0.31 was 0.45, and 0.73 was 0.73.
"""
_HEADROOM = 0.1
"""How far beyond its largest atomic fraction of an element a table still counts as covering it."""
_SHIPPED_SIZE, _SURVEYED = 300, 500


@dataclass(frozen=True)
class Estimate:
    """One source of prior knowledge of a property, with how far it can be trusted."""

    source: str
    """The name of the source, as the user sees it."""
    values: Callable[[Candidates], Floats]
    """Gives each alloy's estimate on any scale. The lab's results set the scale and offset."""
    correlation: float
    """The expected correlation with the property over the space, before any result."""
    forecast: Callable[[Candidates], Forecast] | None = None
    """Gives what another lab would measure. It is None if the source has no known error."""
    size: int = 0
    """The cost of one value, as the number of kernel entries that take as long."""
    chosen: bool = True
    """Whether the lab named the source, which then has priority over a default one."""
    knows: Callable[[Candidates], Bools] | None = None
    """Gives whether each alloy is like those that the source was fitted on."""
    in_logs: bool = False
    """Whether `values` gives the logarithms of what the source states."""

    def stated(self, alloys: Candidates) -> Floats:
        """Each alloy's estimate on the source's own scale, as a formula needs it."""
        values = self.values(alloys)
        return np.exp(values) if self.in_logs else values


def own_estimate(measured: Property, formula: Formula, survey: Candidates) -> Estimate:
    """A property's prior estimate from the lab's formula in its `estimate` key.

    If its values over `survey` are positive and span over three decades, their logarithm is used,
    unless the property has a target.
    """
    values = formula(survey)
    has_target = isinstance(measured, Objective) and measured.window
    if has_target or not 0 < _DECADES * values.min() < values.max():
        return Estimate(f'"{measured.estimate}"', formula, _OWN_CORRELATION)

    def logarithms(alloys: Candidates) -> Floats:
        """The logarithm of each alloy's estimate, kept finite."""
        return np.log(np.maximum(formula(alloys), values.min() / _DECADES))

    return Estimate(f'"{measured.estimate}"', logarithms, _OWN_CORRELATION, in_logs=True)


def shipped_estimate(applied: AppliedPredictor, space: DesignSpace) -> Estimate:
    """A property's prior estimate from a law or fitted model that comes with alloyloop.

    Its stated error already includes the differences between labs, so its correlation may be as
    high as `_MAX_SHIPPED_CORRELATION`.
    """

    def forecast(alloys: Candidates) -> Forecast:
        """The forecast of another lab's result for each alloy."""
        value, error, in_logs, _ = applied.answer(alloys)
        # With these constants, a latent value is the logarithm.
        return Forecast(np.log(value), error, Warp(1, 1, 1)) if in_logs else Forecast(value, error)

    def values(alloys: Candidates) -> Floats:
        """Each alloy's prediction, or its logarithm if the predictions span decades."""
        predicted = applied.answer(alloys).value
        return np.log(predicted) if spans_decades else predicted

    def knows(alloys: Candidates) -> Bools:
        """Whether each alloy is within the predictor's range of validity."""
        return applied.answer(alloys).known

    surveyed = forecast(space.survey.sample(_SURVEYED, np.random.default_rng(0)))
    is_wide = bool(surveyed.warp.skew and np.ptp(surveyed.mean) > np.log(_DECADES))
    spans_decades = is_wide and not applied.needs_its_scale
    ranking_only = Estimate(
        applied.title, values, _OWN_CORRELATION, None, _SHIPPED_SIZE, False, knows, spans_decades
    )
    if not applied.measure.convert:
        return ranking_only
    source = f"{applied.title}, in {applied.measure.unit}"
    correlation = _correlation(surveyed, _MAX_SHIPPED_CORRELATION) ** _SHARED_ERROR
    if applied.unread:
        source += f", without regard to {', '.join(applied.unread)}"
    return replace(
        ranking_only,
        source=source,
        correlation=correlation,
        forecast=forecast,
        chosen=applied.is_chosen,
    )


def earlier_estimate(
    table: EarlierTable, name: str, space: DesignSpace, signed: bool, settings: Settings
) -> Estimate:
    """The estimate of a property from a model that is fitted on one earlier table alone.

    The campaign's alloys get the table's median for each treatment that only the table has.
    """
    stated = np.isfinite(table.values[name])
    extra = table.own_treatments[stated]
    extra = extra[:, np.isfinite(extra).any(axis=0)]
    extra = extra[:, np.nanmax(extra, axis=0) > np.nanmin(extra, axis=0)]
    usual = np.nanmedian(extra, axis=0)
    variables = table.alloys.variables + tuple(
        Variable(name=f"own {n}", range=(np.nanmin(column), np.nanmax(column)))
        for n, column in enumerate(extra.T)
    )
    elements = table.alloys.elements

    def in_table_terms(alloys: Candidates, treatments: Floats) -> Candidates:
        """The alloys with the earlier table's element columns, and with `treatments` appended.

        `treatments` has the settings of the variables that only that table has.
        """
        fractions = np.zeros((len(alloys), len(elements)))
        fractions[:, [elements.index(element) for element in alloys.elements]] = alloys.fractions
        treatments = np.broadcast_to(treatments, (len(alloys), len(usual)))
        return Candidates(elements, variables, fractions, np.hstack([alloys.settings, treatments]))

    listed = in_table_terms(table.alloys.take(stated), np.where(np.isnan(extra), usual, extra))
    readings = MeasuredValues.single(table.values[name][stated])
    model = fit_surrogate(
        _TableDomain(listed), Results(listed, readings), PropertyPrior(signed=signed), settings
    )

    def forecast(alloys: Candidates) -> Forecast:
        """The forecast of what the table's lab would measure for each alloy."""
        return model.forecast(in_table_terms(alloys, usual), measured=True)

    def values(alloys: Candidates) -> Floats:
        """The median prediction for each alloy."""
        return model.median(in_table_terms(alloys, usual))

    def knows(alloys: Candidates) -> Bools:
        """Whether each alloy is similar enough to the earlier table's alloys to be predicted.

        No atomic fraction may exceed the table's largest by more than `_HEADROOM`, an element that
        the table lacks may only be a trace, and the alloy must pass `is_near`.
        """
        x, most = in_table_terms(alloys, usual).fractions, listed.fractions.max(axis=0)
        covered = x <= np.where(most > 0, most + _HEADROOM, TRACE)
        return covered.all(axis=1) & is_near(x, listed.fractions)

    correlation = _correlation(forecast(space.survey.sample(_SURVEYED, np.random.default_rng(0))))
    unit = table.foreign_units.get(name)
    source = f"{table.name}, in {unit}" if unit else table.name
    return Estimate(source, values, correlation, forecast, model.size, True, knows)


def joint_source(sources: Mapping[str, Estimate]) -> Estimate | None:
    """One estimate whose `source` text lists all of `sources`, by property; None if it is empty.

    Its `knows` is true for an alloy only if that of every source is. Its other fields are those of
    the first source.
    """
    if not sources:
        return None

    def knows(alloys: Candidates) -> Bools:
        known = [source.knows(alloys) for source in sources.values() if source.knows]
        return np.all([np.ones(len(alloys), dtype=bool), *known], axis=0)

    named = " and ".join(f"{name} ({source.source})" for name, source in sources.items())
    return replace(next(iter(sources.values())), source=named, knows=knows)


def _correlation(forecast: Forecast, most: float = _MAX_CORRELATION) -> float:
    """The correlation that a forecast's means should have with the true values, up to `most`.

    It is √(signal / (signal + error)). The signal is the variance of the means, and the error is
    the mean predictive variance.
    """
    signal = forecast.mean.var()
    return min(float(np.sqrt(signal / (signal + np.mean(forecast.deviation**2)))), most)


@dataclass(frozen=True)
class _TableDomain:
    """An `InputDomain` that consists of a table's alloys."""

    survey: Candidates

    def scaled_amounts(self, alloys: Candidates) -> Floats:
        """Each amount as a share of the table's largest: (alloys, elements)."""
        return alloys.fractions / self._most

    @cached_property
    def _most(self) -> Floats:
        """The largest atomic fraction of each element, or infinity if it never occurs."""
        most = self.survey.fractions.max(axis=0)
        return np.where(most > 0, most, np.inf)


class PoolColumn:
    """A pool's column as a function of any alloy, with a model for the alloys that lack a value."""

    def __init__(self, pool: DesignSpace, column: str, data: TrainingData) -> None:
        self._pool, self._column = pool, column
        of_targets = pool.column(column, data.targets).tolist()
        self._of_samples = dict(zip(data.made.keys.tolist(), of_targets, strict=True))

    def __call__(self, alloys: Candidates) -> Floats:
        """The value of this column of the pool file for each alloy: (alloys,).

        A sample gets the value of the alloy that was ordered for it. The value of any other alloy
        that the pool does not list is predicted.
        """
        values = np.array([self._of_samples.get(key, np.nan) for key in alloys.keys.tolist()])
        missing = np.isnan(values)
        values[missing] = self._pool.column(self._column, alloys.take(missing))
        if (missing := np.isnan(values)).any():
            values[missing] = self._model.median(alloys.take(missing))
        return values

    @cached_property
    def _model(self) -> Surrogate:
        """A model of the column, fitted on a sample of the pool."""
        rng = np.random.default_rng(0)
        listed = self._pool.candidates(rng)
        listed = listed.take(np.isfinite(self._pool.column(self._column, listed)))
        listed = listed.sample(MAX_FITTED, rng)
        values = self._pool.column(self._column, listed)
        return fit_surrogate(
            self._pool, Results(listed, MeasuredValues.single(values)), PropertyPrior()
        )
