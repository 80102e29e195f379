"""What the models report, as dictionaries that JSON can hold. Imports no SciPy."""

from typing import Literal, NotRequired, TypedDict

from alloyloop.domain.alloys.composition import Composition, Treatment

MEASURED = "measured"
"""The `source` of an `Interval` that is a sample's own result."""


class Interval(TypedDict):
    """A median with its 90% interval, in the property's own unit."""

    value: float
    """The median."""
    low: float
    """The lower end of the 90% interval."""
    high: float
    """The upper end of the 90% interval."""
    source: NotRequired[str]
    """Where the value comes from, if not from the campaign's own model.

    It names the earlier table, law or fitted model that is used while the lab has too few results.
    It is "measured" for a value that the sample has shown.
    """
    extrapolated: NotRequired[bool]
    """True if the alloy is unlike all those that `source` was fitted on."""
    chances: NotRequired[dict[str, float]]
    """For a property with levels, the probability of each level, by its name.

    `value`, `low` and `high` are then scores of levels.
    """
    bound: NotRequired[str]
    """`>` or `<`, if the sample has shown `value` as a bound."""


class MixtureSummary(TypedDict, total=False):
    """What a fitted anchor mixture says about the descriptors."""

    inclusion: dict[str, float]
    """By descriptor, the posterior probability that it is in the subset."""
    descriptors: list[str]
    """The descriptors of the most probable subset."""
    weights: dict[str, list[float]]
    """By anchor, the posterior mode of the weight of each of `descriptors`, standardised."""
    deviations: dict[str, list[float]]
    """By anchor, the posterior standard deviation of each of `weights`."""


class ClassifierSummary(MixtureSummary):
    """A campaign's phase classifier. Before the first label, only `labels` is present."""

    labels: int
    """The number of samples that are known to have come out as wanted or not."""


class PhasePrediction(TypedDict, total=False):
    """A phase model's answer for one alloy.

    A classifier gives `probability` and `lattices`. A regression gives `target`, `value`,
    `deviation`, `low` and `high`. Both give the other keys.
    """

    composition: Composition
    """The alloy's amounts in at%, by element."""
    probability: float
    """The probability of a single solid solution."""
    lattices: dict[str, float]
    """The probability of a single FCC, BCC or HCP phase. These add up to `probability`."""
    reason: str
    """What thermodynamics says, in words. A model fitted without the correction has none."""
    target: str
    """The header of the column that a regression predicts."""
    value: float
    """The regression's estimate, in the unit of that column."""
    deviation: float
    """The standard deviation of the regression's estimate."""
    low: float
    """The lower end of the estimate's 90% interval."""
    high: float
    """The upper end of the estimate's 90% interval."""
    anchor: str
    """The anchor alloy whose group this alloy is in."""
    descriptors: dict[str, float | None]
    """The alloy's 15 descriptors, by name. One that lacks data is None."""
    contributions: dict[str, float]
    """The terms that add up to the logit of the probability, or to a regression's estimate.

    There is one for each descriptor, and `bias`, the trees' `local_correction`, and
    `driving_forces`. The logit is taken before an alloy outside the model is moved towards 50%.
    """
    outside: list[str]
    """Each way in which the alloy is unlike the training alloys, in words."""


class AlloyPrediction(TypedDict, total=False):
    """What a campaign's models predict for one alloy.

    Only `predictions` is present if the campaign has no phase classifier.
    """

    predictions: dict[str, Interval]
    """The prediction of each property and formula, by name."""
    probability: float
    """The probability that the alloy can be made and has a wanted phase."""
    descriptors: dict[str, float]
    """The alloy's descriptors by name, without any that lacks data."""
    phase_reason: str
    """What the phase prior says for or against the alloy, in words."""
    outside: list[str]
    """Each way in which the alloy is beyond what the phase prior knows; absent if there is none."""


class Curve(TypedDict):
    """A property along one input, with a 90% band. All four lists have the same length."""

    levels: list[float]
    """The values of the input."""
    values: list[float]
    """The predicted value of the property at each level."""
    low: list[float]
    """The lower edge of the band at each level."""
    high: list[float]
    """The upper edge of the band at each level."""


class Effect(TypedDict):
    """What one element, process variable or category does to a property."""

    name: str
    """The element or variable, or for a category text such as `casting = sand`."""
    kind: Literal["element", "variable", "category"]
    per: str
    """The step that `change` is for: at%, wt%, the variable's unit, or "doubling".

    For a category, it is the level that this one is compared with.
    """
    unit: str
    """The unit of the input's own levels, such as those of `peak` and `curve`."""
    change: float
    """The change in the property for one step, as the mean slope over the range that has data."""
    low: float
    """The lower end of the 90% interval of `change`."""
    high: float
    """The upper end of the 90% interval of `change`."""
    clear: bool
    """Whether the 90% interval of `change` excludes zero."""
    span: float
    """The difference between the highest and the lowest value of `curve`."""
    peak: float | None
    """The level with the highest value, if that is clearly above both ends; otherwise None."""
    trough: float | None
    """The level with the lowest value, if that is clearly below both ends; otherwise None."""
    curve: Curve
    """The property along this input, averaged over the measured alloys.

    The band is the uncertainty of the curve's shape, and not of its height.
    """


