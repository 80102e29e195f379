"""What a lab has to do. docs/explanation/architecture.md shows how to add one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from alloyloop.domain.errors import Refusal
from alloyloop.domain.record.facts import Sample
from alloyloop.domain.spec.campaign import Spec


@dataclass(frozen=True)
class Outcome:
    """What became of one sample."""

    sample: str
    results: list[dict[str, Any]] = field(default_factory=list)
    """One mapping for each specimen, with the headers of a result file as its keys."""
    source: str = ""
    """Where the results came from, for the history."""
    lost: str = ""
    """Why nobody can tell whether the sample was made. A person then decides."""
    not_started: bool = False
    """The lab is certain that it has not made the sample, which is then ordered again."""
    file: tuple[str, bytes] | None = None
    """The name and bytes of a table or a zip. It is kept, and read for what `results` lack."""
    provisional: bool = False
    """The lab has not said that it is done, so it is asked again while something is missing."""
    under_way: bool = False
    """The lab is working on it. That ends any doubt about its fate."""
    expected: Sequence[str] = ()
    """The results that a finished answer must have, besides any that `results` name. If one is
    missing, that is a problem, and the lab is asked again."""
    remark: str = ""
    """Whole sentences to show with that problem."""


class NotSent(Refusal):
    """Raised by `start` if the lab is certain not to have the samples. They are prepared anew."""


class LabDown(Refusal):
    """Raised by `poll` if no sample can be asked about. After any other `Refusal`, the remaining
    handles are still polled."""


class Ticket(str):
    """Returned by `start`: the handle under which the samples are polled from then on."""


@dataclass(slots=True)
class Specimen(Sample):
    """A sample that exists, and goes to a test's own lab. `batch` is the round that ordered the
    test, and `awaited` is what it measures."""

    test: str = ""
    lab_id: str = ""
    """The lab's own name for it, if it has one."""


class Lab(Protocol):
    """Any method may raise `Refusal`; it shows in `status`, and the next tick tries again.

    Under [melts] the samples are `CouponOrder`s. They go only to a lab that has the attribute
    `cuts_coupons = True`, by which it promises to cast a melt only for the one with `new_melt`.
    """

    def __init__(self, spec: Spec, folder: Path) -> None:
        """Checks the settings in `spec.lab`. Makes no contact with the lab."""

    def prepare(self, samples: Sequence[Sample]) -> Mapping[str, str]:
        """A handle for each sample id that can go out now. Nothing may be made yet."""

    def start(self, handle: str, samples: Sequence[Sample]) -> Ticket | None:
        """Sends the samples that share a handle. After a crash it is called again with the
        same handle, and must not have them made twice."""

    def poll(self, handle: str, samples: Sequence[Sample]) -> list[Outcome]:
        """The outcomes that are known by now. Never waits. A sample is asked about again for as
        long as it lacks a result."""
