"""What a campaign records. Facts are only ever added; each belongs to one event."""

import builtins
from dataclasses import dataclass, field
from typing import Any

from alloyloop.domain.alloys.composition import Candidate, Composition, Treatment
from alloyloop.domain.alloys.rounding import usual_leeway
from alloyloop.domain.record.states import IntakeOutcome, Stage, Topic

CONFIRMATION = "confirmation heat"
"""How the method of a sample begins, if `qualify` ordered it."""
IMPORTED = 0
"""The batch number of samples that the campaign did not ask for."""
NIMO = "nimo"
"""The lab of samples that NIMO sent out."""
Origin = tuple[str | None, str, int | None]
"""Where a value stood: the file's hash, the sheet and the row."""
TEXT_PROPERTIES = ("phase", "status", "notes", "composition", "treatment", "details")
"""What a measurement can be besides a number."""
OTHER_CONDITIONS = " (other conditions)"
OF_MELT = "of the melt"
"""In place of the unit of a stated treatment, if it holds for all the coupons of a melt."""
TO_A_POINT = "moved to a point"
"""Why a value is retracted from a sample that turns out to be a library."""
FROM_THE_CURVE = "from the curve"
"""In the method of a value that was derived, and that no machine has stated."""
CUT_OFF = "cut off"
"""Why a value can be retracted without a person's word: its row was not yet whole."""


def under_other_conditions(name: str) -> str:
    """The name that a property's values are recorded under if its `where` rules them out."""
    return name + OTHER_CONDITIONS


@dataclass(slots=True, kw_only=True)
class Fact:
    event: int = 0


@dataclass(slots=True)
class SpecVersion(Fact):
    text: str
    files: dict[str, str]
    """The hash of each file that the spec names, by its role: pool, prior, earlier."""
    schemas: dict[str, Any] = field(default_factory=dict)
    """By file and sheet, how the columns of those that are tables were read."""


@dataclass(slots=True)
class Proposal(Fact):
    """One run of the optimiser. A batch has several if samples were rejected and replaced."""

    batch: int
    size: int
    method: str
    seed: list[int]
    versions: dict[str, str]
    review: dict[str, Any]


@dataclass(slots=True)
class Sample(Fact):
    id: str
    batch: int
    composition: Composition
    treatment: Treatment
    awaited: list[str] = field(default_factory=list)
    reasons: dict[str, Any] = field(default_factory=dict)
    remake_of: str | None = None
    leeway: dict[str, float] = field(default_factory=dict)
    """For an imported alloy, how far rounding may have moved each amount, in at%."""
    melt: str = ""
    """The id of the melt that it is a coupon or a point of. Empty if it was melted on its own."""
    place: dict[str, float | str] = field(default_factory=dict)
    """For a point of a library, where it lies, by the headers of the lab's file. A point without
    a position has its number here, so only a sample that is no point has nothing."""

    @property
    def library(self) -> str:
        """For a point, such as `LF-002-05-P017`, the id of the sample that it lies on."""
        return self.id.rpartition("-P")[0] if self.place else ""

    @property
    def is_confirmation(self) -> bool:
        """Whether `qualify` ordered it."""
        return str(self.reasons.get("method", "")).startswith(CONFIRMATION)

    @property
    def was_ordered(self) -> bool:
        """Whether its composition is the campaign's aim, and not one that the lab reported."""
        return self.batch != IMPORTED and not self.place

    @property
    def candidate(self) -> Candidate:
        unknown = not (self.was_ordered or self.leeway)
        leeway = usual_leeway(self.composition) if unknown else self.leeway
        return Candidate(self.composition, self.treatment, leeway)


@dataclass(slots=True)
class Request(Fact):
    """What a pending sample awaits after a spec edit, in place of what it awaited before."""

    sample: str
    awaited: list[str]


@dataclass(slots=True)
class MeltStock(Fact):
    """A person's word on whether more coupons can be cut from a melt. The latest counts."""

    melt: str
    used_up: bool


@dataclass(slots=True)
class MeltName(Fact):
    """The lab's own name for a melt, such as its heat number."""

    name: str
    melt: str


@dataclass(slots=True)
class Alias(Fact):
    """The lab's own name for a sample."""

    name: str
    sample: str


@dataclass(slots=True)
class Move(Fact):
    """A step on a sample's way through the lab."""

    sample: str
    stage: Stage
    lab: str = ""
    handle: str = ""
    detail: str = ""


