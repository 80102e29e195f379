"""The keys of a campaign's status."""

from typing import NotRequired, TypedDict

from alloyloop.domain.alloys.composition import Treatment, Unit
from alloyloop.domain.record.states import CampaignState, SampleStatus, Stage
from alloyloop.domain.record.summaries import Interval


class StatedObjective(TypedDict):
    """An objective of the spec."""

    name: str
    goal: str
    """`maximize`, `minimize` or `target`."""
    title: str
    """The name with its unit, like `strength (MPa)`."""
    weight: NotRequired[float]
    """Its weight relative to the other objectives, if the spec gives one."""
    levels: NotRequired[dict[str, float]]
    """The score of each level, if the objective has levels."""


class StatedLimit(TypedDict):
    """A limit of the spec."""

    name: str
    title: str
    """The name with its unit, like `elongation (%)`."""
    min: float | None
    max: float | None
    levels: NotRequired[dict[str, float]]
    """The score of each level, if the property has levels. `min` and `max` are then scores."""


class AwaitedSample(TypedDict):
    """A pending sample, with what was predicted of it when it was proposed."""

    sample_id: str
    alloy: str
    """The formula and the treatment in one line."""
    formula: str
    """The target composition, in the space's unit."""
    treatment: Treatment
    """The value of each process variable that applies."""
    missing: list[str]
    """The names of the results that the sample still lacks."""
    stage: Stage
    """How far the sample has got on its way to the lab."""
    partly_measured: bool
    """Whether some of its results have come in."""
    predictions: dict[str, Interval] | None
    """By property, the prediction that was recorded with the proposal."""
    probability: float | None
    """The probability that the sample can be made and has the wanted phase, if one is wanted."""
    why: str
    """A few short sentences on why it was picked."""
    melt_id: NotRequired[str]
    """The melt that the coupon is cut from. Present only with `[melts]`."""
    new_melt: NotRequired[bool]
    """Whether the melt is cast for this coupon. Present only with `[melts]`."""


class SampleTest(TypedDict):
    """An expensive test of one sample, with what was predicted when it was ordered."""

    sample_id: str
    lab_id: str
    """The lab's own names for the sample, joined by commas."""
    test: str
    """The name of the test in the spec."""
    alloy: str
    round: int
    """The number of the round of tests in which it was ordered."""
    stage: Stage
    """How far the order has got on its way to the lab."""
    status: SampleStatus
    missing: list[str]
    """The names of the results that the test still lacks."""
    method: str
    """How the sample was chosen for the test."""
    acquisition: float | None
    """The expected growth of the measured front's hypervolume, as a share of it."""
    predictions: dict[str, Interval]
    """By property, what was known or predicted when the test was ordered."""


class PromisingSample(TypedDict):
    """A screened sample that just missed a test in the latest round."""

    sample_id: str
    lab_id: str
    """The lab's own names for the sample, joined by commas."""
    alloy: str
    predictions: dict[str, Interval]
    """By property, what was known or predicted in that round."""


class Relative(TypedDict):
    """A value, compared with the incumbent's."""

    difference: float
    """The value minus the incumbent's, in the property's unit."""
    ratio: float | None
    """The value divided by the incumbent's. None for levels, temperatures and zero."""
    shown: str
    """The comparison as text, like `+12%`, `+2 points` or `same`. `>` or `<` marks a bound."""


class IncumbentSummary(TypedDict):
    """The incumbent, which is the alloy to beat, with its known values."""

    name: str
    """Its name, as the spec writes it."""
    alloy: str
    """Its formula and treatment in one line."""
    samples: list[str]
    """The ids of its heats."""
    values: dict[str, float]
    """Its value of each objective, limit and property, as far as they are known."""
    bounds: dict[str, str]
    """`>` or `<`, for each of `values` that is only a bound."""
    sources: dict[str, str]
    """`measured`, `computed` or `predicted`, for each of `values`."""
    words: str
    """The same in two sentences."""


