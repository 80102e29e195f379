"""The default policy: the best expected improvement, one pick at a time.

After each pick the models believe their own prediction for it: the front takes the predicted
point, and the doubt about similar alloys shrinks. Pending samples are treated likewise.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from alloyloop.domain.arrays import Floats, Ints
from alloyloop.domain.optimizer.beliefs import Beliefs
from alloyloop.domain.optimizer.choice import Choice
from alloyloop.domain.optimizer.doubt import Doubt
from alloyloop.domain.optimizer.forecast import Forecast
from alloyloop.domain.optimizer.improvement import Region
from alloyloop.domain.pareto import hypervolume, reference_point
from alloyloop.domain.space.candidates import Candidates

SHORTLIST = 400
FLOORS = (0.9, 0.75, 0.9, 0.3)
"""In turn, the least phase probability that a pick needs, as a share of the highest on offer. The
largest gains lie just beyond a phase boundary, so weighting alone spends most samples there."""
ROUNDS = 4
"""In a large space the shortlist is drawn up this many times a batch."""
_CLIMBS = 2
_MOST_PENDING = 500
_MOST_SCORED = 2e10
"""Candidates × samples² for one model; past it, a sample is scored and then searched around."""
_CHUNK = 2048


def greedy_batch(beliefs: Beliefs, untried: Candidates, size: int, rng: Generator) -> Choice:
    search = _Search(beliefs, untried, rng)
    rounds = min(size, ROUNDS if len(untried) > 10 * SHORTLIST or search.climbs else 1)
    for share in np.array_split(np.arange(size), rounds):
        search.pick(len(share))
    gains = np.exp(search.log_gains)
    gain = float(gains.sum() / search.volume) if search.volume else None
    return Choice(search.picks, gains / (search.volume or 1), gain)


class _Search:
    def __init__(self, beliefs: Beliefs, untried: Candidates, rng: Generator) -> None:
        self._beliefs, self._rng = beliefs, rng
        evidence = beliefs.evidence
        affordable = max(8000, int(_MOST_SCORED / max(len(evidence.made), 1) ** 2))
        self.climbs = not beliefs.plan.space.listable or len(untried) > affordable
        self._alloys = untried.sample(affordable, rng)
        self._forecasts = beliefs.forecasts(self._alloys)
        self._log_chance = np.log(beliefs.probability(self._alloys))
        self._region, self.volume = self._known_region()
        self.picks = untried.take([])
        self.log_gains: list[float] = []
        self._pending = evidence.pending.take(slice(-_MOST_PENDING, None))
        if len(self._pending):
            forecasts, chance = beliefs.forecasts(self._pending), beliefs.probability(self._pending)
            for row in range(len(self._pending)):
                self._believe(_rows(forecasts, [row]), np.log(chance[row]))

    def pick(self, count: int) -> None:
        scores = self._scores_from(0)
        for _ in range(_CLIMBS if self.climbs else 0):
            scores = np.concatenate([scores, self._climb(scores)])
        floors = np.log(FLOORS) + self._log_chance[scores > -np.inf].max()
        rows = self._shortlist_above(floors, scores, count)
        alloys, log_chance = self._alloys.take(rows), self._log_chance[rows]
        forecasts, free = _rows(self._forecasts, rows), np.ones(len(rows), dtype=bool)
        involved = alloys.join(self._pending, self.picks)
        doubts = {
            n: Doubt(model, involved, len(rows)) for n, model in self._beliefs.surrogates.items()
        }
        for _ in range(count):
            for name, doubt in doubts.items():
                forecasts[name] = replace(forecasts[name], deviation=doubt.deviation)
            scores = np.where(free, self._score(forecasts, log_chance), -np.inf)
            turn = len(self._beliefs.evidence.tried) + len(self.picks)
            floor = min(floors[turn % len(floors)], log_chance[free].max())
            best = int(np.where(log_chance >= floor, scores, -np.inf).argmax())
            free[best] = False
            self.picks = self.picks.join(alloys.take([best]))
            self.log_gains.append(float(scores[best]))
            self._believe(_rows(forecasts, [best]), log_chance[best])
            for doubt in doubts.values():
                doubt.observe(best)

    def _shortlist_above(self, floors: Floats, scores: Floats, count: int) -> Ints:
        """A shortlist for each floor that rules something out, and one for no floor."""
        tiers = [*np.unique(floors[floors > self._log_chance.min()]), -np.inf]
        length = max(SHORTLIST // len(tiers), 3 * count)
        tiered = (np.where(self._log_chance >= floor, scores, -np.inf) for floor in tiers)
        return np.unique(np.concatenate([self._shortlist(one, length) for one in tiered]))

    def _known_region(self) -> tuple[Region, float]:
        beliefs, standings = self._beliefs, self._beliefs.evidence.standings
        # The models' values, not the raw ones: a lucky measurement would set the bar too high.
        smoothed = _points(beliefs, beliefs.forecasts(beliefs.evidence.made))
        seen = np.vstack([smoothed, _points(beliefs, self._forecasts)])
        reference = reference_point(beliefs.spec.objectives, smoothed)
        spans = np.maximum(seen.max(axis=0) - reference, np.ptp(seen, axis=0) / 10)
        spans = np.maximum(
            spans, [self._forecasts[o.name].warp.scale / 10 for o in beliefs.spec.objectives]
        )
        # Once a target range is hit, the chance of hitting it again still ranks candidates.
        windows = np.array([bool(objective.window) for objective in beliefs.spec.objectives])
        self._ceiling = np.where(windows, -spans / 50, np.inf)
        reference = np.minimum(reference, 2 * self._ceiling)
        front = np.minimum(smoothed[standings.eligible], self._ceiling)
        volume = hypervolume((front - reference) / spans, np.zeros(len(spans)))
        return Region(front, reference, spans), volume

    def _believe(self, forecasts: Mapping[str, Forecast], log_chance: float) -> None:
        if np.sum(log_chance + self._beliefs.log_within_limits(forecasts)) > np.log(0.5):
            self._region.add(np.minimum(_points(self._beliefs, forecasts)[0], self._ceiling))

    def _score(self, forecasts: Mapping[str, Forecast], log_chance: Floats) -> Floats:
        gain = self._region.log_gain(self._beliefs.merits(forecasts))
        return gain + log_chance + self._beliefs.log_within_limits(forecasts)

    def _scores_from(self, first: int) -> Floats:
        chunks = [slice(n, n + _CHUNK) for n in range(first, len(self._alloys), _CHUNK)]
        scores = [self._score(_rows(self._forecasts, c), self._log_chance[c]) for c in chunks]
        picked = np.isin(self._alloys.keys[first:], self.picks.keys)
        return np.where(picked, -np.inf, np.concatenate([np.zeros(0), *scores]))

    def _climb(self, scores: Floats) -> Floats:
        """Adds the neighbours of the best candidates, and returns their scores."""
        beliefs, first = self._beliefs, len(self._alloys)
        leaders = beliefs.evidence.made.take(beliefs.evidence.standings.front[:10])
        centres = self._alloys.take(self._shortlist(scores, 30)).join(leaders)
        near = beliefs.plan.space.around(centres, self._rng)
        near = beliefs.evidence.untried(near.without(self._alloys))
        chance = beliefs.probability(near)
        if beliefs.spec.feasibility:
            likely = chance >= beliefs.spec.feasibility.min_probability
            near, chance = near.take(likely), chance[likely]
        for name, new in beliefs.forecasts(near).items():
            old = self._forecasts[name]
            parts = (np.append(old.mean, new.mean), np.append(old.deviation, new.deviation))
            self._forecasts[name] = Forecast(*parts, old.warp)
        self._alloys = self._alloys.join(near)
        self._log_chance = np.append(self._log_chance, np.log(chance))
        return self._scores_from(first)

    def _shortlist(self, scores: Floats, count: int) -> Ints:
        """The best, and ever fewer of the rest: in a dense space the best are all alike."""
        order = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores > -np.inf)]
        luck = self._rng.random(len(order)) * np.arange(len(order)) ** 1.5
        return np.sort(order[np.argsort(luck, kind="stable")[:count]])


def _rows(forecasts: Mapping[str, Forecast], rows: Ints | slice | list[int]) -> dict[str, Forecast]:
    return {n: Forecast(f.mean[rows], f.deviation[rows], f.warp) for n, f in forecasts.items()}


def _points(beliefs: Beliefs, forecasts: Mapping[str, Forecast]) -> Floats:
    return np.column_stack([merit.median() for merit in beliefs.merits(forecasts)])
