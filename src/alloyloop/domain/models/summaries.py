"""What the models report, as dictionaries that JSON can hold. Imports no SciPy."""

from typing import NotRequired, TypedDict

from alloyloop.domain.alloys.composition import Composition

MEASURED = "measured"


class Interval(TypedDict):
    """A median with its 90% interval, in the property's own unit."""

    value: float
    low: float
    high: float
    source: NotRequired[str]
    """The earlier table or literature model that stands in while the lab has too few results;
    or "measured", for a value that the sample has shown."""


class MixtureSummary(TypedDict, total=False):
    """What a fitted anchor mixture says about the descriptors."""

    inclusion: dict[str, float]
    """The posterior probability that each descriptor is in the subset."""
    descriptors: list[str]
    """The most probable subset."""
    weights: dict[str, list[float]]
    """For each anchor, the posterior mode of the weights of `descriptors`."""
    deviations: dict[str, list[float]]
    """The posterior standard deviations of `weights`."""


class ClassifierSummary(MixtureSummary):
    """A campaign's phase classifier. Before the first label, only `labels` is present."""

    labels: int


class PhasePrediction(TypedDict, total=False):
    """A phase model's answer for one alloy.

    A classifier gives `probability` and `lattices`. A regression gives `target`, `value` and
    `deviation`. Both give the other keys.
    """

    composition: Composition
    probability: float
    """Of a single solid solution."""
    lattices: dict[str, float]
    """`probability`, divided among FCC, BCC and HCP."""
    reason: str
    """What thermodynamics says, in words. The paper's model has none."""
    target: str
    value: float
    deviation: float
    anchor: str
    """The anchor whose group the alloy is in."""
    descriptors: dict[str, float | None]
    contributions: dict[str, float]
    """Each descriptor's part of the logit or the value, with `bias`, the trees'
    `local_correction`, and `driving_forces`."""
    outside: list[str]
    """Each way in which the alloy is unlike the training alloys."""


class AlloyPrediction(TypedDict, total=False):
    """What a campaign's models predict for one alloy. All but the first key need a classifier."""

    predictions: dict[str, Interval]
    probability: float
    """Of coming out as wanted."""
    descriptors: dict[str, float]
    phase_reason: str
    """What the phase prior says against the alloy or for it, in words."""
    outside: list[str]
    """Each way in which the alloy is beyond what the phase prior knows; absent if there is none."""


class WbicChain(TypedDict):
    """A subset's negative log evidence by two methods, and how well NUTS converged."""

    subset: list[int]
    laplace: float
    wbic: float
    r_hat: float
    effective_draws: float
    divergences: int
