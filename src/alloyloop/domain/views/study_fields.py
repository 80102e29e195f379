"""The keys of a backtest, of a seed comparison and of a phase model's fit."""

from typing import NotRequired, TypedDict

from alloyloop.domain.alloys.composition import Unit
from alloyloop.domain.numerics.scores import ClassificationScores, RegressionScores
from alloyloop.domain.record.summaries import MixtureSummary, WbicChain


class BacktestRun(TypedDict):
    """One campaign of a backtest. Each list has one entry for each batch."""

    seed: int
    strategy: str
    """The seeding strategy, which chose the first batch."""
    policy: str
    """The policy, which chose the later batches."""
    batches: list[list[dict[str, float | str]]]
    """Each sample's amounts and treatment."""
    seconds: list[float]
    """The CPU time that learning and proposing took."""
    hypervolume: list[float]
    """The hypervolume that was reached, as a share of the whole space's."""


class BacktestArm(TypedDict):
    """A summary of the runs with one seeding strategy and one policy."""

    strategy: str
    policy: str
    mean: list[float]
    """The mean share of the hypervolume after each batch."""
    p10: list[float]
    """The 10th percentile of that share after each batch."""
    p90: list[float]
    """The 90th percentile of that share after each batch."""
    reached_goal: float
    """The share of the runs that reached the goal."""
    samples_to_goal: int | None
    """The median number of samples to reach the goal. None if most runs did not reach it."""
    seconds: float
    """The CPU time for one batch."""


class Backtest(TypedDict):
    """The results of repeated campaigns on a lab whose results are known."""

    simulated: bool
    unit: Unit
    """The unit of the amounts in `runs`."""
    goal: float
    """The share of the hypervolume that counts as success."""
    summary: list[BacktestArm]
    """One entry for each combination of strategy and policy."""
    runs: list[BacktestRun]
    plots: str
    """The path of the page with the plots."""


class Distribution(TypedDict):
    """The values of one metric over many random seeds."""

    mean: float
    p10: float
    """The 10th percentile."""
    p90: float
    """The 90th percentile."""
    values: list[float]


class SeedComparison(TypedDict):
    """A comparison of seeding strategies."""

    size: int
    """How many samples each first batch has."""
    repeats: int
    """How many random seeds each strategy was run with."""
    simulated: bool
    strategies: dict[str, dict[str, Distribution]]
    """The results by strategy, and then by metric."""
    plots: str
    """The path of the page with the plots."""


class LabelConflict(TypedDict):
    """An alloy whose rows disagree, with the number of rows that give each label."""

    formula: str
    labels: dict[str, int]


class ExampleCounts(TypedDict):
    """How the rows of the tables became one training example for each alloy."""

    rows: int
    """How many rows were read."""
    unlabelled: int
    """How many rows had no label or value."""
    duplicates: int
    """How many rows repeated an alloy."""
    alloys: int
    """How many distinct alloys are left."""
    conflicts: list[LabelConflict]
    """The alloys whose rows disagree."""


class DescriptorSubset(TypedDict):
    """A likely subset of descriptors, with its weights averaged over the anchors."""

    probability: float
    """The posterior probability of the subset."""
    free_energy: float
    """The negative log evidence, in nats."""
    weights: dict[str, float]


class PhaseFit(ExampleCounts, MixtureSummary):
    """A report on a fitted phase model."""

    free_energy_by_anchors: NotRequired[list[float]]
    """The negative log evidence with 1, 2, ... anchors, if they were chosen by evidence."""
    free_energy: dict[str, float]
    """The negative log evidence of each kind of model, in nats."""
    held_out: ClassificationScores | RegressionScores | None
    """Scores on chemical systems that a second fit left out; None if there are too few."""
    target: str | None
    """The numeric column that was predicted in place of the phase, if one was."""
    reported_on: int
    """How many alloys the scores and weights are about. Binaries may have their own model."""
    anchors: list[str]
    """The formulas of the anchor alloys."""
    subsets: list[DescriptorSubset]
    """The likeliest subsets of descriptors."""
    model: str
    """The path of the saved model."""
    plots: str
    """The path of the page with the figures."""
    wbic: list[WbicChain]
    """The subsets that were scored again by sampling, if `wbic` was asked for."""
