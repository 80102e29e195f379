"""Recording what people decide: who, what and why."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from alloyloop.adapters.inbox import is_cut_off
from alloyloop.adapters.tables.campaign_tables import campaign_tables
from alloyloop.adapters.tables.command_line_values import named_treatments, typed_values
from alloyloop.adapters.tables.in_memory import exact_text
from alloyloop.adapters.tables.rows import read_results
from alloyloop.adapters.tables.stored_schemas import Schemas
from alloyloop.domain.alloys.composition import Candidate, Treatment
from alloyloop.domain.errors import Refusal
from alloyloop.domain.quantities.numbers import split_bound
from alloyloop.domain.record.cutting import find_melt, require_melts, why_not_to_cut
from alloyloop.domain.record.decisions import (
    Ruling,
    added,
    approved,
    coupon_added,
    withdrawn,
)
from alloyloop.domain.record.facts import (
    Attachment,
    Confirmation,
    Measurement,
    Retraction,
    Sample,
    Withholding,
)
from alloyloop.domain.record.ids import id_parts, is_melt_id
from alloyloop.domain.record.ledger import Ledger, Record
from alloyloop.domain.record.lifecycle import unapproved
from alloyloop.domain.record.melts import Melt
from alloyloop.domain.record.orders import unapproved_orders
from alloyloop.domain.record.repeat_orders import repeated
from alloyloop.domain.record.states import EventKind
from alloyloop.domain.results.bad_rows import BadRows
from alloyloop.domain.results.comparison import Source
from alloyloop.domain.results.corrections import (
    corrected,
    corrected_melt,
    file_withdrawn,
    to_confirm,
)
from alloyloop.domain.results.rows import Row
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.process import treatment_of_temper
from alloyloop.domain.text import Cell, counted, fold, listed
from alloyloop.domain.views.implausible import alerts, statement
from alloyloop.domain.views.melt_stock import melt_remarks
from alloyloop.flows.hold import post_claim, refuse_if_held
from alloyloop.flows.loop.tick import Tick, TickReport
from alloyloop.flows.loop.withdrawal import withdraw_forbidden
from alloyloop.flows.pool_values import note_pool_values
from alloyloop.flows.workspace import Workspace, spec_of


class SampleMessage(str):
    """What was ordered, in words, with the new sample's id."""

    sample_id: str
    sample_ids: list[str]
    """All of them, if several were ordered."""


def required(reason: str) -> str:
    if not reason.strip():
        raise Refusal('The history needs to know why: give --reason "...".')
    return reason


def correct(
    workspace: Workspace,
    sample: str,
    values: Mapping[str, Cell],
    withdraw: Sequence[str],
    only: Cell | None,
    reason: str,
) -> str:
    required(reason)
    workspace.adopt_spec()
    with workspace.journal(write=True) as journal:
        ledger = journal.ledger()
        spec = spec_of(ledger)
        melt = None if ledger.named(sample) else ledger.melt_named(sample)
        if melt and ledger.coupons_of(melt):
            subject = melt
            facts = corrected_melt(spec, ledger, melt, typed_values(spec, values), withdraw)
        else:
            subject = (record := ledger.require(sample)).id
            facts = corrected(spec, ledger, record, typed_values(spec, values), withdraw, only)
        old = [ledger.measurements[f.measurement] for f in facts if isinstance(f, Retraction)]
        new = [fact for fact in facts if isinstance(fact, Measurement)]
        changes = [
            f"{name} {_listed(old, name) or 'blank'} -> {_listed(new, name) or 'withdrawn'}"
            for name in dict.fromkeys(value.property for value in old + new)
        ]
        summary = f"{subject}: {'; '.join(changes)}"
        if any(isinstance(fact, Confirmation) for fact in facts):
            summary += ", which confirms it"
        if any(isinstance(fact, Withholding) for fact in facts):
            summary += ", which is implausible"
        journal.append(EventKind.CORRECTED, summary, facts, reason)
        remarks = melt_remarks(spec, ledger, facts)
        return "\n".join([summary, *remarks, *alerts(spec, ledger, ledger.head, workspace.shown)])


