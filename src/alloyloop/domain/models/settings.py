"""The tuned numbers of the property models and the search, in one frozen object.

They are not the operator's to set. benchmarks/ablation.py turns each rule off through them. They
were chosen by judgement, or on the tuning problems of the benchmarks. Variances are those of
standardised values.
"""

from dataclasses import dataclass

LogNormal = tuple[float, float]
"""A log-normal prior, as (median, standard deviation of the logarithm)."""


@dataclass(frozen=True)
class Settings:
    """The hyperparameters of the property models, the seed and the search."""

    # Inputs.
    amount_scale: float = 0.7
    """The deviation of an amount or descriptor in the drawn kernels, where a treatment has 1."""
    treatment_scale: float = 0.35
    """A treatment's deviation in the fitted kernel, where the amounts' variances add up to 1."""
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
    """The prior of how much the inputs' weights differ, as the deviation of their logarithms."""
    setting_weight: float = 0.3
    """The weight of the treatments, and of the descriptors, where all elements together have 1."""

    # The fitted kernel.
    fitted_noise: LogNormal = (0.005, 2.0)
    local_variance: LogNormal = (0.4, 1.0)
    local_length: LogNormal = (1.3, 0.7)
    trend: LogNormal = (0.1, 1.5)
    """The variance of curvature and of the descriptors' trend. The composition's is twice this."""
    occam: float = 0.5
    """The penalty for fitting a kernel: its log evidence is lowered by this × ln samples."""

    # Melts that have several samples. These priors were chosen on simulated ageing and on
    # cu_aged.csv and steel_tempering.csv, so neither table is held out for them.
    melt_noise: LogNormal = (0.03, 1.2)
    """The variance of the offset that a melt's samples share."""
    coupon_inflation: float = 3.0
    """For a coupon of a known melt, the variance's factor gains this × melts / results."""
    curve_weight: float = 1.5
    """The weight of a heat treatment's progress in the drawn kernels, where the elements have 1."""
    curve_noise: LogNormal = (0.015, 1.0)
    """The prior of the fitted kernel's noise if melts have curves, in place of `fitted_noise`."""
    curve_occam: float = 1.5
    """The fitted kernel's penalty if melts have curves, since it then has more to fit."""
    shared_curve: LogNormal = (0.2, 1.2)
    """In the fitted kernel, the variance of a curve that all alloys share."""
    curve_direction: tuple[float, float, float] = (1.2, 0.2, 0.4)
    """The prior of the weighted sum of inputs that a curve runs along.

    It is (the mean weight of the progress, the deviation of an amount's weight, the deviation of a
    treatment's weight).
    """
    unseen_spread: tuple[float, float] = (0.5, 0.1)
    """How much alloys are assumed to differ while fewer than three have results.

    It is (a variance, a share of the property's size), and the larger spread of the two is used.
    """

    # The sparse kernels.
    mixtures_odds: float = 0.1
    """The prior odds that a rule of mixtures nearly settles a property."""
    line_odds: float = 0.1
    """The prior odds that a line in one descriptor or estimate nearly settles a property."""
    beside_a_line: float = 0.003
    """The variance that a sparse kernel leaves unexplained by its line."""

    # The mixture.
    tempering: float = 0.75
    """The power to which each kernel's posterior is raised, since none is exactly true."""
    trees: tuple[float, float] = (0.2, 0.3)
    """(The trees' greatest weight, the processes' leave-one-out error at which they get it).

    The error is a share of the variance.
    """
    trees_for_many: tuple[float, float] = (0.6, 0.1)
    """The value of `trees` from 100 results on. Compiled tables are uneven, which suits trees."""
    inflation: tuple[float, float] = (1.0, 6)
    """(a, b) of the factor a + b / samples on a measurement's variance, for its uncertain scale."""

    # The likelihood.
    warps: bool = True
    """Whether logarithmic warps are considered."""
    poles: tuple[float, ...] = (1.0, 0.25, 0.06)
    """How far a logarithmic warp's pole lies beyond the extreme value, in ranges of the values."""
    skew_prior: tuple[float, float] = (8, 4)
    """(a, b) of a warp's negative log prior, a × skew² - b × direction × skew."""
    plain_logarithm: tuple[float, float] = (2, -3)
    """The greatest negative log prior of the plain logarithm: (for exact values, with bounds)."""
    winsorized: bool = True
    """Whether outliers are moved to just beyond the other values."""
    drift: tuple[float, float] = (0.01, 2.0)
    """(The prior odds that a batch or file has an offset, that offset's standard deviation)."""
    law_uncertainty: float = 0.4
    """The deviation of a slope in a test condition, as a share of the law's."""

    # Linked properties.
    unknown_link: float = 0.25
    """The prior probability of a link that metallurgy does not know."""
    screening_link: float = 0.7
    """The prior probability of a link to a property that samples are screened for."""
    credible_link: tuple[float, float] = (0.7, 0.95)
    """The posterior probability that a link needs: (if it is known, if it is not)."""
    outlier_is_error: float = 0.5
    """The probability that an auxiliary property's outlier is an error, until one is tested."""
    clean_link: float = 0.2
    """The unexplained share of the variance below which `outlier_is_error` falls in proportion."""

    # Prior knowledge.
    trust: float = 0.7
    """The prior probability that the estimates hold for this lab."""
    estimate_slope: tuple[float, float] = (0.4, 0.05)
    """(The deviation of the log of the slope in the estimates, the variance about that slope)."""
    estimate_weight: float = 0.05
    """The weight of each estimate as an input, where all elements together have 1."""
    promising: tuple[float, float] = (0.4, 1.5)
    """How prior knowledge enters the seed: (greatest share, inverse length of imagined errors).

    The most promising alloys' share of the seed is twice the share of the variance that is known,
    up to the first number. They are chosen in imagined campaigns, whose errors have the second.
    """
    promising_in_a_pool: tuple[float, float] = (0.875, 3.0)
    """The value of `promising` in a pool without limits, where estimates may fill a seed."""
    unaided_share: float = 0.25
    """The share of later picks that ignore the estimates, so that alloys they miss are tried."""
    unaided_from: int = 24
    """The number of samples from which picks ignore estimates, if these are only shipped ones.

    With fewer, a model of the lab's results knows less than one that was checked on other labs'.
    """
    unaided_until: int = 500
    """The number of samples above which no pick ignores estimates, as the results outweigh them."""

    # The seed.
    emphasis: tuple[float, float, float] = (1.0, 1.0, 0.5)
    """The weights of the amounts, the treatments and the descriptors in the seed's distances."""
    typical: tuple[float, float] = (0.3, 0.2)
    """How a stratum's alloy is drawn: (share of the stratum, weight of the middle).

    It is drawn from that share nearest to the medoid. The distance from the middle of the space
    counts with that weight, which keeps the draw away from the edge.
    """

    # The search.
    floors: tuple[float, ...] = (0.9, 0.75, 0.9, 0.3)
    """The least probability of feasibility for each pick in turn, relative to the highest.

    The largest gains lie just beyond a boundary, where weighting alone spends most samples.
    """
    limit_power: float = 0.5
    """The power to which a numeric limit's probability counts in the floors.

    A sample that misses the limit still informs every model.
    """
    limit_power_of_heats: float = 0.2
    """The value of `limit_power` under `scatter`, where a limit must be met with a margin."""
    resolution: float = 0.1
    """The share of its range by which some input must differ between two picks."""
    spacing: float = 0.7
    """The distance within which a pick is discounted, relative to that between nearby samples."""
    caution: tuple[float, float] = (0.4, 0.7)
    """(a, b) of the discount on alloys in the corners of the space.

    An alloy is taken to be worse by a of its forecast's deviations, for each unit by which the mean
    square of its standardised inputs passes b.
    """
    trade_offs: float = 2.0
    """The number of pairs at which a correlation of two models' errors counts half."""

    # Pass rates.
    chosen_aim: float = 2.0
    """The factor on a model's variance at an aim, since the search finds overrated aims.

    Without it, the tuning plants passed 1.5 points less often than was stated.
    """

    # Melts and coupons.
    least_share: float = 0.5
    """The least number of coupons from a new melt, relative to an even share of the batch."""
    reserve: float = 1.0
    """The power of the share of its melt that the batch leaves, which weights a coupon's gain."""
    new_run: float = 0.6
    """The factor on a coupon's gain for each temperature that is new to the batch."""
    worth_a_melt: tuple[float, float] = (0.02, 1e-4)
    """What a new melt must add: (a share of the batch's gain, a share of the hypervolume)."""


DEFAULTS = Settings()
