"""Sending ordered tests to their labs. Each step is recorded before the next."""

from collections import defaultdict
from collections.abc import Iterable

from alloyloop.adapters.labs import Lab, Specimen
from alloyloop.domain.record.lifecycle import tests_due
from alloyloop.domain.record.orders import Order, open_orders, orders_cleared_to_go
from alloyloop.domain.record.states import EventKind, Stage
from alloyloop.domain.spec.expensive_tests import ExpensiveTest
from alloyloop.domain.text import counted
from alloyloop.flows.loop.dispatch import record_event, record_prepared, start
from alloyloop.flows.workspace import Workspace, spec_of


def dispatch_orders(test: ExpensiveTest, workspace: Workspace, lab: Lab) -> Iterable[str]:
    """Sends the orders of one test that are cleared to go, and yields a line for each group.

    It first finishes any dispatch that was interrupted.
    """
    while True:
        spec = spec_of(ledger := workspace.ledger())
        kind = test.lab_beside(spec.lab).kind
        awaited = [order for order in open_orders(spec, ledger) if order.test == test]
        for handle, group in orders_by_handle(
            order for order in awaited if order.stage == Stage.PREPARED
        ).items():
            back = [order.move(Stage.APPROVED, kind, handle) for order in group]
            ticket = start(workspace, lab, handle, [specimen(order) for order in group], back)
            where = f"{spec.lab.outbox}/{ticket}" if kind == "folder" else ticket
            summary = f"{counted(len(group), 'sample')} sent for {test.name} ({where})"
            moves = [order.move(Stage.SENT, kind, ticket) for order in group]
            record_event(workspace, EventKind.TESTS_SENT, summary, moves)
            yield summary
        cleared = orders_cleared_to_go(spec, ledger, test)
        if not cleared or tests_due(spec, ledger):
            return
        if not (handles := lab.prepare([specimen(order) for order in cleared])):
            return
        going = [order for order in cleared if order.record.id in handles]
        moves = [order.move(Stage.PREPARED, kind, handles[order.record.id]) for order in going]
        summary = f"{counted(len(moves), 'sample')} ready for {test.name}"
        record_prepared(workspace, spec, EventKind.TESTS_PREPARED, summary, moves)


def specimen(order: Order) -> Specimen:
    """The `Specimen` to send to a test's lab for this order: the sample and what to measure."""
    record, measures = order.record, list(order.test.measures if order.test else ())
    alloy = record.sample.composition, record.treatment
    test, name = order.fact.test, next(iter(record.aliases), "")
    melt = record.sample.melt
    return Specimen(
        record.id, order.fact.round, *alloy, measures, melt=melt, test=test, lab_id=name
    )


def orders_by_handle(orders: Iterable[Order]) -> dict[str, list[Order]]:
    """The orders that have gone to a lab, grouped by the handle by which they are polled."""
    groups = defaultdict(list)
    for order in orders:
        if move := order.last_lab_move:
            groups[move.handle].append(order)
    return groups
