"""The keys of the history, of a sample's explanation and of a verification."""

from typing import NotRequired, TypedDict

from alloyloop.domain.alloys.composition import Treatment, Unit
from alloyloop.domain.record.states import SampleStatus
from alloyloop.domain.record.summaries import ClassifierSummary, Comparison, Interval
from alloyloop.domain.views.status_fields import IncumbentSummary, Relative, SampleTest

FactRows = dict[str, list[dict[str, object]]]
"""The rows that an event added, by table."""


class EventHeading(TypedDict):
    """An event of the history: what happened, when, by whom and why."""

    number: int
    """Its place in the history, from 1."""
    at: str
    """When it happened, as an ISO time in UTC."""
    kind: str
    """One of the values of `EventKind`."""
    actor: str
    """The user who caused it."""
    reason: str
    """The reason that the user gave. It may be empty."""
    summary: str
    """What happened, in words."""
    previous: str
    """The hash of the event before."""
    hash: str
    """The hash of this event, which covers `previous`."""
    samples: list[str]
    """The ids of the samples that it is about."""
    batches: list[int]
    """The numbers of those samples' batches."""


class Event(EventHeading):
    """An event of the history, with the facts that it recorded."""

    facts: FactRows
    """The rows that the event added, by table. Compositions in them are in at%."""


class MeasuredValue(TypedDict):
    """One value as the lab gave it, with the file and the row that it came from."""

    property: str
    value: float | str
    """The value. A bound is text like `>1000`, and so is a level that is a word."""
    retracted: bool
    """Whether the value has been superseded or withdrawn."""
    unit: str
    specimen: str
    """The lab's name for the specimen. It may be empty."""
    source: str
    """Where the value came from, such as a file's name."""
    file: str | None
    """The hash of the stored file."""
    row: int | None
    """Its row in the file, as a spreadsheet program numbers it."""
    event: int
    """The number of the event that recorded it."""
    sheet: str
    """Its sheet, if the file is a workbook."""
    as_given: str
    """The cell with its unit, if the value was converted from it."""
    conditions: str
    """The test conditions in its row as JSON, if the property has a `where`."""
    implausible: str
    """Why the models and the ranking leave it out. Empty if it is plausible or confirmed."""
    method: str
    """How it was obtained from an instrument's own file."""


class AttachedFile(TypedDict):
    """A file that belongs to a sample."""

    name: str
    kind: str
    """What the file was recognised as, such as `tensile curve`."""
    sha256: str
    size: int
    """Its size in bytes."""
    path: str
    """Where its bytes are kept."""
    remarks: list[str]
    """What was noticed when the file was read."""


class Explanation(TypedDict):
    """Why a sample was made, by the reasons recorded then, and what was measured afterwards."""

    sample_id: str
    lab_ids: list[str]
    """The lab's own names for the sample."""
    batch: int
    """The number of its batch. Batch 0 is imported data."""
    status: SampleStatus
    simulated: bool
    alloy: str
    """The formula and the treatment in one line."""
    composition: dict[str, float]
    """The target amount of each element."""
    unit: Unit
    """The unit of every composition here, which is that of the space."""
    headers: dict[str, str]
    """By property, its name with its unit, like `hardness (HV)`."""
    treatment: Treatment
    remake_of: str | None
    """The id of the sample that this one repeats, if it is a remake."""
    melt_id: str | None
    """The melt that it is from, if the sample is a coupon or a library's point."""
    of_melt: list[MeasuredValue]
    """The analyses and the failure that were given for other coupons, and hold for it too."""
    measured_composition: dict[str, float]
    """The mean of its analyses, in `unit`."""
    measured_sd: dict[str, float]
    """The standard deviation of its analyses, if there are several."""
    why: str
    """The recorded reasons, in a few short sentences."""
    incumbent: NotRequired[IncumbentSummary | None]
    """The alloy to beat. Present only with `[incumbent]`."""
    vs_incumbent: NotRequired[dict[str, Relative]]
    """How this sample's results compare with those that the incumbent has today."""
    nearest: Comparison | None
    """The measured alloy that was most like it, and how the two differ."""
    front_chance: float | None
    """The predicted probability that it would join the Pareto front."""
    explores: bool | None
    """True if it was picked for what was unknown, False if for its good prediction."""
    beyond_data: list[str]
    """Each way in which it lay outside all measured alloys, like `Cu above 2`."""
    probability: float | None
    """The predicted probability that it could be made and would have any wanted phase."""
    phase_reason: str | None
    """What the phase prior said of it, in words."""
    descriptors: dict[str, float] | None
    """Its values of the phase classifier's descriptors, such as the size mismatch."""
    acquisition: float | None
    """The expected growth of the hypervolume as a share of it; under BIRDSHOT, the vote share."""
    method: str
    """How it was chosen, such as `policy: auto` or `imported`."""
    predictions: dict[str, Interval]
    """By property, the prediction that was recorded with the proposal."""
    seed: list[int] | None
    """The random seed of its proposal."""
    versions: dict[str, str] | None
    """The versions of the packages that proposed it."""
    classifier: ClassifierSummary | None
    """What the phase classifier had learnt when it was proposed."""
    known: list[str]
    """The ids of the samples that had results when it was chosen."""
    pending: list[str]
    """The ids of the samples that were still awaited when it was chosen."""
    remarks: list[str]
    """Warnings about the sample, such as that its batch came from a half-written row."""
    tests: list[SampleTest]
    """The expensive tests that were ordered for it."""
    measurements: list[MeasuredValue]
    """Every value that was recorded for it, retracted ones too."""
    attachments: list[AttachedFile]
    notes: list[str]
    events: list[EventHeading]
    """The events of the history that are about it."""


class Verification(TypedDict):
    """What `verify` has checked in a record that passed."""

    events: int
    """How many events the hash chain has."""
    head: str
    """The hash of the last event."""
    given_head_is_event: int | None
    """The number of the event that has the hash given as `head`, if one was given."""
    replayed: int
    """How many proposals were computed again, with the same picks."""
    not_replayable_here: list[str]
    """A message for each proposal that another build made, and this one cannot repeat."""
    damaged_lines_in_copy: int
    """How many lines of campaign.events.jsonl could not be replayed after a restore."""
