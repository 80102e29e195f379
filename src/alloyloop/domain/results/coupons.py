"""Which coupon of which melt a row is about, under [melts].

The melt is that of the sample which the row names, or the one that it names itself, or else the one
with its composition. Within the melt, the treatment tells the coupon.
"""

import json
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from functools import cached_property

from alloyloop.domain.alloys.composition import (
    AlloyKey,
    Candidate,
    Treatment,
    alloy_key,
    largest_gap,
    same_treatment,
    setting,
)
from alloyloop.domain.errors import Refusal, nearest
from alloyloop.domain.record.castings import analysed
from alloyloop.domain.record.facts import IMPORTED, OF_MELT, MeltName, Sample
from alloyloop.domain.record.ids import id_parts, is_melt_id
from alloyloop.domain.record.ledger import Ledger, Record
from alloyloop.domain.record.melts import new_melt_ids, record_for_melt
from alloyloop.domain.record.states import Stage
from alloyloop.domain.results.matching import Matcher, NeverWentOut, has_results, is_void
from alloyloop.domain.results.rows import Row, RowValue
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.lab import LabStatus
from alloyloop.domain.spec.process import applicable

_SAME_ANALYSIS = 1e-4
"""The largest gap between two analyses that are the same, in at%."""
_OF_A_MELT = ("composition", "status", "notes", "details")
"""What a row can say of a whole melt."""


def matcher_for(spec: Spec, ledger: Ledger, unfinished: Collection[str]) -> Matcher:
    """A `CouponMatcher` if the spec has [melts], and otherwise a plain `Matcher`."""
    return (CouponMatcher if spec.melts else Matcher)(spec, ledger, unfinished)


