"""What a campaign records. Facts are only ever added; each belongs to one event."""

import builtins
from dataclasses import dataclass, field
from typing import Any

from alloyloop.domain.alloys.composition import Candidate, Composition, Treatment
from alloyloop.domain.alloys.rounding import usual_leeway
from alloyloop.domain.record.reasons import OrderReasons, ProposalReview, RoundReview, SampleReasons
from alloyloop.domain.record.states import IntakeOutcome, Stage, Topic

CONFIRMATION = "confirmation heat"
"""The words with which a sample's method begins if `qualify` ordered it."""
IMPORTED = 0
"""The batch number of samples that the campaign did not ask for."""
NIMO = "nimo"
"""The lab of samples that NIMO sent out."""
Origin = tuple[str | None, str, int | None]
"""Where a value stood: the file's hash, the sheet and the row."""
TEXT_PROPERTIES = ("phase", "status", "notes", "composition", "treatment", "details")
"""The names under which a measurement holds a text, and not a number."""
OTHER_CONDITIONS = " (other conditions)"
"""The ending of a property's name for values that its `where` rules out."""
OF_MELT = "of the melt"
"""The `unit` of a stated treatment that holds for all the coupons of a melt."""
TO_A_POINT = "moved to a point"
"""The cause of a retraction that moves a value from a library to one of its points."""
FROM_THE_CURVE = "from the curve"
"""The words in the `method` of a value that alloyloop derived from a curve."""
CUT_OFF = "cut off"
"""The cause of a retraction of a value whose row was read before it was completely written."""


def under_other_conditions(name: str) -> str:
    """The name under which a property's values are recorded if they do not meet its `where`."""
    return name + OTHER_CONDITIONS


@dataclass(slots=True, kw_only=True)
class Fact:
    """Something that an event adds to the record. Each subclass is a table of the database."""

    event: int = 0
    """The number of the event that added it. It is 0 until it is recorded."""


@dataclass(slots=True)
class SpecVersion(Fact):
    """One accepted version of campaign.toml, with the files that it names."""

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
    review: ProposalReview


@dataclass(slots=True)
class Sample(Fact):
    """One piece of an alloy under one treatment, which was ordered or imported."""

    id: str
    batch: int
    composition: Composition
    """The target composition in at%. For a point of a library, the mean of its analyses."""
    treatment: Treatment
    awaited: list[str] = field(default_factory=list)
    """The results that the lab was asked for when it was ordered."""
    reasons: SampleReasons = field(default_factory=SampleReasons)
    """Why it was ordered, with what was predicted for it."""
    remake_of: str | None = None
    leeway: dict[str, float] = field(default_factory=dict)
    """For an imported alloy, how far rounding may have moved each amount, in at%."""
    melt: str = ""
    """The id of the melt that it is a coupon or a point of. Empty if it was melted on its own."""
    place: dict[str, float | str] = field(default_factory=dict)
    """For a point of a library, its position by the headers of the lab's file.

    A point without a position has its number here, so this is empty only for other samples.
    """

    @property
    def library(self) -> str:
        """The id of the library that this point lies on. Empty if the sample is not a point.

        The id of a point is like `LF-002-05-P017`.
        """
        return self.id.rpartition("-P")[0] if self.place else ""

    @property
    def is_confirmation(self) -> bool:
        """Whether `qualify` ordered the sample as a confirmation heat."""
        return str(self.reasons.get("method", "")).startswith(CONFIRMATION)

    @property
    def was_ordered(self) -> bool:
        """Whether the campaign ordered the sample, so that it is neither imported nor a point."""
        return self.batch != IMPORTED and not self.place

    @property
    def candidate(self) -> Candidate:
        """The sample's target composition and treatment, as a `Candidate`.

        Unless the sample was ordered, `leeway` says how far rounding may have moved each amount.
        """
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
    """A person's statement on whether more coupons can be cut from a melt. The latest counts."""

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
    """Whether it took the place of a value that the same event retracted."""
    sheet: str = ""
    """The sheet that it stood in, if its file is a workbook."""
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
        """Where the value was read from: the file's hash, the sheet's name and the row's number."""
        return self.file, self.sheet, self.row

    @builtins.property
    def is_word(self) -> bool:
        """Whether the lab gave the value as a word, such as `pass`. `number` is then its score."""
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
    """A person's statement that a withheld measurement is right."""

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
        """The hash of the file, whether or not its bytes are stored. None if it was unreadable."""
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
    """The latest message on one kind of standing problem. An empty message clears the problem."""

    topic: Topic
    message: str


@dataclass(slots=True)
class Closure(Fact):
    """The finding that the campaign is finished."""

    reason: str
    exhausted: bool
    """Whether the optimiser had no candidate left that is worth making."""
    review: ProposalReview


@dataclass(slots=True)
class Retirement(Fact):
    """An id that is never issued, because it may be in use for an alloy that the record lacks.

    A result counts for it only if its row gives the composition too.
    """

    id: str


@dataclass(slots=True)
class Sighting(Fact):
    """An id that was seen in use, although the record has not sent it."""

    id: str
    source: str


@dataclass(slots=True)
class Resumption(Fact):
    """A person's lifting of a hold."""

    prefix: str
    """The prefix of the ids from here on."""
    batches: list[int]
    """The batches that the database had lost. Nothing more is proposed in them."""


@dataclass(slots=True)
class Seal(Fact):
    """A file that marks the one folder that may send to an instrument, with its file-system stamp.

    No copy of the folder can reproduce the stamp.
    """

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
    """The number of the batch that is proposed beside this round."""
    sizes: dict[str, int]
    """By test, how many orders were due."""
    versions: dict[str, str]
    review: RoundReview


@dataclass(slots=True)
class OrderedTest(Fact):
    """The order of one expensive test for one sample."""

    number: int
    sample: str
    test: str
    round: int
    reasons: OrderReasons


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
"""Every kind of fact, each after the kinds that it refers to."""
