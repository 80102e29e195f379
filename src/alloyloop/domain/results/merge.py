"""A file's rows as new facts: samples, values and retractions."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count

from alloyloop.advice import Place, Remedy
from alloyloop.domain.errors import Refusal
from alloyloop.domain.quantities.units import conversion, is_temperature, same_unit
from alloyloop.domain.quantities.vocabulary import is_logarithm
from alloyloop.domain.record.conditions import (
    Observation,
    disagreements,
    recorded_observations,
    refusal_for,
    remedy_for,
)
from alloyloop.domain.record.facts import (
    CUT_OFF,
    IMPORTED,
    TO_A_POINT,
    Fact,
    Measurement,
    Move,
    Retraction,
    Sample,
)
from alloyloop.domain.record.ledger import Ledger, Record
from alloyloop.domain.record.pending_events import PendingEvent
from alloyloop.domain.record.states import EventKind, IntakeOutcome, Stage
from alloyloop.domain.results.bad_rows import BadRows
from alloyloop.domain.results.comparison import (
    SUPERSEDE,
    BadEntries,
    Entry,
    Source,
    ValueComparison,
)
from alloyloop.domain.results.coupons import matcher_for, repeats_the_melt
from alloyloop.domain.results.plausibility import withholdings
from alloyloop.domain.results.point_matching import PointMatcher, check_analysed
from alloyloop.domain.results.rows import Row, RowValue
from alloyloop.domain.results.same_test import adopt_specimens, settle_summaries
from alloyloop.domain.results.spots import name_libraries
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.text import counted


@dataclass
class Merge:
    """What the rows of one table add to the record."""

    facts: list[Fact] = field(default_factory=list)
    matched: dict[int, str] = field(default_factory=dict)
    """The id of the sample that each row is about, by the row's number."""
    retracted_again: list[tuple[str, str]] = field(default_factory=list)
    """The values that stay out because they were retracted: a sample, and `name=value`."""
    ruled_out: int = 0
    """How many rows were measured under other conditions than a `where` asks for."""
    idle: int = 0
    """How many rows have neither a sample nor a result."""
    moved: set[int] = field(default_factory=set)
    """The measurements that only repeat, on a point, what its library had been given."""
    summaries: int = 0
    """How many values were left out, as they only sum up a test that is recorded."""

    @classmethod
    def of(cls, sheets: Sequence["Merge"]) -> "Merge":
        """One `Merge` for all the sheets of a file. The keys of `matched` count up from 0."""
        return cls(
            [fact for sheet in sheets for fact in sheet.facts],
            dict(enumerate(name for sheet in sheets for name in sheet.matched.values())),
            [value for sheet in sheets for value in sheet.retracted_again],
            sum(sheet.ruled_out for sheet in sheets),
            sum(sheet.idle for sheet in sheets),
            {number for sheet in sheets for number in sheet.moved},
            sum(sheet.summaries for sheet in sheets),
        )

    @property
    def new_values(self) -> list[Measurement]:
        """The new measurements, without unread columns and values that only moved to a point."""
        return [value for value in self.values if value.id not in self.moved]

    @property
    def new_samples(self) -> list[Sample]:
        """The samples that the rows add, with the points of libraries."""
        return [fact for fact in self.facts if isinstance(fact, Sample)]

    @property
    def values(self) -> list[Measurement]:
        """The measurements in `facts`, without the `details` that hold the unread columns."""
        return [f for f in self.facts if isinstance(f, Measurement) and f.property != "details"]


@dataclass(frozen=True)
class ResultsImported(PendingEvent):
    """A result file that is accepted. `samples` are those that its rows are about."""

    kind = EventKind.RESULTS_RECORDED
    file: str
    merged: Merge
    unread: Sequence[str]
    """The sheets and columns that are kept, but that the models do not learn from."""
    skipped_rows: BadRows
    spec_is_refused: bool
    """Whether it was read under an earlier campaign.toml, because the present one is refused."""
    remark_on_encoding: str
    batches_from_cut_off_row: Sequence[int]
    """The batches that were proposed from an unfinished row, which this file replaces."""
    remarks: Sequence[str]
    """What its reader noticed, and what its values mean for the other coupons of their melts."""


