"""A campaign's state: its facts, gathered by sample."""

import json
import re
from bisect import insort
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from itertools import count
from statistics import fmean
from types import MappingProxyType
from typing import Any

from alloyloop.domain.alloys.composition import (
    AlloyKey,
    Candidate,
    Composition,
    Treatment,
    alloy_key,
    formula,
    hyphenated,
    same_treatment,
)
from alloyloop.domain.alloys.phase_labels import phase_name
from alloyloop.domain.errors import Refusal, nearest
from alloyloop.domain.quantities.numbers import SIGNS, side_of
from alloyloop.domain.record import facts
from alloyloop.domain.record.castings import Casting, mean_composition
from alloyloop.domain.record.facts import IMPORTED, Fact, Measurement, Move, Origin, Sample
from alloyloop.domain.record.ids import id_key, initials
from alloyloop.domain.record.points import alloy_of
from alloyloop.domain.record.states import CALLED_OFF, IntakeOutcome, SampleStatus, Stage, Topic
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.lab import LabStatus
from alloyloop.domain.spec.process import inapplicable
from alloyloop.domain.spec.properties import Limit, Property
from alloyloop.domain.text import Cell, fold, listed

_DIGITS = re.compile(r"\d+")
_NO_CAUSES: Mapping[int, str] = MappingProxyType({})


def phase_key(label: str, spec: Spec) -> str | None:
    """The form in which a phase label is compared with others. None if it names no phase."""
    return phase_name(label, spec.feasibility.labels) if spec.feasibility else fold(label)


