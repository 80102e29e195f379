"""Sending samples to the lab. Each step is recorded before the next."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from alloyloop.adapters.labs import Lab, NotSent, Ticket
from alloyloop.adapters.seals import Seals
from alloyloop.domain.errors import Refusal
from alloyloop.domain.record.facts import Fact, Move, Sample
from alloyloop.domain.record.ledger import Ledger, Record
from alloyloop.domain.record.lifecycle import still_owed, unapproved
from alloyloop.domain.record.melt_orders import CouponOrder, as_ordered, free_to_go
from alloyloop.domain.record.states import EventKind, Stage
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.text import counted, listed
from alloyloop.domain.views.melt_lists import melt_lists
from alloyloop.flows.hold import post_claim
from alloyloop.flows.workspace import Workspace, spec_of


def dispatch(workspace: Workspace, lab: Lab) -> Iterable[str]:
    """Sends the samples that are cleared to go, and yields a line for each group that it sent.

    It first finishes any dispatch that was interrupted.
    """
    while True:
        workspace.copy_events()
        post_claim(workspace)
        ledger = workspace.ledger()
        spec = spec_of(ledger)
        outbox = f"{spec.lab.outbox}/" if spec.lab.kind == "folder" else ""
        prepared = [record for record in ledger.pending(spec) if record.stage == Stage.PREPARED]
        for handle, samples in samples_by_handle(prepared, spec, ledger).items():
            unsent = [Move(sample.id, Stage.APPROVED, spec.lab.kind, handle) for sample in samples]
            ticket = start(workspace, lab, handle, samples, unsent)
            sent = counted(len(samples), "sample")
            summary = f"{sent} sent to the {spec.lab.kind} lab ({ticket})"
            if outbox:
                summary = f"{sent} written to {outbox}{ticket}"
                if lists := melt_lists(spec, samples):
                    summary += f", with the {', '.join(lists)}"
            if new := [s.melt for s in samples if isinstance(s, CouponOrder) and s.new_melt]:
                summary += f"; to cast: {listed(new)}"
            moves = [Move(sample.id, Stage.SENT, spec.lab.kind, ticket) for sample in samples]
            record_event(workspace, EventKind.SAMPLES_SENT, summary, moves)
            yield summary
        if any(record.sample.melt for record in prepared):
            ledger = workspace.ledger()  # A casting that has gone frees its melt's other coupons.
        cleared = cleared_to_go(spec, ledger)
        _check_cuts_coupons(spec, lab, cleared)
        handles = lab.prepare(cleared) if cleared else {}
        if not handles:
            return
        moves = [
            Move(name, Stage.PREPARED, spec.lab.kind, handle) for name, handle in handles.items()
        ]
        summary = f"{counted(len(moves), 'sample')} ready to go"
        record_prepared(workspace, spec, EventKind.SAMPLES_PREPARED, summary, moves)


def _check_cuts_coupons(spec: Spec, lab: Lab, samples: Sequence[Sample]) -> None:
    """Refuses to send coupons to an instrument that would cast a new melt for each."""
    has_coupons = any(isinstance(sample, CouponOrder) for sample in samples)
    if has_coupons and spec.lab.is_instrument and not getattr(lab, "cuts_coupons", False):
        raise Refusal(
            f"Nothing is sent, because the {spec.lab.kind} lab would cast a melt for each coupon. "
            "Let its class cast only for a sample with `new_melt`, and give it `cuts_coupons = "
            "True`. If it cannot cut coupons, take [melts] out."
        )


def start(
    workspace: Workspace, lab: Lab, handle: str, samples: Sequence[Sample], unsent: Sequence[Fact]
) -> str:
    """Hands samples to the lab, and returns the handle by which to poll for them.

    The facts `unsent` are recorded if the samples certainly did not arrive.
    """
    try:
        ticket = lab.start(handle, samples)
    except NotSent:
        summary = f"the lab did not take {listed(sample.id for sample in samples)}"
        record_event(workspace, EventKind.SAMPLE_NOT_STARTED, summary, unsent)
        raise
    return str(ticket) if isinstance(ticket, Ticket) else handle


def record_prepared(
    workspace: Workspace, spec: Spec, kind: EventKind, summary: str, moves: Sequence[Fact]
) -> None:
    """Records that samples or tests are about to be sent, with a new seal if an instrument is used.

    A seal is a file that marks the one folder that may send to the instrument. After a new one,
    every earlier copy of the folder can be recognised as a copy.
    """
    if spec.uses_an_instrument:
        _record_with_seal(workspace, kind, summary, moves)
    else:
        record_event(workspace, kind, summary, moves)


def seal(workspace: Workspace) -> None:
    """Records this folder as the only one that may send to the campaign's instrument.

    It does so only if there is an instrument, and the folder has no seal yet or has been renamed.
    """
    ledger = workspace.ledger()
    if spec_of(ledger).uses_an_instrument and (
        not ledger.seals or Seals(workspace.folder).has_moved(ledger.seals[-1])
    ):
        summary = "only this folder may send to the instrument"
        _record_with_seal(workspace, EventKind.SEALED, summary, [])


def _record_with_seal(
    workspace: Workspace, kind: EventKind, summary: str, facts: Sequence[Fact]
) -> None:
    """Records an event with a new seal among its facts, and deletes the older seals."""
    seals = Seals(workspace.folder)
    record_event(workspace, kind, summary, [*facts, new_seal := seals.new()])
    seals.drop_all_but(new_seal)


def cleared_to_go(spec: Spec, ledger: Ledger) -> list[Sample]:
    """The unsent samples of the earliest batch that is ready to go.

    A batch starts to go once all of it is approved, so that it makes one sheet.
    """
    incomplete = {record.sample.batch for record in unapproved(spec, ledger)}
    if still_owed(spec, ledger):
        incomplete.add(ledger.last_batch)
    incomplete -= {r.sample.batch for r in ledger.asked if any(move.lab for move in r.moves)}
    stages = (Stage.APPROVED,) if spec.approval else (Stage.PROPOSED, Stage.APPROVED)
    unsent = [
        record
        for record in ledger.pending(spec)
        if record.stage in stages and record.sample.batch not in incomplete
    ]
    free = free_to_go(spec, ledger, unsent)
    return as_ordered(spec, ledger, [r for r in free if r.sample.batch == free[0].sample.batch])


def last_lab_move(record: Record) -> Move:
    """A sample's last move that involved a lab. Without one, a move to `proposed` with no lab."""
    return next(
        (move for move in reversed(record.moves) if move.lab), Move(record.id, Stage.PROPOSED)
    )


def samples_by_handle(
    records: Iterable[Record], spec: Spec, ledger: Ledger
) -> dict[str, list[Sample]]:
    """The samples that went to the spec's lab, grouped by the handle by which they are polled.

    Each is in the form in which it was sent.
    """
    groups = defaultdict(list)
    for record in records:
        if (move := last_lab_move(record)).lab == spec.lab.kind:
            groups[move.handle].append(record)
    return {handle: as_ordered(spec, ledger, group) for handle, group in groups.items()}


def record_event(
    workspace: Workspace, kind: EventKind, summary: str, facts: Sequence[Fact]
) -> None:
    """Records one event in a transaction of its own."""
    with workspace.journal(write=True) as journal:
        journal.append(kind, summary, facts)
