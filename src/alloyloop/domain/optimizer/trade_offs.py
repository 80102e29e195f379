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

_STRONGEST = 0.9


class TradeOffs:
    def __init__(self, models: FittedModels) -> None:
        self._models, self._spec, self._names = models, models.spec, list(models.decisive)

    @cached_property
    def _correlations(self) -> Floats:
        correlations = self._models.error_correlations(self._models.settings.trade_offs)
        return correlations.clip(-_STRONGEST, _STRONGEST)

    def within_limits(self, forecasts: Mapping[str, Forecast]) -> dict[str, Forecast]:
        """The measured objectives' forecasts, given that each limit in turn is kept."""
        given = dict(forecasts)
        for limited, window in self._models.windows.items():
            if limited in self._spec.computed:
                continue
            shift, variance = forecasts[limited].standard_moments_within(*window)
            row = self._correlations[self._names.index(limited)]
            for name in (one.name for one in self._spec.objectives if not one.computed):
                one, rho = given[name], row[self._names.index(name)]
                given[name] = replace(
                    one,
                    mean=one.mean + rho * shift * one.deviation,
                    deviation=one.deviation * np.sqrt(1 - rho**2 * (1 - variance)),
                )
        return given
