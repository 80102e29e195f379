"""What the heats of an aim would measure, and how many of them would meet every limit.

Three things separate a heat's result from the prediction for its aim: the scatter of melting, the
scatter of the test, and the models' uncertainty. All three are variances of latent values.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from alloyloop.domain.arrays import Bools, Floats
from alloyloop.domain.expressions.tree import SymbolKind, names
from alloyloop.domain.models.cross_validation import FEWEST_ALLOYS
from alloyloop.domain.models.fitted import FittedModels
from alloyloop.domain.models.forecast import CERTAIN, Forecast
from alloyloop.domain.models.melting import MeltingScatter
from alloyloop.domain.space.axes import Axes
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.spec.charges import OF_A_CHARGE

PASS_RATE = 0.95
"""The share of heats that must meet every limit, unless a person asks for another."""

# These bound the work, and were chosen by judgement.
_SURVEYED = 500
"""The number of candidates at which the scatter is computed."""
_SAMPLED = 300
"""The number of latest samples at which the scatter is computed."""
_NEIGHBOURS = 3
"""The number of nearest computed points between which the scatter is interpolated."""
_LEAST_TEST_SHARE = 0.25
"""The least share of a model's noise that is put down to the test."""


def has_enough_results(models: FittedModels, name: str) -> bool:
    """Whether a property has the `FEWEST_ALLOYS` results that a stated pass rate needs."""
    return models.is_informed(name) and models.data.results[name].count >= FEWEST_ALLOYS


class Spread(NamedTuple):
    """The latent scatter of one property among the heats of each aim. Arrays are (aims,)."""

    shift: Floats
    """The mean of the heats minus the value at the aim. It is negative on a peak."""
    melting: Floats
    """The variance that the scatter of melting causes."""
    testing: Floats
    """The variance of one test."""


