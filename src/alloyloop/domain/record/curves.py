"""Which samples lie on a curve: the coupons of a melt that has had several treatments."""

from collections import defaultdict
from collections.abc import Hashable, Sequence

import numpy as np

from alloyloop.domain.arrays import Bools
from alloyloop.domain.record.ledger import Record


def on_curves(records: Sequence[Record]) -> Bools:
    """For each sample, whether `records` has a coupon of the same melt with another treatment."""
    treatments: dict[str, set[Hashable]] = defaultdict(set)
    for record in records:
        if record.sample.melt:
            treatments[record.sample.melt].add(frozenset(record.treatment.items()))
    if not treatments:
        return np.zeros(len(records), dtype=bool)
    return np.array([len(treatments.get(r.sample.melt, ())) > 1 for r in records], dtype=bool)
