"""The keys of what the models say about an alloy that was asked about."""

from typing import NotRequired, TypedDict

from alloyloop.domain.alloys.composition import Treatment, Unit
from alloyloop.domain.record.summaries import Interval, PhasePrediction
from alloyloop.domain.views.status_fields import IncumbentSummary, Relative


class Prediction(TypedDict):
    """What a campaign's models expect of one alloy under one treatment."""

    formula: str
    """The alloy as it was written, or else a formula made from its element columns."""
    sample_id: str | None
    """The sample that was asked about, if one was. Its own results then count."""
    melt_id: str | None
    """The melt that was asked about, directly or by a coupon. Its offset then counts."""
    composition: dict[str, float]
    """The amount of each element, in `unit`."""
    unit: Unit
    """The space's unit."""
    treatment: Treatment
    treatment_units: dict[str, str]
    """By process variable, the unit of its settings, if it has one that its name lacks."""
    conditions: dict[str, float | str]
    """The test conditions that were asked for. All others are as `where` names them."""
    simulated: bool
    """Whether the models have learnt from simulated results."""
    wanted_phases: list[str]
    """The phases that count, from `[feasibility]`. Empty if the campaign has no phase goal."""
    probability: float | None
    """The probability that the alloy can be made and has the wanted phase, if one is wanted.

    None if the campaign has no classifier.
    """
    predictions: dict[str, Interval]
    """By property, the median and its 90% interval."""
    headers: dict[str, str]
    """By property, its name with its unit, like `hardness (HV)`."""
    unpredicted: list[str]
    """The measured properties of which no result, table, law or model gives a value yet."""
    beyond_data: list[str]
    """Each way in which the alloy lies outside the range of the samples, like `Cu above 2`.

    It is empty while there are fewer than three results.
    """
    incumbent: NotRequired[IncumbentSummary]
    """The alloy to beat. Present only with `[incumbent]`."""
    vs_incumbent: NotRequired[dict[str, Relative]]
    """How each median compares with the incumbent's value, under the goal's test conditions."""
    descriptors: NotRequired[dict[str, float]]
    """The alloy's values of the phase classifier's descriptors, such as the size mismatch."""
    phase_reason: NotRequired[str]
    """What the phase prior says of it, in words."""
    outside: NotRequired[list[str]]
    """Each way in which it is beyond what the phase prior knows."""


class PhaseAnswer(PhasePrediction):
    """A phase model's answer. An alloy that cannot be read has only `formula` and `error`."""

    formula: str
    """The alloy as it was written."""
    error: NotRequired[str]
    """Why the alloy could not be read."""
