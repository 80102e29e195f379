"""The keys of a qualification. Amounts are in the space's unit, and shares lie between 0 and 1."""

from typing import NotRequired, TypedDict

from alloyloop.domain.alloys.composition import Treatment, Unit


class Deviations(TypedDict):
    """The three standard deviations that make up the scatter of a heat's result.

    They are in the property's unit. More samples reduce only `models`.
    """

    melting: float
    """The part from the scatter of a heat's composition and settings about the aim."""
    test: float
    """The part from the scatter of one test."""
    models: float
    """The part from the models' uncertainty at the aim."""


class ExpectedProperty(TypedDict):
    """What the heats of the aim are expected to show, for one objective or limit."""

    title: str
    """The property's name with its unit, as a table shows it."""
    value: float
    """The value of the median heat, in the property's unit."""
    low: float
    """The lower end of the range that holds 90% of the heats."""
    high: float
    """The upper end of the range that holds 90% of the heats."""
    shown: str
    """The median and the range as text, with no more digits than the range supports."""
    limit: str
    """The limit in words, such as "at least 300". It is empty if the property has none."""
    chance: float | None
    """The share of heats that meet this one limit, or None if no heat is judged on it."""
    deviations: Deviations | None
    """The causes of the scatter. None if the property does not scatter, or has levels."""
    incumbent: str
    """The change from the incumbent, such as "+12% on 276". It is empty without one."""


class ConfirmationHeat(TypedDict):
    """A heat to make next, which would confirm the window or help to find one."""

    alloy: str
    """The heat's formula and treatment, as text."""
    composition: dict[str, float]
    """The amount of each element, in the space's unit."""
    treatment: Treatment
    """The value of each process variable."""
    why: str
    """What the heat is for, such as "the aim" or "the worst corner for strength"."""
    chance: float
    """The probability that the heat has the wanted phase and meets every limit."""


class NearbySample(TypedDict):
    """A sample close to the aim, with its results in words."""

    sample_id: str
    alloy: str
    """The sample's formula and treatment as it was made, as text."""
    results: str
    """The sample's measured values, as text."""
    in_window: bool
    """Whether the sample lies within the window. It is False if no window is supported."""
    passed: bool
    """Whether the sample's own results met every limit."""


class Qualification(TypedDict):
    """An aim composition, the window in which its heats pass, and the evidence for both.

    Amounts are in `unit`, and shares lie between 0 and 1. Without enough results, the aim is empty
    and the pass rates are None.
    """

    name: str
    """The campaign's name."""
    unit: Unit
    """The unit of the amounts: at% or wt%."""
    simulated: bool
    """Whether the results come from the simulated lab."""
    required: float
    """The share of heats that must meet every limit."""
    supported: bool
    """Whether the results support a window. If not, the aim is the nearest miss."""
    verdict: str
    """The conclusion, in a few sentences."""
    alloy: str
    """The aim's formula and treatment, as text."""
    aim: dict[str, float]
    """The amount of each element that heats should be melted to."""
    balance: str | None
    """The element that makes up the rest: the space's balance, or else the aim's largest."""
    treatment: Treatment
    """The aim's value of each process variable."""
    window: dict[str, list[float]]
    """The lowest and highest amount of each element. It is empty if no window is supported."""
    treatment_window: dict[str, list[float]]
    """The lowest and highest value of each process variable that has a window."""
    constraints: list[str]
    """The spec's constraints, which hold within the window too."""
    scatter: dict[str, float]
    """The standard deviation of heats about the aim, for each element or setting that has one."""
    charge: dict[str, float]
    """The kg of each material for 100 kg of the aim. Empty if the spec has no feedstock."""
    tramp_elements: dict[str, float]
    """The wt% of each tramp element that the charge brings in besides the aim."""
    pass_rate: float | None
    """The share of the heats melted to the aim that meet every limit.

    It allows for the scatter of melting, the scatter of the test, and the models' uncertainty.
    """
    pass_rate_by_scatter: float | None
    """The pass rate if the models were exact, so that only melting and the test scatter."""
    pass_rate_interval: list[float] | None
    """The 90% interval that the models' uncertainty leaves for the true pass rate."""
    window_pass_rate: float | None
    """The share of the heats from all over the window that meet every limit."""
    incumbent: str | None
    """The alloy to beat, as the spec names it, or None."""
    chances: dict[str, float]
    """The pass rate for each limit alone, and under "phase" for the wanted phase."""
    properties: dict[str, ExpectedProperty]
    """What the heats of the aim are expected to show, by objective or limit."""
    evidence: list[str]
    """Sentences on how good the models are, and where the scatter was taken from."""
    nearby: list[NearbySample]
    """Up to four tested samples that are nearest to the aim."""
    confirmations: list[ConfirmationHeat]
    """Up to four heats to make next."""
    ordered: NotRequired[str]
    """A sentence on the heats that were ordered. It is present only if they were."""
    units: dict[str, str]
    """The unit of each process variable."""
    next: str
    """What to do next, which is usually a command."""
