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
from alloyloop.domain.expressions.tree import Kind, names
from alloyloop.domain.models.cross_validation import FEWEST_ALLOYS
from alloyloop.domain.models.fitted import FittedModels
from alloyloop.domain.models.forecast import CERTAIN, Forecast
from alloyloop.domain.models.melting import MeltingScatter
from alloyloop.domain.space.axes import Axes
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.spec.yard import OF_A_CHARGE

PASS_RATE = 0.95
"""The share of heats that must meet every limit, unless a person asks for another."""

# These bound the work, and were chosen by judgement.
_SURVEYED, _SAMPLED, _NEIGHBOURS = 500, 300, 3
"""The scatter is computed at so many candidates and samples, and interpolated between so many."""
_LEAST_TEST_SHARE = 0.25
"""At least this share of a model's noise is left to the test."""


def has_enough_results(models: FittedModels, name: str) -> bool:
    """Whether a property has enough results for a pass rate to be stated."""
    return models.is_informed(name) and models.data.results[name].count >= FEWEST_ALLOYS


class Spread(NamedTuple):
    """How one property of the heats of each aim scatters. Each is latent, and (aims,)."""

    shift: Floats
    """The mean of the heats, less the value at the aim. It is negative on a peak."""
    melting: Floats
    testing: Floats
    """Both are variances."""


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
            if name not in spec.derived and not names(formula, Kind.COLUMN)
            if not {*OF_A_CHARGE} & {*names(formula, Kind.QUANTITY)}
        }
        self.windows = models.windows | {o.name: o.window for o in spec.limits if o.name in exact}
        """The range that each limit allows, for the limits that a heat can miss."""
        self.exact = [name for name in self.windows if name in exact]
        """Those of them that are formulas of the composition and the settings."""

    def scattered(self, aims: Candidates, forecasts: Mapping[str, Forecast]) -> dict[str, Forecast]:
        """The forecasts for these aims, with the scatter of their heats."""
        return {**forecasts} | {
            name: replace(
                forecasts[name],
                mean=forecasts[name].mean + one.shift,
                scatter=np.sqrt(one.melting + one.testing),
            )
            for name, one in self.spreads(aims).items()
        }

    def spreads(self, aims: Candidates) -> dict[str, Spread]:
        """The scatter of each property, interpolated between the places where it was computed."""
        if 0 < len(aims) <= _NEIGHBOURS:
            return self.spreads_at(aims)
        places, known = self._anchors
        gaps = cdist(self.models.problem.space.encode(aims), places, "sqeuclidean")
        count = min(_NEIGHBOURS, len(places))
        nearest = np.argpartition(gaps, count - 1, axis=1)[:, :count]
        weights = 1 / (np.take_along_axis(gaps, nearest, axis=1) + 1e-12)
        weights /= weights.sum(axis=1, keepdims=True)
        return {
            name: Spread(*((part[nearest] * weights).sum(axis=1) for part in one))
            for name, one in known.items()
        }

    def spreads_at(self, aims: Candidates) -> dict[str, Spread]:
        """The scatter of each property, computed at these very aims."""
        medians = {name: one.forecast(aims).mean for name, one in self.models.decisive.items()}
        tested = self.measured(aims, medians)
        return {
            name: Spread(shift, variance, tested[name].deviation ** 2)
            for name, (shift, variance) in self._melted(aims).items()
        }

    def pass_rates(
        self, aims: Candidates, forecasts: Mapping[str, Forecast], widening: float = 1
    ) -> Floats:
        """The approximate share of each aim's heats that pass. `forecasts` are the models' own.

        `widening` multiplies the variance of melting.
        """
        log_rates, spreads = np.log(self.phase_chances(aims)), self.spreads(aims)
        for name, window in self.windows.items():
            one, spread = forecasts[name], spreads[name]
            variance = self.doubt(name, one) + widening * spread.melting + spread.testing
            heat = Forecast(one.mean + widening * spread.shift, np.sqrt(variance), one.warp)
            log_rates += heat.log_within(*np.reshape(window, (2, 1)))[:, 0]
        return np.exp(log_rates)

    def chances(
        self, heats: Candidates, truths: Mapping[str, Floats] | None = None
    ) -> dict[str, Floats]:
        """By limit, the chance that one test of each heat meets it: (heats,).

        With `truths`, the latent value of each property is taken as known.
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
        """As `chances`, and under `phase` that of the wanted phase, if the spec wants one."""
        found = self.chances(heats)
        if self.models.spec.feasibility:
            found["phase"] = self.phase_chances(heats)
        return found

    def pass_chances(self, heats: Candidates) -> Floats:
        """The chance that each heat has the wanted phase and meets every limit: (heats,)."""
        return np.prod([self.phase_chances(heats), *self.chances(heats).values()], axis=0)

    def measured(
        self, heats: Candidates, truths: Mapping[str, Floats] | None = None
    ) -> dict[str, Forecast]:
        """What one test of each heat would give. `truths` are as for `chances`."""
        return self._with_formulas(heats, self._tested(heats, truths))

    def _tested(
        self, heats: Candidates, truths: Mapping[str, Floats] | None
    ) -> dict[str, Forecast]:
        found = {}
        for name, model in self.models.decisive.items():
            variance = np.full(len(heats), self.test_variances[name])
            if truths is None:
                mean, variance = (
                    (one := model.forecast(heats)).mean,
                    variance + self.doubt(name, one),
                )
            else:
                mean = truths[name]
            found[name] = Forecast(mean, np.sqrt(variance), model.warp)
        return found

    def doubt(self, name: str, forecast: Forecast) -> Floats:
        """The variance that is the models' own, widened as far as their scale is uncertain."""
        return forecast.deviation**2 * self.inflation(name)

    def inflation(self, name: str) -> float:
        """The factor on a model's variance, for its uncertain scale and the choice of the aim."""
        least, doubt = self.models.settings.inflation
        used = [n for n in self.models.spec.derived.get(name, [name]) if n in self.models.decisive]
        heats = min((self.models.data.results[n].heats for n in used), default=1)
        return self.models.settings.chosen_aim * (least + doubt / max(heats, 1))

    @cached_property
    def test_variances(self) -> dict[str, float]:
        """By measured property, the latent variance of one test of a heat of known composition."""
        data, found = self.models.data, {}
        rows = np.arange(len(data.made))[-_SAMPLED:]
        # A model's noise already holds the melting scatter of the samples that were not analysed.
        melted = self._melted(data.made.take(rows))
        for name, model in self.models.decisive.items():
            readings = data.readings[name].take(rows)
            if not (known := np.isfinite(readings.means)).any():
                found[name] = model.noise
                continue
            hidden = np.mean((melted[name][1] * self._is_nominal[rows])[known])
            slopes = model.warp.slope(model.warp.latent(readings.means[known]))
            replicates = np.mean((readings.variances * readings.counts)[known] / slopes**2)
            own = max(model.noise - hidden, _LEAST_TEST_SHARE * model.noise)
            found[name] = float(own + replicates)
        return found

    @cached_property
    def _is_nominal(self) -> Bools:
        """Whether each sample is known only by its aim: it was ordered, or it lies on the grid."""
        data, steps = self.models.data, self.models.spec.space.steps
        amounts = self.axes.points(data.made)[:, [self.axes.names.index(name) for name in steps]]
        counts = amounts / np.array([*steps.values()])
        on_grid = bool(steps) & (np.abs(counts - counts.round()) < 1e-2).all(axis=1)
        ordered = np.array([one.sample.was_ordered for one in data.ranking.records], dtype=bool)
        return (ordered | on_grid) & (data.made.keys == data.targets.keys)

    @cached_property
    def _anchors(self) -> tuple[Floats, dict[str, Spread]]:
        models = self.models
        aims = models.survey.sample(_SURVEYED, np.random.default_rng(0))
        aims = aims.join(models.data.targets.take(slice(-_SAMPLED, None)))
        return models.problem.space.encode(aims), self.spreads_at(aims)

    def _melted(self, aims: Candidates) -> dict[str, tuple[Floats, Floats]]:
        """The shift and the variance that melting gives each property of each aim.

        Each axis is integrated on its own, by the three-point Gauss-Hermite rule.
        """
        deviations = self.melting.deviations(self.axes.points(aims))
        directions = np.eye(deviations.shape[1])[deviations.any(axis=0)]
        steps = np.sqrt(3) * np.vstack([np.zeros(deviations.shape[1]), directions, -directions])
        heats = self.axes.moved(aims, deviations[:, None] * steps)
        medians = {
            name: Forecast(
                one.warp.latent(one.median(heats)), np.full(len(heats), CERTAIN), one.warp
            )
            for name, one in self.models.decisive.items()
        }
        found = {}
        for name, one in self._with_formulas(heats, medians).items():
            values = one.mean.reshape(len(aims), len(steps))
            gaps = (values[:, 1:] - values[:, :1]).reshape(len(aims), 2, len(directions))
            shifts = gaps.sum(axis=1) / 6
            found[name] = shifts.sum(axis=1), ((gaps**2).sum(axis=1) / 6 - shifts**2).sum(axis=1)
        return found

    def _with_formulas(self, heats: Candidates, given: dict[str, Forecast]) -> dict[str, Forecast]:
        exact = {name: self.models.formulas[name].exact(heats) for name in self.exact}
        return given | exact | self.models.derived(heats, given)
