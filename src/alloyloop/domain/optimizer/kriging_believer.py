"""The default policy: the kriging believer (Ginsbourger, Le Riche and Carraro, 2010) on EHVI.

Each pick maximises EHVI × P(wanted phase) × P(within limits). It is then treated as if it had been
measured at its prediction: the front takes the predicted point, and the posterior variance of
similar alloys shrinks. Pending samples count as earlier picks.
"""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from alloyloop.domain.arrays import Floats, Ints
from alloyloop.domain.models.fitted import FittedModels
from alloyloop.domain.optimizer.caution import cautious_forecasts
from alloyloop.domain.optimizer.choice import BatchChoice
from alloyloop.domain.optimizer.conditional_variance import ConditionalVariance
from alloyloop.domain.optimizer.crowding import Crowding
from alloyloop.domain.optimizer.front import AlloyForecasts, Front, against_leaders
from alloyloop.domain.optimizer.melts.coupon_terms import CouponTerms
from alloyloop.domain.optimizer.melts.supply import MeltSupply
from alloyloop.domain.space.candidates import Candidates

# These were chosen by judgement. No benchmark isolates any of them.
SHORTLIST = 400
"""The joint posterior is formed over about this many candidates."""
_SHORTLIST_PER_PICK = 3
"""Each floor's shortlist has at least this many candidates for each pick."""
_RANK_EXPONENT = 1.5
"""A candidate's chance of being shortlisted falls as its rank to this power."""
_LARGE_SPACE = 10 * SHORTLIST
"""A space with more untried candidates than this gets a new shortlist in each of `ROUNDS`."""
ROUNDS = 4
"""In a large space the shortlist is drawn up this many times a batch."""
_CLIMBS = 2
"""The steps of local search in each round, in a space where not every candidate is scored."""
_CLIMB_CANDIDATES, _CLIMB_SAMPLES = 30, 10
"""A step of local search starts from this many good candidates and samples on the front."""
_MAX_PENDING = 500
"""The most pending samples that the search allows for. The latest are taken."""
_MIN_SCORED = 6000
"""At least this many candidates are scored, however many samples there are."""
_GRID_WORK, _POOL_WORK = 2e7, 1e8
"""The most kernel entries for scoring the candidates of a grid, and of a pool.

Beyond that, a random sample is scored, and a grid is searched around the best.
"""
_CHUNK = 2048
_BELIEF_FAILS = np.log(1e-6)
"""The log weight of the gain that an alloy would have if no earlier pick were feasible.

It ranks the alloys that add nothing to the front with the predicted points.
"""


def kriging_believer(
    models: FittedModels,
    untried: Candidates,
    size: int,
    rng: Generator,
    climbs: bool = True,
    supply: MeltSupply | None = None,
) -> BatchChoice:
    """The default policy's batch, with each pick's expected gain as a share of the hypervolume.

    It has fewer than `size` picks if all other candidates are certain to lose. `climbs` allows a
    local search beyond `untried`. With a `supply`, the candidates are coupons of its melts.
    """
    unaided = _unaided_count(models, size)
    search = BelieverSearch(models, untried, rng, climbs, supply=supply)
    search.pick(size - unaided)
    picks, gains = search.picks, np.exp(search.log_acquisitions) / (search.volume or 1)
    if unaided:
        # An estimate may miss the best alloys, which it would then never have sampled.
        others = models.without_estimates().beside(
            picks, supply.melts_of(picks) if supply else None
        )
        supply = supply.after(picks) if supply else None
        rest = BelieverSearch(
            others, untried.without(picks), rng, climbs, after=search, supply=supply
        )
        rest.pick(unaided)
        picks = picks.join(rest.picks)
        gains = np.append(gains, np.exp(rest.log_acquisitions) / (rest.volume or 1))
    gain = 0.0 if search.is_at_ceiling else float(gains.sum())
    return BatchChoice(picks, gains, gain if search.volume else None)


