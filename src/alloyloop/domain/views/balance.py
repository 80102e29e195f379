"""The alloy to take among several best ones, and the runner-up.

Each alloy falls short of the best value of each objective, on the scale of `compromise`. The best
balance has the smallest sum of the squared, weighted shortfalls: compromise programming.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from alloyloop.domain.alloys.composition import alloy_key, same_treatment
from alloyloop.domain.record.compromise import compromise, levels
from alloyloop.domain.record.ranking import ParetoRanking


@dataclass(frozen=True)
class Choice:
    """Rows of the ranking."""

    take: int
    runner_up: int | None
    once_confirmed: int | None
    """The alloy that would be taken instead if it had nothing left to show."""
    of_the_whole_front: bool
    """False if `take` is the best only among the alloys that have nothing left to show."""


def choose(ranking: ParetoRanking) -> Choice | None:
    """None if there is no best alloy.

    The best of the alloys with nothing left to show is taken if it is on the front. If a doubted
    alloy beats it in everything, the best of the front is taken, with it as the runner-up.
    """
    if not (front := ranking.front):
        return None
    best, doubted = _best_of(ranking, front), [row for row in front if ranking.doubts(row)]
    sure = ranking.front_among(ranking.contenders & ranking.undoubted) if doubted else []
    if not sure:
        return Choice(best, _runner_up(ranking, best, front), None, True)
    if (safe := _best_of(ranking, sure)) not in front:
        second = safe if best in doubted else _runner_up(ranking, best, front)
        return Choice(best, second, None, True)
    rivals = [row for row in doubted if row == best or _best_of(ranking, [*sure, row]) == row]
    better = _best_of(ranking, rivals, front) if rivals else None
    others = sure if len(sure) > 1 else front
    return Choice(safe, _runner_up(ranking, safe, others), better, safe == best and not rivals)


def _runner_up(ranking: ParetoRanking, take: int, front: list[int]) -> int | None:
    """The best other alloy of this front or, if it has none, of the rest."""
    chosen = ranking.records[take]
    key, others = alloy_key(chosen.sample.composition), ranking.contenders.copy()

    def is_the_same(row: int) -> bool:
        record = ranking.records[row]
        same_alloy = alloy_key(record.sample.composition) == key
        return same_alloy and same_treatment(record.treatment, chosen.treatment)

    rows = front
    while rows and all(map(is_the_same, rows)):
        others[rows] = False
        rows = ranking.front_among(others)
    rows = [row for row in rows if not is_the_same(row)]
    rows = [row for row in rows if not ranking.doubts(row)] or rows
    return _best_of(ranking, rows, front) if rows else None


def _best_of(ranking: ParetoRanking, rows: list[int], beside: Sequence[int] = ()) -> int:
    """Shortfalls are from the best values of these rows and of those `beside` them.

    If all miss a reference, the nearest one is the best.
    """
    own = ranking.merits[rows]
    misses = np.maximum(levels(ranking, ranking.worst_of_interest) - levels(ranking, own), 0)
    scores = compromise(ranking, own, ranking.merits[[*rows, *beside]])
    return rows[int(np.lexsort([-ranking.preference[rows], scores, (misses**2).sum(axis=1)])[0])]
