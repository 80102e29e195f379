"""The front that a pick has to improve on, as the models see it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from alloyloop.domain.arrays import Bools, Floats, Ints
from alloyloop.domain.models.fitted import FittedModels
from alloyloop.domain.models.forecast import Forecast
from alloyloop.domain.numerics.pareto import hypervolume
from alloyloop.domain.optimizer.ehvi import NondominatedPartition
from alloyloop.domain.optimizer.preference import favoured_reference
from alloyloop.domain.optimizer.trade_offs import TradeOffs
from alloyloop.domain.spec.merits import merit, reference_point

Forecasts = Mapping[str, Forecast]

# These were chosen by judgement.
_MIN_SPAN_DIVISOR = 10
"""An objective's span is at least a tenth of its predicted range, and of its warp's scale."""
_TARGET_MARGIN_DIVISOR = 50
"""The front stays a fiftieth of the span short of a target range."""
_MIN_FEASIBILITY = 0.5
"""The chance of being feasible that a predicted point must pass to join the front."""
_MIN_CHANCE_WITHIN_LIMITS = 0.02
"""Once an alloy is confirmed, a candidate needs this chance of keeping the limits."""
_ROUNDING = 1e-6
_MAX_SMOOTHED = 1000
"""The front is sought among the measured front and at most about this many other samples."""


@dataclass(frozen=True)
class AlloyForecasts:
    """The forecasts of some alloys, with their probability of having the wanted phase."""

    forecasts: dict[str, Forecast]
    """The forecast of each objective and limit, by name."""
    log_probability: Floats
    """The log probability that each alloy has the wanted phase: (alloys,)."""

    def take(self, rows: Ints | slice | list[int]) -> Self:
        """The forecasts of only the alloys at these indices."""
        forecasts = {name: forecast.take(rows) for name, forecast in self.forecasts.items()}
        return type(self)(forecasts, self.log_probability[rows])

    def join(self, other: "AlloyForecasts") -> Self:
        """These forecasts followed by those of `other`."""
        forecasts = {
            name: forecast.join(other.forecasts[name]) for name, forecast in self.forecasts.items()
        }
        return type(self)(forecasts, np.append(self.log_probability, other.log_probability))


class Front:
    """The Pareto front that picks must improve on, and the acquisition that follows from it.

    It holds only eligible samples, at the models' values. The others are training data, and set no
    bar. While no measured alloy keeps the spec, the reference point lies below the worst
    prediction, unless the objective has a `reference`.
    """

    def __init__(
        self, models: FittedModels, offered: Forecasts, untested: Bools | None = None
    ) -> None:
        """Builds the Pareto front of the samples so far, from the models' values for them.

        `offered` has the forecasts of the candidates, which set the scale. `untested` marks the
        samples that count by their predictions although they may lack a test.
        """
        self._models, ranking = models, models.data.ranking
        # The models' values, not the raw ones: a lucky measurement would set the bar too high.
        rows = np.arange(len(models.data.made))
        rows = np.union1d(rows[:: len(rows) // _MAX_SMOOTHED + 1], rows[ranking.whole_front])
        if models.spec.melts and not models.spec.tests:
            # So would a lucky melt.
            forecasts = models.forecasts(models.data.made.take(rows))
        else:
            forecasts = models.forecasts_of_samples(rows)
        smoothed = self._points(forecasts)
        seen = np.vstack([smoothed, self._points(offered)])
        # Forbidden alloys alone may all be better than anything on offer, so they set no floor.
        known = smoothed if ranking.allowed[rows].any() else seen
        reference = reference_point(models.spec.objectives, known)
        spans = np.maximum(seen.max(axis=0) - reference, np.ptp(seen, axis=0) / _MIN_SPAN_DIVISOR)
        scales = np.array(
            [offered[objective.name].warp.scale for objective in models.spec.objectives]
        )
        spans = np.maximum(spans, scales / _MIN_SPAN_DIVISOR)
        is_counted = ranking.eligible[rows]
        if untested is not None:
            untested = untested & ranking.allowed & ~ranking.refuted
            is_counted |= untested[rows] & self._is_likely_feasible(
                AlloyForecasts(forecasts, np.zeros(len(rows)))
            )
        margins = spans / _TARGET_MARGIN_DIVISOR
        # Once a target range is hit, the chance of hitting it again still ranks candidates.
        windows = np.array([bool(objective.window) for objective in models.spec.objectives])
        self._ceiling = np.where(windows, -margins, models.ceilings)
        reached = (smoothed[is_counted] >= models.ceilings).all(axis=1).any()
        self.is_at_ceiling = reached and not windows.all()
        """Whether a sample is at every objective's ceiling, so that no pick can gain."""
        reference = np.minimum(reference, self._ceiling - margins)
        front = np.minimum(smoothed[is_counted], self._ceiling)
        self.volume = hypervolume((front - reference) / spans, np.zeros(len(spans)))
        """The hypervolume of the front before any pick, in units of the objectives' spans."""
        self._trade_offs = TradeOffs(models)
        reference = favoured_reference(ranking, front, reference, spans)
        self._partition = NondominatedPartition(front, reference, spans)

    def believe(self, predicted: AlloyForecasts) -> None:
        """Adds the alloys to the front at their predicted medians, if over 50% likely feasible."""
        for point in self._points(predicted.forecasts)[self._is_likely_feasible(predicted)]:
            self._partition.add(np.minimum(point, self._ceiling))

    def log_terms(self, predicted: AlloyForecasts) -> list[Floats]:
        """The log probabilities of the wanted phase and of keeping each limit, each (alloys,)."""
        return [predicted.log_probability, *self._models.log_within_limits(predicted.forecasts)]

    def log_gain(self, predicted: AlloyForecasts) -> Floats:
        """Each alloy's log acquisition: ln EHVI given that it keeps the limits, plus `log_terms`.

        If a sample already has the best value that each test can show, the log variance and the log
        chance of matching it take the place of ln EHVI. The result is (alloys,).
        """
        forecasts = self._trade_offs.within_limits(predicted.forecasts)
        terms = self.log_terms(predicted)
        if not self.is_at_ceiling:
            merits = self._models.merits(forecasts, capped=True)
            return self._partition.log_ehvi(merits) + sum(terms)
        # Nothing can be gained, so the least known alloys that may match the best are sought.
        for objective_merit, ceiling in zip(
            self._models.merits(forecasts), self._ceiling, strict=True
        ):
            terms.append(objective_merit.log_above(np.array([ceiling]))[:, 0])
        variance = sum(
            forecasts[objective.name].deviation ** 2 for objective in self._models.spec.objectives
        )
        return np.log(variance) + sum(terms)

    def drawn_gains(self, merits: Floats) -> Floats:
        """For random draws of the objectives, an estimate of the hypervolume that each would add.

        In `merits`, larger is better. Shapes: (RAYS, alloys, objectives) -> (RAYS, alloys).
        """
        return self._partition.drawn_gains(np.minimum(merits, self._models.ceilings))

    def _is_likely_feasible(self, predicted: AlloyForecasts) -> Bools:
        """Whether each alloy is likelier than not to have the wanted phase and keep the limits."""
        return np.sum(self.log_terms(predicted), axis=0) > np.log(_MIN_FEASIBILITY)

    def _points(self, forecasts: Forecasts) -> Floats:
        """Each alloy's median objectives, signed so that larger is better: (alloys, objectives)."""
        return np.column_stack([merit.median() for merit in self._models.merits(forecasts)])


