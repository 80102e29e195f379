"""Sending ordered tests to their labs, and hearing back. Each step is recorded before the next."""

from collections import defaultdict
from collections.abc import Iterable

from alloyloop.adapters.labs import Lab, Specimen
from alloyloop.domain.record.ledger import Ledger
from alloyloop.domain.record.lifecycle import goal_reached, tests_due
from alloyloop.domain.record.orders import Order, open_orders, orders, unapproved_orders
from alloyloop.domain.record.states import EventKind, SampleStatus, Stage
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.funnel import DearTest
from alloyloop.domain.text import counted
from alloyloop.flows.loop.dispatch import record_event, record_prepared, start
from alloyloop.flows.loop.outcomes import record_outcomes, revealed
from alloyloop.flows.workspace import Workspace, spec_of


def dispatch_orders(test: DearTest, workspace: Workspace, lab: Lab) -> Iterable[str]:
    """Sends what is cleared to go, and finishes an interrupted dispatch. Yields what it did."""
    while True:
        spec = spec_of(ledger := workspace.ledger())
        kind = test.lab_beside(spec.lab).kind
        own = [one for one in open_orders(spec, ledger) if one.test == test]
        for handle, some in _by_handle(one for one in own if one.stage == Stage.PREPARED).items():
            back = [one.move(Stage.APPROVED, kind, handle) for one in some]
            ticket = start(workspace, lab, handle, [specimen(one) for one in some], back)
            where = f"{spec.lab.outbox}/" * (kind == "folder") + ticket
            summary = f"{counted(len(some), 'sample')} sent for {test.name} ({where})"
            moves = [one.move(Stage.SENT, kind, ticket) for one in some]
            record_event(workspace, EventKind.TESTS_SENT, summary, moves)
            yield summary
        unsent = [one for one in own if one.stage in (Stage.PROPOSED, Stage.APPROVED)]
        if not unsent or unapproved_orders(spec, ledger) or tests_due(spec, ledger):
            return
        cleared = [one for one in unsent if one.fact.round == unsent[0].fact.round]
        if not (handles := lab.prepare([specimen(one) for one in cleared])):
            return
        going = [one for one in cleared if one.record.id in handles]
        moves = [one.move(Stage.PREPARED, kind, handles[one.record.id]) for one in going]
        summary = f"{counted(len(moves), 'sample')} ready for {test.name}"
        record_prepared(workspace, spec, EventKind.TESTS_PREPARED, summary, moves)


def hear_orders(test: DearTest, workspace: Workspace, lab: Lab) -> Iterable[str]:
    spec, heard = spec_of(ledger := workspace.ledger()), 0
    kind = test.lab_beside(spec.lab).kind

    def is_out(order: Order) -> bool:
        # A cancelled order is still asked after, since a late result is always recorded.
        if order.test != test or not (last := order.last_lab_move) or last.lab != kind:
            return False
        pending = order.status(spec) == SampleStatus.PENDING
        asked = last.stage in (Stage.SENT, Stage.LOST if pending else Stage.PREPARED)
        return asked and is_ripe(spec, ledger, order)

    for handle, some in _by_handle(filter(is_out, orders(spec, ledger))).items():
        moves = {one.record.id: one.last_lab_move for one in some if one.last_lab_move}
        if outcomes := lab.poll(handle, [specimen(one) for one in some]):
            answers = [(revealed(spec, one, test), moves[one.sample]) for one in outcomes]
            heard += record_outcomes(workspace, answers)
    if heard:
        yield f"the {kind} lab returned {test.name} for {counted(heard, 'sample')}"


def is_ripe(spec: Spec, ledger: Ledger, order: Order) -> bool:
    """An imaginary lab holds a result back by the test's delay, as long as rounds go on."""
    if not (spec.lab.is_imaginary and order.test and order.test.delay):
        return True
    last_round = bool(ledger.rounds) and ledger.rounds[-1].number > ledger.last_batch
    waited = ledger.last_batch >= order.fact.round + order.test.delay
    return waited or last_round or bool(goal_reached(spec, ledger))


def specimen(order: Order) -> Specimen:
    record, measures = order.record, list(order.test.measures if order.test else ())
    alloy = record.sample.composition, record.treatment
    test, name = order.fact.test, next(iter(record.aliases), "")
    return Specimen(record.id, order.fact.round, *alloy, measures, test=test, lab_id=name)


def _by_handle(some: Iterable[Order]) -> dict[str, list[Order]]:
    groups = defaultdict(list)
    for order in some:
        if move := order.last_lab_move:
            groups[move.handle].append(order)
    return groups
