"""Caution about the corners of a large space of solutes and treatments.

In ten dimensions the models are least sure where every input is at a bound, so expected
improvement alone fills early batches with such alloys, which seldom beat the middle.
"""

from dataclasses import replace

import numpy as np

from alloyloop.domain.models.fitted import FittedModels
from alloyloop.domain.models.forecast import Forecast
from alloyloop.domain.numerics.kernels import Scaler
from alloyloop.domain.space.candidates import Candidates


def cautious_forecasts(models: FittedModels, alloys: Candidates) -> dict[str, Forecast]:
    """The forecasts for these alloys, with worse objectives the further they are from the centre.

    The distance is the mean square of an alloy's standardised inputs, so the corners of the space
    lose most. The discount is in standard deviations of the forecast, so results can still lead to
    a corner. A space that can be listed, or that has no balance, gets no discount.
    """
    forecasts, space = models.forecasts(alloys), models.problem.space
    if space.listable or not models.spec.space.base:
        return forecasts
    scale = Scaler.of(space.encode(space.survey))
    varying_inputs = max(np.count_nonzero(scale.spread), 1)
    squares = (scale(space.encode(alloys)) ** 2).sum(axis=1) / varying_inputs
    caution, usual = models.settings.caution
    discount = caution * np.maximum(squares - usual, 0)
    return {
        name: replace(
            forecast, mean=forecast.mean - models.direction(name) * discount * forecast.deviation
        )
        for name, forecast in forecasts.items()
    }