@dataclass(slots=True)
class Record:
    """Everything that is known of one sample.

    `values` is all that the lab has given, and settles the sample. `usable`, and each number that
    is derived from it, leaves out the implausible values that nobody has confirmed.
    """

    sample: Sample
    aliases: list[str] = field(default_factory=list)
    moves: list[Move] = field(default_factory=list)
    values: dict[str, list[Measurement]] = field(default_factory=dict)
    retracted: list[Measurement] = field(default_factory=list)
    listed: dict[str, float | None] = field(default_factory=dict)
    """The pool's values for the sample, by column."""
    request: facts.Request | None = None
    """What it awaits since a spec edit, if an edit has changed that."""
    causes: Mapping[int, str] = field(default_factory=lambda: _NO_CAUSES)
    """Why each withheld value is implausible, by the value's id. The mapping is never edited."""
    casting: Casting | None = field(default=None, compare=False, repr=False)
    """What it shares with the other coupons of its melt, if it is a coupon."""
    library: "Record | None" = field(default=None, compare=False, repr=False)
    """If it is a point, the sample that it lies on."""
    points: "list[Record] | tuple[()]" = field(default=(), compare=False, repr=False)
    """If it is a library, its points, oldest first. They have its analyses and results."""

    def copy(self) -> "Record":
        """A copy that has its own lists of the same facts, and no links to other records."""
        values = {name: [*same] for name, same in self.values.items()}
        lists = [*self.aliases], [*self.moves], values, [*self.retracted]
        return Record(self.sample, *lists, {**self.listed}, self.request, self.causes)

    @property
    def awaited(self) -> list[str]:
        """The names of the results that the lab is asked for, as updated by any later spec edit."""
        return (self.request or self.sample).awaited

    @property
    def as_ordered(self) -> Sample:
        """The `Sample` to send to the lab, with `awaited` updated by any later spec edit."""
        return replace(self.sample, awaited=self.awaited) if self.request else self.sample

    @property
    def was_never_made(self) -> bool:
        """Whether the sample was withdrawn and has no result, so its alloy is still untried."""
        return self.stage == Stage.WITHDRAWN and not any(self.values.values())

    @property
    def id(self) -> str:
        return self.sample.id

    @property
    def melt(self) -> str:
        """The id of the sample's melt. It is the sample's own id if it was melted on its own."""
        return self.sample.melt or self.sample.id

    @property
    def is_untried(self) -> bool:
        """Whether the sample's alloy was never made, or has no result that counts.

        That is an ordered sample that was withdrawn without a result, an imported one whose results
        all fail their `where`, or a library point whose analyses were all withdrawn.
        """
        if self.sample.place and "composition" in self.values:
            return not self.values["composition"]
        if self.sample.batch != IMPORTED:
            return self.was_never_made
        names = [
            name for name, same in self.values.items() if same and name not in ("details", "notes")
        ]
        return bool(names) and all(name.endswith(facts.OTHER_CONDITIONS) for name in names)

    @property
    def short_name(self) -> str:
        """The lab's own name for an imported sample that has one, and otherwise the id."""
        return self.aliases[0] if self.aliases and self.sample.batch == IMPORTED else self.id

    @property
    def stage(self) -> Stage:
        """Where the sample is on its way through the lab.

        That is the stage of its last move, except that a rejection, cancellation or withdrawal is
        final.
        """
        stages = [Stage.PROPOSED, *(move.stage for move in self.moves)]
        return next((stage for stage in stages if stage in CALLED_OFF), stages[-1])

    @property
    def withheld(self) -> list[Measurement]:
        """The implausible values that have been neither confirmed nor taken back."""
        if not self.causes:
            return []
        return [m for same in self.values.values() for m in same if m.id in self.causes]

    def usable(self, name: str) -> Sequence[Measurement]:
        """The values of a property, without those that are withheld as implausible.

        A standard deviation (`NAME_sd`) from the same row as a withheld value is left out too.
        """
        same = self.values.get(name, ())
        if not self.causes:
            return same
        spreads = {spread.id for spread in self.spreads_of(self.withheld, whole_row=True)}
        return [m for m in same if m.id not in self.causes and m.id not in spreads]

    def numbers(self, name: str) -> list[float]:
        """The usable values of a property, as numbers."""
        return [m.number for m in self.usable(name) if m.number is not None]

    def statements(self, name: str) -> list[Measurement]:
        """The measurements under this name that are texts, such as phase labels or analyses.

        In database format 1, a numeric property could have one of these names too.
        """
        return [m for m in self.values.get(name, ()) if m.number is None]

    def texts(self, name: str) -> list[str]:
        """The distinct texts that are recorded under this name, oldest first."""
        if not (same := self.values.get(name)):
            return []
        if len(same) == 1:
            return [same[0].text] if same[0].number is None else []
        return list(dict.fromkeys(m.text for m in self.statements(name)))

    def mean(self, name: str) -> float | None:
        """The mean of the usable values of a property. None if there are none."""
        if len(same := self.usable(name)) == 1:
            return same[0].number
        numbers = self.numbers(name)
        return (numbers[0] if len(set(numbers)) == 1 else fmean(numbers)) if numbers else None

    def bound(self, name: str) -> int:
        """The side of `mean` on which the true value lies: 1 above, -1 below, or 0 if exact."""
        return side_of([m.bound for m in self.usable(name)])

    def meets(self, limit: Limit) -> bool | None:
        """Whether the sample's mean value meets a limit, or None if that is not known.

        It is None without a value, and for a bound like `>1000` that neither meets nor breaks it.
        """
        mean = self.mean(limit.name)
        return None if mean is None else limit.verdict(mean, self.bound(limit.name))

    def cell(self, spec: Spec, name: str) -> Cell | None:
        """The mean of a property as a result file would give it: a number, a bound or a level."""
        numbers, mean = self.numbers(name), self.mean(name)
        if mean is None:
            return None
        if len({*numbers}) > 1:
            mean = float(f"{mean:.15g}")  # or 4.1 and 4.3 would give 4.199999999999999
        return spec.cell(name, mean, SIGNS[self.bound(name)])

    def shown(self, measured: Property) -> str:
        """The sample's value of a property as text, without the unit. Empty if it has none.

        Levels that disagree are all given.
        """
        numbers = self.numbers(measured.name)
        if measured.levels and len({*numbers}) > 1:
            return " / ".join(map(measured.shown, numbers))
        mean = self.mean(measured.name)
        return "" if mean is None else measured.shown(mean, self.bound(measured.name))

    def phase(self, spec: Spec) -> str:
        """The sample's phase labels as the lab wrote them, each once, joined by semicolons."""
        labels = {phase_key(label, spec): label for label in self.texts("phase")[::-1]}
        return "; ".join(reversed(labels.values()))

    def details_by_row(self) -> dict[Origin, dict[str, str]]:
        """The cells in the columns that the campaign does not read, for each of the sample's rows.

        The outer key is the row's (file hash, sheet, number), and the inner key is the header.
        """
        return {m.origin: json.loads(m.text) for m in self.statements("details")}

    def origin_of(self, value: Measurement) -> Origin:
        """The file's hash, the sheet and the row number that a value was read from.

        For a correction it is the row of the corrected value, if only one row can be meant.
        """
        if value.file or not value.replaces:
            return value.origin
        rows = {m.origin for m in self.retracted if m.file and m.property == value.property}
        return rows.pop() if len(rows) == 1 else value.origin

    def went_out(self, spec: Spec) -> bool:
        """Whether the lab may have the sample.

        It is False while the sample awaits approval, and if it was rejected or withdrawn before it
        went out. It is True for an imported sample.
        """
        stages = {move.stage for move in self.moves}
        if not self.sample.was_ordered or stages - {*CALLED_OFF}:
            return True
        return not spec.approval and not stages & {Stage.REJECTED, Stage.WITHDRAWN}

    @property
    def measured_composition(self) -> Composition | None:
        """The mean of the sample's analyses in at%, or None. A coupon has that of its melt."""
        if self.casting:
            return self.casting.composition
        if "composition" not in self.values:
            return None
        return mean_composition(self.statements("composition"))

    @property
    def analyses(self) -> list[Measurement]:
        """The recorded analyses that `measured_composition` is the mean of."""
        return self.casting.analyses if self.casting else self.statements("composition")

    @property
    def has_failed(self) -> bool:
        """Whether the lab says that the sample failed, or that its melt's casting did."""
        if LabStatus.FAILED in self.texts("status"):
            return True
        return bool(self.casting and self.casting.failure) and self.stage not in CALLED_OFF

    @property
    def treatment(self) -> Treatment:
        """The sample's process settings as ordered or imported, and any that were stated later."""
        stated = {k: v for text in self.texts("treatment") for k, v in json.loads(text).items()}
        if self.casting:
            stated = self.casting.settings | stated
        return stated | self.sample.treatment

    def unstated(self, spec: Spec) -> list[str]:
        """The names of the process variables that may apply to the sample and have no value."""
        known = self.treatment.keys() | inapplicable(spec.process, self.treatment)
        return [variable.name for variable in spec.process if variable.name not in known]

    @property
    def as_made(self) -> Candidate:
        """The alloy as made: with the measured composition if there is one, else the target."""
        aim, measured = self.sample.composition, self.measured_composition
        return Candidate(measured or aim, self.treatment, aim=aim if measured else None)

    def spreads_of(
        self, values: Iterable[Measurement], whole_row: bool = False
    ) -> list[Measurement]:
        """The `NAME_sd` measurements that were written in the same cells as these values.

        Such a cell is like `4.7 ± 0.2`. With `whole_row`, those from the same rows count too.
        """
        cells = {
            (f"{m.property}_sd", m.event, m.origin)
            for m in values
            if whole_row or re.search(r"±|\d ?\+", m.text)
        }
        spreads = (
            m for name in sorted({cell[0] for cell in cells}) for m in self.values.get(name, ())
        )
        return [m for m in spreads if (m.property, m.event, m.origin) in cells]

    def measured_formula(self, spec: Spec) -> str | None:
        """The measured composition as a formula, or None if there is no analysis.

        Amounts are rounded to a tenth of a percent, and those below 1% to two digits.
        """
        amounts = spec.space.amounts(self.measured_composition or {}).items()
        rounded = {name: round(x, 1) if x >= 1 else float(f"{x:.2g}") for name, x in amounts}
        if spec.space.by_weight and rounded:
            return hyphenated(rounded, spec.space.elements, spec.space.base)
        return formula(rounded, spec.space.elements) or None

    def has_wanted_phase(self, spec: Spec) -> bool | None:
        """Whether the sample has a wanted phase. None without a label, or without [feasibility]."""
        if not (rules := spec.feasibility):
            return None
        if len(labels := self.texts("phase")) == 1:
            return name in rules.wanted if (name := phase_name(labels[0], rules.labels)) else None
        names = set(filter(None, (phase_name(text, rules.labels) for text in labels)))
        return names <= rules.wanted if names else None

    def is_feasible(self, spec: Spec) -> bool:
        """Whether the sample is feasible: it has not failed, and has no label of a wrong phase."""
        return not self.has_failed and self.has_wanted_phase(spec) is not False

    def has_results(self, spec: Spec) -> bool:
        """Whether the sample has any result or status.

        The `failed` status of a melt's casting counts for one coupon only, however many have it.
        """
        if self.casting and (failure := self.casting.failure) and failure.sample != self.id:
            return any(map(self.values.get, spec.results))
        return any(map(self.values.get, (*spec.results, "status")))

    def breaks_a_limit(self, spec: Spec) -> bool:
        """Whether any of the sample's values is known to be outside one of the [[limits]]."""
        return any(self.meets(limit) is False for limit in spec.limits)

    @property
    def is_library(self) -> bool:
        """Whether the sample is a library: it has a point with a measured composition."""
        return any(point.values.get("composition") for point in self.points)

    def has(self, name: str) -> bool:
        """Whether the sample, or any of its points, has a value of this property."""
        return bool(self.values.get(name)) or any(point.values.get(name) for point in self.points)

    def missing(self, spec: Spec) -> list[str]:
        """The names of the results that the lab was asked for, and that the sample still lacks."""
        asked = self.awaited
        if self.points and self.is_library:
            standing = (point for point in self.points if not point.is_untried)
            if all(point.texts("status") or not point.is_feasible(spec) for point in standing):
                return []
        return [name for name in spec.awaited if name in asked and not self.has(name)]

    def tested(self, spec: Spec) -> bool:
        """Whether the sample has all the results that were asked of it, or is infeasible.

        The status `done` settles a sample without making this true.
        """
        return not (self.missing(spec) and self.is_feasible(spec))

    def status(self, spec: Spec) -> SampleStatus:
        """Whether the sample is pending, measured, failed or cancelled, by its results so far."""
        statuses = self.texts("status")
        if LabStatus.FAILED in statuses or (
            self.casting and self.has_failed and LabStatus.CANCELLED not in statuses
        ):
            return SampleStatus.FAILED
        complete = not self.missing(spec) or self.has_wanted_phase(spec) is False
        called_off = LabStatus.CANCELLED in statuses or self.stage in CALLED_OFF
        if called_off and not (complete and any(map(self.has, spec.results))):
            return SampleStatus.CANCELLED
        return (
            SampleStatus.MEASURED
            if complete or LabStatus.DONE in statuses
            else SampleStatus.PENDING
        )


