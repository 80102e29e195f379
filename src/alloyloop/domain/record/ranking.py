"""Which samples lead, and how the front has grown."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from alloyloop.domain.alloys.composition import as_fractions
from alloyloop.domain.alloys.descriptors import quantity
from alloyloop.domain.arrays import Bools, Floats
from alloyloop.domain.numerics.outliers import winsorize
from alloyloop.domain.numerics.pareto import hypervolume, on_front
from alloyloop.domain.record.ledger import Record
from alloyloop.domain.record.states import SampleStatus
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.merits import merit, reference_point
from alloyloop.domain.spec.properties import Property

_DISAGREEMENT = 0.1
"""A remake that is worse by this share of a value puts that value in doubt. By judgement."""


@dataclass
class ParetoRanking:
    spec: Spec
    records: list[Record]

    @cached_property
    def values(self) -> Floats:
        """(samples, objectives): replicates' means or computed values; NaN if not measured."""
        space = self.spec.space
        table = np.empty((len(self.records), len(self.spec.objectives)))
        for column, objective in enumerate(self.spec.objectives):
            if title := self.spec.listed_objectives.get(objective.name):
                table[:, column] = np.array([r.listed.get(title) for r in self.records], float)
            elif objective.computed:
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
    def acceptable(self) -> Bools:
        """Whether a sample has every objective, the wanted phase, and no value past a limit."""
        counts = np.array([self._counts(record) for record in self.records], dtype=bool)
        return counts & np.isfinite(self.values).all(axis=1)

    @cached_property
    def eligible(self) -> Bools:
        """Whether a sample may count as a best alloy."""
        counts = self.acceptable.copy()
        # Under another treatment than the only one on offer, it is not what the lab would get.
        for name, level in self.spec.fixed_treatment.items():
            counts &= np.array([r.treatment.get(name, level) == level for r in self.records], bool)
        return counts

    @cached_property
    def wild(self) -> dict[str, Bools]:
        """For each measured property, the samples whose value is far from all others."""
        means = {n: np.array([r.mean(n) for r in self.records], float) for n in self.spec.measured}
        return {name: np.abs(winsorize(values) - values) > 0 for name, values in means.items()}

    @cached_property
    def confirmed(self) -> Bools:
        """Whether an eligible sample may decide that the campaign stops."""
        rows = np.flatnonzero(self.eligible)
        confirmed = self.eligible.copy()
        confirmed[rows] = [not self.doubts(row) for row in rows.tolist()]
        return confirmed

    def doubts(self, row: int) -> list[str]:
        """What a sample has still to show before it can be relied on."""
        spec, record = self.spec, self.records[row]
        found = [f"{name} is far from all others" for name, wild in self.wild.items() if wild[row]]
        if spec.feasibility and record.has_wanted_phase(spec) is None:
            found.append("no phase label")
        fixed = {v.name for v in spec.process if v.fixed is not None and len(v.offered) > 1}
        found += [f"{name} not stated" for name in record.unstated(spec) if name in fixed]
        twins = self._remakes.get(record.id, ())
        return found + [said for twin in twins if (said := self._contradiction(row, twin))]

    @cached_property
    def _remakes(self) -> dict[str, list[int]]:
        """By sample, the rows of all the melts of its alloy, if it is or has a remake."""
        melts: dict[str, list[int]] = {}
        remade = {record.sample.remake_of for record in self.records}
        for row, record in enumerate(self.records):
            if record.id in remade or record.sample.remake_of:
                melts[record.id] = melts.setdefault(record.sample.remake_of or record.id, [])
                melts[record.id].append(row)
        return melts

    def _contradiction(self, row: int, twin: int) -> str | None:
        """How another melt of the same alloy fell short. One that failed says nothing of it."""
        spec, other = self.spec, self.records[twin]
        if other.treatment != self.records[row].treatment:
            return None
        if other.has_wanted_phase(spec) is False:
            return f"the same alloy came out {other.phase(spec)} as {other.id}"
        gaps = self.merits[row] - self.merits[twin] > _DISAGREEMENT * np.abs(self.values[row])
        worse: list[Property] = [one for one, gap in zip(spec.objectives, gaps, strict=True) if gap]
        worse += [one for one in spec.limits if not one.admits(other.mean(one.name) or 0)]
        means = ((one, other.mean(one.name)) for one in worse)
        said = [f"{one.bare_name} {one.amount(mean)}" for one, mean in means if mean is not None]
        return f"the same alloy gave {' and '.join(said)} as {other.id}" if said else None

    @cached_property
    def reference(self) -> Floats:
        # One slip on the bad side would dwarf all real growth, which then reads as a stall.
        merits = np.column_stack([winsorize(column) for column in self.merits.T])
        return reference_point(self.spec.objectives, merits)

    @cached_property
    def front(self) -> list[int]:
        """Positions of the Pareto samples, best in the first objective first."""
        return self.front_among(self.eligible)

    def front_among(self, counts: Bools) -> list[int]:
        rows = np.flatnonzero(counts)
        return sorted(rows[on_front(self.merits[rows])].tolist(), key=lambda r: -self.merits[r, 0])

    def progress(self, confirmed: bool = False) -> dict[int, float]:
        """The hypervolume reached by the end of each batch that has a result."""
        counts = self.confirmed if confirmed else self.eligible
        batches = np.array([record.sample.batch for record in self.records], dtype=int)
        heard: set[int] = set()
        for record in (record for record in self.records if record.sample.batch not in heard):
            if record.status(self.spec) in (SampleStatus.MEASURED, SampleStatus.FAILED):
                heard.add(record.sample.batch)
        return {
            batch: hypervolume(self.merits[counts & (batches <= batch)], self.reference)
            for batch in sorted(heard)
        }

    def _counts(self, record: Record) -> bool:
        if not record.sound(self.spec):
            return False
        for limit in self.spec.limits:
            value = record.mean(limit.name)
            if value is None or not limit.admits(value):
                return False
        return any(map(record.values.get, self.spec.results))
