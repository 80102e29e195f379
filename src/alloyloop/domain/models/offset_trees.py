"""Trees know no offsets, so they borrow those that the Gaussian processes have found."""

import numpy as np

from alloyloop.domain.arrays import Floats, Ints
from alloyloop.domain.numerics.mixture import Joint, Regression


class WithMeltOffsets:
    """A regression of true values, plus each melt's offset: a known one, or else a fresh one."""

    def __init__(self, plain: Regression, column: int, offsets: Floats, variance: float) -> None:
        """`column` has each row's melt. `offsets` begins with 0, for a row without one."""
        self._plain, self._column = plain, column
        self._offsets, self._variance = np.append(offsets, 0), variance

    def means(self, inputs: Floats) -> Floats:
        return self._plain.means(inputs) + self._moments(inputs)[0]

    def marginals(self, inputs: Floats) -> tuple[Floats, Floats]:
        (mean, variance), (offsets, fresh) = self._plain.marginals(inputs), self._moments(inputs)
        return mean + offsets, variance + fresh

    def joint(self, inputs: Floats) -> Joint:
        plain, (offsets, fresh) = self._plain.joint(inputs), self._moments(inputs)
        melts = inputs[:, self._column]

        def covariances(rows: Ints) -> Floats:
            return plain.covariances(rows) + fresh * (melts[rows, None] == melts)

        return Joint(plain.mean + offsets, plain.variance + fresh, covariances)

    def _moments(self, inputs: Floats) -> tuple[Floats, Floats]:
        unknown = len(self._offsets) - 1
        melts = np.minimum(inputs[:, self._column].astype(int), unknown)
        return self._offsets[melts], np.where(melts == unknown, self._variance, 0)
