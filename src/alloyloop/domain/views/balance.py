"""The alloy to take among several best ones, and the runner-up.

Each alloy falls short of the best value of each objective, on the scale of `compromise`. The best
balance has the smallest sum of the squared, weighted shortfalls. This is compromise programming.

An alloy is unconfirmed while `ParetoRanking.doubts` has something against it, such as an outlier or
a missing phase label.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from alloyloop.domain.alloys.composition import alloy_key, same_treatment
from alloyloop.domain.record.compromise import compromise, on_common_scale
from alloyloop.domain.record.ranking import ParetoRanking


@dataclass(frozen=True)
class Recommendation:
    """The alloy to take and its alternatives, each as a row of the ranking."""

    take: int
    runner_up: int | None
    once_confirmed: int | None
    """The unconfirmed alloy that would be taken instead, if it were confirmed."""
    of_the_whole_front: bool
    """False if `take` is the best only among the confirmed alloys."""


def recommend(ranking: ParetoRanking) -> Recommendation | None:
    """The recommended alloy and its runner-up. None if the Pareto front is empty.

    The best confirmed alloy is taken if it is on the front. If an unconfirmed alloy beats it in
    every objective, the best of the front is taken, and the confirmed one is the runner-up. An
    alloy is confirmed if `ranking.doubts` has nothing against it.
    """
    if not (front := ranking.front):
        return None
    best, unconfirmed = _best_of(ranking, front), [row for row in front if ranking.doubts(row)]
    confirmed = ranking.front_among(ranking.contenders & ranking.undoubted) if unconfirmed else []
    if not confirmed:
        return Recommendation(best, _runner_up(ranking, best, front), None, True)
    if (best_confirmed := _best_of(ranking, confirmed)) not in front:
        second = best_confirmed if best in unconfirmed else _runner_up(ranking, best, front)
        return Recommendation(best, second, None, True)
    rivals = [
        row for row in unconfirmed if row == best or _best_of(ranking, [*confirmed, row]) == row
    ]
    better = _best_of(ranking, rivals, front) if rivals else None
    others = confirmed if len(confirmed) > 1 else front
    return Recommendation(
        best_confirmed,
        _runner_up(ranking, best_confirmed, others),
        better,
        best_confirmed == best and not rivals,
    )


def _runner_up(ranking: ParetoRanking, take: int, front: list[int]) -> int | None:
    """The index in `ranking.records` of the best alloy other than the one at index `take`.

    It is from `front` or, if that has no other alloy, from the rest. Another melt of the same alloy
    is never the runner-up. None if there is no other alloy.
    """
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
    """Of the indices `rows` in `ranking.records`, the one with the best compromise of objectives.

    That is the smallest sum of squared, weighted shortfalls from the best values among `rows` and
    `beside`. If every sample misses an objective's reference, the nearest one is the best.
    """
    merits = ranking.merits[rows]
    misses = np.maximum(
        on_common_scale(ranking, ranking.worst_of_interest) - on_common_scale(ranking, merits), 0
    )
    scores = compromise(ranking, merits, ranking.merits[[*rows, *beside]])
    return rows[int(np.lexsort([-ranking.preference[rows], scores, (misses**2).sum(axis=1)])[0])]
