"""The model of one measured property."""

import itertools
from collections.abc import Callable, Sequence

import numpy as np

from alloyloop.domain.arrays import Bools, Floats
from alloyloop.domain.evidence import Readings
from alloyloop.domain.kernels import Scaler
from alloyloop.domain.optimizer.forecast import Forecast, Warp
from alloyloop.domain.optimizer.gp import GaussianProcess, Kernel, Observations, Term
from alloyloop.domain.outliers import tamed
from alloyloop.domain.space.candidates import Candidates

Estimate = Callable[[Candidates], Floats]

MOST_FITTED = 200
"""Hyperparameters are fitted on this many samples at most; the model uses MOST_KNOWN."""
MOST_KNOWN = 1500
NOISE = (0.01, 2.0)
LENGTH = (1.0, 0.7)
SHARED = 0.5
LOCAL = (0.6, 1.0)
LINEAR = (0.3, 1.5)


class Surrogate:
    def __init__(
        self,
        space: Candidates,
        made: Candidates,
        readings: Readings,
        wrong_phase: Bools,
        estimates: Sequence[Estimate] = (),
        direction: int = 0,
    ) -> None:
        """`space` is a sample of the candidates, which sets the scale of every input."""
        rows = np.flatnonzero(np.isfinite(readings.means))
        rows = _thinned(rows, direction * readings.means[rows], MOST_KNOWN)
        made, values = made.take(rows), tamed(readings.means)[rows]
        self._estimates = estimates
        everything = space.join(made)
        self._scalers = [Scaler.of(block) for block in self._blocks(everything)]
        inputs = self.inputs(made, wrong_phase[rows])
        widths = [len(scaler.centre) for scaler in self._scalers]
        ends = np.cumsum([0, *widths]).tolist()
        blocks = [slice(a, b) for a, b in itertools.pairwise(ends)]
        kernel = Kernel([Term(blocks[0], LOCAL, LENGTH, SHARED), Term(blocks[1], LINEAR)], NOISE)
        spread = (values.std() or abs(values[0]) / 10 or 1.0) if len(values) else 1.0
        self.warp = Warp(values.mean() if len(values) else 0.0, spread)
        z = self.warp.latent(values)
        known = np.minimum(readings.variances[rows] / self.warp.slope(z) ** 2, 100)
        data = Observations(inputs, z, 1 / readings.counts[rows], known)
        try:
            logs = kernel.fit(data)[0] if len(values) > 2 else kernel.typical
            self.process = GaussianProcess(kernel, logs, data)
        except np.linalg.LinAlgError:
            self.process = GaussianProcess(kernel, kernel.typical, data)

    def _blocks(self, alloys: Candidates) -> list[Floats]:
        x = np.hstack([np.sqrt(alloys.fractions), alloys.treatment_inputs()])
        return [x, x]

    def inputs(self, alloys: Candidates, wrong_phase: Bools | None = None) -> Floats:
        pairs = zip(self._scalers, self._blocks(alloys), strict=True)
        return np.hstack([scaler(block) / np.sqrt(block.shape[1]) for scaler, block in pairs])

    def forecast(self, alloys: Candidates, measured: bool = False) -> Forecast:
        """Of the true value, or of what a lab would measure."""
        mean, variance = self.process.marginals(self.inputs(alloys))
        return Forecast(mean, np.sqrt(variance + measured * self.process.noise), self.warp)


def _thinned(rows: np.ndarray, merits: Floats, most: int) -> np.ndarray:
    """At most `most` rows: the best quarter, and an even spread of the rest."""
    if len(rows) <= most:
        return rows
    order = np.argsort(-merits, kind="stable")
    rest = np.linspace(most // 4, len(rows) - 1, most - most // 4).astype(int)
    return np.sort(rows[np.concatenate([order[: most // 4], order[rest]])])
