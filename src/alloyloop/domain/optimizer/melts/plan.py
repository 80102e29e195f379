"""A batch under [melts]: first the melts, and then the coupons to cut from them."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from alloyloop.domain.models.fitted import FittedModels
from alloyloop.domain.optimizer.choice import BatchChoice
from alloyloop.domain.optimizer.kriging_believer import kriging_believer
from alloyloop.domain.optimizer.melts.new_melts import best_melts
from alloyloop.domain.optimizer.melts.spread import policy_melts, seed_melts, spread_coupons
from alloyloop.domain.optimizer.melts.supply import MeltSupply
from alloyloop.domain.optimizer.places import OpenPlaces, untried_candidates
from alloyloop.domain.optimizer.policies import POLICIES
from alloyloop.domain.space.candidates import Candidates

# These bound the work, and were chosen by judgement.
_SEARCHED = 4000
"""About how many coupons are offered to a policy."""
_SPREAD = 40_000
"""About how many coupons are offered to a seed, which keeps those of a few furnace runs."""


def planned_coupons(
    models: FittedModels, supply: MeltSupply, size: int, seeding: bool, rng: Generator
) -> tuple[OpenPlaces, BatchChoice, MeltSupply]:
    """The plan of a batch under [melts]: its `OpenPlaces`, its picked coupons, and their melts.

    There are fewer picks than `size` if the melts that the batch may use have no more.
    """
    spec = models.spec
    places = OpenPlaces.of(models, untried_candidates(models, size, rng), size, supply.slots)
    named, size = places.named, size - len(places.named)
    with_named = supply.with_new(named)
    if not size:
        return places, BatchChoice(named.take([])), with_named
    if not seeding:
        models.fit()
    searches = not seeding and POLICIES[spec.optimizer.policy] is kriging_believer
    beside, supply = models.beside(named, with_named.melts_of(named)), with_named.after(named)
    if searches:
        supply = best_melts(beside, places.candidates, supply, size, rng)
    elif seeding:
        supply = seed_melts(models, places, supply, size, rng)
    else:
        supply = policy_melts(beside, places, supply, size, rng)
    offered = _offered(beside, places, supply, _SPREAD if seeding else _SEARCHED, rng)
    supply = _with_repeats(supply, offered, size)
    if searches and len(offered):
        even = (size + supply.booked.sum()) / max(supply.cast.sum(), 1)
        owing = replace(supply, least=max(int(models.settings.least_share * even), 1))
        choice = kriging_believer(beside, offered, size, rng, supply=owing)
    else:
        choice = spread_coupons(beside, offered, supply, size, seeding, rng)
    places = replace(places, candidates=offered, size=size)
    return places, choice, _without_bookings(supply)


def _offered(
    models: FittedModels, places: OpenPlaces, supply: MeltSupply, most: int, rng: Generator
) -> Candidates:
    """The untried coupons that the supply's melts can give, if they reach `min_probability`.

    About `most` are drawn, and up to as many are taken from `places.candidates`.
    """
    # Under tight constraints, a sample of treatments may miss those for which a melt was chosen.
    known = places.candidates.take(supply.share_left(places.candidates, places.named.take([])) > 0)
    offered = supply.coupons(models, most, rng).join(known.sample(most, rng)).distinct()
    rules = models.spec.feasibility
    if not (rules and rules.min_probability and models.classifier and len(offered)):
        return offered
    # Where too few candidates reach it, the likeliest of the rest have already been let in.
    least = rules.min_probability
    if places.warning and len(places.candidates):
        least = min(least, models.probability(places.candidates).min())
    return offered.take(models.probability(supply.as_made(offered)) >= least)


def _with_repeats(supply: MeltSupply, offered: Candidates, size: int) -> MeltSupply:
    """The supply with repeat melts of its recipes added, until `size` coupons can be cut.

    It stops earlier if the batch may cast no more, or if all of `offered` can be cut. A fixed alloy
    has no other recipe, so it must be cast again.
    """
    counts = supply.counts(offered)
    while supply.slots and np.minimum(supply.left, counts).sum() < size:
        if not len(short := np.flatnonzero(counts > supply.left)):
            break
        supply = supply.with_new(supply.recipes.take([short[supply.left[short].argmin()]]))
    return supply


def _without_bookings(supply: MeltSupply) -> MeltSupply:
    """The supply with the coupons that were reserved on melts not yet cast made available again.

    They were reserved for the incumbent and the alloys of `[seeding] include`.
    """
    restored = (
        melt if melt.id else replace(melt, left=melt.left + melt.booked, booked=0)
        for melt in supply.melts
    )
    return replace(supply, melts=tuple(restored))
