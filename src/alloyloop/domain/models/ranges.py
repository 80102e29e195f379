"""The values that a property can have, and those that its test can show."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from alloyloop.domain.arrays import Floats
from alloyloop.domain.models.forecast import Forecast
from alloyloop.domain.models.results import Results, level_edges
from alloyloop.domain.quantities.vocabulary import is_share_of_a_whole
from alloyloop.domain.spec.properties import Property


@dataclass(frozen=True)
class ValueRange:
    """The values that one property can have, and those that its test can show."""

    low: float
    """The lower end of the physical range, or the score of the first level."""
    high: float
    """The upper end of the physical range, or the score of the last level."""
    detected: tuple[float, float]
    """The range that the test can resolve: from its detection limit to its run-out."""
    levels: dict[str, float]
    """Each level's score by its name."""

    @classmethod
    def of(cls, measured: Property, results: Results, earlier: Sequence[Floats]) -> Self:
        """The range of a property, from its name and unit, its results and earlier tables' values.

        It ends at 0 unless the quantity has a sign, and at 100 for a share in %. A known value
        outside that range overrules the name.
        """
        if scores := results.readings.scores:
            names = measured.level_names or [f"{score:g}" for score in scores]
            ends = scores[0], scores[-1]
            return cls(*ends, ends, dict(zip(names, scores, strict=True)))
        known = np.concatenate([results.readings.means, *earlier])
        low = -np.inf if measured.signed or (known < 0).any() else 0.0
        is_share = is_share_of_a_whole(*measured.titles) and "%" in measured.stated_unit
        high = 100.0 if is_share and not (known > 100).any() else np.inf
        # A bound is the end of the test's range if no value lies beyond it.
        at_goal = results.readings.take(np.arange(results.samples))
        below, above = (
            at_goal.means[np.isinf(reach) & (at_goal.counts > 0)] for reach in at_goal.reach.T
        )
        first = below.min() if len(below) and below.min() <= np.nanmin(at_goal.means) else low
        last = above.max() if len(above) and above.max() >= np.nanmax(at_goal.means) else high
        return cls(low, high, (float(first), float(last)), {})

    def as_reported(self, values: Floats) -> Floats:
        """Each value clipped to the physical range or, with levels, set to the nearest score."""
        if not self.levels:
            return np.clip(values, self.low, self.high)
        return np.array([*self.levels.values()])[np.searchsorted(self._edges[1:-1], values)]

    def as_tested(self, values: Floats) -> Floats:
        """The result of `as_reported`, clipped to the test's detection limit and its run-out."""
        return np.clip(self.as_reported(values), *self.detected)

    def ceiling(self, direction: int) -> float:
        """The best value that the test can resolve, negated if less is better (`direction` -1).

        With levels, it is the value from which the best level begins.
        """
        low, high = self._edges[[1, -2]] if self.levels else self.detected
        return float(high if direction > 0 else -low)

    def window(self, low: float, high: float) -> tuple[float, float]:
        """The interval of continuous values that round to a level scored from `low` to `high`.

        It is (low, high) itself if the property has no levels, or none in that range.
        """
        if not self.levels:
            return low, high
        scores = [*self.levels.values()]
        first, last = np.searchsorted(scores, low), np.searchsorted(scores, high, "right")
        edges = np.clip(self._edges, self.low - 1e3, self.high + 1e3)
        return (low, high) if first >= last else (float(edges[first]), float(edges[last]))

    def chances(self, forecast: Forecast) -> dict[str, Floats]:
        """By level name, the probability that each alloy's result is that level: (alloys,).

        It is empty if the property has no levels.
        """
        if not self.levels:
            return {}
        table = np.exp(forecast.log_within(self._edges[:-1], self._edges[1:]))
        return dict(zip(self.levels, table.T, strict=True))

    @property
    def _edges(self) -> Floats:
        """The boundaries halfway between the levels' scores, from -∞ to ∞: (levels + 1,)."""
        return level_edges([*self.levels.values()])
