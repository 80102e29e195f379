"""A person's corrections: values are superseded or withdrawn, never changed."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from alloyloop.advice import Remedy
from alloyloop.domain.diffraction.radiation import PATTERN
from alloyloop.domain.errors import Refusal, nearest
from alloyloop.domain.quantities.numbers import Number, NumberReader
from alloyloop.domain.record.facts import (
    OTHER_CONDITIONS,
    Attachment,
    Confirmation,
    Fact,
    Intake,
    Measurement,
    Retraction,
    Withholding,
    under_other_conditions,
)
from alloyloop.domain.record.ledger import Ledger, Record
from alloyloop.domain.record.melts import record_for_melt
from alloyloop.domain.record.pending_events import FileWithdrawn, ValuesConfirmed, ValuesCorrected
from alloyloop.domain.record.states import IntakeOutcome
from alloyloop.domain.results.bad_rows import rows_named
from alloyloop.domain.results.comparison import Source, check_complete
from alloyloop.domain.results.coupons import melt_values
from alloyloop.domain.results.merge import merge, to_recorded_units, void_samples
from alloyloop.domain.results.plausibility import withholdings
from alloyloop.domain.results.point_matching import check_analysed, check_not_a_library
from alloyloop.domain.results.rows import Row, RowValue
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.text import Cell, cell_text, fold, listed


def corrected(
    spec: Spec,
    ledger: Ledger,
    record: Record,
    new: Sequence[RowValue],
    withdraw: Sequence[str],
    only: Cell | None,
    of_melt: bool = False,
) -> ValuesCorrected:
    """The event that replaces a sample's values by `new`, and retracts the properties `withdraw`.

    It applies to all replicates, or to the one that equals `only`. The facts are added to `ledger`.
    To restate a withheld value is to confirm it. A coupon's analysis is that of its melt, and with
    `of_melt` so is its status.
    """
    if not (new or withdraw):
        raise Refusal("Say what changes, as in hardness=4.7 or --withdraw hardness.")
    changed = {value.property.removesuffix("_sd") for value in new}
    if only is not None and len(changed) + len(withdraw) > 1:
        raise Refusal("--only picks one replicate, so correct one property at a time.")
    check_not_a_library(record, new)
    to_recorded_units(ledger, new, "the correction")
    if new and new[0].property == "composition":
        check_complete(record, new[0])
    withdrawn = [property_named(spec, name) for name in withdraw]
    gone: dict[str, list[Measurement]] = {}
    for name in [*(value.property for value in new), *withdrawn]:
        same = _standing(record, name, of_melt, name in withdrawn)
        gone[name] = same if only is None else [m for m in same if _is(spec, m, only)][-1:]
        if not gone[name] and (name in withdrawn or only is not None):
            which = "" if only is None else f" of {cell_text(only)}"
            raise Refusal(f"{record.melt if of_melt else record.id} has no {name}{which}.")
    old = [value for same in gone.values() for value in same]
    # A mistake in a value leaves its deviation as it was, but none stands without its value.
    spreads = record.spreads_of(old)
    spreads += record.spreads_of((m for name in withdrawn for m in gone[name]), whole_row=True)
    old = list({value.id: value for value in old + spreads}.values())
    before = {(value.property, value.number, value.bound) for value in old}
    restated = {(value.property, value.number, value.bound) for value in new}
    confirmations = [
        Confirmation(m.id) for m in record.withheld if (m.property, m.number, m.bound) in restated
    ]
    facts: list[Fact] = [*(Retraction(value.id) for value in old), *confirmations]
    values = []
    for number, value in enumerate(new, len(ledger.measurements) + 1):
        replaced = gone[value.property]
        specimen = replaced[0].specimen if len(replaced) == 1 else ""
        if of_melt:
            specimen = record.melt
        elif specimen == record.melt:
            specimen = ""
        what = (value.property, value.number, value.text, value.unit, specimen)
        values.append(
            Measurement(
                number,
                record.id,
                *what,
                "correction",
                replaces=bool(replaced),
                given_unit=value.given_unit,
                bound=value.bound,
            )
        )
    ledger.add([*facts, *values])
    check_analysed([record])
    unseen = (m for m in values if (m.property, m.number, m.bound) not in before)
    ledger.add(withheld := withholdings(spec, ledger, unseen))
    return ValuesCorrected(
        [*facts, *values, *withheld],
        samples=list(dict.fromkeys(value.sample for value in (*values, *old))),
        subject=record.melt if of_melt else record.id,
        old=old,
        new=values,
        confirms=bool(confirmations),
        is_implausible=bool(withheld),
    )


def corrected_melt(
    spec: Spec, ledger: Ledger, melt: str, new: Sequence[RowValue], withdraw: Sequence[str]
) -> ValuesCorrected:
    """The event that corrects a melt's measured composition, its notes or its `failed` status."""
    names = [*(value.property for value in new), *(property_named(spec, n) for n in withdraw)]
    if others := [name for name in names if name not in ("composition", "status", "notes")]:
        raise Refusal(f"{melt} is a melt, and {others[0]} belongs to a coupon. Name that sample.")
    if len(melt_values(melt, [*new])) < len(new):
        raise Refusal("A melt has only the status failed. To take it back, use --withdraw status.")
    record = record_for_melt(ledger.coupons_of(melt))
    return corrected(spec, ledger, record, new, withdraw, None, of_melt=True)


