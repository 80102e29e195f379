"""How far a heat lies from its aim: as the spec states, or as the campaign's analyses show."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from alloyloop.domain.arrays import Floats
from alloyloop.domain.models.training_data import TrainingData
from alloyloop.domain.space.axes import Axes
from alloyloop.domain.spec.campaign import Spec

FEWEST_ANALYSES = 4
"""The fewest analyses from which an element's scatter is estimated."""
_POWERS = (0.0, 0.5, 1.0)
"""The powers of an element's amount that its scatter may be proportional to."""


@dataclass(frozen=True)
class MeltingScatter:
    """The standard deviation of a heat about its aim along each axis: `factor × aim ^ power`.

    `factors` and `powers` are (axes,).
    """

    axes: Axes
    factors: Floats
    powers: Floats
    sources: dict[str, int]
    """By element or setting that scatters, how many analyses show it; 0 if the spec states it."""

    @classmethod
    def of(cls, spec: Spec, axes: Axes, data: TrainingData) -> Self:
        """How far heats stray from their aims, as the spec states or else as analyses show.

        `[space] scatter` comes first. Any other element needs `FEWEST_ANALYSES` analysed heats.
        """
        # The coupons of a melt share one analysis, and a library's points were not aimed at.
        heats = {
            record.melt: row
            for row, record in enumerate(data.ranking.records)
            if record.measured_composition and not (record.library or record.points)
        }
        aims, analysed = (
            axes.points(alloys.take([*heats.values()])) for alloys in (data.targets, data.made)
        )
        differs = ~np.isclose(aims, analysed, atol=1e-5, equal_nan=True).all(axis=1)
        factors, powers = np.zeros((2, len(axes.names)))
        sources = {}
        for column, name in enumerate(axes.names):
            rows = differs & (aims[:, column] > 0)
            if name in spec.space.scatter:
                factors[column], sources[name] = spec.space.scatter[name], 0
            elif axes.is_element[column] and name != axes.base and rows.sum() >= FEWEST_ANALYSES:
                factors[column], powers[column] = _fitted_scatter(
                    aims[rows, column], analysed[rows, column]
                )
                sources[name] = int(rows.sum())
        return cls(axes, factors, powers, sources)

    def deviations(self, aims: Floats) -> Floats:
        """The standard deviation of each amount and setting among an aim's heats: (aims, axes).

        It is 0 where the aim is 0, and for the balance, a category or a missing setting.
        """
        sizes = self.factors * np.abs(np.nan_to_num(aims)) ** self.powers
        return np.where(self.axes.movable(aims) & (aims != 0), sizes, 0)


def _fitted_scatter(aims: Floats, analysed: Floats) -> tuple[float, float]:
    """The likeliest (factor, power) for one element's standard deviation, factor × aim ^ power.

    `aims` and `analysed` are its nominal and measured amounts in each heat. A steady loss counts as
    scatter, since the aim is missed.
    """
    factors = np.array([np.sqrt(np.mean(((analysed - aims) / aims**p) ** 2)) for p in _POWERS])
    best = int(np.argmin(factors * np.exp(np.array(_POWERS) * np.log(aims).mean())))
    # From few heats, the next one is expected to scatter more than they did (Student's t).
    return float(factors[best] * np.sqrt(len(aims) / (len(aims) - 2))), _POWERS[best]
