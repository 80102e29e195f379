"""Which samples lead, and how the front has grown."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from alloyloop.domain.arrays import Bools, Floats
from alloyloop.domain.composition import as_fractions
from alloyloop.domain.descriptors import quantity
from alloyloop.domain.ledger import Record
from alloyloop.domain.outliers import tamed
from alloyloop.domain.pareto import hypervolume, merit, on_front, reference_point
from alloyloop.domain.spec import Spec


@dataclass
class Standings:
    spec: Spec
    records: list[Record]

    @cached_property
    def values(self) -> Floats:
        """(samples, objectives): replicates' means or computed values; NaN if not measured."""
        space = self.spec.space
        table = np.empty((len(self.records), len(self.spec.objectives)))
        for column, objective in enumerate(self.spec.objectives):
            if objective.computed:
                made = as_fractions([r.as_made.composition for r in self.records], space.elements)
                table[:, column] = quantity(objective.computed, made, space.elements, space.prices)
            else:
                table[:, column] = np.array([r.mean(objective.name) for r in self.records], float)
        return table

    @cached_property
    def merits(self) -> Floats:
        pairs = zip(self.spec.objectives, self.values.T, strict=True)
        return np.column_stack([merit(objective, values) for objective, values in pairs])

    @cached_property
    def eligible(self) -> Bools:
        """Whether a sample may count as a best alloy."""
        counts = np.array([self._counts(record) for record in self.records], dtype=bool)
        return counts & np.isfinite(self.values).all(axis=1)

    @cached_property
    def reference(self) -> Floats:
        # One slip on the bad side would dwarf all real growth, which then reads as a stall.
        merits = np.column_stack([tamed(column) for column in self.merits.T])
        return reference_point(self.spec.objectives, merits)

    @cached_property
    def front(self) -> list[int]:
        """Positions of the Pareto samples, best in the first objective first."""
        rows = np.flatnonzero(self.eligible)
        return sorted(rows[on_front(self.merits[rows])].tolist(), key=lambda r: -self.merits[r, 0])

    def progress(self) -> dict[int, float]:
        """The hypervolume reached by the end of each batch that has a result."""
        batches = np.array([record.sample.batch for record in self.records], dtype=int)
        heard = {
            r.sample.batch for r in self.records if r.status(self.spec) in ("measured", "failed")
        }
        return {
            batch: hypervolume(self.merits[self.eligible & (batches <= batch)], self.reference)
            for batch in sorted(heard)
        }

    def _counts(self, record: Record) -> bool:
        if not record.sound(self.spec):
            return False
        for limit in self.spec.limits:
            value = record.mean(limit.name)
            if value is None or not limit.window[0] <= value <= limit.window[1]:
                return False
        return any(map(record.values.get, self.spec.awaited))
