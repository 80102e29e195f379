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
from alloyloop.domain.space.design_space import DesignSpace

Estimate = Callable[[Candidates], Floats]

_INFLATION, _SMALL_SAMPLE_INFLATION = 1.2, 4
"""A measurement's predictive variance is multiplied by 1.2 + 4 / samples, since the hyperparameters
are uncertain too. Set for 90% coverage, which benchmarks/generality.py measures."""

# No benchmark isolates any of the rest: they were chosen by judgement, with the tuning half of
# benchmarks/suite.py in view. benchmarks/generality.py measures them together on the other half.
MAX_KNOWN = 1500
"""The posterior is conditioned on this many samples at most."""
MAX_FITTED = 250
"""Hyperparameters are fitted on this many samples at most."""
_BEST_ONE_IN = 4
"""Where samples are left out, one place in this many goes to the best of them."""

# Log-normal priors, as (median, deviation of the log), for standardised values.
_NOISE = (0.005, 2.0)
_LOCAL_VARIANCE, _LOCAL_LENGTH = (0.4, 1.0), (1.3, 0.7)
_SHARED_LENGTH_DEVIATION = 0.4
_COMPOSITION_TREND, _DESCRIPTOR_TREND = (0.2, 1.5), (0.1, 1.5)
_ESTIMATE_TREND = (0.01, 3.0)
"""Small and wide, so that an estimate counts only once the values follow it."""
_ESTIMATE_VARIANCE, _ESTIMATE_LENGTH = (0.001, 2.0), (2.0, 0.5)

_OUTLIER_NOISE = 4.0
"""The variance that is added to a gross outlier's standardised value."""
_MAX_REPORTED_NOISE = 100
_OFFSETS = (1.0, 0.25, 0.06)
"""How far each logarithmic warp's pole lies beyond the extreme value, in ranges of the values."""
_SKEW_PENALTY, _GOOD_TAIL_BONUS = 4, 2
"""A warp's negative log prior is 4 skew² - 2 direction × skew."""
_CONSTANT_SCALE_DIVISOR = 10
"""Values that are all the same are taken to vary by a tenth of their size."""
_LAW_SAMPLES = 6
_LAW_RESIDUAL = 0.02
"""A line through one input is a law if, over that many distinct values or more, it leaves less
than this share of the variance."""
_LAW_SLACK, _LAW_FLOOR = 2, 0.003
"""Beside a law, the other prior variances are multiplied by 2 × its residual share + 0.003."""

_VARIANCES = slice(6, None, 2)
"""The descriptors that are variances; their roots are more evenly spread."""


class Surrogate:
    """A warped Gaussian process (Snelson, Rasmussen and Ghahramani, 2004) for one property."""

    def __init__(
        self,
        space: DesignSpace,
        made: Candidates,
        readings: MeasuredValues,
        wrong_phase: Bools,
        estimates: Sequence[Estimate] = (),
        direction: int = 0,
    ) -> None:
        """`direction` is 1 if more is better, -1 if less is."""
        rows = np.flatnonzero(np.isfinite(readings.means))
        rows = rows[_thinned(direction * readings.means[rows], MAX_KNOWN)]
        made, values = made.take(rows), winsorize(readings.means)[rows]
        self._space, self._estimates, self._count = space, estimates, len(rows)
        # Samples of the wrong phase follow other laws, so the phase is an input too.
        self._phase_inputs = int(0 < wrong_phase[rows].sum() < len(rows))
        roots, plain, *others = self._raw(space.survey.join(made))
        self._scalers = [_shared_scale(roots), _shared_scale(plain), *map(Scaler.of, others)]
        blocks = self._blocks(made, wrong_phase[rows])
        kernel, inputs = _kernel(blocks, values), np.hstack(blocks)

        def observed(warp: Warp, some: Ints | slice) -> Observations:
            z = warp.latent(values[some])
            reported = np.minimum(
                readings.variances[rows][some] / warp.slope(z) ** 2, _MAX_REPORTED_NOISE
            )
            reported += _OUTLIER_NOISE * gross_outliers(readings.means)[rows][some]
            return Observations(inputs[some], z, 1 / readings.counts[rows][some], reported)

        warps, fitted = _warps(values), _thinned(direction * values, MAX_FITTED)
        try:
            self.warp, logs = _fit(kernel, {w: observed(w, fitted) for w in warps}, direction)
            self.process = GaussianProcess(kernel, logs, observed(self.warp, slice(None)))
        except np.linalg.LinAlgError:
            self.warp = warps[0]
            self.process = GaussianProcess(
                kernel, kernel.prior_mode, observed(self.warp, slice(None))
            )

    def inputs(self, alloys: Candidates) -> Floats:
        return np.hstack(self._blocks(alloys, np.zeros(len(alloys), dtype=bool)))

    def forecast(self, alloys: Candidates, measured: bool = False) -> Forecast:
        """The distribution of the true value or, with `measured`, of what a lab would report."""
        mean, variance = self.process.marginals(self.inputs(alloys))
        if measured:
            inflation = _INFLATION + _SMALL_SAMPLE_INFLATION / max(self._count, 1)
            variance = (variance + self.process.noise) * inflation
        return Forecast(mean, np.sqrt(variance), self.warp)

    def _raw(self, alloys: Candidates) -> list[Floats]:
        described = alloys.descriptors.copy()
        described[:, _VARIANCES] **= 0.5
        estimated = np.array([estimate(alloys) for estimate in self._estimates])
        estimated = estimated.reshape(len(self._estimates), len(alloys)).T
        # Roots, because going from 0 to 5 at% changes more than going from 30 to 35.
        roots, plain = (self._space.scaled_amounts(alloys, power) for power in (0.5, 1))
        return [roots, plain, described, estimated]

    def _blocks(self, alloys: Candidates, wrong_phase: Bools) -> list[Floats]:
        pairs = zip(self._scalers, self._raw(alloys), strict=True)
        roots, plain, described, estimated = (scale(block) for scale, block in pairs)
        rest = [alloys.treatment_inputs(), wrong_phase[:, None][:, : self._phase_inputs]]
        described /= np.sqrt(described.shape[1])
        return [np.hstack([roots, *rest]), np.hstack([plain, *rest]), described, estimated]


