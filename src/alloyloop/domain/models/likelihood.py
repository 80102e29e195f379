"""How a property's results become latent observations: laws, outliers, offsets and warps."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from alloyloop.domain.arrays import Floats, Ints
from alloyloop.domain.models.conditions import corrected_law
from alloyloop.domain.models.forecast import Warp
from alloyloop.domain.models.hypotheses import warp_evidence
from alloyloop.domain.models.inputs import Feature, InputDomain, ModelInputs
from alloyloop.domain.models.results import MeasuredValues, Results
from alloyloop.domain.models.settings import Settings
from alloyloop.domain.models.warps import logarithm, possible_warps, restandardised
from alloyloop.domain.numerics.gp import Observations
from alloyloop.domain.numerics.groups import spread_over_groups
from alloyloop.domain.numerics.outliers import outliers, winsorize

# These bound the work.
MAX_KNOWN = 800
"""The most results that the Gaussian processes are conditioned on."""
MAX_FITTED = 200
"""The most results that kernels are fitted and weighed on."""
MAX_IN_TREES = 4000
"""The most results that trees are grown on."""
_FEWEST_IN_A_SOURCE, _MAX_SOURCES = 3, 30
_MAX_REPORTED_NOISE = 100
_GAP_IN_LOGS = 1.0
"""The gap that makes a logarithm an outlier, relative to the range of the other logarithms."""


@dataclass(frozen=True)
class PropertyPrior:
    """What is known of a property apart from its results."""

    estimates: Sequence[tuple[Feature, float]] = ()
    """The estimates, each with its expected correlation with the property."""
    direction: int = 0
    """1 if more is better, -1 if less is, and otherwise 0."""
    signed: bool = False
    """Whether the property can be negative, even if no value has been yet."""
    warp: Warp | None = None
    """The warp to use. By default, the likeliest is chosen."""


class Likelihood:
    """A property's results as observations of latent values.

    Where a law of the test conditions applies, the values are first moved to the goal's condition.
    """

    def __init__(
        self,
        space: InputDomain,
        results: Results,
        prior: PropertyPrior,
        settings: Settings,
        inputs: ModelInputs | None,
    ) -> None:
        """Corrects the results for test conditions and outliers, and encodes their alloys.

        Without `inputs`, a new encoder is scaled to the results and the space.
        """
        self._prior, self._settings = prior, settings
        means = results.readings.means
        coordinates, self.law = results.coordinates()
        rows = np.flatnonzero(np.isfinite(means))
        self.slopes = corrected_law(
            self.law, coordinates[rows], means[rows], settings.law_uncertainty
        )
        factors = np.exp(np.clip(-coordinates @ self.slopes, -30, 30))
        values = means * factors
        melts = results.readings.melt_numbers(rows)
        self._rows = rows = rows[_thinned(prior.direction * values[rows], MAX_IN_TREES, melts)]
        self._readings = readings = results.readings.take(rows)
        self._variances = readings.variances * factors[rows] ** 2
        winsorized = _winsorized(values)[rows]
        is_outlier = np.zeros(len(rows), dtype=bool)
        if settings.winsorized and not self.slopes.any():
            is_outlier = readings.exact & outliers(values[rows], winsorized, readings.on_curves)
        self._values = np.where(is_outlier, winsorized, values[rows])
        # An outlier is a source of its own, so the evidence decides whether it has an offset.
        sources = np.where(is_outlier, rows.astype(str), readings.sources)
        wrong = np.zeros(len(means), bool) if results.wrong_phase is None else results.wrong_phase
        alloys = results.alloys.take(rows)
        inputs = inputs and inputs.for_melts(readings.melts)
        self.inputs = inputs or ModelInputs(
            space,
            alloys,
            settings,
            [feature for feature, _ in prior.estimates],
            # Samples of the wrong phase follow other laws, so the phase is an input too.
            phase=0 < wrong[rows].sum() < len(rows),
            usual_condition=coordinates[rows].sum(axis=0) / max(len(rows), 1),
            source_names=_sources_that_may_drift(readings) + sources[is_outlier].tolist(),
            melts=readings.melts,
            curves=bool(readings.on_curves.any()),
        )
        self._table = self.inputs(alloys, wrong[rows], coordinates[rows], sources, readings.melts)

    def observed(self, warp: Warp, most: int) -> tuple[Ints, Observations]:
        """The indices in the results of at most `most` values, and those values as training data.

        Each value is transformed by `warp`. A bound or a level becomes an interval.
        """
        melts = self._readings.melt_numbers(np.arange(len(self._values)))
        kept = _thinned(self._prior.direction * self._values, most, melts)
        values, reach = self._values[kept], self._readings.reach[kept]
        ends = warp.latent(values[:, None] + np.where(np.isinf(reach), 0, reach))
        lows, highs = np.where(np.isinf(reach), reach, ends).T
        reported = self._variances[kept] / warp.slope(warp.latent(values)) ** 2
        noises = 1 / self._readings.counts[kept], np.minimum(reported, _MAX_REPORTED_NOISE)
        return self._rows[kept], Observations(self._table[kept], lows, highs, *noises)

    def likeliest_warp(self) -> Warp:
        """The linear or logarithmic transform of the values with the highest posterior probability.

        It is always linear for levels, and logarithmic under a law of the test conditions.
        """
        if scores := self._readings.scores:
            return Warp((scores[0] + scores[-1]) / 2, (scores[-1] - scores[0]) / 3)
        prior, censored = self._prior, not self._readings.exact.all()
        if self.slopes.any() and len(self._values):
            warp = logarithm(self._values)
        else:
            penalties = possible_warps(
                self._values, prior.direction, prior.signed, censored, self._settings
            )
            warp = min(penalties, key=lambda option: penalties[option] - self._log_evidence(option))
        if not censored:
            return warp
        data = self.observed(warp, MAX_FITTED)[1]
        return restandardised(warp, data.lows, data.highs)

    def _log_evidence(self, warp: Warp) -> float:
        """The log evidence for a warp, including its Jacobian at the exact values."""
        data = self.observed(warp, MAX_FITTED)[1]
        log_jacobian = np.log(warp.slope(data.lows[data.lows == data.highs])).sum()
        return warp_evidence(self.inputs, data, not warp.skew, self._settings) - float(log_jacobian)


def _winsorized(values: Floats) -> Floats:
    """The values, with a single outlier at either end moved to just beyond the other values.

    If the values are positive and span a decade even without the largest, a value is moved only if
    its logarithm is an outlier too.
    """
    known, clipped = np.sort(values[np.isfinite(values)]), winsorize(values)
    if len(known) > 2 and 0 < 10 * known[0] < known[-2]:
        logs = winsorize(np.log(values), _GAP_IN_LOGS)
        return np.where((logs == np.log(values)) | (clipped == values), values, np.exp(logs))
    return clipped


def _sources_that_may_drift(readings: MeasuredValues) -> list[str]:
    """The names of the batches and imported files that are to be checked for a systematic offset.

    They are the latest `_MAX_SOURCES` of those with at least `_FEWEST_IN_A_SOURCE` values. One that
    holds half of all values is left out as the standard, since an offset of it is the same as an
    offset of the rest. A melt counts once in a batch or file, since it has an offset of its own.
    """
    sources = readings.sources
    if readings.melts is not None:
        pairs = dict.fromkeys(zip(sources.tolist(), readings.melts.tolist(), strict=True))
        sources = np.array([source for source, _ in pairs], dtype=str)
    names, firsts, counts = np.unique(sources, return_index=True, return_counts=True)
    suspect = counts >= _FEWEST_IN_A_SOURCE
    if len(names) and 2 * counts[largest := np.lexsort([firsts, -counts])[0]] >= len(sources):
        suspect[largest] = False
    return names[suspect][np.argsort(firsts[suspect])][-_MAX_SOURCES:].tolist()


def _thinned(merits: Floats, most: int, melts: Ints | None) -> Ints:
    """The sorted indices of at most `most` of `merits`: the highest, and a spread of the rest.

    The highest fill a quarter of the places. With `melts`, a melt's share of the rest grows with
    the square root of its size.
    """
    if len(merits) <= most:
        return np.arange(len(merits))
    order, best = np.argsort(-merits, kind="stable"), most // 4
    if melts is None:
        rest = np.linspace(best, len(merits) - 1, most - best).astype(int)
    else:
        rest = best + spread_over_groups(melts[order[best:]], most - best)
    return np.sort(np.concatenate([order[:best], order[rest]]))
