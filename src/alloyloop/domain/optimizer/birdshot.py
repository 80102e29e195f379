"""BIRDSHOT (Hastings et al., 2025): an ensemble of unfitted Gaussian processes votes.

Each member has squared-exponential kernels with its own length scales, and nominates its EHVI
maximum. The batch is the medoids of the distinct nominees.
"""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from alloyloop.domain.arrays import Floats
from alloyloop.domain.models.fitted import FittedModels
from alloyloop.domain.models.forecast import Forecast, Warp
from alloyloop.domain.numerics.kmedoids import kmedoids
from alloyloop.domain.optimizer.choice import BatchChoice
from alloyloop.domain.optimizer.ehvi import NondominatedPartition
from alloyloop.domain.optimizer.preference import favoured_reference
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.spec.merits import reference_point

MEMBERS = 1000
"""The number of Gaussian processes in the ensemble."""
LENGTHS = (0.05, 0.95)
"""The range of the ensemble's length scales, in atomic fractions."""

# These were chosen by judgement.
NOISE = 1e-4
"""The noise variance of every member, for standardised values."""
MAX_CANDIDATES = 2500
"""The most candidates among which the members vote."""
MAX_KNOWN = 400
"""The most results of one property that a member uses. The latest are taken."""
_CHUNK = 25


def birdshot_batch(
    models: FittedModels, untried: Candidates, size: int, rng: Generator
) -> BatchChoice:
    """A batch by the BIRDSHOT method, scored by the share of the ensemble that voted for each.

    Each Gaussian process of the ensemble votes for the candidate with its highest EHVI, and the
    picks are the medoids of those candidates.
    """
    alloys = untried.sample(max(MAX_CANDIDATES, size), rng)
    points = models.problem.space.paper_coordinates(alloys)
    lengths = latin_hypercube(MEMBERS, points.shape[1], rng)
    votes, support = np.zeros(len(alloys)), np.zeros(len(alloys))
    for scores in member_scores(models, alloys, lengths):
        votes[scores.argmax()] += 1
        support += np.exp(scores - scores.max())
    nominees = np.flatnonzero(votes)
    picks = nominees[kmedoids(points[nominees], size, rng)]
    # Too few nominees: the runners-up that the ensemble as a whole scores highest.
    support[picks] = -1
    picks = np.append(picks, np.argsort(-support, kind="stable")[: size - len(picks)])
    return BatchChoice(alloys.take(picks), votes[picks] / len(lengths))


def latin_hypercube(count: int, dimensions: int, rng: Generator) -> Floats:
    """A Latin hypercube of length scales within `LENGTHS`: (count, dimensions)."""
    # SciPy's statistics take a while to load, and only this policy needs them.
    from scipy.stats.qmc import LatinHypercube

    return LENGTHS[0] + np.ptp(LENGTHS) * LatinHypercube(dimensions, rng=rng).random(count)


def member_scores(models: FittedModels, alloys: Candidates, lengths: Floats) -> Iterator[Floats]:
    """For each Gaussian process of the ensemble, ln(EHVI × P(feasible)) of every alloy: (alloys,).

    Each row of `lengths` has the length scales of one process.
    """
    spec, data = models.spec, models.data
    merits = data.ranking.merits
    reference = reference_point(spec.objectives, merits)
    spans = np.nan_to_num(np.fmax.reduce(merits, axis=0) - reference)
    reference = favoured_reference(data.ranking, merits[data.ranking.eligible], reference, spans)
    partition = NondominatedPartition(
        merits[data.ranking.eligible], reference, np.where(spans > 0, spans, 1)
    )
    log_probability, computed = np.log(models.probability(alloys)), models.computed(alloys)
    # Properties measured on the same samples share all of their linear algebra.
    alike: dict[tuple[int, ...], list[str]] = {}
    for name, readings in data.readings.items():
        alike.setdefault(tuple(np.flatnonzero(readings.counts)[-MAX_KNOWN:]), []).append(name)
    streams, warps, encode = [], {}, models.problem.space.paper_coordinates
    for rows, names in alike.items():
        values = np.array([data.readings[name].means[list(rows)] for name in names])
        for name, known in zip(names, values, strict=True):
            warps[name] = Warp(known.mean(), known.std() or 1.0) if rows else Warp()
            known[:] = warps[name].latent(known)
        known_inputs = encode(data.made.take(list(rows)))
        streams.append(posteriors(known_inputs, values.T, encode(alloys), lengths))
    for _ in lengths:
        forecasts = dict(computed)
        for names, (means, deviation) in zip(alike.values(), map(next, streams), strict=True):
            forecasts |= {
                n: Forecast(m, deviation, warps[n]) for n, m in zip(names, means, strict=True)
            }
        forecasts |= models.derived(alloys, forecasts)
        log_ehvi = partition.log_ehvi(models.merits(forecasts))
        yield log_ehvi + log_probability + sum(models.log_within_limits(forecasts))


def posteriors(
    known: Floats, values: Floats, new: Floats, lengths: Floats
) -> Iterator[tuple[Floats, Floats]]:
    """For each row of length scales in `lengths`, a Gaussian process's posterior at points `new`.

    Each item is the means, (properties, new), and the standard deviation, (new,). The kernel is
    exp(-Σ (a - b)² / 2 length²), and `values` is (known, properties). The factorisations are
    batched. The kernel to the new points is not, because that of one process fits the cache.
    """
    gaps = (known[:, None] - known) ** 2
    # With these, one product gives the weighted squared distances: -(a² - 2ab + b²) / 2.
    left = np.hstack([known**2 / -2, known, np.full_like(known, -0.5)])
    right = np.vstack([np.ones_like(new.T), new.T, new.T**2])
    for start in range(0, len(lengths), _CHUNK):
        weights = lengths[start : start + _CHUNK] ** -2.0
        kernels = np.exp(-0.5 * np.moveaxis(gaps @ weights.T, 2, 0)) + NOISE * np.eye(len(known))
        whiteners = np.linalg.inv(np.linalg.cholesky(kernels))
        for weight, whitener, white in zip(weights, whiteners, whiteners @ values, strict=True):
            cross = (left * np.tile(weight, 3)) @ right
            half = whitener @ np.exp(cross, out=cross)
            yield white.T @ half, np.sqrt(np.maximum(1 - np.einsum("kn,kn->n", half, half), 1e-12))
