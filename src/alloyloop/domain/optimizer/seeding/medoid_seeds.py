"""The seeds of Hastings et al. (2025): medoids of composition, with or without extra features."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from alloyloop.domain.alloys.descriptors import entropy
from alloyloop.domain.arrays import Floats, Ints
from alloyloop.domain.numerics.kmedoids import kmedoids
from alloyloop.domain.optimizer.seeding.request import SeedRequest
from alloyloop.domain.space.candidates import Candidates

# These were chosen by judgement.
MAX_CLUSTERED = 5000
"""The most candidates that are clustered. Of more, a random sample is taken."""
_LIKELY = 0.7
"""A seed alloy needs this share of the highest phase probability on offer."""
_MIN_KEPT_PER_PICK = 2
"""Thinning by phase probability leaves at least this many candidates for each pick."""


def random_seed(request: SeedRequest, rng: Generator) -> Ints:
    """The indices in `request.candidates` of a first batch that is drawn uniformly at random.

    Hastings et al. call it RAND.
    """
    return rng.choice(len(request.candidates), request.size, replace=False)


def composition_seed(request: SeedRequest, rng: Generator) -> Ints:
    """The indices in `request.candidates` of a first batch: the k-medoids of composition.

    Hastings et al. call it COMP.
    """
    return _medoids(request, rng, lambda alloys: np.empty((len(alloys), 0)))


def subsystem_seed(request: SeedRequest, rng: Generator) -> Ints:
    """The indices in `request.candidates` of a first batch that is spread over sets of elements.

    They are the k-medoids of composition and `subsystem_ranks` (COMP+X in Hastings et al.). The
    rank is not scaled, because it has to dominate the distance to stratify the seed.
    """
    return _medoids(request, rng, lambda alloys: subsystem_ranks(alloys.fractions))


def entropy_seed(request: SeedRequest, rng: Generator) -> Ints:
    """The indices in `request.candidates` of a first batch: k-medoids of composition and entropy.

    The configurational entropy counts as 1 from `entropy_threshold` on, and as 0 below it.
    """
    threshold = request.settings.entropy_threshold - 1e-9
    return _medoids(request, rng, lambda alloys: 1.0 * (entropy(alloys.fractions) >= threshold))


def feature_seed(request: SeedRequest, rng: Generator) -> Ints:
    """The indices in `request.candidates` of a first batch: k-medoids of composition and features.

    Each feature in `request.settings.features` is scaled to run from 0 to its weight.
    """

    def scaled(name: str, alloys: Candidates) -> Floats:
        values = request.feature(name, alloys)
        if np.isnan(values).all():
            return np.zeros(len(alloys))
        values = np.nan_to_num(values, nan=float(np.nanmedian(values)))
        spread = np.ptp(values)
        constant = spread <= 1e-12 * np.abs(values).max()
        return (values - values.min()) * (0 if constant else weights[name] / spread)

    weights = request.settings.features
    return _medoids(request, rng, lambda alloys: np.array([scaled(n, alloys) for n in weights]).T)


def subsystem_ranks(fractions: Floats) -> Floats:
    """The rank of each alloy's set of elements, where 1 is the set with most alloys: (alloys,)."""
    packed = np.packbits(fractions > 0, axis=1)
    names = np.ascontiguousarray(packed).view(f"V{packed.shape[1]}").ravel()
    _, members, sizes = np.unique(names, return_inverse=True, return_counts=True)
    return 1.0 + np.argsort(np.argsort(-sizes, kind="stable"))[members]


def _medoids(request: SeedRequest, rng: Generator, extra: Callable[[Candidates], Floats]) -> Ints:
    """The indices in `request.candidates` of the k-medoids of composition and `extra` coordinates.

    The alloys in `request.taken` count as fixed medoids, so the new ones fill the gaps between
    them.
    """
    alloys, count = request.candidates.join(request.taken), len(request.candidates)
    points = np.column_stack([request.space.paper_coordinates(alloys), extra(alloys)])
    rows = likely_rows(request, MAX_CLUSTERED, rng)
    return rows[kmedoids(points[rows], request.size, rng, fixed=points[count:])]


def likely_rows(request: SeedRequest, most: int, rng: Generator) -> Ints:
    """Up to `most` indices of the `request.candidates` that are likely to have the wanted phase.

    Those have at least `_LIKELY` times the highest probability. The threshold is lowered if it
    would leave too few to choose from. Of more than `most`, a random sample is taken.
    """
    rows = np.arange(len(request.candidates))
    if (chances := request.probability) is not None:
        enough = np.sort(chances)[::-1][: _MIN_KEPT_PER_PICK * request.size][-1]
        rows = np.flatnonzero(chances >= min(_LIKELY * chances.max(), enough))
    return np.sort(rng.choice(rows, most, replace=False)) if len(rows) > most else rows
