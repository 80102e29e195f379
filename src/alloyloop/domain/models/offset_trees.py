"""Melt offsets for trees, which cannot learn them, taken from the Gaussian processes."""

import numpy as np

from alloyloop.domain.arrays import Floats, Ints
from alloyloop.domain.numerics.mixture import Joint, Regression


class WithMeltOffsets:
    """A `Regression` of true values, plus the offset of each row's melt."""

    def __init__(self, plain: Regression, column: int, offsets: Floats, variance: float) -> None:
        """Adds known `offsets`, by melt number, and gives any other melt an offset of `variance`.

        `column` of the inputs has each row's melt number. `offsets` begins with 0, for no melt.
        """
        self._plain, self._column = plain, column
        self._offsets, self._variance = np.append(offsets, 0), variance

    def means(self, inputs: Floats) -> Floats:
        """The mean of each row, with its melt's offset: (rows, inputs) -> (rows,)."""
        return self._plain.means(inputs) + self._offset_moments(inputs)[0]

    def marginals(self, inputs: Floats) -> tuple[Floats, Floats]:
        """The mean and the variance of each row, with its melt's offset: both (rows,)."""
        (mean, variance), (offsets, fresh) = (
            self._plain.marginals(inputs),
            self._offset_moments(inputs),
        )
        return mean + offsets, variance + fresh

    def joint(self, inputs: Floats) -> Joint:
        """The joint distribution of the rows, in which those of one new melt share an offset."""
        plain, (offsets, fresh) = self._plain.joint(inputs), self._offset_moments(inputs)
        melts = inputs[:, self._column]

        def covariances(rows: Ints) -> Floats:
            return plain.covariances(rows) + fresh * (melts[rows, None] == melts)

        return Joint(plain.mean + offsets, plain.variance + fresh, covariances)

    def _offset_moments(self, inputs: Floats) -> tuple[Floats, Floats]:
        """The mean and the variance of each row's offset. Only a new melt's has a variance."""
        unknown = len(self._offsets) - 1
        melts = np.minimum(inputs[:, self._column].astype(int), unknown)
        return self._offsets[melts], np.where(melts == unknown, self._variance, 0)
