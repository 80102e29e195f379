"""How a property's results become latent observations: laws, outliers, offsets and warps."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from alloyloop.domain.arrays import Floats, Ints
from alloyloop.domain.models.conditions import corrected_law
from alloyloop.domain.models.forecast import Warp
from alloyloop.domain.models.hypotheses import warp_evidence
from alloyloop.domain.models.inputs import Extent, Feature, Inputs
from alloyloop.domain.models.results import MeasuredValues, Results
from alloyloop.domain.models.settings import Settings
from alloyloop.domain.models.warps import logarithm, possible_warps, restandardised
from alloyloop.domain.numerics.gp import Observations
from alloyloop.domain.numerics.groups import spread_over_groups
from alloyloop.domain.numerics.outliers import outliers, winsorize

# These bound the work.
MAX_KNOWN, MAX_FITTED, MAX_IN_TREES = 800, 200, 4000
"""The most results that processes are conditioned on, kernels are weighed on, and trees grow on."""
_FEWEST_IN_A_SOURCE, _MAX_SOURCES = 3, 30
_MAX_REPORTED_NOISE = 100
_GAP_IN_LOGS = 1.0
"""An outlier is further from the other logarithms than they are from each other."""


@dataclass(frozen=True)
class Beliefs:
    """What is known of a property apart from its results."""

    estimates: Sequence[tuple[Feature, float]] = ()
    """Each with its expected correlation."""
    direction: int = 0
    """1 if more is better, and -1 if less is."""
    signed: bool = False
    """Whether it may pass 0, although no value yet has."""
    warp: Warp | None = None
    """By default the likeliest is taken."""


class Likelihood:
    """The results that have a value, moved to the goal's condition by the law, if one applies."""

    def __init__(
        self,
        space: Extent,
        results: Results,
        beliefs: Beliefs,
        settings: Settings,
        inputs: Inputs | None,
    ) -> None:
        """Without `inputs`, new ones are scaled to the space and these results."""
        self._beliefs, self._settings = beliefs, settings
        means, (places, self.law) = results.readings.means, results.coordinates()
        rows = np.flatnonzero(np.isfinite(means))
        self.slopes = corrected_law(self.law, places[rows], means[rows], settings.law_doubt)
        factors = np.exp(np.clip(-places @ self.slopes, -30, 30))
        values = means * factors
        melts = results.readings.melt_numbers(rows)
        self._rows = rows = rows[_thinned(beliefs.direction * values[rows], MAX_IN_TREES, melts)]
        self._readings = readings = results.readings.take(rows)
        self._variances = readings.variances * factors[rows] ** 2
        guarded = readings.exact & (settings.winsorized and not self.slopes.any())
        held = _held_back(values)[rows]
        apart = guarded & outliers(values[rows], held, readings.on_curves)
        self._values = np.where(apart, held, values[rows])
        # An outlier is a source of its own, so the evidence decides whether it has an offset.
        sources = np.where(apart, rows.astype(str), readings.sources)
        wrong = np.zeros(len(means), bool) if results.wrong_phase is None else results.wrong_phase
        alloys = results.alloys.take(rows)
        inputs = inputs and inputs.for_melts(readings.melts)
        self.inputs = inputs or Inputs(
            space,
            alloys,
            settings,
            [feature for feature, _ in beliefs.estimates],
            # Samples of the wrong phase follow other laws, so the phase is an input too.
            phase=0 < wrong[rows].sum() < len(rows),
            usual_condition=places[rows].sum(axis=0) / max(len(rows), 1),
            source_names=_suspects(readings) + sources[apart].tolist(),
            melts=readings.melts,
            curves=bool(readings.on_curves.any()),
        )
        self._table = self.inputs(alloys, wrong[rows], places[rows], sources, readings.melts)

    def observed(self, warp: Warp, most: int) -> tuple[Ints, Observations]:
        """At most so many rows of the results, and their latent intervals."""
        melts = self._readings.melt_numbers(np.arange(len(self._values)))
        some = _thinned(self._beliefs.direction * self._values, most, melts)
        values, reach = self._values[some], self._readings.reach[some]
        ends = warp.latent(values[:, None] + np.where(np.isinf(reach), 0, reach))
        lows, highs = np.where(np.isinf(reach), reach, ends).T
        reported = self._variances[some] / warp.slope(warp.latent(values)) ** 2
        noises = 1 / self._readings.counts[some], np.minimum(reported, _MAX_REPORTED_NOISE)
        return self._rows[some], Observations(self._table[some], lows, highs, *noises)

    def likeliest_warp(self) -> Warp:
        """A line for levels, the logarithm under a law, and otherwise the best by its evidence."""
        if scores := self._readings.scores:
            return Warp((scores[0] + scores[-1]) / 2, (scores[-1] - scores[0]) / 3)
        beliefs, censored = self._beliefs, not self._readings.exact.all()
        if self.slopes.any() and len(self._values):
            warp = logarithm(self._values)
        else:
            priors = possible_warps(
                self._values, beliefs.direction, beliefs.signed, censored, self._settings
            )
            warp = min(priors, key=lambda one: priors[one] - self._log_evidence(one))
        if not censored:
            return warp
        data = self.observed(warp, MAX_FITTED)[1]
        return restandardised(warp, data.lows, data.highs)

    def _log_evidence(self, warp: Warp) -> float:
        """Of the values in their own unit, so with the Jacobian of the exact ones."""
        data = self.observed(warp, MAX_FITTED)[1]
        log_jacobian = np.log(warp.slope(data.lows[data.lows == data.highs])).sum()
        return warp_evidence(self.inputs, data, not warp.skew, self._settings) - float(log_jacobian)


def _held_back(values: Floats) -> Floats:
    """Winsorized. Where even the others span a decade, an outlier must be one in logs too."""
    known, held = np.sort(values[np.isfinite(values)]), winsorize(values)
    if len(known) > 2 and 0 < 10 * known[0] < known[-2]:
        logs = winsorize(np.log(values), _GAP_IN_LOGS)
        return np.where((logs == np.log(values)) | (held == values), values, np.exp(logs))
    return held


def _suspects(readings: MeasuredValues) -> list[str]:
    """The latest sources that could show an offset. One that holds half of all values is the
    standard, since an offset of it is the same as an offset of the rest. A melt counts once
    in a source, since it has an offset of its own."""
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
    """The positions of at most `most` values: the best quarter, and an even spread of the rest."""
    if len(merits) <= most:
        return np.arange(len(merits))
    order, best = np.argsort(-merits, kind="stable"), most // 4
    if melts is None:
        rest = np.linspace(best, len(merits) - 1, most - best).astype(int)
    else:
        rest = best + spread_over_groups(melts[order[best:]], most - best)
    return np.sort(np.concatenate([order[:best], order[rest]]))
