"""Which sample a row is about."""

import json
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from functools import cached_property

import numpy as np

from alloyloop.advice import Remedy
from alloyloop.domain.alloys.composition import (
    Candidate,
    Treatment,
    as_fractions,
    formula,
    from_weights,
    normalised,
    same_treatment,
)
from alloyloop.domain.arrays import Bools, Floats
from alloyloop.domain.errors import Refusal, nearest
from alloyloop.domain.record.facts import IMPORTED, Alias, Fact, Sample
from alloyloop.domain.record.ids import id_key
from alloyloop.domain.record.ledger import Ledger, Record
from alloyloop.domain.record.orders import open_orders, orders
from alloyloop.domain.record.states import Stage
from alloyloop.domain.results.rows import Row, RowValue
from alloyloop.domain.spec.campaign import Spec


class NeverWentOut(Refusal):
    """The refusal of results that name only an id, for a sample that the lab was never given."""

    @classmethod
    def of(cls, subject: str) -> "NeverWentOut":
        """The refusal for the sample or melt with this id, which has not been approved."""
        return cls(
            f"{subject} has not been approved, so it has not gone out to the lab, and this cannot "
            "be its result.",
            Remedy(
                "If it was made all the same, give its composition in the row. If it was not "
                "rejected, you can also approve it and use `import`."
            ),
        )


