"""Ordered tests and untested samples, as `status`, `explain` and `export` show them."""

from collections.abc import Iterator
from copy import deepcopy
from itertools import compress

from alloyloop.domain.record.ledger import Ledger
from alloyloop.domain.record.orders import Order, open_orders, orders, worth_testing
from alloyloop.domain.record.ranking import ParetoRanking
from alloyloop.domain.record.states import SampleStatus, Stage
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.lab import LabStatus
from alloyloop.domain.views.sheet import TableRow
from alloyloop.domain.views.status_fields import PromisingSample, SampleTest


def order_summary(spec: Spec, order: Order) -> SampleTest:
    """An ordered test, with its state and what was predicted when it was ordered."""
    reasons = order.fact.reasons
    return {
        "sample_id": order.record.id,
        "lab_id": ", ".join(order.record.aliases),
        "test": order.fact.test,
        "alloy": spec.space.label(order.record.sample.candidate),
        "round": order.fact.round,
        "stage": order.stage,
        "status": order.status(spec),
        "missing": order.missing,
        "method": reasons["method"],
        "acquisition": reasons.get("acquisition"),
        "predictions": deepcopy(reasons.get("predictions", {})),
    }


def promising(ledger: Ledger, ranking: ParetoRanking) -> list[PromisingSample]:
    """The runners-up for an expensive test in the latest round, if they could still get one."""
    if not ledger.rounds:
        return []
    spec, runners_up = ranking.spec, ledger.rounds[-1].review["promising"]
    allowed = {record.id for record in compress(ranking.records, ranking.allowed)}
    asked = {(order.record.id, order.fact.test) for order in orders(spec, ledger)}
    return [
        {
            "sample_id": name,
            "lab_id": ", ".join(record.aliases),
            "alloy": spec.space.label(record.sample.candidate),
            "predictions": deepcopy(predictions),
        }
        for name, predictions in runners_up.items()
        if name in allowed
        for record in [ledger.records[name]]
        if any(worth_testing(spec, t, record) and (name, t.name) not in asked for t in spec.tests)
    ]


def lost_orders(spec: Spec, ledger: Ledger) -> list[str]:
    """A message for each ordered test that the lab has lost track of."""
    return [
        f"{order.label}: its fate is unknown ({order.moves[-1].detail}). Look in the lab, then "
        f'drop its results in the inbox, or use `cancel` with --test "{order.fact.test}".'
        for order in open_orders(spec, ledger)
        if order.stage == Stage.LOST
    ]


def doubtful_orders(spec: Spec, ledger: Ledger) -> Iterator[str]:
    """Yields a warning for each ordered test whose sample has since been marked failed.

    A test that is still awaited also gets one if its sample has since got another status, or has
    the wrong phase or breaks a limit.
    """
    for order in orders(spec, ledger):
        record, name = order.record, order.fact.test
        statuses = {m.text for m in record.statements("status") if m.event > order.fact.event}
        cancel = f'To give it up, use `cancel` with --test "{name}".'
        if LabStatus.FAILED in statuses:
            yield (
                f"{record.id} was marked failed after {name} was ordered, so it is no best alloy. "
                f"If only a specimen failed, use `correct` with --withdraw status."
            )
        elif not order.test or order.status(spec) != SampleStatus.PENDING:
            continue
        elif statuses:
            yield f'{order.label} is still awaited: "{min(statuses)}" settles no test. {cancel}'
        elif not record.is_feasible(spec) or record.breaks_a_limit(spec):
            yield f"{order.label} is awaited, but its phase or a limit rules it out. {cancel}"


def order_table(spec: Spec, ledger: Ledger) -> tuple[list[str], list[TableRow]]:
    """The header and the rows of a table of ordered tests, each with its sample's test results."""
    tested_properties = [name for test in spec.tests for name in test.measures]
    header = ["sample_id", "test", "round", "stage", "status", "formula", *tested_properties]
    return header, [
        {
            "sample_id": order.record.id,
            "test": order.fact.test,
            "round": order.fact.round,
            "stage": order.stage,
            "status": order.status(spec),
            "formula": spec.space.formula(order.record.sample.composition),
            **{name: order.record.cell(spec, name) for name in tested_properties},
        }
        for order in orders(spec, ledger)
    ]
