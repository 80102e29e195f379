"""Notes on the submissions that a service has refused, kept in the campaign's `.refused/`.

The record must show that a sample is about to go out before each attempt. Recording that at every
tick, and then the refusal, would fill the history. So the sample stays prepared, and a note proves
that it has not arrived. The note is removed before the next attempt. Without a note, the sample is
in doubt and is never submitted again, so losing one is safe.
"""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from alloyloop.adapters.files import write_atomically


class RefusalNote(NamedTuple):
    """A service's last refusal of one submission."""

    message: str
    never_arrived: bool
    """Whether no attempt can have arrived. At an idempotent service, an earlier one may have."""


class RefusalNotes:
    """A campaign's notes on refused submissions, one file for each `Requests.key`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder / ".refused"

    def read(self, key: str) -> RefusalNote | None:
        """The saved refusal of the submission `key`. None if absent, or from a copied folder."""
        with suppress(OSError, ValueError, TypeError):
            inode, *note = json.loads(self._path(key).read_bytes())
            return RefusalNote(*note) if inode == self._folder.stat().st_ino else None
        return None

    def write(self, key: str, note: RefusalNote) -> None:
        """Saves a note with the inode of its folder, so that a copied note does not count."""
        self._folder.mkdir(exist_ok=True)
        write_atomically(self._path(key), json.dumps([self._folder.stat().st_ino, *note]).encode())

    def remove(self, key: str) -> None:
        """Deletes the note on a submission, if any, so that no power cut can restore it."""
        if (path := self._path(key)).exists():
            # A power cut could undo the deletion, so the note is first emptied on the disk.
            with path.open("wb") as file:
                os.fsync(file.fileno())
            path.unlink()

    def _path(self, key: str) -> Path:
        """The file of a submission's note."""
        return self._folder / f"{hashlib.sha256(key.encode()).hexdigest()[:16]}.json"
