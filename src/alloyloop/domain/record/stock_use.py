"""How much of `[space] stock` the samples of a batch have taken."""

from collections.abc import Sequence

from alloyloop.domain.arrays import Floats
from alloyloop.domain.record.facts import Sample
from alloyloop.domain.record.ledger import Ledger
from alloyloop.domain.record.melts import melt_of
from alloyloop.domain.record.states import SampleStatus
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.space.stock import SLACK, grams_of, stock_of
from alloyloop.domain.spec.campaign import Spec


def stock_left(spec: Spec, ledger: Ledger, batch: int, more: Sequence[Sample] = ()) -> Floats:
    """The grams left of each element in `[space] stock` after a batch and `more`: (elements,).

    A negative amount means that the batch takes too much.
    """
    standing = [r.sample for r in ledger.batch(batch) if r.status(spec) != SampleStatus.CANCELLED]
    cast = {
        sample.melt or sample.id: sample.candidate
        for sample in (*standing, *more)
        if not (sample.melt and ledger.coupons_of(sample.melt))
        or melt_of(spec, ledger, sample.melt).batch == batch
    }
    return stock_of(spec) - grams_of(spec, Candidates.of(spec, [*cast.values()])).sum(axis=0)


def stock_faults(spec: Spec, ledger: Ledger, batch: int, more: Sequence[Sample] = ()) -> list[str]:
    """A clause for each element of which the batch and the samples `more` exceed the stock."""
    if not spec.space.stock:
        return []
    left = zip(spec.space.stock, stock_left(spec, ledger, batch, more), strict=True)
    return [f"its batch takes more {n} than stock allows" for n, grams in left if grams < -SLACK]