def _standing(record: Record, name: str, of_melt: bool, is_withdrawn: bool) -> list[Measurement]:
    """The recorded values of the property `name` that a correction replaces or withdraws.

    They are the sample's own. For an analysis, a failed casting, or with `of_melt`, they may be
    stored on any coupon of its melt.
    """
    of_coupon = record.values.get(name, [])
    if not record.casting:
        return of_coupon
    every = [value for coupon in record.casting.coupons for value in coupon.values.get(name, ())]
    if name == "composition":
        return every
    if name == "status" and is_withdrawn and (of_melt or not of_coupon):
        failure = record.casting.failure
        failed = [value for value in every if failure and value.text == failure.text]
        gave_results = record.casting.gave_results
        return [value for value in failed if value.specimen == record.melt or not gave_results]
    return [value for value in every if value.specimen == record.melt] if of_melt else of_coupon


def confirmed(
    spec: Spec, ledger: Ledger, words: Sequence[str], only: Cell | None, everything: bool
) -> ValuesConfirmed:
    """The event that confirms implausible values as right, so that they are used.

    Each of `words` is a sample or a property, and `only` picks one value. Without a sample,
    `everything` must say that all samples are meant.
    """
    samples, names = dict[str, None](), set[str]()
    for word in words:
        if record := ledger.named(word):
            samples[record.id] = None
        elif name := _titles(spec).get(fold(word)):
            names |= {name, under_other_conditions(name)}
        else:
            hint = nearest(word, [*spec.measured, *(m.sample for m in ledger.withheld()[:2000])])
            raise Refusal(f'"{word}" is neither a sample nor a property of this campaign.{hint}')
    if bool(samples) == everything:
        raise Refusal("Name the samples whose values are right, or give --all in their place.")
    values = [
        value
        for value in ledger.withheld()
        if (everything or value.sample in samples) and (not names or value.property in names)
        if only is None or _is(spec, value, only)
    ]
    without_values = samples.keys() - {value.sample for value in values}
    if without_values or not values:
        which = "such value" if names or only is not None else "value"
        raise Refusal(
            f"No {which} of {listed(without_values) or 'any sample'} is withheld as "
            "implausible, so nothing was confirmed. `status` lists those that are."
        )
    ids = list(dict.fromkeys(value.sample for value in values))
    return ValuesConfirmed([Confirmation(value.id) for value in values], ids, values)


def _is(spec: Spec, value: Measurement, typed: Cell) -> bool:
    """Whether a recorded value equals the number, bound or level that a person typed."""
    measured = spec.measured.get(value.property.removesuffix(OTHER_CONDITIONS))
    if measured and measured.levels:
        return value.number == measured.scale.read(typed)
    number = NumberReader(".", takes_bounds=True).number(typed)
    return value.number is not None and number == Number(value.number, bound=value.bound)


def _refuse_if_ambiguous(name: str, meant: list[Attachment]) -> None:
    """Refuses a file's name if different files of that name are attached to different samples."""
    owners = {file.digest: {a.sample for a in meant if a.digest == file.digest} for file in meant}
    if len({frozenset(samples) for samples in owners.values()}) > 1:
        lines = [f"  {file.digest[:12]}  {file.name}, of {file.sample}" for file in meant[-20:]]
        advice = "Give its folder too, or the start of its hash, which `explain` also shows:"
        raise Refusal(f'Several samples have a file "{name}".', Remedy("\n".join([advice, *lines])))


def file_withdrawn(
    spec: Spec,
    ledger: Ledger,
    name: str,
    rows_of: Callable[[Source], list[tuple[Source, list[Row]]]],
    was_cut_off: Callable[[Measurement, Measurement], bool],
) -> FileWithdrawn:
    """The event that withdraws all that came from a file, given by its name or start of its hash.

    A value that a later file also gave was not recorded twice, so `rows_of` reads those files
    again. A value that the file superseded counts again, unless it `was_cut_off` from its
    successor. The facts are added to `ledger`.
    """
    facts = _withdrawal_facts(spec, ledger, name, rows_of, was_cut_off)
    withdrawn = [ledger.measurements[f.measurement] for f in facts if isinstance(f, Retraction)]
    detached_from = sorted({fact.sample for fact in facts if isinstance(fact, Attachment)})
    return FileWithdrawn(
        facts,
        samples=list(dict.fromkeys([*(value.sample for value in withdrawn), *detached_from])),
        file=name,
        withdrawn_values=len(withdrawn),
        restored_values=sum(isinstance(fact, Measurement) for fact in facts),
        detached_from=detached_from,
    )


