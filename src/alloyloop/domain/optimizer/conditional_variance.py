"""How a model's doubt shrinks as samples are ordered, before their values are known."""

import numpy as np

from alloyloop.domain.arrays import Floats
from alloyloop.domain.models.surrogate import Surrogate
from alloyloop.domain.space.candidates import Candidates


class ConditionalVariance:
    def __init__(self, model: Surrogate, alloys: Candidates, listed: int) -> None:
        """The first `listed` alloys are open to choice; the rest are already on their way."""
        self._covariance = model.process.joint(model.inputs(alloys))[1]
        self._noise, self._listed = model.process.noise, listed
        self._variance = np.diag(self._covariance).copy()
        self._explained = np.zeros((0, len(alloys)))
        for row in range(listed, len(alloys)):
            self.observe(row)

    @property
    def deviation(self) -> Floats:
        return np.sqrt(np.maximum(self._variance[: self._listed], 1e-12))

    def observe(self, row: int) -> None:
        """One step of a Cholesky factorisation."""
        shared = self._covariance[row] - self._explained[:, row] @ self._explained
        shared /= np.sqrt(max(shared[row], 0) + self._noise)
        self._explained = np.vstack([self._explained, shared])
        self._variance -= shared**2
