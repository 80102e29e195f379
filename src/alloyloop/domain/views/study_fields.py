"""The keys of a backtest, of a seed comparison and of a phase model's fit."""

from typing import NotRequired, TypedDict

from alloyloop.domain.alloys.composition import Unit
from alloyloop.domain.models.summaries import MixtureSummary, WbicChain
from alloyloop.domain.numerics.scores import ClassificationScores, RegressionScores


class BacktestRun(TypedDict):
    """One rehearsed campaign. Each list has an entry a batch."""

    seed: int
    strategy: str
    policy: str
    batches: list[list[dict[str, float | str]]]
    """Each sample's amounts and treatment."""
    seconds: list[float]
    """Of CPU time, to learn and propose."""
    hypervolume: list[float]
    """As a share of the space's."""


class BacktestArm(TypedDict):
    """The runs of one strategy and policy. The lists give the hypervolume after each batch."""

    strategy: str
    policy: str
    mean: list[float]
    p10: list[float]
    p90: list[float]
    reached_goal: float
    """The share of the runs that did."""
    samples_to_goal: int | None
    """The median; None if most runs did not get there."""
    seconds: float


class Backtest(TypedDict):
    """Repeated campaigns on known results. `plots` is the path of their page."""

    simulated: bool
    unit: Unit
    """Of the amounts in `runs`."""
    goal: float
    summary: list[BacktestArm]
    runs: list[BacktestRun]
    plots: str


class Distribution(TypedDict):
    """A metric over many seeds."""

    mean: float
    p10: float
    p90: float
    values: list[float]


class SeedComparison(TypedDict):
    """Seeding strategies side by side. `plots` is the path of their page."""

    size: int
    repeats: int
    simulated: bool
    strategies: dict[str, dict[str, Distribution]]
    """By strategy, then by metric."""
    plots: str


class LabelConflict(TypedDict):
    """An alloy whose rows disagree, with the number of rows that give each label."""

    formula: str
    labels: dict[str, int]


class ExampleCounts(TypedDict):
    """How the tables' rows became one example an alloy."""

    rows: int
    unlabelled: int
    duplicates: int
    alloys: int
    conflicts: list[LabelConflict]


class DescriptorSubset(TypedDict):
    """A likely subset of descriptors, with its weights averaged over the anchors."""

    probability: float
    free_energy: float
    """The negative log evidence, in nats."""
    weights: dict[str, float]


class PhaseFit(ExampleCounts, MixtureSummary):
    """A fitted phase model. `model` and `plots` are the paths that were written."""

    free_energy_by_anchors: NotRequired[list[float]]
    """With 1, 2, ... anchors, if they were chosen by evidence."""
    free_energy: dict[str, float]
    """The negative log evidence of each kind of model, in nats."""
    held_out: ClassificationScores | RegressionScores | None
    """Scores on chemical systems that a second fit left out; None if there are too few."""
    target: str | None
    reported_on: int
    """How many alloys the scores and weights are about. Binaries may have their own model."""
    anchors: list[str]
    subsets: list[DescriptorSubset]
    model: str
    plots: str
    wbic: list[WbicChain]
