"""The default policy: the best expected improvement, one pick at a time.

After each pick the models believe their own prediction for it: the front takes the predicted
point, and the doubt about similar alloys shrinks. Pending samples are treated likewise.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from alloyloop.domain.arrays import Floats, Ints
from alloyloop.domain.models.fitted import FittedModels
from alloyloop.domain.models.forecast import Forecast
from alloyloop.domain.numerics.pareto import hypervolume
from alloyloop.domain.optimizer.choice import Choice
from alloyloop.domain.optimizer.conditional_variance import ConditionalVariance
from alloyloop.domain.optimizer.ehvi import NondominatedPartition
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.spec.merits import reference_point

SHORTLIST = 400
FLOORS = (0.9, 0.75, 0.9, 0.3)
"""In turn, the least phase probability that a pick needs, as a share of the highest on offer. The
largest gains lie just beyond a phase boundary, so weighting alone spends most samples there."""
ROUNDS = 4
"""In a large space the shortlist is drawn up this many times a batch."""
_CLIMBS = 2
_MAX_PENDING = 500
_MAX_SCORED = 2e10
"""Candidates × samples² for one model; past it, a sample is scored and then searched around."""
_CHUNK = 2048


def kriging_believer(
    models: FittedModels, untried: Candidates, size: int, rng: Generator
) -> Choice:
    search = _Search(models, untried, rng)
    rounds = min(size, ROUNDS if len(untried) > 10 * SHORTLIST or search.climbs else 1)
    for share in np.array_split(np.arange(size), rounds):
        search.pick(len(share))
    gains = np.exp(search.log_gains)
    gain = float(gains.sum() / search.volume) if search.volume else None
    return Choice(search.picks, gains / (search.volume or 1), gain)


class _Search:
    def __init__(self, models: FittedModels, untried: Candidates, rng: Generator) -> None:
        self._models, self._rng = models, rng
        data = models.data
        affordable = max(8000, int(_MAX_SCORED / max(len(data.made), 1) ** 2))
        self.climbs = not models.problem.space.listable or len(untried) > affordable
        self._alloys = untried.sample(affordable, rng)
        self._forecasts = models.forecasts(self._alloys)
        self._log_chance = np.log(models.probability(self._alloys))
        self._region, self.volume = self._known_region()
        self.picks = untried.take([])
        self.log_gains: list[float] = []
        self._pending = data.pending.take(slice(-_MAX_PENDING, None))
        if len(self._pending):
            forecasts, chance = models.forecasts(self._pending), models.probability(self._pending)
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
            n: ConditionalVariance(model, involved, len(rows))
            for n, model in self._models.surrogates.items()
        }
        for _ in range(count):
            for name, doubt in doubts.items():
                forecasts[name] = replace(forecasts[name], deviation=doubt.deviation)
            scores = np.where(free, self._score(forecasts, log_chance), -np.inf)
            turn = len(self._models.data.tried) + len(self.picks)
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

    def _known_region(self) -> tuple[NondominatedPartition, float]:
        models, ranking = self._models, self._models.data.ranking
        # The models' values, not the raw ones: a lucky measurement would set the bar too high.
        smoothed = _points(models, models.forecasts(models.data.made))
        seen = np.vstack([smoothed, _points(models, self._forecasts)])
        reference = reference_point(models.spec.objectives, smoothed)
        spans = np.maximum(seen.max(axis=0) - reference, np.ptp(seen, axis=0) / 10)
        spans = np.maximum(
            spans, [self._forecasts[o.name].warp.scale / 10 for o in models.spec.objectives]
        )
        # Once a target range is hit, the chance of hitting it again still ranks candidates.
        windows = np.array([bool(objective.window) for objective in models.spec.objectives])
        self._ceiling = np.where(windows, -spans / 50, np.inf)
        reference = np.minimum(reference, 2 * self._ceiling)
        front = np.minimum(smoothed[ranking.eligible], self._ceiling)
        volume = hypervolume((front - reference) / spans, np.zeros(len(spans)))
        return NondominatedPartition(front, reference, spans), volume

    def _believe(self, forecasts: Mapping[str, Forecast], log_chance: float) -> None:
        if np.sum(log_chance + self._models.log_within_limits(forecasts)) > np.log(0.5):
            self._region.add(np.minimum(_points(self._models, forecasts)[0], self._ceiling))

    def _score(self, forecasts: Mapping[str, Forecast], log_chance: Floats) -> Floats:
        gain = self._region.log_ehvi(self._models.merits(forecasts))
        return gain + log_chance + self._models.log_within_limits(forecasts)

    def _scores_from(self, first: int) -> Floats:
        chunks = [slice(n, n + _CHUNK) for n in range(first, len(self._alloys), _CHUNK)]
        scores = [self._score(_rows(self._forecasts, c), self._log_chance[c]) for c in chunks]
        picked = np.isin(self._alloys.keys[first:], self.picks.keys)
        return np.where(picked, -np.inf, np.concatenate([np.zeros(0), *scores]))

    def _climb(self, scores: Floats) -> Floats:
        """Adds the neighbours of the best candidates, and returns their scores."""
        models, first = self._models, len(self._alloys)
        leaders = models.data.made.take(models.data.ranking.front[:10])
        centres = self._alloys.take(self._shortlist(scores, 30)).join(leaders)
        near = models.problem.space.around(centres, self._rng)
        near = models.data.untried(near.without(self._alloys))
        chance = models.probability(near)
        if models.spec.feasibility:
            likely = chance >= models.spec.feasibility.min_probability
            near, chance = near.take(likely), chance[likely]
        for name, new in models.forecasts(near).items():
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


def _points(models: FittedModels, forecasts: Mapping[str, Forecast]) -> Floats:
    return np.column_stack([merit.median() for merit in models.merits(forecasts)])
