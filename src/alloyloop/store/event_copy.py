"""The append-only copy of every event and stored file, which lies beside the database.

Each line is a JSON object with one `event` or one `file`. It ends with how far the copy then goes,
so that the last bytes tell whether the database has all that the copy has.
"""

import json
import os
import re
from base64 import b64decode, b64encode
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from itertools import count
from pathlib import Path
from typing import BinaryIO

from alloyloop.domain.errors import Refusal
from alloyloop.permissions import give_permissions
from alloyloop.store.database import OWNER_ONLY
from alloyloop.store.journal import GENESIS, Journal, LoggedEvent, json_pieces

EVENT_COPY = "campaign.events.jsonl"
_LINE_END = re.compile(rb'"events": (\d{1,15}), "head": "(\w{64})", "files": (\d{1,15})}\r?\n\Z')
_LONGEST_LINE_END = 160
_BLOCK = 2**16


@dataclass(frozen=True)
class CopyExtent:
    """How far a copy goes: its last event's number and hash, and how many files it holds."""

    events: int = 0
    head: str = GENESIS
    files: int = 0


class EventCopy:
    """The file `campaign.events.jsonl` of one campaign, from which a database can be rebuilt."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / EVENT_COPY

    def extent(self) -> CopyExtent | None:
        """The copy's last event number and hash, and its file count. None if its end is damaged.

        A copy that does not exist counts as empty.
        """
        if not self.path.exists():
            return CopyExtent()
        with self._open("rb") as file:
            if not (size := _size_of_whole_lines(file)):
                return CopyExtent()
            file.seek(start := max(0, size - _LONGEST_LINE_END))
            match = _LINE_END.search(file.read(size - start))
        return CopyExtent(int(match[1]), match[2].decode(), int(match[3])) if match else None

    def is_within(self, journal: Journal) -> bool:
        """Whether the database has every event of the copy."""
        extent = self.extent()
        return extent is not None and journal.hash_of(extent.events) == extent.head

    def lags(self, journal: Journal) -> bool:
        """Whether the database has every event of the copy, and more."""
        extent = self.extent()
        return bool(extent and extent.events < journal.head()[0] and self.is_within(journal))

    def extend(self, journal: Journal, database: Path) -> None:
        """Appends what the copy lacks. The caller holds the database's write lock."""
        if not (self.lags(journal) and (extent := self.extent())):
            return
        with self._open("a+b") as file:
            self.match_permissions(database)
            # A crash may have cut the last line off. Nothing was done on the strength of it.
            file.truncate(_size_of_whole_lines(file))
            for content in journal.files(after=extent.files):
                extent = CopyExtent(extent.events, extent.head, extent.files + 1)
                file.writelines(_line({"file": b64encode(content).decode()}, extent))
            for entry in journal.entries(after=extent.events):
                extent = CopyExtent(entry.number, entry.hash, extent.files)
                file.writelines(_line({"event": asdict(entry)}, extent))
            file.flush()
            os.fsync(file.fileno())

    def match_permissions(self, database: Path) -> None:
        """Gives the copy the permissions of the database, if both exist."""
        with suppress(FileNotFoundError):
            give_permissions(self.path, database.stat())

    def contents(self) -> Iterator[LoggedEvent | bytes | None]:
        """Yields each line's event, or its file's bytes, in order. A damaged line gives None."""
        if self.path.exists():
            with self._open("rb") as file:
                yield from (_content(line) for line in file if line.endswith(b"\n"))

    def entries(self) -> Iterator[LoggedEvent]:
        """The events that are not damaged, in order."""
        return (content for content in self.contents() if isinstance(content, LoggedEvent))

    def set_aside(self) -> Path:
        """Renames the copy, so that a new one can begin, and returns its new path."""
        names = (self.path.with_suffix(f".{number}.jsonl") for number in count(1))
        return self.path.rename(next(name for name in names if not os.path.lexists(name)))

    @contextmanager
    def _open(self, mode: str) -> Iterator[BinaryIO]:
        """Opens the copy's file, and turns an `OSError` into a refusal.

        A new file is private to its owner.
        """

        def privately(path: str, flags: int) -> int:
            return os.open(path, flags, OWNER_ONLY)

        try:
            with open(self.path, mode, opener=privately) as file:
                yield file  # type: ignore[misc]
        except OSError as error:
            raise Refusal(
                f"{self.path} could not be read or written: {error.strerror}. Nothing recorded is "
                "lost, and nothing is sent until it can be. Check the disk's free space and the "
                "file's permissions."
            ) from None


def _line(content: dict[str, object], extent: CopyExtent) -> Iterator[bytes]:
    """Yields one line of the event copy in pieces: a JSON object of `content` and `extent`."""
    yield from json_pieces(content | asdict(extent))
    yield b"\n"


def _content(line: bytes) -> LoggedEvent | bytes | None:
    """The event or the file's bytes in one line of the copy, or None if the line is damaged."""
    try:
        fields = json.loads(line)
        if "file" in fields:
            return b64decode(fields["file"], validate=True)
        entry = LoggedEvent(**fields["event"])
    except (ValueError, TypeError, KeyError):
        return None
    return entry if entry.hash == entry.digest() else None


def _size_of_whole_lines(file: BinaryIO) -> int:
    """The size in bytes of a file up to and including its last line break."""
    end = file.seek(0, os.SEEK_END)
    while end:
        file.seek(start := max(0, end - _BLOCK))
        if (position := file.read(end - start).rfind(b"\n")) >= 0:
            return start + position + 1
        end = start
    return 0