@dataclass
class CutOff:
    """What came from the unfinished last rows of files that the present one continues."""

    values: list[Measurement] = field(default_factory=list)
    samples: set[str] = field(default_factory=set)
    """The ids of the samples that only such a row gave."""


def merge(
    spec: Spec,
    ledger: Ledger,
    rows: list[Row],
    source: Source,
    supersede: bool = False,
    unfinished: CutOff | None = None,
    bad: BadRows | None = None,
    uses_up_rows: bool = False,
) -> Merge:
    """Adds the samples, values and retractions from `rows` to `ledger`, and returns those facts.

    With `supersede`, the rows replace the recorded values that they contradict. Without it, they
    replace only the values in `unfinished` (from a half-written row) that they do not repeat.

    Bad rows are refused together, and some facts may have been added by then. Given `bad`, they are
    noted there instead, and the caller must discard the facts. `uses_up_rows` empties `rows`, which
    saves their memory.
    """
    noted = bad or BadRows()
    unfinished = unfinished or CutOff()
    name_libraries(spec, ledger, rows)
    matcher = matcher_for(spec, ledger, unfinished.samples)
    result = Merge()
    by_sample: dict[str, list[Row]] = defaultdict(list)
    result.ruled_out = len({row.number for row in rows if row.ruled_out})
    for row in rows:
        try:
            record = matcher.match(row)
        except Refusal as refusal:
            noted.note(source.sheet, row.number, refusal.placed(Place(source.name, row.number)))
            continue
        if record:
            row.values = [value for value in row.values if not repeats_the_melt(record, value)]
            result.matched[row.number] = record.id
            by_sample[record.id].append(row)
    result.idle = len({row.number for row in rows if not row.ruled_out} - result.matched.keys())
    to_recorded_units(ledger, [value for row in rows for value in row.values], source.name)
    cut_off = {value.id for value in unfinished.values}
    points = PointMatcher(ledger, source, supersede, cut_off, noted)
    _share_out(points, ledger, by_sample, result.matched)
    _check_conditions(spec, ledger, by_sample, source, supersede, noted)
    misplaced = _misplaced(spec, ledger, rows, result.matched, source, supersede)
    corrected = _corrected(ledger) if supersede else set()
    comparison = ValueComparison(spec, source, supersede, set(), corrected)
    giving_way, displaced = unfinished.values + misplaced + points.superseded, defaultdict(list)
    if source.methods is not None:
        adopt_specimens(comparison, ledger, by_sample)
    for sample in (name for name in by_sample if ledger.records[name].values):
        summaries, left_out = settle_summaries(
            comparison, ledger.records[sample], by_sample[sample]
        )
        giving_way += summaries
        result.summaries += left_out
    for value in giving_way:
        displaced[value.sample].append(value.property)
        by_sample.setdefault(value.sample, [])
    comparison.cut_off = {value.id for value in giving_way}
    numbers = count(len(ledger.measurements) + 1)
    retractions: list[Fact] = []
    values: list[Measurement] = []
    if uses_up_rows:
        rows.clear()
    for sample in list(by_sample):
        record = ledger.records[sample]
        new, gone = _news(
            comparison, record, by_sample.pop(sample), displaced.get(sample, ()), noted
        )
        retractions += [Retraction(m.id, CUT_OFF if m.id in cut_off else "") for m in gone]
        for row, given, replaces in new:
            what = (given.property, given.number, given.text, given.unit, row.specimen)
            where = (source.name, source.file, row.number, replaces, source.sheet)
            method = source.methods.get(given.property, "") if source.methods else ""
            how = (given.given_unit, given.conditions, given.bound, method)
            values.append(Measurement(next(numbers), sample, *what, *where, *how))
    if not bad:
        noted.check()
    elif bad.faults:
        return result
    added = [*retractions, *values]
    ledger.add(added)
    check_analysed(ledger.records[value.sample] for value in points.superseded)
    ledger.add(withheld := withholdings(spec, ledger, values))
    ledger.add(void := void_samples(ledger, {m.sample for m in giving_way} | matcher.displaced))
    result.facts = matcher.created + points.created + added + [*withheld, *void]
    result.moved = {fact.id for fact in points.created if isinstance(fact, Measurement)}
    result.retracted_again = comparison.retracted_again
    return result


