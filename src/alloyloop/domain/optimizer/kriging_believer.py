"""The default policy: the kriging believer (Ginsbourger, Le Riche and Carraro, 2010) on EHVI.

Each pick maximises EHVI × P(wanted phase) × P(within limits). It is then treated as if it had been
measured at its prediction: the front takes the predicted point, and the posterior variance of
similar alloys shrinks. Pending samples are treated likewise.
"""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from alloyloop.domain.arrays import Floats, Ints
from alloyloop.domain.models.fitted import FittedModels
from alloyloop.domain.optimizer.caution import cautious_forecasts
from alloyloop.domain.optimizer.choice import Choice
from alloyloop.domain.optimizer.conditional_variance import ConditionalVariance
from alloyloop.domain.optimizer.crowding import Crowding
from alloyloop.domain.optimizer.front import Front, Outlook, against_leaders
from alloyloop.domain.optimizer.melts.coupon_terms import CouponTerms
from alloyloop.domain.optimizer.melts.supply import MeltSupply
from alloyloop.domain.space.candidates import Candidates

# No benchmark isolates any of the rest: they were chosen by judgement.
SHORTLIST = 400
"""The joint posterior is formed over about this many candidates."""
_SHORTLIST_PER_PICK = 3
"""Each floor's shortlist has at least this many candidates for each pick."""
_RANK_EXPONENT = 1.5
"""A candidate's chance of being shortlisted falls as its rank to this power."""
_LARGE_SPACE = 10 * SHORTLIST
ROUNDS = 4
"""In a large space the shortlist is drawn up this many times a batch."""
_CLIMBS = 2
"""Steps of local search in each round, where not every candidate is scored."""
_CLIMB_CANDIDATES, _CLIMB_SAMPLES = 30, 10
"""A step starts from this many good candidates, and this many samples on the front."""
_MAX_PENDING = 500
_MIN_SCORED = 6000
"""This many candidates are scored, however many samples there are."""
_GRID_WORK, _POOL_WORK = 2e7, 1e8
"""In kernel entries. Past it, a sample is scored, and a grid is searched around the best."""
_CHUNK = 2048
_BELIEF_FAILS = np.log(1e-6)
"""The log weight of an alloy's gain if no earlier pick counts. It ranks the alloys to which the
believed front leaves nothing."""


def kriging_believer(
    models: FittedModels,
    untried: Candidates,
    size: int,
    rng: Generator,
    climbs: bool = True,
    supply: MeltSupply | None = None,
) -> Choice:
    """Fewer than `size` if all other candidates are certain to lose.

    With a `supply`, the candidates are coupons of its melts.
    """
    unaided = _unaided_count(models, size)
    search = Search(models, untried, rng, climbs, supply=supply)
    search.pick(size - unaided)
    picks, gains = search.picks, np.exp(search.log_acquisitions) / (search.volume or 1)
    if unaided:
        # An estimate may miss the best alloys, which it would then never have sampled.
        others = models.unaided().beside(picks, supply.melts_of(picks) if supply else None)
        supply = supply.after(picks) if supply else None
        rest = Search(others, untried.without(picks), rng, climbs, after=search, supply=supply)
        rest.pick(unaided)
        picks = picks.join(rest.picks)
        gains = np.append(gains, np.exp(rest.log_acquisitions) / (rest.volume or 1))
    gain = 0.0 if search.only_informs else float(gains.sum())
    return Choice(picks, gains, gain if search.volume else None)


def _unaided_count(models: FittedModels, size: int) -> int:
    """How many picks of this batch ignore the estimates."""
    estimates = [one for name in models.decisive for one in models.estimates[name]]
    if not estimates or len(models.data.tried) > models.settings.unaided_until:
        return 0
    first = 0 if any(one.chosen for one in estimates) else models.settings.unaided_from
    share, due = models.settings.unaided_share, len(models.data.tried) - first
    return int(share * max(due + size, 0)) - int(share * max(due, 0))


