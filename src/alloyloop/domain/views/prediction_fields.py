"""The keys of what the models say about an alloy that was asked about."""

from typing import NotRequired, TypedDict

from alloyloop.domain.alloys.composition import Treatment, Unit
from alloyloop.domain.models.summaries import Interval, PhasePrediction
from alloyloop.domain.views.status_fields import IncumbentSummary, Relative


class Prediction(TypedDict):
    """What a campaign's models expect of one alloy under one treatment."""

    formula: str
    """As it was written, or else made from the element columns."""
    sample_id: str | None
    """If a sample was asked about. Its own results then count."""
    melt_id: str | None
    """If a melt or one of its coupons was asked about. That melt's offset then counts."""
    composition: dict[str, float]
    unit: Unit
    """Of `composition`: the space's."""
    treatment: Treatment
    conditions: dict[str, float | str]
    """The test conditions that were asked for. All others are as `where` names them."""
    simulated: bool
    probability: float | None
    """Of coming out as wanted; None if the campaign has no classifier."""
    predictions: dict[str, Interval]
    unpredicted: list[str]
    """The measured properties of which no result, table, law or model gives a value yet."""
    beyond_data: list[str]
    """Each way in which it lies outside the range of the samples, like `Cu above 2`. Empty while
    there are fewer than three results."""
    incumbent: NotRequired[IncumbentSummary]
    vs_incumbent: NotRequired[dict[str, Relative]]
    """With [incumbent], the median of each prediction under the goal's test conditions."""
    descriptors: NotRequired[dict[str, float]]
    phase_reason: NotRequired[str]
    """What the phase prior says of it, in words."""
    outside: NotRequired[list[str]]
    """Each way in which it is beyond what the phase prior knows."""


class PhaseAnswer(PhasePrediction):
    """A phase model's answer. An alloy that cannot be read has only `formula` and `error`."""

    formula: str
    error: NotRequired[str]