def _share_out(
    points: PointMatcher, ledger: Ledger, by_sample: dict[str, list[Row]], matched: dict[int, str]
) -> None:
    """Moves each library's rows to the ids of its points, by editing `by_sample` and `matched`."""
    for sample in list(by_sample):
        if (by_point := points.split(ledger.records[sample], by_sample[sample])) is not None:
            del by_sample[sample]
            for point, rows in by_point.items():
                by_sample.setdefault(point, []).extend(rows)
                matched |= {row.number: point for row in rows}


def _corrected(ledger: Ledger) -> set[int]:
    """The ids of the measurements that a person has corrected or withdrawn.

    One is left out if a file has since superseded a value of the same sample and property.
    """
    by_files = {intake.event for intake in ledger.intakes}
    corrected: dict[tuple[str, str], set[int]] = defaultdict(set)
    for retraction in ledger.retractions:
        value = ledger.measurements[retraction.measurement]
        same = corrected[value.sample, value.property.removesuffix("_sd")]
        if retraction.event in by_files and retraction.cause != TO_A_POINT:
            same.clear()
        else:
            same.add(value.id)
    return set().union(*corrected.values())


def _news(
    comparison: ValueComparison,
    record: Record,
    rows: list[Row],
    displaced: Collection[str],
    bad: BadRows,
) -> tuple[list[tuple[Row, RowValue, bool]], list[Measurement]]:
    """A sample's new values as (row, value, whether it replaces one), and the superseded values.

    `displaced` are properties that may lose a value although no row gives one.
    """
    if len(rows) == 1 and not (record.values or record.retracted):
        names = {given.property for given in rows[0].values}
        if "composition" not in names and not comparison.source.has_means:
            return [(rows[0], given, False) for given in rows[0].values], []
    groups: dict[str, list[Entry]] = defaultdict(list)
    for row in rows:
        for given in row.values:
            groups[given.property].append((row, given))
    groups |= {name: [] for name in displaced if name not in groups}
    new_values, superseded = [], []
    for name, group in groups.items():
        try:
            new, gone = comparison.compare(record, name, group)
            gone = gone + comparison.mislabelled(record, name, new, groups)
        except BadEntries as refusal:
            for number, fault in refusal.faults.items():
                bad.note(comparison.source.sheet, number, fault)
            continue
        if gone:
            superseded += gone + ([] if f"{name}_sd" in groups else record.spreads_of(gone))
        new_values += [(row, given, bool(gone)) for row, given in new]
    # A new value's conditions are kept with its own row, even if an earlier row had the same.
    lacking = {row.number: row for row, _, _ in new_values if row.conditions or row.site}
    for row, given, _ in new_values:
        if given.property == "details":
            lacking.pop(row.number, None)
    details = ((row, v) for row in lacking.values() for v in row.values if v.property == "details")
    return new_values + [(row, given, False) for row, given in details], superseded


def _check_conditions(
    spec: Spec,
    ledger: Ledger,
    by_sample: Mapping[str, list[Row]],
    source: Source,
    supersede: bool,
    bad: BadRows,
) -> None:
    """Notes in `bad` each row whose conditions differ from those of its sample's other results."""
    refusals: dict[int | None, Refusal] = {}
    has_ids = False
    cells: dict[str, list[str]] = defaultdict(list)
    for sample, rows in by_sample.items():
        record = ledger.records[sample]
        if len(rows) < 2 and not record.values:
            continue
        new = [
            Observation(
                value.property,
                value.text,
                row.conditions,
                Place(source.name, row.number),
                row.number,
            )
            for row in rows
            for value in row.values
            if value.property in spec.measured or value.property == "phase"
        ]
        if not new or not (new[0].cells or record.values.get("details")):
            continue
        restated = {(seen.property, seen.shown) for seen in new}
        revised = {name for name, _ in restated} if supersede else set()
        earlier = [
            seen
            for seen in recorded_observations(spec, record, new[0].cells)
            if seen.property not in revised and (seen.property, seen.shown) not in restated
        ]
        for clash in disagreements(earlier + new):
            is_nameless = record.short_name == record.id and record.sample.batch == IMPORTED
            name = (
                spec.space.formula(record.sample.composition) if is_nameless else record.short_name
            )
            refusals.setdefault(clash.second.row, refusal_for(name, clash))
            if clash.first_title == clash.title:
                cells[clash.title].append(clash.first.cells[clash.title])
            cells[clash.title].append(clash.second.cells[clash.title])
            has_ids = has_ids or any(row.name for row in rows)
    for title, values in cells.items():
        values += (row.conditions.get(title, "") for rows in by_sample.values() for row in rows)
    if not refusals:
        return
    remedy = remedy_for(cells, has_ids)
    for number, refusal in refusals.items():
        refusal.add_remedy(remedy)
        if number is None:
            raise refusal
        bad.note(source.sheet, number, refusal)


