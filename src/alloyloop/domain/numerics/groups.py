"""Statistics of values that come in groups, such as the coupons of a melt."""

import numpy as np

from alloyloop.domain.arrays import Floats, Ints


def design_effect(x: Floats, errors: Floats, groups: Ints) -> float:
    """The factor by which grouping increases the variance of a slope fitted to (x, error) pairs.

    It is 1 + (m - 1) ρₓ ρₑ (Moulton, 1986), for groups of size m and the intraclass correlations ρ
    of `x` and of `errors`. All three arrays are (pairs,).
    """
    members = np.unique(groups, return_inverse=True)[1]
    sizes = np.bincount(members)
    if sizes.max(initial=0) < 2:
        return 1.0

    def correlation(values: Floats) -> float:
        gaps = values - (np.bincount(members, values) / sizes)[members]
        within = gaps @ gaps / (len(values) - len(sizes))
        return max(1 - float(within / values.var(ddof=1)), 0) if np.ptp(values) else 0.0

    return 1 + float(sizes[members].mean() - 1) * correlation(x) * correlation(errors)


def spread_over_groups(groups: Ints, count: int) -> Ints:
    """`count` indices into `groups`, evenly spaced except that large groups are thinned more.

    `groups` has the group number of each member. A group's share grows with the square root of its
    size, so that one large group does not crowd out the others.
    """
    weights, is_certain = np.bincount(groups)[groups] ** -0.5, np.zeros(len(groups), dtype=bool)
    while True:
        chances = np.where(
            is_certain, 1, weights * (count - is_certain.sum()) / weights[~is_certain].sum()
        )
        if not (chances > 1).any():
            return np.searchsorted(np.cumsum(chances), np.arange(count) + 0.5)
        is_certain |= chances > 1
