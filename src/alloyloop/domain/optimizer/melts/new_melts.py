"""The melts of the default policy, each chosen for what all of its coupons may show.

The results of a shortlist of coupons are drawn jointly, many times. A melt is worth the mean, over
the draws, of what the best of its coupons adds to the front, beyond what the pending samples, the
earlier melts and the melts already chosen add. This is q-EHVI (Daulton, Balandat and Bakshy, 2020),
maximised greedily, one melt at a time.
"""

from math import ceil

import numpy as np
from numpy.random import Generator

from alloyloop.domain.arrays import Bools, Floats, Ints
from alloyloop.domain.models.fitted import FittedModels
from alloyloop.domain.optimizer.ehvi import RAYS
from alloyloop.domain.optimizer.kriging_believer import BelieverSearch
from alloyloop.domain.optimizer.melts.supply import MeltSupply
from alloyloop.domain.optimizer.prospect import correlated_normals, drawn_merits
from alloyloop.domain.space.candidates import Candidates

# These bound the work, and were chosen by judgement.
_SEARCHED_RECIPES = 16
"""How many picks of an ordinary search suggest recipes for new melts."""
_COMPARED_RECIPES = 32
"""How many recipes are compared. Random ones fill the places that the search leaves."""
_EARLIER_SCORED = 100
"""How many of the latest earlier recipes are scored."""
_EARLIER_KEPT = 8
"""How many of the best earlier recipes go on to the draws and the search."""
_SCORED = 3000
"""How many coupons are scored under random treatments, and as many under promising ones."""
_DRAWN_PER_MELT = 16
"""How many good coupons of each recipe have their results drawn."""
_MAX_PENDING = 200


def best_melts(
    models: FittedModels, untried: Candidates, supply: MeltSupply, size: int, rng: Generator
) -> MeltSupply:
    """The supply with the new melts to cast added, and with only its most promising earlier melts.

    New melts are chosen one at a time, by the hypervolume that their coupons are expected to add.
    """
    supply = _recent_and_leading(models, supply)
    coupons_each = min(ceil(size / max(supply.slots, 1)), supply.per_melt)
    contenders = _contenders(models, supply.worth_casting(untried, coupons_each), supply.slots, rng)
    trial = supply.with_new(contenders)
    leaders = models.data.targets.take(models.data.ranking.whole_front[:_SEARCHED_RECIPES])
    promising = trial.coupons(
        models, _SCORED, rng, near=contenders.take(slice(_SEARCHED_RECIPES)).join(leaders)
    )
    offered = contenders.join(promising, trial.coupons(models, _SCORED, rng)).distinct()
    if not len(offered):
        return supply
    search = BelieverSearch(models, offered, rng, climbs=False, supply=trial)
    coupons, scores = search.shortlist_by_melt(max(_DRAWN_PER_MELT, coupons_each))
    # The trial lists the recipes of the supply first, so their rows are the same in both.
    rows, may_be_cast = trial.rows_of(coupons), trial.counts(contenders) > 0
    left = np.pad(supply.left, (0, len(trial.recipes) - len(supply.recipes)))
    left = np.minimum(left, trial.counts(offered.take(np.isin(trial.rows_of(offered), rows))))
    best_scores = _largest(scores, rows, len(left))
    kept = _best_earlier(best_scores, left, size)
    kept[: len(supply.recipes)] |= supply.cast > 0
    supply, left = supply.only(kept[: len(supply.recipes)]), np.where(kept, left, 0)
    drawn = (kept | may_be_cast)[rows]
    if not (may_be_cast := may_be_cast & (best_scores > -np.inf)).any():
        return supply
    coupons, rows = coupons.take(drawn), rows[drawn]
    gains, baseline = _drawn_gains(models, search, coupons, rng)
    feasibility = _largest(search.log_feasibility(search.predict(coupons)), rows, len(left))
    best_gains = _best_of_a_set(gains, baseline, rows, left, size)
    room, chosen, worths = int(left.sum()), [], []
    of_gain, of_volume = models.settings.worth_a_melt
    floors, turn = np.log(models.settings.floors), len(np.unique(models.data.melts))
    for place in range(min(supply.slots, size, int(may_be_cast.sum()))):
        floor = floors[(turn + place) % len(floors)] + feasibility[may_be_cast].max()
        rivals = np.flatnonzero(may_be_cast & (feasibility >= floor))
        outcomes = np.array(
            [_best_of_a_melt(gains[:, rows == n], best_gains, coupons_each) for n in rivals]
        )
        # Where no draw gains, the acquisition of the best coupon still ranks the melts.
        winner = np.lexsort([best_scores[rivals], outcomes.mean(axis=1)])[-1]
        worth = float(np.mean(outcomes[winner] - best_gains))
        needed = max(of_gain * np.mean(best_gains - baseline), of_volume * search.volume)
        if worth <= needed and room >= size:
            continue
        best_gains, may_be_cast[rivals[winner]] = outcomes[winner], False
        room += min(supply.per_melt, trial.counts(offered)[rivals[winner]])
        chosen.append(int(rivals[winner]))
        worths.append(worth)
    total = float(np.mean(best_gains - baseline))
    shares = [worth / total if total else 0.0 for worth in worths]
    return supply.with_new(trial.recipes.take(chosen), shares)


