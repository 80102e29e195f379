"""The default seed: the batch that does best across many imagined campaigns.

Nothing is known of the real properties, so plausible ones are drawn: rules of mixtures, mixes of
descriptors, and smooth hills. They are combined into one to three objectives in random directions,
and alloys are picked one by one to raise the mean hypervolume. Hypervolume is proportional to
E_λ[max_y min_j (y_j / λ_j)^m] over random directions λ, for m objectives (hypervolume
scalarisation: Golovin and Zhang, 2020), so one ray a campaign is enough.
"""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from alloyloop.domain.arrays import Floats, Ints
from alloyloop.domain.numerics.kernels import Scaler
from alloyloop.domain.optimizer.seeding.medoid_seeds import composition_seed
from alloyloop.domain.optimizer.seeding.request import SeedRequest
from alloyloop.domain.space.candidates import Candidates

_MEDOID_ONE_IN = 3
"""A third of the seed is medoids. Without them, the tuning suite (benchmarks/suite.py) found peaks
in the middle of a library late."""

# No benchmark isolates any of the rest: they were chosen by judgement, and benchmarks/seeding.py
# measures them together.
MAX_CONSIDERED = 3000
MAX_TAKEN = 1000
PROPERTIES = 384
CAMPAIGNS = 768
_OBJECTIVE_COUNTS = (1, 2, 2, 3)
"""Equal shares of the campaigns have these numbers of objectives."""
FOURIER_FEATURES = 96
_FREQUENCY = 1.5
"""Smooth hills are sums of random Fourier features, with this inverse length scale."""
_FAMILY_CONCENTRATIONS = (0.5, 0.5, 0.5)
"""Of the Dirichlet draw that shares a property's variance among the three kinds of trend."""


def imagined_seed(request: SeedRequest, rng: Generator) -> Ints:
    """Two thirds by imagined hypervolume, which favours the rim of the space; the rest are medoids
    of the gaps, without which a peak in the middle is found late."""
    alloys, central = request.candidates, request.size // _MEDOID_ONE_IN
    greedy = _best_imagined(replace(request, size=request.size - central), rng)
    if not central:
        return greedy
    rest = np.setdiff1d(np.arange(len(alloys)), greedy)
    probability = None if request.probability is None else request.probability[rest]
    taken = request.taken.join(alloys.take(greedy))
    gaps = replace(
        request, candidates=alloys.take(rest), taken=taken, size=central, probability=probability
    )
    return np.append(greedy, rest[composition_seed(gaps, rng)])


def _best_imagined(request: SeedRequest, rng: Generator) -> Ints:
    count = len(request.candidates)
    probability = np.ones(count) if request.probability is None else request.probability
    rows = np.sort(np.argsort(rng.exponential(size=count) / probability)[:MAX_CONSIDERED])
    alloys = request.candidates.take(rows).join(request.taken.sample(MAX_TAKEN, rng))
    utility = _scalarised(_imagined_properties(alloys, rng), rng)
    # An alloy that comes out wrong adds nothing in that campaign.
    if request.probability is not None:
        utility[:, : len(rows)] *= (
            rng.random((CAMPAIGNS, 1)) < probability[rows] / probability.max()
        )
    best = utility[:, len(rows) :].max(axis=1, initial=0, keepdims=True)
    utility, picks = utility[:, : len(rows)], np.zeros(request.size, dtype=int)
    totals = np.maximum(utility, best).sum(axis=0, dtype=float)
    for position in range(request.size):
        pick = picks[position] = totals.argmax()
        raised = np.flatnonzero(utility[:, pick] > best[:, 0])
        before, best[raised, 0] = best[raised], utility[raised, pick]
        part = utility[raised]
        totals += (np.maximum(part, best[raised]) - np.maximum(part, before)).sum(axis=0)
        totals[pick] = -np.inf
    return rows[picks]


def _imagined_properties(alloys: Candidates, rng: Generator) -> Floats:
    """(properties, alloys), each scaled to [0, 1]."""
    plain = alloys.coordinates()
    roots = np.hstack([alloys.fractions**0.5, alloys.treatment_inputs()])
    plain, roots, described = (Scaler.of(x)(x) for x in (plain, roots, alloys.descriptors))
    frequencies = rng.normal(
        0, _FREQUENCY / np.sqrt(roots.shape[1]), (roots.shape[1], FOURIER_FEATURES)
    )
    hills = np.sqrt(2) * np.cos(roots @ frequencies + rng.uniform(0, 2 * np.pi, FOURIER_FEATURES))
    shares = np.sqrt(rng.dirichlet(_FAMILY_CONCENTRATIONS, PROPERTIES))
    families = [plain, described, hills]
    weights = [
        rng.normal(size=(PROPERTIES, x.shape[1])) * share[:, None] / np.sqrt(x.shape[1])
        for x, share in zip(families, shares.T, strict=True)
    ]
    values = np.hstack(weights, dtype=np.float32) @ np.hstack(families, dtype=np.float32).T
    values -= values.min(axis=1, keepdims=True)
    return values / np.maximum(values.max(axis=1, keepdims=True), 1e-9)


def _scalarised(properties: Floats, rng: Generator) -> Floats:
    """(campaigns, alloys): the hypervolume along each campaign's ray, as a share of the best."""
    parts = []
    for objectives in _OBJECTIVE_COUNTS:
        shape = (CAMPAIGNS // len(_OBJECTIVE_COUNTS), objectives)
        rays = np.abs(rng.normal(size=shape)).astype(np.float32) + 1e-3
        chosen = properties[rng.integers(PROPERTIES, size=shape)]
        reach = (chosen / rays[..., None]).min(axis=1)
        reach /= np.maximum(reach.max(axis=1, keepdims=True), 1e-9)
        parts.append(reach**objectives)
    return np.vstack(parts)
