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
"""FAT and some shares keep a file's time in steps of two seconds."""
_TEMPORARY = re.compile(
    r"[.~].*|.*(~|\.(tmp|temp|part|partial|crdownload|filepart|swp|lock|lck))|thumbs\.db"
    r"|desktop\.ini|(?!\d+$)[0-9a-f]{8}",
    re.IGNORECASE,
)
"""Lock files, unfinished copies, and the bare hexadecimal names under which Excel saves."""
_DOCUMENT = re.compile(
    r".*\.(png|jpe?g|tiff?|bmp|gif|webp|heic|svg|eps|pdf|docx?|od[tp]|pptx?|rtf|mp4|avi|mov|dm[34]"
    r"|raw|osc|ctf|ang|h5\w*|lnk|url)",
    re.IGNORECASE,
)
"""Pictures, documents and raw data from which no value is read."""


@dataclass(frozen=True, slots=True)
class InboxFile:
    name: str
    """As messages give it."""
    path: str
    stamp: str
    """Changes whenever the content does; empty while the file is too new for that to be sure."""


@dataclass
class InboxContents:
    files: list[InboxFile] = field(default_factory=list)
    """Oldest first."""
    passed_over: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)


@dataclass(slots=True)
class Note:
    """What the last look at a file found."""

    stamp: str
    key: str
    """The hash of its bytes."""
    context: str = ""
    """All else that the verdict rested on, if the file was not accepted."""
    passed_over: bool = False
    ids: list[str] = field(default_factory=list)
    """The campaign's ids that it names, and that were never issued."""
    refusal: str = ""
    """In full, where the record has less of it."""


class InboxNotes:
    """Spares each tick from reading every file again. Losing the notes only costs time."""

    def __init__(self, campaign: Path) -> None:
        self._campaign, self._path = campaign, campaign / ".inbox.json"
        self.files: dict[str, Note] = {}
        self._claimed, self._saved = "", b""
        with suppress(OSError, ValueError, TypeError, AttributeError):
            self._saved = self._path.read_bytes()
            self._claimed, files = json.loads(self._saved)
            self.files = {name: Note(*note) for name, note in files.items()}

    def save(self) -> None:
        files = {
            name: (note.stamp, note.key, note.context, note.passed_over, note.ids, note.refusal)
            for name, note in self.files.items()
        }
        content = json.dumps([self._claimed, files]).encode()
        if content != self._saved and (files or self._claimed or self._saved):
            write_atomically(self._path, content)

    def path(self, inbox: str, name: str) -> Path:
        return self._campaign / inbox / name.removeprefix("inbox/")

    def naming_unissued_ids(self, inbox: str) -> dict[str, list[str]]:
        """For the files that are still as they were."""
        found = {}
        for name, note in self.files.items():
            with suppress(OSError):
                if note.ids and sha256(self.path(inbox, name).read_bytes()).hexdigest() == note.key:
                    found[name] = note.ids
        return found

    def note_claim(self, inbox: Path, posted: bool) -> None:
        self._claimed = str(inbox) * posted
        self.save()

    def looks_unmounted(self, inbox: Path) -> bool:
        """A mount point is an empty folder, in which even the campaign's claim is missing."""
        try:
            return self._claimed == str(inbox) and not any(inbox.iterdir())
        except OSError:
            return False


def is_document(name: str) -> bool:
    """Whether a file's ending shows that it can only be attached."""
    return bool(_DOCUMENT.fullmatch(name))


def list_inbox(folder: Path, shown: str, belongs: Callable[[str], bool]) -> InboxContents:
    """A document is passed over, and never opened, unless its name `belongs` to a sample."""
    listing, found, now = InboxContents(), [], time.time_ns()
    for name, entry in _walk(str(folder), "inbox/", shown, listing.faults):
        if is_document(entry.name) and not belongs(name):
            listing.passed_over.append(name)
            continue
        try:
            status = os.stat(entry.path)  # noqa: PTH116  On Windows, the entry's own is stale.
        except OSError:
            # A link that leads nowhere is refused by name when it is read.
            found += [(now, name, entry.path, "")] * entry.is_symlink()
            continue
        changed = max(status.st_mtime_ns, status.st_ctime_ns)
        stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"
        settled = abs(now - changed) > _COARSEST_CLOCK_NS
        found.append((status.st_mtime_ns, name, entry.path, stamp * settled))
    listing.files = [InboxFile(*file) for _, *file in sorted(found)]
    listing.passed_over.sort()
    return listing


def may_create(campaign: Path, name: str) -> bool:
    """Whether an inbox or outbox that is missing is just that, and not an unmounted share."""
    path = campaign / name
    return not path.is_symlink() and path.resolve().parent == campaign.resolve()


def is_cut_off(start: bytes, whole: bytes) -> bool:
    """Whether `start` is the beginning of `whole`, and ends within a row."""
    ends = {start.rstrip(b"\0")[-1:], whole[len(start) :].lstrip(b"\0")[:1]}
    return whole.startswith(start) and not ends & {b"\n", b"\r", b""}


def _walk(
    folder: str, name: str, shown: str, faults: list[str]
) -> Iterator[tuple[str, os.DirEntry[str]]]:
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