class Heats:
    """The models of a campaign, applied to heats that scatter about their aims."""

    def __init__(self, models: FittedModels) -> None:
        self.models, spec = models, models.spec
        self.axes = Axes(spec, models.problem.space)
        self.melting = MeltingScatter.of(spec, self.axes, models.data)
        # A formula of the composition, such as a carbon equivalent, is judged on each heat.
        exact = {
            name
            for name, formula in spec.computed.items()
            if name not in spec.derived and not names(formula, SymbolKind.COLUMN)
            if not {*OF_A_CHARGE} & {*names(formula, SymbolKind.QUANTITY)}
        }
        self.windows = models.windows | {
            limit.name: limit.window for limit in spec.limits if limit.name in exact
        }
        """The range that each limit allows, for the limits that a heat can miss."""
        self.exact = [name for name in self.windows if name in exact]
        """The names in `windows` that are formulas of the composition and the settings alone."""

    def scattered(self, aims: Candidates, forecasts: Mapping[str, Forecast]) -> dict[str, Forecast]:
        """A copy of `forecasts` with the heat-to-heat scatter about these nominal alloys added.

        Each mean is shifted by the effect of melting, and `scatter` is set from melting and
        testing.
        """
        return {**forecasts} | {
            name: replace(
                forecasts[name],
                mean=forecasts[name].mean + spread.shift,
                scatter=np.sqrt(spread.melting + spread.testing),
            )
            for name, spread in self.spreads(aims).items()
        }

    def spreads(self, aims: Candidates) -> dict[str, Spread]:
        """By property, the scatter of its results among the heats of each aim, interpolated.

        It is interpolated between a fixed set of points, unless there are at most `_NEIGHBOURS`
        aims.
        """
        if 0 < len(aims) <= _NEIGHBOURS:
            return self.spreads_at(aims)
        points, known = self._computed_spreads
        gaps = cdist(self.models.problem.space.encode(aims), points, "sqeuclidean")
        count = min(_NEIGHBOURS, len(points))
        nearest = np.argpartition(gaps, count - 1, axis=1)[:, :count]
        weights = 1 / (np.take_along_axis(gaps, nearest, axis=1) + 1e-12)
        weights /= weights.sum(axis=1, keepdims=True)
        return {
            name: Spread(*((part[nearest] * weights).sum(axis=1) for part in spread))
            for name, spread in known.items()
        }

    def spreads_at(self, aims: Candidates) -> dict[str, Spread]:
        """By property, the scatter of results among the heats of each aim, computed directly."""
        medians = {
            name: model.forecast(aims).mean
            for name, model in self.models.objective_and_limit_models.items()
        }
        tested = self.measured(aims, medians)
        return {
            name: Spread(shift, variance, tested[name].deviation ** 2)
            for name, (shift, variance) in self._melting_moments(aims).items()
        }

    def pass_rates(
        self, aims: Candidates, forecasts: Mapping[str, Forecast], widening: float = 1
    ) -> Floats:
        """The approximate share of each aim's heats that have the phase and meet every limit.

        The shape is (aims,). `forecasts` are the models' own, without scatter. `widening`
        multiplies the variance and the shift of the mean that melting causes.
        """
        log_rates, spreads = np.log(self.phase_chances(aims)), self.spreads(aims)
        for name, window in self.windows.items():
            aim, spread = forecasts[name], spreads[name]
            variance = self.model_variance(name, aim) + widening * spread.melting + spread.testing
            heat = Forecast(aim.mean + widening * spread.shift, np.sqrt(variance), aim.warp)
            log_rates += heat.log_within(*np.reshape(window, (2, 1)))[:, 0]
        return np.exp(log_rates)

    def chances(
        self, heats: Candidates, truths: Mapping[str, Floats] | None = None
    ) -> dict[str, Floats]:
        """By limit, the chance that one test of each heat meets it: (heats,).

        `truths` has the true latent value of each heat, by property. With it, only the test is
        uncertain.
        """
        measured = self._tested(heats, truths)
        if self.windows.keys() - measured.keys():
            measured = self._with_formulas(heats, measured)
        return {
            name: np.exp(measured[name].log_within(*np.reshape(window, (2, 1)))[:, 0])
            for name, window in self.windows.items()
        }

    def phase_chances(self, heats: Candidates) -> Floats:
        """The chance of the wanted phase for each heat, or 1 if the spec wants none."""
        wanted = self.models.spec.feasibility
        return self.models.probability(heats) if wanted else np.ones(len(heats))

    def chances_with_phase(self, heats: Candidates) -> dict[str, Floats]:
        """The result of `chances`, plus `phase_chances` under "phase" if the spec wants a phase."""
        chances = self.chances(heats)
        if self.models.spec.feasibility:
            chances["phase"] = self.phase_chances(heats)
        return chances

    def pass_chances(self, heats: Candidates) -> Floats:
        """The chance that each heat has the wanted phase and meets every limit: (heats,)."""
        return np.prod([self.phase_chances(heats), *self.chances(heats).values()], axis=0)

    def measured(
        self, heats: Candidates, truths: Mapping[str, Floats] | None = None
    ) -> dict[str, Forecast]:
        """By property and formula, the forecast of what one test of each heat would give.

        `truths` has the true latent value of each heat, by property. With it, only the test is
        uncertain.
        """
        return self._with_formulas(heats, self._tested(heats, truths))

    def _tested(
        self, heats: Candidates, truths: Mapping[str, Floats] | None
    ) -> dict[str, Forecast]:
        """By measured property, the forecast of the result of one test of each heat.

        With `truths`, each is centred on those latent values, and has only the variance of the
        test.
        """
        tested = {}
        for name, model in self.models.objective_and_limit_models.items():
            variance = np.full(len(heats), self.test_variances[name])
            if truths is None:
                forecast = model.forecast(heats)
                mean, variance = forecast.mean, variance + self.model_variance(name, forecast)
            else:
                mean = truths[name]
            tested[name] = Forecast(mean, np.sqrt(variance), model.warp)
        return tested

    def model_variance(self, name: str, forecast: Forecast) -> Floats:
        """The latent variance from the model's uncertainty: the forecast's, times `inflation`."""
        return forecast.deviation**2 * self.inflation(name)

    def inflation(self, name: str) -> float:
        """The factor by which the model's variance of `name` is increased for pass rates.

        It allows for a scale that is uncertain while heats are few, and for the search's tendency
        to choose aims that the model overrates.
        """
        least, per_heat = self.models.settings.inflation
        used = [
            n
            for n in self.models.spec.derived.get(name, [name])
            if n in self.models.objective_and_limit_models
        ]
        heats = min((self.models.data.results[n].heats for n in used), default=1)
        return self.models.settings.chosen_aim * (least + per_heat / max(heats, 1))

    @cached_property
    def test_variances(self) -> dict[str, float]:
        """By measured property, the latent variance of one test of a heat of known composition."""
        data, variances = self.models.data, {}
        rows = np.arange(len(data.made))[-_SAMPLED:]
        # A model's noise already holds the melting scatter of the samples that were not analysed.
        melted = self._melting_moments(data.made.take(rows))
        for name, model in self.models.objective_and_limit_models.items():
            readings = data.readings[name].take(rows)
            if not (known := np.isfinite(readings.means)).any():
                variances[name] = model.noise
                continue
            of_melting = np.mean((melted[name][1] * self._is_nominal[rows])[known])
            slopes = model.warp.slope(model.warp.latent(readings.means[known]))
            replicates = np.mean((readings.variances * readings.counts)[known] / slopes**2)
            of_test = max(model.noise - of_melting, _LEAST_TEST_SHARE * model.noise)
            variances[name] = float(of_test + replicates)
        return variances

    @cached_property
    def _is_nominal(self) -> Bools:
        """For each sample, whether its composition is a nominal one and not an analysis.

        It must have been ordered or lie on the grid of steps, and have no analysis that differs.
        """
        data, steps = self.models.data, self.models.spec.space.steps
        aimed = np.array([record.sample.was_ordered for record in data.ranking.records], dtype=bool)
        if steps:
            columns = [self.axes.names.index(name) for name in steps]
            counts = self.axes.points(data.made)[:, columns] / np.array([*steps.values()])
            aimed |= (np.abs(counts - counts.round()) < 1e-2).all(axis=1)
        return aimed & (data.made.keys == data.targets.keys)

    @cached_property
    def _computed_spreads(self) -> tuple[Floats, dict[str, Spread]]:
        """The encoded points between which `spreads` interpolates, and the scatter at them."""
        models = self.models
        aims = models.survey.sample(_SURVEYED, np.random.default_rng(0))
        aims = aims.join(models.data.targets.take(slice(-_SAMPLED, None)))
        return models.problem.space.encode(aims), self.spreads_at(aims)

    def _melting_moments(self, aims: Candidates) -> dict[str, tuple[Floats, Floats]]:
        """By property, the shift of the mean and the variance due to inexact melting of each aim.

        Both are latent and (aims,). Each axis is integrated on its own, by the three-point
        Gauss-Hermite rule.
        """
        deviations = self.melting.deviations(self.axes.points(aims))
        directions = np.eye(deviations.shape[1])[deviations.any(axis=0)]
        steps = np.sqrt(3) * np.vstack([np.zeros(deviations.shape[1]), directions, -directions])
        heats = self.axes.moved(aims, deviations[:, None] * steps)
        medians = {
            name: Forecast(
                model.warp.latent(model.median(heats)), np.full(len(heats), CERTAIN), model.warp
            )
            for name, model in self.models.objective_and_limit_models.items()
        }
        moments = {}
        for name, median in self._with_formulas(heats, medians).items():
            values = median.mean.reshape(len(aims), len(steps))
            gaps = (values[:, 1:] - values[:, :1]).reshape(len(aims), 2, len(directions))
            shifts = gaps.sum(axis=1) / 6
            moments[name] = shifts.sum(axis=1), ((gaps**2).sum(axis=1) / 6 - shifts**2).sum(axis=1)
        return moments

    def _with_formulas(self, heats: Candidates, given: dict[str, Forecast]) -> dict[str, Forecast]:
        """The `given` forecasts, plus those of their formulas and of the limits in `exact`."""
        exact = {name: self.models.formulas[name].exact(heats) for name in self.exact}
        return given | exact | self.models.derived(heats, given)
