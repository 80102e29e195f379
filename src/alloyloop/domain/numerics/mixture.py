"""Several regression models as one, with the mean and covariance of their mixture."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from alloyloop.domain.arrays import Floats


class Joint(NamedTuple):
    """A joint distribution. A batch needs few rows of the covariance, so each is made on demand."""

    mean: Floats
    variance: Floats
    covariances: Callable[[int], Floats]
    of_sums: Callable[[Floats], Floats]
    """The covariance of weighted sums of the values, W Σ Wᵀ: (sums, values) -> (sums, sums)."""


class Regression(Protocol):
    def means(self, inputs: Floats) -> Floats: ...

    def marginals(self, inputs: Floats) -> tuple[Floats, Floats]:
        """Mean and variance: (n, inputs) -> (n,), (n,)."""

    def joint(self, inputs: Floats) -> Joint: ...


class Mixture:
    """Where its members disagree, it is the less sure (the law of total variance)."""

    def __init__(self, members: Sequence[Regression], weights: Floats) -> None:
        self._members, self._weights = members, weights / weights.sum()

    def means(self, inputs: Floats) -> Floats:
        return self._weights @ [member.means(inputs) for member in self._members]

    def marginals(self, inputs: Floats) -> tuple[Floats, Floats]:
        parts = [member.marginals(inputs) for member in self._members]
        means, variances = (np.array(side) for side in zip(*parts, strict=True))
        return self._moments(means, variances)

    def joint(self, inputs: Floats) -> Joint:
        parts, weights = [member.joint(inputs) for member in self._members], self._weights
        means = np.array([part.mean for part in parts])
        gaps = means - weights @ means

        def of_sums(table: Floats) -> Floats:
            within = np.tensordot(weights, [part.of_sums(table) for part in parts], 1)
            between = table @ gaps.T
            return within + between * weights @ between.T

        return Joint(
            *self._moments(means, np.array([part.variance for part in parts])),
            lambda row: weights @ ([p.covariances(row) for p in parts] + gaps * gaps[:, [row]]),
            of_sums,
        )

    def _moments(self, means: Floats, variances: Floats) -> tuple[Floats, Floats]:
        mean = self._weights @ means
        return mean, self._weights @ (variances + (means - mean) ** 2)
