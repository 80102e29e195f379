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
_SURVEYED = 10_000
"""How many candidates of the space are scored as possible aims."""
_CLIMBS, _CENTRES, _NEAR = 6, 24, 2000
"""The steps of local search, and the best aims and their neighbours that each step takes."""
_SLACK = 0.02
"""An aim is checked if its approximate pass rate is at most this far below the required one."""
_CHECKED, _AT_ONCE = 96, 12
"""How many of the best aims have their windows checked, and how many at a time."""
_WORTH_OF_PASSING = 0.05
"""One more heat in a hundred that passes is worth this many percent of an objective."""
_WORTH_OF_A_BOUND = 0.001
"""A window that stays within a bound of the spec is worth this share of an objective."""


@dataclass(frozen=True)
class _Scored:
    """Possible aims with their scores. Each array has one row for each aim."""

    aims: Candidates
    rates: Floats
    """The approximate pass rate of each aim's narrowest window."""
    merits: Floats
    """The merits at one standard deviation on the poor side: (aims, objectives)."""
    bonus: Floats
    """What each aim gains by passing often and staying in bounds, as a share of an objective."""

    def join(self, other: "_Scored") -> "_Scored":
        """These scored aims followed by the others."""
        return _Scored(
            self.aims.join(other.aims),
            np.concatenate([self.rates, other.rates]),
            np.concatenate([self.merits, other.merits]),
            np.concatenate([self.bonus, other.bonus]),
        )


def best_aim(heats: Heats, required: float) -> Window:
    """The best nominal alloy whose heats pass often enough, with its narrowest tolerance window.

    An aim passes if the `required` share of the heats in that window meets every limit. If none
    does, it is the checked aim with the highest pass rate.
    """
    models, rng = heats.models, np.random.default_rng(0)
    space = models.problem.space
    offered = space.candidates(rng).sample(_SURVEYED, rng)
    scored = _scored(heats, _made_again(heats).join(offered).distinct())
    for _ in range(_CLIMBS):
        centres = scored.aims.take(_order(heats, scored, required)[:_CENTRES])
        near = space.neighbours(centres, rng).without(scored.aims).sample(_NEAR, rng)
        if len(near):
            scored = scored.join(_scored(heats, near))
    nearly_passing, passing = (
        _order(heats, scored, rate) for rate in (required - _SLACK, required)
    )
    safe = _order(heats, scored, (1 + required) / 2)[:_AT_ONCE]
    safest = np.argsort(-scored.rates, kind="stable")[:_AT_ONCE]
    rows = [*dict.fromkeys([*nearly_passing[:_CHECKED], *passing[:_CHECKED], *safe, *safest])]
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
    """The nominal alloys of the acceptable samples that could be ordered again, as possible aims.

    Each must meet the spec's rules, and have its whole treatment stated.
    """
    data, spec = heats.models.data, heats.models.spec
    ranking = data.ranking
    is_stated = np.array([not record.unstated(spec) for record in ranking.records], dtype=bool)
    alloys = data.targets.take(ranking.allowed & ranking.acceptable & is_stated)
    return replace(alloys.take(can_be_made(heats, alloys)), leeway=None)


def can_be_made(heats: Heats, alloys: Candidates) -> Bools:
    """Whether each alloy meets the design space's rules, including those of its feedstock."""
    return violation(heats.axes.rules.of(alloys), len(alloys)) == 0


def _scored(heats: Heats, aims: Candidates) -> _Scored:
    """The aims with their approximate pass rates, pessimistic objectives and ranking bonuses.

    Each objective is that of a poor heat, one standard deviation of the model on the worse side.
    The bonus rises with the pass rate, and falls for each bound that the narrowest window crosses.
    """
    models, spec = heats.models, heats.models.spec
    forecasts = models.forecasts(aims)
    # Heats that are spread evenly over ±k deviations have k²/3 times the variance.
    rates = heats.pass_rates(aims, forecasts, HELD**2 / 3)
    # An objective counts as what a poor heat would show, and its uncertainty counts against it.
    merits, scattered = [], heats.scattered(aims, forecasts)
    for objective in spec.objectives:
        forecast = scattered[objective.name]
        ends = (replace(forecast, mean=forecast.mean + z * forecast.deviation) for z in (-1, 1))
        merits.append(np.min([as_merit(objective, end).median() for end in ends], axis=0))
    # Where no phase is wanted, this is the chance that the casting succeeds. Otherwise it is 1.
    casting_chances = models.probability(aims) / heats.phase_chances(aims)
    bonus = _WORTH_OF_PASSING * np.log(np.maximum(rates * casting_chances, 1e-9))
    bonus -= _WORTH_OF_A_BOUND * beyond_bounds(heats, aims, *narrowest(heats, aims)).sum(axis=1)
    return _Scored(aims, rates, np.column_stack(merits), bonus)


def beyond_bounds(heats: Heats, aims: Candidates, below: Floats, above: Floats) -> Bools:
    """Whether each aim's window crosses the spec's bounds on each element: (aims, axes).

    `below` and `above` are how far the windows reach from their aims, (aims, axes).
    """
    points, crosses = heats.axes.points(aims), np.zeros(below.shape, dtype=bool)
    for name, (low, high) in heats.models.spec.space.bounds.items():
        axis = heats.axes.names.index(name)
        outside = np.maximum(
            low - points[:, axis] + below[:, axis], points[:, axis] + above[:, axis] - high
        )
        crosses[:, axis] = (outside > 1e-4) & (low < high) & (name != heats.axes.base)
    return crosses


def _order(heats: Heats, scored: _Scored, required: float) -> list[int]:
    """The indices of `scored.aims`: those that reach the `required` pass rate first, best first.

    The others follow, by falling pass rate.
    """
    ranking, passes = heats.models.data.ranking, scored.rates >= required
    rows = np.flatnonzero(passes)
    others = np.flatnonzero(~passes)[np.argsort(-scored.rates[~passes], kind="stable")]
    if not len(rows):
        return others.tolist()
    shortfalls = np.sqrt(compromise(ranking, scored.merits[rows], scored.merits[rows]))
    misses = (scored.merits[rows] < ranking.worst_of_interest).any(axis=1)
    return [*rows[np.lexsort([shortfalls - scored.bonus[rows], misses])].tolist(), *others.tolist()]
