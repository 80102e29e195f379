"""A measured property that is used to predict another, with a guard against its outliers."""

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
"""The fewest values among which any is suspected of being an error."""
_JUMP = 2.0
"""The gap, in robust standard deviations, that isolates extreme values from the rest."""
_MOST_APART = 0.1
"""The largest share of the values at one end that can be isolated."""
_OUTLIER_Z = 3.0
"""The distance from its prediction, in deviations, at which a value counts half as an outlier."""
_NORMAL_MAD = 1.48
"""The standard deviation of a normal distribution over its median absolute deviation."""


@dataclass(frozen=True)
class AuxiliaryProperty:
    """A measured property as a predictor of another, with its model and its readings."""

    property: Property
    model: Surrogate
    readings: MeasuredValues
    refit: Callable[[MeasuredValues], Surrogate]
    """Fits the property's model again, to other readings."""
    settings: Settings
    error_probability: float
    """The probability that an outlier is an error. Until one is tested, it may be a discovery."""

    @cached_property
    def sample_values(self) -> tuple[Floats, Floats]:
        """Each sample's value of the property, and the variance of that value: both (samples,).

        A missing value is predicted. An outlier is moved towards its prediction by the other
        samples, as far as it is likely to be an error.
        """
        values = self.readings.means.copy()
        variances = np.zeros(len(values))
        suspects = _isolated_rows(values)
        if self.readings.on_curves[suspects].any():
            others = np.where(np.isin(np.arange(len(values)), suspects), np.nan, values)
            clipped = np.clip(values, np.nanmin(others), np.nanmax(others))
            suspects = suspects[outliers(values, clipped, self.readings.on_curves)[suspects]]
        if self.error_probability and len(suspects):
            # They are left out together, since they would confirm each other.
            others = np.where(np.isin(np.arange(len(values)), suspects), np.nan, values)
            model = self.refit(replace(self.readings, means=others))
            forecast = model.forecast_of_samples(suspects, measured=True)
            gaps = values[suspects] - forecast.median()
            z = np.minimum(np.abs(gaps) / np.sqrt(forecast.variance()), 10 * _OUTLIER_Z)
            chance = self.error_probability * (1 - 1 / (1 + (z / _OUTLIER_Z) ** 8))
            values[suspects] -= chance * gaps
            variances[suspects] = chance * (1 - chance) * gaps**2
        if len(missing := np.flatnonzero(np.isnan(values))):
            forecast = self.model.forecast_of_samples(missing)
            values[missing], variances[missing] = forecast.median(), forecast.variance()
        return values, variances

    @cached_property
    def is_suspect(self) -> Bools:
        """For each sample, whether `sample_values` corrected its value as a likely error.

        A correction counts if it is over half the standard deviation of the corrected value.
        """
        values, variances = self.sample_values
        return np.abs(self.readings.means - values) > np.sqrt(variances) / 2


def _isolated_rows(values: Floats) -> Ints:
    """The indices of the lowest and highest `values` that a wide gap separates from the rest.

    A gap is wide above `_JUMP` robust standard deviations. At most a tenth of the values at each
    end are returned, and none if there are fewer than `_FEWEST`.
    """
    rows = np.argsort(values)[: np.isfinite(values).sum()]
    if len(rows) < _FEWEST:
        return rows[:0]
    ordered, most = values[rows], int(_MOST_APART * len(rows))
    deviation = _NORMAL_MAD * np.median(np.abs(ordered - np.median(ordered)))
    cuts = 1 + np.flatnonzero(np.diff(ordered) > _JUMP * (deviation or np.inf))
    low = cuts[cuts <= most].max(initial=0)
    high = cuts[cuts >= len(rows) - most].min(initial=len(rows))
    return np.append(rows[:low], rows[high:])