class Search:
    def __init__(
        self,
        models: FittedModels,
        untried: Candidates,
        rng: Generator,
        climbs: bool,
        after: "Search | None" = None,
        supply: MeltSupply | None = None,
    ) -> None:
        """A search `after` another, for the same batch, takes over its candidates and their phase
        probabilities, which are the dearest part to compute."""
        self._models, self._rng, self._supply = models, rng, supply
        data = models.data
        work = _POOL_WORK if models.spec.space.pool else _GRID_WORK
        affordable = max(_MIN_SCORED, int(work / max((after._models if after else models).size, 1)))
        self._climbs = (
            climbs and not supply and (not models.space.listable or len(untried) > affordable)
        )
        self._rounds = ROUNDS if len(untried) > _LARGE_SPACE or self._climbs else 1
        self._alloys: Candidates
        self._outlook: Outlook
        if after:
            free = ~np.isin(after._alloys.keys, after.picks.keys)
            self._alloys = after._alloys.take(free)
            forecasts = cautious_forecasts(models, self.as_made(self._alloys))
            self._outlook = Outlook(forecasts, after._outlook.log_probability[free])
        else:
            self._alloys = untried.sample(affordable, rng)
            self._outlook = self.outlook_of(self._alloys)
        sound = [record.sound(models.spec) for record in data.ranking.records]
        # Untested samples count by their predictions, to avoid proposing near-duplicates of them.
        hopeful = np.array(sound, dtype=bool) if models.spec.tests else None
        self.front = Front(models, self._outlook.forecasts, hopeful)
        self._first_scores = np.zeros(0)
        self.volume, self.only_informs = self.front.volume, self.front.only_informs
        self.picks: Candidates = untried.take([])
        self.log_acquisitions: list[float] = []
        self.pending = data.pending.take(slice(-_MAX_PENDING, None))
        if len(allowed := self.pending.take(models.problem.allowed(self.pending))):
            allowed = self.as_made(allowed)
            self.front.believe(
                Outlook(models.forecasts(allowed), np.log(models.probability(allowed)))
            )

    def pick(self, count: int) -> None:
        for share in np.array_split(np.arange(count), min(count, self._rounds)) if count else ():
            self._pick_from_a_shortlist(len(share))

    def as_made(self, alloys: Candidates) -> Candidates:
        """The alloys, with each coupon at the measured composition of its melt."""
        return self._supply.as_made(alloys) if self._supply else alloys

    def log_counting(self, outlook: Outlook) -> Floats:
        """The log chance of the wanted phase and of keeping the limits, as the floors weigh it."""
        models = self._models
        # A failed test of levels, like a wrong phase, is a lost sample, so it counts in full.
        settings = models.settings
        power = settings.limit_power_of_heats if models.has_scatter else settings.limit_power
        powers = [1 if models.spec.described(name).levels else power for name in models.windows]
        return np.array([1, *powers]) @ self.front.log_terms(outlook)

    def shortlist_by_melt(self, each: int) -> tuple[Candidates, Floats]:
        """Up to `each` good coupons of every recipe, and their log acquisitions."""
        scores = self._scores_from(0)
        rows = self._of_each_melt(scores, each)
        return self._alloys.take(rows), scores[rows]

    def _of_each_melt(self, scores: Floats, each: int) -> Ints:
        recipes = self._alloys.as_melts().keys
        groups = (np.flatnonzero(recipes == key) for key in np.unique(recipes))
        return np.concatenate([rows[self._shortlist(scores[rows], each)] for rows in groups])

    def outlook_of(self, alloys: Candidates) -> Outlook:
        alloys = self.as_made(alloys)
        return Outlook(
            cautious_forecasts(self._models, alloys), np.log(self._models.probability(alloys))
        )

    def _pick_from_a_shortlist(self, count: int) -> None:
        models, data = self._models, self._models.data
        scores = self._scores_from(0)
        for _ in range(_CLIMBS if self._climbs else 0):
            scores = np.concatenate([scores, self._climb(scores)])
        if not (scores > -np.inf).any():
            return
        counting = self.log_counting(self._outlook)
        floors = np.log(models.settings.floors) + counting[scores > -np.inf].max()
        rows = self._shortlist_above(counting, floors, scores, count)
        if self._supply:
            # The best melts may run out, and a new melt is owed some coupons whatever they score.
            rows = np.union1d(rows, self._of_each_melt(scores, _SHORTLIST_PER_PICK * count))
        counting, fallback = counting[rows], self._first_scores[rows] + _BELIEF_FAILS
        alloys, outlook = self._alloys.take(rows), self._outlook.take(rows)
        forecasts, free = outlook.forecasts, np.ones(len(rows), dtype=bool)
        variances = {name: self._variance(name, alloys) for name in models.decisive}
        terms = CouponTerms(models, self._supply, alloys) if self._supply else None
        crowding = Crowding(models, alloys)
        crowding.add(self.pending.join(self.picks))
        for _ in range(min(count, len(rows))):
            for name, variance in variances.items():
                forecasts[name] = replace(forecasts[name], deviation=variance.deviation)
            for name, derived in models.derived(alloys, forecasts).items():
                forecasts[name] = replace(forecasts[name], deviation=derived.deviation)
            scores = np.where(free, np.logaddexp(self.front.log_gain(outlook), fallback), -np.inf)
            turn = len(data.tried) + len(self.picks)
            log_discount = crowding.log_discount
            if terms:
                if not (free := terms.available(free, self.picks)).any():
                    return
                log_discount = log_discount + terms.log_discount(self.picks)
            # Near-duplicates are taken only if nothing else is left.
            open_ = free if crowding.unresolved[free].all() else free & ~crowding.unresolved
            if terms:
                open_ = terms.first_served(open_, self.picks)
            open_ = open_ & (counting >= min(floors[turn % len(floors)], counting[open_].max()))
            best = int(np.where(open_, scores + log_discount, -np.inf).argmax())
            crowding.add(alloys.take([best]))
            free[best] = False
            self.picks = self.picks.join(alloys.take([best]))
            self.log_acquisitions.append(float(scores[best]))
            self.front.believe(outlook.take([best]))
            for variance in variances.values():
                variance.observe(best)

    def _variance(self, name: str, alloys: Candidates) -> ConditionalVariance:
        """A property's variance at these alloys, once what is under way has been measured."""
        model, data = self._models.decisive[name], self._models.data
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
        self, counting: Floats, floors: Floats, scores: Floats, count: int
    ) -> Ints:
        """A shortlist for each floor that rules something out, and one for no floor."""
        tiers = [*np.unique(floors[floors > counting.min()]), -np.inf]
        length = max(SHORTLIST // len(tiers), _SHORTLIST_PER_PICK * count)
        tiered = (np.where(counting >= floor, scores, -np.inf) for floor in tiers)
        return np.unique(np.concatenate([self._shortlist(one, length) for one in tiered]))

    def _scores_from(self, first: int) -> Floats:
        """The log acquisition of each candidate from this one on; -∞ if it may not be picked."""
        chunks = [slice(n, n + _CHUNK) for n in range(first, len(self._alloys), _CHUNK)]
        gains = [self.front.log_gain(self._outlook.take(rows)) for rows in chunks]
        scores = np.concatenate([np.zeros(0), *gains])
        self._first_scores = np.append(
            self._first_scores, scores[len(self._first_scores) - first :]
        )
        scores = np.logaddexp(scores, self._first_scores[first:] + _BELIEF_FAILS)
        picked = np.isin(self._alloys.keys[first:], self.picks.keys)
        forecasts = self._outlook.take(slice(first, None)).forecasts
        _, losers = against_leaders(self._models, forecasts, len(scores))
        return np.where(picked | losers, -np.inf, scores)

    def _climb(self, scores: Floats) -> Floats:
        """Adds the neighbours of the best candidates, and returns their scores."""
        models, first = self._models, len(self._alloys)
        leaders = models.data.made.take(models.data.ranking.whole_front[:_CLIMB_SAMPLES])
        centres = self._alloys.take(self._shortlist(scores, _CLIMB_CANDIDATES)).join(leaders)
        near = models.space.neighbours(centres, self._rng)
        near = models.untried(models.space.in_stock(near).without(self._alloys))
        outlook = self.outlook_of(near)
        least = models.spec.feasibility.min_probability if models.spec.feasibility else 0
        likely = np.flatnonzero(np.exp(outlook.log_probability) >= least)
        self._alloys = self._alloys.join(near.take(likely))
        self._outlook = self._outlook.join(outlook.take(likely))
        return self._scores_from(first)

    def _shortlist(self, scores: Floats, count: int) -> Ints:
        """The best, and ever fewer of the rest: in a dense space the best are all alike."""
        order = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores > -np.inf)]
        priority = self._rng.random(len(order)) * np.arange(len(order)) ** _RANK_EXPONENT
        return np.sort(order[np.argsort(priority, kind="stable")[:count]])
