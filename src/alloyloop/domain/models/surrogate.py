"""The model of one measured property: Gaussian processes and trees, on its warped values."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from alloyloop.domain.arrays import Floats, Ints
from alloyloop.domain.models.conditions import Condition
from alloyloop.domain.models.forecast import Forecast, Warp
from alloyloop.domain.models.hypotheses import Weighted, likely_kernels
from alloyloop.domain.models.inputs import Extent, Inputs, width
from alloyloop.domain.models.likelihood import (
    MAX_FITTED,
    MAX_IN_TREES,
    MAX_KNOWN,
    Beliefs,
    Likelihood,
)
from alloyloop.domain.models.offset_trees import WithMeltOffsets
from alloyloop.domain.models.posterior import MeltIds
from alloyloop.domain.models.results import Results
from alloyloop.domain.models.settings import DEFAULTS, Settings
from alloyloop.domain.numerics.gp import GaussianProcess, Observations, Part
from alloyloop.domain.numerics.kernels import matern
from alloyloop.domain.numerics.mixture import Joint, Mixture, Regression
from alloyloop.domain.numerics.trees import Trees
from alloyloop.domain.space.candidates import Candidates

_MAX_MEMBERS, _MEMBER_SAMPLES = 10, 1000
"""So many kernels are kept, but no more than 1,000 / samples."""
_MANY, _FEWEST_HEATS = 100, 3
_MAX_UNSEEN = 100.0
_LEAST_TREE_SHARE = 0.03
_SURE_OF_A_DRIFT = 0.85
"""An offset is reported from this probability on."""


class LeftOut(NamedTuple):
    """Samples, and what the other samples predict that they would measure."""

    rows: Ints
    forecast: Forecast


class Drift(NamedTuple):
    """A batch or file whose values share an offset from all others."""

    source: str
    size: int
    measured: float
    expected: float
    """A typical one of its values, and the same without the offset."""

    def corrected(self, values: Floats) -> Floats:
        """Without the drift, which is a factor if the values are positive."""
        if min(self.measured, self.expected) > 0:
            return values * self.expected / self.measured
        return values + self.expected - self.measured


@dataclass(frozen=True)
class Surrogate:
    """A `Posterior` from composition, treatment, test condition and any estimates."""

    results: Results
    inputs: Inputs
    warp: Warp
    kernels: Weighted
    process: Regression
    noise: float
    melt_noise: float
    inflation: float
    coupon_inflation: float
    """For another coupon of a melt that has results, in place of `inflation`."""
    size: int
    left_out: LeftOut
    drifts: list[Drift]
    slopes: Floats
    """Of ln value in each coordinate of the test conditions, as far as a law gives them."""
    condition: Condition | None = None
    """Under which it predicts; by default the goal's."""

    def under(self, condition: Condition) -> Self:
        return replace(self, condition=condition)

    def median(self, alloys: Candidates) -> Floats:
        table, shift = self._placed(alloys)
        return self.warp.value(self.process.means(table) + shift)

    def forecast(
        self, alloys: Candidates, measured: bool = False, melts: MeltIds | None = None
    ) -> Forecast:
        table, shift = self._placed(alloys, melts)
        mean, variance = self.process.marginals(table)
        if measured:
            numbers = table[:, self.inputs.melt].sum(axis=1)
            is_known = (numbers > 0) & (numbers < len(self.inputs.melt_numbers))
            variance = variance + self.noise - np.where(numbers > 0, self.melt_noise, 0)
            variance *= np.where(is_known, self.coupon_inflation, self.inflation)
        return Forecast(mean + shift, np.sqrt(variance), self.warp)

    def joint(self, alloys: Candidates, melts: MeltIds | None = None) -> Joint:
        table, shift = self._placed(alloys, melts)
        joint = self.process.joint(table)
        return joint._replace(mean=joint.mean + shift)

    def forecast_of_samples(self, rows: Ints, measured: bool = False) -> Forecast:
        return self.forecast(self.results.alloys.take(rows), measured, self._melts(rows))

    def joint_of_samples(self, rows: Ints) -> Joint:
        return self.joint(self.results.alloys.take(rows), self._melts(rows))

    def _melts(self, rows: Ints) -> MeltIds | None:
        melts = self.results.readings.melts
        return None if melts is None else melts[rows]

    def _placed(self, alloys: Candidates, melts: MeltIds | None = None) -> tuple[Floats, float]:
        """The inputs, and what the law of the conditions adds to the latent value."""
        if not (self.condition and self.results.conditions):
            return self.inputs(alloys, melts=melts), 0.0
        place, _ = self.results.conditions.coordinates([self.condition])
        shift = place[0] @ self.slopes / self.warp.skew if self.slopes.any() else 0.0
        return self.inputs(alloys, conditions=place, melts=melts), shift


