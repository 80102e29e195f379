"""The keys of what the record stores about each choice: its `reasons` and its `review`.

Every key is optional. A person's choice has few of them, and so has that of an earlier release.
"""

from typing import TypedDict

from alloyloop.domain.record.summaries import (
    AlloyPrediction,
    ClassifierSummary,
    Interval,
    MeltReasons,
    PickReasons,
    Prospect,
)


class SampleReasons(AlloyPrediction, PickReasons, total=False):
    """Why a sample was ordered, and what the models then predicted for it.

    An imported sample has no reasons, and one that a person or NIMO chose has only `method`.
    """

    method: str
    """How the sample was chosen, such as "seed: auto", "policy: auto" or "remake of LF-002-05"."""
    acquisition: float
    """The sample's score under the policy.

    For `auto`, it is the expected gain as a share of the hypervolume so far. For `birdshot`, it is
    the share of the ensemble's votes.
    """
    melt: MeltReasons
    """For a coupon, whether its melt is new and how much of it the batch uses."""


class OrderReasons(AlloyPrediction, total=False):
    """Why an expensive test was ordered for a sample, and what the models then predicted for it."""

    method: str
    """How the sample was chosen, such as "chosen for its expected gain"."""
    acquisition: float
    """The result's expected gain, as a share of the hypervolume so far."""


class ProposalReview(TypedDict, total=False):
    """What the optimiser knew and expected when it proposed a batch.

    For a finished campaign, it describes the batch that would have come next.
    """

    known: int
    """The number of samples in the models' training data."""
    pending: int
    """The number of samples that were ordered and still awaited."""
    warning: str
    """Sentences on what limited the choice, such as a stock that is too small for a whole batch."""
    remarks: list[str]
    """Sentences on what the models noticed: a drift, or that no pick can beat the best alloy."""
    gain: float | None
    """The batch's summed expected gain, as a share of the hypervolume so far.

    It is None for a seed, for a policy that does not estimate it, and while there is no front.
    """
    prospect: Prospect
    """The batch's chance of improving on the best alloys."""
    classifier: ClassifierSummary
    """What the phase classifier had learnt, if the campaign has one."""
    size_given: bool
    """True if a person gave the size of this batch, in place of the spec's `batch_size`."""


class RoundReview(TypedDict, total=False):
    """What the optimiser expected when it chose a round of expensive tests."""

    promising: dict[str, dict[str, Interval]]
    """The predictions for the samples that were next in line, by sample id and then by property."""
