"""How a model's posterior variance shrinks as samples are picked, before they are measured."""

import numpy as np

from alloyloop.domain.arrays import Floats
from alloyloop.domain.numerics.mixture import Joint


class ConditionalVariance:
    """The posterior variance of some alloys, updated as more of them are taken as measured.

    A Gaussian process's variance depends on where it is observed, and not on the values. Observing
    p gives var(x) ← var(x) - cov(x, p)² / (var(p) + noise).
    """

    def __init__(self, joint: Joint, noise: float, listed: int) -> None:
        """Starts from the variances of `joint`, with all but its first `listed` alloys observed.

        The first `listed` alloys are open to choice, and the others are pending or picked. `noise`
        is the variance of one observation.
        """
        _, self._variance, self._covariances = joint
        self._noise, self._listed = noise, listed
        self._explained = np.zeros((0, len(joint.mean)))
        for row in range(listed, len(joint.mean)):
            self.observe(row)

    @property
    def deviation(self) -> Floats:
        """The current latent standard deviation of the first `listed` alloys: (listed,)."""
        return np.sqrt(np.maximum(self._variance[: self._listed], 1e-12))

    def observe(self, row: int) -> None:
        """Reduces all variances as if the alloy at index `row` had been measured.

        This is one step of a Cholesky factorisation.
        """
        covariance = (
            self._covariances(np.array([row]))[0] - self._explained[:, row] @ self._explained
        )
        covariance /= np.sqrt(max(covariance[row], 0) + self._noise)
        self._explained = np.vstack([self._explained, covariance])
        self._variance -= covariance**2
