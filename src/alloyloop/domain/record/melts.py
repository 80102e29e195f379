"""A melt and its coupons.

The composition, the `of_melt` variables and a failed casting belong to the melt. The phase and the
properties belong to each coupon, since they depend on its treatment.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

from alloyloop.domain.alloys.composition import Candidate, Composition, Treatment
from alloyloop.domain.record.facts import IMPORTED
from alloyloop.domain.record.ledger import Ledger, Record
from alloyloop.domain.record.states import CALLED_OFF, UNSENT, SampleStatus, Stage
from alloyloop.domain.spec.campaign import Spec

_AT_THE_LAB = (Stage.SENT, Stage.RETURNED, Stage.LOST)


@dataclass(frozen=True)
class Melt:
    """One casting of an alloy, with the coupons that are cut from it."""

    id: str
    coupons: list[Record]
    """Every sample that was ordered or imported from it, oldest first."""
    settings: Treatment
    """Its `of_melt` variables."""
    failed: bool
    """Whether the casting failed."""
    left: int
    """How many more coupons may be planned from it."""
    cut: list[Record]
    """The coupons that take a piece of it: all but those called off before they went out."""
    in_stock: bool
    """Whether the lab has the melt or is casting it. For an imported one, a person must say so."""

    @property
    def composition(self) -> Composition:
        """The melt's target composition, in at%."""
        return self.coupons[0].sample.composition

    @property
    def batch(self) -> int:
        """The number of the batch in which the melt is cast."""
        return (self.cut or self.coupons)[0].sample.batch

    def coupon(self, treatment: Treatment) -> Candidate:
        """The candidate for a coupon of this melt under this treatment."""
        return Candidate(self.composition, treatment | self.settings)


def melts(spec: Spec, ledger: Ledger) -> dict[str, Melt]:
    """The melts by id, oldest first, without those that were cancelled before any sign of casting.

    A sample that was ordered before the spec had [melts] counts as a melt in three cases: it has
    not gone out, a coupon was cut from it, or a person marked it as in stock or used up.
    """
    unsent = {r.id for r in ledger.pending(spec) if r.stage in UNSENT and not r.sample.melt}
    uncut = (ledger.in_stock | ledger.used_up | (unsent if spec.melts else set())) - {*ledger.melts}
    earlier = [name for name in ledger.records if name in uncut] if uncut else []
    every = (melt_of(spec, ledger, name) for name in (*earlier, *ledger.melts))
    return {melt.id: melt for melt in every if _was_cast(spec, ledger, melt.id, melt.coupons)}


def melt_of(spec: Spec, ledger: Ledger, name: str) -> Melt:
    """The melt with this id, which is the `Record.melt` of its samples."""
    coupons = ledger.melts.get(name) or [ledger.records[name]]
    first, cut = coupons[0], [record for record in coupons if _takes_a_piece(spec, record)]
    settings = {k: v for k, v in first.treatment.items() if k in spec.melt_variables}
    failed = bool(first.casting.failure) if first.casting else first.has_failed
    ordered = any(record.sample.batch != IMPORTED for record in cut)
    in_stock = (
        (ordered or name in ledger.in_stock)
        and not (failed or name in ledger.used_up or any(r.points for r in coupons))
        and _was_cast(spec, ledger, name, coupons)
    )
    left = max(spec.melts.coupons - len(cut), 0) if spec.melts and in_stock else 0
    return Melt(name, coupons, settings, failed, left, cut, in_stock)


def _takes_a_piece(spec: Spec, record: Record) -> bool:
    """Whether a coupon uses up a piece of its melt, as even a cancelled one does if it went out."""
    if record.status(spec) != SampleStatus.CANCELLED:
        return True
    stages = [move.stage for move in record.moves if move.lab]
    return bool(stages) and stages[-1] in _AT_THE_LAB


def _was_cast(spec: Spec, ledger: Ledger, name: str, coupons: list[Record]) -> bool:
    """Whether the melt `name`, which has these coupons, exists or is still to be cast."""
    return name in ledger.in_stock or any(
        record.status(spec) != SampleStatus.CANCELLED or record.measured_composition
        for record in coupons
    )


def record_for_melt(coupons: list[Record]) -> Record:
    """The coupon, among those of one melt, that stores the values given for the whole melt.

    It is the coupon that has such values already. Otherwise it is the oldest, with a preference for
    one that is not called off and has no status.
    """
    for record in coupons:
        values = (m for same in (*record.values.values(), record.retracted) for m in same)
        if any(value.specimen == record.melt for value in values):
            return record
    return min(coupons, key=lambda r: (r.stage in CALLED_OFF, bool(r.values.get("status"))))


def new_melt_ids(spec: Spec, ledger: Ledger, batch: int) -> Iterator[str]:
    """Ids such as `LF-002-M1`, for the melts of a batch, that have never been in use."""
    ids = (f"{ledger.prefix(spec)}-{batch:03}-M{position}" for position in count(1))
    return (name for name in ids if not ledger.melt_named(name) and ledger.is_free(name))