def _unaided_count(models: FittedModels, size: int) -> int:
    """How many of this batch's `size` picks are to be chosen without the prior estimates."""
    estimates = [
        estimate
        for name in models.objective_and_limit_models
        for estimate in models.estimates[name]
    ]
    if not estimates or len(models.data.tried) > models.settings.unaided_until:
        return 0
    first = 0 if any(estimate.chosen for estimate in estimates) else models.settings.unaided_from
    share, due = models.settings.unaided_share, len(models.data.tried) - first
    return int(share * max(due + size, 0)) - int(share * max(due, 0))


class BelieverSearch:
    """The state of one batch's search: the scored candidates, the front, and the picks so far."""

    def __init__(
        self,
        models: FittedModels,
        untried: Candidates,
        rng: Generator,
        climbs: bool,
        after: "BelieverSearch | None" = None,
        supply: MeltSupply | None = None,
    ) -> None:
        """Predicts the candidates, and builds the front with the pending samples on it.

        A search `after` another, for the same batch, takes over its candidates and their phase
        probabilities, which are the most expensive part to compute.
        """
        self._models, self._rng, self._supply = models, rng, supply
        data = models.data
        work = _POOL_WORK if models.spec.space.pool else _GRID_WORK
        work_per_alloy = after._models.size if after else models.size
        affordable = max(_MIN_SCORED, int(work / max(work_per_alloy, 1)))
        self._climbs = (
            climbs and not supply and (not models.space.listable or len(untried) > affordable)
        )
        self._rounds = ROUNDS if len(untried) > _LARGE_SPACE or self._climbs else 1
        self._alloys: Candidates
        self._predicted: AlloyForecasts
        if after:
            free = ~np.isin(after._alloys.keys, after.picks.keys)
            self._alloys = after._alloys.take(free)
            forecasts = cautious_forecasts(models, self.as_made(self._alloys))
            self._predicted = AlloyForecasts(forecasts, after._predicted.log_probability[free])
        else:
            self._alloys = untried.sample(affordable, rng)
            self._predicted = self.predict(self._alloys)
        feasible = [record.is_feasible(models.spec) for record in data.ranking.records]
        # Untested samples count by their predictions, to avoid proposing near-duplicates of them.
        untested = np.array(feasible, dtype=bool) if models.spec.tests else None
        self.front = Front(models, self._predicted.forecasts, untested)
        self._first_scores = np.zeros(0)
        self.volume, self.is_at_ceiling = self.front.volume, self.front.is_at_ceiling
        self.picks: Candidates = untried.take([])
        self.log_acquisitions: list[float] = []
        self.pending = data.pending.take(slice(-_MAX_PENDING, None))
        if len(allowed := self.pending.take(models.problem.allowed(self.pending))):
            allowed = self.as_made(allowed)
            self.front.believe(
                AlloyForecasts(models.forecasts(allowed), np.log(models.probability(allowed)))
            )

    def pick(self, count: int) -> None:
        """Adds up to `count` candidates to `picks`, one at a time."""
        if not count:
            return
        for share in np.array_split(np.arange(count), min(count, self._rounds)):
            self._pick_from_a_shortlist(len(share))

    def as_made(self, alloys: Candidates) -> Candidates:
        """The alloys, with each coupon at the measured composition of its melt."""
        return self._supply.as_made(alloys) if self._supply else alloys

    def log_feasibility(self, predicted: AlloyForecasts) -> Floats:
        """Each alloy's log chance of the wanted phase and all limits, with numeric limits softened.

        The result is (alloys,). The chance of a numeric limit is raised to a power below 1. A
        pick's value must reach a floor, which `Settings.floors` sets relative to the highest value.
        """
        models = self._models
        # A failed test of levels, like a wrong phase, is a lost sample, so it counts in full.
        settings = models.settings
        power = settings.limit_power_of_heats if models.has_scatter else settings.limit_power
        powers = [1 if models.spec.described(name).levels else power for name in models.windows]
        return np.array([1, *powers]) @ self.front.log_terms(predicted)

    def shortlist_by_melt(self, per_recipe: int) -> tuple[Candidates, Floats]:
        """Up to `per_recipe` high-scoring coupons of each melt recipe, and their log acquisitions.

        A recipe is a composition with its `of_melt` settings.
        """
        scores = self._scores_from(0)
        rows = self._shortlist_of_each_recipe(scores, per_recipe)
        return self._alloys.take(rows), scores[rows]

    def _shortlist_of_each_recipe(self, scores: Floats, per_recipe: int) -> Ints:
        """The indices of up to `per_recipe` candidates of each melt recipe, by `_shortlist`."""
        recipes = self._alloys.as_melts().keys
        groups = (np.flatnonzero(recipes == key) for key in np.unique(recipes))
        return np.concatenate([rows[self._shortlist(scores[rows], per_recipe)] for rows in groups])

    def predict(self, alloys: Candidates) -> AlloyForecasts:
        """The alloys' `cautious_forecasts` and log phase probabilities, as the search uses them.

        A coupon is predicted at the measured composition of its melt.
        """
        alloys = self.as_made(alloys)
        return AlloyForecasts(
            cautious_forecasts(self._models, alloys), np.log(self._models.probability(alloys))
        )

    def _pick_from_a_shortlist(self, count: int) -> None:
        """Scores all candidates, shortlists some, and adds up to `count` of those to `picks`."""
        models, data = self._models, self._models.data
        scores = self._scores_from(0)
        for _ in range(_CLIMBS if self._climbs else 0):
            scores = np.concatenate([scores, self._climb(scores)])
        if not (scores > -np.inf).any():
            return
        feasibility = self.log_feasibility(self._predicted)
        floors = np.log(models.settings.floors) + feasibility[scores > -np.inf].max()
        rows = self._shortlist_above(feasibility, floors, scores, count)
        if self._supply:
            # The best melts may run out, and a new melt is owed some coupons whatever they score.
            rows = np.union1d(
                rows, self._shortlist_of_each_recipe(scores, _SHORTLIST_PER_PICK * count)
            )
        feasibility, fallback = feasibility[rows], self._first_scores[rows] + _BELIEF_FAILS
        alloys, predicted = self._alloys.take(rows), self._predicted.take(rows)
        forecasts, free = predicted.forecasts, np.ones(len(rows), dtype=bool)
        variances = {
            name: self._variance(name, alloys) for name in models.objective_and_limit_models
        }
        terms = CouponTerms(models, self._supply, alloys) if self._supply else None
        crowding = Crowding(models, alloys)
        crowding.add(self.pending.join(self.picks))
        for _ in range(min(count, len(rows))):
            for name, variance in variances.items():
                forecasts[name] = replace(forecasts[name], deviation=variance.deviation)
            for name, derived in models.derived(alloys, forecasts).items():
                forecasts[name] = replace(forecasts[name], deviation=derived.deviation)
            scores = np.where(free, np.logaddexp(self.front.log_gain(predicted), fallback), -np.inf)
            turn = len(data.tried) + len(self.picks)
            log_discount = crowding.log_discount
            if terms:
                if not (free := terms.available(free, self.picks)).any():
                    return
                log_discount = log_discount + terms.log_discount(self.picks)
            # Near-duplicates are taken only if nothing else is left.
            eligible = free if crowding.unresolved[free].all() else free & ~crowding.unresolved
            if terms:
                eligible = terms.first_served(eligible, self.picks)
            floor = min(floors[turn % len(floors)], feasibility[eligible].max())
            eligible = eligible & (feasibility >= floor)
            best = int(np.where(eligible, scores + log_discount, -np.inf).argmax())
            crowding.add(alloys.take([best]))
            free[best] = False
            self.picks = self.picks.join(alloys.take([best]))
            self.log_acquisitions.append(float(scores[best]))
            self.front.believe(predicted.take([best]))
            for variance in variances.values():
                variance.observe(best)

    def _variance(self, name: str, alloys: Candidates) -> ConditionalVariance:
        """The variance of `name` at these alloys, as if all pending work had been measured.

        That is the pending samples, the picks so far, and the tests under way.
        """
        model, data = self._models.objective_and_limit_models[name], self._models.data
        tested = data.under_test[name]
        involved = self.as_made(alloys.join(self.pending, self.picks)).join(data.made.take(tested))
        if not self._supply:
            return ConditionalVariance(model.joint(involved), model.noise, len(alloys))
        melts = [
            self._supply.melts_of(alloys),
            data.pending_melts[-_MAX_PENDING:],
            self._supply.melts_of(self.picks),
            data.melts[tested],
        ]
        joint = model.joint(involved, np.concatenate(melts))
        return ConditionalVariance(joint, model.noise - model.melt_noise, len(alloys))

    def _shortlist_above(
        self, feasibility: Floats, floors: Floats, scores: Floats, count: int
    ) -> Ints:
        """The indices of shortlisted candidates, with enough that reach each floor of feasibility.

        It is the union of one shortlist among all candidates, and one among those whose
        `feasibility` reaches each of `floors`. `count` is the number of picks to be made from it.
        """
        tiers = [*np.unique(floors[floors > feasibility.min()]), -np.inf]
        length = max(SHORTLIST // len(tiers), _SHORTLIST_PER_PICK * count)
        tiered = (np.where(feasibility >= floor, scores, -np.inf) for floor in tiers)
        return np.unique(
            np.concatenate([self._shortlist(tier_scores, length) for tier_scores in tiered])
        )

    def _scores_from(self, first: int) -> Floats:
        """The log acquisition of each candidate from the index `first` on.

        It is -∞ for one that is already picked, or that is certain to lose to a confirmed sample.
        """
        chunks = [slice(n, n + _CHUNK) for n in range(first, len(self._alloys), _CHUNK)]
        gains = [self.front.log_gain(self._predicted.take(rows)) for rows in chunks]
        scores = np.concatenate([np.zeros(0), *gains])
        self._first_scores = np.append(
            self._first_scores, scores[len(self._first_scores) - first :]
        )
        scores = np.logaddexp(scores, self._first_scores[first:] + _BELIEF_FAILS)
        picked = np.isin(self._alloys.keys[first:], self.picks.keys)
        forecasts = self._predicted.take(slice(first, None)).forecasts
        _, losers = against_leaders(self._models, forecasts, len(scores))
        return np.where(picked | losers, -np.inf, scores)

    def _climb(self, scores: Floats) -> Floats:
        """Adds untried neighbours of good candidates and of the front, and returns their scores.

        This is one step of local search. The result has only the log acquisitions of the new
        candidates.
        """
        models, first = self._models, len(self._alloys)
        leaders = models.data.made.take(models.data.ranking.whole_front[:_CLIMB_SAMPLES])
        centres = self._alloys.take(self._shortlist(scores, _CLIMB_CANDIDATES)).join(leaders)
        near = models.space.neighbours(centres, self._rng)
        near = models.untried(models.space.in_stock(near).without(self._alloys))
        predicted = self.predict(near)
        least = models.spec.feasibility.min_probability if models.spec.feasibility else 0
        likely = np.flatnonzero(np.exp(predicted.log_probability) >= least)
        self._alloys = self._alloys.join(near.take(likely))
        self._predicted = self._predicted.join(predicted.take(likely))
        return self._scores_from(first)

    def _shortlist(self, scores: Floats, count: int) -> Ints:
        """The sorted indices of up to `count` of `scores`, drawn at random, favouring high ones.

        A score of -∞ is never drawn. The best alone would not do, because in a dense space they are
        all alike.
        """
        order = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores > -np.inf)]
        priority = self._rng.random(len(order)) * np.arange(len(order)) ** _RANK_EXPONENT
        return np.sort(order[np.argsort(priority, kind="stable")[:count]])
