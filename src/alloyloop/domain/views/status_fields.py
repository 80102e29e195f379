"""The keys of a campaign's status."""

from typing import NotRequired, TypedDict

from alloyloop.domain.alloys.composition import Unit
from alloyloop.domain.models.summaries import Interval
from alloyloop.domain.record.states import CampaignState, SampleStatus, Stage


class StatedObjective(TypedDict):
    """An objective of the spec. `title` is its name with its unit."""

    name: str
    goal: str
    title: str
    weight: NotRequired[float]
    levels: NotRequired[dict[str, float]]
    """The score of each level, if it has levels."""


class StatedLimit(TypedDict):
    """A limit of the spec. `title` is its name with its unit."""

    name: str
    title: str
    min: float | None
    max: float | None
    levels: NotRequired[dict[str, float]]
    """The score of each level, if it has levels. `min` and `max` are then scores."""


class AwaitedSample(TypedDict):
    """A pending sample, with what was predicted of it when it was proposed."""

    sample_id: str
    alloy: str
    missing: list[str]
    """The results that it still lacks."""
    stage: Stage
    partly_measured: bool
    predictions: dict[str, Interval] | None
    probability: float | None
    """Of coming out as wanted."""
    why: str
    melt_id: NotRequired[str]
    """With [melts], the melt that it is cut from."""
    new_melt: NotRequired[bool]
    """With [melts], whether that melt has yet to be cast for it."""


class SampleTest(TypedDict):
    """A dear test on one sample, with what was predicted when it was ordered."""

    sample_id: str
    lab_id: str
    test: str
    alloy: str
    round: int
    stage: Stage
    status: SampleStatus
    missing: list[str]
    method: str
    acquisition: float | None
    """The expected growth of the measured front's hypervolume, as a share of it."""
    predictions: dict[str, Interval]


class PromisingSample(TypedDict):
    """A screened sample that just missed a test in the latest round."""

    sample_id: str
    lab_id: str
    alloy: str
    predictions: dict[str, Interval]


class Relative(TypedDict):
    """A value, compared with the incumbent's."""

    difference: float
    ratio: float | None
    """None where a ratio has no meaning, as for levels, temperatures and zero."""
    shown: str
    """Like `+12%`, `+2 points` or `same`. With `>` or `<`, one of the two values is a bound."""


class IncumbentSummary(TypedDict):
    """The alloy to beat."""

    name: str
    """As the spec writes it."""
    alloy: str
    samples: list[str]
    """The ids of its heats."""
    values: dict[str, float]
    """By objective, limit and property, as far as they are known."""
    bounds: dict[str, str]
    sources: dict[str, str]
    """`measured`, `computed` or `predicted`, for each of `values`."""
    words: str


class BestAlloy(TypedDict):
    """A sample on the Pareto front."""

    sample_id: str
    melt_id: NotRequired[str]
    """If it is a coupon or a point."""
    alloy: str
    lab_id: str
    batch: int
    measured_alloy: str | None
    values: dict[str, float]
    """By objective. These and `limits` are of all the alloy's melts together."""
    melts: list[str]
    """The ids of the samples that are melts of this alloy, oldest first."""
    limits: dict[str, float]
    """The measured value of each limited property. Here and in `values`, a level is its score."""
    bounds: dict[str, str]
    """`>` or `<`, for each of `values` and `limits` that is only a bound."""
    shown: dict[str, str]
    """Each of `values` and `limits` in words, like `812`, `>1000` or `sound`."""
    vs_incumbent: NotRequired[dict[str, Relative]]
    """With [incumbent], each of `values` and `limits` that it has too."""
    phase: str | None
    remark: str
    """What it has still to show, what speaks against it, and what its melts gave."""


class StockedMelt(TypedDict):
    """A melt, and what is left of it."""

    melt_id: str
    lab_id: str
    alloy: str
    measured_alloy: str | None
    batch: int
    state: str
    """`ordered`, `in stock`, `used up`, `failed`, or for an imported melt `not in stock`."""
    coupons: list[str]
    """The ids of the samples that are, or will be, cut from it."""
    pending: int
    left: int
    """How many more coupons may be planned from it."""


