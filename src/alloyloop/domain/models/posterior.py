"""What the search, `predict` and `insights` may ask of the model of a property."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from alloyloop.domain.arrays import Floats, Ints
from alloyloop.domain.models.forecast import Forecast, Warp
from alloyloop.domain.numerics.mixture import Joint
from alloyloop.domain.space.candidates import Candidates

MeltIds = Sequence[str] | NDArray[np.str_]
"""The melt of each alloy, or "" for none."""


class Posterior(Protocol):
    """A Gaussian distribution of latent values, which `warp` turns into the property's unit."""

    @property
    def warp(self) -> Warp:
        """The map from latent values to the property's unit."""

    @property
    def noise(self) -> float:
        """The latent variance of a measurement on a new melt, about the true value."""

    @property
    def melt_noise(self) -> float:
        """The part of `noise` that the coupons of a melt share; 0 until a melt has two samples."""

    @property
    def size(self) -> int:
        """The work of one prediction, as the number of kernel entries to compute."""

    def median(self, alloys: Candidates) -> Floats:
        """The predicted median of each alloy, in the property's unit: (alloys,)."""

    def forecast(
        self, alloys: Candidates, measured: bool = False, melts: MeltIds | None = None
    ) -> Forecast:
        """The forecast of each alloy's true value or, with `measured`, of what a lab would report.

        An alloy with an id in `melts` includes that melt's random effect, as in `joint`.
        """

    def joint(self, alloys: Candidates, melts: MeltIds | None = None) -> Joint:
        """The joint distribution of the alloys' true latent values.

        An alloy with an id in `melts` includes that melt's random effect, which has its prior
        distribution if the melt has no result. Measuring it then adds only `noise - melt_noise`.
        """

    def forecast_of_samples(self, rows: Ints, measured: bool = False) -> Forecast:
        """The forecast for the training samples at these indices.

        It takes their melts and their other measured properties into account.
        """

    def joint_of_samples(self, rows: Ints) -> Joint:
        """The joint latent posterior of the training samples at these indices."""
