"""What the melts and the furnaces add to the acquisition of a coupon."""

import numpy as np

from alloyloop.domain.arrays import Bools, Floats
from alloyloop.domain.models.fitted import FittedModels
from alloyloop.domain.optimizer.melts.supply import MeltSupply
from alloyloop.domain.space.candidates import Candidates


class CouponTerms:
    """The rules and discounts that the melts and furnaces put on a shortlist of coupons.

    Every array is (coupons,), and `picks` are the picks of the batch so far.
    """

    def __init__(self, models: FittedModels, supply: MeltSupply, coupons: Candidates) -> None:
        self._settings, self._supply, self._coupons = models.settings, supply, coupons

    def available(self, free: Bools, picks: Candidates) -> Bools:
        """Whether each coupon is `free`, and its melt has a piece left after the picks."""
        return free & (self._supply.share_left(self._coupons, picks) > 0)

    def first_served(self, eligible: Bools, picks: Candidates) -> Bools:
        """`eligible`, narrowed to the new melts that still lack their minimum number of coupons.

        Of those, the melts with the fewest go first. If no eligible coupon is of such a melt,
        `eligible` is returned as it is.
        """
        owed = eligible & self._supply.is_owed(self._coupons, picks)
        return owed if owed.any() else eligible

    def log_discount(self, picks: Candidates) -> Floats:
        """The penalty on each coupon's log acquisition for using up its melt or a furnace run.

        A coupon needs a further run for each temperature that none of `picks` has.
        """
        left = np.maximum(self._supply.share_left(self._coupons, picks), 1e-9)
        runs = np.zeros(len(left))
        for column, variable in enumerate(picks.variables):
            if variable.dimension == "temperature" and not (variable.of_melt or variable.per_batch):
                wanted = self._coupons.settings[:, column]
                runs += np.isfinite(wanted) & ~np.isin(wanted, picks.settings[:, column])
        return self._settings.reserve * np.log(left) + runs * np.log(self._settings.new_run)
