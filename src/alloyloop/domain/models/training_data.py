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
    """The samples and results of a campaign, in the form that the models learn from."""

    ranking: ParetoRanking
    """The ranking of the samples that have any result. The rows of `made` follow its order."""
    made: Candidates
    """The alloy of each sample with a result, with its measured composition if it has one."""
    melts: NDArray[np.str_]
    """The melt of each row of `made`. A sample that was melted on its own has its own id."""
    results: dict[str, Results]
    """The results of each measured property."""
    feasible: Floats
    """For each sample, 1 if it is as wanted, 0 if it failed or has the wrong phase, else NaN."""
    wrong_phase: Bools
    pending: Candidates
    """The samples that are under way."""
    pending_melts: NDArray[np.str_]
    """The melt of each row of `pending`."""
    tried: Candidates
    """Every candidate that must not be proposed again."""
    targets: Candidates
    """The alloy of each row of `made` as it was ordered."""
    imported: Candidates
    """The candidates of `tried` that came from an import."""
    under_test: dict[str, list[int]]
    """By property, the rows for which a test of it is under way."""
    units: dict[str, str] = field(default_factory=dict)
    """The unit that the results show, for each property whose spec states none."""

    @classmethod
    def of(cls, spec: Spec, ledger: Ledger) -> Self:
        """The training data in a campaign's ledger."""
        everything = ledger.in_order()
        records = [record for record in everything if not record.is_untried]
        rows = [row for row, record in enumerate(records) if record.has_results(spec)]
        reported = [records[row] for row in rows]
        tried = Candidates.of(spec, [_tried(spec, record) for record in records])
        row_of = {record.id: row for row, record in enumerate(reported)}
        under_test: dict[str, list[int]] = {name: [] for name in spec.measured}
        for order in open_orders(spec, ledger):
            for name in order.missing if order.record.id in row_of else ():
                under_test[name].append(row_of[order.record.id])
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
            wrong_phase=np.array(
                [record.has_wanted_phase(spec) is False for record in reported], dtype=bool
            ),
            pending=Candidates.of(spec, [record.sample.candidate for record in pending]),
            pending_melts=np.array([record.melt for record in pending], dtype=str),
            tried=tried,
            targets=tried.take(rows),
            imported=tried.take(
                [n for n, record in enumerate(records) if record.sample.batch == IMPORTED]
            ),
        )

    @cached_property
    def readings(self) -> dict[str, MeasuredValues]:
        """By property, each sample's values under the test condition that the spec asks for."""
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
    """The alloy that was ordered for a sample, with unstated single-level variables filled in."""
    fixed = {
        variable.name: variable.levels[0] for variable in spec.process if len(variable.levels) == 1
    }
    target = record.sample.candidate
    return Candidate(target.composition, fixed | record.treatment, target.leeway)


def _feasible(spec: Spec, record: Record) -> bool | None:
    """Whether the sample was made and has a wanted phase; None while that is not known."""
    if LabStatus.FAILED in record.texts("status"):
        return False
    if spec.feasibility:
        return record.has_wanted_phase(spec)
    return True if any(map(record.values.get, spec.measured)) else None
