"""Which values of a file are new, which repeat the record, and which contradict it."""

import json
import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable
from dataclasses import dataclass, field

from alloyloop.domain.composition import normalised
from alloyloop.domain.errors import Refusal
from alloyloop.domain.facts import IMPORTED, Fact, Measurement, Move, Retraction, Sample
from alloyloop.domain.ledger import Ledger, Record
from alloyloop.domain.phases import phase_name
from alloyloop.domain.results.cells import text
from alloyloop.domain.results.matching import Matcher
from alloyloop.domain.results.rows import Row, Value
from alloyloop.domain.spec import Spec
from alloyloop.domain.words import counted, fold, same_unit

Entry = tuple[Row, Value]


@dataclass(frozen=True)
class Source:
    name: str
    file: str | None = None
    """The hash of its bytes."""
    folder: str = "DIR"
    """The campaign, as the commands in messages should name it."""


@dataclass
class Merge:
    facts: list[Fact] = field(default_factory=list)
    matched: dict[int, str] = field(default_factory=dict)
    """The sample of each row that is about one."""
    rows: int = 0
    retracted_again: int = 0

    def summary(self) -> str:
        values = [f for f in self.facts if isinstance(f, Measurement) and f.property != "details"]
        touched = counted(len({value.sample for value in values}), "sample")
        parts = [f"{counted(len(values), 'new value')} for {touched}" if values else "no new value"]
        kinds = Counter(map(type, self.facts))
        if kinds[Sample]:
            parts.append(f"{counted(kinds[Sample], 'sample')} added")
        if kinds[Retraction]:
            parts.append(f"{counted(kinds[Retraction], 'value')} superseded")
        if self.retracted_again:
            parts.append(f"{counted(self.retracted_again, 'value')} retracted earlier, left out")
        if idle := self.rows - len(self.matched):
            parts.append(f"{counted(idle, 'row')} with no id and no result")
        return "; ".join(parts)


def merge(
    spec: Spec,
    ledger: Ledger,
    rows: list[Row],
    source: Source,
    supersede: bool = False,
    cut_off: Collection[Measurement] = (),
) -> Merge:
    """The facts that `rows` add. They are added to `ledger`, which a refusal leaves unusable.

    `cut_off` came from an unfinished last row; those that `rows` do not repeat are superseded.
    """
    matcher, result = Matcher(spec, ledger), Merge(rows=len(rows))
    groups: dict[tuple[str, str], list[Entry]] = defaultdict(list)
    for row in rows:
        try:
            record = matcher.match(row)
        except Refusal as refusal:
            raise Refusal(f"{source.name}, row {row.number}: {refusal}") from None
        if record:
            result.matched[row.number] = record.id
            for given in row.values:
                groups[record.id, given.property].append((row, given))
    _check_units(ledger, rows, source)
    # Read again under other rules, a row may turn out to be about another alloy.
    reread = any(i.file == source.file and i.outcome == "accepted" for i in ledger.intakes)
    again = (value for value in ledger.live() if reread and value.file == source.file)
    cut_off = [
        *cut_off,
        *(m for m in again if result.matched.get(m.row or 0, m.sample) != m.sample),
    ]
    for value in cut_off:
        groups.setdefault((value.sample, value.property), [])
    comparison = _Comparison(spec, source, supersede, {value.id for value in cut_off})
    added: list[Fact] = []
    number = len(ledger.measurements)
    for (sample, name), entries in groups.items():
        new, gone = comparison.compare(ledger.records[sample], name, entries)
        orphans = (
            [] if (sample, f"{name}_sd") in groups else ledger.records[sample].spreads_of(gone)
        )
        added += [Retraction(value.id) for value in gone + orphans]
        for row, given in new:
            number += 1
            what = (given.number, given.text, given.unit, row.specimen)
            where = (source.name, source.file, row.number)
            added.append(Measurement(number, sample, name, *what, *where, replaces=bool(gone)))
    ledger.add(added)
    added += void_samples(ledger, {value.sample for value in cut_off})
    result.facts, result.retracted_again = matcher.created + added, comparison.retracted_again
    return result


def void_samples(ledger: Ledger, names: Collection[str]) -> list[Fact]:
    """Cancels those of these imported samples of which no value is left."""
    records = (ledger.records[name] for name in sorted(names))
    empty = (r for r in records if r.sample.batch == IMPORTED and not any(r.values.values()))
    return [Move(record.id, "cancelled", detail="its values were withdrawn") for record in empty]


def _check_units(ledger: Ledger, rows: list[Row], source: Source) -> None:
    """Where the spec states no unit, the first header that shows one sets it."""
    shown = {value.property: value for row in rows for value in row.values if value.unit}
    shown.pop("composition", None)
    for record in ledger.records.values():
        for name, given in shown.items():
            for known in record.values.get(name, ()):
                if known.unit not in ("", given.unit) and not same_unit(known.unit, given.unit):
                    raise Refusal(
                        f'{source.name}: "{given.column}" is in {given.unit}, but {name} has been '
                        f"recorded in {known.unit}."
                    )


