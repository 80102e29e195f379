"""The model of one measured property: Gaussian processes and trees, on its warped values."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from alloyloop.domain.arrays import Floats, Ints
from alloyloop.domain.models.conditions import Condition
from alloyloop.domain.models.forecast import Forecast, Warp
from alloyloop.domain.models.hypotheses import WeightedKernels, likely_kernels
from alloyloop.domain.models.inputs import InputDomain, ModelInputs, width
from alloyloop.domain.models.likelihood import (
    MAX_FITTED,
    MAX_IN_TREES,
    MAX_KNOWN,
    Likelihood,
    PropertyPrior,
)
from alloyloop.domain.models.offset_trees import WithMeltOffsets
from alloyloop.domain.models.posterior import MeltIds
from alloyloop.domain.models.results import Results
from alloyloop.domain.models.settings import DEFAULTS, Settings
from alloyloop.domain.numerics.gp import GaussianProcess, KernelPart, Observations
from alloyloop.domain.numerics.kernels import matern
from alloyloop.domain.numerics.mixture import Joint, Mixture, Regression
from alloyloop.domain.numerics.trees import RandomisedTrees
from alloyloop.domain.space.candidates import Candidates

_MAX_KERNELS = 10
"""The most kernels that are kept."""
_KERNEL_BUDGET = 1000
"""The greatest product of the number of kept kernels and the number of results."""
_MANY = 100
"""The number of heats from which `Settings.trees_for_many` applies."""
_FEWEST_HEATS = 3
"""The fewest heats that show how much alloys differ."""
_MAX_UNSEEN = 100.0
_LEAST_TREE_SHARE = 0.03
_SURE_OF_A_DRIFT = 0.85
"""The probability from which a batch's or file's offset is reported and corrected."""


class LeftOut(NamedTuple):
    """Rows of samples, and the forecast of each one's measurement from all the other samples."""

    rows: Ints
    forecast: Forecast


class Drift(NamedTuple):
    """A batch or file whose values share an offset from all others."""

    source: str
    size: int
    """The number of values in the batch or file."""
    measured: float
    """A typical value of the batch or file, as measured."""
    expected: float
    """A typical value of the batch or file without its offset."""

    def corrected(self, values: Floats) -> Floats:
        """The values with the drift removed: multiplied by `expected` / `measured`.

        Unless both are positive, their difference is added instead.
        """
        if min(self.measured, self.expected) > 0:
            return values * self.expected / self.measured
        return values + self.expected - self.measured


