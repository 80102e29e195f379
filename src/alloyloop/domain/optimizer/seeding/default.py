"""The default seed: medoids of the space, after the alloys that prior knowledge speaks for."""

import numpy as np
from numpy.random import Generator

from alloyloop.domain.arrays import Ints
from alloyloop.domain.models.hypotheses import relevance
from alloyloop.domain.models.inputs import Inputs
from alloyloop.domain.numerics.kmedoids import kmedoids
from alloyloop.domain.optimizer.seeding.medoid_seeds import MAX_CLUSTERED, likely_rows
from alloyloop.domain.optimizer.seeding.promising import most_promising
from alloyloop.domain.optimizer.seeding.request import SeedRequest

_MAX_CONSIDERED = 10_000
_MAX_TAKEN = 1000

# These were chosen on the tuning pools of benchmarks/measured_cases.py.
_EMPHASIS = (1, 1.5, 0.5, 0)
"""On elements, treatments, descriptors and estimates, against the models' own."""
_EAGERNESS, _MOST_PROMISING = 2, 0.75
"""The promising alloys' share of the seed is twice the variance that is known, up to this."""


def default_seed(request: SeedRequest, rng: Generator) -> Ints:
    """The better the estimates, the more places go to promising alloys. The medoids fill the gaps,
    in composition, treatment and descriptors, and show whether the estimates hold."""
    rows = likely_rows(request, _MAX_CONSIDERED, rng)
    alloys = request.candidates.take(rows).join(request.taken.sample(_MAX_TAKEN, rng))
    inputs = Inputs(request.space, alloys.take([]))
    weights = np.concatenate([w * x for w, x in zip(_EMPHASIS, relevance(inputs), strict=True)])
    points = inputs(alloys)[:, inputs.standard] * np.sqrt(weights / weights.sum())
    promises, promising = request.promises(alloys), rows[:0]
    known = np.mean([promise.correlation**2 for promise in promises] or 0)
    if count := int(request.size * min(_EAGERNESS * known, _MOST_PROMISING) + 0.25):
        chances = np.ones(len(rows)) if request.probability is None else request.probability[rows]
        promising = most_promising(points, promises, chances, count, rng)
    rest = np.setdiff1d(np.arange(len(rows)), promising)
    rest = np.sort(rng.permutation(rest)[:MAX_CLUSTERED])
    fixed = np.vstack([points[promising], points[len(rows) :]])
    medoids = rest[kmedoids(points[rest], request.size - count, rng, fixed)]
    return rows[np.append(promising, medoids)]
