"""A melt and its coupons.

The composition, the `of_melt` variables and a failed casting belong to the melt. The phase and the
properties belong to each coupon, since they depend on its treatment.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

from alloyloop.domain.alloys.composition import Candidate, Composition, Treatment
from alloyloop.domain.record.ledger import Ledger, Record
from alloyloop.domain.record.states import SampleStatus
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.lab import LabStatus


@dataclass(frozen=True)
class Melt:
    id: str
    coupons: list[Record]
    """Every sample that was ordered or imported from it, oldest first."""
    settings: Treatment
    """Its `of_melt` variables."""
    failed: bool
    """Whether the casting failed."""
    left: int
    """How many more coupons may be planned from it."""

    @property
    def composition(self) -> Composition:
        """As it was ordered."""
        return self.coupons[0].sample.composition

    @property
    def batch(self) -> int:
        """The batch in which it is cast."""
        return self.coupons[0].sample.batch

    def coupon(self, treatment: Treatment) -> Candidate:
        """A piece of it, under this treatment."""
        return Candidate(self.composition, treatment | self.settings)


def melts(spec: Spec, ledger: Ledger) -> dict[str, Melt]:
    """The melts by id, oldest first, except those of which every coupon was cancelled."""
    found = {}
    for name, coupons in ledger.melts.items():
        cut = [record for record in coupons if record.status(spec) != SampleStatus.CANCELLED]
        if not cut:
            continue
        settings = {k: v for k, v in cut[0].treatment.items() if k in spec.melt_variables}
        failed = any(LabStatus.FAILED in record.texts("status") for record in cut)
        is_open = spec.melts and not failed and name not in ledger.used_up
        left = max(spec.melts.coupons - len(cut), 0) if spec.melts and is_open else 0
        found[name] = Melt(name, coupons, settings, failed, left)
    return found


def new_melt_ids(spec: Spec, ledger: Ledger, batch: int) -> Iterator[str]:
    """Ids such as `LF-002-M1`, for the melts of a batch, that have never been in use."""
    ids = (f"{ledger.prefix(spec)}-{batch:03}-M{position}" for position in count(1))
    return (name for name in ids if name not in ledger.melts and ledger.is_free(name))
