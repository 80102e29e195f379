"""A person's corrections: values are superseded or withdrawn, never changed."""

from collections.abc import Callable, Mapping, Sequence

from alloyloop.domain.errors import Refusal, nearest
from alloyloop.domain.facts import Fact, Intake, Measurement, Retraction
from alloyloop.domain.ledger import Ledger, Record
from alloyloop.domain.results.cells import Cell, Table
from alloyloop.domain.results.comparison import Source
from alloyloop.domain.results.merge import merge, void_samples
from alloyloop.domain.results.rows import Row, read_results
from alloyloop.domain.spec import Spec
from alloyloop.domain.words import fold


def corrected(
    spec: Spec,
    ledger: Ledger,
    record: Record,
    values: Mapping[str, Cell],
    withdraw: Sequence[str],
    only: float | None,
) -> list[Fact]:
    """Replaces or withdraws a sample's values: all replicates, or those that equal `only`."""
    if not (values or withdraw):
        raise Refusal("Say what changes, as in hardness=4.7 or --withdraw hardness.")
    if only is not None and len(values) + len(withdraw) > 1:
        raise Refusal("--only picks one replicate, so correct one property at a time.")
    new = []
    if values:
        table = Table("correction", ["sample_id", *values], [(1, [record.id, *values.values()])])
        if unknown := [name for name in values if not _is_readable(spec, name)]:
            raise _unknown(spec, unknown[0])
        new = read_results(table, spec)[1][0].values
        if not new or (len(new) < len(values) and new[0].property != "composition"):
            raise Refusal("A blank is no correction. To take a value back, use --withdraw NAME.")
    gone: dict[str, list[Measurement]] = {}
    for name in [*(value.property for value in new), *(_property(spec, n) for n in withdraw)]:
        gone[name] = [m for m in record.values.get(name, ()) if only in (None, m.number)]
        if not gone[name] and (only is not None or not values):
            raise Refusal(f"{record.id} has no {name}{'' if only is None else f' of {only:g}'}.")
    old = [value for same in gone.values() for value in same]
    old += [spread for spread in record.spreads_of(old) if spread not in old]
    facts: list[Fact] = [Retraction(value.id) for value in old]
    for number, value in enumerate(new, len(ledger.measurements) + 1):
        old = gone[value.property]
        specimen = old[0].specimen if len(old) == 1 else ""
        what = (value.property, value.number, value.text, value.unit, specimen)
        facts.append(Measurement(number, record.id, *what, "correction", replaces=bool(old)))
    return facts


def file_withdrawn(
    spec: Spec, ledger: Ledger, name: str, rows_of: Callable[[Source], list[Row]]
) -> list[Fact]:
    """Takes back what came from a file, given by name or by the start of its hash.

    A value that a later file also gave was not recorded twice, so those files are merged again.
    """
    accepted = [intake for intake in ledger.intakes if intake.outcome == "accepted"]
    chosen = [
        intake
        for intake in accepted
        if name in (intake.name, intake.name.rpartition("/")[2])
        or name.endswith(f"/{intake.name}")
        or (len(name) >= 8 and (intake.file or "").startswith(name))
    ]
    if not chosen:
        hint = nearest(name, [intake.name for intake in accepted])
        raise Refusal(f'No file "{name}" has been recorded.{hint}')
    files, events = {i.file: i.name for i in chosen}, {intake.event for intake in chosen}
    gone = [value for value in ledger.live() if value.file in files]
    facts: list[Fact] = [Intake(known, file, "withdrawn") for file, known in files.items()]
    facts += [Retraction(value.id) for value in gone]
    ledger.add(facts)
    for record in ledger.records.values():
        record.retracted = [value for value in record.retracted if value.file not in files]
    withdrawn = {intake.file for intake in ledger.intakes if intake.outcome == "withdrawn"}
    later = (i for i in accepted if i.event > min(events) and i.file not in withdrawn)
    for file, known in {intake.file: intake.name for intake in later if intake.file}.items():
        source = Source(known, file)
        facts += merge(spec, ledger, rows_of(source), source).facts
    created = [record.id for record in ledger.records.values() if record.sample.event in events]
    return facts + void_samples(ledger, created)


def _names(spec: Spec) -> dict[str, str]:
    names = {name: name for name in ("phase", "status", "notes", "composition")}
    for one in spec.measured.values():
        names |= {one.name: one.name, one.column or one.name: one.name}
        names[f"{one.name}_sd"] = f"{one.name}_sd"
    return names


def _is_readable(spec: Spec, name: str) -> bool:
    known = [*_names(spec), *(f"measured_{element}" for element in spec.space.elements)]
    return fold(name) in {fold(title) for title in known} - {"composition"}


def _property(spec: Spec, name: str) -> str:
    for title, known in _names(spec).items():
        if fold(title) == fold(name):
            return known
    raise _unknown(spec, name)


def _unknown(spec: Spec, name: str) -> Refusal:
    return Refusal(f'"{name}" is not something that samples have.{nearest(name, _names(spec))}')
