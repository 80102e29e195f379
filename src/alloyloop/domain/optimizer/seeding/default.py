"""The default seed: the alloys that prior knowledge favours, then a typical one of each kind."""

import numpy as np
from numpy.random import Generator

from alloyloop.domain.arrays import Floats, Ints
from alloyloop.domain.models.inputs import even_descriptors
from alloyloop.domain.models.settings import Settings
from alloyloop.domain.numerics.kernels import Scaler, squared_distances
from alloyloop.domain.numerics.kmedoids import kmedoids
from alloyloop.domain.optimizer.seeding.medoid_seeds import MAX_CLUSTERED, likely_rows
from alloyloop.domain.optimizer.seeding.promising import most_promising
from alloyloop.domain.optimizer.seeding.request import SeedRequest
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.space.design_space import DesignSpace

_MAX_CONSIDERED = 10_000
_MAX_TAKEN = 1000


def default_seed(request: SeedRequest, rng: Generator) -> Ints:
    """The indices in `request.candidates` of a first batch by the `auto` strategy.

    The alloys that the prior estimates favour come first, and then one from each cluster of the
    rest. The better the estimates, the more places go to the favoured alloys. The others fill the
    gaps, and show whether the estimates hold.
    """
    rows = likely_rows(request, _MAX_CONSIDERED, rng)
    alloys = request.candidates.take(rows).join(request.taken.sample(_MAX_TAKEN, rng))
    points = _seed_coordinates(request.space, alloys, request.tuning)
    rankings, promising = request.prior_rankings(alloys), rows[:0]
    share, frequency = _promising_share(request, [ranking.correlation for ranking in rankings])
    chances: Floats = np.ones(len(rows))
    if count := int(request.size * share + 0.25):
        chances = chances if request.probability is None else request.probability[rows]
        promising = most_promising(points, rankings, chances, count, rng, frequency)
    rest = np.setdiff1d(np.arange(len(rows)), promising)
    rest = np.sort(rng.permutation(rest)[:MAX_CLUSTERED])
    fixed = np.vstack([points[promising], points[len(rows) :]])
    # Promising alloys tend to lie where the wanted phase ends, so the others make up for that risk.
    typical = _one_from_each_stratum(
        points[rest], chances[rest], request.size - count, fixed, request.tuning, rng
    )
    return rows[np.append(promising, rest[typical])]


def _promising_share(request: SeedRequest, correlations: list[float]) -> tuple[float, float]:
    """The share of a first batch to choose by prior estimates, and `most_promising`'s `frequency`.

    The share is twice the mean square of the objectives' `correlations`, up to a cap. If
    `request.estimates_may_lead`, estimates may fill most of the batch. A computed objective, whose
    correlation is 1, may not.
    """
    (most, frequency), (most_if_led, led_frequency) = (
        request.tuning.promising,
        request.tuning.promising_in_a_pool,
    )
    share = min(2 * float(np.mean(np.square(correlations or 0))), most)
    estimated = 2 * float(np.mean([r**2 for r in correlations if r < 1] or 0))
    if request.estimates_may_lead and estimated > share:
        return min(estimated, most_if_led), led_frequency
    return share, frequency


def _one_from_each_stratum(
    points: Floats, chances: Floats, count: int, fixed: Floats, tuning: Settings, rng: Generator
) -> Ints:
    """The indices of `count` of `points`: one from the middle of each of `count` clusters.

    The clusters form around medoids, in the gaps that the `fixed` points leave. Each gives a random
    one of its central members, from those with the highest of `chances`.
    """
    picks, (typical, inward) = kmedoids(points, count, rng, fixed), tuning.typical
    gaps = squared_distances(points, np.vstack([points[picks], fixed]))
    strata = gaps.argmin(axis=1)
    strata[picks] = np.arange(count)
    for stratum in range(count):
        members = np.flatnonzero(strata == stratum)
        eccentricity = gaps[members, stratum] + inward * (points[members] ** 2).sum(axis=1)
        members = members[np.argsort(eccentricity.round(9), kind="stable")]
        members = members[: 1 + int(typical * len(members))]
        picks[stratum] = rng.choice(members[chances[members] == chances[members].max()])
    return picks


def _seed_coordinates(space: DesignSpace, alloys: Candidates, tuning: Settings) -> Floats:
    """The weighted amounts, treatments and descriptors of the alloys, with total variance 1."""
    described = even_descriptors(alloys)
    blocks = [
        space.paper_coordinates(alloys)[:, : len(alloys.elements)],
        alloys.treatment_inputs(),
        Scaler.of(described)(described),
    ]
    return _with_unit_variance(
        np.hstack(
            [
                weight * _with_unit_variance(block)
                for weight, block in zip(tuning.emphasis, blocks, strict=True)
            ]
        )
    )


def _with_unit_variance(block: Floats) -> Floats:
    """The columns centred, and scaled together so that their variances add up to 1."""
    return (block - block.mean(axis=0)) / np.sqrt(block.var(axis=0).sum() + 1e-12)
