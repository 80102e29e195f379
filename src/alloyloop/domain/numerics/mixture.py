"""Several regression models as one, with the mean and covariance of their mixture."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from alloyloop.domain.arrays import Floats, Ints


class Joint(NamedTuple):
    """The joint distribution of several values: their means, variances and covariances.

    A batch needs few rows of the covariance matrix, so each row is computed on demand.
    """

    mean: Floats
    variance: Floats
    covariances: Callable[[Ints], Floats]
    """A function that gives these rows of the covariance matrix: (rows,) -> (rows, values)."""

    def covariance(self) -> Floats:
        """The whole covariance matrix: (values, values)."""
        return self.covariances(np.arange(len(self.mean)))


class Regression(Protocol):
    """A fitted regression model that gives its uncertainty with its predictions."""

    def means(self, inputs: Floats) -> Floats:
        """The predicted mean at each row: (n, inputs) -> (n,)."""

    def marginals(self, inputs: Floats) -> tuple[Floats, Floats]:
        """The predicted mean and variance at each row: (n, inputs) -> (n,), (n,)."""

    def joint(self, inputs: Floats) -> Joint:
        """The joint distribution of the predictions at the rows of `inputs`, (n, inputs)."""


class Mixture:
    """A weighted mixture of regression models.

    Its variance is larger where its members disagree, by the law of total variance.
    """

    def __init__(self, members: Sequence[Regression], weights: Floats) -> None:
        self._members, self._weights = members, weights / weights.sum()

    def means(self, inputs: Floats) -> Floats:
        """The weighted mean of the members' predictions: (n, inputs) -> (n,)."""
        return self._weights @ [member.means(inputs) for member in self._members]

    def marginals(self, inputs: Floats) -> tuple[Floats, Floats]:
        """The mean and variance of the mixture at each row: (n, inputs) -> (n,), (n,)."""
        parts = [member.marginals(inputs) for member in self._members]
        means, variances = (np.array(side) for side in zip(*parts, strict=True))
        return self._moments(means, variances)

    def joint(self, inputs: Floats) -> Joint:
        """The mean and covariance of the mixture at the rows of `inputs`, (n, inputs)."""
        parts, weights = [member.joint(inputs) for member in self._members], self._weights
        means = np.array([part.mean for part in parts])
        gaps = means - weights @ means

        def covariances(rows: Ints) -> Floats:
            within = np.tensordot(weights, [part.covariances(rows) for part in parts], 1)
            return within + gaps.T[rows] * weights @ gaps

        return Joint(*self._moments(means, np.array([p.variance for p in parts])), covariances)

    def _moments(self, means: Floats, variances: Floats) -> tuple[Floats, Floats]:
        """The mixture's mean and variance from those of its members: (members, n) -> (n,)."""
        mean = self._weights @ means
        return mean, self._weights @ (variances + (means - mean) ** 2)
