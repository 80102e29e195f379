"""Which order has a melt cast, so that the lab is asked for each melt exactly once.

It is the first order that the lab may have received. If that one certainly did not arrive, the next
takes its place. All this follows from the record, so a retry after a crash asks for the same.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from math import inf

from alloyloop.domain.record.facts import IMPORTED, Sample
from alloyloop.domain.record.ledger import Ledger, Record
from alloyloop.domain.record.melts import melt_of
from alloyloop.domain.record.states import SampleStatus, Stage
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.lab import LabStatus


@dataclass(slots=True)
class CouponOrder(Sample):
    """A sample as the lab is told of it under [melts]. Its `melt` is never empty."""

    new_melt: bool = False
    """Whether the melt is to be cast for it. Otherwise it is cut from a melt that was ordered."""
    in_stock: bool = False
    """Whether the lab has shown that the melt exists."""
    being_cast: bool = False
    """Whether the lab has yet to answer another order, which casts the melt."""
    left: int = 0
    """How many more coupons may be planned from the melt."""
    heat: str = ""
    """The lab's own name for the melt, if it has given one."""


@dataclass(frozen=True)
class MeltOrder:
    """The state of one melt's casting."""

    orders: list[Record]
    """The coupons with which the lab was asked for it. They went out together."""
    in_stock: bool
    """Whether a result or an import shows that the melt was made."""

    @property
    def is_due(self) -> bool:
        """Whether the lab has yet to be asked to cast the melt."""
        return not (self.orders or self.in_stock)

    def awaited(self, spec: Spec) -> list[Record]:
        """The coupons that were sent with the order to cast the melt, and have no answer yet.

        It is empty once the melt is known to exist.
        """
        pending = (r for r in self.orders if r.status(spec) == SampleStatus.PENDING)
        return [] if self.in_stock else [r for r in pending if r.stage != Stage.RETURNED]


def _melt_order(spec: Spec, ledger: Ledger, melt: str) -> MeltOrder:
    """With which coupons the lab was asked to cast a melt, and whether the melt is known to exist.

    A sample that was melted on its own is a melt too.
    """
    coupons = ledger.coupons_of(melt)
    shown_at = min((_first_sign(spec, record) for record in coupons), default=inf)
    return MeltOrder(_casting_orders(coupons, shown_at), shown_at < inf)


def as_ordered(spec: Spec, ledger: Ledger, records: Sequence[Record]) -> list[Sample]:
    """These samples in the form in which they are sent to the lab together.

    Under [melts] each is a `CouponOrder`, and at most one coupon of a melt has `new_melt` set.
    """
    if not _are_coupons(spec, records):
        return [record.as_ordered for record in records]
    castings = _castings(spec, ledger, records)
    left = {melt: melt_of(spec, ledger, melt).left for melt in castings}
    ordered: list[Sample] = []
    asked_for: set[str] = set()
    for record in records:
        state, melt = castings[record.melt], record.melt
        casts = state.is_due or any(other is record for other in state.orders)
        sample = record.as_ordered
        order = CouponOrder(**{part.name: getattr(sample, part.name) for part in fields(Sample)})
        order.melt, order.new_melt = melt, casts and melt not in asked_for
        order.in_stock, order.being_cast = state.in_stock, not casts and bool(state.awaited(spec))
        order.left, order.heat = left[melt], ", ".join(ledger.melt_names.get(melt, ()))
        if casts:
            asked_for.add(melt)
        ordered.append(order)
    return ordered


def free_to_go(spec: Spec, ledger: Ledger, unsent: Sequence[Record]) -> list[Record]:
    """The samples in `unsent` that can go now, without waiting for their melt to be ordered.

    An instrument gets a melt's other coupons only once it has taken the one that casts it.
    """
    if not (spec.lab.is_instrument and _are_coupons(spec, unsent)):
        return list(unsent)
    castings, free = _castings(spec, ledger, unsent), []
    held = {
        melt
        for melt, state in castings.items()
        if any(order.stage != Stage.SENT for order in state.awaited(spec))
    }
    for record in unsent:
        if record.melt not in held:
            free.append(record)
            if castings[record.melt].is_due:
                held.add(record.melt)
    return free


def is_to_be_weighed(sample: Sample) -> bool:
    """Whether the lab must weigh out feedstock for this sample, because it needs a new melt."""
    return not isinstance(sample, CouponOrder) or (sample.new_melt and not sample.in_stock)


def _are_coupons(spec: Spec, records: Sequence[Record]) -> bool:
    """Whether the samples are sent as coupons: the spec has [melts], or any of them has a melt."""
    return bool(records) and bool(spec.melts or any(record.sample.melt for record in records))


def _castings(spec: Spec, ledger: Ledger, records: Sequence[Record]) -> dict[str, MeltOrder]:
    """By melt id, the `MeltOrder` of each melt that these samples are cut from."""
    return {melt: _melt_order(spec, ledger, melt) for melt in {record.melt for record in records}}


def _first_sign(spec: Spec, record: Record) -> float:
    """The number of the first event that gave the coupon a result, an analysis or a status.

    That shows that its melt was made. The status `cancelled` does not count. The number is 0 for an
    imported coupon, and infinity if there is no such event.
    """
    if record.sample.batch == IMPORTED:
        return 0
    values = [m for name in (*spec.results, "composition") for m in record.values.get(name, ())]
    values += [m for m in record.statements("status") if m.text != LabStatus.CANCELLED]
    return min((value.event for value in values), default=inf)


def _casting_orders(coupons: Sequence[Record], shown_at: float) -> list[Record]:
    """The coupons with which the lab was asked to cast their melt, before the event `shown_at`."""
    # After a restore, a coupon may be in doubt without a move to any lab.
    steps = [
        (move, record, position == 0)
        for record in coupons
        for position, move in enumerate(m for m in record.moves if m.lab or m.stage == Stage.LOST)
    ]
    orders: dict[str, Record] = {}
    ordered_at = 0
    for move, record, is_first in sorted(steps, key=lambda step: step[0].event):
        if move.stage == Stage.APPROVED:  # The lab certainly did not get it.
            orders.pop(record.id, None)
            continue
        is_due = move.event < shown_at and (not orders or move.event == ordered_at)
        if is_due and (is_first or move.stage == Stage.PREPARED):
            orders[record.id], ordered_at = record, move.event
    return list(orders.values())
