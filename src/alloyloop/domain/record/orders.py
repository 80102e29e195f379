"""Ordered tests: where each stands, and which samples may get one."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from alloyloop.domain.record.facts import OrderedTest, OrderMove
from alloyloop.domain.record.incumbent import incumbent_rows
from alloyloop.domain.record.ledger import Ledger, Record
from alloyloop.domain.record.states import CALLED_OFF, SampleStatus, Stage
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.expensive_tests import ExpensiveTest


@dataclass(frozen=True)
class Order:
    """An expensive test that was ordered for one sample, with its way through the lab so far."""

    fact: OrderedTest
    moves: list[OrderMove]
    record: Record
    test: ExpensiveTest | None
    """The spec's description of the test. None if the spec no longer has it."""

    @property
    def label(self) -> str:
        """The order in words, like `tension of LF-001-03`."""
        return f"{self.fact.test} of {self.record.id}"

    @property
    def stage(self) -> Stage:
        """The stage of the order's last move, except that a rejection or cancellation is final."""
        stages = [Stage.PROPOSED, *(move.stage for move in self.moves)]
        return next((stage for stage in stages if stage in CALLED_OFF), stages[-1])

    @property
    def last_lab_move(self) -> OrderMove | None:
        """The order's last move that involved a lab. None if no lab has been told of it."""
        return next((move for move in reversed(self.moves) if move.lab), None)

    @property
    def missing(self) -> list[str]:
        """The names of the test's properties that the sample still lacks."""
        measures = self.test.measures if self.test else ()
        return [name for name in measures if not self.record.has(name)]

    def status(self, spec: Spec) -> SampleStatus:
        """Whether the ordered test is pending, measured, failed or cancelled."""
        if self.test and not self.missing:
            return SampleStatus.MEASURED
        gone = self.record.status(spec) in (SampleStatus.FAILED, SampleStatus.CANCELLED)
        if gone or not self.test or self.stage in CALLED_OFF:
            return SampleStatus.CANCELLED
        if self.stage != Stage.RETURNED:
            return SampleStatus.PENDING
        has_a_value = len(self.missing) < len(self.test.measures)
        return SampleStatus.MEASURED if has_a_value else SampleStatus.FAILED

    def move(self, stage: Stage, lab: str = "", handle: str = "", detail: str = "") -> OrderMove:
        """A new `OrderMove` that sets this order to `stage`. It is not recorded here."""
        return OrderMove(self.fact.number, self.record.id, stage, lab, handle, detail)


def orders(spec: Spec, ledger: Ledger) -> list[Order]:
    """Every test that has been ordered, oldest first."""
    moves, tests = defaultdict(list), {test.name: test for test in spec.tests}
    for move in ledger.order_moves:
        moves[move.number].append(move)
    return [
        Order(fact, moves[fact.number], ledger.records[fact.sample], tests.get(fact.test))
        for fact in ledger.orders
    ]


def open_orders(spec: Spec, ledger: Ledger) -> list[Order]:
    """The ordered tests whose results are still awaited."""
    return [order for order in orders(spec, ledger) if order.status(spec) == SampleStatus.PENDING]


def missing_results(spec: Spec, ledger: Ledger, samples: Iterable[str]) -> dict[str, list[str]]:
    """By sample id, the names of the results that its screening and ordered tests still lack.

    For a library point, its library is listed too. A sample that awaits nothing is left out.
    """
    missing = {record.id: record.missing(spec) for record in ledger.pending(spec)}
    for order in open_orders(spec, ledger):
        missing.setdefault(order.record.id, []).extend(order.missing)
    named = dict.fromkeys(
        name for sample in samples for name in (sample, ledger.records[sample].sample.library)
    )
    return {sample: missing[sample] for sample in named if missing.get(sample)}


def unapproved_orders(spec: Spec, ledger: Ledger) -> list[Order]:
    """The ordered tests that await a person's approval."""
    waiting = open_orders(spec, ledger) if spec.approval else []
    return [order for order in waiting if order.stage == Stage.PROPOSED]


def orders_cleared_to_go(spec: Spec, ledger: Ledger, test: ExpensiveTest) -> list[Order]:
    """The unsent orders of this test that can be sent now, all from one round.

    That is the earliest round with unsent orders in which no order of this test awaits approval.
    """
    waiting = {order.fact.round for order in unapproved_orders(spec, ledger) if order.test == test}
    unsent = [
        order
        for order in open_orders(spec, ledger)
        if order.test == test
        and order.stage in (Stage.PROPOSED, Stage.APPROVED)
        and order.fact.round not in waiting
    ]
    return [order for order in unsent if order.fact.round == unsent[0].fact.round]


def worth_testing(spec: Spec, test: ExpensiveTest, record: Record) -> bool:
    """Whether a sample is screened, still lacks this test, and has no result that rules it out."""
    if all(map(record.values.get, test.measures)) or record.status(spec) != SampleStatus.MEASURED:
        return False
    treatment = record.treatment
    return (
        record.has_results(spec)
        and record.is_feasible(spec)
        and not record.breaks_a_limit(spec)
        and all(treatment.get(name, x) == x for name, x in spec.fixed_treatment.items())
    )


def remakes_to_test(spec: Spec, ledger: Ledger, test: ExpensiveTest) -> list[Record]:
    """The screened samples that must get this test, whatever the optimiser would choose.

    A remake confirms its original, so it needs the tests that the original had. One heat of the
    incumbent needs every test, or nothing could be compared with it. A confirmation heat needs the
    tests that a limit or an objective depends on.
    """
    is_needed = bool({*test.measures} & {*spec.objective_and_limit_properties})
    asked = {order.sample for order in ledger.orders if order.test == test.name}

    def had_it(name: str | None) -> bool:
        """Whether this sample, or any that it remakes, has a value from the test."""
        original = ledger.records.get(name or "")
        return original is not None and (
            any(map(original.values.get, test.measures)) or had_it(original.sample.remake_of)
        )

    records = ledger.in_order() if spec.incumbent else []
    heats = [records[row] for row in incumbent_rows(spec, records)]
    is_done = any(heat.id in asked or all(map(heat.values.get, test.measures)) for heat in heats)
    owed = [] if is_done else [heat.id for heat in heats if heat.sample.was_ordered][-1:]
    return [
        record
        for record in ledger.asked
        if (
            had_it(record.sample.remake_of)
            or record.id in owed
            or (is_needed and record.sample.is_confirmation)
        )
        and record.id not in asked
        and worth_testing(spec, test, record)
    ]