def confirm(
    workspace: Workspace, words: Sequence[str], only: Cell | None, everything: bool, reason: str
) -> str:
    """Records that withheld values are right, so that the models and the ranking use them."""
    required(reason)
    workspace.adopt_spec()
    with workspace.journal(write=True) as journal:
        spec = spec_of(ledger := journal.ledger())
        values = to_confirm(spec, ledger, words, only, everything)
        named = listed(statement(spec, value) for value in values)
        summary = f"{counted(len(values), 'implausible value')} confirmed: {named}"
        journal.append(EventKind.CONFIRMED, summary, [Confirmation(m.id) for m in values], reason)
        return summary


def withdraw_file(workspace: Workspace, name: str, reason: str) -> str:
    required(reason)
    with workspace.journal(write=True) as journal:
        spec = spec_of(ledger := journal.ledger())

        def rows_of(source: Source) -> list[tuple[Source, list[Row]]]:
            found = []
            schemas = Schemas(ledger.schemas_of(source.file), pinned=True)
            # It may have been read under other rules, or list proposals and no results.
            with suppress(Refusal):
                for table in campaign_tables(journal.file(source.file or ""), source.name, spec):
                    with suppress(Refusal):
                        rows = read_results(table, spec, bad=BadRows(), schemas=schemas)[1]
                        found.append((replace(source, name=table.name, sheet=table.sheet), rows))
            return found

        def was_cut_off(old: Measurement, new: Measurement) -> bool:
            files = [journal.file(value.file) for value in (old, new) if value.file]
            return len(files) == 2 and is_cut_off(*files)

        facts = file_withdrawn(spec, ledger, name, rows_of, was_cut_off)
        count = sum(isinstance(fact, Retraction) for fact in facts)
        summary = f"{name}: {counted(count, 'value')} withdrawn"
        if samples := {fact.sample for fact in facts if isinstance(fact, Attachment)}:
            summary += f"; no longer attached to {listed(samples)}"
        if kept := sum(isinstance(fact, Measurement) for fact in facts):
            summary += f"; {counted(kept, 'value')} from other records restored"
        journal.append(EventKind.FILE_WITHDRAWN, summary, facts, reason)
        return "\n".join([summary, *alerts(spec, ledger, ledger.head, workspace.shown)])


def _listed(values: list[Measurement], name: str) -> str:
    same = (value for value in values if value.property == name)
    return ", ".join(
        value.bound + split_bound(value.text)[1] if value.bound else value.text for value in same
    )


def rule(workspace: Workspace, reason: str, ruling: Callable[[Spec, Ledger], Ruling]) -> str:
    """Records a decision about samples, and returns its summary."""
    return _record(workspace, reason, ruling)[1]


def approve(workspace: Workspace, reason: str, reject: Sequence[str], replace: bool) -> str:
    """Approves what waits, except `reject` and whatever the spec has come to forbid."""
    with workspace.lock:
        workspace.adopt_spec()
        refuse_if_held(workspace)
        withdrawals = withdraw_forbidden(workspace)
        spec = spec_of(ledger := workspace.ledger())
        if withdrawals and not (unapproved(spec, ledger) or unapproved_orders(spec, ledger)):
            return withdrawals
        summary = rule(workspace, reason, partial(approved, reject=reject, replace=replace))
    return f"{withdrawals}\n{summary}".strip()


def repropose(workspace: Workspace, reason: str) -> TickReport:
    """Withdraws the batch that awaits approval, and ticks, so that another takes its place."""
    with workspace.lock:
        if spec_fault := workspace.adopt_spec():
            raise Refusal(spec_fault)
        summary = rule(workspace, reason, withdrawn)
        report = Tick(workspace).run()
    report.done.insert(0, summary)
    return report


def order(
    workspace: Workspace, reason: str, ruling: Callable[[Spec, Ledger], Ruling]
) -> SampleMessage:
    """Records a decision that adds samples. The message has the id of the first."""
    _, summary, facts = _record(workspace, required(reason), ruling)
    message = SampleMessage(summary)
    message.sample_ids = [fact.id for fact in facts if isinstance(fact, Sample)]
    message.sample_id = message.sample_ids[0]
    return message