def _misplaced(
    spec: Spec,
    ledger: Ledger,
    rows: list[Row],
    matched: Mapping[int, str],
    source: Source,
    supersede: bool,
) -> list[Measurement]:
    """The recorded values from these same rows that an earlier reading gave to other samples.

    That happens when the spec's column rules have changed. Without `supersede`, any such value
    makes it refuse the file.
    """
    # A file that has grown since the rules changed has another hash, but the same name.
    namesakes = (
        intake
        for intake in ledger.intakes
        if intake.name == source.name and intake.file and intake.outcome == IntakeOutcome.ACCEPTED
    )
    # One without a schema was read by an earlier release.
    changed = (intake for intake in namesakes if intake.rules != source.rules or not intake.schemas)
    forerunners = {intake.file for intake in changed} if source.rules else set()
    if source.file not in ledger.accepted and not forerunners:
        return []
    given = {(row.number, value.property, value.text) for row in rows for value in row.values}
    nameless = {row.number for row in rows if not row.name}
    moved = [
        value
        for value in ledger.live()
        if (value.file == source.file or (value.file in forerunners and value.row in nameless))
        and value.sheet in ("", source.sheet)
        and matched.get(value.row or 0, value.sample) != value.sample
    ]
    # In another file, or one whose sheet format 1 did not record, the values must show that it is
    # the same row.
    same = {m.row for m in moved} - {
        m.row
        for m in moved
        if (m.file, m.sheet) != (source.file, source.sheet) and m.number is not None
        if (m.row, m.property, m.text) not in given
    }
    moved = [value for value in moved if value.row in same]
    if moved and not supersede:
        first = moved[0]
        alloy = spec.space.label(ledger.records[first.sample].sample.candidate)
        raise Refusal(
            f"it was recorded as {first.sample} ({alloy}), and under the present campaign.toml it "
            f"is another alloy. {counted(len(moved), 'value')} would have to be withdrawn.",
            Remedy("If the present reading is right", SUPERSEDE),
            Remedy(
                "If the earlier one is, take the file out of the inbox, or put the unit in its "
                "headers."
            ),
            place=Place(source.name, first.row),
        )
    return moved


def void_samples(ledger: Ledger, names: Collection[str]) -> list[Fact]:
    """The moves that cancel those of these imported samples and points that have no value left."""
    records = (ledger.records[name] for name in sorted(names))
    empty = (r for r in records if not (r.sample.was_ordered or r.is_library))
    empty = (record for record in empty if not any(record.values.values()))
    return [
        Move(record.id, Stage.CANCELLED, detail="its values were withdrawn") for record in empty
    ]


def to_recorded_units(ledger: Ledger, values: Sequence[RowValue], source: str) -> None:
    """Converts `values`, in place, to the unit in which their property was first recorded.

    That unit holds where the spec states none. A unit that does not convert is refused, at the
    place `source`.
    """
    shown = {value.property: value for value in values if value.unit and value.number is not None}
    for name, given in shown.items():
        unit = given.unit
        known = next(
            (other for other, count in ledger.units[name].items() if count and other), unit
        )
        if same_unit(unit, known):
            continue
        if not (convert := conversion(unit, known)) or is_temperature(unit) or is_logarithm(name):
            raise Refusal(
                f'"{given.column}" is in {unit}, but {name} has been recorded in {known}.',
                place=Place(source),
            )
        for value in values:
            if value.property in (name, f"{name}_sd") and value.number is not None:
                value.number, value.given_unit = convert(value.number), value.given_unit or unit
                value.unit = known if value.unit else ""
