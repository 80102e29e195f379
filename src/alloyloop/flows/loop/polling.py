"""Asking labs for the results of the samples and tests that they have."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from alloyloop.adapters.labs import Lab, LabDown, Outcome
from alloyloop.domain.errors import Refusal
from alloyloop.domain.record.facts import Move, OrderMove, Sample
from alloyloop.domain.record.ledger import Ledger
from alloyloop.domain.record.lifecycle import goal_reached
from alloyloop.domain.record.orders import Order, open_orders, orders
from alloyloop.domain.record.states import SampleStatus, Stage, Topic
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.expensive_tests import ExpensiveTest
from alloyloop.domain.text import counted
from alloyloop.flows.loop.dispatch import last_lab_move, samples_by_handle
from alloyloop.flows.loop.order_dispatch import orders_by_handle, specimen
from alloyloop.flows.loop.outcomes import record_outcomes, revealed
from alloyloop.flows.workspace import Workspace, spec_of


class _Poll(NamedTuple):
    """One question to a lab: a handle, and the samples that went out under it."""

    handle: str
    samples: Sequence[Sample]
    moves: Mapping[str, Move | OrderMove]
    """By sample, the last move that an outcome would answer."""


def poll_samples(workspace: Workspace, lab: Lab) -> Iterable[str]:
    """Records what the lab says of its samples, and yields a line on how many had results."""
    ledger = workspace.ledger()
    spec = spec_of(ledger)
    pending = {record.id: record for record in ledger.pending(spec)}
    waiting = [(record.sample, last_lab_move(record)) for record in pending.values()]
    _take_back_refused(workspace, ledger, lab, waiting)
    if _take_back_cancelled(workspace, spec, ledger, lab):
        ledger = workspace.ledger()
    _note_settled(
        lab, (record.sample for record in ledger.records.values() if record.id not in pending)
    )
    out = [
        record
        for record in ledger.records.values()
        if _is_asked_about(spec, last_lab_move(record).stage, record.id in pending)
    ]
    moves = {record.id: last_lab_move(record) for record in out}
    polls = [
        _Poll(handle, samples, moves)
        for handle, samples in samples_by_handle(out, spec, ledger).items()
    ]
    yield from _poll_all(workspace, spec, lab, polls, f"the {spec.lab.kind} lab returned")


def poll_orders(test: ExpensiveTest, workspace: Workspace, lab: Lab) -> Iterable[str]:
    """Records what a test's lab says of its orders, and yields a line on how many had results."""
    spec = spec_of(ledger := workspace.ledger())
    kind = test.lab_beside(spec.lab).kind
    pending_orders = [order for order in open_orders(spec, ledger) if order.test == test]
    waiting = [
        (specimen(order), order.last_lab_move) for order in pending_orders if order.last_lab_move
    ]
    _take_back_refused(workspace, ledger, lab, waiting)
    every, awaited = list(orders(spec, ledger)), {order.record.id for order in pending_orders}
    settled = (order for order in every if order.test == test and order.record.id not in awaited)
    _note_settled(lab, map(specimen, settled))

    def is_out(order: Order) -> bool:
        """Whether the lab is to be asked about this order now."""
        if order.test != test or not (last := order.last_lab_move) or last.lab != kind:
            return False
        pending = order.status(spec) == SampleStatus.PENDING
        return _is_asked_about(spec, last.stage, pending) and is_result_due(spec, ledger, order)

    polls = [
        _Poll(
            handle,
            [specimen(order) for order in group],
            {order.record.id: order.last_lab_move for order in group if order.last_lab_move},
        )
        for handle, group in orders_by_handle(filter(is_out, every)).items()
    ]
    yield from _poll_all(
        workspace, spec, lab, polls, f"the {kind} lab returned {test.name} for", test
    )


def _take_back_refused(
    workspace: Workspace,
    ledger: Ledger,
    lab: Lab,
    waiting: Iterable[tuple[Sample, Move | OrderMove]],
) -> None:
    """Marks as unsent the samples or tests that the lab refused before the last spec edit.

    They are then sent again. An edit that is itself refused counts too, since it may be waiting for
    these very samples.
    """
    if not (has_refused := getattr(lab, "has_refused", None)):
        return
    edit_waits = bool(ledger.notices.get(Topic.SPEC))
    refused = [
        (Outcome(sample.id, not_started=True), move)
        for sample, move in waiting
        if move.stage == Stage.PREPARED
        and (edit_waits or ledger.specs[-1].event > move.event)
        and has_refused(sample)
    ]
    record_outcomes(workspace, refused)


def _take_back_cancelled(workspace: Workspace, spec: Spec, ledger: Ledger, lab: Lab) -> bool:
    """Marks as unsent each cancelled coupon that the lab never got. Returns whether there was one.

    The next coupon of its melt then orders the casting.
    """
    if not (never_got := getattr(lab, "never_got", None)):
        return False
    unsent = [
        (Outcome(record.id, not_started=True), move)
        for record in ledger.asked
        if record.sample.melt
        and (move := last_lab_move(record)).stage == Stage.PREPARED
        and move.lab == spec.lab.kind
        and record.status(spec) == SampleStatus.CANCELLED
        and never_got(move.handle, record.sample)
    ]
    record_outcomes(workspace, unsent)
    return bool(unsent)


def _note_settled(lab: Lab, samples: Iterable[Sample]) -> None:
    """Tells the lab which samples are settled, as it may hold back others while they are not."""
    if note_settled := getattr(lab, "note_settled", None):
        note_settled(samples)


def _is_asked_about(spec: Spec, stage: Stage, pending: bool) -> bool:
    """Whether to poll the lab for a sample or test whose last lab move is at this stage."""
    if not pending:
        # A cancelled one is still asked about, since a late result is always recorded.
        return stage in (Stage.SENT, Stage.PREPARED)
    if stage == Stage.RETURNED:
        return spec.lab.is_instrument
    return stage in (Stage.SENT, Stage.LOST)


def _poll_all(
    workspace: Workspace,
    spec: Spec,
    lab: Lab,
    polls: Iterable[_Poll],
    summary: str,
    test: ExpensiveTest | None = None,
) -> Iterable[str]:
    """Polls each handle and records the answers, and yields `summary` with how many had results.

    The first refusal is raised only after all handles have been polled.
    """
    answered, refusals = 0, []
    for handle, samples, moves in polls:
        try:
            outcomes = lab.poll(handle, samples)
        except Refusal as refusal:
            refusals.append(refusal)
            if isinstance(refusal, LabDown):
                break
            continue
        answers = [
            (revealed(spec, outcome, test), moves[outcome.sample]) for outcome in outcomes or ()
        ]
        answered += record_outcomes(workspace, answers)
    if answered:
        yield f"{summary} {counted(answered, 'sample')}"
    if refusals:
        raise refusals[0]


def is_result_due(spec: Spec, ledger: Ledger, order: Order) -> bool:
    """Whether the result of an ordered test may be collected now.

    A simulated or table lab holds it back by the test's `delay`, for as long as rounds go on.
    """
    if not (spec.lab.is_virtual and order.test and order.test.delay):
        return True
    last_round = bool(ledger.rounds) and ledger.rounds[-1].number > ledger.last_batch
    waited = ledger.last_batch >= order.fact.round + order.test.delay
    return waited or last_round or bool(goal_reached(spec, ledger))