def _cell(composition: Composition) -> tuple[tuple[str, ...], int, int]:
    """The grid cell of a composition, by which imported alloys are indexed for `Ledger.near`.

    It is the sorted elements, and the amounts of the first and last of them in steps of 0.5 at%,
    which no rounding exceeds.
    """
    names = tuple(sorted(composition))
    return names, int(2 * composition[names[0]]), int(2 * composition[names[-1]])


@lru_cache(maxsize=1)
def _in_natural_order(ids: tuple[str, ...]) -> tuple[str, ...]:
    """The ids sorted with their digits read as numbers, so that `S-9` comes before `S-10`."""
    return tuple(sorted(ids, key=partial(_DIGITS.sub, lambda digits: digits[0].zfill(8))))


class Ledger:
    """The state of a campaign after some event: all its facts, indexed by sample, melt and name."""

    def __init__(self, known: Iterable[Fact] = (), head: int = 0) -> None:
        self.head = head
        """The number of the last event that these facts include."""
        self.specs: list[facts.SpecVersion] = []
        self.proposals: list[facts.Proposal] = []
        self.records: dict[str, Record] = {}
        self.measurements: dict[int, Measurement] = {}
        self.retractions: list[facts.Retraction] = []
        self.withholdings: list[facts.Withholding] = []
        self.confirmations: list[facts.Confirmation] = []
        self.intakes: list[facts.Intake] = []
        self.attachments: dict[str, tuple[facts.Attachment, ...]] = {}
        """By the hash of a file, the latest fact for each of its names and samples."""
        self.notes: list[facts.Note] = []
        self.notices: dict[Topic, str] = {}
        self.closure: facts.Closure | None = None
        self.last_batch = 0
        self.asked: list[Record] = []
        """The samples that the campaign ordered, as opposed to imported ones."""
        self.melts: dict[str, list[Record]] = {}
        """The coupons of each melt, oldest first, by the melt's id. Points are not among them."""
        self.used_up: frozenset[str] = frozenset()
        """The melts of which a person says that nothing is left."""
        self.in_stock: frozenset[str] = frozenset()
        """The melts of which a person says that more coupons can be cut."""
        self.melt_names: dict[str, tuple[str, ...]] = {}
        """By the id of a melt, the lab's own names for it."""
        self._melts_by_name: dict[str, tuple[str, ...]] = {}
        self._castings: dict[str, Casting] = {}
        self.resumptions: list[facts.Resumption] = []
        self.rounds: list[facts.Round] = []
        self.orders: list[facts.OrderedTest] = []
        self.order_moves: list[facts.OrderMove] = []
        self.seals: list[facts.Seal] = []
        self.sightings: list[facts.Sighting] = []
        self.units: dict[str, Counter[str]] = defaultdict(Counter)
        """For each property, how many live values have each unit."""
        self.accepted: dict[str, list[facts.Intake]] = {}
        """Each acceptance of a result file, by the file's hash."""
        self._retired: dict[str, facts.Retirement] = {}
        self._by_name: dict[str, tuple[str, ...]] = {}
        """The ids of the samples that have had each name, by the `id_key` of the name."""
        self._by_alloy: dict[AlloyKey, list[Record]] | None = None
        """The samples of each target composition. It is built on first use."""
        self._by_cell: dict[tuple[tuple[str, ...], int, int], list[Record]] = defaultdict(list)
        self._unindexed: deque[Record] = deque()
        self._tentative: list[Fact] | None = None
        self.add(known)

    def copy(self) -> "Ledger":
        """A copy of the ledger that facts can be added to, while this one stays as it is."""
        twin = copy(self)
        twin.specs, twin.proposals = [*self.specs], [*self.proposals]
        twin.retractions, twin.intakes = [*self.retractions], [*self.intakes]
        twin.resumptions, twin.notices = [*self.resumptions], {**self.notices}
        twin.rounds, twin.orders = [*self.rounds], [*self.orders]
        twin.order_moves, twin.seals = [*self.order_moves], [*self.seals]
        twin.sightings = [*self.sightings]
        twin.attachments, twin.notes = {**self.attachments}, [*self.notes]
        twin.withholdings, twin.confirmations = [*self.withholdings], [*self.confirmations]
        twin.measurements, twin._retired = {**self.measurements}, {**self._retired}
        twin.records = {name: record.copy() for name, record in self.records.items()}
        twin.asked = [twin.records[record.id] for record in self.asked]
        twin.melts = {name: [twin.records[r.id] for r in cut] for name, cut in self.melts.items()}
        twin.melt_names, twin._melts_by_name = {**self.melt_names}, {**self._melts_by_name}
        for name, record in self.records.items():
            if record.points:
                twin.records[name].points = [twin.records[point.id] for point in record.points]
            elif record.library:
                twin.records[name].library = twin.records[record.library.id]
        twin._castings = {}
        for name, casting in self._castings.items():
            for coupon in casting.coupons:
                twin._join_casting(name, twin.records[coupon.id])
        twin.units = defaultdict(Counter, {name: c.copy() for name, c in self.units.items()})
        twin.accepted = {key: [*intakes] for key, intakes in self.accepted.items()}
        twin._by_name, twin._by_alloy, twin._by_cell = {**self._by_name}, None, defaultdict(list)
        twin._unindexed = deque(twin.batch(IMPORTED))
        twin._tentative = None
        return twin

    def add(self, known: Iterable[Fact]) -> None:
        """Adds facts to the ledger and its indexes. Each must follow those that it refers to."""
        for fact in known:
            if self._tentative is not None:
                self._tentative.append(fact)
            match fact:
                case Measurement():
                    self.measurements[fact.id] = fact
                    record = self.records[fact.sample]
                    (same := record.values.setdefault(fact.property, [])).append(fact)
                    self.units[fact.property][fact.unit] += 1
                    if record.casting:
                        record.casting.refresh()
                    elif record.sample.place and (record.retracted or len(same) > 1):
                        self._follow_analyses(fact)
                case Sample() if fact.library:
                    self.records[fact.id] = record = Record(fact)
                    _give_name(self._by_name, fact.id, fact.id)
                    record.library = library = self.records[fact.library]
                    library.points = points = library.points or []
                    points.append(record)
                case Sample():
                    self.records[fact.id] = record = Record(fact)
                    _give_name(self._by_name, fact.id, fact.id)
                    if self._by_alloy is not None:
                        self._by_alloy[alloy_key(fact.composition)].append(record)
                    (self._unindexed if fact.batch == IMPORTED else self.asked).append(record)
                    self.last_batch = max(self.last_batch, fact.batch)
                    if fact.melt:
                        self._add_to_melt(record)
                case facts.MeltName():
                    self.melt_names[fact.melt] = (*self.melt_names.get(fact.melt, ()), fact.name)
                    _give_name(self._melts_by_name, fact.name, fact.melt)
                case facts.MeltStock():
                    others = self.used_up - {fact.melt}
                    self.used_up = others | {fact.melt} if fact.used_up else others
                    self.in_stock = (self.in_stock | {fact.melt}) - self.used_up
                case facts.Alias():
                    self.records[fact.sample].aliases.append(fact.name)
                    _give_name(self._by_name, fact.name, fact.sample)
                case Move():
                    self.records[fact.sample].moves.append(fact)
                case facts.Retraction():
                    self.retractions.append(fact)
                    gone = self.measurements[fact.measurement]
                    self.records[gone.sample].values[gone.property].remove(gone)
                    self.records[gone.sample].retracted.append(gone)
                    self.units[gone.property][gone.unit] -= 1
                    self._refresh_casting(gone.sample)
                    self._follow_analyses(gone)
                case facts.Withholding():
                    self.withholdings.append(fact)
                    record = self._record_of(fact.measurement)
                    record.causes = {**record.causes, fact.measurement: fact.cause}
                case facts.Confirmation():
                    self.confirmations.append(fact)
                    self._release(fact.measurement)
                case facts.SpecVersion():
                    self.specs.append(fact)
                case facts.Proposal():
                    self.proposals.append(fact)
                case facts.Intake():
                    self.intakes.append(fact)
                    if fact.file and fact.outcome == IntakeOutcome.ACCEPTED:
                        self.accepted.setdefault(fact.file, []).append(fact)
                case facts.Attachment():
                    same_bytes = self.attachments.get(fact.digest, ())
                    rest = (a for a in same_bytes if (a.sample, a.name) != (fact.sample, fact.name))
                    self.attachments[fact.digest] = (*rest, fact)
                case facts.Note():
                    self.notes.append(fact)
                case facts.Notice():
                    self.notices[fact.topic] = fact.message
                case facts.Closure():
                    self.closure = fact
                case facts.Retirement():
                    self._retired[id_key(fact.id)] = fact
                case facts.Resumption():
                    self.resumptions.append(fact)
                    self.last_batch = max([self.last_batch, *fact.batches])
                case facts.PoolValue():
                    self.records[fact.sample].listed[fact.name] = fact.number
                case facts.Seal():
                    self.seals.append(fact)
                case facts.Request():
                    self.records[fact.sample].request = fact
                case facts.Sighting():
                    self.sightings.append(fact)
                case facts.Round():
                    self.rounds.append(fact)
                case facts.OrderedTest():
                    self.orders.append(fact)
                case facts.OrderMove():
                    self.order_moves.append(fact)

    def _add_to_melt(self, record: Record) -> None:
        """Lists a new coupon under its melt, and starts that melt if it is new."""
        melt = record.melt
        if melt not in self.melts:
            self.melts[melt] = []
            _give_name(self._melts_by_name, melt, melt)
            # A sample that was melted on its own is the first coupon of its ingot.
            if (first := self.records.get(melt)) and first is not record:
                self.melts[melt].append(first)
                self._join_casting(melt, first)
        self.melts[melt].append(record)
        self._join_casting(melt, record)

    def _remove_from_melt(self, melt: str) -> None:
        """Removes the last coupon of a melt, which undoes `_add_to_melt`."""
        pieces = self.melts[melt]
        if casting := pieces.pop().casting:
            casting.coupons.pop()
        if len(pieces) == 1 and not pieces[0].sample.melt:
            pieces.pop().casting = None
        if not pieces:
            del self.melts[melt]
            self._castings.pop(melt, None)
            _take_name(self._melts_by_name, melt)

    def _join_casting(self, melt: str, record: Record) -> None:
        """Makes a coupon share the `Casting` of its melt."""
        record.casting = self._castings.setdefault(melt, Casting())
        record.casting.coupons.append(record)

    def _refresh_casting(self, sample: str) -> None:
        """Clears the cached properties of this sample's `Casting`, if it has one."""
        if casting := self.records[sample].casting:
            casting.refresh()

    def _follow_analyses(self, changed: Measurement) -> None:
        """Sets a point's composition to the mean of its analyses, if `changed` is one of them."""
        record = self.records[changed.sample]
        if changed.property == "composition" and record.sample.library:
            analyses = [(value.text, value.unit) for value in record.statements("composition")]
            if analyses:
                record.sample = replace(record.sample, composition=alloy_of(analyses))

    def _record_of(self, measurement: int) -> Record:
        """The record of the sample that has the measurement with this id."""
        return self.records[self.measurements[measurement].sample]

    def _release(self, measurement: int) -> None:
        """Lets a withheld measurement be used again."""
        record = self._record_of(measurement)
        record.causes = {key: cause for key, cause in record.causes.items() if key != measurement}

    @contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        """A context that removes the facts added inside it, if a `Refusal` is raised there."""
        self._tentative, last_batch = [], self.last_batch
        try:
            yield
        except Refusal:
            for fact in reversed(self._tentative):
                self._forget(fact)
            self.last_batch = last_batch
            raise
        finally:
            self._tentative = None

    def _forget(self, fact: Fact) -> None:
        """Undoes the adding of a fact, which must be the last one that was added."""
        match fact:
            case Measurement():
                values = self.records[fact.sample].values
                values[fact.property].remove(self.measurements.pop(fact.id))
                if not values[fact.property]:
                    del values[fact.property]
                self.units[fact.property][fact.unit] -= 1
                self._refresh_casting(fact.sample)
                self._follow_analyses(fact)
            case Sample() if fact.library:
                del self.records[fact.id]
                _take_name(self._by_name, fact.id)
                if points := self.records[fact.library].points:
                    points.pop()
            case Sample():
                del self.records[fact.id]
                _take_name(self._by_name, fact.id)
                if self._by_alloy is not None:
                    self._by_alloy[alloy_key(fact.composition)].pop()
                (self._unindexed if fact.batch == IMPORTED else self.asked).pop()
                if fact.melt:
                    self._remove_from_melt(fact.melt)
            case facts.MeltName():
                self.melt_names[fact.melt] = self.melt_names[fact.melt][:-1]
                _take_name(self._melts_by_name, fact.name)
            case facts.Alias():
                _take_name(self._by_name, fact.name)
                self.records[fact.sample].aliases.pop()
            case Move():
                self.records[fact.sample].moves.pop()
            case facts.Retraction():
                back = self.measurements[self.retractions.pop().measurement]
                self.records[back.sample].retracted.pop()
                same = self.records[back.sample].values.setdefault(back.property, [])
                insort(same, back, key=lambda value: value.id)
                self.units[back.property][back.unit] += 1
                self._refresh_casting(back.sample)
                self._follow_analyses(back)
            case facts.Withholding():
                self._release(self.withholdings.pop().measurement)
            case facts.Confirmation():
                # Only a value that was added in the same context is confirmed there.
                self.confirmations.pop()

    def in_order(self) -> list[Record]:
        """The records of all samples, sorted by id."""
        return [self.records[name] for name in _in_natural_order(tuple(self.records))]

    def live(self) -> Iterator[Measurement]:
        """Every measurement that has not been retracted."""
        return (
            m for record in self.records.values() for same in record.values.values() for m in same
        )

    def withheld(self, after: int = 0) -> list[Measurement]:
        """The implausible values that are neither confirmed nor retracted, since event `after`."""
        values = (self.measurements[fact.measurement] for fact in self.withholdings)
        new = (value for value in values if not 0 < value.event <= after)
        return [value for value in new if value in self.records[value.sample].withheld]

    def batch(self, number: int) -> list[Record]:
        """The samples of a batch, without the points of their libraries."""
        members = (record for record in self.records.values() if record.sample.batch == number)
        return [record for record in members if not record.sample.place]

    def pending(self, spec: Spec) -> list[Record]:
        """The ordered samples that are not settled yet, oldest first."""
        return [record for record in self.asked if record.status(spec) == SampleStatus.PENDING]

    def named(self, name: str) -> Record | None:
        """The sample that has this id, or that the lab calls so. None if there is none."""
        bearers = self._by_name.get(id_key(name))
        return self.records[bearers[-1]] if bearers else None

    def melt_named(self, name: str) -> str | None:
        """The id of the melt that has this id, or that the lab calls so."""
        bearers = self._melts_by_name.get(id_key(name))
        return bearers[-1] if bearers else None

    def coupons_of(self, melt: str) -> list[Record]:
        """The coupons of a melt, oldest first. A sample that was melted alone is its only one."""
        if casting := self._castings.get(melt):
            return casting.coupons
        return [self.records[melt]] if melt in self.records else []

    def is_retired(self, name: str) -> bool:
        """Whether this id is barred from use, since it may belong to an alloy that is not recorded.

        `resume` or a refused file retires an id. That ends if a later sample gets it as its name.
        """
        retirement, record = self._retired.get(id_key(name)), self.named(name)
        return bool(retirement and (not record or retirement.event > record.sample.event))

    @property
    def open_sightings(self) -> list[facts.Sighting]:
        """The ids seen in use since the last `resume`, although this campaign had not sent them."""
        since = self.resumptions[-1].event if self.resumptions else 0
        return [sighting for sighting in self.sightings if sighting.event > since]

    def schemas_of(self, file: str | None) -> dict[str, Any]:
        """By sheet, how the columns were read when the file with this hash was last accepted."""
        intakes = self.accepted.get(file or "")
        return intakes[-1].schemas if intakes else {}

    def every_attachment(self) -> list[facts.Attachment]:
        """All attachments, with the duplicates and withdrawn ones that `attached` leaves out."""
        return [attachment for same in self.attachments.values() for attachment in same]

    def attached(self) -> list[facts.Attachment]:
        """The attachments that have not been withdrawn, oldest first. A copy counts once."""
        kept = {
            (a.sample, key): a for key in self.attachments for a in self.attached_with(key)[::-1]
        }
        return sorted(kept.values(), key=lambda attachment: attachment.event)

    def attached_with(self, digest: str) -> list[facts.Attachment]:
        """The attachments whose content has this hash, without the withdrawn ones."""
        return [
            attachment
            for attachment in self.attachments.get(digest, ())
            if not attachment.withdrawn
        ]

    def was_lost(self, batch: int) -> bool:
        """Whether `resume` found that the database had lost this batch."""
        return any(batch in resumption.batches for resumption in self.resumptions)

    def require(self, name: str) -> Record:
        """The sample with this id or lab name. Refuses an unknown name, with a suggestion."""
        if record := self.named(name):
            return record
        if melt := self.melt_named(name):
            pieces = listed(record.id for record in self.melts.get(melt, self.coupons_of(melt)))
            raise Refusal(f"{name} is a melt. Name one of its samples: {pieces}.")
        hint = nearest(name, [*list(self.records)[-2000:], *list(self.melts)[-200:]])
        raise Refusal(f'There is no sample "{name}" in this campaign.{hint}')

    def like(self, candidate: Candidate) -> list[Record]:
        """The samples with the candidate's target composition, and a treatment that agrees with it.

        Only the variables that both state are compared. Library points and samples that were never
        made are left out.
        """
        if self._by_alloy is None:
            index = defaultdict(list)
            for record in (r for r in self.records.values() if not r.sample.library):
                index[alloy_key(record.sample.composition)].append(record)
            self._by_alloy = index
        alike = self._by_alloy.get(alloy_key(candidate.composition), [])
        treated = (r for r in alike if same_treatment(r.treatment, candidate.treatment))
        return [record for record in treated if not record.was_never_made]

    def near(self, composition: Composition) -> list[Record]:
        """The imported samples with the same elements that may be this composition, up to rounding.

        It is only a quick filter: the amounts of two elements are compared, to within 0.5 to 1 at%.
        Samples that are not recorded yet are left out.
        """
        while self._unindexed and self._unindexed[0].sample.event:
            record = self._unindexed.popleft()
            self._by_cell[_cell(record.sample.composition)].append(record)
        names, first, last = _cell(composition)
        cells = ((names, first + a, last + b) for a in (-1, 0, 1) for b in (-1, 0, 1))
        return [record for cell in cells for record in self._by_cell.get(cell, ())]

    def prefix(self, spec: Spec) -> str:
        """The prefix of new ids, like `LF`. A renamed campaign keeps that of its first sample."""
        if not (first := next(iter(self.records), None)) and not self.resumptions:
            return initials(spec.name)
        return self.resumptions[-1].prefix if self.resumptions else str(first).partition("-")[0]

    def new_ids(self, spec: Spec, batch: int) -> Iterator[str]:
        """An endless series of ids for new samples of a batch. None has ever been in use."""
        digits = 5 if batch == IMPORTED else 2 if spec.batch_size < 90 else 3
        start = len(self.records) - len(self.asked) + 1 if batch == IMPORTED else 1
        prefix = self.prefix(spec)
        ids = (f"{prefix}-{batch:03}-{position:0{digits}}" for position in count(start))
        return filter(self.is_free, ids)

    def is_free(self, name: str) -> bool:
        """Whether a new sample may take this id: no sample has it, and it is not retired."""
        return not (self.named(name) or self.is_retired(name))


def _give_name(owners: dict[str, tuple[str, ...]], name: str, owner: str) -> None:
    """Appends the id `owner` to the ids that have had this name, in the index `owners`."""
    key = id_key(name)
    owners[key] = (*owners.get(key, ()), owner)


def _take_name(owners: dict[str, tuple[str, ...]], name: str) -> None:
    """Removes the last id under this name from the index `owners`, which undoes `_give_name`."""
    key = id_key(name)
    owners[key] = owners[key][:-1]
