"""The search for the aim: the best alloy of the space whose narrowest window passes."""

from dataclasses import dataclass, replace

import numpy as np

from alloyloop.domain.arrays import Bools, Floats
from alloyloop.domain.models.forecast import as_merit
from alloyloop.domain.models.heats import Heats
from alloyloop.domain.qualification.window import HELD, Window, box_rates, narrowest
from alloyloop.domain.record.compromise import compromise
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.space.rules import violation

# These were chosen by judgement.
_SURVEYED, _CLIMBS, _CENTRES, _NEAR = 10_000, 6, 24, 2000
_SLACK, _CHECKED, _AT_ONCE = 0.02, 96, 12
"""Aims whose approximate rate is this close to the required one are checked, so many at a time."""
_WORTH_OF_PASSING = 0.05
"""One more heat in a hundred that passes is worth this many percent of an objective."""
_WORTH_OF_A_BOUND = 0.001
"""A window that stays within a bound of the spec is worth this share of an objective."""


@dataclass(frozen=True)
class _Scored:
    """Possible aims. The arrays follow their order."""

    aims: Candidates
    rates: Floats
    """The approximate pass rate of each one's narrowest window."""
    merits: Floats
    """(aims, objectives)"""
    bonus: Floats

    def join(self, other: "_Scored") -> "_Scored":
        return _Scored(
            self.aims.join(other.aims),
            np.concatenate([self.rates, other.rates]),
            np.concatenate([self.merits, other.merits]),
            np.concatenate([self.bonus, other.bonus]),
        )


def best_aim(heats: Heats, required: float) -> Window:
    """The narrowest window of the best aim that passes; or of the nearest miss, if none does."""
    models, rng = heats.models, np.random.default_rng(0)
    space = models.problem.space
    offered = space.candidates(rng).sample(_SURVEYED, rng)
    scored = _scored(heats, _made_again(heats).join(offered).distinct())
    for _ in range(_CLIMBS):
        centres = scored.aims.take(_order(heats, scored, required)[:_CENTRES])
        near = space.neighbours(centres, rng).without(scored.aims).sample(_NEAR, rng)
        if len(near):
            scored = scored.join(_scored(heats, near))
    hopeful, sure = (_order(heats, scored, rate) for rate in (required - _SLACK, required))
    safe = _order(heats, scored, (1 + required) / 2)[:_AT_ONCE]
    safest = np.argsort(-scored.rates, kind="stable")[:_AT_ONCE]
    rows = [*dict.fromkeys([*hopeful[:_CHECKED], *sure[:_CHECKED], *safe, *safest])]
    best, best_rate = None, -1.0
    for start in range(0, len(rows), _AT_ONCE):
        aims = scored.aims.take(rows[start : start + _AT_ONCE])
        below, above = narrowest(heats, aims)
        for row, rate in enumerate(box_rates(heats, aims, below, above)):
            if rate > best_rate:
                best, best_rate = Window(aims.take([row]), below[row], above[row]), rate
            if rate >= required:
                break
        if best_rate >= required:
            break
    assert best
    return best


def _made_again(heats: Heats) -> Candidates:
    """The samples that could be ordered as they are, and so may be an aim."""
    data, spec = heats.models.data, heats.models.spec
    ranking = data.ranking
    is_stated = np.array([not record.unstated(spec) for record in ranking.records], dtype=bool)
    alloys = data.targets.take(ranking.allowed & ranking.acceptable & is_stated)
    return replace(alloys.take(can_be_made(heats, alloys)), leeway=None)


def can_be_made(heats: Heats, alloys: Candidates) -> Bools:
    """Whether each alloy keeps the rules of the search, such as those of its feedstock."""
    return violation(heats.axes.rules.of(alloys), len(alloys)) == 0


def _scored(heats: Heats, aims: Candidates) -> _Scored:
    models, spec = heats.models, heats.models.spec
    forecasts = models.forecasts(aims)
    # Heats that are spread evenly over ±k deviations have k²/3 times the variance.
    rates = heats.pass_rates(aims, forecasts, HELD**2 / 3)
    # An objective counts as what a poor heat would show, and its uncertainty counts against it.
    merits, scattered = [], heats.scattered(aims, forecasts)
    for objective in spec.objectives:
        one = scattered[objective.name]
        ends = (replace(one, mean=one.mean + z * one.deviation) for z in (-1, 1))
        merits.append(np.min([as_merit(objective, end).median() for end in ends], axis=0))
    soundness = models.probability(aims) / heats.phase_chances(aims)
    bonus = _WORTH_OF_PASSING * np.log(np.maximum(rates * soundness, 1e-9))
    bonus -= _WORTH_OF_A_BOUND * beyond_bounds(heats, aims, *narrowest(heats, aims)).sum(axis=1)
    return _Scored(aims, rates, np.column_stack(merits), bonus)


def beyond_bounds(heats: Heats, aims: Candidates, below: Floats, above: Floats) -> Bools:
    """Where a window passes a bound that the spec states: (aims, axes)."""
    points, found = heats.axes.points(aims), np.zeros(below.shape, dtype=bool)
    for name, (low, high) in heats.models.spec.space.bounds.items():
        n = heats.axes.names.index(name)
        outside = np.maximum(low - points[:, n] + below[:, n], points[:, n] + above[:, n] - high)
        found[:, n] = (outside > 1e-4) & (low < high) & (name != heats.axes.base)
    return found


def _order(heats: Heats, scored: _Scored, required: float) -> list[int]:
    """The aims that reach this pass rate, best first; and then the others, by their rate."""
    ranking, passes = heats.models.data.ranking, scored.rates >= required
    rows = np.flatnonzero(passes)
    others = np.flatnonzero(~passes)[np.argsort(-scored.rates[~passes], kind="stable")]
    if not len(rows):
        return others.tolist()
    shortfalls = np.sqrt(compromise(ranking, scored.merits[rows], scored.merits[rows]))
    misses = (scored.merits[rows] < ranking.worst_of_interest).any(axis=1)
    return [*rows[np.lexsort([shortfalls - scored.bonus[rows], misses])].tolist(), *others.tolist()]
