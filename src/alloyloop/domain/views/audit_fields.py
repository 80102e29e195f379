"""The keys of the history, of a sample's explanation and of a verification."""

from typing import NotRequired, TypedDict

from alloyloop.domain.alloys.composition import Treatment, Unit
from alloyloop.domain.models.summaries import ClassifierSummary, Comparison, Interval
from alloyloop.domain.record.states import SampleStatus
from alloyloop.domain.views.status_fields import IncumbentSummary, Relative, SampleTest

FactRows = dict[str, list[dict[str, object]]]
"""The rows that an event added, by table."""


class EventHeading(TypedDict):
    """What happened, when, by whom and why."""

    number: int
    at: str
    """An ISO time in UTC."""
    kind: str
    actor: str
    reason: str
    summary: str
    previous: str
    """The hash of the event before."""
    hash: str
    samples: list[str]
    batches: list[int]


class Event(EventHeading):
    """An event of the history, with the facts that it recorded."""

    facts: FactRows


class MeasuredValue(TypedDict):
    """One value as the lab gave it, and where it stood."""

    property: str
    value: float | str
    """A bound is text like `>1000`, and so is a level that is a word."""
    retracted: bool
    unit: str
    specimen: str
    source: str
    file: str | None
    """The hash of the stored file."""
    row: int | None
    event: int
    sheet: str
    as_given: str
    """The cell with its unit, if the value was converted from it."""
    conditions: str
    """JSON: the test conditions in its row, if the property has a `where`."""
    implausible: str
    """Why the models and the ranking leave it out. Empty once it is confirmed."""
    method: str
    """How it was obtained from an instrument's own file."""


class AttachedFile(TypedDict):
    """A file that belongs to a sample."""

    name: str
    kind: str
    sha256: str
    size: int
    path: str
    """Where its bytes are kept."""
    remarks: list[str]


class Explanation(TypedDict):
    """Why a sample was made, as it stood then, and what was measured afterwards."""

    sample_id: str
    lab_ids: list[str]
    batch: int
    status: SampleStatus
    simulated: bool
    alloy: str
    composition: dict[str, float]
    unit: Unit
    """Of `alloy` and `composition`: the space's."""
    treatment: Treatment
    remake_of: str | None
    melt_id: str | None
    """If it is a coupon or a point."""
    of_melt: list[MeasuredValue]
    """The analyses and the failure that were given for other coupons, and hold for it too."""
    measured_composition: dict[str, float]
    """The mean of its analyses, in `unit`."""
    measured_sd: dict[str, float]
    """Their standard deviation, if there are several."""
    why: str
    """The recorded reasons, in one sentence."""
    incumbent: NotRequired[IncumbentSummary | None]
    vs_incumbent: NotRequired[dict[str, Relative]]
    """With [incumbent], this sample's results against those that the incumbent has today."""
    nearest: Comparison | None
    front_chance: float | None
    explores: bool | None
    beyond_data: list[str]
    probability: float | None
    """Of coming out as wanted."""
    phase_reason: str | None
    """What the phase prior said of it, in words."""
    descriptors: dict[str, float] | None
    acquisition: float | None
    method: str
    predictions: dict[str, Interval]
    seed: list[int] | None
    versions: dict[str, str] | None
    """Of the packages that proposed it."""
    classifier: ClassifierSummary | None
    known: list[str]
    """The samples that had results when it was chosen; `pending` were still out."""
    pending: list[str]
    remarks: list[str]
    tests: list[SampleTest]
    measurements: list[MeasuredValue]
    attachments: list[AttachedFile]
    notes: list[str]
    events: list[EventHeading]


class Verification(TypedDict):
    """What was checked in a record that holds."""

    events: int
    head: str
    given_head_is_event: int | None
    replayed: int
    """How many proposals were computed again, with the same picks."""
    not_replayable_here: list[str]
    """A line for each of the others."""
    damaged_lines_in_copy: int
    """How many lines of campaign.events.jsonl could not be replayed after a restore."""
