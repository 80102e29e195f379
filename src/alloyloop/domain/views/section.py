"""The ternary section through an alloy: three elements vary, and all else stays as it is."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations, product

import numpy as np

from alloyloop.domain.alloys.composition import fractions_of
from alloyloop.domain.arrays import Bools, Floats, Ints
from alloyloop.domain.models.fitted import FittedModels
from alloyloop.domain.record.facts import IMPORTED
from alloyloop.domain.space.allowance import RuleCompliance
from alloyloop.domain.space.candidates import Candidates

_IN_THE_PLANE = 0.08
"""A sample is shown if its other inputs are within this share of their ranges."""


class TernarySection:
    """A ternary section through one alloy, in its two strongest elements and its main element.

    Amounts are arrays of shape (points, 3), in the space's unit. The balance or the main element
    comes last.
    """

    def __init__(self, models: FittedModels, row: int, strongest: Sequence[str]) -> None:
        """Sets up the section that passes through the training sample with the index `row`.

        `strongest` names the elements in the order of their effects, largest first.
        """
        self._models, self._alloy = models, models.data.targets.take([row])
        ranking = models.data.ranking
        self._imported = ranking.records[ranking.melts.of(row)[0]].sample.batch == IMPORTED
        base, names = models.spec.space.base, self._alloy.elements
        amounts = models.problem.space.rules.amounts
        seen = amounts(models.survey.join(self._alloy))
        self._amounts = amounts(self._alloy)[0]
        order = [*strongest, *(names[n] for n in np.argsort(-self._amounts, kind="stable"))]
        free = [
            n for n in dict.fromkeys(order) if n in names and np.ptp(seen[:, names.index(n)]) > 1e-6
        ]
        # Without a balance, the main element stands in, or the section could shrink to a point.
        main = base or max(free or names, key=lambda name: self._amounts[names.index(name)])
        self.elements = [*[name for name in free if name != main][:2], main]
        self._columns = [names.index(name) for name in self.elements]
        self.through, self.has_balance = self._amounts[self._columns], bool(base)
        self.total = float(self.through.sum())
        self.low, self.high = seen.min(axis=0)[self._columns], seen.max(axis=0)[self._columns]
        if base:
            self.low[-1], self.high[-1] = models.spec.space.bounds_of(base)
        # An imported alloy may lie beyond the space's bounds.
        self.low, self.high = (
            np.minimum(self.low, self.through),
            np.maximum(self.high, self.through),
        )
        self.rest = {
            n: x
            for n, x in zip(names, self._amounts.tolist(), strict=True)
            if x and n not in self.elements
        }

    def outline(self) -> Floats:
        """The polygon in which the three amounts are within the space's ranges, as (corners, 3).

        The corners are in order around it.
        """
        corners = [self.through]
        for (a, b), ends in product(
            combinations(range(3), 2), product((self.low, self.high), repeat=2)
        ):
            corner = np.full(3, self.total - ends[0][a] - ends[1][b])
            corner[[a, b]] = ends[0][a], ends[1][b]
            if ((self.low - 1e-6 <= corner) & (corner <= self.high + 1e-6)).all():
                corners.append(corner)
        distinct = np.unique(np.round(corners[1:] or corners, 6), axis=0)
        offsets = distinct - distinct.mean(axis=0)
        return distinct[np.argsort(np.arctan2(offsets[:, 1], offsets[:, 0]))]

    def alloys(self, amounts: Floats) -> Candidates:
        """The full alloys with these `amounts`, (points, 3), of the section's three elements.

        A point beyond an edge of the triangle is moved onto that edge.
        """
        whole, inside = np.tile(self._amounts, (len(amounts), 1)), np.maximum(amounts, 0)
        whole[:, self._columns] = inside * self.total / inside.sum(axis=1, keepdims=True)
        fractions = fractions_of(whole, self._alloy.elements, self._models.spec.space.shown_unit)
        return replace(self._alloy.take([0] * len(amounts)), fractions=fractions, leeway=None)

    def forbidden(self, amounts: Floats) -> Bools:
        """Whether each point lies within the outline and yet breaks a rule of the spec.

        Constraints on pool columns are skipped, since the pool has no values between its rows.
        """
        count, spec = len(amounts), self._models.spec
        unknown, looked_up = np.full(count, np.nan), np.zeros(count, dtype=bool)
        imported = np.full(count, self._imported)
        allowance = RuleCompliance(
            spec, self.alloys(amounts), lambda _: unknown, imported, looked_up
        )
        inside = ((self.low - 1e-6 <= amounts) & (amounts <= self.high + 1e-6)).all(axis=1)
        return np.asarray(inside & ~allowance.allowed_on_its_route)

    def samples(self) -> tuple[Ints, Floats]:
        """The indices of the training samples near the section, and their amounts, (samples, 3).

        A sample is near if each of its other encoded inputs is within `_IN_THE_PLANE` of the
        section's.
        """
        space, targets = self._models.problem.space, self._models.data.targets
        gaps = np.delete(
            np.abs(space.encode(targets) - space.encode(self._alloy)), self._columns, 1
        )
        amounts = space.rules.amounts(targets)[:, self._columns]
        rows = np.flatnonzero((gaps <= _IN_THE_PLANE).all(axis=1) & amounts.any(axis=1))
        scale = 1 if self.has_balance else self.total / amounts[rows].sum(axis=1, keepdims=True)
        return rows, amounts[rows] * scale
