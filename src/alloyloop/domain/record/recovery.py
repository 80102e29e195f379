"""Ids that are in use outside the record, and how the record gives them up."""

from collections import Counter
from collections.abc import Collection, Iterable
from itertools import count
from typing import NamedTuple

from alloyloop.domain.record.facts import (
    IMPORTED,
    Fact,
    Move,
    OrderedTest,
    OrderMove,
    Resumption,
    Retirement,
    Sample,
)
from alloyloop.domain.record.ids import id_parts
from alloyloop.domain.record.ledger import Ledger, Record
from alloyloop.domain.record.orders import open_orders, orders
from alloyloop.domain.record.reasons import OrderReasons
from alloyloop.domain.record.states import UNSENT, Stage
from alloyloop.domain.spec.campaign import Spec


class OrderSheet(NamedTuple):
    """A sheet of test orders in the outbox."""

    name: str
    test: str
    round: int
    samples: list[str]


def unaccounted(ledger: Ledger, ids: Iterable[str]) -> list[str]:
    """Those of `ids`, seen at the lab, that the ledger has not sent, imported or retired."""
    return [
        name
        for name in dict.fromkeys(ids)
        if not _has_left(ledger.named(name)) and not _is_given_up(ledger, name)
    ]


def used_otherwise(ledger: Ledger, samples: Iterable[Sample]) -> list[str]:
    """The ids of those `samples` that the ledger lacks, or has with another alloy or melt.

    The `samples` come from another copy of the campaign's history.
    """
    return [
        sample.id
        for sample in samples
        if not (record := ledger.records.get(sample.id))
        or (record.sample.composition, record.sample.treatment, record.sample.melt)
        != (sample.composition, sample.treatment, sample.melt)
    ]


def of_lost_batches(ledger: Ledger, unissued: Iterable[str]) -> list[str]:
    """Those of a file's unknown ids, `unissued`, that belong to a batch after the ledger's last.

    They show that the ledger has lost that batch. Beyond the next batch, a batch needs two such
    ids, since a single one is more likely a typing mistake.
    """
    batches = {name: parts.batch for name in unissued if (parts := id_parts(name))}
    counts = Counter(batches.values())
    return [
        name
        for name, batch in batches.items()
        if batch == ledger.last_batch + 1 or (batch > ledger.last_batch and counts[batch] > 1)
    ]


def given_up(spec: Spec, ledger: Ledger, ids: Collection[str], prefix: str) -> list[Fact]:
    """The facts that retire these ids, close their batches, and start new ids with `prefix`."""
    unsent = (r for r in ledger.pending(spec) if r.id in ids and not _has_left(r))
    batches = {parts.batch for name in ids if (parts := id_parts(name))} - {IMPORTED}
    batches |= {*range(ledger.last_batch + 1, max(batches, default=0))}
    return [
        *(
            Move(record.id, Stage.CANCELLED, detail="its id is in use elsewhere")
            for record in unsent
        ),
        *map(Retirement, ids),
        Resumption(prefix, sorted(batches)),
    ]


def unsent_tests(spec: Spec, ledger: Ledger, test: str, ids: Iterable[str]) -> list[str]:
    """Those of `ids` that are samples in the ledger, and whose test `test` has gone to no lab."""
    sent = {o.record.id for o in orders(spec, ledger) if o.fact.test == test and o.last_lab_move}
    return [name for name in ids if name in ledger.records and name not in sent]


def tests_taken_back(spec: Spec, ledger: Ledger, sheets: Iterable[OrderSheet]) -> list[Fact]:
    """The facts that make the tests on these sheets count as ordered and sent."""
    numbers = {(o.record.id, o.fact.test): o.fact.number for o in open_orders(spec, ledger)}
    facts: list[Fact] = []
    new_numbers = count(len(ledger.orders) + 1)
    for sheet in sheets:
        for sample in sheet.samples:
            if not (number := numbers.get((sample, sheet.test))):
                number = numbers[sample, sheet.test] = next(new_numbers)
                reasons = OrderReasons(method=f"found on {sheet.name}")
                facts.append(OrderedTest(number, sample, sheet.test, sheet.round, reasons))
            facts.append(OrderMove(number, sample, Stage.SENT, "folder", sheet.name))
    return facts


def put_in_doubt(spec: Spec, ledger: Ledger, retired: Collection[str]) -> list[Move | OrderMove]:
    """The moves that mark all unsent samples and tests as lost, since they may have gone out.

    A person then decides whether each has been made.
    """
    why = "a lost part of the history may have sent it"
    unsent = (r for r in ledger.pending(spec) if r.stage in UNSENT and r.id not in retired)
    tests = (order for order in open_orders(spec, ledger) if order.stage in UNSENT)
    return [
        *(Move(record.id, Stage.LOST, detail=why) for record in unsent),
        *(order.move(Stage.LOST, detail=why) for order in tests),
    ]


def _is_given_up(ledger: Ledger, name: str) -> bool:
    """Whether an id is retired, and its batch number is not above the ledger's last batch.

    A retired id of a later batch does not count, since other ids of that batch may be in use.
    """
    parts = id_parts(name)
    return ledger.is_retired(name) and not (parts and parts.batch > ledger.last_batch)


def _has_left(record: Record | None) -> bool:
    """Whether the ledger has this sample, and has either imported it or given it to a lab."""
    if not record:
        return False
    last = [move.stage for move in record.moves if move.lab][-1:]
    return not record.sample.was_ordered or last not in ([], [Stage.APPROVED])
