"""A property that tells of another: each sample's own value of it, guarded against wild ones."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from alloyloop.domain.arrays import Bools, Floats, Ints
from alloyloop.domain.models.results import MeasuredValues
from alloyloop.domain.models.settings import Settings
from alloyloop.domain.models.surrogate import Surrogate
from alloyloop.domain.numerics.outliers import outliers
from alloyloop.domain.spec.properties import Property

# These were chosen by judgement.
_FEWEST = 10
"""Among fewer values, none is doubted."""
_JUMP, _MOST_APART = 2.0, 0.1
"""Up to a tenth of the values are suspect, if so many robust deviations part them from the rest."""
_WILD = 3.0
"""A value that is this many deviations from its prediction by the others looks half wild."""
_NORMAL_MAD = 1.48


@dataclass(frozen=True)
class Guide:
    property: Property
    model: Surrogate
    readings: MeasuredValues
    refit: Callable[[MeasuredValues], Surrogate]
    settings: Settings
    wariness: float
    """The probability that a wild-looking value is false. Until one is tested, it may as well be a
    discovery."""

    @cached_property
    def own(self) -> tuple[Floats, Floats]:
        """Each sample's value, with its variance. A wild or missing one gives way to the model."""
        values = self.readings.means.copy()
        variances = np.zeros(len(values))
        suspects = _apart(values)
        if self.readings.on_curves[suspects].any():
            others = np.where(np.isin(np.arange(len(values)), suspects), np.nan, values)
            held = np.clip(values, np.nanmin(others), np.nanmax(others))
            suspects = suspects[outliers(values, held, self.readings.on_curves)[suspects]]
        if self.wariness and len(suspects):
            # They are left out together, since they would vouch for each other.
            others = np.where(np.isin(np.arange(len(values)), suspects), np.nan, values)
            model = self.refit(replace(self.readings, means=others))
            forecast = model.forecast_of_samples(suspects, measured=True)
            gaps = values[suspects] - forecast.median()
            z = np.minimum(np.abs(gaps) / np.sqrt(forecast.variance()), 10 * _WILD)
            doubt = self.wariness * (1 - 1 / (1 + (z / _WILD) ** 8))
            values[suspects] -= doubt * gaps
            variances[suspects] = doubt * (1 - doubt) * gaps**2
        if len(missing := np.flatnonzero(np.isnan(values))):
            forecast = self.model.forecast_of_samples(missing)
            values[missing], variances[missing] = forecast.median(), forecast.variance()
        return values, variances

    @cached_property
    def doubted(self) -> Bools:
        return np.abs(self.readings.means - self.own[0]) > np.sqrt(self.own[1]) / 2


def _apart(values: Floats) -> Ints:
    rows = np.argsort(values)[: np.isfinite(values).sum()]
    if len(rows) < _FEWEST:
        return rows[:0]
    ordered, most = values[rows], int(_MOST_APART * len(rows))
    deviation = _NORMAL_MAD * np.median(np.abs(ordered - np.median(ordered)))
    cuts = 1 + np.flatnonzero(np.diff(ordered) > _JUMP * (deviation or np.inf))
    low, high = (
        cuts[cuts <= most].max(initial=0),
        cuts[cuts >= len(rows) - most].min(initial=len(rows)),
    )
    return np.append(rows[:low], rows[high:])
