"""The property models and the phase classifier, fitted to the training data."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from alloyloop.domain.arrays import Floats
from alloyloop.domain.models.estimates import PoolEstimate
from alloyloop.domain.models.forecast import Forecast, Merit, Warp, as_merit
from alloyloop.domain.models.phase.classifier import Classifier
from alloyloop.domain.models.problem import Problem
from alloyloop.domain.models.surrogate import Estimate, Surrogate
from alloyloop.domain.models.training_data import TrainingData
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.space.pool import Pool
from alloyloop.domain.spec.properties import Goal

_SCALE_SAMPLE = 2000
"""How many candidates set the scales of the inputs. Chosen by judgement."""
_COMPUTED_DEVIATION = 1e-6
"""Stands for zero, by which EHVI cannot divide."""


class FittedModels:
    """Models are fitted on first use."""

    def __init__(self, problem: Problem, data: TrainingData, estimates: bool = True) -> None:
        """`estimates` says whether the pool's estimate columns are used."""
        self.problem, self.spec, self.data = problem, problem.spec, data
        self._pool = problem.space if estimates and isinstance(problem.space, Pool) else None

    @cached_property
    def survey(self) -> Candidates:
        """A fixed sample of the space, which sets scales."""
        rng = np.random.default_rng(0)
        return self.problem.space.candidates(rng).sample(_SCALE_SAMPLE, rng)

    @cached_property
    def classifier(self) -> Classifier | None:
        """None if phase is ignored and nothing has failed."""
        labels, made = self.data.feasible, self.data.made
        known = np.isfinite(labels)
        if not (
            (labels == 0).any() or (self.spec.feasibility and (self.problem.prior or known.any()))
        ):
            return None
        return Classifier(self.survey, made.take(known), labels[known], self.problem.prior)

    @cached_property
    def surrogates(self) -> dict[str, Surrogate]:
        return {
            name: self._fitted(self.data, name, self._estimates(name))
            for name in self.spec.measured
        }

    def fit(self) -> None:
        """Fits now what would be fitted on first use."""
        _ = self.classifier, self.surrogates

    def probability(self, alloys: Candidates) -> Floats:
        """Of each alloy coming out as wanted; 1 without a classifier."""
        return self.classifier.probability(alloys) if self.classifier else np.ones(len(alloys))

    def forecasts(self, alloys: Candidates, measured: bool = False) -> dict[str, Forecast]:
        found = {name: one.forecast(alloys, measured) for name, one in self.surrogates.items()}
        return found | self.computed(alloys)

    def computed(self, alloys: Candidates) -> dict[str, Forecast]:
        """The objectives that follow from composition, as forecasts without uncertainty."""
        found = {}
        for objective in self.spec.objectives:
            if objective.computed:
                warp = self._computed_warps[objective.name]
                mean = warp.latent(self.problem.feature(objective.computed, alloys))
                found[objective.name] = Forecast(
                    mean, np.full(len(alloys), _COMPUTED_DEVIATION), warp
                )
        return found

    def merits(self, forecasts: Mapping[str, Forecast]) -> list[Merit]:
        return [as_merit(one, forecasts[one.name]) for one in self.spec.objectives]

    def log_within_limits(self, forecasts: Mapping[str, Forecast]) -> Floats | float:
        """Σ ln P(a property is within its limit), for independent properties: (candidates,)."""
        total: Floats | float = 0.0
        for limit in self.spec.limits:
            low, high = (np.array([end]) for end in limit.window)
            total = total + forecasts[limit.name].log_within(low, high)[:, 0]
        return total

    @cached_property
    def _computed_warps(self) -> dict[str, Warp]:
        computed = {o.name: o.computed for o in self.spec.objectives if o.computed}
        values = {name: self.problem.feature(what, self.survey) for name, what in computed.items()}
        return {name: Warp(v.mean(), v.std() or 1.0) for name, v in values.items()}

    def _fitted(self, data: TrainingData, name: str, estimates: list[Estimate]) -> Surrogate:
        goals = {objective.name: objective.goal for objective in self.spec.objectives}
        direction = {Goal.MAXIMIZE: 1, Goal.MINIMIZE: -1}.get(goals.get(name, Goal.TARGET), 0)
        known = (data.made, data.readings[name], data.wrong_phase)
        return Surrogate(self.survey, *known, estimates, direction)

    def _estimates(self, name: str) -> list[Estimate]:
        estimates: list[Estimate] = []
        if (column := self.spec.measured[name].estimate) and self._pool:
            estimates.append(PoolEstimate(self._pool, column, self.data, self.survey))
        if (earlier := self.problem.earlier) and earlier.readings[name].counts.any():
            model = self._fitted(earlier, name, [])
            estimates.append(lambda alloys: model.forecast(alloys).median())
        return estimates
