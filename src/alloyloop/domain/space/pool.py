"""A space that is a list of alloys."""

from collections.abc import Mapping
from dataclasses import replace
from math import prod

import numpy as np
from numpy.random import Generator

from alloyloop.domain.arrays import Floats
from alloyloop.domain.errors import Refusal
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.space.rules import allowed, emptied
from alloyloop.domain.spec.space import SpaceSpec

MAX_CANDIDATES = 2_000_000


class Pool:
    listable = True

    def __init__(self, space: SpaceSpec, rows: Candidates, columns: Mapping[str, Floats]) -> None:
        """`columns` holds only what the spec names as a feature or an estimate."""
        if not len(rows):
            raise Refusal("the pool lists no alloy.")
        meets = allowed(space, rows.fractions)
        if not meets.any():
            raise emptied(space, rows.fractions)
        unset = np.flatnonzero(np.isnan(rows.settings).any(axis=0))
        levels = [len(rows.variables[column].proposable) for column in unset]
        if len(rows) * prod(levels) > MAX_CANDIDATES:
            raise Refusal(f"its alloys and treatments make over {MAX_CANDIDATES:,} candidates.")
        self._candidates = rows.take(meets).under_every_treatment().distinct()
        if not len(self._candidates):
            raise Refusal("no row of the pool has a treatment that [[process]] allows.")
        self._rows, self.columns = rows, columns

    def candidates(self, rng: Generator) -> Candidates:
        return self._candidates

    def around(self, centres: Candidates, rng: Generator) -> Candidates:
        return centres.take([])

    def as_listed(self, alloys: Candidates) -> Candidates:
        """Each alloy as the pool rounds and treats it, if the pool has it."""
        found, listed = alloys.take([]), self._candidates
        for row in range(len(alloys)):
            alloy = alloys.take([row])
            if len(alike := listed.take(listed.positions_in(alloy.untreated()) == 0)):
                gaps = np.abs(alike.fractions - alloy.fractions).max(axis=1)
                changes = (alike.settings != alloy.settings).sum(axis=1)
                alloy = alike.take(np.lexsort([changes, gaps])[:1])
            found = found.join(alloy)
        return found.distinct()

    def column(self, name: str, candidates: Candidates) -> Floats:
        """A pool column's value for each candidate; NaN for those that the pool does not list."""
        given = np.isfinite(self.columns[name])
        rows, values = self._rows.take(given), self.columns[name][given]
        known = dict(zip(rows.keys.tolist(), values.tolist(), strict=True))
        unstated = np.isnan(self._rows.settings).all(axis=0)
        settings = np.where(unstated, np.nan, candidates.settings)
        asked = replace(candidates, settings=settings)
        found = np.array([known.get(key, np.nan) for key in asked.keys.tolist()])
        if (missing := np.isnan(found)).any():
            found[missing] = np.append(values, np.nan)[asked.take(missing).positions_in(rows)]
        return found
