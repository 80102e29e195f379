"""Melts and coupons for a seed, or for a policy that knows nothing of melts.

The strategy or policy is asked once for the new melts, and then once for the coupons of each.
"""

from collections.abc import Callable
from dataclasses import replace
from math import ceil, sqrt

import numpy as np
from numpy.random import Generator

from alloyloop.domain.arrays import Ints
from alloyloop.domain.models.fitted import FittedModels
from alloyloop.domain.optimizer.choice import BatchChoice
from alloyloop.domain.optimizer.melts.supply import MeltSupply
from alloyloop.domain.optimizer.places import OpenPlaces
from alloyloop.domain.optimizer.policies import POLICIES
from alloyloop.domain.optimizer.seeding import STRATEGIES
from alloyloop.domain.space.candidates import Candidates

_MAX_SPREAD = 2000
"""A melt's coupons are chosen among at most this many."""
_CHOICE = 2
"""The shared levels of a seed must leave this many times as many coupons as it needs."""


def seed_melts(
    models: FittedModels, places: OpenPlaces, supply: MeltSupply, size: int, rng: Generator
) -> MeltSupply:
    """The supply with new melts added for a first batch, as the seeding strategy chooses them."""
    alloys = supply.worth_casting(places.candidates, 1)
    if not (count := min(supply.slots, size)) or not len(alloys):
        return supply
    inputs = alloys.treatment_inputs()
    alloys = alloys.take(
        np.argsort(np.abs(inputs - inputs.mean(axis=0)).sum(axis=1), kind="stable")
    )
    _, firsts, offered = np.unique(alloys.as_melts().keys, return_index=True, return_counts=True)
    # A pool may list a recipe under too few treatments for a melt of it to fill its share.
    share = min(ceil(size / count), supply.per_melt)
    enough = min(share, np.median(offered), np.sort(offered)[-count:][0])
    typical = alloys.take(np.sort(firsts[offered >= enough] if models.spec.space.pool else firsts))
    # Under one treatment, candidates differ only as melts do.
    of_melt = np.array([variable.of_melt for variable in alloys.variables], dtype=bool)

    def alike(recipes: Candidates) -> Candidates:
        return replace(recipes, settings=np.where(of_melt, recipes.settings, alloys.settings[0]))

    places = replace(places, candidates=typical, size=min(count, len(typical)))
    request = places.seed_request(models)
    request = replace(request, candidates=alike(typical), taken=alike(request.taken).distinct())
    if models.spec.space.pool:
        listed = _looked_up(typical)
        request = replace(
            request,
            prior_rankings=lambda recipes: models.prior_rankings(listed(recipes)),
            feature=lambda name, recipes: models.problem.feature(name, listed(recipes)),
        )
    return supply.with_new(typical.take(STRATEGIES[models.spec.seeding.strategy](request, rng)))


def policy_melts(
    models: FittedModels, places: OpenPlaces, supply: MeltSupply, size: int, rng: Generator
) -> MeltSupply:
    """The supply with new melts added, one for each distinct recipe that the spec's policy picks.

    At most `size` are added, and at most as many as the batch may cast.
    """
    policy = POLICIES[models.spec.optimizer.policy]
    alloys = supply.worth_casting(places.candidates, 1)
    wanted = min(supply.slots, size)
    while wanted and len(alloys):
        recipes = policy(models, alloys, min(wanted, len(alloys)), rng).picks.as_melts().distinct()
        supply, wanted = supply.with_new(recipes), wanted - len(recipes)
        alloys = alloys.take(supply.rows_of(alloys) < 0)
    return supply


def spread_coupons(
    models: FittedModels,
    offered: Candidates,
    supply: MeltSupply,
    size: int,
    seeding: bool,
    rng: Generator,
) -> BatchChoice:
    """Up to `size` coupons, shared evenly among the melts of this batch and then earlier ones."""
    shares = _shares(supply, supply.counts(offered), size)
    if seeding:
        offered = _in_few_runs(offered, supply, shares)
    rows, tried, picks = supply.rows_of(offered), models.data.tried, offered.take([])
    for row in np.flatnonzero(shares):
        count = int(shares[row])
        of_recipe = offered.take(rows == row).sample(max(_MAX_SPREAD, count), rng)
        if seeding:
            request = OpenPlaces(of_recipe.take([]), of_recipe, count, None).seed_request(models)
            request = replace(request, taken=tried.take(supply.rows_of(tried) == row))
            chosen = STRATEGIES[models.spec.seeding.strategy](request, rng)
        else:
            made = supply.as_made(of_recipe)
            wanted = POLICIES[models.spec.optimizer.policy](models, made, count, rng).picks
            chosen = np.flatnonzero(np.isin(made.keys, wanted.keys))
        picks = picks.join(of_recipe.take(chosen))
    return BatchChoice(picks)


def _looked_up(rows: Candidates) -> Callable[[Candidates], Candidates]:
    """A function that copies to each alloy the treatment of the candidate in `rows` of its recipe.

    A recipe is a composition with its `of_melt` settings. An alloy without a match is unchanged.
    """
    row_of_recipe = {key: row for row, key in enumerate(rows.as_melts().keys.tolist())}

    def listed(alloys: Candidates) -> Candidates:
        matches = np.array(
            [row_of_recipe.get(key, -1) for key in alloys.as_melts().keys.tolist()], int
        )
        settings = np.where(matches[:, None] < 0, alloys.settings, rows.settings[matches])
        return replace(alloys, settings=settings)

    return listed


def _shares(supply: MeltSupply, offered: Ints, size: int) -> Ints:
    """How many of a batch's `size` coupons to cut from each recipe: (recipes,).

    `offered` is the number of candidates of each recipe. The melts of this batch share evenly. Any
    rest comes from earlier melts, the latest first.
    """
    room, shares = np.minimum(supply.left, offered), np.zeros(len(offered), dtype=int)
    for _ in range(min(size, int(room.sum()))):
        per_melt = (supply.booked + shares) / np.maximum(supply.cast, 1)
        order = np.where(supply.cast > 0, per_melt, -np.arange(len(room)))
        shares[np.lexsort([order, supply.cast == 0, shares >= room])[0]] += 1
    return shares


def _in_few_runs(offered: Candidates, supply: MeltSupply, shares: Ints) -> Candidates:
    """The `offered` coupons, restricted to a few values of each numeric setting, to share furnaces.

    Times and `of_melt` settings are not restricted. Enough values are kept for each recipe's number
    in `shares`. A melt of eight coupons then gets series of times at three temperatures, as in an
    ageing study.
    """
    offered = offered.take(shares[supply.rows_of(offered)] > 0)
    levels = {
        variable.name: np.unique(settings[np.isfinite(settings)])
        for variable, settings in zip(offered.variables, offered.settings.T, strict=True)
        if variable.numeric and variable.dimension != "time" and not variable.of_melt
    }
    has_a_time = any(variable.dimension == "time" for variable in offered.variables)
    needed = np.minimum(_CHOICE * shares if has_a_time else shares, supply.counts(offered))
    most = int(shares.max(initial=0))
    for count in range(max(ceil(sqrt(most)), 2), _CHOICE * most + 1):
        # Each level stands in the middle of its part of the range.
        positions = (np.arange(count) + 0.5) / count
        runs = {
            name: values[(positions * len(values)).astype(int)].tolist()
            for name, values in levels.items()
            if len(values) > count
        }
        if (supply.counts(few := offered.take(offered.within(runs))) >= needed).all():
            return few
    return offered
