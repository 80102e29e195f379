"""Telling each listener once of a hold that cannot be recorded, as the database may lack events."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime

from alloyloop.adapters.files import write_atomically
from alloyloop.flows.loop.news import HELD, News
from alloyloop.flows.workspace import Workspace
from alloyloop.store.journal import digest


class HoldNews:
    """The message about a hold, and who has had it.

    That is kept in a hidden file, whose first line names the hold.
    """

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._path = workspace, workspace.folder / ".hold-told"
        refusal = workspace.missing_events()
        state = (refusal.first_line if refusal else "", workspace.event_copy.extent())
        self._hold = digest(repr(state).encode())
        self.told: set[str] = set()
        with suppress(OSError, ValueError):
            hold, *listeners = self._path.read_text().splitlines()
            if hold == self._hold:
                self.told = {*listeners}

    def message(self) -> News:
        """The message that says that the campaign is on hold."""
        spec, ledger, _ = self._workspace.view()
        now = datetime.now(UTC).isoformat(timespec="seconds")
        return News(event=HELD[0], summary=HELD[1], number=ledger.head, at=now, campaign=spec.name)

    def note(self, listeners: Iterable[str]) -> None:
        """Saves that these listeners have had the message."""
        if new := {*listeners} - self.told:
            self.told |= new
            write_atomically(self._path, "\n".join([self._hold, *sorted(self.told)]).encode())