class Scatter(TypedDict):
    """The standard deviations of a property between melts and between coupons, in its own unit."""

    melt_to_melt: float
    """The deviation between melts of one alloy; mostly assumed while `repeated_melts` is 0."""
    coupon_to_coupon: float
    """The deviation between coupons of one melt and treatment, or nearby points of a library."""
    at: float
    """The median value, at which the deviations hold. A skewed property's scatter varies."""
    melts: int
    """The number of melts that the estimate rests on."""
    coupons: int
    """The number of coupons or library points that the estimate rests on."""
    repeated_melts: int
    """The number of melts whose alloy was melted more than once."""


class CouponValue(TypedDict):
    """A coupon's result, and where it lies along its curve."""

    sample_id: str
    level: float
    """The coupon's setting of the variable that the curve runs along."""
    measured: float
    """The coupon's value of the property, as the mean of any replicates."""
    bound: str
    """`>` or `<` if `measured` is only a bound; otherwise empty."""


class MeltLine(TypedDict):
    """One curve of a melt, such as its ageing at one temperature."""

    treatment: Treatment
    """The settings in which this curve differs from the melt's other curves.

    If the melt has only one, they are those that vary among the campaign's samples.
    """
    curve: Curve
    """What another coupon of the melt would measure, with its 90% interval."""
    coupons: list[CouponValue]
    """The measured coupons that lie on this curve."""


class MeltCurves(TypedDict):
    """A property of one melt along one process variable."""

    melt_id: str
    variable: str
    """The variable that the curves run along. A category's level is its position in the spec."""
    in_logs: bool
    """Whether the variable belongs on a logarithmic axis."""
    lines: list[MeltLine]
    """Up to six curves, each for one setting of the other variables."""
    other_coupons: list[CouponValue]
    """The coupons that lie on none of `lines`, such as an untreated one."""


class Comparison(TypedDict):
    """How a proposed sample differs from the measured alloy that is most like it."""

    sample_id: str
    """The id of the measured sample."""
    amounts: dict[str, float]
    """By element that differs, the proposed minus the measured amount, in the space's unit."""
    settings: dict[str, float | str | None]
    """The measured sample's setting of each variable that differs; None if it has no setting."""
    values: dict[str, float]
    """The measured sample's value of each objective."""


class PickReasons(TypedDict, total=False):
    """Where a proposed sample stands among the results, as it is recorded. A seed has no keys."""

    nearest: Comparison
    """The comparison with the most similar measured alloy."""
    front_chance: float
    """The probability that it comes out as wanted and joins the Pareto front."""
    explores: bool
    """Whether it was picked for its uncertainty rather than for its predicted values."""
    beyond_data: list[str]
    """Each way in which it lies outside all measured alloys, like `Cu above 2`."""


class MeltReasons(TypedDict):
    """Why a coupon is cut from its melt, as it is recorded."""

    new: bool
    """Whether the proposal casts the melt."""
    coupons: int
    """How many coupons the proposal cuts from the melt."""
    left: int
    """How many coupons the melt has left after this proposal."""
    share: NotRequired[float]
    """For a new melt that the search chose, its share of the batch's expected gain."""


class Prospect(TypedDict):
    """The chances that a batch improves on the best alloys so far."""

    chance: float
    """The probability that some sample beats `leader` in `objective`, and is no worse in the rest.

    Without a leader, it is the probability that some sample counts as a best alloy.
    """
    leader: str | None
    """The id of the best sample that the batch is expected to beat by most, or None."""
    values: dict[str, float]
    """The leader's value of each objective."""
    objective: str
    """The name of the objective that `chance` and `gain` are about."""
    gain: float | None
    """The expected margin in the objective's unit if the leader is beaten, or None."""
    newcomers: float
    """The expected number of samples that pass the present Pareto front."""
    advance: float
    """How far the best sample is expected to pass the front, in the objectives' ranges."""


class WbicChain(TypedDict):
    """A subset's negative log evidence by two methods, and how well NUTS converged."""

    subset: list[int]
    """The positions of the subset's descriptors among all 15, counted from 0."""
    laplace: float
    """The negative log evidence by Laplace's approximation, in nats."""
    wbic: float
    """The negative log evidence by WBIC, in nats."""
    r_hat: float
    """The split Gelman-Rubin statistic of the draws' log likelihood. It is near 1 if converged."""
    effective_draws: float
    """The effective sample size of the draws' log likelihood."""
    divergences: int
    """The number of divergent transitions after the warm-up."""