class CouponMatcher(Matcher):
    """Finds the coupon that each row is about. Each sample that it creates belongs to a melt."""

    def __init__(self, spec: Spec, ledger: Ledger, unfinished: Collection[str]) -> None:
        super().__init__(spec, ledger, unfinished)
        self._melt_ids = new_melt_ids(spec, ledger, IMPORTED)
        self._stated_settings: dict[str, Treatment] = {}
        self._melts_by_alloy: dict[AlloyKey, dict[str, None]] = defaultdict(dict)
        self._unnamed_imports: dict[AlloyKey, list[Record]] = defaultdict(list)
        self._above = Row(0)
        for record in (r for r in ledger.records.values() if not r.sample.place):
            key = alloy_key(record.sample.composition)
            self._melts_by_alloy[key][record.melt] = None
            if record.sample.batch == IMPORTED and not self._lab_name(record.melt):
                self._unnamed_imports[key].append(record)

    def match(self, row: Row) -> Record | None:
        """The coupon that a row is about, which may be new. None if it has no id and no result.

        It also stores the row's heat name, and any `of_melt` settings that the melt did not have.
        """
        self._carry_heat_down(row)
        record = super().match(row)
        melt = record.sample.melt if record else self._ledger.melt_named(row.heat)
        if melt and row.lab_heat:
            self._note_heat(melt, replace(row, name=row.name or row.heat, heat=row.lab_heat))
        if record and record.casting:
            first = record.casting.coupons[0].sample.treatment
            if stated := {k: v for k, v in self._of_melt(row.treatment).items() if k not in first}:
                self._stated_settings[record.melt] = self._settings(record.melt) | stated
                text = json.dumps(stated, sort_keys=True)
                row.values.insert(0, RowValue("treatment", None, text, "", OF_MELT))
        return record

    def _carry_heat_down(self, row: Row) -> None:
        """Copies the heat name from the row above, if this row has none and the same composition.

        A lab often writes the name only on the first row of a heat.
        """
        above, is_known = self._above, row.name and self._ledger.named(row.name)
        row.heat = row.heat or row.lab_heat
        if row.composition and row.composition == above.composition and not (row.heat or is_known):
            is_alike = same_treatment(self._of_melt(above.treatment), row.treatment)
            row.heat = above.heat if is_alike else ""
        self._above = replace(row)

    def _find(self, row: Row) -> Record | None:
        """The existing or new coupon that a row is about, by its name, heat or composition."""
        ledger = self._ledger
        named = ledger.named(row.name) if row.name else None
        if row.name and not row.composition and ledger.is_retired(row.name):
            self._refuse_retired(row)
        if named and named.sample.place:
            return super()._find(row)
        if named and not (is_void(named, row) or named.id in self._unfinished):
            return self._by_sample(named, row)
        if not named and row.name and (melt := ledger.melt_named(row.name)):
            self._note_heat(melt, row)
            row.name, row.heat = "", row.name
        if not row.heat or (named and named.id in self._unfinished and self._is_same(named, row)):
            return super()._find(row)
        if not (row.name or has_results(row)):
            if (melt := ledger.melt_named(row.heat)) and ledger.coupons_of(melt):
                self._check_settings(melt, row)
            return None
        if named and named.id in self._unfinished:
            self.displaced.add(named.id)
        if not row.name and (earlier := self._imported_without_heat(row)):
            return earlier
        if melt := self._known_melt(row) or self._ordered_melt(row):
            return self._in_melt(melt, row)
        return self._adopt(row, self._new_sample(row, self._candidate(row)), is_new=True)

    def _by_sample(self, named: Record, row: Row) -> Record | None:
        """The sample `named`, or another coupon of its melt if the row has another treatment.

        In the second case, it is None if the row has no result.
        """
        if named.sample.melt:
            self._note_heat(named.melt, row)
            self._check_settings(named.melt, row)
        if same_treatment(self._treatment(named), row.treatment):
            return super()._find(row)
        self._check_melt(named.melt, row)
        if not has_results(row):
            return None
        # The specimen keeps the name that the lab gave the value under.
        label = named.short_name if named.sample.batch == IMPORTED else named.id
        kept = {k: v for k, v in self._treatment(named).items() if k not in row.blank}
        treatment = applicable(self._spec.process, kept | row.treatment)
        record = self._coupon(named.melt, replace(row, name="", treatment=treatment))
        row.specimen = f"{label} {row.specimen}".strip()
        return record

    def _in_melt(self, melt: str, row: Row) -> Record:
        """The coupon of this melt that a row is about, which may be new.

        For a row about the whole melt, it is the coupon that stores the melt's values.
        """
        self._check_melt(melt, row)
        if row.name or row.treatment.keys() - {*self._spec.melt_variables}:
            return self._coupon(melt, row)
        coupons = self._ledger.coupons_of(melt)
        of_coupon = [value for value in row.values if value.property not in _OF_A_MELT]
        if not of_coupon:
            row.values = melt_values(melt, row.values)
            row.specimen = melt
            return record_for_melt(coupons)
        if any(record.sample.batch != IMPORTED for record in coupons):
            names = [variable.name for variable in self._spec.process if not variable.of_melt]
            raise Refusal(
                f"{row.heat} is a melt, and {of_coupon[0].property} belongs to one of its coupons. "
                f"Give the sample_id, or the treatment ({', '.join(names)})."
            )
        return self._coupon(melt, row)

    def _coupon(self, melt: str, row: Row) -> Record:
        """The melt's coupon that has the row's treatment, or a new one."""
        coupons = self._ledger.coupons_of(melt)
        fits = [r for r in coupons if self._is_treated_alike(r, row) and not _was_turned_down(r)]
        fits = self._awaited([r for r in fits if not self._is_set_apart(r, row)], row)
        if len(fits) > 1:
            fits = [
                r for r in fits if self._treatment(r) == self._settings(melt) | row.treatment
            ] or fits
        if len(fits) > 1 and all(self._treatment(r) == self._treatment(fits[0]) for r in fits):
            imported = [r for r in fits if r.sample.batch == IMPORTED]
            restated = [r for r in fits if _is_restated(r, row)]
            fits = (
                restated[:1] or [r for r in fits if r.id in self._pending] or imported[:1] or fits
            )
        if len(fits) > 1:
            raise Refusal(
                f"it could be {' or '.join(record.id for record in fits[:4])}, which are coupons "
                f"of {melt}. Give the sample_id or the whole treatment."
            )
        if fits:
            return self._adopt(row, fits[0].sample, is_new=False)
        return self._adopt(row, self._new_coupon(melt, row.treatment), is_new=True)

    def _adopt(self, row: Row, sample: Sample, is_new: bool) -> Record:
        """Assigns a row to the coupon `sample`, found without its id, and returns its record.

        A row with a blank treatment may be of an untreated piece, so it is refused for an ordered
        coupon.
        """
        blank = [n for n in sample.treatment if n in row.blank - {*self._spec.melt_variables}]
        if blank and sample.batch != IMPORTED:
            raise Refusal(
                f"{blank[0]} is blank. If this is {sample.id}, write "
                f"{setting(sample.treatment[blank[0]])} there, or give the sample_id. For a piece "
                "that did not have that step, give its time as 0."
            )
        return super()._adopt(row, sample, is_new)

    def _new_sample(self, row: Row, candidate: Candidate) -> Sample:
        """Creates a coupon of the melt with this composition, or the first coupon of a new melt."""
        if not row.heat and (melt := self._melt_like(candidate)):
            return self._new_coupon(melt, candidate.treatment)
        ledger, heat = self._ledger, row.heat
        # The lab's name is the id, unless it could be taken for another melt or for a sample.
        is_usable = heat and not (id_parts(heat) or ledger.melt_named(heat))
        melt = heat if is_usable else next(self._melt_ids)
        sample = Sample(next(self._ids), IMPORTED, candidate.composition, candidate.treatment)
        sample.leeway, sample.melt = candidate.leeway, melt
        self._create(sample)
        self._melts_by_alloy[alloy_key(candidate.composition)][melt] = None
        if heat and not is_usable:
            self._create(MeltName(heat, melt))
        return sample

    def _new_coupon(self, melt: str, treatment: Treatment) -> Sample:
        """Creates an imported coupon of this melt, under this treatment."""
        first = self._ledger.coupons_of(melt)[0].sample
        known = self._settings(melt) | treatment
        in_order = {
            variable.name: known[variable.name]
            for variable in self._spec.process
            if variable.name in known
        }
        sample = Sample(next(self._ids), IMPORTED, first.composition, in_order)
        sample.leeway, sample.melt = first.leeway, melt
        self._create(sample)
        return sample

    def _candidate(self, row: Row) -> Candidate:
        """The composition and treatment of a row. Refuses an unknown heat without a composition."""
        has_analysis = any(value.property == "composition" for value in row.values)
        may_be_analysed = has_analysis and not (self._pending or self._under_test)
        if row.heat and not (row.composition or may_be_analysed):
            raise Refusal(
                f'"{row.heat}" is not a melt of this campaign, and the row gives no target '
                f"composition.{nearest(row.heat, list(self._ledger.melts)[-200:])}"
            )
        return super()._candidate(row)

    def _known_melt(self, row: Row) -> str | None:
        """The id of the melt that has the row's heat name, or None.

        The name of a withdrawn import is free for another alloy.
        """
        if not (melt := self._ledger.melt_named(row.heat)):
            return None
        if not (coupons := self._ledger.coupons_of(melt)):
            raise Refusal(f"{row.heat} is a library. Give the sample_id of the point.")
        is_empty = all(r.id in self._unfinished or is_void(r, row) for r in coupons)
        return (
            None if is_empty and not self._is_same(coupons[0], replace(row, treatment={})) else melt
        )

    def _ordered_melt(self, row: Row) -> str | None:
        """The id of the awaited melt with the row's composition and no lab name yet, or None.

        The row's heat name becomes that melt's lab name. It refuses a row that fits several melts.
        """
        if not row.composition or is_melt_id(row.heat) or not self._pending:
            return None
        ordered = self._rounded_from(self._candidate(row))
        awaited = [r for r in ordered if r.id in self._pending and not self._lab_name(r.melt)]
        awaited = [r for r in awaited if same_treatment(self._settings(r.melt), row.treatment)]
        awaited = [r for r in awaited if self._is_treated_alike(r, row)] or awaited
        melts = list(dict.fromkeys(record.melt for record in awaited))
        if len(melts) > 1:
            raise Refusal(
                f"{row.heat} could be {' or '.join(melts[:4])}, which share this composition. Give "
                "the sample_id."
            )
        if melts:
            self._create(MeltName(row.heat, melts[0]))
        return melts[0] if melts else None

    def _imported_without_heat(self, row: Row) -> Record | None:
        """The sample that an earlier import of this row created without a heat name, or None."""
        earlier = self._unnamed_imports.get(alloy_key(row.composition or {}), ())
        matches = (r for r in earlier if self._is_treated_alike(r, row) and _is_restated(r, row))
        return next(matches, None)

    def _melt_like(self, candidate: Candidate) -> str | None:
        """The id of the cast melt with this composition and these `of_melt` settings, or None.

        Of several, it is the imported one that has no name.
        """
        melts = list(self._melts_by_alloy.get(alloy_key(candidate.composition), ()))
        if not melts:
            near = self._rounded_from(candidate) or self._imported_as(candidate)
            melts = list(dict.fromkeys(r.melt for r in near if not r.sample.place))
        settings = self._of_melt(candidate.treatment)
        melts = [
            m for m in melts if same_treatment(self._settings(m), settings) and self._is_cast(m)
        ]
        if len(melts) > 1:
            imported = (m for m in melts if self._ledger.coupons_of(m)[0].sample.batch == IMPORTED)
            unnamed = (m for m in imported if m in self._ledger.melts and not self._lab_name(m))
            return next((m for m in unnamed if self._settings(m) == settings), None)
        return melts[0] if melts else None

    def _is_cast(self, melt: str) -> bool:
        """Whether some coupon of the melt has gone out and has not failed."""
        coupons = self._ledger.coupons_of(melt)
        return any(record.went_out(self._spec) and not record.has_failed for record in coupons)

    def _note_heat(self, melt: str, row: Row) -> None:
        """Stores the row's heat name as the lab's name for this melt.

        It refuses a name that belongs to another melt, and a second name for this one.
        """
        if not row.heat or (known := self._ledger.melt_named(row.heat)) == melt:
            return
        if known or is_melt_id(row.heat) or self._lab_name(melt):
            raise Refusal(
                f"{row.name} is of the melt {self._lab_name(melt) or melt}, and this row says "
                f"{row.heat}. Correct the row. If that column does not name melts, list it in "
                "ignore under [columns]."
            )
        self._create(MeltName(row.heat, melt))

    def _lab_name(self, melt: str) -> str:
        """The lab's own name for a melt. Empty if it has only an id of this campaign."""
        if names := self._ledger.melt_names.get(melt):
            return names[0]
        is_ours = melt in self._ledger.records or (is_melt_id(melt) and self._is_issued(melt))
        return "" if is_ours else melt

    def _is_issued(self, melt: str) -> bool:
        """Whether this campaign made the melt's id, and did not read it from an imported file."""
        ordered = self._ledger.melts[melt][0].sample.batch != IMPORTED
        return ordered or melt.startswith(self._imported_prefix)

    @cached_property
    def _imported_prefix(self) -> str:
        """How the ids begin that this campaign gives to imported samples and melts."""
        return f"{self._ledger.prefix(self._spec)}-{IMPORTED:03}-"

    def _check_melt(self, melt: str, row: Row) -> None:
        """Refuses a row whose composition or `of_melt` settings differ from the melt's.

        It also refuses a row without a composition if no coupon of the melt has gone out.
        """
        coupons, space = self._ledger.coupons_of(melt), self._spec.space
        if not self._is_same(coupons[0], replace(row, treatment={})):
            raise Refusal(
                f"{row.heat or row.name} is {space.formula(coupons[0].sample.composition)}, and "
                f"this row says {space.formula(row.composition or {})}. A melt has one "
                "composition. A measured one goes in columns such as "
                f"measured_{space.elements[0]}."
            )
        self._check_settings(melt, row)
        if not (row.composition or any(record.went_out(self._spec) for record in coupons)):
            raise NeverWentOut.of(melt)

    def _check_settings(self, melt: str, row: Row) -> None:
        """Refuses a row whose `of_melt` settings differ from those of the melt."""
        for name, known in self._settings(melt).items():
            if (given := row.treatment.get(name, known)) != known:
                raise Refusal(
                    f"the melt {melt} has {name} = {setting(known)}, and this row says "
                    f"{setting(given)}. All the coupons of a melt share it (of_melt). If it was "
                    "cast otherwise than ordered, `cancel` it, and import its results with their "
                    "composition, under a heat name of your own and without our ids."
                )

    def _is_same(self, record: Record, row: Row) -> bool:
        """Whether a row's composition and treatment agree with those of a sample."""
        try:
            self._check_same(record, row)
        except Refusal:
            return False
        return True

    def _settings(self, melt: str) -> Treatment:
        """The melt's `of_melt` variables, with those that this file has stated so far."""
        first = self._ledger.coupons_of(melt)[0]
        return self._of_melt(first.treatment) | self._stated_settings.get(melt, {})

    def _of_melt(self, treatment: Treatment) -> Treatment:
        """The `of_melt` settings in a treatment."""
        return {name: treatment[name] for name in self._spec.melt_variables if name in treatment}