class HypervolumeStep(TypedDict):
    """The front's hypervolume after a batch. Batch 0 is imported data."""

    batch: int
    value: float


class PhaseForecasts(TypedDict):
    """How well the phase probabilities, as recorded beforehand, foretold the labels."""

    samples: int
    expected: float
    """How many were expected to have the wanted phase; `wanted` is how many did."""
    wanted: int
    log_loss: float
    base_rate_log_loss: float


class IntervalCoverage(TypedDict):
    """How many exact values fell inside the 90% intervals that were predicted for them."""

    values: int
    inside: int


class LiteratureStart(TypedDict):
    """A measured property whose model starts from a shipped law or fitted model."""

    property: str
    model: str
    """As `estimate` would name it."""
    name: str
    """Of the law or model, as `alloyloop knowledge` takes it."""
    title: str
    unit: str
    log_error: float
    """Standard deviation of ln(measured / predicted) on alloys that it has not seen."""
    within_range: float
    """The share of the space that is within its range of validity."""
    settings: dict[str, str]
    """For each process variable that is understood, the setting that it gives, or "state"."""
    unread: list[str]
    """The process variables that are not understood, and so have no effect on its predictions."""
    ranks_only: bool
    """Whether it only ranks the alloys, so that `predict` waits for results."""


class EarlierSummary(TypedDict):
    """What an earlier table gives."""

    table: str
    alloys: dict[str, int]
    """By property, how many rows give it."""
    columns: dict[str, str]
    """By property, the header that it is read from."""
    passed_over: int
    """Rows with an alloy or a value that cannot be read."""
    fault: str | None
    """What is wrong with the first of them, or with a table that gives nothing."""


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
    """The command to give if it is right."""
    correct: str
    """The command to give if it is wrong."""


class RecordedStatus(TypedDict):
    """The part of a status that follows from the record alone."""

    name: str
    lab: str
    unit: Unit
    """Of every alloy in it."""
    simulated: bool
    state: CampaignState
    ready: bool
    """Whether the next tick would propose samples or tests."""
    finished_because: str | None
    batches: int
    max_batches: int | None
    pending: int
    measured: int
    failed: int
    cancelled: int
    objectives: list[StatedObjective]
    limits: list[StatedLimit]
    incumbent: NotRequired[IncumbentSummary]
    awaited: list[AwaitedSample]
    melts: NotRequired[list[StockedMelt]]
    """Under [melts]."""
    to_test: list[SampleTest]
    """Ordered, and not yet answered."""
    best: list[BestAlloy]
    """The front of the alloys that the user may take."""
    left_out: list[BestAlloy]
    """Those that would be best alloys, but for what their `remark` says. A melt that only its
    alloy's other melts hold back has its own values here."""
    promising: list[PromisingSample]
    hypervolume: list[HypervolumeStep]
    expected_gain: float | None
    """The share by which a batch is expected to grow the hypervolume."""
    outlook: str | None
    """Whether to go on, as the models saw it at the last proposal."""
    phase_forecasts: PhaseForecasts | None
    interval_coverage: IntervalCoverage | None
    track_record: list[str]
    """The two keys above, and how the outlooks fared, in words."""
    flags: list[str]
    """Things to look at, such as implausible or wild values, and melts off their target."""
    problems: list[str]
    """Things to mend."""


class Status(RecordedStatus):
    """Where a campaign stands, as `status --json` prints it."""

    literature: list[LiteratureStart]
    defaults: list[str]
    """What proposals take from the family, and which ranges are guesses."""
    earlier: list[EarlierSummary]
    implausible: list[ImplausibleValue]
    unread: list[str]
    """Inbox files that the next tick will read."""
    passed_over: list[str]
    """Inbox files that are no results of this campaign."""
    head: str | None
    """The hash of the last event."""
    next: str
    """The next thing to do."""
