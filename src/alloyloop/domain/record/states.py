"""The states and kinds that the record knows. Their values are stored, so they never change."""

from enum import auto

from alloyloop.domain.text import Term


class Stage(Term):
    """Where a sample or an ordered test is on its way through the lab.

    Each member is a string: `Stage.SENT == "sent"`.
    """

    PROPOSED = auto()
    """It is ordered. With `approval = true` it waits for a person, and otherwise for the lab."""
    APPROVED = auto()
    """It is cleared to go, and the lab does not have it yet."""
    PREPARED = auto()
    """It is about to be sent. After a crash, the lab may have it already."""
    SENT = auto()
    """The lab has it."""
    RETURNED = auto()
    """The lab has answered."""
    LOST = auto()
    """Its fate is unknown, so a person has to look at it."""
    REJECTED = auto()
    """A person has turned it down, and another is proposed in its place."""
    CANCELLED = auto()
    """It is no longer awaited. A late result is still recorded."""
    WITHDRAWN = auto()
    """It never went out, and its alloy may be proposed again."""


UNSENT = (Stage.PROPOSED, Stage.APPROVED, Stage.PREPARED)
CALLED_OFF = (Stage.REJECTED, Stage.CANCELLED, Stage.WITHDRAWN)


class SampleStatus(Term):
    """What the results so far say of a sample or an ordered test. Each member is a string."""

    PENDING = auto()
    """Results are still awaited."""
    MEASURED = auto()
    """It has all its results, or an unwanted phase, or the lab says that it is done."""
    FAILED = auto()
    """The lab could not make or test it. A failed sample is evidence against similar alloys."""
    CANCELLED = auto()
    """It was called off, which is no evidence."""


class CampaignState(Term):
    """The state of a campaign, as `status` gives it. Each member is a string."""

    NEW = auto()
    """No batch has been proposed yet."""
    WAITING = auto()
    """It is under way, and waits for results or for the next tick."""
    AWAITING_APPROVAL = auto()
    """Samples or tests wait for `approve`."""
    HELD = auto()
    """It is on hold, as after a restore, and waits for `resume`."""
    FINISHED = auto()
    """A stopping rule is met, and nothing is awaited."""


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
    """What an event of the history records. Each member is a string, like `"batch_proposed"`."""

    CAMPAIGN_CREATED = auto()
    """The first version of campaign.toml was accepted."""
    SPEC_CHANGED = auto()
    """An edit of campaign.toml, or of a file that it names, was accepted."""
    CAMPAIGN_FINISHED = auto()
    """A stopping rule was met."""
    PROBLEM = auto()
    """A standing problem began or changed."""
    PROBLEM_SOLVED = auto()
    """A standing problem ended."""
    NOTIFIED = auto()
    """Messages were sent to the recipients of [notify]."""
    SEALED = auto()
    """This folder became the only one that may send to the instrument."""
    IDS_SIGHTED = auto()
    """Ids were seen in use that this record has not sent."""
    RESUMED = auto()
    """A person lifted a hold."""
    POOL_VALUES_NOTED = auto()
    """The pool's values for some samples were copied into the record."""
    BATCH_PROPOSED = auto()
    """The optimiser proposed samples."""
    BATCH_APPROVED = auto()
    """A person approved or rejected the waiting samples and tests."""
    SAMPLE_ADDED = auto()
    """A person ordered an alloy, a coupon or confirmation heats."""
    SAMPLE_CANCELLED = auto()
    """A person cancelled samples."""
    SAMPLES_WITHDRAWN = auto()
    """Unsent samples were withdrawn, by `repropose` or because the spec now forbids them."""
    SAMPLE_REMADE = auto()
    """A person ordered a sample or a melt again."""
    STOCK_CHANGED = auto()
    """A person marked melts as used up, or as in stock."""
    SAMPLES_PREPARED = auto()
    """Samples were about to be sent."""
    SAMPLES_SENT = auto()
    """Samples were sent to the lab."""
    SAMPLE_NOT_STARTED = auto()
    """The lab did not take a sample or a test, so it will be sent again."""
    SAMPLE_LOST = auto()
    """The fate of a sample or a test became unknown."""
    TESTS_ORDERED = auto()
    """The optimiser or a person ordered expensive tests."""
    TESTS_PREPARED = auto()
    """Ordered tests were about to be sent."""
    TESTS_SENT = auto()
    """Ordered tests were sent to their lab."""
    TEST_CANCELLED = auto()
    """A person cancelled ordered tests."""
    RESULTS_RECORDED = auto()
    """A result file or a lab's answer was accepted."""
    FILE_REFUSED = auto()
    """A result file was refused."""
    FILE_WITHDRAWN = auto()
    """A person took back all that came from a file."""
    FILE_ATTACHED = auto()
    """A file was kept with a sample."""
    NOTED = auto()
    """A person recorded a remark."""
    PHASES_ACCEPTED = auto()
    """A person accepted phase labels that X-ray patterns suggest."""
    CORRECTED = auto()
    """A person replaced or withdrew values."""
    CONFIRMED = auto()
    """A person confirmed implausible values."""
