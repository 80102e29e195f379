"""An alloy that is stronger than predicted is mostly less ductile than predicted, too.

So one that turns out within a limit on elongation is weaker than its forecast says.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from alloyloop.domain.arrays import Floats
from alloyloop.domain.models.fitted import FittedModels
from alloyloop.domain.models.forecast import Forecast

# These were chosen on the first seeds of benchmarks/limits.py.
_SHRINKAGE, _STRONGEST = 2, 0.9


def error_correlations(models: FittedModels, shrinkage: float) -> Floats:
    """Between the left-out errors of `models.decisive`. One counts half with `shrinkage` pairs."""
    errors = np.zeros((len(models.decisive), len(models.data.made)))
    for row, name in zip(errors, models.decisive, strict=True):
        rows, forecast = models.left_out(name)
        measured = forecast.warp.latent(models.data.readings[name].means[rows])
        row[rows] = np.clip((measured - forecast.mean) / forecast.deviation, -3, 3)
    products = errors @ errors.T + shrinkage * np.eye(len(errors))
    return products / np.sqrt(np.outer(products.diagonal(), products.diagonal()))


class TradeOffs:
    def __init__(self, models: FittedModels) -> None:
        self._models, self._spec, self._names = models, models.spec, list(models.decisive)

    @cached_property
    def _correlations(self) -> Floats:
        return error_correlations(self._models, _SHRINKAGE).clip(-_STRONGEST, _STRONGEST)

    def within_limits(self, forecasts: Mapping[str, Forecast]) -> dict[str, Forecast]:
        """The measured objectives' forecasts, given that each limit in turn is kept."""
        given = dict(forecasts)
        for limit in self._spec.limits:
            shift, variance = forecasts[limit.name].standard_moments_within(*limit.window)
            row = self._correlations[self._names.index(limit.name)]
            for name in (one.name for one in self._spec.objectives if not one.computed):
                one, rho = given[name], row[self._names.index(name)]
                given[name] = replace(
                    one,
                    mean=one.mean + rho * shift * one.deviation,
                    deviation=one.deviation * np.sqrt(1 - rho**2 * (1 - variance)),
                )
        return given
