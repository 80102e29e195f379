"""The tuned numbers of the property models and the search, in one frozen object.

They are not the operator's to set. benchmarks/ablation.py turns each rule off through them. They
were chosen by judgement, or on the tuning problems of the benchmarks. A prior is log-normal, as
(median, deviation of the log), for standardised values.
"""

from dataclasses import dataclass

LogNormal = tuple[float, float]


@dataclass(frozen=True)
class Settings:
    # Inputs.
    amount_scale: float = 0.7
    """The deviation of an amount or descriptor in the drawn kernels, beside 1 for a treatment."""
    treatment_scale: float = 0.35
    """A treatment's deviation in the fitted kernel, beside amounts whose variances add up to 1."""
    shared_curvature: float = 4.0
    """The weight of the inputs' mean square: near a peak, all inputs curve the same way."""

    # The drawn kernels. Regret hardly moves with any one of these.
    draws: int = 96
    variance: LogNormal = (1.0, 0.5)
    length: LogNormal = (1.0, 0.6)
    noise: LogNormal = (0.03, 1.3)
    trend_odds: LogNormal = (0.4, 1.5)
    """The linear part's variance over the local part's."""
    unevenness: LogNormal = (1.0, 0.4)
    """The deviation of the log of an input's weight."""
    setting_weight: float = 0.3
    """Of treatments and of descriptors, beside 1 for all the elements."""

    # The fitted kernel.
    fitted_noise: LogNormal = (0.005, 2.0)
    local_variance: LogNormal = (0.4, 1.0)
    local_length: LogNormal = (1.3, 0.7)
    trend: LogNormal = (0.1, 1.5)
    """The variance of curvature and of the descriptors' trend; twice this for composition."""
    occam: float = 0.5
    """Its log evidence is lowered by this × ln samples, for having been fitted."""

    # Melts that have several samples.
    melt_noise: LogNormal = (0.03, 1.2)
    """The variance of the offset that a melt's samples share."""
    curve_doubt: float = 3.0
    """For a coupon of a known melt, `inflation` gains this over the number of results a melt."""
    curve_weight: float = 1.5
    """In the drawn kernels, of the progress of a heat treatment, beside 1 for all the elements."""
    curve_noise: LogNormal = (0.015, 1.0)
    curve_occam: float = 1.5
    """In place of `fitted_noise` and `occam`, since a kernel for curves has more to fit."""
    shared_curve: LogNormal = (0.2, 1.2)
    """In the fitted kernel, the variance of a curve that all alloys share."""
    curve_direction: tuple[float, float, float] = (1.2, 0.2, 0.4)
    """A curve runs along a sum of inputs. This is the expected weight of its progress in that sum,
    and the deviations of an amount's weight and of a treatment's."""
    unseen_spread: tuple[float, float] = (0.5, 0.1)
    """Fewer than three alloys do not show how much alloys differ. They are then taken to differ by
    the first variance, or by the second share of the property's size if that is more."""

    # The sparse kernels.
    mixtures_odds: float = 0.1
    """The prior odds that a rule of mixtures nearly settles a property."""
    line_odds: float = 0.1
    """The prior odds that a line in one descriptor or estimate nearly settles a property."""
    beside_a_line: float = 0.003
    """The variance that such a line leaves."""

    # The mixture.
    tempering: float = 0.75
    """The evidence counts to this power, since no kernel is quite true of real data."""
    trees: tuple[float, float] = (0.2, 0.3)
    """Trees get the first share once the processes miss the second share of the variance."""
    trees_for_many: tuple[float, float] = (0.6, 0.1)
    """The same from 100 results on. A compiled table is clumped and uneven, which suits trees."""
    inflation: tuple[float, float] = (1.0, 6)
    """A measurement's variance is multiplied by a + b / samples, as its scale is uncertain too."""

    # The likelihood.
    warps: bool = True
    poles: tuple[float, ...] = (1.0, 0.25, 0.06)
    """How far a logarithmic warp's pole lies beyond the extreme value, in ranges of the values."""
    skew_prior: tuple[float, float] = (8, 4)
    """A warp's negative log prior is a × skew² - b × direction × skew."""
    plain_logarithm: tuple[float, float] = (2, -3)
    """The most that this is for the plain logarithm, of exact values and of values with bounds."""
    winsorized: bool = True
    drift: tuple[float, float] = (0.01, 2.0)
    """The prior odds that a batch or file has an offset, and that offset's deviation."""
    law_doubt: float = 0.4
    """The deviation of a slope in a test condition, as a share of the law's."""

    # Linked properties.
    unknown_link: float = 0.25
    """The prior probability of a link that metallurgy does not know."""
    screening_link: float = 0.7
    """The same, for a link to a property that samples are screened for."""
    credible_link: tuple[float, float] = (0.7, 0.95)
    """The posterior probability that a known link needs, and that any other needs."""
    wariness: float = 0.5
    """The probability that a value which stands apart is an error, until one is tested."""
    clean_link: float = 0.2
    """The wariness falls as far as a line leaves less than this share of the variance."""

    # Prior knowledge.
    trust: float = 0.7
    """The prior probability that the estimates hold for this lab."""
    estimate_slope: tuple[float, float] = (0.4, 0.05)
    """The deviation of the log of the slope in the estimates, and the variance about that slope."""
    estimate_weight: float = 0.05
    promising: tuple[float, float] = (0.4, 1.5)
    """The promising alloys' share of the seed is twice the variance that is known, up to the first
    number. The second is the inverse length of the errors that are imagined in choosing them."""
    led: tuple[float, float] = (0.875, 3.0)
    """The same, where the estimates may lead the seed."""
    unaided_share: float = 0.25
    """This share of later picks ignores the estimates, so that alloys they miss are still tried."""
    unaided_from: int = 24
    """Beside shipped knowledge alone, those picks start at so many samples. With fewer, a model of
    the lab's results knows less than one that was checked on other labs'."""
    unaided_until: int = 500
    """Beyond so many samples, the results outweigh any estimate and a second search is wasted."""

    # The seed.
    emphasis: tuple[float, float, float] = (1.0, 1.0, 0.5)
    """The spreads of amounts, treatments and descriptors."""
    typical: tuple[float, float] = (0.3, 0.2)
    """A stratum's alloy is drawn from the first share of it, nearest its medoid. The distance from
    the middle of the space counts by the second, which keeps the draw off the rim."""

    # The search.
    floors: tuple[float, ...] = (0.9, 0.75, 0.9, 0.3)
    """In turn, the least chance of counting that a pick needs, as a share of the highest on offer.
    The largest gains lie just beyond a boundary, where weighting alone spends most samples."""
    limit_power: float = 0.5
    """For the floors, a numeric limit's chance counts to this power: a sample past it still informs
    every model."""
    limit_power_of_heats: float = 0.2
    """The same under `scatter`, where that chance is of clearing the limit with room to spare."""
    resolution: float = 0.1
    """Two picks must differ in some input by this share of its range."""
    spacing: float = 0.7
    """A pick is discounted within this share of the usual distance between neighbouring samples."""
    caution: tuple[float, float] = (0.4, 0.7)
    """An alloy is taken to be worse by a of its forecast's deviations, for each unit by which the
    mean square of its standardised inputs passes b."""
    trade_offs: float = 2.0
    """A correlation of two models' errors counts half with this many pairs."""

    # Pass rates.
    chosen_aim: float = 2.0
    """The factor on a model's variance at an aim. The search finds the aims that the models
    overrate, and without it the tuning plants passed 1.5 points less often than was stated."""

    # Melts and coupons.
    least_share: float = 0.5
    """A melt that is cast in a batch gets at least this part of an even share of its coupons."""
    reserve: float = 1.0
    """A coupon's gain counts by the share of its melt that the batch leaves, to this power."""
    new_run: float = 0.6
    """A coupon's gain is multiplied by this for each temperature that is new to the batch."""
    worth_a_melt: tuple[float, float] = (0.02, 1e-4)
    """A new melt must add these shares of the batch's gain without it, and of the hypervolume."""


DEFAULTS = Settings()
