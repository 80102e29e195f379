"""The forecasts of the objectives, given that the limits are kept.

An alloy that is stronger than predicted is usually less ductile than predicted. So an alloy that
turns out within a limit on elongation is weaker than its forecast says.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from alloyloop.domain.arrays import Floats
from alloyloop.domain.models.fitted import FittedModels
from alloyloop.domain.models.forecast import Forecast

_STRONGEST = 0.9
"""The largest size that a correlation of two models' errors is taken to have."""


class TradeOffs:
    """The correlations between the errors of the models, used to condition on the limits."""

    def __init__(self, models: FittedModels) -> None:
        self._models, self._spec, self._names = (
            models,
            models.spec,
            list(models.objective_and_limit_models),
        )

    @cached_property
    def _correlations(self) -> Floats:
        correlations = self._models.error_correlations(self._models.settings.trade_offs)
        return correlations.clip(-_STRONGEST, _STRONGEST)

    def within_limits(self, forecasts: Mapping[str, Forecast]) -> dict[str, Forecast]:
        """The forecasts, with each measured objective conditioned on keeping each limit in turn."""
        given = dict(forecasts)
        measured = [objective.name for objective in self._spec.objectives if not objective.computed]
        for limited, window in self._models.windows.items():
            if limited in self._spec.computed:
                continue
            shift, variance = forecasts[limited].standard_moments_within(*window)
            row = self._correlations[self._names.index(limited)]
            for name in measured:
                forecast, rho = given[name], row[self._names.index(name)]
                given[name] = replace(
                    forecast,
                    mean=forecast.mean + rho * shift * forecast.deviation,
                    deviation=forecast.deviation * np.sqrt(1 - rho**2 * (1 - variance)),
                )
        return given
