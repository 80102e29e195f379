"""Which messages each recipient has had, as the reasons of `notified` events keep it.

An empty reason says that everybody has had every message before that event. Any other reason lists
each recipient by its hash, like `3fa2b1c4d5e6:17+25?`: it has had all messages up to event 17, and
that of event 25, and its server did not confirm the last one that was sent.
"""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from alloyloop.store.journal import LoggedEvent

_LISTED = re.compile(r"([0-9a-f]+):(\d+)((?:\+\d+)*)(\??)")


@dataclass(frozen=True)
class Delivered:
    """The messages that one recipient has had, by the numbers of their events."""

    up_to: int
    later: frozenset[int] = frozenset()
    unconfirmed: bool = False

    def has(self, number: int) -> bool:
        """Whether the recipient has had the message of the event with this number."""
        return number <= self.up_to or number in self.later

    def after(self, sent: Iterable[int], news: Sequence[int], unconfirmed: bool) -> "Delivered":
        """A new `Delivered` that also has the messages of the events numbered `sent`.

        `news` has the event numbers of all messages, in order.
        """
        up_to, later = self.up_to, {*self.later, *sent}
        for number in (number for number in news if number > self.up_to):
            if number not in later:
                break
            up_to = number
        return Delivered(
            up_to, frozenset(number for number in later if number > up_to), unconfirmed
        )


class Deliveries:
    """What each recipient has had, by the `notified` events that follow the event `start`."""

    def __init__(self, start: int, entries: Iterable[LoggedEvent]) -> None:
        self._start = start
        self.latest: dict[str, Delivered] = {}
        """What each recipient has had. It is empty while everybody has had every message."""
        self._ever: dict[str, Delivered] = {}
        for entry in entries:
            self.latest = _parsed(entry.reason)
            self._ever |= self.latest
            if not entry.reason:
                self._start, self._ever = entry.number, {}

    @property
    def complete_up_to(self) -> int:
        """The last event up to which every recipient has had every message."""
        return min((delivered.up_to for delivered in self.latest.values()), default=self._start)

    def to(self, recipients: Collection[str]) -> dict[str, Delivered]:
        """For each of `recipients`, the messages that it has had, or need not get.

        A recipient that is added starts with the next message. If another was removed at the same
        time, the new one may be its corrected address, and so gets what that one has missed.
        """
        gone = [state for key, state in self.latest.items() if key not in recipients]
        if gone:
            first = min(gone, key=lambda state: state.up_to)
            new = Delivered(first.up_to, first.later)
        else:
            newest = (max([state.up_to, *state.later]) for state in self.latest.values())
            new = Delivered(max(newest, default=self._start))
        by_recipient = {}
        for key in recipients:
            earlier = self._ever.get(key, new)
            by_recipient[key] = earlier if key in self.latest or earlier.up_to > new.up_to else new
        return by_recipient


def as_reason(delivered: Mapping[str, Delivered]) -> str:
    """The messages that each recipient has had, as text for the `reason` of a `notified` event."""
    words = []
    for key, state in sorted(delivered.items()):
        numbers = "+".join(map(str, [state.up_to, *sorted(state.later)]))
        words.append(f"{key}:{numbers}?" if state.unconfirmed else f"{key}:{numbers}")
    return " ".join(words)


def _parsed(reason: str) -> dict[str, Delivered]:
    """By recipient, the messages that it has had, parsed from a text that `as_reason` wrote."""
    return {
        key: Delivered(int(up_to), frozenset(map(int, later.split("+")[1:])), bool(unconfirmed))
        for key, up_to, later, unconfirmed in _LISTED.findall(reason)
    }