class BestAlloy(TypedDict):
    """A sample on the Pareto front."""

    sample_id: str
    melt_id: NotRequired[str]
    """The melt that it is from, if the sample is a coupon or a library's point."""
    alloy: str
    """The formula and the treatment in one line."""
    formula: str
    """The target composition, in the space's unit."""
    treatment: Treatment
    """The value of each process variable that the sample states."""
    lab_id: str
    """The lab's own names for the sample, joined by commas."""
    batch: int
    """The number of its batch. Batch 0 is imported data."""
    measured_alloy: str | None
    """The formula of its analysis, if it has one."""
    values: dict[str, float]
    """The value of each objective, from all the alloy's melts together. A level is its score."""
    melts: list[str]
    """The ids of the samples that are melts of this alloy, oldest first."""
    limits: dict[str, float]
    """The value of each limited property, from all the alloy's melts. A level is its score."""
    bounds: dict[str, str]
    """`>` or `<`, for each of `values` and `limits` that is only a bound."""
    shown: dict[str, str]
    """Each of `values` and `limits` in words, like `812`, `>1000` or `sound`."""
    vs_incumbent: NotRequired[dict[str, Relative]]
    """How `values` and `limits` compare with the incumbent's. Present only with `[incumbent]`."""
    phase: str | None
    """Its phase label, if it has one."""
    remark: str
    """What it needs to be confirmed, what speaks against it, and what its melts gave."""


class StockedMelt(TypedDict):
    """A melt, and what is left of it."""

    melt_id: str
    lab_id: str
    """The lab's own name for the melt, such as a heat number."""
    alloy: str
    measured_alloy: str | None
    """The formula of its analysis, if it has one."""
    batch: int
    state: str
    """`ordered`, `in stock`, `used up`, `failed`, or for an imported melt `not in stock`."""
    coupons: list[str]
    """The ids of the samples that are, or will be, cut from it."""
    pending: int
    """How many of its coupons are awaited."""
    left: int
    """How many more coupons may be planned from it."""


class HypervolumeStep(TypedDict):
    """The front's hypervolume after a batch. Batch 0 is imported data."""

    batch: int
    value: float


class PhaseForecasts(TypedDict):
    """The scores of the phase probabilities that were recorded before the labels were known."""

    samples: int
    """How many samples have both a probability and a label."""
    expected: float
    """How many of them were expected to have the wanted phase."""
    wanted: int
    """How many of them had it."""
    log_loss: float
    """The mean negative log probability of the labels. Lower is better."""
    base_rate_log_loss: float
    """The log-loss of always predicting the share of wanted phases in earlier batches."""


class IntervalCoverage(TypedDict):
    """How many exact values fell inside the 90% intervals that were predicted for them."""

    values: int
    """How many exact values had a prediction."""
    inside: int
    """How many of them fell inside its interval."""


class LiteratureStart(TypedDict):
    """A measured property whose model starts from a shipped law or fitted model."""

    property: str
    model: str
    """The law or model, as the spec's key `estimate` would name it."""
    name: str
    """The name of the law or model, as the `knowledge` command takes it."""
    title: str
    """A short description of the law or model."""
    unit: str
    log_error: float
    """The standard deviation of ln(measured / predicted) on alloys that it has not seen."""
    within_range: float
    """The share of the space that is within its range of validity."""
    settings: dict[str, str]
    """For each process variable that is understood, the setting that it gives, or "state"."""
    unread: list[str]
    """The process variables that are not understood, and so have no effect on its predictions."""
    ranks_only: bool
    """Whether it only ranks the alloys, so that `predict` waits for results."""


class EarlierSummary(TypedDict):
    """What an earlier table gives to the models."""

    table: str
    """The name of its file."""
    alloys: dict[str, int]
    """By property, how many rows give it."""
    columns: dict[str, str]
    """By property, the header that it is read from."""
    passed_over: int
    """How many rows were skipped, because their alloy or value cannot be read."""
    fault: str | None
    """What is wrong with the first skipped row, or with a table that gives nothing."""


