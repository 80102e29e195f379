"""The model of one measured property: Gaussian processes and trees, on its warped values."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from alloyloop.domain.arrays import Bools, Floats, Ints
from alloyloop.domain.models.forecast import Forecast, Warp
from alloyloop.domain.models.hypotheses import drawn_kernels, smooth_kernel, sparse_kernels
from alloyloop.domain.models.inputs import Extent, Feature, Inputs
from alloyloop.domain.models.training_data import MeasuredValues
from alloyloop.domain.numerics.gp import Covariance, GaussianProcess, Observations
from alloyloop.domain.numerics.mixture import Joint, Mixture, Regression
from alloyloop.domain.numerics.outliers import gross_outliers, winsorize
from alloyloop.domain.numerics.trees import Trees
from alloyloop.domain.space.candidates import Candidates

_INFLATION, _SMALL_SAMPLE_INFLATION = 1.2, 4
"""A measurement's predictive variance is multiplied by 1.2 + 4 / samples, since the scale of the
values is uncertain too. Set for 90% coverage, which benchmarks/race.py measures."""

# These bound the work.
MAX_KNOWN, MAX_FITTED, _MAX_IN_TREES = 800, 200, 4000
"""The most samples that processes are conditioned on, kernels are weighed on, and trees grow on."""
_BEST_ONE_IN = 4
"""Where samples are left out, one place in this many goes to the best of them."""
_MAX_MEMBERS, _MEMBER_SAMPLES = 10, 1000
"""So many kernels are kept, but no more than 1,000 / samples."""

# These were chosen on the tuning pools of benchmarks/measured_cases.py, or by judgement.
_TEMPERING = 0.75
"""The evidence counts to this power, since no kernel is quite true of real data."""
_OCCAM = 0.5
"""The fitted kernel's log evidence is lowered by this × ln samples, for having been fitted."""
_LEAST_TREE_SHARE = 0.03
_WARP_NOISE = 0.05
_OUTLIER_NOISE = 4.0
"""The variance that is added to a gross outlier's standardised value."""
_MAX_REPORTED_NOISE = 100
_OFFSETS = (1.0, 0.25, 0.06)
"""How far each logarithmic warp's pole lies beyond the extreme value, in ranges of the values."""
_SKEW_PENALTY, _GOOD_TAIL_BONUS = 8, 4
"""A warp's negative log prior is 8 skew² - 4 direction × skew."""
_DECADES, _PLAIN_LOGARITHM = 10, 2.0
"""Values of one sign that span this ratio, as rates and lives do, may be taken in plain
logarithms, at no more than this negative log prior."""
_CONSTANT_SCALE_DIVISOR = 10
"""Values that are all the same are taken to vary by a tenth of their size."""


class TreeShare(NamedTuple):
    """Trees get `most` once the processes miss `rough` of the variance, each value left out."""

    most: float
    rough: float


_IN_A_CAMPAIGN = TreeShare(0.2, 0.3)


class LeftOut(NamedTuple):
    """Samples, and what the other samples predict that they would measure."""

    rows: Ints
    forecast: Forecast


