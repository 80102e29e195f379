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
        """Nobody who cannot read the `database` can read what is kept."""
        self.folder, self._database = parent / ATTACHMENTS, database

    def path(self, attachment: Attachment) -> Path:
        """Where its bytes are. The file keeps its ending, so that other programs can open it."""
        ending = PurePosixPath(attachment.name).suffix.lower()
        name = attachment.digest + (ending if re.fullmatch(r"\.[a-z\d]{1,8}", ending) else "")
        if not re.fullmatch(r"[\da-f]{64}", attachment.digest):
            raise Refusal(f"The record of {attachment.name} in campaign.db is damaged.")
        return self.folder / name

    def keep(self, attachment: Attachment, content: bytes) -> None:
        """Writes the bytes, unless they are there already."""
        if not self.has(attachment):
            like = self._database.stat() if self._database else None
            write_atomically(self.path(attachment), content, like)

    def has(self, attachment: Attachment) -> bool:
        """Whether its bytes are there, and unchanged."""
        self.path(attachment)  # A damaged record is refused.
        try:
            for _ in self.chunks(attachment):
                pass
        except Refusal:
            return False
        return True

    def read(self, attachment: Attachment) -> bytes:
        """Its bytes, or a refusal if they are missing or have changed."""
        return b"".join(self.chunks(attachment))

    def chunks(self, attachment: Attachment) -> Iterator[bytes]:
        """Its bytes in pieces. If they are missing or have changed, a refusal follows the last."""
        path, found = self.path(attachment), sha256()
        is_there = path.is_file() and path.stat().st_size == attachment.size
        if is_there:
            with path.open("rb") as file:
                while chunk := file.read(2**20):
                    found.update(chunk)
                    yield chunk
        if not is_there or found.hexdigest() != attachment.digest:
            raise self.refusal([attachment])

    def lost(self, attachments: Iterable[Attachment]) -> list[Attachment]:
        """Those whose bytes are missing or have changed."""
        return [one for one in attachments if not self.has(one)]

    def refusal(self, lost: Sequence[Attachment]) -> Refusal:
        """Names the lost attachments, and says what can be done."""
        lines = [
            f"{one.name}, which is attached to {one.sample}, is missing or has changed: "
            f"{self.path(one)}"
            for one in lost[:_MOST_NAMED]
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
        """Copies those that the other store lacks, and returns any that neither store has."""
        lost = []
        for attachment in other.lost(attachments):
            try:
                content = self.read(attachment)
            except Refusal:
                lost.append(attachment)
            else:
                other.keep(attachment, content)
        return lost
