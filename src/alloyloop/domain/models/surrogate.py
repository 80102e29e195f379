"""The model of one measured property: a Gaussian process on a transform of its values."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from alloyloop.domain.arrays import Bools, Floats, Ints
from alloyloop.domain.models.forecast import Forecast, Warp
from alloyloop.domain.models.training_data import MeasuredValues
from alloyloop.domain.numerics.gp import GaussianProcess, Kernel, Observations, Term
from alloyloop.domain.numerics.kernels import Scaler
from alloyloop.domain.numerics.outliers import gross_outliers, winsorize
from alloyloop.domain.space.candidates import Candidates

Estimate = Callable[[Candidates], Floats]

MAX_KNOWN = 1500
MAX_FITTED = 250
"""Hyperparameters are fitted on this many samples at most."""
_NOISE = (0.005, 2.0)
_SLIP_NOISE = 4.0
_OFFSETS = (1.0, 0.25, 0.06)
"""Of the logarithms that are tried, from the extreme value, in ranges."""
_VARIANCES = slice(6, None, 2)
"""The descriptors that are variances; their roots are evener."""
_LAW_SAMPLES = 6
_LAW_REST = 0.02
"""A line through one input is a law if it leaves less than this share of the variance."""


class Surrogate:
    def __init__(
        self,
        space: Candidates,
        made: Candidates,
        readings: MeasuredValues,
        wrong_phase: Bools,
        estimates: Sequence[Estimate] = (),
        direction: int = 0,
    ) -> None:
        """`space` is a sample of the candidates, which sets the scale of every input.
        `direction` is 1 if more is better, -1 if less is."""
        rows = np.flatnonzero(np.isfinite(readings.means))
        rows = rows[_thinned(direction * readings.means[rows], MAX_KNOWN)]
        made, values = made.take(rows), winsorize(readings.means)[rows]
        self._estimates, self._count = estimates, len(rows)
        # Samples of the wrong phase follow other laws, so the phase is an input too.
        self._phase_inputs = int(0 < wrong_phase[rows].sum() < len(rows))
        roots, plain, *others = self._raw(space.join(made))
        self._scalers = [_shared_scale(roots), _shared_scale(plain), *map(Scaler.of, others)]
        blocks = self._blocks(made, wrong_phase[rows])
        kernel, inputs = _kernel(blocks, values), np.hstack(blocks)

        def observed(warp: Warp, some: Ints | slice) -> Observations:
            z = warp.latent(values[some])
            reported = np.minimum(readings.variances[rows][some] / warp.slope(z) ** 2, 100)
            reported += _SLIP_NOISE * gross_outliers(readings.means)[rows][some]
            return Observations(inputs[some], z, 1 / readings.counts[rows][some], reported)

        warps, fitted = _warps(values), _thinned(direction * values, MAX_FITTED)
        try:
            self.warp, logs = _fit(kernel, {w: observed(w, fitted) for w in warps}, direction)
            self.process = GaussianProcess(kernel, logs, observed(self.warp, slice(None)))
        except np.linalg.LinAlgError:
            self.warp = warps[0]
            self.process = GaussianProcess(kernel, kernel.typical, observed(self.warp, slice(None)))

    def inputs(self, alloys: Candidates) -> Floats:
        return np.hstack(self._blocks(alloys, np.zeros(len(alloys), dtype=bool)))

    def forecast(self, alloys: Candidates, measured: bool = False) -> Forecast:
        """Of the true value, or of what a lab would measure."""
        mean, variance = self.process.marginals(self.inputs(alloys))
        if measured:
            # The hyperparameters are uncertain too; the factor is set for 90% coverage.
            variance = (variance + self.process.noise) * (1.2 + 4 / max(self._count, 1))
        return Forecast(mean, np.sqrt(variance), self.warp)

    def _raw(self, alloys: Candidates) -> list[Floats]:
        described = alloys.descriptors.copy()
        described[:, _VARIANCES] **= 0.5
        guesses = np.array([estimate(alloys) for estimate in self._estimates])
        guesses = guesses.reshape(len(self._estimates), len(alloys)).T
        # Roots, because going from 0 to 5 at% changes more than going from 30 to 35.
        return [np.sqrt(alloys.fractions), alloys.fractions, described, guesses]

    def _blocks(self, alloys: Candidates, wrong_phase: Bools) -> list[Floats]:
        pairs = zip(self._scalers, self._raw(alloys), strict=True)
        roots, plain, described, guesses = (scale(block) for scale, block in pairs)
        rest = [alloys.treatment_inputs(), wrong_phase[:, None][:, : self._phase_inputs]]
        described /= np.sqrt(described.shape[1])
        return [np.hstack([roots, *rest]), np.hstack([plain, *rest]), described, guesses]


def _kernel(blocks: list[Floats], values: Floats) -> Kernel:
    """Composition and descriptors each give a trend and a local part, and so do estimates."""
    ends = np.cumsum([0, *(block.shape[1] for block in blocks)]).tolist()
    roots, plain, described, guesses = (slice(a, b) for a, b in pairwise(ends))
    terms = [
        Term(roots, (0.4, 1.0), (1.3, 0.7), shared=0.4),
        Term(described, (0.4, 1.0), (1.3, 0.7), shared=0.4),
        Term(plain, (0.2, 1.5)),
        Term(described, (0.1, 1.5)),
    ]
    if blocks[-1].shape[1]:
        terms += [Term(guesses, (0.01, 3.0)), Term(guesses, (0.001, 2.0), (2.0, 0.5))]
    suspects = np.hstack(blocks[2:])
    rests = _unexplained(suspects, values)
    if rests.min() > _LAW_REST:
        return Kernel(terms, _NOISE)
    # The priors above are slow to trust one descriptor alone.
    column, share = int(rests.argmin()), 2 * rests.min() + 0.003
    place = described.start + column
    law = Term(slice(place, place + 1), (1 / suspects[:, column].var(), 1.0))
    terms = [replace(t, variance=(share * t.variance[0], t.variance[1])) for t in terms]
    return Kernel([*terms, law], (share * _NOISE[0], _NOISE[1]))


def _unexplained(table: Floats, values: Floats) -> Floats:
    """For a line through each column, the share of the values' variance that it fails to predict.

    Each sample is left out in turn, so that one or two far-off alloys do not make a line.
    """
    x, y = Scaler.of(table)(table), Scaler.of(values[:, None])(values[:, None])
    if len(np.unique(y)) < _LAW_SAMPLES:
        return np.ones(table.shape[1])
    misses = y - x * (x * y).mean(axis=0)
    leverages = (1 + x**2) / len(y)
    return ((misses / np.maximum(1 - leverages, 1e-9)) ** 2).mean(axis=0)


def _shared_scale(table: Floats) -> Scaler:
    """Total variance 1, and only half-way to standardising, which blows up rare elements."""
    own = Scaler.of(table)
    return Scaler(own.centre, np.sqrt(own.spread * own.spread.sum()))


def _warps(values: Floats) -> list[Warp]:
    """A line, and logarithms for a long tail on either side; each standardises the values."""
    if not len(values) or np.ptp(values) <= 1e-12 * abs(values[0]) + 1e-100:
        return [
            Warp(values[0], abs(values[0]) / 10 if abs(values[0]) > 1e-100 else 1.0)
            if len(values)
            else Warp()
        ]
    warps = [Warp(values.mean(), values.std())]
    for side, extreme in ((1, values.min()), (-1, values.max())):
        for offset in _OFFSETS:
            edge = extreme - side * offset * np.ptp(values)
            logs = np.log(side * (values - edge))
            middle = np.exp(logs.mean())
            warps.append(Warp(edge + side * middle, middle * logs.std(), side * logs.std()))
    return warps


def _fit(kernel: Kernel, views: dict[Warp, Observations], direction: int) -> tuple[Warp, Floats]:
    """Chooses the warp and the hyperparameters in turn."""

    def likeliest(logs: Floats) -> Warp:
        def cost(warp: Warp) -> float:
            stretch = np.log(warp.slope(views[warp].values)).sum()
            # The prior favours little skew, and a tail on the good side over a ceiling there.
            doubt = 4 * warp.skew**2 - 2 * direction * warp.skew
            return kernel.loss(logs, views[warp])[0] + stretch + doubt

        return min(views, key=cost)

    if len(views) == 1:
        return next(iter(views)), kernel.typical
    first = likeliest(kernel.typical)
    logs = kernel.fit(views[first])
    second = likeliest(logs)
    return second, logs if second is first else kernel.fit(views[second], logs)


def _thinned(merits: Floats, most: int) -> Ints:
    """The positions of at most `most` values: the best quarter, and an even spread of the rest."""
    if len(merits) <= most:
        return np.arange(len(merits))
    order = np.argsort(-merits, kind="stable")
    rest = np.linspace(most // 4, len(merits) - 1, most - most // 4).astype(int)
    return np.sort(np.concatenate([order[: most // 4], order[rest]]))