class Surrogate:
    """Values are warped as by Snelson, Rasmussen and Ghahramani (2004)."""

    def __init__(
        self,
        space: Extent,
        made: Candidates,
        readings: MeasuredValues,
        wrong_phase: Bools | None = None,
        estimates: Sequence[tuple[Feature, float]] = (),
        direction: int = 0,
        warp: Warp | None = None,
        like: "Surrogate | None" = None,
        signed: bool = False,
        trees: TreeShare = _IN_A_CAMPAIGN,
    ) -> None:
        """Each estimate comes with its expected correlation. `direction` is 1 if more is better,
        and -1 if less is. Without a `warp`, the likeliest is taken. Given a model `like`
        it, its inputs, warp and kernels are kept, which saves most of the work. A `signed`
        property may pass 0, although no value yet has."""
        self._made = made
        rows = np.flatnonzero(np.isfinite(readings.means))
        rows = rows[_thinned(direction * readings.means[rows], _MAX_IN_TREES)]
        made, values = made.take(rows), winsorize(readings.means)[rows]
        wild, self._count = gross_outliers(readings.means)[rows], len(rows)
        wrong = np.zeros(len(rows), dtype=bool) if wrong_phase is None else wrong_phase[rows]
        # Samples of the wrong phase follow other laws, so the phase is an input too.
        features, mixed = [one for one, _ in estimates], 0 < wrong.sum() < len(rows)
        self.inputs: Inputs = like.inputs if like else Inputs(space, made, features, mixed)
        warp = warp or (like.warp if like else None)
        inputs = self.inputs(made, wrong)

        def observed(warp: Warp, most: int) -> Observations:
            some = _thinned(direction * values, most)
            z = warp.latent(values[some])
            reported = readings.variances[rows][some] / warp.slope(z) ** 2
            reported = np.minimum(reported, _MAX_REPORTED_NOISE) + _OUTLIER_NOISE * wild[some]
            return Observations(inputs[some], z, 1 / readings.counts[rows][some], reported)

        warped = {
            one: observed(one, MAX_FITTED) for one in ([warp] if warp else _warps(values, signed))
        }
        self.warp: Warp = warp or _likeliest_warp(self.inputs, warped, direction)
        known = observed(self.warp, MAX_KNOWN)
        self._kernels: tuple[list[Covariance], Floats] = (
            like._kernels
            if like
            else _likely_kernels(
                self.inputs,
                warped[self.warp],
                np.array([correlation for _, correlation in estimates]),
                min(_MAX_MEMBERS, _MEMBER_SAMPLES // max(len(known.values), 1)),
            )
        )
        kernels, weights = self._kernels
        processes = [GaussianProcess(kernel, known) for kernel in kernels]
        self.noise = float(weights @ [process.noise for process in processes])
        self.size = len(processes) * len(known.values)
        """The kernel entries that one prediction takes."""
        errors = weights @ [process.left_out_errors() for process in processes]
        variances = weights @ [process.left_out_variances() for process in processes]
        self.left_out = LeftOut(
            rows[_thinned(direction * values, MAX_KNOWN)],
            Forecast(known.values - errors, np.sqrt(variances), self.warp),
        )
        share = trees.most * min(float(errors @ errors) / max(len(errors), 1) / trees.rough, 1)
        members: list[Regression] = [*processes]
        if share > _LEAST_TREE_SHARE:
            grown = observed(self.warp, _MAX_IN_TREES)
            # Descriptors make the trees worse, but lie between the treatments and the estimates.
            columns = slice(self.inputs.amounts.start, self.inputs.treatments.stop)
            columns = self.inputs.standard if estimates else columns
            members.append(Trees(grown.inputs, columns, grown.values, 1 / (1 + grown.known_noise)))
            weights = np.append(weights * (1 - share), share)
        self._process = Mixture(members, weights)

    def latent_means(self, alloys: Candidates) -> Floats:
        return self._process.means(self.inputs(alloys))

    def median(self, alloys: Candidates) -> Floats:
        return self.warp.value(self.latent_means(alloys))

    def forecast(self, alloys: Candidates, measured: bool = False) -> Forecast:
        """The distribution of the true value or, with `measured`, of what a lab would report."""
        mean, variance = self._process.marginals(self.inputs(alloys))
        if measured:
            inflation = _INFLATION + _SMALL_SAMPLE_INFLATION / max(self._count, 1)
            variance = (variance + self.noise) * inflation
        return Forecast(mean, np.sqrt(variance), self.warp)

    def joint(self, alloys: Candidates) -> Joint:
        """Of the true latent values."""
        return self._process.joint(self.inputs(alloys))

    def forecast_of_samples(self, rows: Ints, measured: bool = False) -> Forecast:
        return self.forecast(self._made.take(rows), measured)

    def joint_of_samples(self, rows: Ints) -> Joint:
        return self.joint(self._made.take(rows))


def _likely_kernels(
    inputs: Inputs, data: Observations, correlations: Floats, most: int
) -> tuple[list[Covariance], Floats]:
    """At most `most` kernels with their weights, by systematic resampling from the posterior."""
    rng = np.random.default_rng(len(data.values))
    weighted = drawn_kernels(inputs, correlations, rng) + sparse_kernels(inputs, data.values)
    kernels = [kernel for kernel, _ in weighted]
    logs = [np.log(prior) + kernel.log_evidence(data) for kernel, prior in weighted]
    if data.values.any():
        with suppress(np.linalg.LinAlgError):
            best = (smooth := smooth_kernel(inputs)).fit(data)
            price = smooth.surprise(best) + _OCCAM * np.log(len(data.values))
            logs.append(smooth.covariance(best).log_evidence(data) - price)
            kernels.append(smooth.covariance(best))
    weights = np.exp(_TEMPERING * (np.array(logs) - max(logs)))
    order = np.argsort(-weights, kind="stable")
    places = np.searchsorted(
        np.cumsum(weights[order]) / weights.sum(), (np.arange(most) + 0.5) / most
    )
    chosen, counts = np.unique(order[places], return_counts=True)
    return [kernels[n] for n in chosen], counts / most


def _warps(values: Floats, signed: bool) -> list[Warp]:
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
        edges = [extreme - side * offset * np.ptp(values) for offset in _OFFSETS]
        if not signed and 0 < side * extreme < np.ptp(values) / _DECADES:
            edges.append(0.0)
        for edge in edges:
            logs = np.log(side * (values - edge))
            middle = np.exp(logs.mean())
            warps.append(Warp(edge + side * middle, middle * logs.std(), side * logs.std()))
    return warps


def _likeliest_warp(inputs: Inputs, warped: dict[Warp, Observations], direction: int) -> Warp:
    kernel = smooth_kernel(inputs)
    prior = replace(kernel.covariance(kernel.prior_mode), noise=_WARP_NOISE)

    def cost(warp: Warp) -> float:
        log_jacobian = np.log(warp.slope(warped[warp].values)).sum()
        # The prior favours little skew, and a tail on the good side over a ceiling there.
        neg_log_prior = _SKEW_PENALTY * warp.skew**2 - _GOOD_TAIL_BONUS * direction * warp.skew
        if warp.skew and np.isclose(warp.origin * warp.skew, warp.scale, atol=0):
            neg_log_prior = min(neg_log_prior, _PLAIN_LOGARITHM)
        # A line is one only as long as nothing bends it.
        kernels = [
            (prior, 1.0),
            *([] if warp.skew else sparse_kernels(inputs, warped[warp].values)),
        ]
        evidence = max(np.log(odds) + one.log_evidence(warped[warp]) for one, odds in kernels)
        return log_jacobian + neg_log_prior - evidence

    return min(warped, key=cost)


def _thinned(merits: Floats, most: int) -> Ints:
    """The positions of at most `most` values: the best quarter, and an even spread of the rest."""
    if len(merits) <= most:
        return np.arange(len(merits))
    order = np.argsort(-merits, kind="stable")
    rest = np.linspace(most // _BEST_ONE_IN, len(merits) - 1, most - most // _BEST_ONE_IN).astype(
        int
    )
    return np.sort(np.concatenate([order[: most // _BEST_ONE_IN], order[rest]]))
