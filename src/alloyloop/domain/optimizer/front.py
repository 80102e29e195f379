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
"""A predicted point joins the front only if it is likelier than this to count."""
_HOPELESS = 0.02
"""Beside a confirmed alloy, a smaller chance of keeping the limits is a certain loss."""
_ROUNDING = 1e-6
_MAX_SMOOTHED = 1000
"""Of more samples, the front is sought among the measured front and so many others."""


@dataclass(frozen=True)
class Outlook:
    """What the models expect of some alloys."""

    forecasts: dict[str, Forecast]
    """Of the objectives and limits."""
    log_probability: Floats
    """ln P(the wanted phase)."""

    def take(self, rows: Ints | slice | list[int]) -> Self:
        forecasts = {name: one.take(rows) for name, one in self.forecasts.items()}
        return type(self)(forecasts, self.log_probability[rows])

    def join(self, other: "Outlook") -> Self:
        forecasts = {name: one.join(other.forecasts[name]) for name, one in self.forecasts.items()}
        return type(self)(forecasts, np.append(self.log_probability, other.log_probability))


class Front:
    def __init__(
        self, models: FittedModels, offered: Forecasts, hopeful: Bools | None = None
    ) -> None:
        """`offered` is of what may be picked, which sets the scale. `hopeful` samples lack a test,
        and count by their predictions."""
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
        scales = np.array([offered[one.name].warp.scale for one in models.spec.objectives])
        spans = np.maximum(spans, scales / _MIN_SPAN_DIVISOR)
        counts = ranking.eligible[rows]
        if hopeful is not None:
            hopeful = hopeful & ranking.allowed & ~ranking.refuted
            counts |= hopeful[rows] & self._likely_counts(Outlook(forecasts, np.zeros(len(rows))))
        margins = spans / _TARGET_MARGIN_DIVISOR
        # Once a target range is hit, the chance of hitting it again still ranks candidates.
        windows = np.array([bool(objective.window) for objective in models.spec.objectives])
        self._ceiling = np.where(windows, -margins, models.ceilings)
        reached = (smoothed[counts] >= models.ceilings).all(axis=1).any()
        self.only_informs = reached and not windows.all()
        reference = np.minimum(reference, self._ceiling - margins)
        front = np.minimum(smoothed[counts], self._ceiling)
        self.volume = hypervolume((front - reference) / spans, np.zeros(len(spans)))
        self._trade_offs = TradeOffs(models)
        reference = favoured_reference(ranking, front, reference, spans)
        self._partition = NondominatedPartition(front, reference, spans)

    def believe(self, outlook: Outlook) -> None:
        """Puts the predicted points on the front, of those alloys that are likely to count."""
        for point in self._points(outlook.forecasts)[self._likely_counts(outlook)]:
            self._partition.add(np.minimum(point, self._ceiling))

    def log_terms(self, outlook: Outlook) -> list[Floats]:
        """ln P(the wanted phase), and ln P(within it) for each limit: each is (alloys,)."""
        return [outlook.log_probability, *self._models.log_within_limits(outlook.forecasts)]

    def log_gain(self, outlook: Outlook) -> Floats:
        """ln EHVI given that the limits are kept, plus the log terms: (alloys,)."""
        forecasts = self._trade_offs.within_limits(outlook.forecasts)
        terms = self.log_terms(outlook)
        if not self.only_informs:
            return self._partition.log_ehvi(self._models.merits(forecasts, capped=True)) + sum(
                terms
            )
        # Nothing can be gained, so the least known alloys that may match the best are sought.
        for one_merit, ceiling in zip(self._models.merits(forecasts), self._ceiling, strict=True):
            terms.append(one_merit.log_above(np.array([ceiling]))[:, 0])
        variance = sum(forecasts[one.name].deviation ** 2 for one in self._models.spec.objectives)
        return np.log(variance) + sum(terms)

    def drawn_gains(self, merits: Floats) -> Floats:
        """What drawn merits add to the front: (RAYS, alloys, objectives) -> (RAYS, alloys)."""
        return self._partition.drawn_gains(np.minimum(merits, self._models.ceilings))

    def _likely_counts(self, outlook: Outlook) -> Bools:
        return np.sum(self.log_terms(outlook), axis=0) > np.log(_MIN_FEASIBILITY)

    def _points(self, forecasts: Forecasts) -> Floats:
        return np.column_stack([merit.median() for merit in self._models.merits(forecasts)])


def against_leaders(models: FittedModels, forecasts: Forecasts, count: int) -> tuple[Ints, Bools]:
    """Compares the best that each alloy could measure with the confirmed samples.

    Returns the row of a sample that it cannot beat, or -1; and whether it is certain to lose to
    one, as a costlier alloy is when only cost counts. Both are (alloys,).
    """
    ranking, objectives = models.data.ranking, models.spec.objectives
    best = np.tile(models.ceilings, (count, 1))
    for column, objective in enumerate(objectives):
        if objective.computed and objective.name not in models.spec.derived:
            best[:, column] = merit(objective, forecasts[objective.name].median())
    leaders, losers = np.full(count, -1), np.zeros(count, dtype=bool)
    confirmed = ranking.front_among(ranking.undoubted) if np.isfinite(best).all() else []
    if confirmed and models.windows.keys() <= forecasts.keys():
        losers |= np.asarray(sum(models.log_within_limits(forecasts))) < np.log(_HOPELESS)
    for row in confirmed:
        point = np.minimum(ranking.merits[row], models.ceilings)
        gaps = (best - point) / (np.abs(point) + 1e-100)
        matched = (gaps <= _ROUNDING).all(axis=1)
        leaders[matched & (leaders < 0)] = row
        losers |= matched & (gaps < -_ROUNDING).any(axis=1)
    return leaders, losers