def _withdrawal_facts(
    spec: Spec,
    ledger: Ledger,
    name: str,
    rows_of: Callable[[Source], list[tuple[Source, list[Row]]]],
    was_cut_off: Callable[[Measurement, Measurement], bool],
) -> list[Fact]:
    """The facts of `file_withdrawn`: retractions, restored values and detached files."""
    accepted = [intake for intake in ledger.intakes if intake.outcome == IntakeOutcome.ACCEPTED]

    def is_meant(known: str, key: str | None) -> bool:
        """Whether `name` matches the path `known`, or 8 or more first digits of the hash `key`."""
        by_name = f"/{known}".endswith(f"/{name}") or name.endswith(f"/{known}")
        return by_name or (len(name) >= 8 and (key or "").startswith(name))

    attached = [file for file in ledger.every_attachment() if not file.withdrawn]
    meant = {(file.sample, file.digest) for file in attached if is_meant(file.name, file.digest)}
    originals = [file for file in attached if (file.sample, file.digest) in meant]
    _refuse_if_ambiguous(name, originals)
    detached: list[Fact] = [replace(file, withdrawn=True) for file in originals]
    # A phase label that was accepted from a pattern goes with that pattern.
    labels = {
        value.id: value
        for file in originals
        if file.kind == PATTERN
        for value in ledger.records[file.sample].statements("phase")
        if file.digest[:12] in value.method
    }
    read_in = {file.event for file in originals}
    chosen = [file for file in accepted if is_meant(file.name, file.file) or file.event in read_in]
    if not (chosen or labels) and detached:
        return detached
    if not (chosen or labels):
        hint = nearest(name, [file.name for file in accepted] + [file.name for file in attached])
        raise Refusal(f'No file "{name}" has been recorded.{hint}')
    files, events = {i.file: i.name for i in chosen}, {intake.event for intake in chosen}
    events |= {value.event for value in labels.values()}
    gone = [value for value in ledger.live() if value.file in files or value.id in labels]
    facts: list[Fact] = [
        Intake(known, file_hash, IntakeOutcome.WITHDRAWN) for file_hash, known in files.items()
    ]
    facts += [Retraction(value.id) for value in gone]
    ledger.add(facts)
    for record in ledger.records.values():
        record.retracted = [
            m for m in record.retracted if m.file not in files and m.id not in labels
        ]
    withdrawn = {
        intake.file for intake in ledger.intakes if intake.outcome == IntakeOutcome.WITHDRAWN
    }
    later = (i for i in accepted if i.event > min(events) and i.file not in withdrawn)
    for file_hash, known in {intake.file: intake.name for intake in later if intake.file}.items():
        read_at = {intake.event for intake in accepted if intake.file == file_hash}
        methods = next((file.methods for file in attached if file.event in read_at), None)
        for source, rows in rows_of(Source(known, file_hash, methods=methods)):
            # A row stays out if every import of its file left it out.
            left_out = set.intersection(
                *(rows_named([i.message], source.sheet) for i in accepted if i.file == file_hash)
            )
            taken = [row for row in rows if row.number not in left_out]
            facts += merge(spec, ledger, taken, source).facts
    given_again = {_subject(fact) for fact in facts if isinstance(fact, Measurement)}
    successors = {(_subject(value), value.event): value for value in gone if value.replaces}
    for retraction in ledger.retractions:
        old = ledger.measurements[retraction.measurement]
        successor = successors.get((_subject(old), retraction.event))
        settled = old.file in withdrawn or _subject(old) in given_again
        if successor and not settled and not was_cut_off(old, successor):
            back = replace(old, id=len(ledger.measurements) + 1)
            cause = ledger.records[old.sample].causes.get(old.id)
            restored: list[Fact] = [back, Withholding(back.id, cause)] if cause else [back]
            ledger.add(restored)
            facts += restored
    created = [record.id for record in ledger.records.values() if record.sample.event in events]
    points = {value.sample for value in gone if ledger.records[value.sample].sample.place}
    check_analysed(ledger.records[name] for name in sorted(points))
    return facts + detached + void_samples(ledger, {*created, *points})


def _subject(value: Measurement) -> tuple[str, str]:
    """A measurement's sample id and property name, without the ending `_sd`."""
    return value.sample, value.property.removesuffix("_sd")


def correctable(spec: Spec) -> dict[str, str]:
    """A map from each name or column header that `correct` accepts to the stored property name."""
    names = {name: name for name in ("phase", "status", "notes", "composition")}
    for measured in spec.measured.values():
        names |= {measured.name: measured.name, measured.column or measured.name: measured.name}
        names[f"{measured.name}_sd"] = f"{measured.name}_sd"
    return names


def _titles(spec: Spec) -> dict[str, str]:
    """Like `correctable`, with `fold` applied to the keys, plus the "(other conditions)" names.

    If two keys become equal, the first counts.
    """
    others = {under_other_conditions(name): under_other_conditions(name) for name in spec.measured}
    return {fold(title): name for title, name in reversed((correctable(spec) | others).items())}


def property_named(spec: Spec, name: str) -> str:
    """The stored property name for a name or column header. Refuses an unknown one."""
    if known := _titles(spec).get(fold(name)):
        return known
    hint = nearest(name, correctable(spec))
    raise Refusal(f'"{name}" is not something that samples have.{hint}')
