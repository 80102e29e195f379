"""Which values of a file are new, which repeat the record, and which contradict it."""

import json
import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from math import isclose

from alloyloop.advice import ANY_FOLDER, Command, Place, Remedy
from alloyloop.domain.alloys.composition import from_weights, normalised
from alloyloop.domain.errors import Refusal
from alloyloop.domain.quantities.numbers import SIGNS
from alloyloop.domain.record.facts import OTHER_CONDITIONS, Measurement
from alloyloop.domain.record.ids import id_key
from alloyloop.domain.record.ledger import Record, phase_key
from alloyloop.domain.record.points import site_in
from alloyloop.domain.results.rows import Row, RowValue
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.lab import LabStatus
from alloyloop.domain.text import cell_text

Entry = tuple[Row, RowValue]
"""A value of a file, with the row that it stands in."""
SUPERSEDE = Command("import", ANY_FOLDER, "FILE", supersede=True, reason=...)
"""The command that lets a file replace the values that it contradicts."""
IF_REVISED = Remedy("If it is a revised sheet", SUPERSEDE)


class BadEntries(Refusal):
    """The refusal of rows whose values cannot join those that their sample has."""

    def __init__(self, faults: dict[int, Refusal]) -> None:
        super().__init__("Some values cannot join those of their sample.")
        self.faults = faults
        """The refusal of each row, by the row's number."""


@dataclass(frozen=True)
class Source:
    """The file or lab answer that rows of results come from."""

    name: str
    file: str | None = None
    """The hash of its bytes."""
    sheet: str = ""
    has_means: bool = False
    """Whether a value in it may be the mean of recorded replicates, as in NIMO's files."""
    rules: str = ""
    """A digest of the column rules that it is read with."""
    methods: Mapping[str, str] | None = None
    """By property, how its values were obtained. None unless it is attached to its samples."""


