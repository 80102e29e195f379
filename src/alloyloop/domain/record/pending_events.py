"""Decisions as values: events that have been worked out, and are not yet recorded.

Each has the facts to record and the reasons behind them. `domain/views/event_words.py` puts them
into words, and `flows/recording.py` records them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from alloyloop.domain.record.facts import (
    Closure,
    Fact,
    Measurement,
    OrderedTest,
    Proposal,
    Round,
    Sample,
)
from alloyloop.domain.record.orders import Order
from alloyloop.domain.record.states import EventKind


@dataclass(frozen=True)
class PendingEvent:
    """An event that is ready to be recorded."""

    kind: ClassVar[EventKind]
    facts: Sequence[Fact]
    samples: Sequence[str]
    """The ids of the samples that it concerns."""


@dataclass(frozen=True)
class BatchApproved(PendingEvent):
    """A person's answer to the samples and tests that await approval."""

    kind = EventKind.BATCH_APPROVED
    approved: Sequence[str]
    rejected: Sequence[str]
    approved_tests: Sequence[Order]
    rejected_tests: Sequence[Order]
    news: str
    """What the batch was proposed without, from `news_since_proposal`."""


@dataclass(frozen=True)
class BatchWithdrawn(PendingEvent):
    """The withdrawal of the optimiser's unapproved samples, so that it proposes again."""

    kind = EventKind.SAMPLES_WITHDRAWN
    batch: int


@dataclass(frozen=True)
class SamplesCancelled(PendingEvent):
    """A person's decision to stop waiting for samples."""

    kind = EventKind.SAMPLE_CANCELLED


@dataclass(frozen=True)
class TestOrdered(PendingEvent):
    """A person's order of one expensive test for some samples."""

    kind = EventKind.TESTS_ORDERED
    test: str


@dataclass(frozen=True)
class TestCancelled(PendingEvent):
    """A person's decision to stop waiting for one test of some samples."""

    kind = EventKind.TEST_CANCELLED
    test: str


@dataclass(frozen=True)
class SamplesOrdered(PendingEvent):
    """A person's order of new samples. `samples` has the new ids alone."""

    first: Sample
    broken_rules: Sequence[str]
    """A clause for each rule of the spec that the order breaks. It goes out all the same."""


@dataclass(frozen=True)
class SampleRemade(SamplesOrdered):
    """An order of one or more repeats of a sample."""

    kind = EventKind.SAMPLE_REMADE
    original_melt: str
    can_cut_original: bool
    """Whether the original's melt could give another coupon."""


@dataclass(frozen=True)
class MeltRecast(SamplesOrdered):
    """An order of a new melt, for the coupons of one that gave no result."""

    kind = EventKind.SAMPLE_REMADE
    original_melt: str


@dataclass(frozen=True)
class AlloyAdded(SamplesOrdered):
    """An order of a person's own alloy."""

    kind = EventKind.SAMPLE_ADDED
    melt_of_same_alloy: str
    """The id of an earlier melt that it could have been cut from. Empty if there is none."""


@dataclass(frozen=True)
class CouponAdded(SamplesOrdered):
    """An order of another coupon of an existing melt."""

    kind = EventKind.SAMPLE_ADDED


@dataclass(frozen=True)
class HeatsOrdered(SamplesOrdered):
    """An order of the heats that confirm a composition window."""

    kind = EventKind.SAMPLE_ADDED
    heats: Sequence[tuple[Sample, str]]
    """Each heat, and what it is to confirm."""


@dataclass(frozen=True)
class StockChanged(PendingEvent):
    """A person's statement that melts are used up, or in stock."""

    kind = EventKind.STOCK_CHANGED
    melts: Sequence[str]
    used_up: bool
    withdrawn: Sequence[str]
    """The coupons of used-up melts that had not gone out."""
    still_awaited: Sequence[str]
    """The coupons of used-up melts that have gone out."""


@dataclass(frozen=True)
class ValuesCorrected(PendingEvent):
    """A person's correction of the values of one sample or melt."""

    kind = EventKind.CORRECTED
    subject: str
    """The id of the sample or the melt."""
    old: Sequence[Measurement]
    new: Sequence[Measurement]
    confirms: bool
    """Whether a new value repeats a withheld one, which confirms it."""
    is_implausible: bool
    """Whether a new value is withheld as implausible."""


@dataclass(frozen=True)
class ValuesConfirmed(PendingEvent):
    """A person's statement that implausible values are right."""

    kind = EventKind.CONFIRMED
    values: Sequence[Measurement]


@dataclass(frozen=True)
class FileWithdrawn(PendingEvent):
    """The withdrawal of all that came from a file."""

    kind = EventKind.FILE_WITHDRAWN
    file: str
    withdrawn_values: int
    restored_values: int
    """How many values count again, because other files or earlier events gave them."""
    detached_from: Sequence[str]
    """The samples that the file was attached to."""


@dataclass(frozen=True)
class FilesAttached(PendingEvent):
    """Files that a person attaches to one sample. `files` has only those that are new to it."""

    kind = EventKind.FILE_ATTACHED
    files: Sequence[str]
    already_attached: int
    """How many of the files the sample had before."""


@dataclass(frozen=True)
class FileKept(PendingEvent):
    """A file from the inbox or from `import` that gives no value, and is kept with its sample."""

    kind = EventKind.FILE_ATTACHED
    file: str
    subject: str
    """The id of the sample or the melt that the file is about."""
    file_kind: str
    """Like "hardness map". Empty if no format recognises it."""
    remarks: Sequence[str]


@dataclass(frozen=True)
class NoteAdded(PendingEvent):
    """A person's remark on one sample, or on the campaign if `samples` is empty."""

    kind = EventKind.NOTED
    text: str


@dataclass(frozen=True)
class PhasesAccepted(PendingEvent):
    """Phase labels that X-ray patterns suggest, and that a person accepts."""

    kind = EventKind.PHASES_ACCEPTED
    labels: Sequence[Measurement]
    skipped: Mapping[str, str]
    """By sample, why it gets no label."""


class UnreplayedEvents(NamedTuple):
    """What `resume` could not replay from one copy of the events."""

    file: str
    events: int
    damaged_lines: int
    to_repeat: Sequence[tuple[str, str, str]]
    """The time, kind and summary of each of those events that changed values."""


@dataclass(frozen=True)
class HoldLifted(PendingEvent):
    """What `resume` does to let a campaign go on. `samples` may have gone out already."""

    kind = EventKind.RESUMED
    replayed_events: int
    takes_over: bool
    """Whether this folder becomes the only copy that may send to the instrument."""
    retired_ids: Sequence[str]
    test_sheets: Sequence[str]
    """The sheets in the outbox whose tests now count as sent."""
    new_prefix: str
    """The prefix of the ids from now on. Empty if it stays."""
    unreplayed: Sequence[UnreplayedEvents]
    spec_is_older: bool
    """Whether campaign.toml is an earlier version than the last one that was replayed."""


@dataclass(frozen=True)
class BatchProposed(PendingEvent):
    """The samples that the optimiser proposes."""

    kind = EventKind.BATCH_PROPOSED
    proposal: Proposal


@dataclass(frozen=True)
class RoundSelected(PendingEvent):
    """The expensive tests that the optimiser orders in one round."""

    kind = EventKind.TESTS_ORDERED
    round: Round
    orders: Sequence[OrderedTest]


@dataclass(frozen=True)
class CampaignFinished(PendingEvent):
    """The finding that no further batch is due."""

    kind = EventKind.CAMPAIGN_FINISHED
    closure: Closure
