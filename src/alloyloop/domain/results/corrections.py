"""A person's corrections: values are superseded or withdrawn, never changed."""

from collections.abc import Mapping, Sequence

from alloyloop.domain.errors import Refusal, nearest
from alloyloop.domain.facts import IMPORTED, Fact, Intake, Measurement, Move, Retraction
from alloyloop.domain.ledger import Ledger, Record
from alloyloop.domain.results.cells import Cell, Table
from alloyloop.domain.results.rows import read_results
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
    facts: list[Fact] = [Retraction(m.id) for same in gone.values() for m in same]
    for number, value in enumerate(new, len(ledger.measurements) + 1):
        old = gone[value.property]
        specimen = old[0].specimen if len(old) == 1 else ""
        what = (value.property, value.number, value.text, value.unit, specimen)
        facts.append(Measurement(number, record.id, *what, "correction", replaces=bool(old)))
    return facts


def file_withdrawn(ledger: Ledger, name: str) -> list[Fact]:
    """Takes back everything that came from a file, given by name or by the start of its hash."""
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
    facts: list[Fact] = [Intake(known, file, "withdrawn") for file, known in files.items()]
    for record in ledger.records.values():
        live = [value for same in record.values.values() for value in same]
        gone = [value for value in live if value.file in files]
        facts += [Retraction(value.id) for value in gone]
        if record.sample.batch == IMPORTED and record.sample.event in events and gone == live:
            facts.append(Move(record.id, "cancelled", detail="its file was withdrawn"))
    return facts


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