@dataclass
class ValueComparison:
    """The comparison of one file's values with those that are recorded."""

    spec: Spec
    source: Source
    supersede: bool
    """Whether the file's values replace those that they contradict."""
    cut_off: set[int]
    """The ids of the measurements that give way to this file even without `supersede`."""
    corrected: set[int]
    """The measurements that a person has corrected or withdrawn one by one."""
    retracted_again: list[tuple[str, str]] = field(default_factory=list)
    """The file's values that stay out because they were retracted: a sample, and `name=value`."""

    def compare(
        self, record: Record, name: str, entries: list[Entry]
    ) -> tuple[list[Entry], list[Measurement]]:
        """Compares a file's values of one property with those that a sample has.

        Returns the entries that are new, and the recorded measurements that they supersede. Raises
        `BadEntries` for a conflict.
        """
        if entries and entries[0][1].number is None:
            if name == "composition":
                self._check_analyses(record, entries)
            # A label repeated on each replicate's row is one statement.
            is_local = name in ("phase", "composition")
            once = {
                (row.specimen, is_local and row.site, self.key(given)): (row, given)
                for row, given in entries[::-1]
            }
            distinct = reversed(once.values())
            entries = [(row, given) for row, given in distinct if not self._sums_up(record, given)]
        mean = record.mean(name) if self.source.has_means and len(entries) == 1 else None
        is_the_mean = mean is not None and isclose(entries[0][1].number or 0, mean, rel_tol=1e-9)
        # NIMO's files give a recorded bound back as a bare number.
        if is_the_mean and entries[0][1].bound in ("", SIGNS[record.bound(name)]):
            return [], []
        recorded = record.values.get(name, [])
        has_value = record.values.get(name.removesuffix("_sd"))
        if not recorded and (not record.retracted or (self.supersede and not has_value)):
            return entries, []
        new, unmatched = self._pair_off(entries, recorded)
        # A revised sheet may still have the mistake that a person has corrected in the record.
        retracted = (m for m in record.retracted if not self.supersede or m.id in self.corrected)
        unseen, _ = self._pair_off(new, [m for m in retracted if m.property == name])
        stale = len(new) - len(unseen)
        if stale and name != "details":
            kept = {id(given) for _, given in unseen}
            changes = (f"{name}={self._shown(given)}" for _, given in new if id(given) not in kept)
            self.retracted_again += [(record.id, change) for change in changes]
        gone = [value for value in unmatched if value.id in self.cut_off]
        # A superseded value in the file stands for the one that replaced it.
        excused = {value.id for value in [m for m in unmatched if m.replaces][:stale] + gone}
        rivals = [m for m in unmatched if m.id not in excused and self._exclusive(m)]
        specimens = {id_key(row.specimen) for row, given in unseen if self._exclusive(given)}
        rivals = [m for m in rivals if "" in specimens or id_key(m.specimen) in specimens]
        rivals = _at_the_same_sites(record, rivals, [row for row, _ in unseen])
        if name.endswith(OTHER_CONDITIONS):
            conditions = {given.conditions for _, given in unseen}
            rivals = [m for m in rivals if m.conditions in conditions]
        if rivals and (not self.supersede or any(map(self._is_sibling, rivals))):
            named = {"", *(id_key(value.specimen) for value in rivals)}
            clashing = [entry for entry in unseen if id_key(entry[0].specimen) in named] or unseen
            raise BadEntries({e[0].number: self._conflict(record, rivals, *e) for e in clashing})
        return unseen, gone + rivals

    def mislabelled(
        self, record: Record, name: str, new: list[Entry], groups: Mapping[str, list[Entry]]
    ) -> list[Measurement]:
        """The recorded values that a revised file gives again under other test conditions.

        Only those count that met the property's `where` and now do not, or the reverse. `new` has
        the file's new values of `name`, and `groups` all its values by property. Without
        `supersede`, such a value from a file of the same name raises `BadEntries`.
        """
        plain = name.removesuffix(OTHER_CONDITIONS)
        other = plain + OTHER_CONDITIONS if name == plain else plain
        restated = {given.number for _, given in groups.get(other, ())}
        moved = []
        for value in record.values.get(other, ()):
            for row, given in new if self.supersede or value.source == self.source.name else ():
                is_same = given.number == value.number and value.number not in restated
                if is_same and value not in moved and given.conditions != value.conditions:
                    if not self.supersede:
                        raise BadEntries({row.number: self._relabelled(record, row, given)})
                    moved.append(value)
        return moved

    def _relabelled(self, record: Record, row: Row, given: RowValue) -> Refusal:
        """The refusal of a value that the same file gave before, under other conditions."""
        return Refusal(
            f"{record.id} has this value from the same file already, under other conditions.",
            IF_REVISED,
            place=Place(self.source.name, row.number, given.column),
        )

    def _check_analyses(self, record: Record, entries: list[Entry]) -> None:
        """Refuses the analyses that leave an element of the sample's target blank."""
        faults = {}
        for row, given in entries:
            try:
                check_complete(record, given)
            except Refusal as refusal:
                faults[row.number] = refusal.placed(Place(self.source.name, row.number))
        if faults:
            raise BadEntries(faults)

    def _is_sibling(self, value: Measurement) -> bool:
        """Whether a recorded value is from another sheet of the workbook that is being read."""
        return value.file == self.source.file and value.sheet not in ("", self.source.sheet)

    def _pair_off(
        self, entries: list[Entry], known: Iterable[Measurement]
    ) -> tuple[list[Entry], list[Measurement]]:
        """The `entries` and the `known` measurements that are left once equal values are paired.

        A pair must be of the same specimen, but a blank specimen name matches any. The exception is
        a single entry whose name shows a later specimen, such as `2`.
        """
        waiting: dict[Hashable, dict[str, list[Measurement]]] = defaultdict(dict)
        for value in known:
            waiting[self.key(value)].setdefault(id_key(value.specimen), []).append(value)
        # A sheet may gain a specimen column; but on its own, a second specimen is a new one.
        later = len(entries) == 1 and not re.fullmatch(
            r"|a|(.*\D)?0*1", id_key(entries[0][0].specimen)
        )
        for loosely in (False,) if later else (False, True):
            left = []
            for row, given in entries:
                equal, specimen = waiting.get(self.key(given), {}), id_key(row.specimen)
                if not loosely:
                    partners = equal.get(specimen)
                else:
                    partners = (
                        equal.get("") if specimen else next(filter(None, equal.values()), None)
                    )
                if partners:
                    partners.pop()
                else:
                    left.append((row, given))
            entries = left
        return entries, [m for equal in waiting.values() for same in equal.values() for m in same]

    def key(self, value: RowValue | Measurement) -> Hashable:
        """A key that is equal for two values of one property if they say the same."""
        if value.number is not None:
            # Spreadsheets keep 15 digits, so the last ones change when a file is saved again.
            conditions = value.conditions if value.property.endswith(OTHER_CONDITIONS) else ""
            return f"{value.bound}{value.number + 0.0:.12g}{conditions}"
        if value.property == "phase":
            return phase_key(value.text, self.spec)
        if value.property == "composition":
            convert = from_weights if value.unit == "wt%" else normalised
            amounts = convert(json.loads(value.text))
            return tuple((name, round(amount, 4)) for name, amount in amounts.items())
        return value.text

    def _shown(self, value: RowValue | Measurement) -> str:
        """A value as a message shows it: a number, a bound, a level or a text."""
        if value.number is None:
            return value.text
        name = value.property.removesuffix(OTHER_CONDITIONS)
        return cell_text(self.spec.cell(name, value.number, value.bound))

    def _exclusive(self, value: RowValue | Measurement) -> bool:
        """Whether a different value of the same property would contradict this one."""
        if value.property == "status":
            return value.text != LabStatus.CANCELLED
        if value.property == "phase":
            return self.spec.feasibility is not None
        return value.property not in ("notes", "treatment", "details")

    def _sums_up(self, record: Record, given: RowValue) -> bool:
        """Whether a file's text value is only the sample's recorded ones, joined or averaged.

        `export` writes several notes, phase labels or analyses in that way.
        """
        known = record.texts(given.property)
        if len(known) < 2:
            return False
        if given.property == "composition":
            mean = RowValue("composition", None, json.dumps(record.measured_composition), "")
            return self.key(given) == self.key(mean)
        if given.property == "phase":
            return ";" in given.text and given.text == record.phase(self.spec)
        return given.text == "; ".join(known)

    def _conflict(
        self, record: Record, rivals: list[Measurement], row: Row, given: RowValue
    ) -> Refusal:
        """The refusal, with remedies, of a value that contradicts the recorded values `rivals`."""
        place = Place(self.source.name, row.number, given.column)
        said = self._shown(given)
        if given.given_unit:
            written = given.text.removesuffix(given.given_unit).strip()
            said = f"{written} {given.given_unit}, which is {said} {given.unit}"
        recorded = ", ".join(map(self._shown, rivals[:6]))
        cause = f"{record.id} already has {recorded}, and this file says {said}."
        if sheet := next((m.sheet for m in rivals if self._is_sibling(m)), ""):
            remedy = Remedy(
                f'The other value is on the sheet "{sheet}". Fix one of them, add a '
                f'specimen column, or read one sheet only: sheet = "{sheet}" under [columns].'
            )
            return Refusal(cause, remedy, place=place)
        remedies, replicated = [], len(record.values[given.property]) > 1
        if (
            given.property != "composition"
            and not given.property.endswith(OTHER_CONDITIONS)
            and len(rivals) == 1
            and (given.number is not None or not replicated)
        ):
            change = f"{given.property}={self._shown(given)}"
            only = self._shown(rivals[0]) if replicated else None
            correct = Command("correct", ANY_FOLDER, record.id, change, only=only, reason=...)
            remedies.append(Remedy("If the file is right", correct))
        as_specimen = Remedy(
            "If it is another specimen, add a specimen column, or repeat the earlier value's row. "
            "`correct` changes single values."
        )
        return Refusal(cause, *remedies, IF_REVISED, as_specimen, place=place)


def _at_the_same_sites(
    record: Record, rivals: list[Measurement], rows: list[Row]
) -> list[Measurement]:
    """The recorded values in `rivals` that were measured at these rows' sites, or an unknown one.

    All `rivals` are returned unless each row has a position and an analysis. Rows that were
    analysed at other positions contradict nothing. They may start a library.
    """
    if not (rivals and all(row.site and row.has_analysis for row in rows)):
        return rivals
    cells, sites = record.details_by_row(), {row.site for row in rows if row.site}
    layouts = {site.axes for site in sites}
    located = ((value, site_in(cells.get(record.origin_of(value), {}))) for value in rivals)
    return [m for m, site in located if not site or site in sites or {site.axes} != layouts]


def check_complete(record: Record, analysis: RowValue) -> None:
    """Refuses an analysis that leaves blank an element of the sample's target composition."""
    if blank := record.sample.composition.keys() - json.loads(analysis.text).keys():
        raise Refusal(
            f"the measured {min(blank)} is blank, but the target of {record.id} contains it. "
            "Write 0 if none was found."
        )