@dataclass
class _Comparison:
    spec: Spec
    source: Source
    supersede: bool
    cut_off: set[int]
    retracted_again: int = 0

    def compare(
        self, record: Record, name: str, entries: list[Entry]
    ) -> tuple[list[Entry], list[Measurement]]:
        """The entries to record, and the measurements that they supersede."""
        if entries and entries[0][1].number is None:
            if name == "composition":
                self._check_complete(record, entries)
            # A label repeated on each replicate's row is one statement.
            entries = list({(e[0].specimen, self._key(e[1])): e for e in entries[::-1]}.values())[
                ::-1
            ]
        recorded = record.values.get(name, [])
        if not recorded and (self.supersede or not record.retracted):
            return entries, []
        new, unmatched = self._pair_off(entries, recorded)
        unseen, _ = self._pair_off(new, [m for m in record.retracted if m.property == name])
        stale = len(new) - len(unseen)
        self.retracted_again += stale * (name != "details")
        gone = [value for value in unmatched if value.id in self.cut_off]
        # A superseded value in the file stands for the one that replaced it.
        excused = {value.id for value in [m for m in unmatched if m.replaces][:stale] + gone}
        rivals = [m for m in unmatched if m.id not in excused and self._exclusive(m)]
        specimens = {fold(row.specimen) for row, given in unseen if self._exclusive(given)}
        rivals = [m for m in rivals if "" in specimens or fold(m.specimen) in specimens]
        if rivals and not self.supersede:
            raise self._conflict(record, rivals, unseen)
        return unseen, gone + rivals

    def _pair_off(
        self, entries: list[Entry], known: Iterable[Measurement]
    ) -> tuple[list[Entry], list[Measurement]]:
        """What is left of each once equal values are paired; a blank specimen pairs with any."""
        waiting: dict[Hashable, dict[str, list[Measurement]]] = defaultdict(dict)
        for value in known:
            waiting[self._key(value)].setdefault(fold(value.specimen), []).append(value)
        # A sheet may gain a specimen column; but on its own, a second specimen is a new one.
        later = len(entries) == 1 and not re.fullmatch(
            r"|a|(.*\D)?0*1", fold(entries[0][0].specimen)
        )
        for loosely in (False,) if later else (False, True):
            left = []
            for row, given in entries:
                equal, specimen = waiting.get(self._key(given), {}), fold(row.specimen)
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

    def _key(self, value: Value | Measurement) -> Hashable:
        if value.number is not None:
            # Spreadsheets keep 15 digits, so the last ones change when a file is saved again.
            return f"{value.number + 0.0:.12g}"
        if value.property == "phase":
            rules = self.spec.feasibility
            return phase_name(value.text, rules.labels) if rules else fold(value.text)
        if value.property == "composition":
            amounts = normalised(json.loads(value.text))
            return tuple((name, round(amount, 4)) for name, amount in amounts.items())
        return value.text

    def _exclusive(self, value: Value | Measurement) -> bool:
        """Whether another value of this kind would contradict it."""
        if value.property == "status":
            return value.text != "cancelled"
        if value.property == "phase":
            return self.spec.feasibility is not None
        return value.property not in ("notes", "treatment", "details")

    def _check_complete(self, record: Record, entries: list[Entry]) -> None:
        for row, given in entries:
            if blank := record.sample.composition.keys() - json.loads(given.text).keys():
                raise Refusal(
                    f"{self.source.name}, row {row.number}: the measured {min(blank)} is blank, "
                    f"but the target of {record.id} contains it. Write 0 if none was found."
                )

    def _conflict(self, record: Record, rivals: list[Measurement], new: list[Entry]) -> Refusal:
        specimens = {"", *(fold(value.specimen) for value in rivals)}
        row, given = next(entry for entry in new if fold(entry[0].specimen) in specimens)
        folder = shlex.quote(self.source.folder)
        message = (
            f'{self.source.name}, row {row.number}, "{given.column}": {record.id} already has '
            f"{', '.join(map(_shown, rivals[:6]))}, and this file says {_shown(given)}.\n"
        )
        replicated = len(record.values[given.property]) > 1
        if (
            given.property != "composition"
            and len(rivals) == 1
            and (given.number is not None or not replicated)
        ):
            change = shlex.quote(f"{given.property}={_shown(given)}")
            change += f" --only={_shown(rivals[0])}" * replicated
            message += "If the file is right:\n"
            message += f'  alloyloop correct {folder} {record.id} {change} --reason "..."\n'
        return Refusal(
            f"{message}If it is a revised sheet:\n"
            f'  alloyloop import {folder} FILE --supersede --reason "..."\n'
            "If it is another specimen, add a specimen column, or repeat the earlier value's row. "
            "`correct` changes single values."
        )


def _shown(value: Value | Measurement) -> str:
    return value.text if value.number is None else text(value.number)