@dataclass(frozen=True)
class Surrogate:
    """A `Posterior` from composition, treatment, test condition and any estimates."""

    results: Results
    inputs: ModelInputs
    warp: Warp
    kernels: WeightedKernels
    process: Regression
    noise: float
    melt_noise: float
    inflation: float
    """The factor on the variance of a measurement on a new melt."""
    coupon_inflation: float
    """The factor on the variance of a measurement on a melt that has results."""
    size: int
    left_out: LeftOut
    drifts: list[Drift]
    slopes: Floats
    """The slope of ln value in each coordinate of the test conditions, where a law gives one."""
    condition: Condition | None = None
    """The test condition that the model predicts for. None stands for the goal's."""

    def under(self, condition: Condition) -> Self:
        """A copy of the model that predicts for another test condition."""
        return replace(self, condition=condition)

    def median(self, alloys: Candidates) -> Floats:
        """The predicted median of each alloy, in the property's unit: (alloys,)."""
        table, shift = self._inputs_and_shift(alloys)
        return self.warp.value(self.process.means(table) + shift)

    def forecast(
        self, alloys: Candidates, measured: bool = False, melts: MeltIds | None = None
    ) -> Forecast:
        """The forecast of each alloy's true value or, with `measured`, of a lab's result."""
        table, shift = self._inputs_and_shift(alloys, melts)
        mean, variance = self.process.marginals(table)
        if measured:
            numbers = table[:, self.inputs.melt].sum(axis=1)
            is_known = (numbers > 0) & (numbers < len(self.inputs.melt_numbers))
            variance = variance + self.noise - np.where(numbers > 0, self.melt_noise, 0)
            variance *= np.where(is_known, self.coupon_inflation, self.inflation)
        return Forecast(mean + shift, np.sqrt(variance), self.warp)

    def joint(self, alloys: Candidates, melts: MeltIds | None = None) -> Joint:
        """The joint distribution of the alloys' true latent values, with their melts' effects."""
        table, shift = self._inputs_and_shift(alloys, melts)
        joint = self.process.joint(table)
        return joint._replace(mean=joint.mean + shift)

    def forecast_of_samples(self, rows: Ints, measured: bool = False) -> Forecast:
        """The forecast for the samples at these indices of `results`, with their melts' effects."""
        return self.forecast(self.results.alloys.take(rows), measured, self._melts(rows))

    def joint_of_samples(self, rows: Ints) -> Joint:
        """The joint latent distribution of the samples at these indices of `results`.

        It includes the random effects of their melts.
        """
        return self.joint(self.results.alloys.take(rows), self._melts(rows))

    def _melts(self, rows: Ints) -> MeltIds | None:
        """The melt id of each sample at these indices, or None unless some melt has two samples."""
        melts = self.results.readings.melts
        return None if melts is None else melts[rows]

    def _inputs_and_shift(
        self, alloys: Candidates, melts: MeltIds | None = None
    ) -> tuple[Floats, float]:
        """The alloys' input matrix, and the amount to add to latent means for `self.condition`."""
        if not (self.condition and self.results.conditions):
            return self.inputs(alloys, melts=melts), 0.0
        place, _ = self.results.conditions.coordinates([self.condition])
        shift = place[0] @ self.slopes / self.warp.skew if self.slopes.any() else 0.0
        return self.inputs(alloys, conditions=place, melts=melts), shift


def fit_surrogate(
    space: InputDomain,
    results: Results,
    prior: PropertyPrior,
    settings: Settings = DEFAULTS,
    like: Surrogate | None = None,
) -> Surrogate:
    """The model of a property, fitted after removing systematic offsets of batches and files.

    The inputs, warp and kernels of the model `like` are reused, which saves most of the work.
    """
    first = like or _fitted(space, results, prior, settings, None)
    if not (like or first.drifts):
        return first
    # A drift would distort the warp and the fitted kernel, so they are fitted again without it.
    means = results.readings.means.copy()
    for drift in first.drifts:
        rows = results.readings.sources == drift.source
        means[rows] = drift.corrected(means[rows])
    corrected = replace(results, readings=replace(results.readings, means=means))
    return replace(_fitted(space, corrected, prior, settings, like), drifts=first.drifts)