def against_leaders(models: FittedModels, forecasts: Forecasts, count: int) -> tuple[Ints, Bools]:
    """For each of `count` alloys, a confirmed sample that it cannot beat, and if it must lose.

    The first array has that sample's index in the ranking, or -1. It compares the best values that
    the alloy could measure. An alloy must lose if it is worse even at those values, as a costlier
    alloy is when only cost counts, or if its chance of keeping the limits is below
    `_MIN_CHANCE_WITHIN_LIMITS`.
    """
    ranking, objectives = models.data.ranking, models.spec.objectives
    best = np.tile(models.ceilings, (count, 1))
    for column, objective in enumerate(objectives):
        if objective.computed and objective.name not in models.spec.derived:
            best[:, column] = merit(objective, forecasts[objective.name].median())
    leaders, losers = np.full(count, -1), np.zeros(count, dtype=bool)
    confirmed = ranking.front_among(ranking.undoubted) if np.isfinite(best).all() else []
    if confirmed and models.windows.keys() <= forecasts.keys():
        losers |= np.asarray(sum(models.log_within_limits(forecasts))) < np.log(
            _MIN_CHANCE_WITHIN_LIMITS
        )
    for row in confirmed:
        point = np.minimum(ranking.merits[row], models.ceilings)
        gaps = (best - point) / (np.abs(point) + 1e-100)
        matched = (gaps <= _ROUNDING).all(axis=1)
        leaders[matched & (leaders < 0)] = row
        losers |= matched & (gaps < -_ROUNDING).any(axis=1)
    return leaders, losers