def _record(workspace: Workspace, reason: str, ruling: Callable[[Spec, Ledger], Ruling]) -> Ruling:
    """The tick's lock keeps a decision from crossing a dispatch."""
    with workspace.lock:
        workspace.adopt_spec()
        refuse_if_held(workspace)
        with workspace.journal(write=True) as journal:
            ledger = journal.ledger()
            kind, summary, facts = ruling(spec_of(ledger), ledger)
            journal.append(kind, summary, facts, reason)
        post_claim(workspace)
        note_pool_values(workspace)
    return kind, summary, facts


def remake(
    workspace: Workspace, sample: str, reason: str, new_melt: bool | None, count: int
) -> SampleMessage:
    return order(workspace, reason, partial(repeated, name=sample, new_melt=new_melt, count=count))


def add_alloy(
    workspace: Workspace, formula: str, settings: Mapping[str, Cell], reason: str
) -> SampleMessage:
    """`formula` may also name a melt, or one of its coupons, to cut another coupon from."""

    def ruling(spec: Spec, ledger: Ledger) -> Ruling:
        typed = {name: exact_text(cell, spec.columns.decimal) for name, cell in settings.items()}
        if spec.melts and (melt := find_melt(spec, ledger, formula)):
            if fault := why_not_to_cut(spec, ledger, melt):
                raise Refusal(fault)
            treatment = _coupon_treatment(spec, melt, ledger.named(formula), typed)
            return coupon_added(spec, ledger, melt, treatment)
        if id_parts(formula) or is_melt_id(formula):
            _refuse_as_an_id(spec, ledger, formula)
        alloy = spec.space.read(formula, ratios=False)
        temper = treatment_of_temper(spec.process, alloy)
        treatments = named_treatments(spec, {n: str(x) for n, x in temper.items()} | typed)
        if not temper.items() <= treatments[0].items():
            raise Refusal(f'"{formula}" and --set give different tempers. Leave one of them out.')
        treatment = _only_treatment(spec, treatments, typed)
        return added(spec, ledger, Candidate(alloy.composition, treatment))

    return order(workspace, reason, ruling)


def _refuse_as_an_id(spec: Spec, ledger: Ledger, name: str) -> None:
    """Refuses a name with the form of an id, unless it is a formula or a grade too."""
    try:
        spec.space.read(name, ratios=False)
    except Refusal:
        require_melts(spec)
        ledger.require(name)


def _coupon_treatment(
    spec: Spec, melt: Melt, model: Record | None, typed: Mapping[str, str]
) -> Treatment:
    """What was typed, and otherwise as for the coupon that was named, or for the melt."""
    given = set(map(fold, typed))
    known = (model.treatment if model else {}) | melt.settings
    kept = {name: value for name, value in known.items() if fold(name) not in given}
    # What nobody has stated of an imported melt stays unstated.
    unknown = {
        name for name in spec.melt_variables if name not in known and fold(name) not in given
    }
    treatments = named_treatments(spec, typed, kept, unknown)
    return _only_treatment(spec, treatments, typed)


def _only_treatment(spec: Spec, treatments: list[Treatment], typed: Mapping[str, str]) -> Treatment:
    """The one treatment that the settings leave, or a refusal that names what is open."""
    treatment, *others = treatments
    if others:
        names = (n for n in treatment if len({t[n] for t in treatments if n in t}) > 1)
        options = " ".join(f"--set {name}=VALUE" for name in names)
        raise Refusal(f"Say how it is to be treated: {options}.")
    given = {fold(name) for name, text in typed.items() if text}
    if idle := [v for v in spec.process if v.name not in treatment and fold(v.name) in given]:
        raise Refusal(
            f"{idle[0].name} does not apply to this {' and '.join(idle[0].only_if)} (only_if "
            "in campaign.toml). Leave it out."
        )
    return treatment
