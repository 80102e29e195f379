"""What the models report, as dictionaries that JSON can hold. Imports no SciPy."""

from typing import Literal, NotRequired, TypedDict

from alloyloop.domain.alloys.composition import Composition, Treatment

MEASURED = "measured"


class Interval(TypedDict):
    """A median with its 90% interval, in the property's own unit."""

    value: float
    low: float
    high: float
    source: NotRequired[str]
    """The earlier table, law or fitted model that stands in while the lab has too few results;
    or "measured", for a value that the sample has shown."""
    extrapolated: NotRequired[bool]
    """True if that source has no alloy like this one."""
    chances: NotRequired[dict[str, float]]
    """For a property with levels, the probability of each level, by its name. `value`, `low` and
    `high` are then scores of levels."""
    bound: NotRequired[str]
    """`>` or `<`, if the sample has shown `value` as a bound."""


class MixtureSummary(TypedDict, total=False):
    """What a fitted anchor mixture says about the descriptors."""

    inclusion: dict[str, float]
    """The posterior probability that each descriptor is in the subset."""
    descriptors: list[str]
    """The most probable subset."""
    weights: dict[str, list[float]]
    """For each anchor, the posterior mode of the weights of `descriptors`."""
    deviations: dict[str, list[float]]
    """The posterior standard deviations of `weights`."""


class ClassifierSummary(MixtureSummary):
    """A campaign's phase classifier. Before the first label, only `labels` is present."""

    labels: int


class PhasePrediction(TypedDict, total=False):
    """A phase model's answer for one alloy.

    A classifier gives `probability` and `lattices`. A regression gives `target`, `value` and
    `deviation`. Both give the other keys.
    """

    composition: Composition
    probability: float
    """Of a single solid solution."""
    lattices: dict[str, float]
    """`probability`, divided among FCC, BCC and HCP."""
    reason: str
    """What thermodynamics says, in words. The paper's model has none."""
    target: str
    value: float
    deviation: float
    anchor: str
    """The anchor whose group the alloy is in."""
    descriptors: dict[str, float | None]
    contributions: dict[str, float]
    """Each descriptor's part of the logit or the value, with `bias`, the trees'
    `local_correction`, and `driving_forces`."""
    outside: list[str]
    """Each way in which the alloy is unlike the training alloys."""


class AlloyPrediction(TypedDict, total=False):
    """What a campaign's models predict for one alloy. All but the first key need a classifier."""

    predictions: dict[str, Interval]
    probability: float
    """Of coming out as wanted."""
    descriptors: dict[str, float]
    phase_reason: str
    """What the phase prior says against the alloy or for it, in words."""
    outside: list[str]
    """Each way in which the alloy is beyond what the phase prior knows; absent if there is none."""


class Curve(TypedDict):
    """A property along one input, with a 90% band."""

    levels: list[float]
    values: list[float]
    low: list[float]
    high: list[float]


class Effect(TypedDict):
    """What one element, process variable or category does to a property."""

    name: str
    kind: Literal["element", "variable", "category"]
    per: str
    """at%, wt%, the variable's unit, or "doubling"; for a category, the level that it replaces."""
    change: float
    """For one more, as the mean slope over the range that has data; with its 90% interval."""
    low: float
    high: float
    clear: bool
    """Whether that interval leaves out zero."""
    span: float
    """How much the property changes over the range."""
    peak: float | None
    """The level with the highest value, if that is clearly above both ends."""
    trough: float | None
    curve: Curve
    """Averaged over the measured alloys. The band is that of its shape, not of its height."""


class Scatter(TypedDict):
    """Standard deviations of a property, in its own unit."""

    melt_to_melt: float
    """Between melts of one alloy. It is mostly an assumption while `repeated_melts` is 0."""
    coupon_to_coupon: float
    """Between coupons of one melt under one treatment, or neighbouring points of a library."""
    at: float
    """The median value. The scatter of a skewed property changes with its value."""
    melts: int
    coupons: int
    repeated_melts: int
    """How many of the melts have another of the same alloy."""


class CouponValue(TypedDict):
    """A coupon's result, and where it lies along its curve."""

    sample_id: str
    level: float
    measured: float
    bound: str
    """`>` or `<` if `measured` is only a bound; otherwise empty."""


class MeltLine(TypedDict):
    """One curve of a melt, such as its ageing at one temperature."""

    treatment: Treatment
    """The settings in which it differs from the melt's other curves or, if it has none, from
    the campaign's other samples."""
    curve: Curve
    """What another coupon would measure, with its 90% interval."""
    coupons: list[CouponValue]


class MeltCurves(TypedDict):
    """A property of one melt along one variable. A category's level is its position in the spec."""

    melt_id: str
    variable: str
    in_logs: bool
    lines: list[MeltLine]
    other_coupons: list[CouponValue]
    """Those on no line, such as an untreated one."""


class Comparison(TypedDict):
    """A pick beside the measured alloy that is most like it."""

    sample_id: str
    amounts: dict[str, float]
    """By element, the pick's amount less that alloy's, in the space's unit."""
    settings: dict[str, float | str | None]
    """That alloy's, where the pick has another."""
    values: dict[str, float]
    """By objective."""


class PickReasons(TypedDict, total=False):
    """Where a pick stands among the results, as it is recorded. A seed has none of these."""

    nearest: Comparison
    front_chance: float
    """That it comes out as wanted, and that no alloy so far matches it in every objective."""
    explores: bool
    beyond_data: list[str]
    """Each way in which it lies outside all measured alloys."""


class MeltReasons(TypedDict):
    """Why a coupon is cut from its melt, as it is recorded."""

    new: bool
    """Whether the proposal casts the melt."""
    coupons: int
    """How many coupons the proposal cuts from it."""
    left: int
    share: NotRequired[float]
    """For a new melt that the search chose, its part of the batch's expected gain."""


class Prospect(TypedDict):
    """What a batch may do for the front."""

    chance: float
    """That some sample beats `leader` in `objective`, and is no worse in the others. Without a
    leader, that some sample counts as a best alloy."""
    leader: str | None
    values: dict[str, float]
    """The leader's, by objective."""
    objective: str
    gain: float | None
    """The median margin, if the leader is beaten."""
    newcomers: float
    """How many samples are expected to pass the present front."""
    advance: float
    """How far the models expect the best to pass it, as a share of the objectives' ranges."""


class WbicChain(TypedDict):
    """A subset's negative log evidence by two methods, and how well NUTS converged."""

    subset: list[int]
    laplace: float
    wbic: float
    r_hat: float
    effective_draws: float
    divergences: int
