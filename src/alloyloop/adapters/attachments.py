"""The files that belong to samples. They lie beside the database, each under its hash."""

import re
from collections.abc import Iterable, Iterator, Sequence
from hashlib import sha256
from pathlib import Path, PurePosixPath

from alloyloop.adapters.files import write_atomically
from alloyloop.domain.errors import Refusal
from alloyloop.domain.record.facts import Attachment
from alloyloop.domain.text import counted

ATTACHMENTS = "attachments"
MAX_ATTACHMENT_BYTES = 200 * 2**20
_MOST_NAMED = 10


class AttachmentStore:
    """The folder `attachments` of a campaign, or of a folder of backups."""

    def __init__(self, parent: Path, database: Path | None = None) -> None:
        """Opens the store in `parent`. Files that it writes get the permissions of `database`."""
        self.folder, self._database = parent / ATTACHMENTS, database

    def path(self, attachment: Attachment) -> Path:
        """The path of an attachment's stored file, whose name is its hash and its extension."""
        ending = PurePosixPath(attachment.name).suffix.lower()
        name = attachment.digest + (ending if re.fullmatch(r"\.[a-z\d]{1,8}", ending) else "")
        if not re.fullmatch(r"[\da-f]{64}", attachment.digest):
            raise Refusal(f"The record of {attachment.name} in campaign.db is damaged.")
        return self.folder / name

    def keep(self, attachment: Attachment, content: bytes) -> None:
        """Writes an attachment's bytes, unless they are there already."""
        if not self.has(attachment):
            like = self._database.stat() if self._database else None
            write_atomically(self.path(attachment), content, like)

    def has(self, attachment: Attachment) -> bool:
        """Whether an attachment's bytes are there and unchanged."""
        self.path(attachment)  # A damaged record is refused.
        try:
            for _ in self.chunks(attachment):
                pass
        except Refusal:
            return False
        return True

    def read(self, attachment: Attachment) -> bytes:
        """An attachment's bytes. They are refused if they are missing or have changed."""
        return b"".join(self.chunks(attachment))

    def chunks(self, attachment: Attachment) -> Iterator[bytes]:
        """Yields an attachment's bytes in pieces, and then refuses them if missing or changed."""
        path, running = self.path(attachment), sha256()
        is_there = path.is_file() and path.stat().st_size == attachment.size
        if is_there:
            with path.open("rb") as file:
                while chunk := file.read(2**20):
                    running.update(chunk)
                    yield chunk
        if not is_there or running.hexdigest() != attachment.digest:
            raise self.refusal([attachment])

    def lost(self, attachments: Iterable[Attachment]) -> list[Attachment]:
        """The attachments whose bytes are missing or have changed."""
        return [attachment for attachment in attachments if not self.has(attachment)]

    def refusal(self, lost: Sequence[Attachment]) -> Refusal:
        """The refusal that names these lost attachments, and says what can be done."""
        lines = [
            f"{attachment.name}, which is attached to {attachment.sample}, is missing or has "
            f"changed: {self.path(attachment)}"
            for attachment in lost[:_MOST_NAMED]
        ]
        if more := len(lost) - len(lines):
            lines.append(f"The same goes for {counted(more, 'more attachment')}.")
        advice = (
            "Copy the folder back from a backup, or `attach` the originals again. If a file is "
            "gone for good, say so with `correct --withdraw-file`."
        )
        return Refusal("\n".join([*lines, advice]))

    def copy_to(
        self, other: "AttachmentStore", attachments: Iterable[Attachment]
    ) -> list[Attachment]:
        """Copies the attachments that the other store lacks, and returns those that neither has."""
        lost = []
        for attachment in other.lost(attachments):
            try:
                content = self.read(attachment)
            except Refusal:
                lost.append(attachment)
            else:
                other.keep(attachment, content)
        return lost
