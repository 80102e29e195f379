"""What the models may learn from, as arrays in sample order."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from alloyloop.domain.alloys.composition import Candidate
from alloyloop.domain.arrays import Bools, Floats, Ints
from alloyloop.domain.models.results import MeasuredValues, Results
from alloyloop.domain.record.facts import IMPORTED
from alloyloop.domain.record.ledger import Ledger, Record
from alloyloop.domain.record.orders import open_orders
from alloyloop.domain.record.ranking import ParetoRanking
from alloyloop.domain.record.recorded_units import recorded_units
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.lab import LabStatus


@dataclass(frozen=True)
class TrainingData:
    ranking: ParetoRanking
    """Of the samples that have any result; the arrays below follow its order."""
    made: Candidates
    """With the measured composition, where there is one."""
    melts: NDArray[np.str_]
    """The melt of each row of `made`. A sample that was melted on its own has its own id."""
    results: dict[str, Results]
    feasible: Floats
    """1 if it came out as wanted, 0 if it failed or had the wrong phase, NaN if not known."""
    wrong_phase: Bools
    pending: Candidates
    pending_melts: NDArray[np.str_]
    """The melt of each row of `pending`."""
    tried: Candidates
    """Everything that must not be proposed again."""
    targets: Candidates
    """`made` as it was meant to be."""
    imported: Candidates
    under_test: dict[str, list[int]]
    """By property, the rows for which a test of it is under way."""
    units: dict[str, str] = field(default_factory=dict)
    """Those that the results show, for the properties whose spec states none."""

    @classmethod
    def of(cls, spec: Spec, ledger: Ledger) -> Self:
        everything = ledger.in_order()
        records = [record for record in everything if not record.is_untried]
        rows = [row for row, r in enumerate(records) if r.has_results(spec)]
        reported = [records[row] for row in rows]
        tried = Candidates.of(spec, [_tried(spec, record) for record in records])
        places = {record.id: row for row, record in enumerate(reported)}
        under_test: dict[str, list[int]] = {name: [] for name in spec.measured}
        for order in open_orders(spec, ledger):
            for name in order.missing if order.record.id in places else ():
                under_test[name].append(places[order.record.id])
        made = Candidates.of(spec, [record.as_made for record in reported])
        pending = ledger.pending(spec)
        return cls(
            under_test=under_test,
            units=recorded_units(spec, ledger),
            ranking=ParetoRanking(spec, reported),
            made=made,
            melts=np.array([record.melt for record in reported], dtype=str),
            results={n: Results.of(spec, n, reported, made, everything) for n in spec.measured},
            feasible=np.array([_feasible(spec, record) for record in reported], dtype=float),
            wrong_phase=np.array([r.has_wanted_phase(spec) is False for r in reported], dtype=bool),
            pending=Candidates.of(spec, [r.sample.candidate for r in pending]),
            pending_melts=np.array([record.melt for record in pending], dtype=str),
            tried=tried,
            targets=tried.take(rows),
            imported=tried.take([n for n, r in enumerate(records) if r.sample.batch == IMPORTED]),
        )

    @cached_property
    def readings(self) -> dict[str, MeasuredValues]:
        """Each property of each sample, under the goal's condition."""
        rows = np.arange(len(self.made))
        return {name: results.readings.take(rows) for name, results in self.results.items()}

    @cached_property
    def melt_numbers(self) -> Ints | None:
        """A number for the melt of each row of `made`; None unless some melt has two samples."""
        names, numbers = np.unique(self.melts, return_inverse=True)
        return numbers if len(names) < len(numbers) else None

    @property
    def known(self) -> int:
        """How many results the most often measured property has."""
        counts = [results.count for results in self.results.values()]
        return max(counts, default=int(np.isfinite(self.feasible).sum()))


def _tried(spec: Spec, record: Record) -> Candidate:
    """A variable that a sample leaves unstated is known all the same if it has only one level."""
    only = {one.name: one.levels[0] for one in spec.process if len(one.levels) == 1}
    target = record.sample.candidate
    return Candidate(target.composition, only | record.treatment, target.leeway)


def _feasible(spec: Spec, record: Record) -> bool | None:
    if LabStatus.FAILED in record.texts("status"):
        return False
    if spec.feasibility:
        return record.has_wanted_phase(spec)
    return True if any(map(record.values.get, spec.measured)) else None
