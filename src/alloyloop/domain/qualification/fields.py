"""The keys of a qualification. Amounts are in the space's unit, and shares lie between 0 and 1."""

from typing import NotRequired, TypedDict

from alloyloop.domain.alloys.composition import Treatment, Unit


class Deviations(TypedDict):
    """Standard deviations of a heat's result, in the property's unit. More samples reduce only
    the last."""

    melting: float
    test: float
    models: float


class ExpectedProperty(TypedDict):
    """What the heats of the aim are expected to show, for one objective or limit."""

    title: str
    value: float
    """The median heat."""
    low: float
    high: float
    """The ends of the range that holds 90% of the heats."""
    shown: str
    """The three values in words."""
    limit: str
    """The limit in words, or nothing."""
    chance: float | None
    """The share of heats that meet this one limit."""
    deviations: Deviations | None
    """None for what does not scatter, and for levels."""
    incumbent: str
    """The incumbent's value and the change from it, or nothing."""


class ConfirmationHeat(TypedDict):
    """A heat that would tighten the claim, or lead to one."""

    alloy: str
    composition: dict[str, float]
    treatment: Treatment
    why: str
    chance: float
    """Of meeting every limit."""


class NearbySample(TypedDict):
    """A sample close to the aim, with its results in words."""

    sample_id: str
    alloy: str
    results: str
    in_window: bool
    passed: bool


class Qualification(TypedDict):
    """The aim, its window, and the evidence. Without enough results, the aim is empty."""

    name: str
    unit: Unit
    simulated: bool
    required: float
    supported: bool
    """Whether the results support a window. If not, the aim is the nearest miss."""
    verdict: str
    alloy: str
    aim: dict[str, float]
    balance: str | None
    """The element that makes up the rest: the space's balance, or else the aim's largest."""
    treatment: Treatment
    window: dict[str, list[float]]
    """The lowest and highest amount of each element. Empty unless it is supported."""
    treatment_window: dict[str, list[float]]
    constraints: list[str]
    """The spec's constraints, which hold within the window too."""
    scatter: dict[str, float]
    """The standard deviation of melting about the aim."""
    charge: dict[str, float]
    """The kg of each material for 100 kg of the aim. Empty if the spec has no feedstock."""
    tramp_elements: dict[str, float]
    """The wt% that this charge brings besides the aim."""
    pass_rate: float | None
    """The share of the heats melted to the aim that meet every limit, with all uncertainty."""
    pass_rate_by_scatter: float | None
    """The same if the models are exact, so that only melting and the test scatter."""
    pass_rate_interval: list[float] | None
    """The 90% interval that the models' uncertainty leaves for the true pass rate."""
    window_pass_rate: float | None
    """The share of the heats from all over the window that meet every limit."""
    incumbent: str | None
    chances: dict[str, float]
    """Each limit's own pass rate, and that of the phase."""
    properties: dict[str, ExpectedProperty]
    evidence: list[str]
    nearby: list[NearbySample]
    confirmations: list[ConfirmationHeat]
    ordered: NotRequired[str]
    """What was ordered, if that was asked for."""
    units: dict[str, str]
    """Of each process variable."""
    next: str