class ImplausibleValue(TypedDict):
    """A recorded value that the models and the ranking leave out until a person settles it."""

    sample_id: str
    property: str
    value: float
    bound: str
    """`>` or `<` if the value is a bound."""
    unit: str
    cause: str
    """The range that it lies outside, and the mistake that would explain it."""
    confirm: str
    """The command to run if the value is right."""
    correct: str
    """The command to run if the value is wrong."""


class RecordedStatus(TypedDict):
    """The part of a status that follows from the record alone."""

    name: str
    lab: str
    """The kind of lab, such as `folder` or `simulated`."""
    unit: Unit
    """The unit of every composition in the status."""
    treatment_units: dict[str, str]
    """By process variable, the unit of its settings, if it has one that its name lacks."""
    simulated: bool
    """Whether the results come from the simulated lab."""
    state: CampaignState
    """`new`, `waiting`, `awaiting_approval`, `held` or `finished`."""
    ready: bool
    """Whether the next step would propose samples or tests."""
    finished_because: str | None
    """Why the campaign has ended. None while it goes on."""
    batches: int
    """The number of the last batch."""
    max_batches: int | None
    pending: int
    """How many samples are awaited."""
    measured: int
    """How many samples have their results."""
    failed: int
    """How many samples could not be made."""
    cancelled: int
    """How many samples were cancelled or withdrawn."""
    objectives: list[StatedObjective]
    limits: list[StatedLimit]
    wanted_phases: list[str]
    """The phases that count, from `[feasibility]`. Empty if the campaign has no phase goal."""
    incumbent: NotRequired[IncumbentSummary]
    """The alloy to beat. Present only with `[incumbent]`."""
    awaited: list[AwaitedSample]
    """The pending samples, which include those that await approval."""
    melts: NotRequired[list[StockedMelt]]
    """Every melt, with its coupons left. Present only with `[melts]`."""
    to_test: list[SampleTest]
    """The expensive tests that are ordered and have no result yet."""
    best: list[BestAlloy]
    """The Pareto front of the alloys that the user may take."""
    left_out: list[BestAlloy]
    """The samples that would be best alloys but are excluded, with the cause in `remark`.

    A melt that is excluded because its alloy's other melts did worse has its own values here.
    """
    promising: list[PromisingSample]
    """The screened samples that just missed a test in the latest round."""
    hypervolume: list[HypervolumeStep]
    """The front's hypervolume after each batch."""
    expected_gain: float | None
    """The share by which a batch is expected to grow the hypervolume."""
    outlook: str | None
    """Whether to go on, as the models saw it at the last proposal."""
    phase_forecasts: PhaseForecasts | None
    """How well the phase probabilities have held. None until one can be checked."""
    interval_coverage: IntervalCoverage | None
    """How well the 90% intervals have held. None until one can be checked."""
    track_record: list[str]
    """Sentences on how well the phase probabilities, intervals and outlooks have held."""
    flags: list[str]
    """Warnings, such as implausible values, outliers and melts that are off their target."""
    problems: list[str]
    """What a person must fix, such as a refused file or a hold."""


class Status(RecordedStatus):
    """Where a campaign stands, as `status --json` prints it."""

    literature: list[LiteratureStart]
    """The shipped laws and fitted models that the properties start from."""
    defaults: list[str]
    """Sentences on what proposals take from the family, and on ranges that are guesses."""
    earlier: list[EarlierSummary]
    """What each earlier table of the spec gives."""
    implausible: list[ImplausibleValue]
    """The values that await a confirmation or a correction."""
    unread: list[str]
    """The inbox files that the next step will read."""
    passed_over: list[str]
    """The inbox files that are skipped, because they hold no results of this campaign."""
    head: str | None
    """The hash of the last event. None if nothing is recorded yet."""
    next: str
    """The next thing to do."""
