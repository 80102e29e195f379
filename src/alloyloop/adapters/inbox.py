"""The folder in which results are dropped. Nothing in it is ever moved, changed or deleted."""

import json
import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path

from alloyloop.adapters.files import write_atomically

SETTLE_SECONDS = 1.0
_COARSEST_CLOCK_NS = 2 * 10**9
"""The coarsest step of a file's time: FAT and some shares count in two seconds."""
_TEMPORARY = re.compile(
    r"[.~].*|.*(~|\.(tmp|temp|part|partial|crdownload|filepart|swp|lock|lck))|thumbs\.db"
    r"|desktop\.ini|(?!\d+$)[0-9a-f]{8}",
    re.IGNORECASE,
)
"""Matches lock files, unfinished copies, and the hexadecimal names under which Excel saves."""
_DOCUMENT = re.compile(
    r".*\.(png|jpe?g|tiff?|bmp|gif|webp|heic|svg|eps|pdf|docx?|od[tp]|pptx?|rtf|mp4|avi|mov|dm[34]"
    r"|raw|osc|ctf|ang|h5\w*|lnk|url)",
    re.IGNORECASE,
)
"""Matches the names of pictures, documents and raw data from which no value is read."""


@dataclass(frozen=True, slots=True)
class InboxFile:
    """A file that was seen in the inbox."""

    name: str
    """The name that messages give it, like `inbox/tuesday.csv`."""
    path: str
    stamp: str
    """A text that changes whenever the content does. It is empty while the file is too new."""


@dataclass
class InboxContents:
    """The result of listing the inbox."""

    files: list[InboxFile] = field(default_factory=list)
    """The files to read, oldest first."""
    skipped: list[str] = field(default_factory=list)
    """The names of the documents that were skipped, because they name no sample."""
    faults: list[str] = field(default_factory=list)
    """A message for each folder that could not be listed."""


@dataclass(slots=True)
class InboxNote:
    """What was found when an inbox file was last read."""

    stamp: str
    key: str
    """The hash of the file's bytes."""
    context: str = ""
    """Everything else that the decision depended on, if the file was not accepted."""
    skipped: bool = False
    """Whether the file was skipped, and not refused."""
    ids: list[str] = field(default_factory=list)
    """The ids in the file that have the campaign's prefix, but were never issued."""
    refusal: str = ""
    """The whole text of the refusal, where the record has only a part of it."""


class InboxNotes:
    """The cache `.inbox.json`, which spares each tick from reading every inbox file again.

    Losing it only costs time.
    """

    def __init__(self, campaign: Path) -> None:
        self._campaign, self._path = campaign, campaign / ".inbox.json"
        self.files: dict[str, InboxNote] = {}
        self._claimed, self._saved = "", b""
        with suppress(OSError, ValueError, TypeError, AttributeError):
            self._saved = self._path.read_bytes()
            self._claimed, files = json.loads(self._saved)
            self.files = {name: InboxNote(*note) for name, note in files.items()}

    def save(self) -> None:
        """Writes the notes, if they have changed."""
        files = {
            name: (note.stamp, note.key, note.context, note.skipped, note.ids, note.refusal)
            for name, note in self.files.items()
        }
        content = json.dumps([self._claimed, files]).encode()
        if content != self._saved and (files or self._claimed or self._saved):
            write_atomically(self._path, content)

    def path(self, inbox: str, name: str) -> Path:
        """The path of the file that messages call `name`. `inbox` is the spec's inbox folder."""
        return self._campaign / inbox / name.removeprefix("inbox/")

    def naming_unissued_ids(self, inbox: str) -> dict[str, list[str]]:
        """By inbox file, the sample ids in it that the campaign had not issued when it was read.

        Files that have changed since then are left out.
        """
        ids_by_file = {}
        for name, note in self.files.items():
            with suppress(OSError):
                if note.ids and sha256(self.path(inbox, name).read_bytes()).hexdigest() == note.key:
                    ids_by_file[name] = note.ids
        return ids_by_file

    def note_claim(self, inbox: Path, posted: bool) -> None:
        """Saves whether the campaign's list of ids is in this inbox, for `looks_unmounted`."""
        self._claimed = str(inbox) if posted else ""
        self.save()

    def looks_unmounted(self, inbox: Path) -> bool:
        """Whether the inbox is empty although it held the campaign's list of ids before.

        That is how a share looks when it is not mounted.
        """
        try:
            return self._claimed == str(inbox) and not any(inbox.iterdir())
        except OSError:
            return False


def is_document(name: str) -> bool:
    """Whether a file's extension is that of a picture, document or raw data that is not parsed.

    Such a file can only be attached to a sample.
    """
    return bool(_DOCUMENT.fullmatch(name))


def list_inbox(folder: Path, shown: str, belongs: Callable[[str], bool]) -> InboxContents:
    """The files in the inbox and its folders, without hidden and temporary ones.

    A picture or document is skipped, and never opened, unless `belongs` says that its name points
    to a sample. `shown` is the folder's name in messages.
    """
    listing, files, now = InboxContents(), [], time.time_ns()
    for name, entry in _walk(str(folder), "inbox/", shown, listing.faults):
        if is_document(entry.name) and not belongs(name):
            listing.skipped.append(name)
            continue
        try:
            status = os.stat(entry.path)  # noqa: PTH116  On Windows, the entry's own is stale.
        except OSError:
            # A link that leads nowhere is refused by name when it is read.
            if entry.is_symlink():
                files.append((now, name, entry.path, ""))
            continue
        changed = max(status.st_mtime_ns, status.st_ctime_ns)
        stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"
        settled = abs(now - changed) > _COARSEST_CLOCK_NS
        files.append((status.st_mtime_ns, name, entry.path, stamp if settled else ""))
    listing.files = [InboxFile(*file) for _, *file in sorted(files)]
    listing.skipped.sort()
    return listing


def may_create(campaign: Path, name: str) -> bool:
    """Whether a missing inbox or outbox may be created: it lies directly in the campaign's folder.

    Any other may be a share that is not mounted.
    """
    path = campaign / name
    return not path.is_symlink() and path.resolve().parent == campaign.resolve()


def is_cut_off(start: bytes, whole: bytes) -> bool:
    """Whether `start` is the beginning of `whole`, and ends within a row."""
    ends = {start.rstrip(b"\0")[-1:], whole[len(start) :].lstrip(b"\0")[:1]}
    return whole.startswith(start) and not ends & {b"\n", b"\r", b""}


def _walk(
    folder: str, name: str, shown: str, faults: list[str]
) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Yields (name for messages, directory entry) for each file below `folder`, recursively.

    Each name starts with `name`. Temporary files and hidden folders are skipped. A message is
    appended to `faults` for each folder that cannot be read, which it calls `shown`.
    """
    try:
        with os.scandir(folder) as scan:
            entries = list(scan)
    except OSError as error:
        faults.append(
            f"The inbox folder {shown} cannot be read ({error.strerror}), so results in it are not "
            "seen. If it is on a share, mount that; otherwise create it, or check its permissions."
        )
        return
    for entry in entries:
        printable = entry.name.encode(errors="replace").decode()
        if entry.is_dir(follow_symlinks=False):
            if not entry.name.startswith("."):
                yield from _walk(entry.path, f"{name}{printable}/", f"{shown}/{printable}", faults)
        elif not (_TEMPORARY.fullmatch(entry.name) or (entry.is_symlink() and entry.is_dir())):
            yield name + printable, entry
