"""Which sample a row is about."""

import json
from collections.abc import Collection

import numpy as np

from alloyloop.domain.composition import (
    Candidate,
    Treatment,
    as_fractions,
    from_weights,
    largest_gap,
    normalised,
    same_treatment,
)
from alloyloop.domain.errors import Refusal, nearest
from alloyloop.domain.facts import IMPORTED, Alias, Fact, Sample
from alloyloop.domain.ledger import Ledger, Record
from alloyloop.domain.results.rows import Row, Value
from alloyloop.domain.spec import Spec

ROUNDING = 0.02
"""How far, in at%, a composition may move by being rounded or converted from wt%."""
ROUNDING_WITH_ID = 0.15


class Matcher:
    """Adds the samples and aliases that it creates to the ledger, and lists them in `created`."""

    def __init__(self, spec: Spec, ledger: Ledger, unfinished: Collection[str]) -> None:
        """`unfinished` samples came from a cut-off row, so their name may be another alloy's."""
        self._spec, self._ledger, self._unfinished = spec, ledger, unfinished
        self.displaced: set[str] = set()
        self._ids = ledger.new_ids(spec, IMPORTED)
        self._pending = {record.id for record in ledger.pending(spec)}
        self._asked = [r for r in ledger.records.values() if r.sample.batch != IMPORTED]
        targets = [record.sample.composition for record in self._asked]
        self._targets = 100 * as_fractions(targets, spec.space.elements)
        self._half_step = 0.4 * (spec.space.step or 1)
        self._stated: dict[str, Treatment] = {}
        self.created: list[Fact] = []

    def match(self, row: Row) -> Record | None:
        """None for a row that lists a candidate and says nothing about it."""
        record = self._find(row)
        if record and (
            stated := {k: v for k, v in row.treatment.items() if k not in record.sample.treatment}
        ):
            self._stated[record.id] = self._stated.get(record.id, {}) | stated
            row.values.append(Value("treatment", None, json.dumps(stated, sort_keys=True), ""))
        return record

    def _treatment(self, record: Record) -> Treatment:
        return record.treatment | self._stated.get(record.id, {})

    def _find(self, row: Row) -> Record | None:
        if row.name and (record := self._ledger.named(row.name)) and not _is_void(record, row):
            try:
                self._check_same(record, row)
                return record
            except Refusal:
                if record.id not in self._unfinished:
                    raise
                self.displaced.add(record.id)
        if not row.name and all(value.property == "details" for value in row.values):
            return None
        candidate = self._candidate(row)
        alike = self._ledger.like(candidate) or self._rounded_from(candidate)
        alike = [one for one in alike if same_treatment(self._treatment(one), row.treatment)]
        if row.name:
            alike = [record for record in alike if record.id in self._pending]
        if len(alike) > 1:
            raise Refusal(
                f"it could be {' or '.join(record.id for record in alike[:4])}, which share this "
                "composition. Give the sample_id or the treatment."
            )
        sample = alike[0].sample if alike else self._new_sample(candidate)
        if row.name:
            self._create(Alias(row.name, sample.id))
        return self._ledger.records[sample.id]

    def _candidate(self, row: Row) -> Candidate:
        if row.composition:
            return Candidate(row.composition, row.treatment)
        measured = [value for value in row.values if value.property == "composition"]
        # Earlier data may give only what was measured. While samples are awaited, such a row is
        # more likely one of them under a mistyped id.
        if measured and not self._pending:
            convert = from_weights if measured[0].unit == "wt%" else normalised
            return Candidate(convert(json.loads(measured[0].text)), row.treatment)
        if not row.name:
            raise Refusal("it has results, but neither a sample_id nor a target composition.")
        raise Refusal(
            f'"{row.name}" is not a sample of this campaign, and the row gives no target '
            f"composition.{nearest(row.name, sorted(self._pending))}"
        )

    def _rounded_from(self, candidate: Candidate) -> list[Record]:
        if not self._asked:
            return []
        wanted = [candidate.composition.get(name, 0) for name in self._spec.space.elements]
        gaps = np.abs(self._targets - wanted).max(axis=1)
        return [self._asked[n] for n in np.flatnonzero(gaps <= min(ROUNDING, self._half_step))]

    def _check_same(self, record: Record, row: Row) -> None:
        sample = Candidate(record.sample.composition, self._treatment(record))
        order = self._spec.space.elements
        given = Candidate(row.composition or sample.composition, row.treatment)
        gap = largest_gap(given.composition, sample.composition)
        if gap > min(ROUNDING_WITH_ID, self._half_step) or not same_treatment(
            given.treatment, sample.treatment
        ):
            raise Refusal(
                f"{row.name} is {sample.label(order)}, and this row says "
                f"{given.label(order)}. A measured composition goes in columns such as "
                f"measured_{order[0]}."
            )

    def _new_sample(self, candidate: Candidate) -> Sample:
        sample = Sample(next(self._ids), IMPORTED, candidate.composition, candidate.treatment)
        self._create(sample)
        return sample

    def _create(self, fact: Fact) -> None:
        self.created.append(fact)
        self._ledger.add([fact])


def _is_void(record: Record, row: Row) -> bool:
    """The name of a withdrawn import is free again, so that its composition can be mended."""
    withdrawn = record.sample.batch == IMPORTED and record.stage == "cancelled"
    renamed = bool(row.composition) and row.name != record.id
    return withdrawn and renamed and not any(record.values.values())
