"""Recording what people decide: who, what and why."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import cast

from alloyloop.adapters.inbox import is_cut_off
from alloyloop.adapters.tables.campaign_tables import campaign_tables
from alloyloop.adapters.tables.command_line_values import named_treatments, typed_values
from alloyloop.adapters.tables.in_memory import exact_text
from alloyloop.adapters.tables.rows import read_results
from alloyloop.adapters.tables.stored_schemas import Schemas
from alloyloop.domain.alloys.composition import Candidate, Treatment
from alloyloop.domain.errors import Refusal, naming_folder
from alloyloop.domain.record.cutting import find_melt, require_melts, why_not_to_cut
from alloyloop.domain.record.decisions import added, approved, coupon_added, withdrawn
from alloyloop.domain.record.facts import Measurement
from alloyloop.domain.record.ids import id_parts, is_melt_id
from alloyloop.domain.record.ledger import Ledger, Record
from alloyloop.domain.record.lifecycle import unapproved
from alloyloop.domain.record.melts import Melt
from alloyloop.domain.record.orders import unapproved_orders
from alloyloop.domain.record.pending_events import PendingEvent, SamplesOrdered
from alloyloop.domain.record.repeat_orders import repeated
from alloyloop.domain.results.bad_rows import BadRows
from alloyloop.domain.results.comparison import Source
from alloyloop.domain.results.corrections import (
    confirmed,
    corrected,
    corrected_melt,
    file_withdrawn,
)
from alloyloop.domain.results.rows import Row
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.process import treatment_of_temper
from alloyloop.domain.text import Cell, fold
from alloyloop.domain.views.event_words import message_for
from alloyloop.domain.views.implausible import alerts
from alloyloop.domain.views.melt_stock import melt_remarks
from alloyloop.domain.views.message import Message, SampleMessage
from alloyloop.flows.hold import post_claim, refuse_if_held
from alloyloop.flows.loop.tick import Tick, TickReport
from alloyloop.flows.loop.withdrawal import withdraw_forbidden
from alloyloop.flows.pool_values import note_pool_values
from alloyloop.flows.recording import record, required
from alloyloop.flows.workspace import Workspace, spec_of


def correct(
    workspace: Workspace,
    sample: str,
    values: Mapping[str, Cell],
    withdraw: Sequence[str],
    only: Cell | None,
    reason: str,
) -> Message:
    """Records new values, or the withdrawal of values, for one sample or melt."""
    required(reason)
    workspace.adopt_spec()
    with workspace.journal(write=True) as journal:
        spec = spec_of(ledger := journal.ledger())
        melt = None if ledger.named(sample) else ledger.melt_named(sample)
        if melt and ledger.coupons_of(melt):
            event = corrected_melt(spec, ledger, melt, typed_values(spec, values), withdraw)
        else:
            subject = ledger.require(sample)
            event = corrected(spec, ledger, subject, typed_values(spec, values), withdraw, only)
        number = record(journal, spec, event, reason)
        warnings = melt_remarks(spec, ledger, event.facts, workspace.shown)
        warnings += alerts(spec, ledger, ledger.head, workspace.shown)
        return message_for(spec, event, number, warnings)


def confirm(
    workspace: Workspace, words: Sequence[str], only: Cell | None, everything: bool, reason: str
) -> Message:
    """Records that implausible values are right, so that the models and the ranking use them.

    `words` are the names of samples and properties, and `everything` selects all samples. `only`
    selects the replicate with that value.
    """
    required(reason)
    workspace.adopt_spec()
    with workspace.journal(write=True) as journal:
        spec = spec_of(ledger := journal.ledger())
        event = confirmed(spec, ledger, words, only, everything)
        return message_for(spec, event, record(journal, spec, event, reason))


def withdraw_file(workspace: Workspace, name: str, reason: str) -> Message:
    """Records the withdrawal of all that came from the file with this name or hash."""
    required(reason)
    with workspace.journal(write=True) as journal, naming_folder(workspace.shown):
        spec = spec_of(ledger := journal.ledger())

        def rows_of(source: Source) -> list[tuple[Source, list[Row]]]:
            """Each sheet of a stored file, with its rows of results."""
            sheets = []
            schemas = Schemas(ledger.schemas_of(source.file), pinned=True)
            # It may have been read under other rules, or list proposals and no results.
            with suppress(Refusal):
                for table in campaign_tables(journal.file(source.file or ""), source.name, spec):
                    with suppress(Refusal):
                        rows = read_results(table, spec, bad=BadRows(), schemas=schemas)[1]
                        sheets.append((replace(source, name=table.name, sheet=table.sheet), rows))
            return sheets

        def was_cut_off(old: Measurement, new: Measurement) -> bool:
            files = [journal.file(value.file) for value in (old, new) if value.file]
            return len(files) == 2 and is_cut_off(*files)

        event = file_withdrawn(spec, ledger, name, rows_of, was_cut_off)
        number = record(journal, spec, event, reason)
        return message_for(spec, event, number, alerts(spec, ledger, ledger.head, workspace.shown))


def record_decision(
    workspace: Workspace,
    reason: str,
    decide: Callable[[Spec, Ledger], PendingEvent],
    warnings: Sequence[str] = (),
) -> Message:
    """Records the event that `decide` works out from the present state, and returns its message.

    It holds the tick's lock, so that no sample goes out while it is being decided on.
    """
    with workspace.lock:
        workspace.adopt_spec()
        refuse_if_held(workspace)
        with workspace.journal(write=True) as journal, naming_folder(workspace.shown):
            spec = spec_of(ledger := journal.ledger())
            event = decide(spec, ledger)
            number = record(journal, spec, event, reason)
        post_claim(workspace)
        note_pool_values(workspace)
    return message_for(spec, event, number, warnings)


def approve(workspace: Workspace, reason: str, reject: Sequence[str], replace: bool) -> Message:
    """Approves the samples and tests that await approval, except those named in `reject`.

    Any that the spec now forbids are withdrawn first. With `replace`, the next tick proposes others
    for the rejected ones.
    """
    with workspace.lock:
        workspace.adopt_spec()
        refuse_if_held(workspace)
        withdrawal = withdraw_forbidden(workspace)
        spec = spec_of(ledger := workspace.ledger())
        if withdrawal and not (unapproved(spec, ledger) or unapproved_orders(spec, ledger)):
            return withdrawal
        decide = partial(approved, reject=reject, replace=replace)
        return record_decision(workspace, reason, decide, withdrawal.warnings if withdrawal else ())


def repropose(workspace: Workspace, reason: str) -> TickReport:
    """Withdraws the batch that awaits approval, and ticks, so that another takes its place."""
    with workspace.lock:
        if spec_fault := workspace.adopt_spec():
            raise Refusal(spec_fault)
        message = record_decision(workspace, reason, withdrawn)
        report = Tick(workspace).run()
    report.done.insert(0, str(message))
    return report


def order(
    workspace: Workspace, reason: str, decide: Callable[[Spec, Ledger], SamplesOrdered]
) -> SampleMessage:
    """Records a decision that adds samples, and returns a message with their ids."""
    return cast(SampleMessage, record_decision(workspace, required(reason), decide))


def remake(
    workspace: Workspace, sample: str, reason: str, new_melt: bool | None, count: int
) -> SampleMessage:
    """Records the order of `count` repeats of a sample, or the recasting of a melt."""
    return order(workspace, reason, partial(repeated, name=sample, new_melt=new_melt, count=count))


def add_alloy(
    workspace: Workspace, formula: str, settings: Mapping[str, Cell], reason: str
) -> SampleMessage:
    """Records the order of a person's own alloy, under the treatment that `settings` give.

    `formula` may also name a melt, or one of its coupons, to cut another coupon from.
    """

    def decide(spec: Spec, ledger: Ledger) -> SamplesOrdered:
        typed = {name: exact_text(cell, spec.columns.decimal) for name, cell in settings.items()}
        if spec.melts and (melt := find_melt(spec, ledger, formula)):
            if refusal := why_not_to_cut(spec, ledger, melt):
                raise refusal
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

    return order(workspace, reason, decide)


def _refuse_as_an_id(spec: Spec, ledger: Ledger, name: str) -> None:
    """Refuses a name that looks like an id, unless it is a formula or a grade too.

    With [melts], the id of a known sample also passes.
    """
    try:
        spec.space.read(name, ratios=False)
    except Refusal:
        require_melts(spec)
        ledger.require(name)


def _coupon_treatment(
    spec: Spec, melt: Melt, named_coupon: Record | None, typed: Mapping[str, str]
) -> Treatment:
    """The treatment of a new coupon of `melt`, from the settings that the user has `typed`.

    Other settings come from the melt, and then from `named_coupon`.
    """
    given = set(map(fold, typed))
    known = (named_coupon.treatment if named_coupon else {}) | melt.settings
    kept = {name: value for name, value in known.items() if fold(name) not in given}
    # What nobody has stated of an imported melt stays unstated.
    unknown = {
        name for name in spec.melt_variables if name not in known and fold(name) not in given
    }
    treatments = named_treatments(spec, typed, kept, unknown)
    return _only_treatment(spec, treatments, typed)


def _only_treatment(spec: Spec, treatments: list[Treatment], typed: Mapping[str, str]) -> Treatment:
    """The single treatment in `treatments`. Refuses if there are several.

    It also refuses a `typed` setting that `only_if` rules out for this treatment.
    """
    treatment, *others = treatments
    if others:
        names = (n for n in treatment if len({t[n] for t in treatments if n in t}) > 1)
        options = " ".join(f"--set {name}=VALUE" for name in names)
        raise Refusal(f"Say how it is to be treated: {options}.")
    given = {fold(name) for name, text in typed.items() if text}
    if inapplicable := [
        v for v in spec.process if v.name not in treatment and fold(v.name) in given
    ]:
        variable = inapplicable[0]
        raise Refusal(
            f"{variable.name} does not apply to this {' and '.join(variable.only_if)} (only_if "
            "in campaign.toml). Leave it out."
        )
    return treatment