@dataclass(slots=True)
class Measurement(Fact):
    """One value as the lab gave it.

    `property` is a measured property, its `_sd`, or one of phase, status, notes, composition
    (JSON, raw), treatment (JSON: variables that the sample did not have at first) and details
    (JSON: the row's other columns).
    """

    id: int
    sample: str
    property: str
    number: float | None
    text: str
    unit: str = ""
    specimen: str = ""
    source: str = ""
    file: str | None = None
    row: int | None = None
    replaces: bool = False
    sheet: str = ""
    """Of a workbook."""
    given_unit: str = ""
    """The unit of `text`, if `number` was converted from it."""
    conditions: str = ""
    """JSON: the test conditions in its row, if the property has a `where`."""
    bound: str = ""
    """`>` or `<` if the true value lies above or below `number`, as for a run-out."""
    method: str = ""
    """How it was obtained from an instrument's own file."""

    @builtins.property
    def origin(self) -> Origin:
        return self.file, self.sheet, self.row

    @builtins.property
    def is_word(self) -> bool:
        """Whether the lab wrote a word, of which `number` is the score."""
        return self.number is not None and self.text[:1].isalpha()


@dataclass(slots=True)
class Retraction(Fact):
    """A measurement that no longer counts."""

    measurement: int
    cause: str = ""
    """`CUT_OFF` or `TO_A_POINT`, or empty if a person asked for it."""


@dataclass(slots=True)
class Withholding(Fact):
    """A measurement that was implausible when it came. It is not used until it is confirmed."""

    measurement: int
    cause: str
    """The range that it lies outside, and the mistake that would explain it."""


@dataclass(slots=True)
class Confirmation(Fact):
    """A person's word that a withheld measurement is right."""

    measurement: int


@dataclass(slots=True)
class Intake(Fact):
    """What became of a result file."""

    name: str
    file: str | None
    """The hash under which its bytes are stored; None if they are not."""
    outcome: IntakeOutcome
    message: str = ""
    rules: str = ""
    """A digest of the spec's column rules when it was read."""
    digest: str = ""
    """The hash of a refused file, whose bytes are not stored."""
    size: int = 0
    schemas: dict[str, Any] = field(default_factory=dict)
    """By file and sheet, how its columns were read."""

    @property
    def key(self) -> str | None:
        return self.file or self.digest or None


@dataclass(slots=True)
class Attachment(Fact):
    """A file that belongs to a sample. Its bytes are kept beside the database.

    Of the facts with one sample, name and digest, the latest counts.
    """

    sample: str
    name: str
    digest: str
    size: int
    kind: str
    """What it was found to be, such as `hardness map`."""
    remarks: list[str] = field(default_factory=list)
    """Why a value was not taken from it."""
    specimen: str = ""
    """What its results are recorded under. Empty if it gave none."""
    rules: str = ""
    """A digest of the rules that it was read with. Empty if no rules bear on it."""
    withdrawn: bool = False
    methods: dict[str, str] = field(default_factory=dict)
    """By property, how its values were obtained."""


@dataclass(slots=True)
class Note(Fact):
    """A person's remark on a sample, or on the campaign if `sample` is empty."""

    sample: str
    text: str


@dataclass(slots=True)
class Notice(Fact):
    """The latest word on a topic; an empty message clears it."""

    topic: Topic
    message: str


@dataclass(slots=True)
class Closure(Fact):
    """The campaign was found to be finished."""

    reason: str
    exhausted: bool
    review: dict[str, Any]


@dataclass(slots=True)
class Retirement(Fact):
    """An id that may be in use for an alloy that the record does not know. It is never issued,
    and a result counts for it only beside its composition."""

    id: str


@dataclass(slots=True)
class Sighting(Fact):
    """An id that was seen in use, although the record has not sent it."""

    id: str
    source: str


@dataclass(slots=True)
class Resumption(Fact):
    """A person lifted a hold."""

    prefix: str
    """Of the ids from here on."""
    batches: list[int]
    """Those that the database had lost. Nothing more is proposed in them."""


@dataclass(slots=True)
class Seal(Fact):
    """A file that no copy of the folder can reproduce, and what the file system said of it."""

    folder: str
    name: str
    stamp: str


@dataclass(slots=True)
class PoolValue(Fact):
    """What the pool gives a sample in an objective's or constraint's column. The latest counts."""

    sample: str
    name: str
    number: float | None


@dataclass(slots=True)
class Round(Fact):
    """One choice of samples to test. A round has several if orders were rejected and replaced."""

    number: int
    """That of the batch that is proposed beside it."""
    sizes: dict[str, int]
    """By test, how many orders were due."""
    versions: dict[str, str]
    review: dict[str, Any]


@dataclass(slots=True)
class OrderedTest(Fact):
    """A dear test, asked for on one sample."""

    number: int
    sample: str
    test: str
    round: int
    reasons: dict[str, Any]


@dataclass(slots=True)
class OrderMove(Fact):
    """A step on an ordered test's way through the lab."""

    number: int
    sample: str
    stage: Stage
    lab: str = ""
    handle: str = ""
    detail: str = ""


FACT_KINDS: tuple[type[Fact], ...] = (
    *(SpecVersion, Proposal, Sample, Alias, Move, Measurement, Retraction),
    *(Intake, Notice, Closure, Retirement, Resumption, Seal, PoolValue),
    *(Round, OrderedTest, OrderMove, Sighting, Request, Withholding, Confirmation),
    *(MeltStock, MeltName, Attachment, Note),
)
"""Each follows those that it refers to."""