def fit_surrogate(
    space: Extent,
    results: Results,
    beliefs: Beliefs,
    settings: Settings = DEFAULTS,
    like: Surrogate | None = None,
) -> Surrogate:
    """The posterior, given the results. The inputs, warp and kernels of a model `like` it are
    kept, which saves most of the work."""
    first = like or _fitted(space, results, beliefs, settings, None)
    if not (like or first.drifts):
        return first
    # A drift would distort the warp and the fitted kernel, so they are fitted again without it.
    means = results.readings.means.copy()
    for drift in first.drifts:
        rows = results.readings.sources == drift.source
        means[rows] = drift.corrected(means[rows])
    corrected = replace(results, readings=replace(results.readings, means=means))
    return replace(_fitted(space, corrected, beliefs, settings, like), drifts=first.drifts)


def _fitted(
    space: Extent, results: Results, beliefs: Beliefs, settings: Settings, like: Surrogate | None
) -> Surrogate:
    data = Likelihood(space, results, beliefs, settings, like.inputs if like else None)
    warp = beliefs.warp or (like.warp if like else data.likeliest_warp())
    rows, known = data.observed(warp, MAX_KNOWN)
    if like:
        kernels = like.kernels
    else:
        correlations = np.array([correlation for _, correlation in beliefs.estimates])
        most = min(_MAX_MEMBERS, _MEMBER_SAMPLES // max(len(rows), 1))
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
    drifts = (
        []
        if results.readings.scores
        else _drifts(known.inputs, data.inputs, process, kernels, warp)
    )
    melt_noise = float(weights @ [member.group_variance for member in processes])
    heats, (least, doubt) = results.heats, settings.inflation
    melts = len(data.inputs.melt_numbers) - 1
    most_share, rough = settings.trees if heats < _MANY else settings.trees_for_many
    share = most_share * min(float(errors @ errors) / max(len(errors), 1) / rough, 1)
    if share > _LEAST_TREE_SHARE:
        trees = _trees(data.observed(warp, MAX_IN_TREES)[1], data.inputs, process, melt_noise)
        process = Mixture([*processes, trees], np.append(weights * (1 - share), share))
    own = rows < results.samples
    return Surrogate(
        results,
        data.inputs,
        warp,
        kernels,
        process,
        noise=float(weights @ [one.noise for one in processes]) + melt_noise,
        melt_noise=melt_noise,
        inflation=least + doubt / max(heats, 1),
        coupon_inflation=least + (doubt + settings.curve_doubt * melts) / max(results.count, 1),
        size=len(processes) * len(rows),
        left_out=LeftOut(rows[own], Forecast(means[own], np.sqrt(variances[own]), warp)),
        drifts=drifts,
        slopes=data.slopes,
    )


def _unseen_alloys(inputs: Inputs, warp: Warp, settings: Settings) -> Part:
    """A kernel in the composition alone, of a size that the results cannot yet show."""
    least, share = settings.unseen_spread
    variance = max(least, min((share * warp.origin / warp.scale) ** 2, _MAX_UNSEEN))
    weights = inputs.element_weights / (inputs.element_weights.sum() or 1)
    return Part(inputs.amounts, variance, np.sqrt(weights), matern)


def _trees(
    data: Observations, inputs: Inputs, process: Regression, melt_noise: float
) -> Regression:
    """Trees take exact values without offsets, so the processes supply what is missing."""
    values, unshifted = data.lows.copy(), inputs.without_offsets(data.inputs)
    if (rows := (data.lows < data.highs) | (data.inputs != unshifted).any(axis=1)).any():
        means = process.means(data.inputs[rows])
        values[rows] = np.clip(means, data.lows[rows], data.highs[rows])
        values[rows] += process.means(unshifted[rows]) - means
    # Descriptors make the trees worse, but lie between the treatments and the estimates.
    columns = slice(inputs.amounts.start, inputs.treatments.stop)
    columns = inputs.standard if width(inputs.estimated) else columns
    trees = Trees(unshifted, columns, values, 1 / (1 + data.known_noise))
    if not width(inputs.melt):
        return trees
    probes = np.zeros((len(inputs.melt_numbers), unshifted.shape[1]))
    probes[:, inputs.melt.start] = np.arange(len(probes))
    means = process.means(probes)
    return WithMeltOffsets(trees, inputs.melt.start, means - means[0], melt_noise)


def _drifts(
    table: Floats, inputs: Inputs, process: Regression, kernels: Weighted, warp: Warp
) -> list[Drift]:
    """The batches and files whose offset the kernels agree on. `table` has the results' inputs."""
    found = []
    for column, source in enumerate(inputs.source_names, inputs.sources.start):
        shifted = (w for one, w in kernels if any(p.columns.start == column for p in one.parts))
        rows = table[table[:, column] > 0]
        if sum(shifted) >= _SURE_OF_A_DRIFT and len(rows) > 1:
            rows[:, inputs.melt] = 0
            ends = [process.means(one).mean() for one in (rows, inputs.without_offsets(rows))]
            found.append(Drift(source, len(rows), *warp.value(np.array(ends)).tolist()))
    return found
