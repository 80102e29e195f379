"""The contract for a kind of lab, whether it is built in or comes from another package.

A lab is a class with a constructor and three calls: `prepare`, `start` and `poll`. Import the
names below from `alloyloop.adapters.labs`. Register the class in your own package, and use it as
`kind = "robot"` under `[lab]`:

```toml
[project.entry-points."alloyloop.labs"]
robot = "my_package:Robot"
```
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from alloyloop.domain.errors import Refusal
from alloyloop.domain.record.facts import Sample
from alloyloop.domain.spec.campaign import Spec


@dataclass(frozen=True)
class Outcome:
    """What a lab knows about one sample, as `Lab.poll` returns it."""

    sample: str
    """The sample's id."""
    results: list[dict[str, Any]] = field(default_factory=list)
    """One mapping for each replicate, with the headers of a result file as its keys.

    An example is `[{"hardness": 4.1, "phase": "FCC"}]`. `"status": "failed"` means that the alloy
    could not be made.
    """
    source: str = ""
    """Where the results came from, for the history."""
    lost: str = ""
    """Why nobody can tell whether the sample was made. `status` shows it, and a person decides."""
    not_started: bool = False
    """Whether the lab is certain that it has not made the sample, which is then ordered again."""
    file: tuple[str, bytes] | None = None
    """The name and bytes of a table or a zip. It is kept, and read for what `results` lack."""
    provisional: bool = False
    """Whether more results may follow, so that the lab is asked again while one is missing."""
    under_way: bool = False
    """Whether the lab is working on the sample. This ends an earlier doubt from `lost`."""
    expected: Sequence[str] = ()
    """The results that a finished answer must have, besides any that `results` name.

    If one is missing, `status` shows a problem, and the lab is asked again.
    """
    remark: str = ""
    """Whole sentences to show with the problem of a missing `expected` result."""


class NotSent(Refusal):
    """Raised by `Lab.start` if the lab certainly has not got the samples.

    They are then prepared again.
    """


class LabDown(Refusal):
    """Raised by `Lab.poll` if the whole lab is unavailable, so that no other handle is polled."""


class Ticket(str):
    """A new handle that `Lab.start` returns, such as a job number, to be polled from then on."""


@dataclass(slots=True)
class Specimen(Sample):
    """A sample that exists already, as it is sent to the lab of an expensive test.

    `batch` is the round that ordered the test, and `awaited` is what the test measures.
    """

    test: str = ""
    """The name of the test to run."""
    lab_id: str = ""
    """The lab's own name for the sample, if it has one."""


class Lab(Protocol):
    """A place that makes and measures samples: the calls that every kind of lab must have.

    A handle is a text of the lab's own choice, which identifies one or more samples. alloyloop
    records the handles from `prepare` before it calls `start`, so that the next tick can finish an
    interrupted dispatch. The object does not outlive its tick, and may be created several times
    in one.

    Any call may raise `alloyloop.Refusal` for a temporary fault. `status` shows its text, and the
    next tick tries again.

    The lab of an expensive test gets `Specimen`s. With `[melts]`, the samples are `CouponOrder`s,
    which have `melt` and `new_melt`. They go only to a class that sets `cuts_coupons = True`. Such
    a class must cast a melt only for the coupon whose `new_melt` is true. It gets the melt's other
    coupons after it has taken that one.

    A lab may also have any of the calls of `OptionalLabCalls`.
    """

    def __init__(self, spec: Spec, folder: Path) -> None:
        """Checks the lab's settings, without contacting the lab.

        Args:
            spec: The campaign's spec. The lab's own keys of `[lab]` are in `spec.lab.model_extra`.
            folder: The campaign's folder.

        Raises:
            Refusal: If a setting is wrong.
        """

    def prepare(self, samples: Sequence[Sample]) -> Mapping[str, str]:
        """Chooses the samples that can go out now, and gives each a handle. Makes nothing yet.

        After these have been started, it is called again with the rest, until it takes none.

        Args:
            samples: The samples of one batch that are cleared to go. There is at least one.

        Returns:
            The handle of each sample that can go now, by the sample's id. Samples may share a
            handle. The mapping is empty if the lab is busy.

        Raises:
            Refusal: If nothing can be sent, for a reason that a person should see.
        """

    def start(self, handle: str, samples: Sequence[Sample]) -> Ticket | None:
        """Sends the samples that share a handle to the lab.

        After a crash it is called again with the same handle, and must not make them twice.

        Args:
            handle: The handle that `prepare` gave.
            samples: The samples with that handle.

        Returns:
            None to be polled by the same handle, or a `Ticket` to be polled by that instead.

        Raises:
            NotSent: If the lab certainly has not got the samples. They are prepared again.
            Refusal: For any other fault. The next tick calls `start` again with this handle.
        """

    def poll(self, handle: str, samples: Sequence[Sample]) -> list[Outcome]:
        """Returns what the lab knows about the samples by now, without waiting for results.

        It is called again at each tick, for as long as a sample lacks a result or one of its
        `Outcome.expected` results.

        Args:
            handle: The `Ticket` that `start` returned, or else the handle that `prepare` gave.
            samples: The samples with that handle.

        Returns:
            An `Outcome` for each sample about which there is something to say. It may be empty.

        Raises:
            LabDown: If the whole lab is unavailable. This tick polls no other handle.
            Refusal: If only this handle cannot be polled. The others still are.
        """


class OptionalLabCalls(Protocol):
    """Further calls that alloyloop uses if a lab has them. Each is optional by itself."""

    def is_free(self) -> bool:
        """Whether the lab could take a sample now.

        While samples wait, `run` and `serve` ask every few seconds, and tick as soon as it is true.

        Raises:
            Refusal: If the lab cannot be asked. That counts as not free.
        """

    def sample_ids(self) -> set[str]:
        """The sample ids that the lab remembers.

        If the record has not sent one of the campaign's own ids, the campaign goes on hold. That
        keeps a restored backup from using an id twice.
        """

    def never_got(self, handle: str, sample: Sample) -> bool:
        """Whether the lab has certainly not got a coupon that was cancelled while prepared.

        If so, and the coupon was to cast its melt, the melt's next coupon casts it.

        Args:
            handle: The handle that `prepare` gave.
            sample: The cancelled coupon.
        """

    def has_refused(self, sample: Sample) -> bool:
        """Whether the lab has refused every attempt to send a prepared sample.

        After an edit of the spec, such a sample is prepared again under the new settings.

        Args:
            sample: A sample that is prepared, and not yet sent.
        """

    def note_settled(self, samples: Iterable[Sample]) -> None:
        """Tells the lab, before each round of polls, which samples are no longer awaited.

        A lab that holds back samples while others are in doubt can then release them.

        Args:
            samples: Every sample that is no longer awaited, and not only the new ones.
        """