def melt_values(melt: str, values: list[RowValue]) -> list[RowValue]:
    """The values to record, of those that a row gives for a whole melt.

    The status `done` is dropped, since it settles no coupon, and `cancelled` is refused.
    """
    statuses = {value.text for value in values if value.property == "status"}
    if LabStatus.CANCELLED in statuses:
        raise Refusal(f"{melt} is a melt. To drop all its awaited coupons, use `cancel`.")
    return [v for v in values if (v.property, v.text) != ("status", LabStatus.DONE)]


def _was_turned_down(record: Record) -> bool:
    """Whether a sample was rejected or withdrawn, and has no value."""
    return record.stage in (Stage.REJECTED, Stage.WITHDRAWN) and not any(record.values.values())


def _is_restated(record: Record, row: Row) -> bool:
    """Whether the row only repeats the sample's numbers, in the properties that both have.

    They must share at least one property. Retracted values count too.
    """
    known = (m for same in (*record.values.values(), record.retracted) for m in same)
    numbers = {(m.property, m.number) for m in known if m.number is not None}
    given = {(v.property, v.number) for v in row.values if v.number is not None}
    shared = {name for name, _ in numbers} & {name for name, _ in given}
    return bool(shared) and all(pair in numbers for pair in given if pair[0] in shared)


def repeats_the_melt(record: Record, value: RowValue) -> bool:
    """Whether a value is an analysis that only repeats that of the coupon's melt, as exports do."""
    if value.property != "composition" or not (record.casting and record.casting.composition):
        return False
    given = analysed(value.text, value.unit)
    of_coupon = (analysed(m.text, m.unit) for m in record.statements("composition"))
    if any(largest_gap(given, known) < _SAME_ANALYSIS for known in of_coupon):
        return False
    others = (r for r in record.casting.coupons if r is not record)
    corrected = (m for r in others for m in r.retracted if m.property == "composition")
    known = [record.casting.composition, *(analysed(m.text, m.unit) for m in corrected)]
    return any(largest_gap(given, composition) < _SAME_ANALYSIS for composition in known)
