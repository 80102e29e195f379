"""Sending ordered tests to their labs. Each step is recorded before the next."""

from collections import defaultdict
from collections.abc import Iterable

from alloyloop.adapters.labs import Lab, Specimen
from alloyloop.domain.record.lifecycle import tests_due
from alloyloop.domain.record.orders import Order, open_orders, orders_cleared_to_go
from alloyloop.domain.record.states import EventKind, Stage
from alloyloop.domain.spec.funnel import DearTest
from alloyloop.domain.text import counted
from alloyloop.flows.loop.dispatch import record_event, record_prepared, start
from alloyloop.flows.workspace import Workspace, spec_of


def dispatch_orders(test: DearTest, workspace: Workspace, lab: Lab) -> Iterable[str]:
    """Sends what is cleared to go, and finishes an interrupted dispatch. Yields what it did."""
    while True:
        spec = spec_of(ledger := workspace.ledger())
        kind = test.lab_beside(spec.lab).kind
        own = [one for one in open_orders(spec, ledger) if one.test == test]
        for handle, some in orders_by_handle(
            one for one in own if one.stage == Stage.PREPARED
        ).items():
            back = [one.move(Stage.APPROVED, kind, handle) for one in some]
            ticket = start(workspace, lab, handle, [specimen(one) for one in some], back)
            where = f"{spec.lab.outbox}/{ticket}" if kind == "folder" else ticket
            summary = f"{counted(len(some), 'sample')} sent for {test.name} ({where})"
            moves = [one.move(Stage.SENT, kind, ticket) for one in some]
            record_event(workspace, EventKind.TESTS_SENT, summary, moves)
            yield summary
        cleared = orders_cleared_to_go(spec, ledger, test)
        if not cleared or tests_due(spec, ledger):
            return
        if not (handles := lab.prepare([specimen(one) for one in cleared])):
            return
        going = [one for one in cleared if one.record.id in handles]
        moves = [one.move(Stage.PREPARED, kind, handles[one.record.id]) for one in going]
        summary = f"{counted(len(moves), 'sample')} ready for {test.name}"
        record_prepared(workspace, spec, EventKind.TESTS_PREPARED, summary, moves)


def specimen(order: Order) -> Specimen:
    record, measures = order.record, list(order.test.measures if order.test else ())
    alloy = record.sample.composition, record.treatment
    test, name = order.fact.test, next(iter(record.aliases), "")
    melt = record.sample.melt
    return Specimen(
        record.id, order.fact.round, *alloy, measures, melt=melt, test=test, lab_id=name
    )


def orders_by_handle(some: Iterable[Order]) -> dict[str, list[Order]]:
    groups = defaultdict(list)
    for order in some:
        if move := order.last_lab_move:
            groups[move.handle].append(order)
    return groups
