"""Melt offsets for trees, which cannot learn them, taken from the Gaussian processes."""

import numpy as np

from alloyloop.domain.arrays import Floats, Ints
from alloyloop.domain.numerics.mixture import Joint, Regression


class WithMeltOffsets:
    """A `Regression` of true values, plus the offset of each row's melt."""

    def __init__(self, plain: Regression, column: int, offsets: Floats, variance: float) -> None:
        """Wraps `plain` so that its predictions include a random effect for each melt.

        `offsets` has the known effects by melt number, and begins with 0, for no melt. Any other
        melt's effect has the mean 0 and this `variance`. `column` of the inputs has each row's melt
        number.
        """
        self._plain, self._column = plain, column
        self._offsets, self._variance = np.append(offsets, 0), variance

    def means(self, inputs: Floats) -> Floats:
        """The predictive mean of each input row, including its melt's random effect: (rows,)."""
        return self._plain.means(inputs) + self._offset_moments(inputs)[0]

    def marginals(self, inputs: Floats) -> tuple[Floats, Floats]:
        """The predictive mean and variance of each input row, including its melt's random effect.

        Both are (rows,).
        """
        (mean, variance), (offsets, fresh) = (
            self._plain.marginals(inputs),
            self._offset_moments(inputs),
        )
        return mean + offsets, variance + fresh

    def joint(self, inputs: Floats) -> Joint:
        """The joint predictive distribution of the input rows, with their melts' random effects.

        The rows of one melt without results share the same unknown effect.
        """
        plain, (offsets, fresh) = self._plain.joint(inputs), self._offset_moments(inputs)
        melts = inputs[:, self._column]

        def covariances(rows: Ints) -> Floats:
            return plain.covariances(rows) + fresh * (melts[rows, None] == melts)

        return Joint(plain.mean + offsets, plain.variance + fresh, covariances)

    def _offset_moments(self, inputs: Floats) -> tuple[Floats, Floats]:
        """The mean and the variance of the random effect of each input row's melt: both (rows,).

        The variance is 0, except for a melt without results.
        """
        unknown = len(self._offsets) - 1
        melts = np.minimum(inputs[:, self._column].astype(int), unknown)
        return self._offsets[melts], np.where(melts == unknown, self._variance, 0)
