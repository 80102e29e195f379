"""Scoring picks against results that are all known, for backtests and seed comparisons."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from alloyloop.domain.arrays import Bools, Floats
from alloyloop.domain.errors import Refusal
from alloyloop.domain.models.problem import Problem
from alloyloop.domain.numerics.pareto import hypervolume
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.spec.merits import merit, reference_point


@dataclass(frozen=True)
class KnownResults:
    """The true results of a set of alloys, as a simulated lab or a table knows them."""

    values: Mapping[str, Floats]
    """By measured property, the values without noise: (alloys,). NaN is an unknown value."""
    feasible: Bools
    """Whether each alloy is feasible: (alloys,). A wrong phase or a failed casting is not."""


class NormalisedHypervolume:
    """Scores a set of alloys by their share of the whole space's hypervolume.

    Each objective is scaled from 0 at the reference, by default the space's worst value, to 1 at
    the space's best value.
    """

    def __init__(self, problem: Problem, space: Candidates, answers: KnownResults) -> None:
        self._problem = problem
        merits = self._merits(space, answers)
        if not np.isfinite(merits).all(axis=1).any():
            raise Refusal("No candidate has a known value for every objective.")
        self._reference = reference_point(problem.spec.objectives, merits, margin=0)
        spans = np.nanmax(merits, axis=0) - self._reference
        # A constant objective says nothing, and must not flatten every volume to zero.
        self._reference -= spans == 0
        self._spans = np.where(spans > 0, spans, 1)
        self.points, self.eligible = self.place(space, answers)
        self._whole = hypervolume(self.points[self.eligible], np.zeros(len(spans)))

    def place(self, alloys: Candidates, answers: KnownResults) -> tuple[Floats, Bools]:
        """The alloys' scaled objectives, (alloys, objectives), and which are eligible, (alloys,).

        Each objective is 0 at the reference, and 1 at the space's best value. An alloy is eligible
        if it is feasible, has every objective and meets the limits.
        """
        points = (self._merits(alloys, answers) - self._reference) / self._spans
        eligible = answers.feasible & np.isfinite(points).all(axis=1)
        for limit in self._problem.spec.tested_limits:
            eligible &= limit.admits(self._values(limit.name, alloys, answers))
        return points, eligible

    def share(self, points: Floats) -> float:
        """The hypervolume of `points` divided by that of the whole space.

        `points` is (alloys, objectives), and holds the eligible alloys as `place` scales them.
        """
        return hypervolume(points, np.zeros(points.shape[1])) / self._whole if self._whole else 0.0

    def _merits(self, alloys: Candidates, answers: KnownResults) -> Floats:
        objectives = self._problem.spec.objectives
        return np.column_stack(
            [merit(o, self._values(o.name, alloys, answers)) for o in objectives]
        )

    def _values(self, name: str, alloys: Candidates, answers: KnownResults) -> Floats:
        if name in self._problem.spec.computed:
            return self._problem.computed(name, alloys, answers.values)
        return answers.values[name]


def curves(scores: Sequence[Sequence[float]]) -> Floats:
    """The scores of several runs as an array, (runs, batches). A short run keeps its last score."""
    longest = max(map(len, scores))
    return np.array([[*run, *[run[-1]] * (longest - len(run))] for run in scores])


def dominance(ours: Floats, theirs: Floats) -> Floats:
    """For each run and batch of `ours`, the share of the runs in `theirs` with a lower score.

    Both arrays and the result are (runs, batches). This is figure 10 of Hastings et al. (2025).
    """
    return (ours[:, None] > theirs[None] + 1e-12).mean(axis=1)
