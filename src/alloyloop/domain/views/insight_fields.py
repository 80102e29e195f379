"""The keys of a campaign's insights."""

from typing import TypedDict

from alloyloop.domain.alloys.composition import Unit
from alloyloop.domain.record.summaries import Effect, Interval, MeltCurves, Prospect, Scatter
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
    """How good one property's model is, and what it has learnt.

    The scores are cross-validated. They are None while the alloys are too few.
    """

    title: str
    """The name with its unit, like `strength (MPa)`."""
    unit: str
    r2: float | None
    """The coefficient of determination of the held-out values."""
    rmse: float | None
    """The root-mean-square error of the held-out values, in `unit`."""
    coverage: float | None
    """The share of held-out values that lie in their 90% intervals."""
    beats_the_mean: bool
    """Whether the model predicts clearly better than the mean of the values does.

    While the melts are too few for a score, this is judged within any libraries.
    """
    verdict: str
    """The scores in words."""
    effects: dict[str, float]
    """The `change` of each of `details`, by its name."""
    details: list[Effect]
    """The effect of each input, with its interval and curve. Empty unless `beats_the_mean`."""
    lessons: list[str]
    """The clear effects in words, largest first, except that two elements lead."""
    held_out: list[HeldOutValue]
    """Each value that was scored, with its cross-validated prediction."""
    scatter: Scatter | None
    """The scatter within and between melts. None unless some melt has several results."""
    melt_curves: list[MeltCurves]
    """The curves of up to 100 melts that had several treatments, best coupon first."""


class Leader(BestAlloy):
    """A sample on the Pareto front, with any doubt about its place."""

    noisy: str | None
    """How its place rests on one noisy value, if it does."""


class RouteFront(TypedDict):
    """The best alloys of one processing route."""

    route: str
    """The levels that define the route, like `forged`."""
    samples: int
    """How many samples took it."""
    best: list[BestAlloy]


class Answers(TypedDict):
    """The answers to the five questions of `insights`, each in a few sentences."""

    take: str
    """Which alloy to take."""
    go_on: str
    """Whether to go on or stop."""
    picks: str
    """Why the awaited alloys were picked."""
    models: str
    """How good the models are."""
    effects: str
    """What each element and process variable does."""


class Insights(TypedDict):
    """What a campaign has learnt, as `insights --json` prints it."""

    name: str
    unit: Unit
    """The unit of every composition here."""
    treatment_units: dict[str, str]
    """By process variable, the unit of its settings, if it has one that its name lacks."""
    simulated: bool
    objectives: list[StatedObjective]
    limits: list[StatedLimit]
    incumbent: IncumbentSummary | None
    """The alloy to beat. None without `[incumbent]`."""
    answers: Answers
    scatter: str
    """The scatter of melts and coupons in words. Empty unless some melt has several results."""
    properties: dict[str, PropertyInsight]
    """By measured property, the scores and effects of its model."""
    effect_table: list[dict[str, str]]
    """The effects as rows of text, each for a round step of its input."""
    at_the_expense_of: str
    """What is reduced when an element is added. Empty if the composition is fixed."""
    take: str | None
    """The id of the alloy to take: the best one or, with several objectives, the best balance."""
    once_confirmed: str | None
    """The id of the unconfirmed alloy that would be taken instead, if it were confirmed."""
    runner_up: BestAlloy | None
    """The second choice. It need not be on the front."""
    leaders: list[Leader]
    """The Pareto front of the alloys that the user may take."""
    left_out: list[BestAlloy]
    """The samples that would be on the front but are excluded, with the cause in `remark`."""
    routes: list[RouteFront]
    """The front of each processing route. Empty unless the samples took several routes."""
    prospect: Prospect | None
    """The forecast for the awaited samples or, if there are none, for another batch."""
    picks: list[AwaitedSample]
    """The awaited samples, each with the reason for its pick."""
    next: str
    """The next thing to do."""