def _fitted(
    space: InputDomain,
    results: Results,
    prior: PropertyPrior,
    settings: Settings,
    like: Surrogate | None,
) -> Surrogate:
    """The model of a property, fitted once, without first removing any batch's or file's offset."""
    data = Likelihood(space, results, prior, settings, like.inputs if like else None)
    warp = prior.warp or (like.warp if like else data.likeliest_warp())
    rows, known = data.observed(warp, MAX_KNOWN)
    if like:
        kernels = like.kernels
    else:
        correlations = np.array([correlation for _, correlation in prior.estimates])
        most = min(_MAX_KERNELS, _KERNEL_BUDGET // max(len(rows), 1))
        laws = data.law / warp.skew if data.law.any() else data.law
        kernels = likely_kernels(
            data.inputs, data.observed(warp, MAX_FITTED)[1], correlations, laws, most, settings
        )
        if data.inputs.curves and results.heats < _FEWEST_HEATS:
            unseen = _unseen_alloys(data.inputs, warp, settings)
            kernels = [(kernel.plus(unseen), weight) for kernel, weight in kernels]
    processes = [GaussianProcess(kernel, known) for kernel, _ in kernels]
    weights = np.array([weight for _, weight in kernels])
    means, variances = np.tensordot(weights, [process.left_out() for process in processes], 1)
    errors = np.clip(means, known.lows, known.highs) - means
    process: Regression = Mixture(processes, weights)
    drifts = []
    if not results.readings.scores:
        drifts = _drifts(known.inputs, data.inputs, process, kernels, warp)
    melt_noise = float(weights @ [member.group_variance for member in processes])
    heats, (least, per_heat) = results.heats, settings.inflation
    melts = len(data.inputs.melt_numbers) - 1
    per_result = per_heat + settings.coupon_inflation * melts
    most_share, error_for_most = settings.trees if heats < _MANY else settings.trees_for_many
    share = most_share * min(float(errors @ errors) / max(len(errors), 1) / error_for_most, 1)
    if share > _LEAST_TREE_SHARE:
        trees = _trees(data.observed(warp, MAX_IN_TREES)[1], data.inputs, process, melt_noise)
        process = Mixture([*processes, trees], np.append(weights * (1 - share), share))
    at_goal = rows < results.samples
    left_out = Forecast(means[at_goal], np.sqrt(variances[at_goal]), warp)
    return Surrogate(
        results,
        data.inputs,
        warp,
        kernels,
        process,
        noise=float(weights @ [member.noise for member in processes]) + melt_noise,
        melt_noise=melt_noise,
        inflation=least + per_heat / max(heats, 1),
        coupon_inflation=least + per_result / max(results.count, 1),
        size=len(processes) * len(rows),
        left_out=LeftOut(rows[at_goal], left_out),
        drifts=drifts,
        slopes=data.slopes,
    )


def _unseen_alloys(inputs: ModelInputs, warp: Warp, settings: Settings) -> KernelPart:
    """A Matérn kernel in composition that keeps other alloys uncertain while few have results."""
    least, share = settings.unseen_spread
    variance = max(least, min((share * warp.origin / warp.scale) ** 2, _MAX_UNSEEN))
    weights = inputs.element_weights / (inputs.element_weights.sum() or 1)
    return KernelPart(inputs.amounts, variance, np.sqrt(weights), matern)


def _trees(
    data: Observations, inputs: ModelInputs, process: Regression, melt_noise: float
) -> Regression:
    """Extremely randomised trees fitted to `data`, whose predictions include each melt's effect.

    Trees need exact values, so `process` fills in the values that are only intervals, and first
    removes the drifts and the melts' random effects.
    """
    values, unshifted = data.lows.copy(), inputs.without_offsets(data.inputs)
    if (rows := (data.lows < data.highs) | (data.inputs != unshifted).any(axis=1)).any():
        means = process.means(data.inputs[rows])
        values[rows] = np.clip(means, data.lows[rows], data.highs[rows])
        values[rows] += process.means(unshifted[rows]) - means
    # Descriptors make the trees worse, but lie between the treatments and the estimates.
    columns = slice(inputs.amounts.start, inputs.treatments.stop)
    columns = inputs.standard if width(inputs.estimated) else columns
    trees = RandomisedTrees(unshifted, columns, values, 1 / (1 + data.known_noise))
    if not width(inputs.melt):
        return trees
    probes = np.zeros((len(inputs.melt_numbers), unshifted.shape[1]))
    probes[:, inputs.melt.start] = np.arange(len(probes))
    means = process.means(probes)
    return WithMeltOffsets(trees, inputs.melt.start, means - means[0], melt_noise)


def _drifts(
    table: Floats, inputs: ModelInputs, process: Regression, kernels: WeightedKernels, warp: Warp
) -> list[Drift]:
    """The batches and files that very probably have a systematic offset, each with its size.

    The kernels that have a term for the offset must have a summed weight of at least
    `_SURE_OF_A_DRIFT`. `table` is the input matrix of the results.
    """
    drifts = []
    for column, source in enumerate(inputs.source_names, inputs.sources.start):
        probability = sum(
            weight
            for kernel, weight in kernels
            if any(part.columns.start == column for part in kernel.parts)
        )
        rows = table[table[:, column] > 0]
        if probability >= _SURE_OF_A_DRIFT and len(rows) > 1:
            rows[:, inputs.melt] = 0
            ends = [
                process.means(variant).mean() for variant in (rows, inputs.without_offsets(rows))
            ]
            drifts.append(Drift(source, len(rows), *warp.value(np.array(ends)).tolist()))
    return drifts