def _kernel(blocks: list[Floats], values: Floats) -> Kernel:
    """Composition and descriptors each give a trend and a local part, and so do estimates."""
    ends = np.cumsum([0, *(block.shape[1] for block in blocks)]).tolist()
    roots, plain, described, estimated = (slice(a, b) for a, b in pairwise(ends))
    terms = [
        Term(roots, _LOCAL_VARIANCE, _LOCAL_LENGTH, _SHARED_LENGTH_DEVIATION),
        Term(described, _LOCAL_VARIANCE, _LOCAL_LENGTH, _SHARED_LENGTH_DEVIATION),
        Term(plain, _COMPOSITION_TREND),
        Term(described, _DESCRIPTOR_TREND),
    ]
    if blocks[-1].shape[1]:
        terms += [
            Term(estimated, _ESTIMATE_TREND),
            Term(estimated, _ESTIMATE_VARIANCE, _ESTIMATE_LENGTH),
        ]
    predictors = np.hstack(blocks[2:])
    unexplained = _unexplained(predictors, values)
    if unexplained.min() > _LAW_RESIDUAL:
        return Kernel(terms, _NOISE)
    # The priors above are slow to trust one descriptor alone.
    column, share = int(unexplained.argmin()), _LAW_SLACK * unexplained.min() + _LAW_FLOOR
    place = described.start + column
    law = Term(slice(place, place + 1), (1 / predictors[:, column].var(), 1.0))
    terms = [replace(t, variance=(share * t.variance[0], t.variance[1])) for t in terms]
    return Kernel([*terms, law], (share * _NOISE[0], _NOISE[1]))


def _unexplained(table: Floats, values: Floats) -> Floats:
    """For a line through each column, the share of the values' variance that it fails to predict.

    Each sample is left out in turn, so that one or two far-off alloys do not make a line. The
    leave-one-out residual is e / (1 - h), for leverage h: (samples, columns) -> (columns,).
    """
    x, y = Scaler.of(table)(table), Scaler.of(values[:, None])(values[:, None])
    if len(np.unique(y)) < _LAW_SAMPLES:
        return np.ones(table.shape[1])
    residuals = y - x * (x * y).mean(axis=0)
    leverages = (1 + x**2) / len(y)
    return ((residuals / np.maximum(1 - leverages, 1e-9)) ** 2).mean(axis=0)


def _shared_scale(table: Floats) -> Scaler:
    """Total variance 1, and only half-way to standardising, which blows up rare elements."""
    own = Scaler.of(table)
    return Scaler(own.centre, np.sqrt(own.spread * own.spread.sum()))


def _warps(values: Floats) -> list[Warp]:
    """A line, and logarithms for a long tail on either side; each standardises the values."""
    if not len(values) or np.ptp(values) <= 1e-12 * abs(values[0]) + 1e-100:
        return [
            Warp(
                values[0],
                abs(values[0]) / _CONSTANT_SCALE_DIVISOR if abs(values[0]) > 1e-100 else 1.0,
            )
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


def _fit(kernel: Kernel, warped: dict[Warp, Observations], direction: int) -> tuple[Warp, Floats]:
    """Chooses the warp and the hyperparameters in turn."""

    def likeliest(logs: Floats) -> Warp:
        def cost(warp: Warp) -> float:
            log_jacobian = np.log(warp.slope(warped[warp].values)).sum()
            # The prior favours little skew, and a tail on the good side over a ceiling there.
            neg_log_prior = _SKEW_PENALTY * warp.skew**2 - _GOOD_TAIL_BONUS * direction * warp.skew
            return kernel.loss(logs, warped[warp])[0] + log_jacobian + neg_log_prior

        return min(warped, key=cost)

    if len(warped) == 1:
        return next(iter(warped)), kernel.prior_mode
    first = likeliest(kernel.prior_mode)
    logs = kernel.fit(warped[first])
    second = likeliest(logs)
    return second, logs if second is first else kernel.fit(warped[second], logs)


def _thinned(merits: Floats, most: int) -> Ints:
    """The positions of at most `most` values: the best quarter, and an even spread of the rest."""
    if len(merits) <= most:
        return np.arange(len(merits))
    order = np.argsort(-merits, kind="stable")
    rest = np.linspace(most // _BEST_ONE_IN, len(merits) - 1, most - most // _BEST_ONE_IN).astype(
        int
    )
    return np.sort(np.concatenate([order[: most // _BEST_ONE_IN], order[rest]]))
