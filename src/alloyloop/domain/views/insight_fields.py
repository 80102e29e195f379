"""The keys of a campaign's insights."""

from typing import TypedDict

from alloyloop.domain.alloys.composition import Unit
from alloyloop.domain.models.summaries import Effect, Interval, MeltCurves, Prospect, Scatter
from alloyloop.domain.views.status_fields import (
    AwaitedSample,
    BestAlloy,
    IncumbentSummary,
    StatedLimit,
    StatedObjective,
)


class HeldOutValue(TypedDict):
    """A measured value, and its prediction by a model that had not seen that alloy."""

    sample_id: str
    measured: float
    bound: str
    """`>` or `<` if `measured` is only a bound; otherwise empty."""
    predicted: Interval


class PropertyInsight(TypedDict):
    """How good one property's model is, and what it has learnt. Scores are cross-validated, and
    None while the alloys are too few."""

    title: str
    unit: str
    r2: float | None
    rmse: float | None
    coverage: float | None
    """The share of held-out values that lie in their 90% intervals."""
    beats_the_mean: bool
    """While melts are too few for a score, it is judged within any libraries."""
    verdict: str
    effects: dict[str, float]
    """The `change` of each of `details`, by name. Both are empty unless it beats the mean."""
    details: list[Effect]
    lessons: list[str]
    """The clear effects in words, from the largest; but two elements come first."""
    held_out: list[HeldOutValue]
    scatter: Scatter | None
    """None unless some melt has several results."""
    melt_curves: list[MeltCurves]
    """Of up to 100 melts that had several treatments, those with the best coupon first."""


class Leader(BestAlloy):
    """A sample on the Pareto front."""

    noisy: str | None
    """How its place rests on one noisy value, if it does."""


class RouteFront(TypedDict):
    """The best alloys of one processing route."""

    route: str
    samples: int
    best: list[BestAlloy]


class Answers(TypedDict):
    """Each question's answer, in a few sentences."""

    take: str
    go_on: str
    picks: str
    models: str
    effects: str


class Insights(TypedDict):
    """What a campaign has learnt, as `insights --json` prints it."""

    name: str
    unit: Unit
    simulated: bool
    objectives: list[StatedObjective]
    limits: list[StatedLimit]
    incumbent: IncumbentSummary | None
    answers: Answers
    scatter: str
    """The scatter of melts and coupons in words. Empty unless some melt has several results."""
    properties: dict[str, PropertyInsight]
    effect_table: list[dict[str, str]]
    """The effects as people read them, for round steps."""
    at_the_expense_of: str
    """What gives way when an element is added. Empty where the alloys are fixed."""
    take: str | None
    """The id of the best alloy; with several objectives, of the best balance."""
    once_confirmed: str | None
    """The id of the leader that would be taken instead, but for what it has still to show."""
    runner_up: BestAlloy | None
    """The alloy to take in its place. It need not be on the front."""
    leaders: list[Leader]
    left_out: list[BestAlloy]
    """Those that would be on the front, but for what their `remark` says."""
    routes: list[RouteFront]
    """Empty unless the samples took several routes."""
    prospect: Prospect | None
    """Of the awaited samples or, if there are none, of another batch."""
    picks: list[AwaitedSample]
    next: str
