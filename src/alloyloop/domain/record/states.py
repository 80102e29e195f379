"""The states and kinds that the record knows. Their values are stored, so they never change."""

from enum import auto

from alloyloop.domain.text import Term


class Stage(Term):
    """Where a sample is on its way through the lab.

    `LOST` means that its fate is unknown. `WITHDRAWN` means that it never went out, and that its
    alloy may be proposed again.
    """

    PROPOSED = auto()
    APPROVED = auto()
    PREPARED = auto()
    SENT = auto()
    RETURNED = auto()
    LOST = auto()
    REJECTED = auto()
    CANCELLED = auto()
    WITHDRAWN = auto()


UNSENT = (Stage.PROPOSED, Stage.APPROVED, Stage.PREPARED)
CALLED_OFF = (Stage.REJECTED, Stage.CANCELLED, Stage.WITHDRAWN)


class SampleStatus(Term):
    """What the results so far make of a sample."""

    PENDING = auto()
    MEASURED = auto()
    FAILED = auto()
    CANCELLED = auto()


class CampaignState(Term):
    """As `status` gives it."""

    NEW = auto()
    WAITING = auto()
    AWAITING_APPROVAL = auto()
    HELD = auto()
    FINISHED = auto()


class IntakeOutcome(Term):
    """What became of a result file."""

    ACCEPTED = auto()
    REFUSED = auto()
    WITHDRAWN = auto()


class Topic(Term):
    """What a standing problem is about."""

    SPEC = auto()
    INBOX = auto()
    HOLD = auto()
    PROPOSAL = auto()
    LAB = auto()
    WEBHOOK = auto()


class EventKind(Term):
    """What an event of the history records."""

    CAMPAIGN_CREATED = auto()
    SPEC_CHANGED = auto()
    CAMPAIGN_FINISHED = auto()
    PROBLEM = auto()
    PROBLEM_SOLVED = auto()
    NOTIFIED = auto()
    SEALED = auto()
    IDS_SIGHTED = auto()
    RESUMED = auto()
    POOL_VALUES_NOTED = auto()
    BATCH_PROPOSED = auto()
    BATCH_APPROVED = auto()
    SAMPLE_ADDED = auto()
    SAMPLE_CANCELLED = auto()
    SAMPLES_WITHDRAWN = auto()
    SAMPLE_REMADE = auto()
    STOCK_CHANGED = auto()
    SAMPLES_PREPARED = auto()
    SAMPLES_SENT = auto()
    SAMPLE_NOT_STARTED = auto()
    SAMPLE_LOST = auto()
    TESTS_ORDERED = auto()
    TESTS_PREPARED = auto()
    TESTS_SENT = auto()
    TEST_CANCELLED = auto()
    RESULTS_RECORDED = auto()
    FILE_REFUSED = auto()
    FILE_WITHDRAWN = auto()
    FILE_ATTACHED = auto()
    NOTED = auto()
    PHASES_ACCEPTED = auto()
    CORRECTED = auto()
    CONFIRMED = auto()