def _recent_and_leading(models: FittedModels, supply: MeltSupply) -> MeltSupply:
    """The supply with only its last `_EARLIER_SCORED` recipes and those of the Pareto front."""
    leaders = models.data.targets.take(models.data.ranking.whole_front)
    is_recent = np.arange(len(supply.recipes))[::-1] < _EARLIER_SCORED
    return supply.only(is_recent | (supply.counts(leaders) > 0))


def _contenders(
    models: FittedModels, untried: Candidates, slots: int, rng: Generator
) -> Candidates:
    """One untried candidate for each recipe that might be cast, with the most promising first.

    The picks of an ordinary search come first, and random ones follow. `slots` is how many melts
    may be cast.
    """
    if not (slots and len(untried)):
        return untried.take([])
    search = BelieverSearch(models, untried, rng, climbs=True)
    search.pick(max(_SEARCHED_RECIPES, 2 * slots))
    ranked = search.picks.join(untried.take(rng.permutation(len(untried))))
    firsts = np.sort(np.unique(ranked.as_melts().keys, return_index=True)[1])
    return ranked.take(firsts[: max(_COMPARED_RECIPES, 2 * slots)])


def _largest(values: Floats, rows: Ints, count: int) -> Floats:
    """For each of `count` groups, the largest of its `values`, or -∞ if it has none: (count,).

    `rows` has the group of each value, which is the index of its recipe.
    """
    largest = np.full(count, -np.inf)
    np.maximum.at(largest, rows, values)
    return largest


def _best_earlier(scores: Floats, left: Ints, size: int) -> Bools:
    """For each recipe, whether it is among the highest-scoring ones that have coupons `left`.

    Up to `_EARLIER_KEPT` are marked, or more if a batch of `size` coupons needs them.
    """
    order = np.argsort(-np.where(left > 0, scores, -np.inf), kind="stable")
    count = max(_EARLIER_KEPT, int(np.searchsorted(np.cumsum(left[order]), size)) + 1)
    return np.isin(np.arange(len(left)), order[:count]) & (left > 0)


def _drawn_gains(
    models: FittedModels, search: BelieverSearch, coupons: Candidates, rng: Generator
) -> tuple[Floats, Floats]:
    """Random draws of the hypervolume that each coupon adds, and the most a pending sample adds.

    The shapes are (draws, coupons) and (draws,). A draw is what the models would believe of a
    coupon once its melt has been measured. The melt's random effect hides part of the truth,
    however many coupons are cut, and is itself no gain.
    """
    pending = search.pending.take(slice(-_MAX_PENDING, None))
    alloys = coupons.join(pending.take(models.problem.allowed(pending)))
    _, melts = np.unique(alloys.as_melts().keys, return_inverse=True)
    predicted, made = search.predict(alloys), search.as_made(alloys)
    same_melt = melts[:, None] == melts
    values = {}
    for name, normals in correlated_normals(models, RAYS, len(alloys), rng).items():
        model, forecast = models.objective_and_limit_models[name], predicted.forecasts[name]
        truth = model.joint(made).covariance()
        own_noise = model.noise - model.melt_noise + 1e-6 * truth.diagonal().max()
        measured = truth + model.melt_noise * same_melt + own_noise * np.eye(len(alloys))
        weights = np.linalg.solve(measured * same_melt, truth * same_melt)
        shifts = normals @ (np.linalg.cholesky(measured).T @ weights)
        values[name] = forecast.warp.value(forecast.mean + shifts)
    # The coupons of a melt tend to have the wrong phase together.
    has_wanted_phase = rng.random((RAYS, melts.max() + 1))[:, melts] < np.exp(
        predicted.log_probability
    )
    merits, is_feasible = drawn_merits(models, made, values, has_wanted_phase)
    gains = np.where(is_feasible, search.front.drawn_gains(merits), 0)
    return gains[:, : len(coupons)], gains[:, len(coupons) :].max(axis=1, initial=0)


def _best_of_a_set(gains: Floats, best: Floats, rows: Ints, left: Ints, count: int) -> Floats:
    """For each draw, the largest gain in a greedily chosen set of up to `count` coupons: (draws,).

    `gains` is (draws, coupons), and `best` is each draw's largest gain before any is chosen. `rows`
    has the index of each coupon's recipe, and `left` how many coupons each recipe may give.
    """
    left = left.copy()
    for _ in range(count):
        if not len(columns := np.flatnonzero(left[rows] > 0)):
            break
        outcomes = np.maximum(gains[:, columns], best[:, None])
        column = outcomes.sum(axis=0).argmax()
        best = outcomes[:, column]
        left[rows[columns[column]]] -= 1
    return best


def _best_of_a_melt(gains: Floats, best: Floats, count: int) -> Floats:
    """The result of `_best_of_a_set` if all coupons in `gains` are of one melt: (draws,)."""
    return _best_of_a_set(gains, best, np.zeros(gains.shape[1], int), np.array([count]), count)
