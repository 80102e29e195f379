"""The default seed: the batch that does best across many imagined campaigns.

Nothing is known of the real properties, so plausible ones are drawn: rules of mixtures, mixes of
descriptors, and smooth hills. They are combined into one to three objectives in random directions,
and alloys are picked one by one to raise the mean hypervolume. Hypervolume is an average over rays
of the furthest reach along each (Golovin and Zhang, 2020), so one ray a campaign is enough.
"""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from alloyloop.domain.arrays import Floats, Ints
from alloyloop.domain.numerics.kernels import Scaler
from alloyloop.domain.optimizer.seeding.medoid_seeds import composition_seed
from alloyloop.domain.optimizer.seeding.request import SeedRequest
from alloyloop.domain.space.candidates import Candidates

MAX_CONSIDERED = 3000
MAX_TAKEN = 1000
PROPERTIES = 384
CAMPAIGNS = 768
WAVES = 96


def imagined_seed(request: SeedRequest, rng: Generator) -> Ints:
    """Two thirds by imagined hypervolume, which favours the rim of the space; the rest are medoids
    of the gaps, without which a peak in the middle is found late."""
    alloys, central = request.candidates, request.size // 3
    bold = _best_imagined(replace(request, size=request.size - central), rng)
    if not central:
        return bold
    rest = np.setdiff1d(np.arange(len(alloys)), bold)
    chance = None if request.probability is None else request.probability[rest]
    taken = request.taken.join(alloys.take(bold))
    gaps = replace(
        request, candidates=alloys.take(rest), taken=taken, size=central, probability=chance
    )
    return np.append(bold, rest[composition_seed(gaps, rng)])


def _best_imagined(request: SeedRequest, rng: Generator) -> Ints:
    count = len(request.candidates)
    chance = np.ones(count) if request.probability is None else request.probability
    rows = np.sort(np.argsort(rng.exponential(size=count) / chance)[:MAX_CONSIDERED])
    alloys = request.candidates.take(rows).join(request.taken.sample(MAX_TAKEN, rng))
    worth = _worth(_imagined_properties(alloys, rng), rng)
    # An alloy that comes out wrong is worth nothing in that campaign.
    if request.probability is not None:
        worth[:, : len(rows)] *= rng.random((CAMPAIGNS, 1)) < chance[rows] / chance.max()
    best = worth[:, len(rows) :].max(axis=1, initial=0, keepdims=True)
    worth, picks = worth[:, : len(rows)], np.zeros(request.size, dtype=int)
    totals = np.maximum(worth, best).sum(axis=0, dtype=float)
    for position in range(request.size):
        pick = picks[position] = totals.argmax()
        raised = np.flatnonzero(worth[:, pick] > best[:, 0])
        before, best[raised, 0] = best[raised], worth[raised, pick]
        part = worth[raised]
        totals += (np.maximum(part, best[raised]) - np.maximum(part, before)).sum(axis=0)
        totals[pick] = -np.inf
    return rows[picks]


def _imagined_properties(alloys: Candidates, rng: Generator) -> Floats:
    """(properties, alloys), each scaled to [0, 1]."""
    treatments = alloys.treatment_inputs()
    plain, roots = (np.hstack([x, treatments]) for x in (alloys.fractions, alloys.fractions**0.5))
    plain, roots, described = (Scaler.of(x)(x) for x in (plain, roots, alloys.descriptors))
    frequencies = rng.normal(0, 1.5 / np.sqrt(roots.shape[1]), (roots.shape[1], WAVES))
    hills = np.sqrt(2) * np.cos(roots @ frequencies + rng.uniform(0, 2 * np.pi, WAVES))
    shares = np.sqrt(rng.dirichlet([0.5, 0.5, 0.5], PROPERTIES))
    families = [plain, described, hills]
    weights = [
        rng.normal(size=(PROPERTIES, x.shape[1])) * share[:, None] / np.sqrt(x.shape[1])
        for x, share in zip(families, shares.T, strict=True)
    ]
    values = np.hstack(weights, dtype=np.float32) @ np.hstack(families, dtype=np.float32).T
    values -= values.min(axis=1, keepdims=True)
    return values / np.maximum(values.max(axis=1, keepdims=True), 1e-9)


def _worth(properties: Floats, rng: Generator) -> Floats:
    """(campaigns, alloys): the hypervolume along each campaign's ray, as a share of the best."""
    parts = []
    for objectives in (1, 2, 2, 3):
        shape = (CAMPAIGNS // 4, objectives)
        rays = np.abs(rng.normal(size=shape)).astype(np.float32) + 1e-3
        chosen = properties[rng.integers(PROPERTIES, size=shape)]
        reach = (chosen / rays[..., None]).min(axis=1)
        reach /= np.maximum(reach.max(axis=1, keepdims=True), 1e-9)
        parts.append(reach**objectives)
    return np.vstack(parts)
