"""A file's rows as new facts: samples, values and retractions."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field

from alloyloop.domain.errors import Refusal
from alloyloop.domain.facts import IMPORTED, Fact, Measurement, Move, Retraction, Sample
from alloyloop.domain.ledger import Ledger
from alloyloop.domain.results.comparison import Comparison, Entry, Source
from alloyloop.domain.results.matching import Matcher
from alloyloop.domain.results.rows import Row
from alloyloop.domain.spec import Spec
from alloyloop.domain.words import counted, same_unit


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


@dataclass
class CutOff:
    """What came from the unfinished last rows of files that the present one continues."""

    values: list[Measurement] = field(default_factory=list)
    samples: set[str] = field(default_factory=set)
    """Those that only such a row gave."""


def merge(
    spec: Spec,
    ledger: Ledger,
    rows: list[Row],
    source: Source,
    supersede: bool = False,
    unfinished: CutOff | None = None,
) -> Merge:
    """The facts that `rows` add. They are added to `ledger`, which a refusal leaves unusable.

    What `rows` do not repeat of `unfinished` is superseded.
    """
    unfinished = unfinished or CutOff()
    matcher = Matcher(spec, ledger, unfinished.samples)
    result = Merge(rows=len({row.number for row in rows}))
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
        *unfinished.values,
        *(m for m in again if result.matched.get(m.row or 0, m.sample) != m.sample),
    ]
    for value in cut_off:
        groups.setdefault((value.sample, value.property), [])
    comparison = Comparison(spec, source, supersede, {value.id for value in cut_off})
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
    added += void_samples(ledger, {value.sample for value in cut_off} | matcher.displaced)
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