class Matcher:
    """Finds the sample that each row of one file is about.

    It adds the samples and aliases that it creates to the ledger, and lists them in `created`.
    """

    def __init__(self, spec: Spec, ledger: Ledger, unfinished: Collection[str]) -> None:
        """Prepares to match the rows of one file.

        `unfinished` has the ids of samples that came from a half-written last row of an earlier
        file. Their names may be given to other alloys.
        """
        self._spec, self._ledger, self._unfinished = spec, ledger, unfinished
        self.displaced: set[str] = set()
        """The unfinished samples whose names have passed to other alloys."""
        self._ids = ledger.new_ids(spec, IMPORTED)
        self._stated: dict[str, Treatment] = {}
        self._left_blank: dict[str, set[str]] = defaultdict(set)
        self._apart: dict[str, tuple[str, ...]] = {}
        self._has_earlier = len(ledger.records) > len(ledger.asked)
        self.created: list[Fact] = []

    @cached_property
    def _pending(self) -> set[str]:
        """The ids of the samples whose screening is awaited."""
        return {record.id for record in self._ledger.pending(self._spec)}

    @cached_property
    def _tested(self) -> dict[str, set[str]]:
        """By sample, the properties of the tests that have been ordered for it."""
        measures: dict[str, set[str]] = defaultdict(set)
        for order in orders(self._spec, self._ledger):
            if order.test and order.stage != Stage.REJECTED:
                measures[order.record.id].update(order.test.measures)
        return dict(measures)

    @cached_property
    def _under_test(self) -> set[str]:
        """The ids of the samples for which an ordered test is awaited."""
        return {order.record.id for order in open_orders(self._spec, self._ledger)}

    def _is_a_specimen(self, record: Record, row: Row) -> bool:
        """Whether the row's results belong to an expensive test that was ordered for the sample."""
        if not (measures := self._tested.get(record.id)):
            return False
        results = {value.property for value in row.values if value.property in self._spec.measured}
        if record.id in self._under_test:
            return not results or bool(results & measures)
        return bool(results) and results <= measures

    def _awaited(self, records: list[Record], row: Row) -> list[Record]:
        """Those of `records`, all of one alloy, whose ordered test or screening the row may answer.

        A row with no sample name and no result of an ordered test may be about any of them.
        """
        tested = [record for record in records if self._is_a_specimen(record, row)]
        if not tested:
            return [record for record in records if not row.name or record.id in self._pending]
        given = {value.property for value in row.values}
        pending = (record for record in records if record.id in self._pending)
        screened = [r for r in pending if r not in tested and given & {*r.missing(self._spec)}]
        return ([r for r in tested if r.id in self._under_test] or tested) + screened

    @cached_property
    def _targets(self) -> Floats:
        """The target compositions of the ordered samples in at%: (samples, elements)."""
        targets = [record.sample.composition for record in self._ledger.asked]
        return 100 * as_fractions(targets, self._spec.space.elements)

    def match(self, row: Row) -> Record | None:
        """The sample that a row is about, which may be new. None if it has no id and no result.

        Process settings that the row states and the sample lacked are appended to `row.values`.
        """
        record = self._find(row)
        if record and (
            stated := {k: v for k, v in row.treatment.items() if k not in record.sample.treatment}
        ):
            self._stated[record.id] = self._stated.get(record.id, {}) | stated
            row.values.append(RowValue("treatment", None, json.dumps(stated, sort_keys=True), ""))
        return record

    def _treatment(self, record: Record) -> Treatment:
        """A sample's treatment, with what this file has stated of it so far."""
        return record.treatment | self._stated.get(record.id, {})

    def _find(self, row: Row) -> Record | None:
        """The existing or new sample that a row is about, by its name or its composition."""
        if row.name and not row.composition and self._ledger.is_retired(row.name):
            self._refuse_retired(row)
        if row.name and (record := self._ledger.named(row.name)) and not is_void(record, row):
            if not (row.composition or record.went_out(self._spec)) and has_results(row):
                raise NeverWentOut.of(record.id)
            try:
                self._check_same(record, row)
                return record
            except Refusal:
                if record.id not in self._unfinished:
                    raise
                self.displaced.add(record.id)
        if not (row.name or has_results(row)):
            return None
        candidate = self._candidate(row)
        alike = self._alike(row, candidate)
        if len(alike) > 1:
            raise Refusal(
                f"it could be {' or '.join(record.id for record in alike[:4])}, which share this "
                "composition. Give the sample_id or the treatment."
            )
        if not (alike and alike[0].sample.batch == IMPORTED):
            self._check_not_copied(row, alike)
        sample = alike[0].sample if alike else self._new_sample(row, candidate)
        return self._adopt(row, sample, is_new=not alike)

    def _adopt(self, row: Row, sample: Sample, is_new: bool) -> Record:
        """Assigns a row to `sample`, which was found without its id, and returns its record.

        The row's own name becomes an alias of the sample.
        """
        if row.name:
            self._create(Alias(row.name, sample.id))
            if not is_new and sample.id not in self._pending:
                row.specimen = row.specimen or row.name
        if sample.batch == IMPORTED:
            if row.blank:
                self._left_blank[sample.id] |= row.blank
            if row.apart:
                self._apart.setdefault(sample.id, row.apart)
        return self._ledger.records[sample.id]

    def _alike(self, row: Row, candidate: Candidate) -> list[Record]:
        """The samples with the row's composition and treatment that the row could be about.

        If the row has a new name, only samples whose screening or test is awaited count.
        """

        def fitting(records: list[Record]) -> list[Record]:
            """The best matches for the row among these samples of one composition."""
            if not records:
                return []
            fits = [record for record in records if self._is_treated_alike(record, row)]
            fits = self._awaited([r for r in fits if not self._is_set_apart(r, row)], row)
            fits = [record for record in fits if not record.is_untried] or fits
            return [record for record in fits if self._treatment(record) == row.treatment] or fits

        matches = fitting(self._ledger.like(candidate)) or fitting(self._rounded_from(candidate))
        if matches or row.name:
            return matches
        near = fitting(self._imported_as(candidate))
        return near if len(near) == 1 else []

    def _is_set_apart(self, record: Record, row: Row) -> bool:
        """Whether an imported sample differs from the row in a column that `separate` lists."""
        if not row.apart or record.sample.batch != IMPORTED:
            return False
        if record.id not in self._apart:
            cells = next(iter(record.details_by_row().values()), {})
            self._apart[record.id] = tuple(cells.get(t, "") for t in self._spec.columns.separate)
        return self._apart[record.id] != row.apart

    def _is_treated_alike(self, record: Record, row: Row) -> bool:
        """Whether a row's treatment agrees with a sample's.

        For an imported sample, a blank does not agree with a stated setting, as it may mean none.
        """
        treatment = self._treatment(record)
        differs = row.blank & treatment.keys() or self._left_blank[record.id] & row.treatment.keys()
        return same_treatment(treatment, row.treatment) and not (
            differs and record.sample.batch == IMPORTED
        )

    def _imported_as(self, candidate: Candidate) -> list[Record]:
        """The samples from earlier files whose composition equals the candidate's, up to rounding.

        Within one file, different numbers always mean different alloys.
        """
        order = self._spec.space.elements
        near = self._ledger.near(candidate.composition) if self._has_earlier else []
        earlier = ((r, r.sample.candidate) for r in near)
        return [
            record
            for record, alloy in earlier
            if self._are_same(
                candidate, *100 * as_fractions([alloy.composition, alloy.leeway], order)
            )
        ]

    def _refuse_retired(self, row: Row) -> None:
        """Refuses a row with a retired id and no composition, unless that id is now an alias."""
        record = self._ledger.named(row.name)
        if not record:
            raise Refusal(
                f"{row.name} is retired, because the record does not know its alloy. If the id is "
                "right, give the composition from its sheet in the row."
            )
        if record.id.casefold() == id_key(row.name):
            raise Refusal(
                f"{row.name} has been in use for two alloys. Give its composition in the row, "
                "and another name if it is not "
                f"{self._spec.space.label(record.sample.candidate)}."
            )

    def _candidate(self, row: Row) -> Candidate:
        """The composition and treatment that a row gives. Refuses a row that has no composition."""
        if row.composition:
            return Candidate(row.composition, row.treatment, row.leeway)
        measured = [value for value in row.values if value.property == "composition"]
        # Earlier data may give only what was measured. While samples are awaited, such a row is
        # more likely one of them under a mistyped id.
        if measured and not (self._pending or self._under_test):
            convert = from_weights if measured[0].unit == "wt%" else normalised
            return Candidate(convert(json.loads(measured[0].text)), row.treatment)
        if not row.name:
            raise Refusal("it has results, but neither a sample_id nor a target composition.")
        raise Refusal(
            f'"{row.name}" is not a sample of this campaign, and the row gives no target '
            f"composition.{nearest(row.name, sorted(self._pending))}"
        )

    def _rounded_from(self, candidate: Candidate) -> list[Record]:
        """The ordered samples whose target composition equals the candidate's, up to rounding."""
        asked = self._ledger.asked
        rows = np.flatnonzero(self._are_same(candidate, self._targets)) if asked else ()
        return [asked[row] for row in rows if not asked[row].was_never_made]

    def _are_same(self, given: Candidate, targets: Floats, leeways: Floats | float = 0) -> Bools:
        """For each composition in `targets`, whether `given` equals it up to rounding.

        `targets` and their rounding errors `leeways` are in at%: (..., elements) -> (...).
        """
        space = self._spec.space
        amounts, leeway = 100 * as_fractions([given.composition, given.leeway], space.elements)
        return space.same(amounts, targets, np.maximum(leeway, leeways), space.elements)

    def _check_same(self, record: Record, row: Row) -> None:
        """Refuses a row whose composition or treatment is not that of the sample which it names."""
        sample = replace(record.sample.candidate, treatment=self._treatment(record))
        order = self._spec.space.elements
        given = Candidate(row.composition or sample.composition, row.treatment, row.leeway)
        same = given.composition == sample.composition or self._are_same(
            given, *100 * as_fractions([sample.composition, sample.leeway], order)
        )
        if row.if_atomic and not same:
            same = self._are_same(row.if_atomic, 100 * as_fractions([sample.composition], order)[0])
        if not (same and same_treatment(given.treatment, sample.treatment)):
            raise Refusal(
                f"{row.name} is {self._spec.space.label(sample)}, and this row says "
                f"{self._spec.space.label(given)}. A measured composition goes in columns such as "
                f"measured_{order[0]}."
            )

    def _check_not_copied(self, row: Row, alike: list[Record]) -> None:
        """Refuses a row that is read in wt%, although its numbers are an ordered sample's in at%.

        The batch sheets are in at%, whatever [columns] says of the lab's own files.
        """
        if self._spec.space.by_weight or not row.if_atomic:
            return
        for record in self._rounded_from(row.if_atomic):
            if record in alike:
                continue
            alloy = formula(record.sample.composition, self._spec.space.elements)
            raise Refusal(
                f"in at% this is {record.id} ({alloy}), but unit under [columns] makes it another "
                "alloy, in wt%. Give the sample_id, or put at% or wt% in the header or the formula."
            )

    def _new_sample(self, row: Row, candidate: Candidate) -> Sample:
        """Creates an imported sample of this alloy."""
        sample = Sample(next(self._ids), IMPORTED, candidate.composition, candidate.treatment)
        sample.leeway = candidate.leeway
        self._create(sample)
        return sample

    def _create(self, fact: Fact) -> None:
        """Adds a fact to the ledger and to `created`."""
        self.created.append(fact)
        self._ledger.add([fact])


def has_results(row: Row) -> bool:
    """Whether a row has any value, such as a result, status or note, outside unread columns."""
    return any(value.property != "details" for value in row.values)


def is_void(record: Record, row: Row) -> bool:
    """Whether a row may reuse the name of this sample, because it is a withdrawn import.

    That lets a corrected file give the name another composition.
    """
    withdrawn = record.sample.batch == IMPORTED and record.stage == Stage.CANCELLED
    renamed = bool(row.composition) and row.name != record.id
    return withdrawn and renamed and not any(record.values.values())
