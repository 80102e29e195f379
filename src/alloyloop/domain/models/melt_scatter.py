"""How much the melts of one alloy differ, and how much the coupons of one melt do."""

import numpy as np

from alloyloop.domain.models.cross_validation import similarity_groups, typical_samples
from alloyloop.domain.models.fitted import MIN_KNOWN, FittedModels
from alloyloop.domain.record.summaries import Scatter


def scatter(models: FittedModels, name: str) -> Scatter | None:
    """A property's standard deviations between melts and between coupons, at its median value.

    It is None for a property with levels, and until some melt has several results.
    """
    data, readings = models.data, models.data.readings[name]
    rows = np.flatnonzero(typical_samples(models, name))
    melts = readings.melt_numbers(rows)
    if melts is None or readings.scores or len(rows) < MIN_KNOWN or np.bincount(melts).max() < 2:
        return None
    model, typical = models.plain(name), np.median(readings.means[rows])
    slope = float(model.warp.slope(model.warp.latent(np.array(typical))))
    # A coupon's value is the mean of its readings.
    fitted = (model.noise - model.melt_noise) * np.mean(1 / readings.counts[rows])
    pairs = np.unique(
        [similarity_groups(models, data.targets.take(rows).as_melts()), melts], axis=1
    )
    # The points of two libraries share many compositions, which are still only two melts.
    remelted = np.isin(pairs[0], np.flatnonzero(np.bincount(pairs[0]) > 1))
    return {
        "melt_to_melt": slope * float(np.sqrt(model.melt_noise)),
        "coupon_to_coupon": float(np.sqrt(fitted * slope**2 + readings.variances[rows].mean())),
        "at": float(typical),
        "melts": int(melts.max()) + 1,
        "coupons": len(rows),
        "repeated_melts": len(np.unique(pairs[1, remelted])),
    }
